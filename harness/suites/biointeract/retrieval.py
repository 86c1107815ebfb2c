"""BioInteract as retrieval: rank a pool of photographs for each wording of an interaction."""

import math
from collections import defaultdict
from typing import Annotated

import numpy as np
from msgspec import Meta

from ...datasets.dataset import Item, LoadContext, Loader
from ...parsing.yes_no import LIKELIHOOD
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
from ...scoring.scored_samples import ScoredSamples
from ...scoring.terms import Term
from ...stats.ranking import consistency
from ...stats.statistics import Statistic
from .questions import DIRECTION_CHART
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
    """Load BioInteract as retrieval: each wording of a triplet is a query over one pool of photos.

    A photo is relevant to a query if its own triplet, worded the same way, gives the same sentence.
    `--limit` counts triplets, which are also the clusters. Options:

    - `subset`: `benchmark` uses only the triplets of BioInteract100.csv, if that file is present.
      `all` uses every row.
    - `relations`: a table of phrasings that add to or replace the built-in relations. The default
      is a relations.csv beside the data.
    - `photos_per_query`: the most photos that one triplet adds to the pool. The default is all.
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


def biointeract_retrieval_metrics(scored: ScoredSamples) -> dict[str, Statistic]:
    """Score how well each query ranks the pool of photos.

    The first three scores are means over the queries in the five true wordings, and are also
    reported for each wording, as in `passive/ap`. Tied photos count as the mean over all their
    orders.

    - `ap`: average precision in the top 50. It is the sum of the precision at each relevant photo
      there, divided by the number of relevant photos or by 50, whichever is smaller.
    - `mrr`: the reciprocal rank of the first relevant photo.
    - `hit_rate`: whether the top 10 holds a relevant photo. The authors call this Recall@10.
    - `consistency/mean`, `consistency/sd`, `consistency/min`: the share of the top 50 that two true
      wordings of a triplet have in common. These are its mean, standard deviation and minimum over
      the pairs of wordings, each averaged over triplets. The share is 1 in a pool of 50 or fewer.
    - `direction/preference`: how often a triplet's photo scores higher for the statement than for
      its reversal, with a tie counting half. A model that ignores direction scores 0.5.
    """
    triplets: defaultdict[str, dict[str, Search]] = defaultdict(dict)
    for search in searches(scored):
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
    """The share of relevant photos that score higher for a statement than for its reversal."""
    gaps = (true.scores - reversal.scores)[true.relevant]
    gaps = gaps[~np.isnan(gaps)]
    return float((1 + np.sign(gaps).mean()) / 2) if len(gaps) else math.nan


_QUERY_TERMS = {
    "ap": Term(
        f"AP@{TOP}", "Average precision: how far relevant photos are ranked above the rest."
    ),
    "mrr": MRR,
    "hit_rate": Term(
        f"Hit rate at {HIT_WITHIN}", "The share of queries with a relevant photo so high."
    ),
}
_CROSS_WORDING_TERMS = {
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
        {**with_prefixes(_QUERY_TERMS), **_CROSS_WORDING_TERMS},
        reads=(LIKELIHOOD.kind,),
        tags=("group", "wording"),
        lower_is_better=("consistency/sd",),
        chart=DIRECTION_CHART,
    ),
]
