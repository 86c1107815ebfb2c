"""The ranks that are asked for, their order, and what the ending of a name says of its rank."""

import re
from collections.abc import Iterable
from functools import cache

from .vocabulary import words_of

Ranks = tuple[str, ...]
"""Names of ranks, from the coarsest to the finest."""

RANKS: Ranks = ("order", "family", "genus", "species")
"""The default ranks, which are asked for unless a task chooses others."""
HIGHER_RANKS: Ranks = ("kingdom", "phylum", "class")
OPTIONAL_RANKS: Ranks = ("subfamily", "tribe")
"""The ranks that many taxa do not have."""
ALL_RANKS: Ranks = (*HIGHER_RANKS, "order", "family", *OPTIONAL_RANKS, "genus", "species")
"""The ranks that a task may choose."""
GROUPING_RANKS = ("order", "family")
"""The default ranks that a binomial does not give. They tell homonyms apart."""
ANY_RANK = "|".join(RANKS)
"""A regular expression for any of the default ranks."""
_ENDINGS = {
    "superfamily": ("oidea",),
    "family": ("idae", "aceae"),
    "subfamily": ("inae",),
    "tribe": ("ini",),
    "order": ("ales", "iformes"),
}
# Many genera end like this too, so these only show that a word is Latin.
_LOOSE_ORDER_ENDINGS = ("ptera", "odea", "ata", "poda", "ura", "vora", "dactyla", "entia")
_ORDERS = words_of(
    """
    archaeognatha blattodea coleoptera dermaptera dictyoptera diptera embioptera ephemeroptera
    hemiptera heteroptera homoptera hymenoptera isoptera lepidoptera mantodea mecoptera megaloptera
    neuroptera odonata orthoptera phasmatodea phasmida phthiraptera plecoptera psocodea psocoptera
    raphidioptera siphonaptera strepsiptera thysanoptera trichoptera zoraptera zygentoma
    amphipoda araneae decapoda isopoda ixodida opiliones pseudoscorpiones scorpiones solifugae
    anura artiodactyla carnivora caudata chiroptera crocodylia eulipotyphla lagomorpha
    perissodactyla primates rodentia squamata testudines
    """
)
"""Orders of animals, listed because an ending is not enough: Spodoptera is a genus."""
_KINGDOMS = words_of("animalia fungi plantae")
_PHYLA = words_of("annelida arthropoda bryophyta chordata mollusca nematoda")
_CLASSES = words_of(
    """
    actinopterygii amphibia arachnida aves bivalvia chilopoda collembola diplopoda gastropoda
    insecta mammalia reptilia
    """
)
_ABOVE_ORDER = _KINGDOMS | _PHYLA | _CLASSES | words_of("acari crustacea hexapoda myriapoda pisces")
_GENERA = words_of("emydoidea leptostales pimephales ranoidea")
"""Genera that end as the names of higher ranks do."""
_NESTING = (*HIGHER_RANKS, "order", "superfamily", "family", *OPTIONAL_RANKS, "genus", "species")


def ranks_among(names: Iterable[str]) -> Ranks:
    """The names that are ranks, from the coarsest to the finest."""
    given = set(names)
    return tuple(rank for rank in ALL_RANKS if rank in given)


@cache
def with_default_ranks(ranks: Ranks) -> Ranks:
    """Add the four default ranks, which are always parsed since a species needs its genus."""
    return ranks_among([*ranks, *RANKS])


@cache
def ranks_above(rank: str, among: Ranks = RANKS) -> Ranks:
    """The coarser ranks, from the coarsest."""
    return tuple(other for other in among if is_coarser(other, rank))


def rank_called(word: str) -> str | None:
    """The rank that a word such as "Genus", "fam." or "sp." stands for, if it is one of RANKS."""
    start = word.lower().removesuffix(".").removeprefix("notho")
    return next((rank for rank in RANKS if len(start) > 1 and rank.startswith(start)), None)


def is_coarser(rank: str | None, than: str) -> bool:
    """Whether the first is a rank above the second."""
    return rank in _NESTING[: _NESTING.index(than)]


def rank_suggested_by(name: str) -> str | None:
    """The rank that a name's form points to, or None if it may well be a genus.

    Anything above an order counts as a class here. `exact_rank_of` tells those apart.
    """
    if re.match(r"\S+ (\(\w+\) )?(× ?)?[a-z]", name):
        return "species"
    if (first_word := name.partition(" ")[0].lower()) in _ORDERS:
        return "order"
    if first_word in _ABOVE_ORDER:
        return "class"
    if first_word in _GENERA:
        return None
    return next((rank for rank, ends in _ENDINGS.items() if first_word.endswith(ends)), None)


def exact_rank_of(name: str) -> str | None:
    """The rank that one word's form points to, or None if it may well be a genus."""
    word = name.lower()
    if word in _KINGDOMS:
        return "kingdom"
    if word in _PHYLA or word.endswith(("ophyta", "mycota")):
        return "phylum"
    if word in _CLASSES or word.endswith(("opsida", "mycetes", "phyceae")):
        return "class"
    return "other" if word in _ABOVE_ORDER else rank_suggested_by(name)


def ends_like(name: str, rank: str) -> bool:
    """Whether a name has an ending that names of this rank often have."""
    is_loose = rank == "order" and name.lower().endswith(_LOOSE_ORDER_ENDINGS)
    return is_loose or rank_suggested_by(name) == rank


def ending_pattern(rank: str) -> str:
    """A regular expression for the standard endings of names at this rank."""
    return f"(?:{'|'.join(_ENDINGS[rank])})"
