"""The ranks that are asked for, their order, and what the ending of a name says of its rank."""

import re

RANKS = ("order", "family", "genus", "species")
"""From the coarsest to the finest."""
GROUPING_RANKS = ("order", "family")
"""Those whose names cannot be read off a binomial. They tell homonyms apart."""
ANY_RANK = "|".join(RANKS)
"""For regular expressions."""
_ENDINGS = {
    "superfamily": ("oidea",),
    "family": ("idae", "aceae"),
    "subfamily": ("inae",),
    "tribe": ("ini",),
    "order": ("ptera", "odea", "ales", "iformes"),
}
# Many genera end like this too, so these only show that a word is Latin.
_LOOSE_ORDER_ENDINGS = ("ata", "poda", "ura", "vora", "dactyla", "entia")


def ranks_above(rank: str) -> tuple[str, ...]:
    """The coarser ranks, from the coarsest."""
    return RANKS[: RANKS.index(rank)]


def rank_suggested_by(name: str) -> str | None:
    """The rank that a name's form points to, or None if it may well be a genus.

    An order is only a hint: Spodoptera is a genus, and Araneae an order.
    """
    if re.match(r"\S+ (\(\w+\) )?[a-z]", name):
        return "species"
    first_word = name.partition(" ")[0].lower()
    return next((rank for rank, ends in _ENDINGS.items() if first_word.endswith(ends)), None)


def ends_like(name: str, rank: str) -> bool:
    """Whether a name has an ending that names of this rank often have."""
    loose = _LOOSE_ORDER_ENDINGS if rank == "order" else ()
    return name.lower().endswith(_ENDINGS[rank] + loose)


def ending_pattern(rank: str) -> str:
    """The same endings, without the loose ones, for regular expressions."""
    return f"(?:{'|'.join(_ENDINGS[rank])})"
