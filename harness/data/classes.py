"""A benchmark's classes and their names."""

import json
from collections.abc import Collection, Iterable
from pathlib import Path

from ..core import Categories, Category, InputError, counted, some_of
from ..taxa import read_name
from .dataset import Loading
from .tables import find_table, read_table, unique_rows
from .text_files import read_text

_ALIASES = dict.fromkeys(["y", "id", "class_id", "species_id"], "class") | dict.fromkeys(
    ["species", "scientificName"], "name"
)


def categories(
    ids: Iterable[str], folder: Path, loading: Loading, flagged: Collection[str] = ()
) -> Categories:
    """Named by the folder's classes.csv, or else by their ids. A model cannot be asked for a
    number, so it is an error if that leaves none with a name."""
    listed = _listed_names(folder, loading)
    classes = tuple(
        Category(id, spellings(listed.get(id) or id * (not id.isdecimal())), id in flagged)
        for id in ids
    )
    unnamed = [one.id for one in classes if not one.names]
    if loading.use == "ask" and unnamed:
        fix = f"Name them in {folder / 'classes.csv'}, with the columns class and name."
        if len(unnamed) == len(classes):
            raise InputError(f"The classes are only numbers, which no model could name. {fix}")
        number = counted(len(unnamed), "class", "classes")
        loading.warn(f"No reply can match {number} without a name ({some_of(unnamed)}). {fix}")
    return classes


def spellings(name: str) -> tuple[str, ...]:
    """A scientific name is known without its authors too."""
    name = name.replace("_", " ")
    binomial = read_name(name, "species").field.value if name[:1].isupper() else None
    return tuple(dict.fromkeys(filter(None, [name, binomial if " " in (binomial or "") else None])))


def _listed_names(folder: Path, loading: Loading) -> dict[str, str]:
    for stem in ("classes", "categories"):
        if table := find_table(folder, stem, loading.warn):
            rows = read_table(table, ["class", "name"], aliases=_ALIASES)
            unique = unique_rows(table, ((row.cells["class"], row) for row in rows), "class")
            return {id: row.cells["name"] for id, row in unique.items()}
    for file in folder.glob("*species_id_2_name.json"):  # Pl@ntNet-300K's.
        try:
            return {id: str(name) for id, name in json.loads(read_text(file)).items()}
        except (ValueError, AttributeError):
            raise InputError(f"{file}: this is not a JSON object. Get a fresh copy.") from None
    return {}
