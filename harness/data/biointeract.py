"""BioInteract as yes/no questions, and as retrieval."""

from collections import defaultdict
from functools import cache
from typing import Annotated, Literal

from msgspec import Meta

from .dataset import Item, Loading
from .interactions import Interactions, Sighting, Triplet
from .relations import REVERSED_VARIANTS

Subset = Literal["benchmark", "all"]

_SPLIT = "test"


def load_biointeract(
    loading: Loading, *, subset: Subset = "benchmark", relations: str | None = None
) -> list[Item]:
    """A specimen is one photo of one triplet, with all its questions."""
    data = Interactions(loading, subset, relations)
    named = {f"{s.photo} {s.triplet}": s for s in data.sightings}
    chosen = loading.choose((_SPLIT, name) for name in named)
    sightings = {name: named[name] for _, name in sorted(chosen)}
    photos = {name: (source,) for name, source in data.photos(sightings.values()).items()}
    # Made once and shared, since the whole data set has nearly two million items.
    clusters = {sighting.triplet: str(sighting.triplet) for sighting in sightings.values()}
    fields = {
        triplet: {
            variant: {"statement": said} for variant, said in data.statements(triplet).items()
        }
        for triplet in clusters
    }
    tags = cache(lambda wording, relation: {"wording": wording, "relation": relation})
    yes, no = {"verdict": "yes"}, {"verdict": "no"}
    return [
        Item(
            f"{name} ({variant})",
            photos[sighting.photo],
            no if variant in REVERSED_VARIANTS else yes,
            _SPLIT,
            specimen=name,
            cluster=clusters[sighting.triplet],
            fields=asked,
            tags=tags(variant, sighting.triplet.relation),
        )
        for name, sighting in sightings.items()
        for variant, asked in fields[sighting.triplet].items()
    ]


def load_biointeract_retrieval(
    loading: Loading,
    *,
    subset: Subset = "benchmark",
    relations: str | None = None,
    photos_per_query: Annotated[int, Meta(ge=1)] | None = None,
) -> list[Item]:
    """A specimen is a triplet with its queries and its photos. All photos form one pool.

    A photo is relevant to a query when its own triplet, worded that way, gives the same sentence.
    """
    data = Interactions(loading, subset, relations)
    by_triplet: defaultdict[Triplet, dict[str, Sighting]] = defaultdict(dict)
    for sighting in data.sightings:
        by_triplet[sighting.triplet][sighting.photo] = sighting
    chosen = loading.choose((_SPLIT, str(triplet)) for triplet in by_triplet)
    queries: list[Item] = []
    pool: dict[str, Sighting] = {}
    shows: defaultdict[str, list[str]] = defaultdict(list)
    for triplet in sorted(t for t in by_triplet if (_SPLIT, str(t)) in chosen):
        name, statements = str(triplet), data.statements(triplet)
        labels = {
            variant: f"{variant}: {said['scientific']}" for variant, said in statements.items()
        }
        mirrored = data.statements(Triplet(*triplet[::-1])) if data.is_symmetric(triplet) else {}
        also = [f"{variant}: {said['scientific']}" for variant, said in mirrored.items()]
        for photo in loading.shuffled(by_triplet[triplet])[:photos_per_query]:
            pool.setdefault(photo, by_triplet[triplet][photo])
            shows[photo] += [*labels.values(), *also]
        for variant, statement in statements.items():
            # A reversal is compared only on the photos of the triplet that it reverses.
            tags = {"group": name, "wording": variant, "only_matches": variant in REVERSED_VARIANTS}
            target, fields = {"seeks": labels[variant]}, {"statement": statement}
            queries.append(
                Item(f"{name} ({variant})", (), target, _SPLIT, name, name, fields, tags)
            )
    photos = data.photos(pool.values())
    return queries + [
        Item(
            photo, (photos[photo],), {"shows": shows[photo]}, _SPLIT, str(s.triplet), str(s.triplet)
        )
        for photo, s in sorted(pool.items())
    ]
