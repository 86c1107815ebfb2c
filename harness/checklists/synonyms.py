"""Resolve synonyms against a checklist, wherever its entries are kept."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from ..taxa.domestic import makes_domestic_form_wild
from ..taxa.ranks import GROUPING_RANKS, RANKS, ranks_above


class NameUsage(NamedTuple):
    """One taxon that a name has been used for."""

    accepted: str
    order: str
    family: str
    misspelt: bool = False


class Resolved(NamedTuple):
    """A lineage after its synonyms have been replaced."""

    names: dict[str, Any]
    changes: tuple[str, ...]
    absent: tuple[str, ...]
    """The ranks whose names the checklist lacks."""
    ambiguous: tuple[str, ...]
    """The names that were left as they are, because they could mean several taxa."""
    contradicts: bool
    """True if the lineage's ranks disagree with each other or with the checklist."""


LookUp = Callable[[str, str], list[NameUsage]]
"""From a rank and a name to its usages."""


def resolve(
    given: dict[str, str | None],
    look_up: LookUp,
    *,
    lists_valid_names: bool,
    correct: Callable[[str, str], str | None] | None = None,
) -> Resolved:
    """Replace each name by its accepted name. `correct` may respell a name that is not listed."""
    names, absent, ambiguous = dict(given), [], []
    chosen: dict[str, NameUsage] = {}
    for rank in (rank for rank in RANKS if given[rank]):
        name = str(given[rank])
        usages = [usage for usage in look_up(rank, name) if correct or not usage.misspelt]
        if not usages and correct and (corrected := correct(rank, name)):
            usages = look_up(rank, corrected)
        if not usages:
            absent.append(rank)
        elif (usage := _pick(name, usages, names)) and (
            lists_valid_names or not _is_of_another_family(name, usage, rank, names)
        ):
            names[rank] = name if makes_domestic_form_wild(name, usage.accepted) else usage.accepted
            chosen[rank] = usage
        else:
            ambiguous.append(name)
    old, new = given["species"], names["species"]
    if old and new and "species" in chosen and given["genus"] == old.split()[0]:
        names["genus"] = new.split()[0]  # A species settles its genus.
    elif old and names["genus"] and given["genus"] == old.split()[0] and "species" in absent:
        names["species"] = f"{names['genus']} {old.split()[1]}"
    changes = tuple(
        f"{given[rank]} -> {names[rank]}" for rank in RANKS if names[rank] != given[rank]
    )
    return Resolved(names, changes, tuple(absent), tuple(ambiguous), _contradicts(names, chosen))


def _pick(name: str, usages: list[NameUsage], lineage: dict[str, str | None]) -> NameUsage | None:
    """Choose among a name's usages, or return None if the name stays ambiguous.

    Homonyms are told apart by family, and then by order. Among those that remain, a usage in which
    the name is itself accepted wins.
    """
    for fitting in (
        [usage for usage in usages if usage.family and usage.family == lineage["family"]],
        [usage for usage in usages if usage.order and usage.order == lineage["order"]],
        usages,
    ):
        if not fitting:
            continue
        if valid := [usage for usage in fitting if usage.accepted == name]:
            return valid[0]
        return fitting[0] if len({usage.accepted for usage in fitting}) == 1 else None
    return None


def _is_of_another_family(
    name: str, usage: NameUsage, rank: str, lineage: dict[str, str | None]
) -> bool:
    """Whether a synonym belongs to a different family than the lineage gives.

    The same name may be valid in the lineage's family, which a table of synonyms would not show.
    """
    elsewhere = lineage["family"] and usage.family not in ("", lineage["family"])
    return bool(elsewhere) and rank not in GROUPING_RANKS and usage.accepted != name


def _contradicts(names: dict[str, str | None], chosen: dict[str, NameUsage]) -> bool:
    if names["genus"] and names["species"] and names["species"].split()[0] != names["genus"]:
        return True
    return any(
        names[above] and getattr(usage, above) not in ("", names[above])
        for rank, usage in chosen.items()
        for above in ranks_above(rank)
        if above in GROUPING_RANKS
    )


def unambiguous_correction(candidates: Collection[str], rank: str, look_up: LookUp) -> str | None:
    """Return one of the near spellings if all lead to the same accepted name, and else None."""
    meanings = {usage.accepted for name in candidates for usage in look_up(rank, name)}
    return min(candidates) if len(meanings) == 1 else None
