"""What SnakeCLEF and FungiCLEF share: observations of several photos, and costs of errors."""

import math
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from ...core import TRAIN, UNLISTED, Category, InputError, counted, sorted_class_ids
from ...datasets.classes import is_below_species, spellings
from ...datasets.dataset import Item, Listing, LoadContext
from ...datasets.submissions import Submission, class_id
from ...files.tables import Row, read_table, yes_or_no
from ...images.sources import MissingPhoto
from ...scoring.classes import predicted_class, true_class
from ...scoring.scored_samples import ScoredSamples
from ...stats.official import Official
from ...stats.statistics import Mean, Statistic
from .challenge import Challenge

Split = Literal["val", "test", "train"]

COST_BOUNDS = (0, math.inf)


class Layout(NamedTuple):
    """The names of one challenge's files and columns."""

    table: str
    """A published file's name, with {} for the split."""
    aliases: dict[str, str]
    prompt_columns: tuple[str, ...]
    """The columns that a prompt may include about an observation."""
    danger_file: str
    """The file that lists the dangerous classes."""
    danger_column: str
    """The column that says whether a class is dangerous."""


def load_observations(layout: Layout, context: LoadContext, split: str) -> Listing:
    data = Challenge(context)
    scored = data.to_score(f"*{split}*metadata*", layout.table.format(split.title()))
    training = [table for table in data.tables("*train*metadata*") if table not in scored]
    others = [] if context.purpose == "score" else [*training, *data.tables("*val*metadata*")]
    tables = {table: _rows(table, layout) for table in dict.fromkeys([*scored, *others])}
    names: dict[str, str] = {}
    for cells in (row.cells for rows in tables.values() for row in rows):
        if cells["class_id"] not in ("", UNLISTED) and not names.get(cells["class_id"]):
            full = cells["scientificName"]
            names[cells["class_id"]] = full if is_below_species(full) else cells["species"] or full
    items = _items([r for table in scored for r in tables[table]], "test", layout, data, context)
    if context.purpose == "embed":
        items += _items([r for t in training for r in tables[t]], TRAIN, layout, data, context)
    elif context.purpose == "ask" and not any(names.values()):
        raise InputError(f"{data.root}: no table names the classes. Add the training metadata.")
    elif context.purpose == "ask" and not training and split != TRAIN:
        context.warn(
            f"{data.root} has no training metadata, so only the {len(names):,} classes of the "
            "other tables are known. The scores may differ from the challenge's."
        )
    flagged = _flagged(layout, data, tables) if any(item.target for item in items) else set()
    ids = sorted_class_ids([*names, *flagged])
    classes = tuple(Category(id, spellings(names.get(id, "")), id in flagged) for id in ids)
    return Listing(items, classes)


def _rows(table: Path, layout: Layout) -> list[Row]:
    optional = [
        "class_id",
        "species",
        "scientificName",
        "image_path",
        layout.danger_column,
        *layout.prompt_columns,
    ]
    rows = list(read_table(table, ["observation_id"], optional, layout.aliases))
    is_labelled = any(row.cells["class_id"] for row in rows)
    for row in rows:
        if not row.cells["observation_id"]:
            raise InputError(f"{table}, row {row.number}: observation_id is blank. Fill it in.")
        if is_labelled:
            row.cells["class_id"] = class_id(table, row, "class_id")
    return rows


def _items(
    rows: list[Row], split: str, layout: Layout, data: Challenge, context: LoadContext
) -> list[Item]:
    """Make an item of each photo, for `views` to merge.

    An observation's label is taken from its first row.
    """
    observations: defaultdict[str, list[dict[str, str]]] = defaultdict(list)
    for row in rows:
        observations[row.cells["observation_id"]].append(row.cells)
    items, absent = [], 0
    for id, [first, *_] in observations.items():
        target = {"class": first["class_id"]} if first["class_id"] else {}
        fields = {name: first[name] for name in layout.prompt_columns}
        photos = [*dict.fromkeys(data.index.photo(row["image_path"]) for row in observations[id])]
        present = [photo for photo in photos if not isinstance(photo, MissingPhoto)]
        absent += len(photos) - len(present) if present else 0
        name = f"{TRAIN}/{id}" if split == TRAIN else id
        for photo in present or photos[:1]:
            items.append(Item(name, (photo,), target, split, id, id, fields=fields))
    if absent and context.purpose != "score":
        context.warn(
            f"Left out {counted(absent, 'missing photo')} of observations that have others."
        )
    return items


def _flagged(layout: Layout, data: Challenge, tables: dict[Path, list[Row]]) -> set[str]:
    """Read the dangerous classes from the organisers' list, or else from the metadata's column."""
    if not data.tables(layout.danger_file.replace(".csv", ".*")) and any(
        row.cells[layout.danger_column] for rows in tables.values() for row in rows
    ):
        lists = data.tables("*train*metadata*", "*val*metadata*")
        tables = {table: tables.get(table) or _rows(table, layout) for table in [*tables, *lists]}
    else:
        [table, *_] = data.required(layout.danger_file.replace(".csv", ".*"), layout.danger_file)
        tables = {table: list(read_table(table, ["class_id", layout.danger_column]))}
    flagged = {
        class_id(table, row, "class_id")
        for table, rows in tables.items()
        for row in rows
        if yes_or_no(table, row, layout.danger_column)
    }
    return flagged - {UNLISTED}


def mean_cost(rows: ScoredSamples, cost_of: Callable[[str, str], float]) -> Mean:
    """The mean cost per sample: 0 if it is right, and otherwise `cost_of(true, said)`."""
    pairs = zip(map(true_class, rows), map(predicted_class, rows), strict=True)
    costs = [0 if true == said else cost_of(true, said) for true, said in pairs]
    return Mean(costs, rows.clusters)


def official_f1(rows: ScoredSamples) -> Statistic:
    """Macro F1 over the classes in the truth or the answers, as the organisers compute it."""
    return rows.macro_f1(map(true_class, rows), map(predicted_class, rows), count_predicted=True)


def in_percent(score: Statistic) -> Statistic:
    return Official(lambda rounded, value: rounded(100 * value, 2), score, bounds=(0, 100))


OBSERVATIONS = Submission("observations", "observation_id", "class_id")


PARTS = [OBSERVATIONS]
