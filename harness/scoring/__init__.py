"""Metrics: pure functions from answered samples to named scores."""

from .abstention import abstention_metrics
from .class_sets import auc_metrics, class_set_metrics
from .classes import class_metrics, trait_metrics, wildvision_metrics
from .confidence import confidence_curves, confidence_metrics
from .custom import custom_metric
from .grades import grade_metrics
from .hazards import fungiclef_metrics, snakeclef_metrics, wildvision_fungi_metrics
from .hierarchy import hierarchy_metrics
from .interactions import interaction_metrics
from .multispecies import organism_set_metrics, steering_metrics
from .names import Excerpt, Resolver, name_metrics
from .perturbations import all_scores
from .ranks import rank_metrics
from .retrieval import biointeract_retrieval_metrics, inquire_metrics
from .sheet import Metric, Sheet, counts_faults, measure
from .terraincognita import paper_metrics

SCORER_VERSION = 1
"""Raised whenever the same replies could come to score differently."""

__all__ = [
    "SCORER_VERSION",
    "Excerpt",
    "Metric",
    "Resolver",
    "Sheet",
    "abstention_metrics",
    "all_scores",
    "auc_metrics",
    "biointeract_retrieval_metrics",
    "class_metrics",
    "class_set_metrics",
    "confidence_curves",
    "confidence_metrics",
    "counts_faults",
    "custom_metric",
    "fungiclef_metrics",
    "grade_metrics",
    "hierarchy_metrics",
    "inquire_metrics",
    "interaction_metrics",
    "measure",
    "name_metrics",
    "organism_set_metrics",
    "paper_metrics",
    "rank_metrics",
    "snakeclef_metrics",
    "steering_metrics",
    "trait_metrics",
    "wildvision_fungi_metrics",
    "wildvision_metrics",
]
