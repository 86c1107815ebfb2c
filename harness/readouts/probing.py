"""Fit a classifier on embeddings, and answer for the samples that it has not seen."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
from msgspec.structs import replace

from ..core import (
    ABSTAINED,
    TRAIN,
    UNLISTED,
    Answer,
    Categories,
    Field,
    Record,
    Sample,
    sorted_class_ids,
)
from ..parsing.class_index import ClassIndex
from ..parsing.format import AnswerFormat
from ..stats.shuffling import shuffle_key
from .classifiers import CLASSIFIERS, Classifier, Points
from .readout import Readout, scored_shape

FOLDS = 5


def probe(
    classifier: Classifier, records: Iterable[Record], answer: AnswerFormat, index: ClassIndex
) -> Iterator[Record]:
    """Replace each record's embedding with a classifier's prediction.

    If the data has a training split, the classifier is fitted on it. Otherwise the predictions are
    cross-validated. No sample is predicted by a fit that saw its specimen.
    """
    fields = scored_shape(answer).fields
    kept = [r._replace(replies=tuple(replace(x, vector=None) for x in r.replies)) for r in records]
    embedded = [(r.sample, r.result.fields["vector"]) for r in kept if isinstance(r.result, Answer)]
    samples = [sample for sample, _ in embedded]
    vectors = np.array([np.frombuffer(field.value, "<f4") for _, field in embedded])
    has_training = any(record.sample.split == TRAIN for record in kept)
    predictions = {}
    for name in fields:
        labels = [_label(sample, name, answer) for sample in samples]
        predictions[name] = _predictions(
            classifier, samples, vectors, labels, index.classes, has_training
        )
    answers = (
        Answer({name: predictions[name][at] for name in fields}) for at in range(len(samples))
    )
    return (r._replace(result=next(answers)) if isinstance(r.result, Answer) else r for r in kept)


def _predictions(
    classifier: Classifier,
    samples: list[Sample],
    vectors: Any,
    labels: list[Any],
    classes: Categories,
    has_training: bool,
) -> list[Field]:
    specimens = np.array([sample.tags["specimen"] for sample in samples])
    in_training = np.array([sample.split == TRAIN for sample in samples], bool)
    can_train = np.array(
        [
            label not in (None, UNLISTED) and sample.variant is None and sample.split != "novel"
            for sample, label in zip(samples, labels, strict=True)
        ],
        bool,
    )
    if has_training:
        train_test_masks = [
            (in_training & ~np.isin(specimens, specimens[~in_training]), ~in_training)
        ]
    elif classifier.skips_own_specimen:
        train_test_masks = [(~in_training, ~in_training)]
    else:
        folds = _folds(samples, labels)
        train_test_masks = [(folds != fold, folds == fold) for fold in range(FOLDS)]
    predictions = [ABSTAINED] * len(samples)
    for seen, unseen in train_test_masks:
        train, test = np.flatnonzero(seen & can_train), np.flatnonzero(unseen)
        if len(train) and len(test):
            train_points, test_points = (
                Points(vectors[rows], specimens[rows]) for rows in (train, test)
            )
            answers = _classified(
                classifier, train_points, test_points, [labels[at] for at in train], classes
            )
            for at, value in zip(test, answers, strict=True):
                predictions[at] = ABSTAINED if value is None else Field("answered", value)
    return predictions


def _classified(
    classifier: Classifier, train: Points, test: Points, labels: list[Any], classes: Categories
) -> list[Any]:
    """Predict the test points. Where labels are sets, each class gets a binary classifier."""
    if isinstance(labels[0], str):
        return classifier.predict(train, labels, test)
    ids = sorted_class_ids(one.id for one in classes)
    is_present = [classifier.predict(train, [id in label for label in labels], test) for id in ids]
    return [tuple(compress(ids, row)) for row in zip(*is_present, strict=True)]


def _label(sample: Sample, name: str, answer: AnswerFormat) -> Any:
    """A sample's training label, or None. A single-label probe skips photos of several species."""
    label = (answer.expected(sample.target) if answer.ranks else sample.target).get(name)
    if answer.has_one_label and not isinstance(label, str):
        return None
    return None if label == "" else label


def _folds(samples: list[Sample], labels: list[Any]) -> Any:
    """Each sample's fold. Folds are stratified by class, and a specimen lies in only one."""
    label_of = {s.tags["specimen"]: str(x) for s, x in zip(samples, labels, strict=True)}
    dealt = sorted(label_of, key=lambda specimen: (label_of[specimen], shuffle_key(specimen)))
    fold_of = {specimen: place % FOLDS for place, specimen in enumerate(dealt)}
    return np.array([fold_of[sample.tags["specimen"]] for sample in samples])


PARTS = [
    Readout(name, partial(probe, classifier), scored_shape, is_probe=True)
    for name, classifier in CLASSIFIERS.items()
]
