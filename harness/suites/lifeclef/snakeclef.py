"""SnakeCLEF: name an observation's snake. Taking a venomous one for harmless costs most."""

from ...core import ONE_CLASS, Categories
from ...datasets.dataset import Listing, LoadContext, Loader
from ...scoring.classes import NO_LABELS, predicted_class, true_class, with_one_class
from ...scoring.metric import Metric
from ...scoring.scored_samples import ScoredSamples
from ...scoring.terms import Term
from ...stats.intervals import Floats
from ...stats.official import Official, Rounding, Undefined
from ...stats.statistics import Share, Statistic
from .observations import (
    COST_BOUNDS,
    Layout,
    Split,
    in_percent,
    load_observations,
    mean_cost,
    official_f1,
)

_SNAKES = Layout(
    "SnakeCLEF2023-{}Metadata.csv",
    {"binomial_name": "species", "code": "country_code"},
    ("country_code",),
    "venomous_status_list.csv",
    "MIVS",
)

# By (truly venomous, called venomous), for a wrong species.
_SNAKE_COSTS = {(False, False): 1, (False, True): 2, (True, True): 2, (True, False): 5}
_SNAKE_WEIGHTS = 1 + sum(_SNAKE_COSTS.values())


def load_snakeclef(context: LoadContext, *, split: Split = "val") -> Listing:
    """Load SnakeCLEF's observations, with their country. Options:

    - `split`: `val`, `test` or `train`, the metadata table to ask about.
    """
    return load_observations(_SNAKES, context, split)


def snakeclef_metrics(scored: ScoredSamples, classes: Categories) -> dict[str, Statistic]:
    """Score by SnakeCLEF's rules, in which dangerous mistakes cost more.

    Taking a harmless snake for another harmless one costs 1, and for a venomous one 2. Taking a
    venomous snake for another venomous one costs 2, and for a harmless one 5. An answer outside the
    list of classes counts as harmless.

    - `KIND/taken_for_KIND`, where each kind is `harmless` or `venomous`: the share of the snakes of
      the first kind that are given a wrong species of the second.
    - `macro_f1`: the mean F1, in percent, of the classes in the truth or the answers.
    - `track1`: the weighted mean of macro F1, with weight 1, and of 100 minus each of the four
      error rates in percent, weighted by its cost. It needs both kinds of snake in the truth.
    - `track2`: the sum of the costs, so lower is better and it grows with the data.
    """
    rows, venomous = with_one_class(scored), {one.id for one in classes if one.flagged}
    if not rows.rows:
        return dict.fromkeys(("track1", "track2"), Undefined(NO_LABELS))

    def rate(is_venomous: bool, called_so: bool) -> Share:
        group = rows.where(lambda row: (true_class(row) in venomous) == is_venomous)
        return group.share(
            lambda row: (
                predicted_class(row) != true_class(row)
                and (predicted_class(row) in venomous) == called_so
            )
        )

    def track1(rounded: Rounding, f1: Floats, *rates: Floats) -> Floats:
        weighted = zip(_SNAKE_COSTS.values(), rates, strict=True)
        total = rounded(100 * f1, 2) + sum(w * (100 - rounded(100 * r, 2)) for w, r in weighted)
        score: Floats = rounded(total / _SNAKE_WEIGHTS, 2)
        return score

    rates = {kind: rate(*kind) for kind in _SNAKE_COSTS}
    cost = mean_cost(rows, lambda true, said: _SNAKE_COSTS[true in venomous, said in venomous])
    count, words = len(rows.rows), {False: "harmless", True: "venomous"}
    first: Statistic = Official(track1, official_f1(rows), *rates.values(), bounds=(0, 100))
    for kind, word in words.items():
        if not len(rates[kind, kind].clusters):
            first = Undefined(f"the truth has no {word} snake")
    return {
        "track1": first,
        "track2": Official(
            lambda rounded, mean: rounded(count * mean, 0), cost, bounds=COST_BOUNDS
        ),
        "macro_f1": in_percent(official_f1(rows)),
    } | {f"{words[true]}/taken_for_{words[said]}": r for (true, said), r in rates.items()}


_TERMS = {
    "track1": Term(
        "Track 1 score", "F1 and four venom-weighted error rates in one figure, out of 100."
    ),
    "track2": Term(
        "Track 2 cost", "The summed cost of errors, with a missed venomous snake dearest."
    ),
    "macro_f1": Term(
        "Macro F1, in percent", "The mean F1 of the species, by the organisers' rules."
    ),
    "{true}/taken_for_{said}": Term(
        "{true} taken for {said}",
        "The share of these snakes that are given a wrong species of that kind.",
    ),
}
PARTS = [
    Loader("snakeclef", load_snakeclef),
    Metric(
        "snakeclef",
        snakeclef_metrics,
        _TERMS,
        reads=(ONE_CLASS,),
        takes_classes=True,
        lower_is_better=("track2", "*/taken_for_*"),
    ),
]
