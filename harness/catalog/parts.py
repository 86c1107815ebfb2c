"""The parts that a manifest may name."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from .. import data, parsing, scoring, strategies
from ..core import Strategy, unknown_name
from .explanations import load_explanations

T = TypeVar("T")

LOADERS: dict[str, data.Loader] = {
    "biointeract": data.load_biointeract,
    "biointeract-retrieval": data.load_biointeract_retrieval,
    "explanations": load_explanations,
    "inquire-rerank": data.load_inquire,
    "multispecies": data.load_multispecies,
    "multispecies-steering": data.load_steering,
    "photo-table": data.load_photo_table,
    "terraincognita": data.load_terraincognita,
}
STRATEGIES: dict[str, Callable[[strategies.Question], Strategy]] = {
    "multiple-choice": strategies.ask_multiple_choice,
    "rank-by-rank": strategies.ask_rank_by_rank,
    "relevance": strategies.rate_relevance,
    "single": strategies.ask_once,
}
ANSWERS: dict[str, parsing.AnswerFormat] = {
    "likelihood": parsing.LIKELIHOOD,
    "lineage": parsing.LINEAGE,
    "organisms": parsing.ORGANISMS,
    "verdict": parsing.VERDICT,
}
METRICS: dict[str, scoring.Metric] = {
    "abstention": scoring.abstention_metrics,
    "biointeract-retrieval": scoring.biointeract_retrieval_metrics,
    "confidence": scoring.confidence_metrics,
    "grades": scoring.grade_metrics,
    "hierarchy": scoring.hierarchy_metrics,
    "inquire": scoring.inquire_metrics,
    "interactions": scoring.interaction_metrics,
    "organism-sets": scoring.organism_set_metrics,
    "ranks": scoring.rank_metrics,
    "steering": scoring.steering_metrics,
    "terraincognita-paper": scoring.paper_metrics,
}


def part(parts: Mapping[str, T], kind: str, name: str, where: str) -> T:
    if name not in parts:
        raise unknown_name(where, kind, name, parts)
    return parts[name]
