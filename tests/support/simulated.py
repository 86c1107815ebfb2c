"""Simulated models whose errors are correlated within species, as arms for the analyses."""

from functools import cache

import numpy as np

from harness.core import Answer, Field, Inputs, PhotoRef, Sample, Scored
from harness.scoring.scored_samples import ScoredSamples
from harness.taxa.ranks import RANKS

from .specimens import made_up_lineages


def simulated_samples(species, photos_each=3):
    return [
        Sample(
            f"{number}/{view}",
            Inputs((PhotoRef(f"{number}/{view}"),)),
            dict(zip(RANKS, lineage, strict=True)),
            "known",
            lineage[3],
        )
        for number, lineage in enumerate(made_up_lineages(species))
        for view in range(photos_each)
    ]


def answered(sample, right):
    return Scored(sample, _answer(*sample.target.values(), right=right), "")


def was_right(row):
    return row.answer.fields["order"].value != "Wrong"


@cache
def _answer(order, family, genus, epithet, *, right):
    names = [order, family, genus, f"{genus} {epithet}"]
    fields = [Field("answered", name if right else "Wrong") for name in names]
    return Answer(dict(zip(RANKS, fields, strict=True)))


def simulated_arm(rng, samples, accuracy, photos_each=3):
    """Each species has its own luck in each arm, which is what fools a test over photos."""
    luck = np.repeat(rng.uniform(-0.25, 0.25, len(samples) // photos_each), photos_each)
    are_right = rng.random(len(samples)) < accuracy + luck
    return ScoredSamples(list(map(answered, samples, are_right.tolist())))
