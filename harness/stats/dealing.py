"""Put clusters in an order that is arbitrary but fixed, to deal them into halves or folds.

The order follows from their names. An anonymous bundle hides those, so each stand-in for a name
spells out its places in the order, and the same numbers come out.
"""

import re
from collections.abc import Iterable
from functools import partial

from ..core import digest

_STAND_IN = re.compile(r"hidden (\d{9})-(\d{9})")


def dealing_key(name: str, seed: int | None = None) -> str:
    """The key that sorts a cluster or a specimen into its place."""
    if stand_in := _STAND_IN.fullmatch(name):
        return stand_in[1 if seed is None else 2]
    return digest(name if seed is None else [seed, name])


def stand_ins(names: Iterable[str], seed: int) -> dict[str, str]:
    """For each name, one that tells nothing of it and is dealt alike, with this seed or none."""
    plain = sorted(set(names), key=dealing_key)
    seeded = {
        name: at for at, name in enumerate(sorted(plain, key=partial(dealing_key, seed=seed)))
    }
    return {name: f"hidden {at:09}-{seeded[name]:09}" for at, name in enumerate(plain)}
