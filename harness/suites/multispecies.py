"""The multi-species benchmark: list every organism in a photo, or name the one pointed at.

Its table has a row for each organism, and each row repeats the photo.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ..core import Edit, InputError, PhotoSource, Scored, counted
from ..datasets.dataset import Item, LoadContext, Loader
from ..datasets.labels import target_of
from ..files.parquet import parquet_files
from ..files.tables import Row, read_table
from ..images.finding import inline_photos
from ..parsing.lineage_format import LINEAGE
from ..parsing.organisms import ORGANISMS
from ..scoring.metric import Metric
from ..scoring.ranks import is_right, labelled, true_name
from ..scoring.scored_samples import ScoredSamples
from ..scoring.terms import Term
from ..stats.statistics import Mean, Share, Statistic
from ..taxa.lineage import lineage_names, read_lineage
from ..taxa.ranks import HIGHER_RANKS, RANKS, Ranks

_REQUIRED = ["image_id", "source_benchmark", "species_idx", *RANKS]

Names = tuple[str, ...]
"""One organism's names at each rank of the task, blank where it has none."""


class _Scene(NamedTuple):
    """One photo, with a row for each organism in it."""

    id: str
    source: str
    file: Path
    organisms: list[Row]


def load_multispecies(context: LoadContext) -> list[Item]:
    """Load the multi-species benchmark with one question, and one cluster, for each photo."""
    items = []
    for scene, photo in _with_photos(_scenes(context), context):
        organisms = [
            target_of(row, context.ranks) | {"role": row.cells["role"]} for row in scene.organisms
        ]
        items.append(Item.alone(scene.id, photo, {"organisms": organisms}, scene.source))
    return items


def load_steering(context: LoadContext) -> list[Item]:
    """Load the multi-species benchmark with one question for each organism.

    The prompt's factor `pointer` says how the organism is pointed out: by a `box`, by a `crop`, or
    by naming the `other` organisms. Organisms that cannot be pointed out in that way are left out.
    """
    pointer, scenes = context.levels.get("pointer", "box"), _scenes(context)
    usable = [s for s in scenes if any(_can_point(pointer, row, s) for row in s.organisms)]
    if skipped := sum(not _can_point(pointer, row, s) for s in scenes for row in s.organisms):
        lack = "no other, differently named organism" if pointer == "other" else "no bbox_px"
        context.warn(f"Left out {counted(skipped, 'organism')} with {lack}.")
    items = []
    for scene, photo in _with_photos(usable, context):
        for row in (row for row in scene.organisms if _can_point(pointer, row, scene)):
            others = [other for other in scene.organisms if other is not row]
            item = Item.alone(scene.id, photo, target_of(row, context.ranks), scene.source)
            if pointer == "other":
                item = replace(item, fields={"others": [_name(other) for other in others]})
            else:
                item = replace(item, edits=(Edit(pointer, region=_box(row)),))
            beside = [target_of(other, context.ranks) for other in others]
            tags = {"role": row.cells["role"], "others": beside}
            items.append(replace(item, id=f"{scene.id} #{row.cells['species_idx']}", tags=tags))
    return items


def _scenes(context: LoadContext) -> list[_Scene]:
    if not (files := parquet_files(context.path)):
        raise InputError(f"{context.path} holds no Parquet file. Give the data set's folder.")
    file_of: dict[str, Path] = {}
    organisms: defaultdict[str, dict[str, Row]] = defaultdict(dict)
    for file in files:
        for row in read_table(file, _REQUIRED, ["role", "bbox_px", *HIGHER_RANKS]):
            image, index = row.cells["image_id"], row.cells["species_idx"]
            if not image or organisms[image].setdefault(index, row).cells != row.cells:
                raise InputError(
                    f"{file}, row {row.number}: image_id {image!r} is blank, or an earlier row "
                    f"disagrees on its species {index}. Correct or delete one."
                )
            file_of.setdefault(image, file)
    listed = ((image, list(organisms[image].values())) for image in sorted(organisms))
    return [_Scene(id, rows[0].cells["source_benchmark"], file_of[id], rows) for id, rows in listed]


def _with_photos(
    scenes: list[_Scene], context: LoadContext
) -> Iterator[tuple[_Scene, PhotoSource]]:
    chosen = context.choose((scene.source, scene.id) for scene in scenes)
    by_file: defaultdict[Path, dict[int, _Scene]] = defaultdict(dict)
    for scene in scenes:
        if (scene.source, scene.id) in chosen:
            by_file[scene.file][scene.organisms[0].number] = scene
    for file, rows in by_file.items():
        photos = inline_photos(file, rows, context.photo_cache)
        yield from ((scene, photos[number]) for number, scene in rows.items())


def _can_point(pointer: str, row: Row, scene: _Scene) -> bool:
    if pointer != "other":
        return _box(row) is not None
    others = [_name(other) for other in scene.organisms if other is not row]
    own = {field.value for field in read_lineage(row.cells).values()}
    return bool(others) and all(others) and own.isdisjoint(others)


def _name(row: Row) -> str:
    """The finest name that the row has."""
    names = (field.value for field in reversed(read_lineage(row.cells).values()))
    return next(filter(None, names), "")


def _box(row: Row) -> tuple[int, int, int, int] | None:
    corners = [round(float(n)) for n in re.findall(r"-?\d+(?:\.\d+)?", row.cells["bbox_px"])]
    return (corners[0], corners[1], corners[2], corners[3]) if len(corners) == 4 else None


def organism_set_metrics(scored: ScoredSamples) -> dict[str, Statistic]:
    """Score the list of organisms that a model gives for each photo.

    SOURCE is `all`, or one of the data set's sources of photos.

    - `SOURCE/RANK/precision`, `SOURCE/RANK/recall`, `SOURCE/RANK/f1`: the set of names given for a
      photo against its true set, averaged over photos. Naming nothing scores 0. If an organism has
      no label at the rank, one answer that agrees with its other labels is not counted as wrong.
    - `primary/RANK/recall`, `secondary/RANK/recall`: the share of the organisms in that role that
      are named.
    - `SOURCE/count/exact`: the share of photos with the right number of organisms.
    - `SOURCE/count/absolute_error`: the mean size of the error in that number.
    - `SOURCE/count/bias`: the mean of organisms listed minus organisms present. The best is 0.
    """
    scores: dict[str, Statistic] = {}
    for source, rows in _by_source(scored).items():
        for depth, rank in enumerate(scored.ranks):
            scores |= {f"{source}/{rank}/{name}": s for name, s in _set_scores(rows, depth).items()}
        errors = np.array(
            [len(_answered(row)) - len(row.sample.target["organisms"]) for row in rows]
        )
        scores[f"{source}/count/exact"] = Share(errors == 0, rows.clusters)
        scores[f"{source}/count/absolute_error"] = Mean(np.abs(errors), rows.clusters)
        scores[f"{source}/count/bias"] = Mean(errors, rows.clusters)
    for role in ("primary", "secondary"):
        for depth, rank in enumerate(scored.ranks):
            scores[f"{role}/{rank}/recall"] = _role_recall(scored, role, depth)
    return scores


def steering_metrics(scored: ScoredSamples) -> dict[str, Statistic]:
    """Score the name that a model gives for the one organism that is pointed out.

    GROUP is `all`, a source of photos or an organism's role. Each score is over the organisms that
    have a label at the rank.

    - `GROUP/RANK/accuracy`: the share that are named correctly.
    - `GROUP/RANK/other_rate`: the share for which another organism in the photo is named instead.
    """
    groups = _by_source(scored) | scored.by(lambda row: row.sample.tags["role"])
    return {
        f"{group}/{rank}/{name}": score
        for group, rows in groups.items()
        for rank in scored.ranks
        for name, score in _steering_scores(labelled(rows, rank), rank).items()
    }


def _by_source(scored: ScoredSamples) -> dict[str, ScoredSamples]:
    return {"all": scored} | scored.by(lambda row: row.sample.split)


def _present(row: Scored, ranks: Ranks) -> list[Names]:
    return [lineage_names(organism, ranks) for organism in row.sample.target["organisms"]]


def _answered(row: Scored) -> tuple[Names, ...]:
    return row.answer.fields["organisms"].value or ()


def _set_scores(scored: ScoredSamples, depth: int) -> dict[str, Statistic]:
    rows = scored.where(lambda row: any(names[depth] for names in _present(row, scored.ranks)))
    hits, true, named = (
        np.array([_overlap(row, scored.ranks, depth) for row in rows]).reshape(-1, 3).T
    )
    return {
        "f1": Share(2 * hits / (true + named), rows.clusters),
        "precision": Share(hits / np.maximum(named, 1), rows.clusters),
        "recall": Share(hits / true, rows.clusters),
    }


def _overlap(row: Scored, ranks: Ranks, depth: int) -> tuple[int, int, int]:
    """Count a photo's correct names, true names and given names at one rank.

    An organism with no label at this rank excuses one answer that agrees with its finest label,
    since nobody knows that answer to be wrong.
    """
    present = _present(row, ranks)
    true = {names[depth] for names in present} - {""}
    wrong = {names[depth]: names for names in _answered(row) if names[depth] not in {"", *true}}
    for names in (names for names in present if any(names) and not names[depth]):
        finest = max(level for level, name in enumerate(names) if name)
        if excused := [name for name, said in wrong.items() if said[finest] == names[finest]]:
            del wrong[excused[0]]
    hits = len(true & {names[depth] for names in _answered(row)})
    return hits, len(true), hits + len(wrong)


def _role_recall(scored: ScoredSamples, role: str, depth: int) -> Share:
    found = [
        (index, name in {names[depth] for names in _answered(row)})
        for index, row in enumerate(scored)
        for organism in row.sample.target["organisms"]
        if organism["role"] == role and (name := lineage_names(organism, scored.ranks)[depth])
    ]
    return Share([hit for _, hit in found], scored.clusters[[index for index, _ in found]])


def _steering_scores(rows: ScoredSamples, rank: str) -> dict[str, Statistic]:
    def names_another(row: Scored) -> bool:
        others = {read_lineage(other, (rank,))[rank].value for other in row.sample.tags["others"]}
        return row.answer.fields[rank].value in others - {None, true_name(row, rank)}

    accuracy = rows.share(lambda row: is_right(row, rank))
    return {"accuracy": accuracy, "other_rate": rows.share(names_another)}


_SET_TERMS = {
    "{group}/count/exact": Term(
        "Right count ({group})", "The share of photos with as many organisms listed as there are."
    ),
    "{group}/count/absolute_error": Term(
        "Count error ({group})", "By how many organisms the list is off, on average."
    ),
    "{group}/count/bias": Term(
        "Count bias ({group})",
        "Organisms listed minus organisms present, on average. The best is 0.",
    ),
    "{group}/{rank}/f1": Term(
        "{rank} F1 ({group})",
        "How well each photo's list matches the true one, averaged over photos.",
    ),
    "{group}/{rank}/precision": Term(
        "{rank} precision ({group})", "The share of the names listed that are in the photo."
    ),
    "{group}/{rank}/recall": Term(
        "{rank} recall ({group})", "The share of the names in the photo that are listed."
    ),
}
_STEERING_TERMS = {
    "{group}/{rank}/accuracy": Term(
        "{rank} accuracy ({group})",
        "The share of the organisms pointed at that get the right name.",
    ),
    "{group}/{rank}/other_rate": Term(
        "{rank} of another ({group})", "How often another organism in the photo is named instead."
    ),
}
PARTS = [
    Loader("multispecies", load_multispecies, factors=("pointer",)),
    Loader("multispecies-steering", load_steering, factors=("pointer",)),
    Metric(
        "organism-sets",
        organism_set_metrics,
        _SET_TERMS,
        reads=(ORGANISMS.kind,),
        labels=("organisms",),
        lower_is_better=("*/count/absolute_error",),
        zero_is_best=("*/count/bias",),
    ),
    Metric(
        "steering",
        steering_metrics,
        _STEERING_TERMS,
        reads=(LINEAGE.kind,),
        tags=("role", "others"),
        lower_is_better=("*/other_rate",),
    ),
]
