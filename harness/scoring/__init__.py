"""Metrics: pure functions from answered samples to named scores."""

from .abstention import abstention_metrics
from .ranks import rank_metrics
from .sheet import Metric, Sheet, estimate_all
from .terraincognita import paper_metrics

SCORER_VERSION = 1
"""Raised whenever the same replies could come to score differently."""

__all__ = [
    "SCORER_VERSION",
    "Metric",
    "Sheet",
    "abstention_metrics",
    "estimate_all",
    "paper_metrics",
    "rank_metrics",
]
