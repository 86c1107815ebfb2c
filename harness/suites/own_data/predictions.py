"""Convert a colleague's or a classifier's names into the replies that a model would give."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ...core import UNLISTED, InputError, PhotoSource, Sample, counted, some_of
from ...datasets.dataset import Dataset, LoadContext
from ...exports.common import CommonTable
from ...exports.finding import read_one_table
from ...exports.roles import CLASS_ROLES, NAME_ROLES
from ...exports.speciesnet import is_speciesnet, read_speciesnet
from ...files.numbers import as_numbers
from ...files.tables import TABLE_SUFFIXES, Row
from ...files.text import read_bytes
from ...parsing.class_index import ClassIndex
from ...taxa.empty_photos import means_empty
from ...taxa.known_lineages import KnownLineages
from ...taxa.lineage import names_by_rank
from ...taxa.ranks import Ranks, with_default_ranks
from .names import Label, LabelReader, Organism
from .photo_table import label_of
from .photos import Photo, match_photos

_BOM_AND_SPACE = b"\xef\xbb\xbf\xff\xfe\0 \t\r\n"


class Predictions(NamedTuple):
    """The reply for each photo, and the levels of a prompt that would ask for such replies."""

    texts: dict[str, str | None]
    levels: Mapping[str, str] = {}


def holds_predictions(file: Path) -> bool:
    """Whether a file is a table or SpeciesNet's output, rather than replies as JSON."""
    if is_speciesnet(file):
        return True
    is_json = read_bytes(file).lstrip(_BOM_AND_SPACE).startswith((b"{", b"["))
    return file.suffix.lower() in TABLE_SUFFIXES and not is_json


def read_predictions(file: Path, dataset: Dataset, context: LoadContext) -> Predictions:
    """Read a file of predictions as a reply for each photo.

    A photo that is not in the data keeps the name that the file gives it, and has no reply.
    """
    table = CommonTable(
        read_speciesnet(file) if is_speciesnet(file) else read_one_table(file, {}), {}
    )
    if not table.columns.keys() & {*NAME_ROLES, *CLASS_ROLES, "reply"}:
        raise InputError(
            f"{file} gives no answers. Head their column scientificName, label or reply."
        )
    rows = list(table.rows())
    photos, strays = _matched(table, rows, dataset.samples, context)
    texts: dict[str, str | None] = dict.fromkeys(strays)
    if "reply" in table.columns:
        return Predictions(texts | {p.name: p.rows[-1].cells["reply"] or None for p in photos})
    confidences = _confidence_texts(file, [row for photo in photos for row in photo.rows], context)
    levels = {"confidence": "stated"} if any(confidences.values()) else {}
    if dataset.classes:
        index = ClassIndex(dataset.classes)
        for photo in photos:
            named = {
                _class_in(r, index): confidences.get(r.cells["confidence"], "") for r in photo.rows
            }
            texts[photo.name] = "\n".join(name + confidence for name, confidence in named.items())
        has_several = any(mark in (text or "") for text in texts.values() for mark in "\n;|")
        return Predictions(texts, levels | ({"several": "allowed"} if has_several else {}))
    read, writer = LabelReader(rows), _LineageWriter(dataset.samples, context.ranks)
    for photo in photos:
        label = label_of(file, photo, read)
        texts[photo.name] = writer.reply(
            label, confidences.get(photo.rows[0].cells["confidence"], "")
        )
        if label.status == "empty":
            levels["empty"] = "allowed"
        if len(label.organisms) > 1:
            levels["several"] = "allowed"
    if writer.completed:
        context.warn(
            f"{file}: took the higher ranks that {counted(writer.completed, 'name')} lacked from "
            "the labels of the same taxon. Where no label has it, they count as Unknown."
        )
    return Predictions(texts, levels)


def _matched(
    table: CommonTable, rows: Sequence[Row], samples: Sequence[Sample], context: LoadContext
) -> tuple[list[Photo], list[str]]:
    root = context.path if context.path.is_dir() else context.path.parent
    names: dict[str, PhotoSource] = {sample.id: root / sample.id for sample in samples}
    quiet = replace(context, warn=lambda warning: None, download=False)
    photos, strays = match_photos(table.export._replace(root=root, photos=names), rows, quiet)
    return [photo for photo in photos if photo.rows], strays


def _confidence_texts(file: Path, rows: Sequence[Row], context: LoadContext) -> dict[str, str]:
    """Map each confidence cell to the text that follows a name in a reply, such as " (90%)"."""
    cells = {row.cells["confidence"] for row in rows} - {""}
    numeric = {cell for cell in cells if as_numbers([cell])}
    # Parse without percent signs, since some cells of a column may lack theirs.
    read = as_numbers(cell.removesuffix("%") for cell in numeric) or {}
    numbers = {cell: read[cell.removesuffix("%")] or 0.0 for cell in numeric}
    plain = [number for cell, number in numbers.items() if not cell.endswith("%")]
    if (
        not all(0 <= number <= 100 for number in numbers.values())
        or 1 < max(plain, default=0) <= 10
    ):
        raise InputError(
            f"{file}: the scale of its confidences is not clear. Write them from 0 to 1 or with a "
            "percent sign, or delete that column."
        )
    if others := sorted(cells - numeric):
        context.warn(f"{file}: left out confidences that are no numbers: {some_of(others)}.")
    scale = 1 if max(plain, default=0) > 1 else 100
    return {
        cell: f" ({number if cell.endswith('%') else scale * number:.4f}%)"
        for cell, number in numbers.items()
    }


def _class_in(row: Row, index: ClassIndex) -> str:
    """Choose the first of a row's names, common or scientific, that is one of the classes."""
    cells = [cell for role in CLASS_ROLES if (cell := row.cells[role])]
    if any(map(means_empty, cells)):
        cells += [one.names[0] for one in index.classes if one.names and means_empty(one.names[0])]
    listed = [cell for cell in cells if index.named(cell) != UNLISTED]
    return [*listed, *cells, "Unknown"][0]


class _LineageWriter:
    """Writes a reply with every rank, filling in those that a prediction lacks from the labels."""

    def __init__(self, samples: Sequence[Sample], ranks: Ranks) -> None:
        self._ranks, self.completed = with_default_ranks(ranks), 0
        self._known = KnownLineages(sample.target for sample in samples)

    def reply(self, label: Label, confidence: str) -> str:
        if label.status == "empty":
            return f"Empty{confidence}"
        if label.typed and not label.organisms and label.status != "doubtful":
            return label.typed
        return "\n\n".join(self._lines(one, confidence) for one in label.organisms or [{}])

    def _lines(self, organism: Organism, confidence: str) -> str:
        given = names_by_rank(organism)
        names = self._known.completed(given)
        self.completed += any(rank in names and rank not in given for rank in self._ranks)
        written = {r: names[r] + confidence if r in names else "Unknown" for r in self._ranks}
        return "\n".join(f"{rank.title()}: {name}" for rank, name in written.items())
