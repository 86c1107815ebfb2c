"""Retrieval for a model that judges one query and one photo at a time."""

from collections import defaultdict
from collections.abc import Sequence

from ..core import InputError, Inputs, Sample

MAX_PAIRS = 2_000_000


def pair_up(samples: Sequence[Sample]) -> list[Sample]:
    """From queries (which seek a label) and photos (which show labels) to one sample a pair."""
    pools: defaultdict[str | None, list[Sample]] = defaultdict(list)
    for sample in samples:
        if "shows" in sample.target:
            pools[sample.tags.get("pool")].append(sample)
    queries = [sample for sample in samples if "seeks" in sample.target]
    size = sum(len(pools[q.tags.get("pool")]) for q in queries if not q.tags.get("only_matches"))
    if size > MAX_PAIRS:
        raise InputError(
            f"Judging every query against every photo takes {size:,} requests, and the limit is "
            f"{MAX_PAIRS:,}. Use --limit, --data-option photos_per_query=N or an embed: backend."
        )
    return [
        Sample(
            f"{query.id} | {photo.id.removeprefix(query.id).strip()}",
            Inputs(photo.inputs.images, query.inputs.fields),
            {"verdict": "yes" if relevant else "no"},
            query.split,
            query.cluster,
            query.tags | {"query": query.id, "photo": photo.id, "photo_cluster": photo.cluster},
            photo.fault,
        )
        for query in queries
        for photo in pools[query.tags.get("pool")]
        if (relevant := query.target["seeks"] in photo.target["shows"])
        or not query.tags.get("only_matches")
    ]
