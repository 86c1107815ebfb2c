"""A pseudo-random but fixed order of clusters, for asking about them or splitting them.

The order depends on the clusters' names. An anonymous bundle hides those, so each anonymous name
encodes its position in the order, and the splits stay the same.
"""

import re
from collections.abc import Iterable
from functools import partial

from ..core import digest

_ANONYMOUS_NAME = re.compile(r"hidden (\d{9})-(\d{9})")


def shuffle_key(name: str, seed: int | None = None) -> str:
    """The sort key that puts a cluster or a specimen in its shuffled position."""
    if anonymous := _ANONYMOUS_NAME.fullmatch(name):
        return anonymous[1 if seed is None else 2]
    return digest(name if seed is None else [seed, name])


def anonymous_names(names: Iterable[str], seed: int) -> dict[str, str]:
    """An anonymous name for each name, which sorts as the real one does, with this seed or none."""
    plain = sorted(set(names), key=shuffle_key)
    seeded = {
        name: at for at, name in enumerate(sorted(plain, key=partial(shuffle_key, seed=seed)))
    }
    return {name: f"hidden {at:09}-{seeded[name]:09}" for at, name in enumerate(plain)}
