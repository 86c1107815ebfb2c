"""The shared steps of retrieval metrics: rank each query's photos, and average over queries."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..stats.intervals import Floats
from ..stats.ranking import Ranking
from ..stats.statistics import Share, Statistic
from .scored_samples import ScoredSamples
from .terms import Term, Terms

QueryScores = dict[str, float]


class Search(NamedTuple):
    """One query's score for each photo in its pool, and which of the photos are relevant."""

    tags: dict[str, Any]
    cluster: int
    scores: Floats
    """One for each photo in the pool, in the same order for every query; NaN if not scored."""
    relevant: NDArray[np.bool_]

    def ranking(self) -> Ranking:
        scored = ~np.isnan(self.scores)
        return Ranking(self.scores[scored], self.relevant[scored])


def searches(scored: ScoredSamples) -> list[Search]:
    """A Search for each query, from the model's ratings of pairs or from embeddings."""
    return [*_from_pairs(scored), *_from_embeddings(scored)]


def _from_pairs(scored: ScoredSamples) -> Iterator[Search]:
    pairs = scored.where(lambda row: "query" in row.sample.tags)
    pools: defaultdict[str | None, dict[str, int]] = defaultdict(dict)
    for row in pairs:
        pool = pools[row.sample.tags.get("pool")]
        pool.setdefault(row.sample.tags["photo"], len(pool))
    for rows in pairs.by(lambda row: row.sample.tags["query"]).values():
        tags = rows.rows[0].sample.tags
        pool = pools[tags.get("pool")]
        scores, relevant = np.full(len(pool), np.nan), np.zeros(len(pool), dtype=bool)
        for row in rows:
            place = pool[row.sample.tags["photo"]]
            scores[place] = row.answer.fields["verdict"].confidence or 0
            relevant[place] = row.sample.target["verdict"] == "yes"
        yield Search(tags, rows.clusters[0], scores, relevant)


def _from_embeddings(scored: ScoredSamples) -> Iterator[Search]:
    for pool in scored.by(lambda row: row.sample.tags.get("pool", "all")).values():
        photos = pool.where(lambda row: "shows" in row.sample.target)
        queries = pool.where(lambda row: "seeks" in row.sample.target)
        if not photos.rows or not queries.rows:
            continue
        showing: defaultdict[str, list[int]] = defaultdict(list)
        for place, row in enumerate(photos):
            for label in row.sample.target["shows"]:
                showing[label].append(place)
        # Rounded so that equal embeddings tie, whatever the order of the arithmetic.
        cosines = (_unit_vectors(queries) @ _unit_vectors(photos).T).round(10)
        for row, cluster, scores in zip(queries, queries.clusters, cosines, strict=True):
            relevant = np.zeros(len(scores), dtype=bool)
            relevant[showing[row.sample.target["seeks"]]] = True
            yield Search(row.sample.tags, cluster, scores, relevant)


def _unit_vectors(scored: ScoredSamples) -> Floats:
    packed = (row.answer.fields["verdict"].value for row in scored)
    vectors = np.array([np.frombuffer(data, "<f4") for data in packed], dtype=np.float64)
    units: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
    return units


def with_prefixes(terms: Terms) -> Terms:
    """The terms, and the same terms for scores that have one more part in front of the name."""
    return {**terms} | {
        f"{{part}}/{name}": Term(f"{title} ({{part}})", meaning)
        for name, (title, meaning) in terms.items()
    }


MRR = Term("MRR", "One over the place of the first relevant photo, averaged over queries.")


def prefixed(prefix: str, values: QueryScores) -> QueryScores:
    """The same scores under `prefix/`, or none if the prefix is blank."""
    return {f"{prefix}/{name}": value for name, value in values.items() if prefix}


def query_means(
    always: list[str], rated: Iterable[tuple[int, QueryScores]]
) -> dict[str, Statistic]:
    """Each score's mean over the queries for which it is defined.

    `rated` holds each query's cluster and scores. The names in `always` are reported even if no
    query has them.
    """
    columns: dict[str, list[tuple[float, int]]] = {name: [] for name in always}
    for cluster, values in rated:
        for name, value in values.items():
            if not math.isnan(value):
                columns.setdefault(name, []).append((value, cluster))
    return {
        name: Share([value for value, _ in column], np.array([c for _, c in column], np.int64))
        for name, column in columns.items()
    }
