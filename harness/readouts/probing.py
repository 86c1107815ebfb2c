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
    in_order,
)
from ..parsing.class_index import ClassIndex
from ..parsing.format import AnswerFormat
from ..stats.dealing import dealing_key
from .classifiers import CLASSIFIERS, Classifier, Points
from .readout import Readout, scored_shape

FOLDS = 5


def probe(
    classify: Classifier, records: Iterable[Record], answer: AnswerFormat, index: ClassIndex
) -> Iterator[Record]:
    """Answer for the test split or, with no training split, for each fifth from the other four."""
    fields = scored_shape(answer).fields
    kept = [r._replace(replies=tuple(replace(x, vector=None) for x in r.replies)) for r in records]
    embedded = [(r.sample, r.result.fields["vector"]) for r in kept if isinstance(r.result, Answer)]
    samples = [sample for sample, _ in embedded]
    vectors = np.array([np.frombuffer(field.value, "<f4") for _, field in embedded])
    has_training = any(record.sample.split == TRAIN for record in kept)
    said = {}
    for name in fields:
        labels = [_label(sample, name, answer) for sample in samples]
        said[name] = _predictions(classify, samples, vectors, labels, index.classes, has_training)
    answers = (Answer({name: said[name][at] for name in fields}) for at in range(len(samples)))
    return (r._replace(result=next(answers)) if isinstance(r.result, Answer) else r for r in kept)


def _predictions(
    classify: Classifier,
    samples: list[Sample],
    vectors: Any,
    labels: list[Any],
    classes: Categories,
    has_training: bool,
) -> list[Field]:
    specimens = np.array([sample.tags["specimen"] for sample in samples])
    in_training = np.array([sample.split == TRAIN for sample in samples], bool)
    teaches = np.array(
        [
            label not in (None, UNLISTED) and sample.variant is None and sample.split != "novel"
            for sample, label in zip(samples, labels, strict=True)
        ],
        bool,
    )
    if has_training:
        rounds = [(in_training & ~np.isin(specimens, specimens[~in_training]), ~in_training)]
    elif classify.skips_own_specimen:
        rounds = [(~in_training, ~in_training)]
    else:
        folds = _folds(samples, labels)
        rounds = [(folds != fold, folds == fold) for fold in range(FOLDS)]
    found = [ABSTAINED] * len(samples)
    for seen, unseen in rounds:
        train, test = np.flatnonzero(seen & teaches), np.flatnonzero(unseen)
        if len(train) and len(test):
            known, asked = (Points(vectors[rows], specimens[rows]) for rows in (train, test))
            answers = _classified(classify, known, asked, [labels[at] for at in train], classes)
            for at, value in zip(test, answers, strict=True):
                found[at] = ABSTAINED if value is None else Field("answered", value)
    return found


def _classified(
    classify: Classifier, train: Points, test: Points, labels: list[Any], classes: Categories
) -> list[Any]:
    """Where a sample has a set of classes, each class is a yes-or-no question of its own."""
    if isinstance(labels[0], str):
        return classify.predict(train, labels, test)
    ids = in_order(one.id for one in classes)
    marks = [classify.predict(train, [id in label for label in labels], test) for id in ids]
    return [tuple(compress(ids, row)) for row in zip(*marks, strict=True)]


def _label(sample: Sample, name: str, answer: AnswerFormat) -> Any:
    """A photo of several species teaches nothing to a probe that gives one name."""
    label = (answer.expected(sample.target) if answer.ranks else sample.target).get(name)
    if answer.has_one_label and not isinstance(label, str):
        return None
    return None if label == "" else label


def _folds(samples: list[Sample], labels: list[Any]) -> Any:
    """Specimens are dealt out class by class, so that a class lies in as many folds as it can."""
    label_of = {s.tags["specimen"]: str(x) for s, x in zip(samples, labels, strict=True)}
    dealt = sorted(label_of, key=lambda specimen: (label_of[specimen], dealing_key(specimen)))
    fold_of = {specimen: place % FOLDS for place, specimen in enumerate(dealt)}
    return np.array([fold_of[sample.tags["specimen"]] for sample in samples])


PARTS = [
    Readout(name, partial(probe, classifier), scored_shape, is_probe=True)
    for name, classifier in CLASSIFIERS.items()
]
