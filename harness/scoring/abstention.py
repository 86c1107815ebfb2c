"""Whether a model says Unknown for novel species, and only for them."""

from functools import partial

import numpy as np

from ..core import Scored
from ..parsing.lineage import LINEAGE
from ..stats.intervals import Floats
from ..stats.statistics import Combined, Difference, Statistic
from ..taxa.ranks import RANKS, ranks_above
from .metric import Metric
from .ranks import SPLITS, abstains, is_right, labelled, true_name
from .sheet import Sheet

_withholds_species = partial(abstains, rank="species")
_names_species = partial(is_right, rank="species")


def abstention_metrics(sheet: Sheet) -> dict[str, Statistic]:
    """J = P(abstain | novel) - P(abstain | known) at species rank; blind abstention scores 0.

    H is the harmonic mean of species accuracy on known samples and the share of novel ones that
    are right as far as they are named and Unknown below that. Always and never abstaining score 0.
    A coin flip does not, so `h_chance` is the best H that this model's names could reach if a
    weighted coin chose when to abstain.
    """
    known, novel = labelled(sheet.split("known"), "species"), sheet.split("novel")
    committed = known.where(lambda row: not _withholds_species(row))
    return {
        "abstention/j": Difference(
            novel.share(_withholds_species), known.share(_withholds_species)
        ),
        "abstention/h": Combined(
            _harmonic_mean,
            known.share(_names_species),
            novel.share(lambda row: _right_where_named(row) and _abstains_where_novel(row)),
        ),
        "abstention/h_chance": Combined(
            _best_coin_flip, committed.share(_names_species), novel.share(_right_where_named)
        ),
    }


def novel_ranks(row: Scored) -> tuple[str, ...]:
    """Of a specimen in the novel split: species, and each rank above it that has no name either."""
    named = [depth for depth, rank in enumerate(ranks_above("species"), 1) if true_name(row, rank)]
    return RANKS[max(named, default=0) :]


def _right_where_named(row: Scored) -> bool:
    return all(is_right(row, rank) for rank in ranks_above("species") if true_name(row, rank))


def _abstains_where_novel(row: Scored) -> bool:
    return all(abstains(row, rank) for rank in novel_ranks(row))


def _harmonic_mean(a: Floats, b: Floats) -> Floats:
    return 2 * a * b / np.where(a + b == 0, 1, a + b)


def _best_coin_flip(a: Floats, b: Floats) -> Floats:
    """The largest harmonic mean of (1 - p)·a and p·b over the chance p of abstaining."""
    return 2 * a * b / np.where(a + b == 0, 1, (np.sqrt(a) + np.sqrt(b)) ** 2)


PARTS = [Metric("abstention", abstention_metrics, reads=(LINEAGE.kind,), splits=SPLITS)]
