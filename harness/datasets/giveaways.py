"""Find what tells novel photos from known ones without a look at the organism."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from ..files.numbers import as_numbers
from .dataset import Dataset, Item
from .sizes import Size

_LEAST_AUC, _MOST_P = 0.9, 0.01
_ABOUT_THE_LABEL = re.compile(
    r"name|tax|rank|species|epithet|genus|family|order|class|label|novel|split|^id$|[_ ]id$",
    re.IGNORECASE,
)
"""Such a column is expected to tell, and no model is shown it."""


def giveaways(
    items: Sequence[Item], dataset: Dataset, sizes: Mapping[str, Size]
) -> dict[str, float]:
    """Of photo size and the columns, those that alone tell which specimens are novel, with AUCs.

    An AUC is the chance that it ranks a novel specimen above a known one.
    """
    tested = {item.specimen: item for item in items if item.split in ("known", "novel")}.values()
    is_novel = [item.split == "novel" for item in tested]
    if len(set(is_novel)) < 2:
        return {}
    firsts = {s.id: s.inputs.images[0].sha256 for s in dataset.samples if s.inputs.images}
    each_size = [sizes.get(firsts.get(item.id, ""), (0, 0)) for item in tested]
    pixels = [float(width * height) for width, height in each_size]
    aucs = {"photo size": max(_by_amount(pixels, is_novel), _by_value(each_size, is_novel))}
    for heading in dict.fromkeys(heading for item in tested for heading in item.columns):
        if _ABOUT_THE_LABEL.search(heading):
            continue
        cells = [item.columns.get(heading, "") for item in tested]
        auc = _by_value(cells, is_novel)
        if (numbers := as_numbers(cells)) and all(numbers[cell] is not None for cell in cells):
            auc = max(auc, _by_amount([numbers[cell] or 0 for cell in cells], is_novel))
        aucs[f"column {heading}"] = auc
    return {cue: round(auc, 3) for cue, auc in aucs.items() if auc >= _LEAST_AUC}


def _by_amount(amounts: Sequence[float], is_novel: Sequence[bool]) -> float:
    return max(_auc(amounts, is_novel), _auc([-amount for amount in amounts], is_novel))


def _by_value(values: Sequence[object], is_novel: Sequence[bool]) -> float:
    """Each specimen is judged by the others that share its value, so that an id tells nothing."""
    pairs = list(zip(values, is_novel, strict=True))
    counts, novel = Counter(values), Counter(value for value, is_new in pairs if is_new)
    usual = sum(is_novel) / len(is_novel)
    rates = [(novel[value] - is_new + usual) / counts[value] for value, is_new in pairs]
    return _auc(rates, is_novel)


def _auc(scores: Sequence[float], is_novel: Sequence[bool]) -> float:
    """It is one half where chance could explain more."""
    from scipy.stats import mannwhitneyu

    if len(set(scores)) < 2:
        return 0.5
    pairs = list(zip(scores, is_novel, strict=True))
    novel, known = ([score for score, is_new in pairs if is_new == side] for side in (True, False))
    test = mannwhitneyu(novel, known, alternative="greater")
    return float(test.statistic / (len(novel) * len(known))) if test.pvalue < _MOST_P else 0.5
