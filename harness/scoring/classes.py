"""Scores of one class, or of a set of classes, for each sample."""

from operator import eq

import numpy as np

from ..core import CLASS_SET, ONE_CLASS, UNLISTED, Categories, Scored
from ..stats.intervals import Floats
from ..stats.official import Undefined
from ..stats.statistics import Combined, MacroF1, Mean, Share, Statistic, codes, ratio
from ..taxa.empty_photos import means_empty
from ..taxa.lineage import one_or_several
from .empty_photos import EMPTY_TERMS, empty_photo_scores
from .metric import Metric, left_unscored
from .scored_samples import ScoredSamples
from .terms import Term

NO_LABELS = "no scored sample has a label"


def with_one_class(scored: ScoredSamples) -> ScoredSamples:
    """The rows that are labelled with one class."""
    return scored.where(
        lambda row: (one := row.sample.target.get("class")) and isinstance(one, str)
    )


def true_class(row: Scored) -> str:
    """The id of a sample's one class."""
    return str(row.sample.target["class"])


def predicted_class(row: Scored) -> str:
    """The id of the predicted class, or UNLISTED, as a challenge's submission would have it."""
    return str(row.answer.fields["class"].value or UNLISTED)


def class_metrics(scored: ScoredSamples, classes: Categories) -> dict[str, Statistic]:
    """Scores for a task in which each sample has one class from a closed list.

    Only labelled samples are scored. A photo with several true classes is right only if the answer
    gives them all and no other.

    - `f1`: macro F1, the unweighted mean of F1 over the classes in the labels.
    - `accuracy`: the share of samples that get the right class.
    - `unlisted_rate`: the share of answers that name none of the classes, including Unknown and
      unreadable replies. These are misses in the other scores.

    Two more appear if a label or an answer says that a photo is empty:

    - `empty/false_alarm_rate`: the share of empty photos that are given another class of the list.
    - `empty/missed_rate`: the share of the other photos that are called empty.
    """
    rows = scored.where(lambda row: row.sample.target.get("class"))
    if not rows.rows:
        return dict.fromkeys(("f1", "accuracy"), Undefined(NO_LABELS))
    truth = [one_or_several(true_classes(row)) for row in rows]
    predicted = [row.answer.fields["class"].value or UNLISTED for row in rows]
    scores = {
        "f1": rows.f1_of_names(truth, predicted),
        "accuracy": Share([*map(eq, truth, predicted)], rows.clusters),
        "unlisted_rate": Share([answer == UNLISTED for answer in predicted], rows.clusters),
    }
    empty = {one.id for one in classes if any(map(means_empty, one.names))}
    is_empty, says_empty = (np.array([x in empty for x in side]) for side in (truth, predicted))
    is_listed = np.array([answer != UNLISTED for answer in predicted])
    return scores | empty_photo_scores(
        rows,
        is_empty=is_empty,
        is_occupied=~is_empty,
        says_empty=says_empty,
        names_organism=is_listed & ~says_empty,
    )


def with_class_labels(scored: ScoredSamples) -> ScoredSamples:
    """The rows that are labelled with a set of classes, which may be empty, or with one."""
    return scored.where(lambda row: row.sample.target.get("class", "") != "")


def true_classes(row: Scored) -> set[str]:
    """The ids of a sample's classes."""
    label = row.sample.target["class"]
    return {label} if isinstance(label, str) else set(label)


def class_set_metrics(scored: ScoredSamples, classes: Categories) -> dict[str, Statistic]:
    """Scores for a task in which each sample has a set of classes, such as the species of a plot.

    Only labelled samples are scored, and the label may be the empty set.

    - `f1_samples`: the mean of each sample's F1 between its true and answered sets. A sample for
      which both are empty is left out.
    - `f1_micro`: F1 from the hits, misses and false positives of all samples pooled.
    - `f1_macro`: the unweighted mean of F1 over the classes in the labels or the answers.
    - `baseline/f1_samples`: `f1_samples` for answering every sample with the commonest classes, if
      the task marks any.
    """
    rows = with_class_labels(scored)
    if not rows.rows:
        return {"f1_samples": Undefined(NO_LABELS)}
    truth = [true_classes(row) for row in rows]
    predicted = [set(row.answer.fields["class"].value or ()) for row in rows]
    hits, sizes = _overlaps(truth, predicted)
    micro = Combined(
        ratio, Mean(2 * hits, rows.clusters), Mean(sizes, rows.clusters), clusters=rows.clusters
    )
    scores = {
        "f1_samples": _sample_f1(truth, predicted, rows),
        "f1_micro": micro,
        "f1_macro": _macro_f1(truth, predicted, rows),
    }
    if commonest := {one.id for one in classes if one.flagged}:
        scores["baseline/f1_samples"] = _sample_f1(truth, [commonest] * len(truth), rows)
    return scores


def _overlaps(truth: list[set[str]], predicted: list[set[str]]) -> tuple[Floats, Floats]:
    """For each sample, the size of the two sets' intersection and the sum of their sizes."""
    pairs = [(len(a & b), len(a) + len(b)) for a, b in zip(truth, predicted, strict=True)]
    hits, sizes = np.array(pairs, np.float64).T
    return hits, sizes


def _sample_f1(truth: list[set[str]], predicted: list[set[str]], rows: ScoredSamples) -> Statistic:
    """The mean of each sample's F1, without the samples for which both sets are empty."""
    hits, sizes = _overlaps(truth, predicted)
    if not (counts := sizes > 0).any():
        return Undefined("neither the truth nor the answers list any species")
    return Share(2 * hits[counts] / sizes[counts], rows.clusters[counts])


def _macro_f1(truth: list[set[str]], predicted: list[set[str]], rows: ScoredSamples) -> Statistic:
    """Macro F1 over all the classes on either side.

    A false positive is counted as a miss of its class, which gives the same F1.
    """
    cells = [
        (id, id in a and id in b, at)
        for at, (a, b) in enumerate(zip(truth, predicted, strict=True))
        for id in sorted(a | b)
    ]
    known: dict[str, int] = {}
    ids = codes((id for id, _, _ in cells), known)
    found = np.where([is_hit for _, is_hit, _ in cells], ids, -1)
    score = MacroF1(ids, found, rows.clusters[[at for _, _, at in cells]], list(known))
    # Wrapped so that the score's n counts samples, not cells.
    return Combined(lambda f1: f1, score, clusters=rows.clusters)


def _unscored(scored: ScoredSamples) -> list[str]:
    """Warn of unlabelled samples, unless there are no labels at all, which the scores say."""
    if not with_class_labels(scored).rows:
        return []
    return left_unscored(scored, lambda row: row.sample.target.get("class", "") != "")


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
        is_additive=True,
        lower_is_better=("unlisted_rate", *EMPTY_TERMS),
    ),
    Metric(
        "class-sets",
        class_set_metrics,
        _SET_TERMS,
        reads=(CLASS_SET,),
        caveats=_unscored,
        takes_classes=True,
        is_additive=True,
    ),
]
