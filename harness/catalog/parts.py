"""The parts that a manifest may name."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeVar

from ..core import Dialogue, unknown_name
from ..datasets import Loader
from ..parsing import (
    LIKELIHOOD,
    LINEAGE,
    NAME,
    ORGANISMS,
    SCORES,
    SPECIES,
    SPECIES_LIST,
    SUBMITTED,
    VERDICT,
    AnswerFormat,
)
from ..readouts import CLASSIFIERS, Readout, find_classes, probe
from ..scoring import (
    abstention_metrics,
    class_metrics,
    class_set_metrics,
    confidence_metrics,
    hierarchy_metrics,
    rank_metrics,
)
from ..stats import Statistic
from ..strategies import (
    Question,
    ask_by_tiles,
    ask_multiple_choice,
    ask_once,
    ask_rank_by_rank,
    embed_max,
    embed_mean,
    rate_relevance,
)
from ..suites.biointeract.questions import interaction_metrics, load_biointeract
from ..suites.biointeract.retrieval import biointeract_retrieval_metrics, load_biointeract_retrieval
from ..suites.inquire import inquire_metrics, load_inquire
from ..suites.judge.explanations import load_explanations
from ..suites.judge.grades import grade_metrics
from ..suites.lifeclef.birdclef import BIRDCLEF, auc_metrics, load_birdclef
from ..suites.lifeclef.fungiclef import fungiclef_metrics, load_fungiclef
from ..suites.lifeclef.geolifeclef import GEOLIFECLEF, load_geolifeclef
from ..suites.lifeclef.observations import OBSERVATIONS
from ..suites.lifeclef.plantclef import PLANTCLEF, load_plantclef
from ..suites.lifeclef.snakeclef import load_snakeclef, snakeclef_metrics
from ..suites.multispecies import (
    load_multispecies,
    load_steering,
    organism_set_metrics,
    steering_metrics,
)
from ..suites.own_data.class_folders import load_class_folders, load_classes
from ..suites.own_data.photo_table import load_photo_table
from ..suites.terraincognita import load_terraincognita, paper_metrics
from ..suites.wildvision import (
    load_beluga,
    load_fishnet,
    load_iwildcam,
    load_kabr,
    load_mammalnet,
    trait_metrics,
    wildvision_fungi_metrics,
    wildvision_metrics,
)

T = TypeVar("T")

LOADERS: dict[str, Loader] = {
    "beluga": load_beluga,
    "biointeract": load_biointeract,
    "biointeract-retrieval": load_biointeract_retrieval,
    "birdclef": load_birdclef,
    "class-folders": load_class_folders,
    "classes": load_classes,
    "explanations": load_explanations,
    "fishnet": load_fishnet,
    "fungiclef": load_fungiclef,
    "geolifeclef": load_geolifeclef,
    "inquire-rerank": load_inquire,
    "iwildcam": load_iwildcam,
    "kabr": load_kabr,
    "mammalnet": load_mammalnet,
    "multispecies": load_multispecies,
    "multispecies-steering": load_steering,
    "photo-table": load_photo_table,
    "plantclef": load_plantclef,
    "snakeclef": load_snakeclef,
    "terraincognita": load_terraincognita,
}
STRATEGIES: dict[str, Callable[[Question], Dialogue]] = {
    "embed-max": embed_max,
    "embed-mean": embed_mean,
    "multiple-choice": ask_multiple_choice,
    "rank-by-rank": ask_rank_by_rank,
    "relevance": rate_relevance,
    "single": ask_once,
    "tiles": ask_by_tiles,
}
ANSWERS: dict[str, AnswerFormat] = {
    "likelihood": LIKELIHOOD,
    "lineage": LINEAGE,
    "name": NAME,
    "organisms": ORGANISMS,
    "scores": SCORES,
    "species": SPECIES,
    "species-list": SPECIES_LIST,
    "submitted": SUBMITTED,
    "verdict": VERDICT,
}
PROBES: dict[str, Readout] = {
    name: partial(probe, classifier) for name, classifier in CLASSIFIERS.items()
}
READOUTS: dict[str, Readout] = {"classes": find_classes, **PROBES}
# One with a parameter called `classes` is given the benchmark's.
METRICS: dict[str, Callable[..., dict[str, Statistic]]] = {
    "abstention": abstention_metrics,
    "auc": auc_metrics,
    "biointeract-retrieval": biointeract_retrieval_metrics,
    "class-sets": class_set_metrics,
    "classes": class_metrics,
    "confidence": confidence_metrics,
    "fungiclef": fungiclef_metrics,
    "grades": grade_metrics,
    "hierarchy": hierarchy_metrics,
    "inquire": inquire_metrics,
    "interactions": interaction_metrics,
    "organism-sets": organism_set_metrics,
    "ranks": rank_metrics,
    "snakeclef": snakeclef_metrics,
    "steering": steering_metrics,
    "terraincognita-paper": paper_metrics,
    "traits": trait_metrics,
    "wildvision": wildvision_metrics,
    "wildvision-fungi": wildvision_fungi_metrics,
}


def part(parts: Mapping[str, T], kind: str, name: str, where: str) -> T:
    if name not in parts:
        raise unknown_name(where, kind, name, parts)
    return parts[name]


SUBMISSIONS = {
    "birdclef": BIRDCLEF,
    "geolifeclef": GEOLIFECLEF,
    "observations": OBSERVATIONS,
    "plantclef": PLANTCLEF,
}
