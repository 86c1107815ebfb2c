"""Find names that are probably one name, spelt in two ways."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations, takewhile

_SHORTEST_WORD = 5
"""Shorter ones, such as Bos and Boa, differ by a letter too often."""


def near_misses(names: Iterable[str]) -> list[tuple[str, str]]:
    """The pairs that differ by one letter, or by two that are swapped, after the first."""
    # Two such names are the same once each has lost at most one letter.
    alike = defaultdict(set)
    for name in names:
        for at in range(1, len(name) + 1):
            alike[name[:at] + name[at + 1 :]].add(name)
    pairs = {pair for group in alike.values() for pair in combinations(sorted(group), 2)}
    return sorted(pair for pair in pairs if _is_a_slip(*pair))


def _is_a_slip(first: str, second: str) -> bool:
    if any(map(str.isdigit, first + second)):  # Morphospecies are numbered.
        return False
    at = sum(takewhile(bool, map(str.__eq__, first, second)))
    a, b = first[at:], second[at:]
    is_swap = a[:2] == b[1::-1] and a[2:] == b[2:]
    if not (a[1:] == b[1:] or a == b[1:] or a[1:] == b or is_swap):
        return False
    word = first[:at].rpartition(" ")[2] + max(a, b, key=len).partition(" ")[0]
    return len(word) >= _SHORTEST_WORD
