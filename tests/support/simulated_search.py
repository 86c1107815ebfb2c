"""Races among simulated prompts, judged by macro F1 on species that played no part."""

from typing import NamedTuple

import numpy as np

from harness.features.optimize.race import race
from harness.features.optimize.split import halves_of
from harness.features.optimize.verdict import finding_of
from harness.runs.documents import change_document
from harness.stats.contrasts import Contrast
from harness.stats.statistics import MacroF1

from .simulated import simulated_samples

CELLS, SPECIES, PHOTOS = 16, 60, 5
TRUTH = np.repeat(np.arange(SPECIES), PHOTOS)
EQUAL, SPREAD = np.full(CELLS, 0.5), np.linspace(0.4, 0.6, CELLS)
"""Each prompt's mean accuracy."""


class Rates(NamedTuple):
    """Shares of the searches."""

    score_covered: float
    gain_covered: float
    gain_claimed: float


def answers_of(rng, accuracies):
    """Some species are hard for all prompts, and some for one. A wrong answer is any species."""
    shared = rng.uniform(-0.25, 0.25, SPECIES)
    chances = accuracies[:, None] + shared + rng.uniform(-0.15, 0.15, (len(accuracies), SPECIES))
    is_right = rng.random((len(accuracies), len(TRUTH))) < chances[:, TRUTH]
    return np.where(is_right, TRUTH, rng.integers(0, SPECIES, is_right.shape))


def f1(answers, species):
    truth = np.repeat(species, PHOTOS)
    return MacroF1(truth, answers.reshape(SPECIES, PHOTOS)[species].ravel(), truth)


def f1_of_each(answers, species):
    """The macro F1 of each prompt's answers on some species, for all the prompts at once."""
    given = answers.reshape(len(answers), SPECIES, PHOTOS)[:, species]
    hits = (given == np.array(species)[:, None]).sum(2)
    named = np.array([np.bincount(one.ravel(), minlength=SPECIES) for one in given])[:, species]
    return (2 * hits / (PHOTOS + named)).mean(1)


def simulate(accuracies, searches, seed=0):
    """A prompt's true score is its mean F1 over many fresh sets of held-out species."""
    rng, samples = np.random.default_rng(seed), simulated_samples(SPECIES, PHOTOS)
    number = {sample.cluster: species for sample, species in zip(samples, TRUTH, strict=True)}
    split = halves_of(samples, seed)
    choosing = {number[name]: size for name, size in split.choosing.items()}
    held_out = [number[name] for name in split.held_out]
    levels = np.unique(accuracies)
    fresh = [f1_of_each(answers_of(rng, levels), held_out) for _ in range(1000)]
    true = np.mean(fresh, axis=0)[np.searchsorted(levels, accuracies)]
    outcomes = []
    for _ in range(searches):
        answers = answers_of(rng, accuracies)

        def merits(cells, species, answers=answers):
            return f1_of_each(answers[cells], species)

        *_, last = race(range(CELLS), choosing, merits)
        chosen, start = f1(answers[last[0]], held_out), f1(answers[0], held_out)
        # Only a choice that is ahead can be claimed as a gain, so no other needs a p-value.
        gain = Contrast([(1, chosen, start)]).effect(test=chosen.value() > start.value())
        score = chosen.estimate()
        outcomes.append(
            [
                score.low <= true[last[0]] <= score.high,
                gain.low <= true[last[0]] - true[0] <= gain.high,
                finding_of(change_document(gain), float, start.value()) == "gain",
            ]
        )
    return Rates(*np.mean(outcomes, axis=0))
