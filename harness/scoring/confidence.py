"""What a model's confidence is worth. These scores appear only where answers carry one."""

from typing import Any

import numpy as np

from ..core import Scored
from ..parsing.frames import LINEAGE
from ..stats import curves
from ..stats.curves import Curve
from ..stats.dealing import dealing_key
from ..stats.statistics import Difference, Statistic
from .metric import Metric
from .ranks import abstains, is_right, labelled
from .sheet import Sheet
from .terms import Term

_MOST_POINTS = 100


def confidence_metrics(sheet: Sheet) -> dict[str, Statistic]:
    """Novelty is 1 minus the confidence in the species named, and 1 where none is."""
    if not _has_confidence(sheet):
        return {}
    by_rank: dict[str, Statistic] = {}
    for rank in sheet.ranks:
        by_rank[f"confidence/{rank}/ece"] = _by_correctness(curves.calibration_error, sheet, rank)
        by_rank[f"confidence/{rank}/aurc"] = _by_correctness(curves.area_under_risk, sheet, rank)
    if "species" not in sheet.ranks:
        return by_rank
    rows = _with_novelty(sheet)
    novelty = [1 - _sureness(row) for row in rows], [_is_novel(row) for row in rows], rows.clusters
    named = sheet.where(lambda row: row.answer.fields["species"].value)
    threshold, held_out = _pick_threshold(rows)
    known, novel = held_out.split("known"), held_out.split("novel")

    def withholds(row: Scored) -> bool:
        return abstains(row, "species") or _sureness(row) < (threshold or 0)

    return {
        "novelty/auroc": Curve(curves.auroc, *novelty),
        "novelty/aupr": Curve(curves.average_precision, *novelty),
        "novelty/fpr95": Curve(curves.false_positives_at_95, *novelty),
        "confidence/given_rate": named.share(lambda row: _confidence(row, "species") is not None),
        **by_rank,
        "threshold/j": Difference(novel.share(withholds), known.share(withholds)),
        "threshold/known_accuracy": known.share(
            lambda row: is_right(row, "species") and not withholds(row)
        ),
    }


def confidence_curves(sheet: Sheet) -> dict[str, Any]:
    """The points of the plots, and the threshold."""
    if not _has_confidence(sheet):
        return {}
    found: dict[str, Any] = {"threshold": None}
    if "species" in sheet.ranks:
        found["threshold"] = _pick_threshold(_with_novelty(sheet))[0]
    for rank in sheet.ranks:
        curve = _by_correctness(curves.area_under_risk, sheet, rank)
        if not len(curve.levels):
            continue
        misses, hits = curve.counts()
        kept, bins = (misses + hits).cumsum(), curves.in_bins(curve.levels)
        points = np.unique(np.linspace(0, len(kept) - 1, _MOST_POINTS).round().astype(int))
        sizes = bins @ (misses + hits)
        filled = sizes > 0
        found[rank] = {
            "coverage": (kept / len(labelled(sheet, rank).rows))[points].tolist(),
            "risk": (misses.cumsum() / kept)[points].tolist(),
            "confidence": (
                ((bins * curve.levels) @ (misses + hits))[filled] / sizes[filled]
            ).tolist(),
            "accuracy": ((bins @ hits)[filled] / sizes[filled]).tolist(),
        }
    return found


def _has_confidence(sheet: Sheet) -> bool:
    fields = (field for row in sheet for field in row.answer.fields.values())
    return any(field.confidence is not None for field in fields)


def _confidence(row: Scored, rank: str) -> float | None:
    field = row.answer.fields[rank]
    return field.confidence if field.value else None


def _sureness(row: Scored) -> float:
    return _confidence(row, "species") or 0


def _is_novel(row: Scored) -> bool:
    return row.sample.split == "novel"


def _with_novelty(sheet: Sheet) -> Sheet:
    """Unreadable answers and missing figures say nothing of novelty, and nor do missing labels."""
    known = {row.sample.id for row in labelled(sheet, "species")}
    rated = sheet.where(lambda r: abstains(r, "species") or _confidence(r, "species") is not None)
    return rated.where(lambda row: _is_novel(row) or row.sample.id in known)


def _by_correctness(formula: curves.Formula, sheet: Sheet, rank: str) -> Curve:
    rows = labelled(sheet, rank).where(lambda row: _confidence(row, rank) is not None)
    stated = [_confidence(row, rank) or 0 for row in rows]
    return Curve(formula, stated, [is_right(row, rank) for row in rows], rows.clusters)


def _pick_threshold(rows: Sheet) -> tuple[float | None, Sheet]:
    """The least confidence to accept that maximises J on half the clusters, and the other half."""
    splits = {row.sample.cluster: row.sample.split for row in rows}
    picking = set(sorted(splits, key=lambda name: (splits[name], dealing_key(name)))[::2])
    half = rows.where(lambda row: row.sample.cluster in picking)
    curve = Curve(curves.auroc, [*map(_sureness, half)], [*map(_is_novel, half)], half.clusters)
    known, novel = curve.counts()
    if not (known.any() and novel.any()):
        return None, rows.take([])
    best = np.argmax(known.cumsum() / known.sum() - novel.cumsum() / novel.sum())
    return float(curve.levels[best]), rows.where(lambda row: row.sample.cluster not in picking)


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
