"""Metrics: pure functions from answered samples to named scores."""

from .classes import NO_LABELS, said_class, true_class, true_classes, with_class, with_classes
from .custom import custom_metric
from .metric import SCORER_VERSION, Metric, Published, Scorer, Spotlight, measure
from .names import NAME_METRIC
from .perturbations import all_scores, merit
from .ranks import SPLITS, is_right, labelled, true_name
from .retrieval import QueryScores, Search, prefixed, query_means, searches
from .sheet import Sheet
