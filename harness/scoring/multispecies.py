"""Several species in one photo: listing them all, and naming the one that is pointed at."""

from collections.abc import Mapping

import numpy as np

from ..core import Scored
from ..stats import Mean, Share, Statistic
from ..taxa import RANKS, read_lineage
from .ranks import is_right, labelled, true_name
from .sheet import Sheet

Names = tuple[str, ...]
"""One organism's names from order to species, blank where it has none."""


def organism_set_metrics(sheet: Sheet) -> dict[str, Statistic]:
    """Precision, recall and F1 of each photo's set of names, averaged over photos.

    Naming nothing scores 0 on all three. Recall by role is over organisms.
    """
    scores: dict[str, Statistic] = {}
    for source, rows in _by_source(sheet).items():
        for depth, rank in enumerate(RANKS):
            scores |= {f"{source}/{rank}/{name}": s for name, s in _set_scores(rows, depth).items()}
        errors = np.array(
            [len(_answered(row)) - len(row.sample.target["organisms"]) for row in rows]
        )
        scores[f"{source}/count/exact"] = Share(errors == 0, rows.clusters)
        scores[f"{source}/count/absolute_error"] = Mean(np.abs(errors), rows.clusters)
        scores[f"{source}/count/bias"] = Mean(errors, rows.clusters)
    for role in ("primary", "secondary"):
        for depth, rank in enumerate(RANKS):
            scores[f"{role}/{rank}/recall"] = _role_recall(sheet, role, depth)
    return scores


def steering_metrics(sheet: Sheet) -> dict[str, Statistic]:
    """Accuracy on the organism pointed at, and how often another in the photo is named instead."""
    groups = _by_source(sheet) | sheet.by(lambda row: row.sample.tags["role"])
    return {
        f"{group}/{rank}/{name}": score
        for group, rows in groups.items()
        for rank in RANKS
        for name, score in _steering_scores(labelled(rows, rank), rank).items()
    }


def _by_source(sheet: Sheet) -> dict[str, Sheet]:
    return {"all": sheet} | sheet.by(lambda row: row.sample.split)


def _names(labels: Mapping[str, str]) -> Names:
    return tuple(field.value or "" for field in read_lineage(labels).values())


def _present(row: Scored) -> list[Names]:
    return [_names(organism) for organism in row.sample.target["organisms"]]


def _answered(row: Scored) -> tuple[Names, ...]:
    return row.answer.fields["organisms"].value or ()


def _set_scores(sheet: Sheet, depth: int) -> dict[str, Statistic]:
    rows = sheet.where(lambda row: any(names[depth] for names in _present(row)))
    hits, true, named = np.array([_overlap(row, depth) for row in rows]).reshape(-1, 3).T
    return {
        "f1": Share(2 * hits / (true + named), rows.clusters),
        "precision": Share(hits / np.maximum(named, 1), rows.clusters),
        "recall": Share(hits / true, rows.clusters),
    }


def _overlap(row: Scored, depth: int) -> tuple[int, int, int]:
    """Names that are right, true and given. An organism with no label at this rank excuses one
    answer that agrees with it as far as it is labelled: nobody knows that to be wrong."""
    present = _present(row)
    true = {names[depth] for names in present} - {""}
    wrong = {names[depth]: names for names in _answered(row) if names[depth] not in {"", *true}}
    for names in (names for names in present if any(names) and not names[depth]):
        finest = max(level for level, name in enumerate(names) if name)
        wrong.pop(next((n for n, said in wrong.items() if said[finest] == names[finest]), ""), None)
    hits = len(true & {names[depth] for names in _answered(row)})
    return hits, len(true), hits + len(wrong)


def _role_recall(sheet: Sheet, role: str, depth: int) -> Share:
    found = [
        (index, name in {names[depth] for names in _answered(row)})
        for index, row in enumerate(sheet)
        for organism in row.sample.target["organisms"]
        if organism["role"] == role and (name := _names(organism)[depth])
    ]
    return Share([hit for _, hit in found], sheet.clusters[[index for index, _ in found]])


def _steering_scores(rows: Sheet, rank: str) -> dict[str, Statistic]:
    def names_another(row: Scored) -> bool:
        others = {read_lineage(other)[rank].value for other in row.sample.tags["others"]}
        return row.answer.fields[rank].value in others - {None, true_name(row, rank)}

    return {
        "accuracy": rows.share(lambda row: is_right(row, rank)),
        "other_rate": rows.share(names_another),
    }
