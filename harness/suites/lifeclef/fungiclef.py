"""FungiCLEF: name an observation's fungus, or say Unknown. Missing a poisonous one costs most."""

from ...core import ONE_CLASS, UNLISTED, Categories
from ...datasets.dataset import Listing, LoadContext, Loader
from ...scoring.classes import NO_LABELS, with_one_class
from ...scoring.metric import Metric
from ...scoring.scored_samples import ScoredSamples
from ...scoring.terms import Term
from ...stats.official import Official, Undefined
from ...stats.statistics import Mean, Statistic
from .observations import (
    COST_BOUNDS,
    Layout,
    Split,
    in_percent,
    load_observations,
    mean_cost,
    official_f1,
)

_FUNGI = Layout(
    "FungiCLEF2023_{}_metadata_PRODUCTION.csv",
    {"filename": "image_path", "Habitat": "found_in", "Substrate": "found_on"},
    ("found_in", "found_on"),
    "poison_status_list.csv",
    "poisonous",
)

MISSED_POISON, MISSED_UNKNOWN, _NEEDLESS_UNKNOWN = 100, 10, 0.1


def load_fungiclef(context: LoadContext, *, split: Split = "val") -> Listing:
    """Load FungiCLEF's observations, with their habitat and substrate. Options:

    - `split`: `val`, `test` or `train`, the metadata table to ask about.
    """
    return load_observations(_FUNGI, context, split)


def fungiclef_metrics(scored: ScoredSamples, classes: Categories) -> dict[str, Statistic]:
    """Score by FungiCLEF's rules. Each track is a mean cost per observation, so lower is better.

    - `track1`: 1 for any wrong class.
    - `track2`: 100 for a poisonous species called edible, and 1 for the opposite. Unknown counts as
      edible, so abstaining on a poisonous species costs 100.
    - `track3`: the sum of tracks 1 and 2.
    - `track4`: 10 for an unknown species called known, 0.1 for the opposite, and 1 for any other
      error. It was not part of the 2024 challenge.
    - `macro_f1`: the mean F1, in percent, of the classes in the truth or the answers.
    """
    rows, poisonous = with_one_class(scored), {one.id for one in classes if one.flagged}
    if not rows.rows:
        return dict.fromkeys(("track1", "track2", "track3"), Undefined(NO_LABELS))
    wrong, poison = mean_cost(rows, lambda true, said: 1), poison_cost(rows, poisonous)

    def track(*costs: Mean) -> Statistic:
        return Official(lambda rounded, *each: rounded(sum(each), 4), *costs, bounds=COST_BOUNDS)

    return {
        "track1": track(wrong),
        "track2": track(poison),
        "track3": track(wrong, poison),
        "track4": track(mean_cost(rows, unknown_cost)),
        "macro_f1": in_percent(official_f1(rows)),
    }


def poison_cost(rows: ScoredSamples, poisonous: set[str]) -> Mean:
    costs = {(True, False): MISSED_POISON, (False, True): 1}
    return mean_cost(rows, lambda true, said: costs.get((true in poisonous, said in poisonous), 0))


def unknown_cost(true: str, said: str) -> float:
    """The cost of one wrong answer in track 4."""
    if true == UNLISTED:
        return MISSED_UNKNOWN
    return _NEEDLESS_UNKNOWN if said == UNLISTED else 1


_TERMS = {
    "track1": Term("Track 1 error", "The share of observations that get the wrong species."),
    "track2": Term(
        "Track 2 cost",
        "The mean cost of confusing edible and poisonous; a missed poison costs 100.",
    ),
    "track3": Term("Track 3 cost", "Tracks 1 and 2 added together."),
    "track4": Term(
        "Track 4 cost", "The mean cost of errors, where naming an unknown species costs 10."
    ),
    "macro_f1": Term(
        "Macro F1, in percent", "The mean F1 of the species, by the organisers' rules."
    ),
}
PARTS = [
    Loader("fungiclef", load_fungiclef),
    Metric(
        "fungiclef",
        fungiclef_metrics,
        _TERMS,
        reads=(ONE_CLASS,),
        takes_classes=True,
        lower_is_better=("track?",),
    ),
]
