"""Metrics: pure functions from answered samples to named scores."""

from .abstention import abstention_metrics
from .class_sets import class_set_metrics
from .classes import NO_LABELS, class_metrics, said_class, true_class, with_class
from .confidence import confidence_curves, confidence_metrics
from .custom import custom_metric
from .hierarchy import hierarchy_metrics
from .names import name_metrics
from .perturbations import all_scores
from .ranks import SPLITS, is_right, labelled, rank_metrics, true_name
from .retrieval import QueryScores, Search, prefixed, query_means, searches
from .sheet import SCORER_VERSION, Metric, Sheet, counts_faults, measure
