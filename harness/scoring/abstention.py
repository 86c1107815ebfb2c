"""Whether a model says Unknown for novel species, and only for them."""

from collections.abc import Mapping

import numpy as np

from ..parsing.lineage_format import LINEAGE
from ..stats.intervals import Floats
from ..stats.statistics import Combined, Difference, Statistic
from .metric import Metric
from .ranks import SPLITS, Names
from .scored_samples import ScoredSamples
from .terms import Term


def abstention_metrics(scored: ScoredSamples) -> dict[str, Statistic]:
    """Whether a model says Unknown for novel species, and only for them.

    A specimen of the novel split is novel at species rank and at every rank below its finest label.

    - `abstention/j`: Youden's J, the species abstention rate on novel samples minus that on known
      ones, from -1 to 1. Abstaining always, never or at random scores 0.
    - `abstention/h`: the harmonic mean of species accuracy on known samples and the share of novel
      samples that are right at every labelled rank and Unknown at the novel ones. Abstaining always
      or never scores 0, but abstaining at random does not.
    - `abstention/h_chance`: the best H that the model's names could reach if a weighted coin chose
      when to abstain.
    """
    if "species" not in scored.ranks:
        return {}
    names = Names.of(scored)
    known, novel = (scored.splits == "known") & names.labelled[:, -1], scored.splits == "novel"
    abstains, names_species = names.abstained[:, -1], names.right[:, -1]
    labelled_above = names.labelled & (np.array(scored.ranks) != "species")
    right_where_named = (names.right | ~labelled_above).all(1)
    # A novel specimen is new at every rank below its finest label.
    is_new = labelled_above[:, ::-1].cumsum(1)[:, ::-1] == 0
    abstains_where_new = (names.abstained | ~is_new).all(1)
    share = scored.share_among
    return {
        "abstention/j": Difference(share(abstains, novel), share(abstains, known)),
        "abstention/h": Combined(
            _harmonic_mean,
            share(names_species, known),
            share(right_where_named & abstains_where_new, novel),
        ),
        "abstention/h_chance": Combined(
            _best_coin_flip,
            share(names_species, known & ~abstains),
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
        is_additive=True,
    )
]
