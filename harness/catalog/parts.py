"""The parts that a manifest may name."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeVar

from .. import data, parsing, readouts, scoring, strategies
from ..core import Strategy, unknown_name
from ..stats import Statistic
from .explanations import load_explanations

T = TypeVar("T")

LOADERS: dict[str, data.Loader] = {
    "beluga": data.load_beluga,
    "biointeract": data.load_biointeract,
    "biointeract-retrieval": data.load_biointeract_retrieval,
    "birdclef": data.load_birdclef,
    "class-folders": data.load_class_folders,
    "classes": data.load_classes,
    "explanations": load_explanations,
    "fishnet": data.load_fishnet,
    "fungiclef": data.load_fungiclef,
    "geolifeclef": data.load_geolifeclef,
    "inquire-rerank": data.load_inquire,
    "iwildcam": data.load_iwildcam,
    "kabr": data.load_kabr,
    "mammalnet": data.load_mammalnet,
    "multispecies": data.load_multispecies,
    "multispecies-steering": data.load_steering,
    "photo-table": data.load_photo_table,
    "plantclef": data.load_plantclef,
    "snakeclef": data.load_snakeclef,
    "terraincognita": data.load_terraincognita,
}
STRATEGIES: dict[str, Callable[[strategies.Question], Strategy]] = {
    "embed-max": strategies.embed_max,
    "embed-mean": strategies.embed_mean,
    "multiple-choice": strategies.ask_multiple_choice,
    "rank-by-rank": strategies.ask_rank_by_rank,
    "relevance": strategies.rate_relevance,
    "single": strategies.ask_once,
    "tiles": strategies.ask_by_tiles,
}
ANSWERS: dict[str, parsing.AnswerFormat] = {
    "likelihood": parsing.LIKELIHOOD,
    "lineage": parsing.LINEAGE,
    "name": parsing.NAME,
    "organisms": parsing.ORGANISMS,
    "scores": parsing.SCORES,
    "species": parsing.SPECIES,
    "species-list": parsing.SPECIES_LIST,
    "submitted": parsing.SUBMITTED,
    "verdict": parsing.VERDICT,
}
PROBES: dict[str, readouts.Readout] = {
    name: partial(readouts.probe, classifier) for name, classifier in readouts.CLASSIFIERS.items()
}
READOUTS: dict[str, readouts.Readout] = {"classes": readouts.find_classes, **PROBES}
# One with a parameter called `classes` is given the benchmark's.
METRICS: dict[str, Callable[..., dict[str, Statistic]]] = {
    "abstention": scoring.abstention_metrics,
    "auc": scoring.auc_metrics,
    "biointeract-retrieval": scoring.biointeract_retrieval_metrics,
    "class-sets": scoring.class_set_metrics,
    "classes": scoring.class_metrics,
    "confidence": scoring.confidence_metrics,
    "fungiclef": scoring.fungiclef_metrics,
    "grades": scoring.grade_metrics,
    "hierarchy": scoring.hierarchy_metrics,
    "inquire": scoring.inquire_metrics,
    "interactions": scoring.interaction_metrics,
    "organism-sets": scoring.organism_set_metrics,
    "ranks": scoring.rank_metrics,
    "snakeclef": scoring.snakeclef_metrics,
    "steering": scoring.steering_metrics,
    "terraincognita-paper": scoring.paper_metrics,
    "traits": scoring.trait_metrics,
    "wildvision": scoring.wildvision_metrics,
    "wildvision-fungi": scoring.wildvision_fungi_metrics,
}


def part(parts: Mapping[str, T], kind: str, name: str, where: str) -> T:
    if name not in parts:
        raise unknown_name(where, kind, name, parts)
    return parts[name]
