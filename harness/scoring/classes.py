"""Scores of one class, or of a set of classes, for each sample."""

from operator import eq

import numpy as np

from ..core import CLASS_SET, ONE_CLASS, UNLISTED, Categories, Scored
from ..stats.intervals import Floats
from ..stats.official import Undefined
from ..stats.statistics import Combined, MacroF1, Mean, Share, Statistic, codes, ratio
from ..taxa.frames import means_empty
from ..taxa.lineage import one_or_several
from .empty_frames import EMPTY_TERMS, empty_frame_scores
from .metric import Metric, left_unscored
from .sheet import Sheet
from .terms import Term

NO_LABELS = "no scored sample has a label"


def with_class(sheet: Sheet) -> Sheet:
    """The rows that are labelled with one class."""
    return sheet.where(lambda row: (one := row.sample.target.get("class")) and isinstance(one, str))


def true_class(row: Scored) -> str:
    """The id of a sample's one class."""
    return str(row.sample.target["class"])


def said_class(row: Scored) -> str:
    """The id of the class that was answered, or UNLISTED, as a submission would have it."""
    return str(row.answer.fields["class"].value or UNLISTED)


def class_metrics(sheet: Sheet, classes: Categories) -> dict[str, Statistic]:
    """F1 is the mean over the classes in the truth. An answer outside the list is a miss.

    Where a photo has several classes, it is right only with them all and no other.
    """
    rows = sheet.where(lambda row: row.sample.target.get("class"))
    if not rows.rows:
        return dict.fromkeys(("f1", "accuracy"), Undefined(NO_LABELS))
    truth = [one_or_several(true_classes(row)) for row in rows]
    said = [row.answer.fields["class"].value or UNLISTED for row in rows]
    scores = {
        "f1": rows.f1_of_names(truth, said),
        "accuracy": Share([*map(eq, truth, said)], rows.clusters),
        "unlisted_rate": Share([answer == UNLISTED for answer in said], rows.clusters),
    }
    empty = {one.id for one in classes if any(map(means_empty, one.names))}
    is_empty, says_empty = (np.array([x in empty for x in side]) for side in (truth, said))
    is_listed = np.array([answer != UNLISTED for answer in said])
    return scores | empty_frame_scores(
        rows,
        is_empty=is_empty,
        is_occupied=~is_empty,
        says_empty=says_empty,
        names_one=is_listed & ~says_empty,
    )


def with_classes(sheet: Sheet) -> Sheet:
    """The rows that are labelled with a set of classes, which may be empty, or with one."""
    return sheet.where(lambda row: row.sample.target.get("class", "") != "")


def true_classes(row: Scored) -> set[str]:
    """The ids of a sample's classes."""
    label = row.sample.target["class"]
    return {label} if isinstance(label, str) else set(label)


def class_set_metrics(sheet: Sheet, classes: Categories) -> dict[str, Statistic]:
    """The baseline answers every sample with the flagged classes, where there are any."""
    rows = with_classes(sheet)
    if not rows.rows:
        return {"f1_samples": Undefined(NO_LABELS)}
    truth = [true_classes(row) for row in rows]
    said = [set(row.answer.fields["class"].value or ()) for row in rows]
    hits, sizes = _overlaps(truth, said)
    micro = Combined(
        ratio, Mean(2 * hits, rows.clusters), Mean(sizes, rows.clusters), clusters=rows.clusters
    )
    scores = {
        "f1_samples": _sample_f1(truth, said, rows),
        "f1_micro": micro,
        "f1_macro": _macro_f1(truth, said, rows),
    }
    if commonest := {one.id for one in classes if one.flagged}:
        scores["baseline/f1_samples"] = _sample_f1(truth, [commonest] * len(truth), rows)
    return scores


def _overlaps(truth: list[set[str]], said: list[set[str]]) -> tuple[Floats, Floats]:
    pairs = [(len(a & b), len(a) + len(b)) for a, b in zip(truth, said, strict=True)]
    hits, sizes = np.array(pairs, np.float64).T
    return hits, sizes


def _sample_f1(truth: list[set[str]], said: list[set[str]], rows: Sheet) -> Statistic:
    """A sample that is empty on both sides is left out."""
    hits, sizes = _overlaps(truth, said)
    if not (counts := sizes > 0).any():
        return Undefined("neither the truth nor the answers list any species")
    return Share(2 * hits[counts] / sizes[counts], rows.clusters[counts])


def _macro_f1(truth: list[set[str]], said: list[set[str]], rows: Sheet) -> Statistic:
    """F1 treats a class that is wrongly listed as it does one that is missed."""
    cells = [
        (id, id in a and id in b, at)
        for at, (a, b) in enumerate(zip(truth, said, strict=True))
        for id in sorted(a | b)
    ]
    known: dict[str, int] = {}
    ids = codes((id for id, _, _ in cells), known)
    found = np.where([is_hit for _, is_hit, _ in cells], ids, -1)
    score = MacroF1(ids, found, rows.clusters[[at for _, _, at in cells]], list(known))
    return Combined(lambda f1: f1, score, clusters=rows.clusters)  # Its n is samples, not cells.


def _unscored(sheet: Sheet) -> list[str]:
    """A challenge's test set has no labels at all, and its scores already say so."""
    if not with_classes(sheet).rows:
        return []
    return left_unscored(sheet, lambda row: row.sample.target.get("class", "") != "")


_CLASS_TERMS = {
    "f1": Term(
        "F1", "Balances missed classes against wrong ones, with every class counting alike."
    ),
    "accuracy": Term("Accuracy", "The share of labelled samples that get the right class."),
    "unlisted_rate": Term(
        "Outside the list", "The share of answers that name none of the classes."
    ),
}
_SET_TERMS = {
    "f1_samples": Term(
        "F1 by sample", "How well each sample's list matches the true one, averaged over samples."
    ),
    "f1_micro": Term(
        "Micro F1", "Balances missed names against wrong ones, over all the lists together."
    ),
    "f1_macro": Term(
        "Macro F1", "Balances missed names against wrong ones, with every class counting alike."
    ),
    "baseline/f1_samples": Term(
        "Baseline F1 by sample", "What giving the commonest classes for every sample would score."
    ),
}
PARTS = [
    Metric(
        "classes",
        class_metrics,
        _CLASS_TERMS | EMPTY_TERMS,
        reads=(ONE_CLASS,),
        caveats=_unscored,
        takes_classes=True,
        lower_is_better=("unlisted_rate", *EMPTY_TERMS),
    ),
    Metric(
        "class-sets",
        class_set_metrics,
        _SET_TERMS,
        reads=(CLASS_SET,),
        caveats=_unscored,
        takes_classes=True,
    ),
]
