"""Paired differences between runs."""

from collections.abc import Sequence

from ..scoring import Scorer, all_scores, measure
from ..stats import Contrast, Effect, holm
from .arms import Arm, paired_sheets

SIGNIFICANCE = 0.05


def compare_arms(arms: Sequence[Arm], metrics: Sequence[Scorer]) -> list[dict[str, Effect]]:
    """Each later arm minus the first, with p-values corrected for the number of arms."""
    first, *later = (all_scores(metrics, sheet) for sheet in paired_sheets(arms))
    differences: list[dict[str, Effect]] = [{} for _ in later]
    for name in (name for name in first if all(name in scores for scores in later)):
        effects = [Contrast([(1, scores[name], first[name])]).effect(test=True) for scores in later]
        for found, effect in zip(differences, holm(effects), strict=True):
            found[name] = effect
    return differences


def ties_with_best(arms: Sequence[Arm], metrics: Sequence[Scorer], name: str) -> list[bool | None]:
    """For each arm after the first, which is the best: whether a paired test, corrected for the
    number of arms, fails to tell them apart. None where the two cannot be tested."""
    effects = []
    for arm in arms[1:]:
        sheets = paired_sheets([arms[0], arm])
        plain = [sheet.unperturbed for sheet in sheets]
        best, other = (measure(metrics, sheet, until=name).get(name) for sheet in plain)
        effects.append(
            Contrast([(1, other, best)]).effect(test=True) if best and other else Effect(None)
        )
    return [None if effect.p is None else effect.p >= SIGNIFICANCE for effect in holm(effects)]
