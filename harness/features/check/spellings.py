"""Names among a data set's labels that look misspelt, or that a checklist lacks."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import TypedDict

from ...checklists.index import Checklist
from ...datasets.dataset import Item
from ...taxa.lineage import EMPTY, names_in, read_labels
from ...taxa.near_misses import near_misses
from ...taxa.ranks import GROUPING_RANKS, RANKS, Ranks, ranks_above


class NearMiss(TypedDict):
    """A label's `name` that is one letter away from another, `near`, which is at least as common.

    `photos` and `near_photos` count the photos that have each name.
    """

    rank: str
    name: str
    photos: int
    near: str
    near_photos: int


class Spellings:
    """Counts the names in a data set's labels, by rank or under "class"."""

    def __init__(self, items: Iterable[Item], ranks: Ranks, classes: Mapping[str, str]) -> None:
        """`classes` gives the name of each class by its id, for a task that has them."""
        self.counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        if not classes:
            self.counts.update({rank: Counter() for rank in ranks})
        self._higher_taxa: defaultdict[tuple[str, str], set[object]] = defaultdict(set)
        for item in items:
            if classes:
                given = item.target.get("class") or ()
                self.counts["class"].update(classes.get(id, id) for id in names_in(given))
                continue
            labels = read_labels(item.target, ranks)
            for rank, named in labels.items():
                above = [labels.get(other) for other in ranks_above(rank, GROUPING_RANKS)]
                for name in set(names_in(named)) - {EMPTY}:
                    self.counts[rank][name] += 1
                    if above and above[-1]:
                        self._higher_taxa[rank, name].add(above[-1])

    def near_misses(self, checklist: Checklist | None) -> list[NearMiss]:
        """The pairs of names that are one letter apart, and so may be one name misspelt.

        A pair is left out if the labels put its names in different higher taxa, such as families,
        or if the checklist has both.
        """
        found = []
        for rank, counts in self.counts.items():
            for pair in near_misses(counts):
                name, near = sorted(pair, key=counts.__getitem__)
                ours, theirs = self._higher_taxa[rank, name], self._higher_taxa[rank, near]
                are_in_different_taxa = ours and theirs and not ours & theirs
                are_listed = checklist and all(checklist.look_up(rank, one) for one in pair)
                if not (are_in_different_taxa or are_listed):
                    found.append(
                        NearMiss(
                            rank=rank,
                            name=name,
                            photos=counts[name],
                            near=near,
                            near_photos=counts[near],
                        )
                    )
        return found

    def absent_from(self, checklist: Checklist) -> dict[str, list[str]]:
        """Each name that the checklist lacks, with the checklist's names one letter from it."""
        ranks = [rank for rank in RANKS if checklist.lists_valid_names and checklist.has_rank(rank)]
        return {
            name: checklist.near(rank, name)
            for rank in ranks
            for name in sorted(self.counts.get(rank, ()))
            if not checklist.look_up(rank, name)
        }
