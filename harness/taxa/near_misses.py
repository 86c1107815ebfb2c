"""Find names that are probably one name, spelt in two ways."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations

_SHORTEST_WORD = 5
"""Shorter names, such as Bos and Boa, too often differ by one letter without being typos."""


def near_misses(names: Iterable[str]) -> list[tuple[str, str]]:
    """The pairs of names that differ by one edit or transposition, after their first letter."""
    # Two such names are the same once each has lost at most one letter.
    alike = defaultdict(set)
    for name in names:
        for at in range(1, len(name) + 1):
            alike[name[:at] + name[at + 1 :]].add(name)
    pairs = {pair for group in alike.values() for pair in combinations(sorted(group), 2)}
    return sorted(pair for pair in pairs if _is_a_typo(*pair))


def _is_a_typo(first: str, second: str) -> bool:
    from rapidfuzz.distance import OSA, Prefix

    if any(map(str.isdigit, first + second)):  # Morphospecies are numbered.
        return False
    if OSA.distance(first, second) > 1:
        return False
    at = Prefix.similarity(first, second)
    longer = max(first, second, key=len)
    edited_word = longer[:at].rpartition(" ")[2] + longer[at:].partition(" ")[0]
    return len(edited_word) >= _SHORTEST_WORD
