"""A Darwin Core Archive of occurrences, as GBIF gives one, with its photos in an extension."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from ..core import InputError, counted, warn_of_input
from ..files.tables import Row, record
from ..files.text import read_text
from .export import Cells, Export, Package, descriptor_at
from .privacy import PrivateColumns

_MEDIA = ("Multimedia", "Image")
_KEY, _PHOTO = "coreid", "photo"
_MARKED_AS_MEDIA = "people or private in its media record"
"""The heading that passes on a mark from the table of photos, whose other cells are dropped."""


def _read(meta: Path, photo_cache: Path) -> Export:
    from dwca.descriptors import ArchiveDescriptor
    from dwca.exceptions import InvalidArchive

    try:
        archive = ArchiveDescriptor(read_text(meta))
    except (ParseError, InvalidArchive, AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"{meta} describes no Darwin Core Archive ({error}). Get a fresh copy."
        ) from None
    photos: defaultdict[str, list[Cells]] = defaultdict(list)
    for extension in (one for one in archive.extensions if _term(one.type or "") in _MEDIA):
        media = [row.cells for row in _rows(meta.parent, extension)]
        private_columns = PrivateColumns(media)
        for cells in media:
            link = cells.get("accessURI") or cells.get("identifier")
            kind = f"{cells.get('type', '')} {cells.get('format', '')}"
            if link and not re.search("sound|audio|moving|video|pdf", kind, re.IGNORECASE):
                mark = {_MARKED_AS_MEDIA: "yes"} if private_columns.marking(cells) else {}
                photos[cells.get(_KEY, "")].append({_PHOTO: link, **mark})
    source = meta.with_name(Path(archive.core.file_location).name)
    headings = [_PHOTO, _KEY, *(_term(field["term"]) for field in archive.core.fields)]
    records = _with_photos(source, _rows(meta.parent, archive.core), photos)
    roles = {"file": _PHOTO, "specimen": _KEY}
    return Export("Darwin Core Archive", source, meta.parent, headings, records, roles, _derive)


def _with_photos(
    source: Path, rows: Iterator[Row], photos: dict[str, list[Cells]]
) -> Iterator[Row]:
    """Yield a record for each photo of each occurrence."""
    without_photo = 0
    for number, cells, _ in rows:
        if own_photos := photos.get(cells.get(_KEY, "")):
            yield from (Row(number, {**cells, **photo}) for photo in own_photos)
        elif "associatedMedia" in cells:
            yield Row(number, cells | {_PHOTO: cells["associatedMedia"]})
        else:
            without_photo += 1
    if without_photo:
        warn_of_input(f"{source}: left out {counted(without_photo, 'occurrence')} with no photo.")


def _derive(cells: Cells) -> Cells:
    region = ", ".join(filter(None, [cells.get("stateProvince"), cells["country"]]))
    return {"place": cells["place"] or region}


def _rows(folder: Path, descriptor: Any) -> Iterator[Row]:
    """Read a table, taking each column from the position that meta.xml gives it.

    The library's DwCAReader is not used, because it fails at a blank line and cannot read a file
    that a spreadsheet has saved in another encoding.
    """
    path, fields = folder / descriptor.file_location, descriptor.fields
    key = descriptor.id_index if descriptor.represents_corefile else descriptor.coreid_index
    places = {_term(f["term"]): f["index"] for f in fields if f["index"] is not None}
    places |= {} if key is None else {_KEY: key}
    defaults = {_term(f["term"]): f["default"] for f in fields if f["default"]}
    # The library's defaults for these two are not the standard's.
    quote = descriptor.raw_element.get("fieldsEnclosedBy", '"')
    has_delimiter = "fieldsTerminatedBy" in descriptor.raw_element.attrib
    delimiter = descriptor.fields_terminated_by if has_delimiter else ","
    style = {"quotechar": quote[-1]} if quote else {"quoting": csv.QUOTE_NONE}
    try:
        if not path.resolve().is_relative_to(folder.resolve()):
            raise ValueError("it lies outside the archive")
        text = io.StringIO(read_text(path), newline="")
        for number, row in enumerate(csv.reader(text, delimiter=delimiter, **style), 1):
            if number <= descriptor.lines_to_ignore:
                _check_header(row, places)
            elif "".join(row).strip():
                given = ((h, row[at]) for h, at in places.items() if row[at].strip())
                yield record(number, [*defaults.items(), *given])
    except (TypeError, ValueError, IndexError, csv.Error) as error:
        cause = "a row lacks columns" if isinstance(error, IndexError) else error
        raise InputError(
            f"{path} cannot be read as meta.xml describes it ({cause}). Unpack the archive afresh."
        ) from None


def _check_header(header: list[str], places: dict[str, int]) -> None:
    """Refuse a table in which a spreadsheet has moved a column, or put quotes round it."""
    names = [_term(cell.strip()) for cell in header]
    for term, at in places.items():
        if f'"{term}"' in names or (term in names and names[at] != term):
            raise ValueError(f"the column {term} has been moved or quoted")


def _term(address: str) -> str:
    return address.rpartition("/")[2]


_find = partial(descriptor_at, name="meta.xml", members=("occurrence.txt", "multimedia.txt"))
PARTS = [Package(_find, _read)]
