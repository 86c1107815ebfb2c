"""BioInteract as retrieval: rank a pool of photographs for each wording of an interaction."""

import math
from collections import defaultdict
from typing import Annotated

import numpy as np
from msgspec import Meta

from ...datasets.dataset import Item, LoadContext, Loader
from ...parsing.verdict import LIKELIHOOD
from ...scoring.metric import Metric
from ...scoring.retrieval import (
    MRR,
    QueryScores,
    Search,
    prefixed,
    query_means,
    searches,
    with_prefixes,
)
from ...scoring.sheet import Sheet
from ...scoring.terms import Term
from ...stats.ranking import consistency
from ...stats.statistics import Statistic
from .questions import SPOTLIGHT
from .relations import REVERSAL_OF, REVERSED_VARIANTS, TRUE_WORDINGS
from .sightings import SPLIT, Interactions, Sighting, Subset, Triplet

TOP, HIT_WITHIN = 50, 10


def load_biointeract_retrieval(
    context: LoadContext,
    *,
    subset: Subset = "benchmark",
    relations: str | None = None,
    photos_per_query: Annotated[int, Meta(ge=1)] | None = None,
) -> list[Item]:
    """A specimen is a triplet with its queries and its photos. All photos form one pool.

    A photo is relevant to a query when its own triplet, worded that way, gives the same sentence.
    """
    data = Interactions(context, subset, relations)
    by_triplet: defaultdict[Triplet, dict[str, Sighting]] = defaultdict(dict)
    for sighting in data.sightings:
        by_triplet[sighting.triplet][sighting.photo] = sighting
    chosen = context.choose((SPLIT, str(triplet)) for triplet in by_triplet)
    queries: list[Item] = []
    pool: dict[str, Sighting] = {}
    shows: defaultdict[str, list[str]] = defaultdict(list)
    for triplet in sorted(t for t in by_triplet if (SPLIT, str(t)) in chosen):
        name, statements = str(triplet), data.statements(triplet)
        labels = {
            variant: f"{variant}: {said['scientific']}" for variant, said in statements.items()
        }
        mirrored = data.statements(Triplet(*triplet[::-1])) if data.is_symmetric(triplet) else {}
        also = [f"{variant}: {said['scientific']}" for variant, said in mirrored.items()]
        for photo in context.shuffled(by_triplet[triplet])[:photos_per_query]:
            pool.setdefault(photo, by_triplet[triplet][photo])
            shows[photo] += [*labels.values(), *also]
        for variant, statement in statements.items():
            # A reversal is compared only on the photos of the triplet that it reverses.
            tags = {"group": name, "wording": variant, "only_matches": variant in REVERSED_VARIANTS}
            target, fields = {"seeks": labels[variant]}, {"statement": statement}
            queries.append(
                Item(f"{name} ({variant})", (), target, SPLIT, name, name, fields=fields, tags=tags)
            )
    photos = data.photos(pool.values())
    return queries + [
        Item(
            photo, (photos[photo],), {"shows": shows[photo]}, SPLIT, str(s.triplet), str(s.triplet)
        )
        for photo, s in sorted(pool.items())
    ]


def biointeract_retrieval_metrics(sheet: Sheet) -> dict[str, Statistic]:
    """AP@50, MRR and the hit rate at 10 over the five true wordings, Consistency@50 among those
    wordings, and how often a triplet's photos fit it better than its reversal (0.5 is blind)."""
    triplets: defaultdict[str, dict[str, Search]] = defaultdict(dict)
    for search in searches(sheet):
        triplets[search.tags["group"]][search.tags["wording"]] = search
    rated: list[tuple[int, QueryScores]] = []
    for worded in triplets.values():
        cluster = next(iter(worded.values())).cluster
        true = {wording: worded[wording] for wording in TRUE_WORDINGS if wording in worded}
        for wording, search in true.items():
            ranking = search.ranking()
            values = {
                "ap": ranking.average_precision(TOP),
                "mrr": ranking.reciprocal_rank(),
                "hit_rate": ranking.hit_rate(HIT_WITHIN),
            }
            rated.append((cluster, values | prefixed(wording, values)))
        spread = consistency([search.scores for search in true.values()], TOP)
        named = dict(zip(["mean", "sd", "min"], spread, strict=True))
        rated.append((cluster, prefixed("consistency", named)))
        rated += [
            (cluster, {"direction/preference": _preference(worded[wording], worded[reversal])})
            for wording, reversal in REVERSAL_OF.items()
            if wording in worded and reversal in worded
        ]
    return query_means(["ap", "mrr", "hit_rate", "direction/preference"], rated)


def _preference(true: Search, reversal: Search) -> float:
    gaps = (true.scores - reversal.scores)[true.relevant]
    gaps = gaps[~np.isnan(gaps)]
    return float((1 + np.sign(gaps).mean()) / 2) if len(gaps) else math.nan


_OF_A_SEARCH = {
    "ap": Term(
        f"AP@{TOP}", "Average precision: how far relevant photos are ranked above the rest."
    ),
    "mrr": MRR,
    "hit_rate": Term(
        f"Hit rate at {HIT_WITHIN}", "The share of queries with a relevant photo so high."
    ),
}
_ACROSS_WORDINGS = {
    "consistency/mean": Term(
        "Consistency", "The share of the top photos that two wordings of a query have in common."
    ),
    "consistency/sd": Term(
        "Spread of consistency", "Its standard deviation among the pairs of wordings."
    ),
    "consistency/min": Term(
        "Least consistency", "The same share for the pair of wordings that agree least."
    ),
    "direction/preference": Term(
        "Direction preference",
        "How often a photo fits a statement better than its reversal. Blind is 0.5.",
    ),
}
PARTS = [
    Loader("biointeract-retrieval", load_biointeract_retrieval),
    Metric(
        "biointeract-retrieval",
        biointeract_retrieval_metrics,
        {**with_prefixes(_OF_A_SEARCH), **_ACROSS_WORDINGS},
        reads=(LIKELIHOOD.kind,),
        tags=("group", "wording"),
        lower_is_better=("consistency/sd",),
        spotlight=SPOTLIGHT,
    ),
]
