"""The ranks that are asked for, their order, and what the ending of a name says of its rank."""

import re

from .vocabulary import words_of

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
"""Orders of animals that their endings do not give away: Spodoptera is a genus."""
_ABOVE_ORDER = words_of(
    """
    acari actinopterygii amphibia animalia annelida arachnida arthropoda aves bivalvia bryophyta
    chilopoda chordata collembola crustacea diplopoda fungi gastropoda hexapoda insecta mammalia
    mollusca myriapoda nematoda pisces plantae reptilia
    """
)
_GENERA = words_of("emydoidea leptostales pimephales ranoidea")
"""Those that end as higher names do."""
_ALL_RANKS = ("class", "order", "superfamily", "family", "subfamily", "tribe", "genus", "species")


def ranks_above(rank: str) -> tuple[str, ...]:
    """The coarser ranks, from the coarsest."""
    return RANKS[: RANKS.index(rank)]


def rank_called(word: str) -> str | None:
    """The rank that a word such as "Genus", "fam." or "sp." stands for, if it is one of RANKS."""
    start = word.lower().removesuffix(".").removeprefix("notho")
    return next((rank for rank in RANKS if len(start) > 1 and rank.startswith(start)), None)


def is_coarser(rank: str | None, than: str) -> bool:
    """Whether the first is a rank above the second."""
    return rank in _ALL_RANKS[: _ALL_RANKS.index(than)]


def rank_suggested_by(name: str) -> str | None:
    """The rank that a name's form points to, or None if it may well be a genus."""
    if re.match(r"\S+ (\(\w+\) )?(× ?)?[a-z]", name):
        return "species"
    if (first_word := name.partition(" ")[0].lower()) in _ORDERS:
        return "order"
    if first_word in _ABOVE_ORDER:
        return "class"
    if first_word in _GENERA:
        return None
    return next((rank for rank, ends in _ENDINGS.items() if first_word.endswith(ends)), None)


def ends_like(name: str, rank: str) -> bool:
    """Whether a name has an ending that names of this rank often have."""
    is_loose = rank == "order" and name.lower().endswith(_LOOSE_ORDER_ENDINGS)
    return is_loose or rank_suggested_by(name) == rank


def ending_pattern(rank: str) -> str:
    """The same endings, without the loose ones, for regular expressions."""
    return f"(?:{'|'.join(_ENDINGS[rank])})"
