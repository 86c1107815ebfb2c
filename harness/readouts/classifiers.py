"""Small classifiers for embeddings, from scikit-learn. Each is deterministic."""

import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

NEIGHBOURS = 5
_KNOWN_SHARE, _HELD_OUT_ONE_IN = 0.95, 5


class Points(NamedTuple):
    vectors: Any
    specimens: Any


class Classifier(NamedTuple):
    predict: Callable[[Points, list[Any], Points], list[Any]]
    """From training points, their labels and test points to a label, or None, for each test."""
    skips_own_specimen: bool = False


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
    """The commonest label of the nearest points of other specimens; of equals, the nearer."""
    from sklearn.neighbors import NearestNeighbors

    most_own = max(Counter(train.specimens).values())
    search = NearestNeighbors(n_neighbors=min(len(labels), NEIGHBOURS + most_own))
    nearest = search.fit(train.vectors).kneighbors(test.vectors, return_distance=False)
    votes = (
        Counter([labels[at] for at in row if train.specimens[at] != own][:NEIGHBOURS])
        for row, own in zip(nearest, test.specimens, strict=True)
    )
    return [vote.most_common(1)[0][0] if vote else None for vote in votes]


def _open_set(train: Points, labels: list[Any], test: Points) -> list[Any]:
    """SimpleShot's nearest class mean, or None where every mean is too far off.

    Too far is beyond 95% of the distances of training points that were held out for the purpose.
    """
    from sklearn.metrics import pairwise_distances_argmin
    from sklearn.preprocessing import normalize

    centre = train.vectors.mean(axis=0)
    known, asked = (normalize(points.vectors - centre) for points in (train, test))
    names, numbers = np.unique(labels, return_inverse=True)
    nearest = names[pairwise_distances_argmin(asked, _means(known, numbers))].tolist()
    held_out = np.arange(len(labels)) % _HELD_OUT_ONE_IN == 0
    held_out &= np.isin(numbers, numbers[~held_out])
    if not held_out.any():
        return list(nearest)
    distance = _mahalanobis(known[~held_out], numbers[~held_out])
    is_far = distance(asked) > np.quantile(distance(known[held_out]), _KNOWN_SHARE) + 1e-6
    return [None if far else name for name, far in zip(nearest, is_far, strict=True)]


def _means(vectors: Any, numbers: Any) -> Any:
    return np.array([vectors[numbers == number].mean(axis=0) for number in np.unique(numbers)])


def _mahalanobis(vectors: Any, numbers: Any) -> Callable[[Any], Any]:
    """The distance to the nearest class mean, under one shrunk covariance for all classes."""
    from sklearn.covariance import ledoit_wolf
    from sklearn.metrics import pairwise_distances_argmin_min

    means = _means(vectors, numbers)
    residuals = vectors - means[np.unique(numbers, return_inverse=True)[1]]
    spread, axes = np.linalg.eigh(ledoit_wolf(residuals.astype(float), assume_centered=True)[0])
    whiten = axes / np.sqrt(np.maximum(spread, 1e-12))
    return lambda points: pairwise_distances_argmin_min(points @ whiten, means @ whiten)[1]


CLASSIFIERS = {
    "linear": Classifier(_linear),
    "neighbours": Classifier(_neighbours, skips_own_specimen=True),
    "open-set": Classifier(_open_set),
}
