"""Line runs up on the samples that they share, and test their paired differences."""

from collections.abc import Sequence

from ..core import Sample, Scored
from ..stats.contrasts import Contrast, Effect, holm
from .metric import Scorer
from .perturbations import all_scores
from .sheet import Sheet

Arm = Sequence[Scored]
"""One run's answered samples."""

SIGNIFICANCE = 0.05


def photos_of(sample: Sample) -> tuple[str, ...]:
    """The first stands for all, so that a run of several views pairs with one of single photos."""
    return tuple(image.sha256 for image in sample.inputs.images[:1])


def paired_sheets(arms: Sequence[Arm]) -> list[Sheet]:
    """A sheet for each run, of the samples that all share by id and photo. The last one labels."""
    keyed = [{(row.sample.id, photos_of(row.sample)): row for row in arm} for arm in arms]
    shared = [key for key in keyed[-1] if all(key in rows for rows in keyed)]
    last = Sheet([keyed[-1][key] for key in shared])
    return [
        Sheet([Scored(keyed[-1][key].sample, *rows[key][1:]) for key in shared], last.clusters)
        for rows in keyed
    ]


def compare_sheets(sheets: Sequence[Sheet], metrics: Sequence[Scorer]) -> list[dict[str, Effect]]:
    """Each later paired sheet minus the first, with p-values corrected for their number."""
    first, *later = (all_scores(metrics, sheet) for sheet in sheets)
    differences: list[dict[str, Effect]] = [{} for _ in later]
    for name in (name for name in first if all(name in scores for scores in later)):
        effects = [Contrast([(1, scores[name], first[name])]).effect(test=True) for scores in later]
        for found, effect in zip(differences, holm(effects), strict=True):
            found[name] = effect
    return differences


def gaps_to_best(arms: Sequence[Arm], metrics: Sequence[Scorer], name: str) -> list[Effect]:
    """Each later arm minus the first on one score, with p-values corrected for their number."""
    effects = []
    for arm in arms[1:]:
        sheets = paired_sheets([arms[0], arm])
        best, other = (all_scores(metrics, sheet, until=name).get(name) for sheet in sheets)
        effects.append(
            Contrast([(1, other, best)]).effect(test=True) if best and other else Effect(None)
        )
    return holm(effects)
