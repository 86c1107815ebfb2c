"""Read the name at one rank from a phrase such as "*D. plexippus* (L., 1758), the monarch"."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from ..core import Field
from .ranks import ANY_RANK, GROUPING_RANKS, ends_like
from .vocabulary import (
    AUTHOR_PARTICLES,
    COMMON_NAME_WORDS,
    FUNCTION_WORDS,
    HEDGE,
    LATIN_EPITHET,
    LATIN_GENUS,
    UNKNOWN,
)

ABSTAINED = Field("abstained")
INVALID = Field("invalid")

_LONGEST_PHRASE = 400
_DECORATION = str.maketrans(dict.fromkeys('*`"“”†') | {"_": " ", "’": "'", "‘": "'"})
_BRACKETED = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_REMARK = re.compile(r"\s+-+\s+|\s*[—–,;:=|]\s*|(?<=[^\W\d]{4})\.\s+")
_ALTERNATIVE = re.compile(r"/|(?i:\b(?:or|vs|versus)\b|\s[x×]\s)|^\w+ and [A-Z]")
_OFFERS_ANOTHER = re.compile(r"[,;(]\s*or\s+(?!.*\bname\b)", re.IGNORECASE)
_WORD = re.compile(r"(?:[^\W\d]-)?[^\W\d]{2,}(?:-[^\W\d]+)?")
_ABBREVIATED_GENUS = re.compile(r"([A-Za-z]{1,3})\.\s*(?=[^\W\d])|([A-Z]) (?=[a-z]{3})")
_QUALIFIER = re.compile(r"\bcf\b\.?\s*", re.IGNORECASE)
_RANK_WORD = re.compile(rf"(?:the )?(?:{ANY_RANK}) (?=\S)", re.IGNORECASE)
_ANGLED_NAME = re.compile(r"<([A-Z][a-z]+(?: [a-z]+)?)>")


class Reading(NamedTuple):
    """A name as it was read. A species is "Genus epithet", "G. epithet" or a bare epithet."""

    field: Field
    exact: bool = True
    """False when a sentence runs on from the name, as it does in an explanation."""


_UNREAD = Reading(INVALID, exact=False)


@lru_cache(maxsize=65_536)
def read_name(phrase: str, rank: str, genus: str | None = None) -> Reading:
    """Read the name at a rank from a phrase. `genus` tells a binomial from a common name by it."""
    text = _undecorated(phrase[:_LONGEST_PHRASE])
    if re.fullmatch(r"[-–—?]+", text):
        return Reading(ABSTAINED)
    head, *remarks = _REMARK.split(_BRACKETED.sub(" ", text).strip())
    asides = [*_BRACKETED.findall(text), *remarks[:1]]
    if rank == "species" and head == genus:  # No epithet; a tautonym's would be in lower case.
        return Reading(ABSTAINED if any(map(says_unknown, asides)) else INVALID)
    main = _read(head, rank)
    if main.field == ABSTAINED:
        return main
    if _OFFERS_ANOTHER.search(text) or _lists_another(main.field, head, text, rank):
        return Reading(INVALID)
    in_genus, english = _is_in_genus(main.field, genus), _is_english(main.field)
    plausible = main.exact and main.field.value is not None and not english
    if (in_genus and not english) or (plausible and not genus and is_latin(main.field.value, rank)):
        return main
    # A common name may stand first: "Beetles (Coleoptera)", "Monarch - Danaus plexippus".
    for aside in asides:
        other = _read(_REMARK.split(aside)[0], rank)
        if not head or _is_scientific(other, aside, rank, main.field, genus, strict=plausible):
            return other
    return _UNREAD if rank == "species" and english and not in_genus else main


def says_unknown(phrase: str) -> bool:
    """Whether a phrase is some wording of Unknown."""
    return bool(UNKNOWN.match(_without_hedges(_undecorated(phrase))))


def looks_like_binomial(genus: str, epithet: str, *, italic: bool = False) -> bool:
    """Tell "Apis mellifera" from "Honey bee" by its endings; italics vouch for an odd one."""
    if {genus.lower(), epithet} & (FUNCTION_WORDS | COMMON_NAME_WORDS):
        return False
    latin = bool(LATIN_GENUS.fullmatch(genus)), bool(LATIN_EPITHET.fullmatch(epithet))
    return any(latin) if italic else all(latin)


def _undecorated(phrase: str) -> str:
    text = _ANGLED_NAME.sub(r"\1", unicodedata.normalize("NFKC", phrase)).translate(_DECORATION)
    visible = (c for c in text if c.isspace() or unicodedata.category(c) not in ("Cc", "Cf", "So"))
    return " ".join("".join(visible).split()).strip("' ")


def _without_hedges(text: str) -> str:
    while not UNKNOWN.match(text) and (hedge := _RANK_WORD.match(text) or HEDGE.match(text)):
        text = text[hedge.end() :]
    return text


def _read(phrase: str, rank: str) -> Reading:
    text = _without_hedges(phrase.strip(" ?~").replace("?", " "))
    if UNKNOWN.match(text):
        return Reading(ABSTAINED, exact=len(text.split()) <= 6)
    if _ALTERNATIVE.search(text):
        return Reading(INVALID, exact=len(text.split()) <= 6)
    if rank == "species":
        return _read_species(_QUALIFIER.sub("", text))
    first, *rest = _split(text) or [""]
    if not _is_name(first):
        return _UNREAD
    exact = _is_authority(rest) or bool(UNKNOWN.match(rest[0])) or rest == [rank]
    if rank == "genus" and len(rest) == 1 and _is_name(rest[0]):
        exact = True  # The whole binomial on the genus line.
    if any(word.lower() in COMMON_NAME_WORDS for word in rest[:2]) and not is_latin(first, rank):
        return _UNREAD
    if not exact and not is_latin(first, rank):
        return _UNREAD
    return Reading(Field("answered", _plain(first).capitalize()), exact)


def _read_species(text: str) -> Reading:
    genus = ""
    if abbreviated := _ABBREVIATED_GENUS.match(text):
        genus, text = f"{abbreviated[1] or abbreviated[2]}.", text[abbreviated.end() :]
    words = _split(text)
    if not genus and len(words) > 1 and _is_name(words[0]):
        if UNKNOWN.match(" ".join(words[1:])) or words[1:] == ["species"]:
            return Reading(ABSTAINED)
        is_epithet = words[0].islower() and not words[1].islower()
        if _is_name(words[1]) and not is_epithet and words[1] not in AUTHOR_PARTICLES:
            genus = words.pop(0)
    if words and UNKNOWN.match(" ".join(words)):
        return Reading(ABSTAINED)
    if not words or not _is_name(words[0]):
        return _UNREAD
    epithet, *rest = words
    if genus and rest and _is_name(rest[0]) and not _is_english_word(rest[0]):
        rest = rest[1:]  # A subspecies.
    sure = genus.endswith(".") or looks_like_binomial(genus, epithet)
    if not sure and any(_is_english_word(word) for word in rest[:2]):
        return _UNREAD
    exact = _is_authority(rest)
    if not exact and not genus and not epithet.islower():
        return _UNREAD
    name = f"{_plain(genus).capitalize()} {_plain(epithet).lower()}".strip()
    return Reading(Field("answered", name), exact)


def _lists_another(first: Field, head: str, text: str, rank: str) -> bool:
    """Whether a comma leads on to a rival name, as in "Erebidae, Noctuidae"."""
    if first.value is None or not text.startswith(f"{head},") or not is_latin(first.value, rank):
        return False
    following = text[len(head) + 1 :]
    second = _read(_REMARK.split(following)[0], rank).field
    if second in (first, ABSTAINED, INVALID) or re.search(r"\d{4}", following):
        return False
    return second.value in following and is_latin(second.value, rank)


def _split(text: str) -> list[str]:
    return [word.strip(".!'") for word in text.split() if word.strip(".!'")]


def _plain(word: str) -> str:
    """The codes of nomenclature allow no accents."""
    return "".join(c for c in unicodedata.normalize("NFD", word) if not unicodedata.combining(c))


def _is_name(word: str) -> bool:
    return bool(_WORD.fullmatch(word)) and word.lower() not in FUNCTION_WORDS


def _is_authority(words: list[str]) -> bool:
    return all(not word.islower() or word in AUTHOR_PARTICLES for word in words)


def _is_english_word(word: str) -> bool:
    word = word.lower()
    return word in COMMON_NAME_WORDS or word.removesuffix("s") in COMMON_NAME_WORDS


def _is_english(field: Field) -> bool:
    return field.value is not None and any(map(_is_english_word, field.value.split()))


def is_latin(name: str, rank: str) -> bool:
    """Whether a name looks scientific at this rank, by its endings."""
    if rank in GROUPING_RANKS:
        return ends_like(name, rank)
    if rank == "genus":
        return bool(LATIN_GENUS.fullmatch(name)) and not _is_english_word(name)
    genus, _, epithet = name.rpartition(" ")
    if genus.endswith("."):
        return True
    return looks_like_binomial(genus, epithet)


def _is_in_genus(species: Field, genus: str | None) -> bool:
    return bool(genus and species.value and species.value.startswith(f"{genus} "))


def _is_scientific(
    reading: Reading, aside: str, rank: str, rival: Field, genus: str | None, *, strict: bool
) -> bool:
    """Whether an aside holds the name, rather than an author, a common name or a comment."""
    name = reading.field.value
    if name is None or not reading.exact or name not in aside or _is_english(reading.field):
        return False
    if rank == "species":
        first, _, epithet = name.rpartition(" ")
        if first.endswith(".") or _is_in_genus(reading.field, genus):
            return True
        has_latin_rival = strict and is_latin(rival.value, rank)
        if not first or has_latin_rival:
            return False
        return looks_like_binomial(first, epithet, italic=not strict)
    if rank == "genus" and strict and not rival.value.endswith("s"):
        return False  # A subgenus. Only a plural is taken for a common name.
    return is_latin(name, rank) and not re.search(r"\d{4}", aside)
