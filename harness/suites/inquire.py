"""INQUIRE-Rerank: rank each query's own candidate photos, which lie inline in Parquet."""

from typing import Literal

from ..core import InputError
from ..datasets.dataset import Item, LoadContext, Loader
from ..files.parquet import parquet_files
from ..files.tables import read_table, yes_or_no
from ..images.finding import inline_photos
from ..parsing.yes_no import LIKELIHOOD
from ..scoring.metric import Metric
from ..scoring.retrieval import MRR, prefixed, query_means, searches, with_prefixes
from ..scoring.scored_samples import ScoredSamples
from ..scoring.terms import Term
from ..stats.statistics import Statistic


def load_inquire(
    context: LoadContext, *, split: Literal["test", "validation"] = "test"
) -> list[Item]:
    """Load INQUIRE-Rerank, in which each query comes with its own candidate photos.

    `--limit` counts queries, which are also the clusters. Options:

    - `split`: `test` or `validation`, the Parquet files to read.
    """
    path = context.path
    # Old train-* files still lie in the repository, and belong to no split.
    files = [f for f in parquet_files(path) if path.is_file() or f.name.startswith(split)]
    if not files:
        raise InputError(
            f"{path} holds no {split}-*.parquet. Check the path, or --data-option split=."
        )
    columns = ["query", "relevant", "inat24_image_id"]
    tables = {file: list(read_table(file, columns, ["supercategory"])) for file in files}
    chosen = context.choose((split, row.cells["query"]) for rows in tables.values() for row in rows)
    items: dict[str, Item] = {}
    for file, rows in tables.items():
        kept = {row.number: row for row in rows if (split, row.cells["query"]) in chosen}
        photos = inline_photos(file, kept, context.photo_cache)
        for number, row in kept.items():
            query, relevant = row.cells["query"], yes_or_no(file, row, "relevant")
            if not query or relevant is None:
                raise InputError(
                    f"{file}, row {number}: it needs a query, and 0 or 1 for relevant."
                )
            tags = {"pool": query, "topic": row.cells["supercategory"]}
            fields = {"statement": {"scientific": query, "common": query}}
            asked = Item(query, (), {"seeks": query}, split, query, query, fields=fields, tags=tags)
            items.setdefault(query, asked)
            name = f"{query} #{row.cells['inat24_image_id']}"
            target = {"shows": [query] if relevant else []}
            candidate = Item(
                name, (photos[number],), target, split, query, query, tags={"pool": query}
            )
            if items.setdefault(name, candidate).target != target:
                raise InputError(
                    f"{file}, row {number}: an earlier row disagrees on {name}. Delete one."
                )
    return [items[name] for name in sorted(items)]


def inquire_metrics(scored: ScoredSamples) -> dict[str, Statistic]:
    """Score how well each query ranks its own candidate photos.

    Each score is a mean over queries, and is also reported for each supercategory, as in
    `behavior/ap`.

    - `ap`: average precision, with tied photos treated as one threshold, as the authors do. A query
      with no relevant photo is left out.
    - `ndcg`: normalised discounted cumulative gain, averaged over all orders of tied photos.
    - `mrr`: the reciprocal rank of the first relevant photo, averaged in the same way.
    """
    rated = []
    for search in searches(scored):
        ranking = search.ranking()
        values = {
            "ap": ranking.threshold_average_precision(),
            "ndcg": ranking.ndcg(),
            "mrr": ranking.reciprocal_rank(),
        }
        rated.append((search.cluster, values | prefixed(search.tags["topic"].lower(), values)))
    return query_means(["ap", "ndcg", "mrr"], rated)


_TERMS = {
    "ap": Term("AP", "Average precision: how far relevant photos are ranked above the rest."),
    "ndcg": Term("nDCG", "The ranking's worth, with early places counting most. The best is 1."),
    "mrr": MRR,
}
PARTS = [
    Loader("inquire-rerank", load_inquire),
    Metric(
        "inquire", inquire_metrics, with_prefixes(_TERMS), reads=(LIKELIHOOD.kind,), tags=("topic",)
    ),
]
