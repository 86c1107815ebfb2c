"""Scores of a model's confidence: calibration, novelty detection and selective prediction."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core import Scored
from ..parsing.lineage_format import LINEAGE
from ..stats import curves
from ..stats.intervals import Floats, Ints
from ..stats.shuffling import shuffle_key
from ..stats.statistics import Difference, Statistic
from .metric import Metric
from .ranks import Names, abstains, is_right, labelled
from .scored_samples import ScoredSamples
from .terms import Term

_MAX_POINTS = 100


def confidence_metrics(scored: ScoredSamples) -> dict[str, Statistic]:
    """How well a model's confidence tracks its accuracy, and tells novel species from known.

    These scores appear only if the answers carry a confidence. A name without one is left out. A
    sample's doubt is 1 minus the confidence in its species, and 1 for Unknown.

    - `novelty/auroc`: the area under the ROC curve for telling novel samples from known ones by
      doubt. Chance is 0.5.
    - `novelty/aupr`: the average precision for the same, with novel as the positive class.
    - `novelty/fpr95`: the share of known samples that are flagged when 95% of novel ones are.
    - `confidence/given_rate`: the share of species names that came with a confidence.
    - `confidence/RANK/ece`: the expected calibration error of the names given, which is the mean
      gap between confidence and accuracy over ten equal bins.
    - `confidence/RANK/aurc`: the area under the risk-coverage curve, which plots the error rate as
      less and less confident names are accepted.
    - `threshold/j`: `abstention/j` when names below a confidence threshold count as Unknown. The
      threshold maximises J on half the clusters, and the score is on the other half.
    - `threshold/known_accuracy`: species accuracy on the known samples of that other half, under
      the same threshold.
    """
    if not _has_confidence(scored):
        return {}
    by_rank: dict[str, Statistic] = {}
    for rank in scored.ranks:
        names = _rated_names(scored, rank)
        by_rank[f"confidence/{rank}/ece"] = curves.CalibrationError(*names)
        by_rank[f"confidence/{rank}/aurc"] = curves.AreaUnderRisk(*names)
    if "species" not in scored.ranks:
        return by_rank
    rows = _novelty_rows(scored)
    novelty = (
        [1 - _species_confidence(row) for row in rows],
        [_is_novel(row) for row in rows],
        rows.clusters,
    )
    named = scored.where(lambda row: row.answer.fields["species"].value)
    threshold, held_out = _pick_threshold(rows)
    known, novel = held_out.split("known"), held_out.split("novel")

    def abstains_at_threshold(row: Scored) -> bool:
        return abstains(row, "species") or _species_confidence(row) < (threshold or 0)

    return {
        "novelty/auroc": curves.Auroc(*novelty),
        "novelty/aupr": curves.AveragePrecision(*novelty),
        "novelty/fpr95": curves.FalsePositivesAt95(*novelty),
        "confidence/given_rate": named.share(lambda row: _confidence(row, "species") is not None),
        **by_rank,
        "threshold/j": Difference(
            novel.share(abstains_at_threshold), known.share(abstains_at_threshold)
        ),
        "threshold/known_accuracy": known.share(
            lambda row: is_right(row, "species") and not abstains_at_threshold(row)
        ),
    }


def confidence_curves(scored: ScoredSamples) -> dict[str, Any]:
    """The points of each rank's risk-coverage and calibration plots, and the threshold."""
    if not _has_confidence(scored):
        return {}
    found: dict[str, Any] = {"threshold": None}
    if "species" in scored.ranks:
        found["threshold"] = _pick_threshold(_novelty_rows(scored))[0]
    for rank in scored.ranks:
        stated, right, _ = _rated_names(scored, rank)
        if not len(stated):
            continue
        _, misses, hits = curves.counts_by_level(stated, right)
        kept, bins = (misses + hits).cumsum(), curves.calibration_bins(stated)
        points = np.unique(np.linspace(0, len(kept) - 1, _MAX_POINTS).round().astype(int))
        sizes = np.bincount(bins)
        filled = sizes > 0
        found[rank] = {
            "coverage": (kept / len(labelled(scored, rank).rows))[points].tolist(),
            "risk": (misses.cumsum() / kept)[points].tolist(),
            "confidence": (np.bincount(bins, stated)[filled] / sizes[filled]).tolist(),
            "accuracy": (np.bincount(bins, right)[filled] / sizes[filled]).tolist(),
        }
    return found


def _has_confidence(scored: ScoredSamples) -> bool:
    return any(f.confidence is not None for row in scored for f in row.answer.fields.values())


def _confidence(row: Scored, rank: str) -> float | None:
    field = row.answer.fields[rank]
    return field.confidence if field.value else None


def _species_confidence(row: Scored) -> float:
    return _confidence(row, "species") or 0


def _is_novel(row: Scored) -> bool:
    return row.sample.split == "novel"


def _novelty_rows(scored: ScoredSamples) -> ScoredSamples:
    """The rows that count for novelty: novel or labelled, and Unknown or with a confidence."""
    known = {row.sample.id for row in labelled(scored, "species")}
    rated = scored.where(lambda r: abstains(r, "species") or _confidence(r, "species") is not None)
    return rated.where(lambda row: _is_novel(row) or row.sample.id in known)


def _rated_names(scored: ScoredSamples, rank: str) -> tuple[Floats, NDArray[np.bool_], Ints]:
    """Of each labelled name that has a confidence: that, whether it is right, and its cluster."""
    names, at = Names.of(scored), scored.ranks.index(rank)
    stated = np.array([_confidence(row, rank) for row in scored], np.float64)
    rated = names.labelled[:, at] & ~np.isnan(stated)
    return stated[rated], names.right[rated, at], scored.clusters[rated]


def _pick_threshold(rows: ScoredSamples) -> tuple[float | None, ScoredSamples]:
    """Choose the confidence threshold that maximises J on half the clusters.

    Returns the threshold and the rows of the other half.
    """
    splits = {row.sample.cluster: row.sample.split for row in rows}
    tuning_clusters = set(sorted(splits, key=lambda name: (splits[name], shuffle_key(name)))[::2])
    half = rows.where(lambda row: row.sample.cluster in tuning_clusters)
    levels, known, novel = curves.counts_by_level(
        [*map(_species_confidence, half)], [*map(_is_novel, half)]
    )
    if not (known.any() and novel.any()):
        return None, rows.take([])
    best = np.argmax(known.cumsum() / known.sum() - novel.cumsum() / novel.sum())
    return float(levels[best]), rows.where(lambda row: row.sample.cluster not in tuning_clusters)


_TERMS = {
    "novelty/auroc": Term(
        "Novelty AUROC",
        "The chance that a novel photo is doubted more than a known one. Blind is 0.5.",
    ),
    "novelty/aupr": Term(
        "Novelty AUPR", "How purely the most doubted photos are novel ones: average precision."
    ),
    "novelty/fpr95": Term(
        "False alarms at 95% novelty",
        "The share of known photos flagged when 95% of novel ones are.",
    ),
    "confidence/given_rate": Term(
        "Confidence given", "The share of species names that came with a confidence."
    ),
    "confidence/{rank}/ece": Term(
        "{rank} calibration error", "How far confidence is from accuracy, on average."
    ),
    "confidence/{rank}/aurc": Term(
        "{rank} risk over coverage",
        "The mean error rate as less and less confident names are accepted.",
    ),
    "threshold/j": Term(
        "Abstention J at the threshold",
        "J on held-out clusters, with names below the threshold as Unknown.",
    ),
    "threshold/known_accuracy": Term(
        "Species accuracy at the threshold",
        "Accuracy on held-out clusters, with names below the threshold as Unknown.",
    ),
}
PARTS = [
    Metric(
        "confidence",
        confidence_metrics,
        _TERMS,
        reads=(LINEAGE.kind,),
        needs_confidence=True,
        lower_is_better=("novelty/fpr95", "confidence/*/ece", "confidence/*/aurc"),
        curves=confidence_curves,
    )
]
