"""Simulated surveys, to try thresholds on."""

import numpy as np

from harness.stats.thresholds import Calls


def survey(rng, occasions, frames=1, species=None, lean=2.0, step=None):
    """Answers whose chance of being right rises with a confidence that a burst's frames share."""
    kind = rng.integers(species, size=occasions) if species else np.arange(occasions)
    skill = rng.normal(size=occasions)
    quirk = rng.normal(size=species)[kind] if species else 0
    is_right = rng.random(occasions) < 1 / (1 + np.exp(-(lean + 1.5 * skill + quirk)))
    own = np.repeat(np.arange(occasions), rng.integers(1, 2 * frames, occasions))
    confidence = 1 / (1 + np.exp(-(skill[own] + rng.normal(0, 0.3, len(own)))))
    confidence = np.round(confidence / step) * step if step else confidence
    return Calls(confidence, is_right[own].astype(float), own, kind[own])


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


def three_ranks(rng, occasions):
    """A calibrated model's species, genus and family. A right name is right at the ranks above."""
    skill, luck, own = rng.normal(size=occasions), rng.random(occasions), np.arange(occasions)
    chances = (1 / (1 + np.exp(-(lean + 1.5 * skill))) for lean in (1, 2, 2.5))
    return [Calls(chance, (luck < chance).astype(float), own, own) for chance in chances]


def precision_of_sheet(ranks, cuts):
    left, right = np.ones(len(ranks[0].right), bool), []
    for calls, cut in zip(ranks, cuts, strict=True):
        if cut is not None:
            right.append(calls.right[left & (calls.confidence >= cut)])
            left &= calls.confidence < cut
    return np.concatenate(right).mean()
