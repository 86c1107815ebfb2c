"""COCO Camera Traps, and iNat21, which is COCO with a lineage for each category."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from msgspec import Struct

from ..core import InputError, counted, warn_of_input
from ..files.cells import as_text
from ..files.tables import record
from ..files.text import mentions, read_json
from ..taxa.ranks import ALL_RANKS
from .export import Export, Package, headings_of
from .speciesnet import is_speciesnet

_ROLES = {"species": "name", "date": "datetime"}


class _Annotation(Struct):
    image_id: int | float | str
    category_id: int | float | str
    sequence_level_annotation: bool | None = None


class _Coco(Struct):
    images: list[dict[str, Any]]
    categories: list[dict[str, Any]] = []
    annotations: list[_Annotation] = []


def _find(path: Path) -> list[Path]:
    if path.is_file():
        is_other = path.name.lower() == "datapackage.json"
        return [path] if path.suffix.lower() == ".json" and not is_other else []
    files = sorted(file for file in path.glob("[!.]*") if file.suffix.lower() == ".json")
    return [file for file in files if mentions(file, '"annotations"')]


def _read(file: Path, photo_cache: Path) -> Export:
    if is_speciesnet(file):
        raise InputError(
            f"{file} holds SpeciesNet's predictions, and no labels. To score them, pass it as "
            "--replies to `harness score`."
        )
    coco = read_json(file, _Coco)
    kept = ("name", "common_name", *ALL_RANKS)
    categories = {
        as_text(c.get("id")): [(h, c[h]) for h in kept if h in c] for c in coco.categories
    }
    categories_of: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for one in coco.annotations:
        if as_text(one.category_id) not in categories:
            raise InputError(f"{file}: no category has the id {one.category_id}. Get a whole copy.")
        categories_of[as_text(one.image_id)][as_text(one.category_id)] = None
    if labelled_by_sequence := {
        one.image_id for one in coco.annotations if one.sequence_level_annotation
    }:
        warn_of_input(
            f"{file}: {counted(len(labelled_by_sequence), 'photo')} took the label of a whole "
            "sequence, though the animal may not be in every frame."
        )
    records = [
        record(number, [*image.items(), *categories.get(category, ())])
        for number, image in enumerate(coco.images, 1)
        for category in categories_of.get(as_text(image.get("id"))) or [""]
    ]
    return Export(
        "COCO JSON", file, file.parent, headings_of(records), records, _ROLES | {"link": "url"}
    )


PARTS = [Package(_find, _read, may_be_stray=True)]
