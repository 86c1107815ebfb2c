"""Line runs up on the samples that they share, and test their paired differences."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from ..core import Sample, Scored
from ..stats.contrasts import Contrast, Effect, holm
from .metric import Scorer
from .perturbations import all_scores
from .scored_samples import ScoredSamples

Arm = Sequence[Scored]
"""One run's answered samples."""

SIGNIFICANCE = 0.05


def photo_key(sample: Sample) -> tuple[str, ...]:
    """The hash of a sample's first photo, if it has one. With its id, this pairs it across runs.

    Further photos are ignored, so that a run of several views pairs with a run of single photos.
    """
    return tuple(image.sha256 for image in sample.inputs.images[:1])


def with_labels_of(sample: Sample, row: Scored) -> Scored:
    """A row's answer on another run's sample. What a checklist found in the answer goes with it."""
    if notes := row.sample.name_notes:
        sample = replace(sample, tags=sample.tags | {"names": notes})
    return Scored(sample, *row[1:])


def paired_samples(arms: Sequence[Arm]) -> list[ScoredSamples]:
    """For each run, the samples that all the runs answered, in one order.

    Samples are matched by id and photo, and take their labels and clusters from the last run.
    """
    keyed = [{(row.sample.id, photo_key(row.sample)): row for row in arm} for arm in arms]
    shared = [key for key in keyed[-1] if all(key in rows for rows in keyed)]
    last = ScoredSamples([keyed[-1][key] for key in shared])
    return [
        ScoredSamples(
            [with_labels_of(keyed[-1][key].sample, rows[key]) for key in shared], last.clusters
        )
        for rows in keyed
    ]


def differences_from_first(
    paired: Sequence[ScoredSamples], metrics: Sequence[Scorer]
) -> list[dict[str, Effect]]:
    """Test each paired run minus the first on every metric, corrected for the number of runs."""
    first, *later = (all_scores(metrics, samples) for samples in paired)
    differences: list[dict[str, Effect]] = [{} for _ in later]
    for name in first:
        if not all(name in scores for scores in later):
            continue
        effects = [Contrast([(1, scores[name], first[name])]).effect(test=True) for scores in later]
        for found, effect in zip(differences, holm(effects), strict=True):
            found[name] = effect
    return differences


def gaps_to_best(arms: Sequence[Arm], metrics: Sequence[Scorer], name: str) -> list[Effect]:
    """Test each run minus the first on one metric, corrected for the number of runs.

    Each difference uses all the samples that its two runs share.
    """
    effects = []
    for arm in arms[1:]:
        paired = paired_samples([arms[0], arm])
        best, other = (all_scores(metrics, samples, until=name).get(name) for samples in paired)
        if best and other:
            effects.append(Contrast([(1, other, best)]).effect(test=True))
        else:
            effects.append(Effect(None))
    return holm(effects)


def fewest_clusters(tests: int = 1) -> int:
    """How many clusters a permutation test needs, if it is to be significant at all."""
    return math.floor(math.log2(2 * tests / SIGNIFICANCE)) + 1
