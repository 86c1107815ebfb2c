"""Choose an ablation's cells: every combination of levels, or a fraction of them."""

from itertools import product
from math import prod

Factors = dict[str, list[str]]
"""The levels of each factor, by its name."""
Cell = dict[str, str]
"""One level of each factor."""

FEWEST_FOR_A_FRACTION = 4
"""With fewer two-level factors, any fraction would confuse a main effect with an interaction."""


def cells_of(factors: Factors, *, fraction: bool = False) -> list[Cell]:
    """List the cells, beginning with that of all the first levels.

    A fraction has resolution IV in the two-level factors, so no main effect is confused with an
    interaction of two. Each of its rows is crossed with every level of the other factors.
    """
    two_level = factors_in_a_fraction(factors) if fraction else []
    whole = [name for name in factors if name not in two_level]
    places = [
        dict(zip([*two_level, *whole], (*row, *others), strict=True))
        for row in _fraction(len(two_level))
        for others in product(*(range(len(factors[name])) for name in whole))
    ]
    places.sort(key=lambda place: [place[name] for name in factors])
    return [{name: factors[name][place[name]] for name in factors} for place in places]


def count_cells(factors: Factors, *, fraction: bool = False) -> int:
    two_level = factors_in_a_fraction(factors) if fraction else []
    others = prod(len(levels) for name, levels in factors.items() if name not in two_level)
    return len(_fraction(len(two_level))) * others


def factors_in_a_fraction(factors: Factors) -> list[str]:
    """Name the factors that a fraction applies to. Each backend keeps all the cells."""
    names = [name for name, levels in factors.items() if len(levels) == 2 and name != "backend"]
    return names if len(names) >= FEWEST_FOR_A_FRACTION else []


def _fraction(factors: int) -> list[tuple[int, ...]]:
    """Give each row of the fraction as 0 for a first level and 1 for a second."""
    if not factors:
        return [()]
    import pydoe

    design = pydoe.fracfact_by_res(factors, 4)
    # Swapping a factor's two levels keeps the resolution, so the first row can be all first levels.
    return [tuple(map(int, row != design[0])) for row in design]
