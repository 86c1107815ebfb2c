"""A benchmark's classes and their names."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from msgspec.structs import replace

from ..core import Categories, Category, InputError, Warn, Words, counted, some_of, words
from ..files.tables import find_table, read_table, unique_rows
from ..files.text import read_text
from ..taxa.names import scientific_forms
from .dataset import LoadContext

_ALIASES = dict.fromkeys(["y", "id", "class_id", "species_id"], "class") | dict.fromkeys(
    ["species", "scientificName"], "name"
)


def categories(
    ids: Iterable[str], folder: Path, context: LoadContext, flagged: Collection[str] = ()
) -> Categories:
    """Make the classes of these ids, named by the folder's classes.csv or else by their ids.

    A model cannot be asked to answer with a bare number, so a list in which no class has a name is
    refused.
    """
    listed = _listed_names(folder, context)
    names = {id: listed.get(id) or ("" if id.isdecimal() else id) for id in ids}
    classes = tuple(Category(id, spellings(name), id in flagged) for id, name in names.items())
    unnamed = [one.id for one in classes if not one.names]
    if context.purpose == "ask" and unnamed:
        fix = f"Name them in {folder / 'classes.csv'}, with the columns class and name."
        if len(unnamed) == len(classes):
            raise InputError(f"The classes are only numbers, which no model could name. {fix}")
        number = counted(len(unnamed), "class", "classes")
        context.warn(f"No reply can match {number} without a name ({some_of(unnamed)}). {fix}")
    return classes


def spellings(name: str) -> tuple[str, ...]:
    """List the names that a class is known by: as given, and as a binomial without authors."""
    name = name.replace("_", " ")
    return tuple(dict.fromkeys(filter(None, [name, *scientific_forms(name)[:1]])))


def is_below_species(name: str) -> bool:
    """Whether a name is of a subspecies, variety or form."""
    return bool(re.search(r" (subsp|ssp|subvar|var|forma|f)\.? [a-z]{3}", name))


def with_distinct_names(classes: Categories, warn: Warn) -> Categories:
    """Remove names from the classes until no two classes share a name.

    A shared name stays with the class whose first name it is, and with a species rather than its
    varieties. If that leaves a tie, no class keeps the name.
    """
    claims: defaultdict[Words, dict[str, tuple[bool, bool]]] = defaultdict(dict)
    for one in classes:
        for name in one.names:
            priority = name != one.names[0], is_below_species(one.names[0])
            claims[words(name)].setdefault(one.id, priority)

    def owns(one: Category, name: str) -> bool:
        rivals = claims[words(name)]
        return all(rivals[one.id] < priority for id, priority in rivals.items() if id != one.id)

    kept = tuple(replace(one, names=tuple(n for n in one.names if owns(one, n))) for one in classes)
    if lost := [
        f"{a.id} ({a.names[0]})"
        for a, b in zip(classes, kept, strict=True)
        if a.names and not b.names
    ]:
        warn(f"No reply can match these classes, since they share a name: {some_of(lost)}.")
    return kept


def _listed_names(folder: Path, context: LoadContext) -> dict[str, str]:
    for stem in ("classes", "categories"):
        if table := find_table(folder, stem, context.warn):
            rows = read_table(table, ["class", "name"], aliases=_ALIASES)
            unique = unique_rows(table, ((row.cells["class"], row) for row in rows), "class")
            return {id: row.cells["name"] for id, row in unique.items()}
    for file in folder.glob("*species_id_2_name.json"):
        try:
            return {id: str(name) for id, name in json.loads(read_text(file)).items()}
        except (ValueError, AttributeError):
            raise InputError(f"{file}: this is not a JSON object. Get a fresh copy.") from None
    return {}
