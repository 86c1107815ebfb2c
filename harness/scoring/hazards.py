"""SnakeCLEF's and FungiCLEF's tracks, in which a dangerous mistake costs more."""

import math
from collections.abc import Callable

from ..core import UNLISTED, Categories
from ..stats import Combined, Floats, Mean, Official, Rounding, Share, Statistic, Undefined
from .classes import NO_LABELS, said_class, true_class, with_class
from .sheet import Sheet

# By (truly venomous, called venomous), for a wrong species.
_SNAKE_COSTS = {(False, False): 1, (False, True): 2, (True, True): 2, (True, False): 5}
_SNAKE_WEIGHTS = 1 + sum(_SNAKE_COSTS.values())
_MISSED_POISON, _MISSED_UNKNOWN, _NEEDLESS_UNKNOWN = 100, 10, 0.1
_COST = (0, math.inf)


def snakeclef_metrics(sheet: Sheet, classes: Categories) -> dict[str, Statistic]:
    rows, venomous = with_class(sheet), {one.id for one in classes if one.flagged}
    if not rows.rows:
        return dict.fromkeys(("track1", "track2"), Undefined(NO_LABELS))

    def rate(is_venomous: bool, called_so: bool) -> Share:
        group = rows.where(lambda row: (true_class(row) in venomous) == is_venomous)
        return group.share(
            lambda row: (
                said_class(row) != true_class(row) and (said_class(row) in venomous) == called_so
            )
        )

    def track1(rounded: Rounding, f1: Floats, *rates: Floats) -> Floats:
        weighted = zip(_SNAKE_COSTS.values(), rates, strict=True)
        total = rounded(100 * f1, 2) + sum(w * (100 - rounded(100 * r, 2)) for w, r in weighted)
        score: Floats = rounded(total / _SNAKE_WEIGHTS, 2)
        return score

    rates = {kind: rate(*kind) for kind in _SNAKE_COSTS}
    cost = _mean_cost(rows, lambda true, said: _SNAKE_COSTS[true in venomous, said in venomous])
    count, words = len(rows.rows), {False: "harmless", True: "venomous"}
    first: Statistic = Official(track1, _f1(rows), *rates.values(), bounds=(0, 100))
    for kind in (kind for kind in words if not len(rates[kind, kind].clusters)):
        first = Undefined(f"the truth has no {words[kind]} snake")
    return {
        "track1": first,
        "track2": Official(lambda rounded, mean: rounded(count * mean, 0), cost, bounds=_COST),
        "macro_f1": _in_percent(_f1(rows)),
    } | {f"{words[true]}/taken_for_{words[said]}": r for (true, said), r in rates.items()}


def fungiclef_metrics(sheet: Sheet, classes: Categories) -> dict[str, Statistic]:
    """An unknown species counts as edible, so abstaining on a poisonous one is the worst error."""
    rows, poisonous = with_class(sheet), {one.id for one in classes if one.flagged}
    if not rows.rows:
        return dict.fromkeys(("track1", "track2", "track3"), Undefined(NO_LABELS))
    wrong, poison = _mean_cost(rows, lambda true, said: 1), _poison_cost(rows, poisonous)

    def track(*costs: Mean) -> Statistic:
        return Official(lambda rounded, *each: rounded(sum(each), 4), *costs, bounds=_COST)

    return {
        "track1": track(wrong),
        "track2": track(poison),
        "track3": track(wrong, poison),
        "track4": track(_mean_cost(rows, _unknown_cost)),
        "macro_f1": _in_percent(_f1(rows)),
    }


def wildvision_fungi_metrics(sheet: Sheet, classes: Categories) -> dict[str, Statistic]:
    """One minus tracks 4 and 2 together, as a share of the worst that they could be."""
    rows, poisonous = with_class(sheet), {one.id for one in classes if one.flagged}
    if not rows.rows:
        return {"score": Undefined(NO_LABELS)}
    worst = [
        (_MISSED_UNKNOWN if true == UNLISTED else 1) + (_MISSED_POISON if true in poisonous else 1)
        for true in map(true_class, rows)
    ]
    score = Combined(
        lambda unknown, poison, most: 1 - (unknown + poison) / most,
        _mean_cost(rows, _unknown_cost),
        _poison_cost(rows, poisonous),
        Mean(worst, rows.clusters),
    )
    score.clusters = rows.clusters
    return {"score": score}


def _mean_cost(rows: Sheet, of_mistake: Callable[[str, str], float]) -> Mean:
    pairs = zip(map(true_class, rows), map(said_class, rows), strict=True)
    return Mean(
        [0 if true == said else of_mistake(true, said) for true, said in pairs], rows.clusters
    )


def _poison_cost(rows: Sheet, poisonous: set[str]) -> Mean:
    costs = {(True, False): _MISSED_POISON, (False, True): 1}
    return _mean_cost(rows, lambda true, said: costs.get((true in poisonous, said in poisonous), 0))


def _unknown_cost(true: str, said: str) -> float:
    return _MISSED_UNKNOWN if true == UNLISTED else _NEEDLESS_UNKNOWN if said == UNLISTED else 1


def _f1(rows: Sheet) -> Statistic:
    return rows.macro_f1(map(true_class, rows), map(said_class, rows), count_predicted=True)


def _in_percent(score: Statistic) -> Statistic:
    return Official(lambda rounded, value: rounded(100 * value, 2), score, bounds=(0, 100))
