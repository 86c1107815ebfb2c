"""Can a ranking across tasks be trusted?"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...scoring.comparison import SIGNIFICANCE
from ...stats.contrasts import Contrast, holm
from ...stats.correlations import rank_correlations
from ...stats.statistics import Combined, Mean, Statistic

Scores = Mapping[str, Mapping[str, float]]
"""By model and task."""


def mean_of_tasks(scores: Sequence[Statistic]) -> Statistic:
    """The mean of tasks' scores. Their clusters must be numbered apart from task to task."""
    return Combined(lambda *each: np.mean(each, axis=0), *scores)


def mean_of_figures(figures: Sequence[float]) -> Statistic:
    """The mean of a bare figure for each task, with an interval over the tasks."""
    return Mean(figures, np.arange(len(figures)))


def leaderboard(
    scores: Scores, means: Mapping[str, Statistic], reference: Mapping[str, float]
) -> dict[str, Any]:
    """Order models by their means, test their ties with the best, and leave each task out."""
    models = sorted(scores, key=lambda model: -means[model].value())
    tasks = list(scores[models[0]])
    table = np.array([[scores[model][task] for task in tasks] for model in models])
    gaps = holm([Contrast([(1, means[m], means[models[0]])]).t_test() for m in models[1:]])
    without = {
        task: np.delete(table, at, axis=1).mean(axis=1)
        for at, task in enumerate(tasks if len(tasks) > 1 else ())
    }
    places = np.array([_places(table.mean(axis=1)), *map(_places, without.values())])
    listed = [
        {
            "model": model,
            "rank": int(places[0, at]),
            "rank_range": [int(places[:, at].min()), int(places[:, at].max())],
            "mean": means[model].estimate(),
            "behind_best": gap,
            "tied_with_best": gap is None or (None if gap.p is None else gap.p >= SIGNIFICANCE),
            "reference": reference.get(model),
            "scores": scores[model],
        }
        for at, (model, gap) in enumerate(zip(models, [None, *gaps], strict=True))
    ]
    compared = [model for model in models if model in reference]
    return {
        "tasks": tasks,
        "models": listed,
        **rank_correlations(
            [reference[m] for m in compared], _tidy([means[m].value() for m in compared])
        ),
        "leave_one_out": {
            task: _stability(table.mean(axis=1), rest, models) for task, rest in without.items()
        },
    }


def _stability(whole: Any, rest: Any, models: Sequence[str]) -> dict[str, Any]:
    found = rank_correlations(_tidy(whole), _tidy(rest), intervals=False)
    return {name: correlation["value"] for name, correlation in found.items()} | {
        "best": models[int(_tidy(rest).argmax())],
        "largest_move": int(np.abs(_places(whole) - _places(rest)).max()),
    }


def _places(means: Any) -> Any:
    return 1 + (_tidy(means)[None, :] > _tidy(means)[:, None]).sum(axis=1)


def _tidy(means: Any) -> Any:
    """So that equal means tie, whatever the order of the arithmetic."""
    return np.round(means, 12)
