"""Fill in the ranks above a name from labels that have the same taxon."""

from collections.abc import Iterable, Mapping
from typing import Any

from .lineage import names_by_rank
from .ranks import ALL_RANKS, ranks_above


class KnownLineages:
    """The lineages of a data set's labels, indexed by every name in them."""

    def __init__(self, labels: Iterable[Mapping[str, Any]]) -> None:
        lineages = map(names_by_rank, labels)
        self._lineage_of = {pair: names for names in lineages for pair in names.items()}

    def completed(self, given: Mapping[str, str]) -> dict[str, str]:
        """The given names by rank, with the higher ranks filled in from the known lineages."""
        names = dict(given)
        for rank, name in reversed(list(given.items())):
            known = self._lineage_of.get((rank, name), {})
            names = {r: known[r] for r in ranks_above(rank, ALL_RANKS) if r in known} | names
        return {rank: names[rank] for rank in ALL_RANKS if rank in names}
