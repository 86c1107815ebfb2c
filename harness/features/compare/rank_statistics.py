"""Order models by their mean across tasks, and measure how far that order can be trusted."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

import numpy as np

from ...runs.documents import PairedChange, Score, change_document, score_document
from ...scoring.comparison import SIGNIFICANCE
from ...stats.contrasts import Contrast, holm
from ...stats.correlations import rank_correlations
from ...stats.intervals import Floats, Interval, Ints
from ...stats.statistics import Combined, Mean, Statistic


class RankedModel(TypedDict):
    """One model's `rank`, its `mean` across tasks, and its `scores` by task.

    `rank_range` is its best and worst rank when any one task may be left out. `behind_best` is its
    mean minus the best model's. `tied_with_best` is None if that difference could not be tested.
    """

    model: str
    rank: int
    rank_range: list[int]
    mean: Score
    behind_best: PairedChange | None
    tied_with_best: bool | None
    reference: float | None
    scores: dict[str, float]


class WithoutTask(TypedDict):
    """The ranking without one task, compared with the full ranking.

    `spearman` and `kendall` correlate the two. `best` is the model that then leads, and
    `largest_move` is the most places that any model moves.
    """

    spearman: float | None
    kendall: float | None
    best: str
    largest_move: int


def mean_of_tasks(scores: Sequence[Statistic]) -> Statistic:
    """Average tasks' scores, with an interval over clusters. No two tasks may share a cluster."""
    return Combined(lambda *each: np.mean(each, axis=0), *scores)


def mean_of_numbers(scores: Sequence[float]) -> Statistic:
    """Average one plain number for each task, with an interval over the tasks."""
    return Mean(scores, np.arange(len(scores)))


class ModelOrder:
    """Models in the order of their means, best first. `scores` is by model and then by task."""

    def __init__(
        self, scores: Mapping[str, dict[str, float]], means: Mapping[str, Statistic]
    ) -> None:
        self._scores, self._means = scores, means
        self._models = sorted(scores, key=lambda model: -means[model].value())
        self.tasks = list(scores[self._models[0]])
        table = np.array([[scores[model][task] for task in self.tasks] for model in self._models])
        self._means_of_all = table.mean(axis=1)
        self._means_without: dict[str, Floats] = {}
        if len(self.tasks) > 1:
            for column, task in enumerate(self.tasks):
                self._means_without[task] = np.delete(table, column, axis=1).mean(axis=1)

    def ranked_models(self, reference: Mapping[str, float]) -> list[RankedModel]:
        """Rank each model, and test it against the best with Holm's correction."""
        best, *others = (self._means[model] for model in self._models)
        gaps = [None, *holm([Contrast([(1, mean, best)]).t_test() for mean in others])]
        ranks = np.array([_ranks(self._means_of_all), *map(_ranks, self._means_without.values())])
        ranked = []
        for model, gap, own_ranks in zip(self._models, gaps, ranks.T.tolist(), strict=True):
            tied: bool | None = True
            if gap is not None:
                tied = None if gap.p is None else gap.p >= SIGNIFICANCE
            ranked.append(
                RankedModel(
                    model=model,
                    rank=own_ranks[0],
                    rank_range=[min(own_ranks), max(own_ranks)],
                    mean=score_document(self._means[model].estimate()),
                    behind_best=change_document(gap) if gap else None,
                    tied_with_best=tied,
                    reference=reference.get(model),
                    scores=self._scores[model],
                )
            )
        return ranked

    def correlations(self, reference: Mapping[str, float]) -> dict[str, Interval]:
        """Correlate the models' means with their scores on a reference task."""
        models = [model for model in self._models if model in reference]
        means = _rounded([self._means[model].value() for model in models])
        return rank_correlations([reference[model] for model in models], means)

    def leave_one_out(self) -> dict[str, WithoutTask]:
        """For each task, how the order changes without that task."""
        return {task: self._compared(means) for task, means in self._means_without.items()}

    def _compared(self, means: Floats) -> WithoutTask:
        found = rank_correlations(_rounded(self._means_of_all), _rounded(means), intervals=False)
        return WithoutTask(
            spearman=found["spearman"]["value"],
            kendall=found["kendall"]["value"],
            best=self._models[int(_rounded(means).argmax())],
            largest_move=int(np.abs(_ranks(self._means_of_all) - _ranks(means)).max()),
        )


def _ranks(means: Floats) -> Ints:
    """Rank from 1 for the highest mean. Equal means share the better rank."""
    rounded = _rounded(means)
    ranks: Ints = 1 + (rounded[None, :] > rounded[:, None]).sum(axis=1)
    return ranks


def _rounded(means: Floats | Sequence[float]) -> Any:
    """Round away floating-point error, so that equal means tie."""
    return np.round(means, 12)
