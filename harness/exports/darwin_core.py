"""A Darwin Core Archive of occurrences, as GBIF gives one, with its photos in an extension."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from ..core import InputError, counted, warn_of_input
from ..files.tables import Row, record
from ..files.text import check_size, read_text
from .export import Cells, Export, Package, descriptor_at

_MEDIA = ("Multimedia", "Image")
_KEY, _PHOTO = "coreid", "photo"


def _read(meta: Path, photo_cache: Path) -> Export:
    from dwca.descriptors import ArchiveDescriptor
    from dwca.exceptions import InvalidArchive

    try:
        archive = ArchiveDescriptor(read_text(meta))
    except (ParseError, InvalidArchive, AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"{meta} describes no Darwin Core Archive ({error}). Get a fresh copy."
        ) from None
    photos: defaultdict[str, list[str]] = defaultdict(list)
    for extension in (one for one in archive.extensions if _term(one.type or "") in _MEDIA):
        for _, cells, _ in _rows(meta.parent, extension):
            link = cells.get("accessURI") or cells.get("identifier")
            kind = f"{cells.get('type', '')} {cells.get('format', '')}"
            if link and not re.search("sound|audio|moving|video|pdf", kind, re.IGNORECASE):
                photos[cells.get(_KEY, "")].append(link)
    source = meta.with_name(Path(archive.core.file_location).name)
    headings = [_PHOTO, _KEY, *(_term(field["term"]) for field in archive.core.fields)]
    records = _with_photos(source, _rows(meta.parent, archive.core), photos)
    roles = {"file": _PHOTO, "specimen": _KEY}
    return Export("Darwin Core Archive", source, meta.parent, headings, records, roles, _derive)


def _with_photos(source: Path, rows: Iterator[Row], photos: dict[str, list[str]]) -> Iterator[Row]:
    """A record for each photo of each occurrence."""
    without = 0
    for number, cells, _ in rows:
        links = photos.get(cells.get(_KEY, "")) or [*filter(None, [cells.get("associatedMedia")])]
        without += not links
        yield from (Row(number, cells | {_PHOTO: link}) for link in links)
    if without:
        warn_of_input(f"{source}: left out {counted(without, 'occurrence')} with no photo.")


def _derive(cells: Cells) -> Cells:
    region = ", ".join(filter(None, [cells.get("stateProvince"), cells["country"]]))
    return {"place": cells["place"] or region}


def _rows(folder: Path, described: Any) -> Iterator[Row]:
    from dwca.exceptions import InvalidArchive
    from dwca.files import CSVDataFile

    path = folder / described.file_location
    terms = {field["term"]: _term(field["term"]) for field in described.fields}
    key = "id" if described.represents_corefile else "coreid"
    try:
        if not path.resolve().is_relative_to(folder.resolve()):
            raise ValueError("it lies outside the archive")
        check_size(path, path.stat().st_size)
        with closing(CSVDataFile(str(folder), described)) as file:
            for number, row in enumerate(file.iter_terms([key, *terms]), file.lines_to_ignore + 1):
                yield record(number, zip([_KEY, *terms.values()], row, strict=True))
    except (OSError, ValueError, LookupError, csv.Error, InvalidArchive) as error:
        raise InputError(
            f"{path} cannot be read as meta.xml describes it ({error}). Unpack the archive afresh."
        ) from None


def _term(address: str) -> str:
    return address.rpartition("/")[2]


_find = partial(descriptor_at, name="meta.xml", members=("occurrence.txt", "multimedia.txt"))
PARTS = [Package(_find, _read)]
