"""Small classifiers for embeddings, from scikit-learn. Each is deterministic.

A probe is not fitted again for the intervals.
"""

import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

NEIGHBOURS = 5
_KNOWN_SHARE = 0.95
_HELD_OUT_ONE_IN = 5


class Points(NamedTuple):
    """Embeddings, one to a row, and the specimen of each."""

    vectors: Any
    specimens: Any


class Classifier(NamedTuple):
    predict: Callable[[Points, list[Any], Points], list[Any]]
    """Takes training points, their labels and test points, and returns a label or None for each."""
    skips_own_specimen: bool = False
    """The classifier ignores training points of the test point's specimen, so it needs no folds."""


def _linear(train: Points, labels: list[Any], test: Points) -> list[Any]:
    """Layer normalisation, then logistic regression."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import normalize

    def normed(vectors: Any) -> Any:
        centred = vectors - vectors.mean(axis=1, keepdims=True)
        return normalize(centred) * vectors.shape[1] ** 0.5

    if len(set(labels)) == 1:
        return labels[:1] * len(test.vectors)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")  # Usual among species.
        model = LogisticRegression(max_iter=1000).fit(normed(train.vectors), labels)
    return list(model.predict(normed(test.vectors)).tolist())


def _neighbours(train: Points, labels: list[Any], test: Points) -> list[Any]:
    """The commonest label among the nearest points of other specimens. Ties go to the nearer."""
    from sklearn.neighbors import NearestNeighbors

    largest_specimen = max(Counter(train.specimens).values())
    search = NearestNeighbors(n_neighbors=min(len(labels), NEIGHBOURS + largest_specimen))
    nearest = search.fit(train.vectors).kneighbors(test.vectors, return_distance=False)
    votes = (
        Counter([labels[at] for at in row if train.specimens[at] != own][:NEIGHBOURS])
        for row, own in zip(nearest, test.specimens, strict=True)
    )
    return [vote.most_common(1)[0][0] if vote else None for vote in votes]


def _open_set(train: Points, labels: list[Any], test: Points) -> list[Any]:
    """SimpleShot's nearest class mean, or None for a point that is far from every mean.

    Far means beyond the 95th percentile of the Mahalanobis distances of held-out training points.
    """
    from sklearn.metrics import pairwise_distances_argmin
    from sklearn.preprocessing import normalize

    centre = train.vectors.mean(axis=0)
    train_units, test_units = (normalize(points.vectors - centre) for points in (train, test))
    names, class_ids = np.unique(labels, return_inverse=True)
    nearest = names[
        pairwise_distances_argmin(test_units, _class_means(train_units, class_ids))
    ].tolist()
    held_out = np.arange(len(labels)) % _HELD_OUT_ONE_IN == 0
    held_out &= np.isin(class_ids, class_ids[~held_out])
    if not held_out.any():
        return list(nearest)
    distance = _mahalanobis(train_units[~held_out], class_ids[~held_out])
    is_far = (
        distance(test_units) > np.quantile(distance(train_units[held_out]), _KNOWN_SHARE) + 1e-6
    )
    return [None if far else name for name, far in zip(nearest, is_far, strict=True)]


def _class_means(vectors: Any, class_ids: Any) -> Any:
    return np.array(
        [vectors[class_ids == class_id].mean(axis=0) for class_id in np.unique(class_ids)]
    )


def _mahalanobis(vectors: Any, class_ids: Any) -> Callable[[Any], Any]:
    """A function for the distance to the nearest class mean, under a shared, shrunk covariance."""
    from sklearn.covariance import ledoit_wolf
    from sklearn.metrics import pairwise_distances_argmin_min

    means = _class_means(vectors, class_ids)
    residuals = vectors - means[np.unique(class_ids, return_inverse=True)[1]]
    variances, axes = np.linalg.eigh(ledoit_wolf(residuals.astype(float), assume_centered=True)[0])
    whiten = axes / np.sqrt(np.maximum(variances, 1e-12))
    return lambda points: pairwise_distances_argmin_min(points @ whiten, means @ whiten)[1]


CLASSIFIERS = {
    "linear": Classifier(_linear),
    "neighbours": Classifier(_neighbours, skips_own_specimen=True),
    "open-set": Classifier(_open_set),
}
