"""Photographs with a table of their scientific names."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ...core import InputError, counted, some_of
from ...datasets.dataset import Item, LabelReading, Listing, LoadContext, Loader, LoadReport
from ...datasets.labels import UNASKED_LABEL, check_labels
from ...exports.finding import find_labels
from ...files.tables import Row
from ...taxa.empty_photos import means_vehicle
from ...taxa.kingdoms import kingdom_of
from ...taxa.lineage import EMPTY, names_in, one_or_several, read_labels, read_lineage
from ...taxa.ranks import ALL_RANKS, RANKS, Ranks, ranks_among, with_default_ranks
from .events import with_events
from .label_columns import with_consistent_names
from .names import Label, LabelReader, Organism
from .photos import Photo
from .private import private_photos, without_private
from .records import ItemMaker, contradiction
from .truth import disagreeing_rows, listed_photos, report_unlabelled, with_reviewed_rows

ANIMAL_PERSONAS = ("naturalist", "entomologist")
"""The personas that give way to another when the labels are not all of animals."""
_SPECIALISTS: dict[str | None, str] = {"Plantae": "botanist", "Fungi": "mycologist"}


def load_photo_table(
    context: LoadContext, *, unnamed_is_novel: bool = False, columns: dict[str, str] | None = None
) -> Listing:
    """Load a user's photos with a table of their scientific names.

    The data is a table or an export, or the folder that holds one. A row is known unless its
    `split` says otherwise. Options:

    - `unnamed_is_novel`: a row with no species and no `split` is novel.
    - `columns`: the heading to use for each role, as `--column` gives them. `--column` overrides
      it.
    """
    table = find_labels(context.path, {**(columns or {}), **context.columns}, context.photo_cache)
    if table is None:
        raise InputError(
            f"{context.path} has no labels.csv. Add one with the columns file, {', '.join(RANKS)}."
        )
    source, rows = table.export.source, with_consistent_names(table, list(table.rows()))
    read, make_item = LabelReader(rows), ItemMaker(source, rows, context)
    if rows and not any(read(row).organisms or read(row).status == "empty" for row in rows):
        raise InputError(
            f"{source} gives no scientific name. It needs one of the columns {', '.join(RANKS)} or "
            "scientificName, or --column scientificName=NAME. For common names or other classes, "
            "use the task own-classes."
        )
    listed = listed_photos(table, rows, context)
    private = private_photos(listed, source, table.export.root, context)
    photos = [with_reviewed_rows(photo) for photo in listed]
    labels = {photo.name: label_of(source, photo, read) for photo in photos}
    readings = _readings(
        label._replace(status="people") if name in private else label
        for name, label in labels.items()
    )
    unlabelled = report_unlabelled(table, listed, context)
    photos = without_private(photos, private, context)
    with_labels = [photo for photo in photos if photo.name not in unlabelled]
    photos = with_labels or photos
    targets = _targets([labels[photo.name] for photo in photos], with_default_ranks(context.ranks))
    items = []
    for photo, target in zip(photos, targets, strict=True):
        species = read_labels(target)["species"]
        split = make_item.split_of(photo) or (
            "novel" if unnamed_is_novel and not species else "known"
        )
        cluster = "; ".join(name for name in names_in(species) if name != EMPTY)
        item = make_item(photo, target, split, cluster)
        items.append(_with_unasked_label(item, labels[photo.name]))
    _warn_of_labels(source, photos, read, context)
    if with_labels:
        _warn_of_unscored(source, items, labels, context)
    items = with_events(items, photos, context)
    kingdoms = _kingdoms([labels[photo.name] for photo in photos])
    # Rows that are left out count too, so that reviewing one later does not change the prompt.
    as_listed = [[read(row) for row in photo.rows] for photo in listed]
    if not context.include_people:
        as_listed = [own for own in as_listed if all(one.status != "people" for one in own)]
    report = LoadReport(
        table.export.format,
        table.columns,
        readings,
        has_labels=bool(with_labels),
        may_be_animals=kingdoms <= {"Animalia", None},
    )
    return Listing(items, (), _levels(as_listed, kingdoms), report)


def label_of(table: Path, photo: Photo, read: LabelReader) -> Label:
    """Combine a photo's rows into one label.

    Different names from one person mean several species. Where people disagree, only the ranks that
    they share count.
    """
    if len(photo.rows) == 1:
        return read(photo.rows[0])
    labels = [read(row) for row in photo.rows]
    typed = "; ".join(dict.fromkeys(label.typed for label in labels if label.typed))
    if rivals := disagreeing_rows(photo, lambda row: _finest(read(row))[0]):
        return Label(typed, _agreed([[read(row) for row in rows] for rows in rivals]), "doubtful")
    if any(label.status == "unread" and not label.organisms for label in labels):
        return Label(typed, (), "unread")  # The readable names alone would be incomplete.
    by_status = {label.status: row for label, row in zip(labels, photo.rows, strict=True)}
    if (
        "empty" in by_status
        and "read" in by_status
        and not means_vehicle(read(by_status["empty"]).typed)
    ):
        raise contradiction(
            table, photo, by_status["empty"], by_status["read"], "whether it is empty"
        )
    status = min(by_status, key=["people", "unread", "doubtful", "read", "empty", "blank"].index)
    return Label(typed, _distinct_organisms(labels), status)


def _distinct_organisms(labels: Sequence[Label]) -> tuple[Organism, ...]:
    if len(labels) == 1:
        return labels[0].organisms
    distinct = {tuple(_names(o).values()): o for label in labels for o in label.organisms}
    return tuple(distinct.values())


def _agreed(by_person: Sequence[Sequence[Label]]) -> tuple[Organism, ...]:
    """The names that several people's labels share, if each person names exactly one organism."""
    organisms = [[one for label in labels for one in label.organisms] for labels in by_person]
    if any(len(own) != 1 for own in organisms):
        return ()
    first, *others = (_names(one) for (one,) in organisms)
    shared = {r: name for r, name in first.items() if name and all(o[r] == name for o in others)}
    return (dict.fromkeys(ALL_RANKS, "") | shared,) if shared else ()


def _names(organism: Organism) -> dict[str, str | None]:
    return {rank: field.value for rank, field in read_lineage(organism, ALL_RANKS).items()}


def _targets(labels: Sequence[Label], ranks: Ranks) -> list[dict[str, Any]]:
    """Make each label's target. An empty photo is labelled only at ranks that some organism has.

    At any other rank, the score would rest on the empty photos alone, however wrong the names were.
    """
    targets = [_target(label, ranks) for label in labels]
    occupied = [target for target, label in zip(targets, labels, strict=True) if label.organisms]
    unnamed = [rank for rank in ranks if not any(read_labels(t, ranks)[rank] for t in occupied)]
    blanks = dict.fromkeys(unnamed if len(unnamed) < len(ranks) else (), "")
    return [
        t | blanks if label.status == "empty" else t
        for t, label in zip(targets, labels, strict=True)
    ]


def _target(label: Label, ranks: Ranks) -> dict[str, Any]:
    """Make one target: an organism's names as written, or at each rank a list of all present.

    A rank at which one of several organisms has no name cannot be scored, and is left blank.
    """
    if label.status == "empty":
        return {rank: [] for rank in ranks}
    if len(label.organisms) < 2:
        return {rank: label.organisms[0][rank] if label.organisms else "" for rank in ranks}
    target: dict[str, Any] = {}
    for rank in ranks:
        names = [_names(organism)[rank] for organism in label.organisms]
        named = one_or_several(names) if all(names) else ""
        target[rank] = list(named) if isinstance(named, tuple) else named
    return target


def _with_unasked_label(item: Item, label: Label) -> Item:
    """Tag an item whose finest label, such as Aves, is at a rank that is not asked.

    `identify` takes that label into account when it sets a threshold.
    """
    if len(label.organisms) != 1:
        return item
    name, rank = _finest(label)
    return item if rank in item.target else replace(item, tags={UNASKED_LABEL: {rank: name}})


def _kingdoms(labels: Sequence[Label]) -> set[str | None]:
    """The kingdoms of the labels, including None if some label's kingdom is unknown."""
    distinct = {id(organism): organism for label in labels for organism in label.organisms}
    return {kingdom_of(_names(organism)) for organism in distinct.values()}


def _levels(by_photo: Sequence[Sequence[Label]], kingdoms: set[str | None]) -> dict[str, str]:
    """Choose the prompt levels that the labels need: empty photos, several species, a persona."""
    levels = {}
    if any({one.status for one in labels} - {"blank"} == {"empty"} for labels in by_photo):
        levels["empty"] = "allowed"
    if any(len(_distinct_organisms(labels)) > 1 for labels in by_photo):
        levels["several"] = "allowed"
    if kingdoms != {"Animalia"}:
        only_kingdom = next(iter(kingdoms)) if len(kingdoms) == 1 else None
        levels["persona"] = _SPECIALISTS.get(only_kingdom, "biologist")
    return levels


def _readings(labels: Iterable[Label]) -> list[LabelReading]:
    counts = Counter((label.typed, *_finest(label), label.status) for label in labels)
    return [
        LabelReading(typed=typed, read=read, rank=rank, status=status, photos=count)
        for (typed, read, rank, status), count in sorted(counts.items(), key=lambda one: one[0][0])
    ]


def _finest(label: Label) -> tuple[str, str | None]:
    """Each organism's finest name, and the coarsest of their ranks."""
    finest = [[*filter(itemgetter(1), _names(one).items())][-1] for one in label.organisms]
    ranks = ranks_among(rank for rank, _ in finest)
    names = "; ".join(sorted(str(name) for _, name in finest))
    return EMPTY if label.status == "empty" else names, ranks[0] if ranks else None


def _warn_of_labels(
    table: Path, photos: Sequence[Photo], read: LabelReader, context: LoadContext
) -> None:
    rows = {id(row): row for photo in photos for row in photo.rows}.values()
    labels = [(row.number, read(row)) for row in rows]
    check_labels(
        table, (Row(n, one) for n, label in labels for one in label.organisms), context.warn
    )
    lost = [(n, label) for n, label in labels if label.status == "unread" and not label.organisms]
    if unread := [f"{label.typed!r} (row {n})" for n, label in lost if not label.unplaced]:
        context.warn(
            f"{table}: {counted(len(unread), 'label')} cannot be read as a scientific name and "
            f"will count as blank: {some_of(unread)}. For common names, use --task own-classes."
        )
    if unplaced := [f"{label.unplaced} (row {n})" for n, label in labels if label.unplaced]:
        context.warn(f"{table}: not scored, for want of a taxonRank: {some_of(unplaced)}.")
    if doubtful := {label.typed: 0 for _, label in labels if label.status == "doubtful"}:
        context.warn(f"{table}: in doubt, and so scored only at higher ranks: {some_of(doubtful)}.")
    several = [p for p in photos if len({read(row).typed for row in p.rows}) > 1]
    disputed = {
        p.name: 0 for p in several if disagreeing_rows(p, lambda row: _finest(read(row))[0])
    }
    if disputed:
        context.warn(
            f"{table}: people disagree, so only what they share counts: {some_of(disputed)}."
        )
    sets = [
        p.name for p in several if p.name not in disputed and p.rows[0].number != p.rows[-1].number
    ]
    if sets:
        context.warn(f"{table}: several rows make a set of species for {some_of(sets)}.")


def _warn_of_unscored(
    table: Path, items: Sequence[Item], labels: Mapping[str, Label], context: LoadContext
) -> None:
    known = (item for item in items if item.split == "known")
    blank = [item.id for item in known if not any(read_labels(item.target, context.ranks).values())]
    if not blank:
        return
    others = ranks_among(filter(None, (_finest(labels[name])[1] for name in blank)))
    ranks = ",".join(ranks_among([*others, *context.ranks]))
    fix = ""
    if set(others) - set(context.ranks):
        fix = f" To score those named at {' or '.join(others)}, pass --ranks {ranks}."
    context.warn(
        f"{table}: {counted(len(blank), 'photo')} with no usable label would be asked about and "
        f"not scored: {some_of(blank)}.{fix}"
    )


PARTS = [Loader("photo-table", load_photo_table, is_for_own_data=True)]
