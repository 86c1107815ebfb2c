"""Simulated surveys, to try thresholds on."""

import numpy as np

from harness.features.identify.decisions import is_right_at
from harness.scoring.marking import Mark
from harness.stats.thresholds import RatedAnswers
from harness.taxa.known_lineages import KnownLineages


def survey(rng, occasions, frames=1, species=None, lean=2.0, step=None):
    """Answers whose chance of being right rises with a confidence that a burst's frames share."""
    kind = rng.integers(species, size=occasions) if species else np.arange(occasions)
    skill = rng.normal(size=occasions)
    quirk = rng.normal(size=species)[kind] if species else 0
    is_right = rng.random(occasions) < 1 / (1 + np.exp(-(lean + 1.5 * skill + quirk)))
    own = np.repeat(np.arange(occasions), rng.integers(1, 2 * frames, occasions))
    confidence = 1 / (1 + np.exp(-(skill[own] + rng.normal(0, 0.3, len(own)))))
    confidence = np.round(confidence / step) * step if step else confidence
    return RatedAnswers(confidence, is_right[own].astype(float), own, kind[own])


SURVEYS = {
    "single photos": {"occasions": 800},
    "bursts": {"occasions": 800, "frames": 4},
    "round figures": {"occasions": 800, "step": 0.1},
    "species that differ": {"occasions": 800, "species": 30},
    "few photos": {"occasions": 150, "lean": 3},
}


def many_more(rng, kind, occasions):
    """New events of the same kind, and of new species, to tell a threshold's true precision."""
    return survey(rng, **kind | {"occasions": occasions, "species": kind.get("species") and 5000})


RANKS = ("family", "genus", "species")
SHEETS = {
    "labelled to species": {},
    "bursts": {"frames": 4},
    "a third labelled coarsely": {"coarse": 1 / 3},
    "bursts, and the hardest labelled coarsely": {"frames": 4, "coarse": 1 / 3, "hardest": True},
}


def three_ranks(rng, occasions, frames=1, coarse=0.0, hardest=False):
    """A calibrated model's species, genus and family, each as its labels would have it marked.

    A `coarse` share of the events is labelled only to genus or family: at random, or the `hardest`.
    """
    skill, luck = rng.normal(size=occasions), rng.random(occasions)
    chances = [1 / (1 + np.exp(-(lean + 2 * skill))) for lean in (5, 3.8, 2)]
    right_to = sum((luck < chance).astype(int) for chance in chances)
    ease = skill + rng.normal(size=occasions) if hardest else rng.random(occasions)
    labelled_to = np.where(ease < np.quantile(ease, coarse), rng.integers(1, 3, occasions), 3)
    own = np.repeat(np.arange(occasions), rng.integers(1, 2 * frames, occasions))
    return [
        RatedAnswers(chance[own], _verdicts(rank)[right_to, labelled_to][own], own, own)
        for rank, chance in zip(RANKS, chances, strict=True)
    ][::-1]


def _verdicts(rank):
    """What the harness makes of a name, by how many ranks are right and how many are labelled."""

    truth = dict(zip(RANKS, ("Aidae", "Aus", "Aus aus"), strict=True))
    other = dict(zip(RANKS, ("Bidae", "Bus", "Bus bus"), strict=True))

    def verdict(right_to, labelled_to):
        said = other | dict(list(truth.items())[:right_to])
        said["species"] = truth["species"] if right_to == 3 else f"{said['genus']} bus"
        labels = dict(list(truth.items())[:labelled_to])
        rights = {r: said[r] == labels[r] if r in labels else None for r in RANKS}
        marks = {r: Mark((), (said[r],), rights[r], "answered") for r in RANKS}
        return is_right_at(rank, marks, labels, KnownLineages([]))

    return np.array([[verdict(r, n) for n in range(4)] for r in range(4)], float)


def precisions_of_sheet(ranks, cuts):
    """Of the rows that are accepted at each rank that accepts any."""
    left, found = np.ones(len(ranks[0].right), bool), {}
    for rank, calls, cut in zip(RANKS[::-1], ranks, cuts, strict=True):
        if cut is not None and any(left & (calls.confidence >= cut)):
            found[rank] = calls.right[left & (calls.confidence >= cut)].mean()
            left &= calls.confidence < cut
    return found
