"""Whether a model says Unknown for novel species, and only for them."""

from collections.abc import Mapping

import numpy as np

from ..parsing.frames import LINEAGE
from ..stats.intervals import Floats
from ..stats.statistics import Combined, Difference, Statistic
from .metric import Metric
from .ranks import SPLITS, Names
from .sheet import Sheet
from .terms import Term


def abstention_metrics(sheet: Sheet) -> dict[str, Statistic]:
    """J = P(abstain | novel) - P(abstain | known) at species rank; blind abstention scores 0.

    H is the harmonic mean of species accuracy on known samples and the share of novel ones that
    are right as far as they are named and Unknown below that. Always and never abstaining score 0.
    A coin flip does not, so `h_chance` is the best H that this model's names could reach if a
    weighted coin chose when to abstain.
    """
    if "species" not in sheet.ranks:
        return {}
    names = Names.of(sheet)
    known, novel = (sheet.splits == "known") & names.labelled[:, -1], sheet.splits == "novel"
    withholds, names_species = names.withheld[:, -1], names.right[:, -1]
    labelled_above = names.labelled & (np.array(sheet.ranks) != "species")
    right_where_named = (names.right | ~labelled_above).all(1)
    # A novel specimen is new at every rank below its finest label.
    is_new = labelled_above[:, ::-1].cumsum(1)[:, ::-1] == 0
    abstains_where_new = (names.withheld | ~is_new).all(1)
    share = sheet.share_among
    return {
        "abstention/j": Difference(share(withholds, novel), share(withholds, known)),
        "abstention/h": Combined(
            _harmonic_mean,
            share(names_species, known),
            share(right_where_named & abstains_where_new, novel),
        ),
        "abstention/h_chance": Combined(
            _best_coin_flip,
            share(names_species, known & ~withholds),
            share(right_where_named, novel),
        ),
    }


def _harmonic_mean(a: Floats, b: Floats) -> Floats:
    return 2 * a * b / np.where(a + b == 0, 1, a + b)


def _best_coin_flip(a: Floats, b: Floats) -> Floats:
    """The largest harmonic mean of (1 - p)·a and p·b over the chance p of abstaining."""
    return 2 * a * b / np.where(a + b == 0, 1, (np.sqrt(a) + np.sqrt(b)) ** 2)


def _in_words(values: Mapping[str, float]) -> str:
    novel, known = (values.get(f"{split}/species/abstain_rate") for split in ("novel", "known"))
    if novel is None or known is None:
        return ""
    return f"It says Unknown for {novel:.0%} of novel species' photos, and {known:.0%} of known."


_TERMS = {
    "abstention/j": Term(
        "Abstention J",
        "How much more often Unknown is said for novel species than known. Blind is 0.",
    ),
    "abstention/h": Term(
        "Abstention H", "High only if known species are named and novel ones rightly left Unknown."
    ),
    "abstention/h_chance": Term(
        "Abstention H by chance",
        "The best H that these names could reach if a coin chose when to abstain.",
    ),
}
PARTS = [
    Metric(
        "abstention",
        abstention_metrics,
        _TERMS,
        overview=("abstention/j",),
        in_words=_in_words,
        reads=(LINEAGE.kind,),
        splits=SPLITS,
    )
]
