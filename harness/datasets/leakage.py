"""Find leakage: properties that separate novel from known photos without showing the organism."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from ..files.numbers import as_numbers
from .dataset import Dataset, Item
from .sizes import Size

_MIN_AUC, _MAX_P = 0.9, 0.01
_LABEL_HEADING = re.compile(
    r"name|tax|rank|species|epithet|genus|family|order|class|label|novel|split|^id$|[_ ]id$",
    re.IGNORECASE,
)
"""Headings of label columns, which are expected to predict novelty and are never sent."""


def find_leakage(
    items: Sequence[Item], dataset: Dataset, sizes: Mapping[str, Size]
) -> dict[str, float]:
    """Test photo size and each column as a predictor of novelty, and return those with a high AUC.

    The AUC is the chance that the predictor ranks a novel specimen above a known one.
    """
    tested = {item.specimen: item for item in items if item.split in ("known", "novel")}.values()
    is_novel = [item.split == "novel" for item in tested]
    if len(set(is_novel)) < 2:
        return {}
    first_photos = {s.id: s.inputs.images[0].sha256 for s in dataset.samples if s.inputs.images}
    each_size = [sizes.get(first_photos.get(item.id, ""), (0, 0)) for item in tested]
    pixels = [float(width * height) for width, height in each_size]
    aucs = {
        "photo size": max(_numeric_auc(pixels, is_novel), _categorical_auc(each_size, is_novel))
    }
    for heading in dict.fromkeys(heading for item in tested for heading in item.columns):
        if _LABEL_HEADING.search(heading):
            continue
        cells = [item.columns.get(heading, "") for item in tested]
        auc = _categorical_auc(cells, is_novel)
        if (numbers := as_numbers(cells)) and all(numbers[cell] is not None for cell in cells):
            auc = max(auc, _numeric_auc([numbers[cell] or 0 for cell in cells], is_novel))
        aucs[f"column {heading}"] = auc
    return {predictor: round(auc, 3) for predictor, auc in aucs.items() if auc >= _MIN_AUC}


def _numeric_auc(amounts: Sequence[float], is_novel: Sequence[bool]) -> float:
    """The AUC of a numeric predictor, in whichever direction is stronger."""
    return max(_auc(amounts, is_novel), _auc([-amount for amount in amounts], is_novel))


def _categorical_auc(values: Sequence[object], is_novel: Sequence[bool]) -> float:
    """The AUC of a categorical predictor.

    Each specimen is scored by the rate of novelty among the other specimens with the same value, so
    a column of unique ids predicts nothing.
    """
    pairs = list(zip(values, is_novel, strict=True))
    counts, novel = Counter(values), Counter(value for value, is_new in pairs if is_new)
    base_rate = sum(is_novel) / len(is_novel)
    rates = [(novel[value] - is_new + base_rate) / counts[value] for value, is_new in pairs]
    return _auc(rates, is_novel)


def _auc(scores: Sequence[float], is_novel: Sequence[bool]) -> float:
    """The AUC of the scores, or 0.5 if a Mann-Whitney test does not find it significant."""
    from scipy.stats import mannwhitneyu

    if len(set(scores)) < 2:
        return 0.5
    pairs = list(zip(scores, is_novel, strict=True))
    novel, known = ([score for score, is_new in pairs if is_new == side] for side in (True, False))
    test = mannwhitneyu(novel, known, alternative="greater")
    return float(test.statistic / (len(novel) * len(known))) if test.pvalue < _MAX_P else 0.5
