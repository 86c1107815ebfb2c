"""Read a species from words that hold one name, such as "Salix alba L. var. vitellina"."""

import re
from typing import NamedTuple

from ..core import ABSTAINED, INVALID, Field
from .domestic import domestic_form
from .english import (
    could_be_epithet,
    could_be_genus,
    has_latin_ending,
    is_common_name,
    is_everyday_word,
    is_remark,
    latin_score,
    word_latin_score,
)
from .ranks import rank_suggested_by
from .spelling import HYBRID_SIGN
from .vocabulary import (
    AGGREGATE,
    AUTHOR_PARTICLES,
    BELOW_SPECIES,
    FUNCTION_WORDS,
    OPEN_NAME,
    UNKNOWN,
    WORDS_THAT_ARE_EPITHETS,
)

NAME_WORD = re.compile(r"(?=..)[A-Za-z]+(?:-[A-Za-z]+)*")
CODE = re.compile(r"\D*\d|[A-Za-z]*[a-z][A-Z]|(?i:bold)$")
"""The start of an interim name, such as Janzen364, porcusDHJ01 or BOLD:AAV0432."""

_ABBREVIATED_GENUS = re.compile(
    r"([A-Z][a-z]{0,2}|[a-z])\. ?(?=[A-Za-z×][A-Za-z' -])|([A-Z]) (?=[a-z]{3})"
)
_ELISION = re.compile(r"^([dlmo])'|(?<=^st)\.(?=-)")
_YEAR = re.compile(r"\b(?:1[789]|20)\d\d\b")
_DATE = re.compile(r"(?=,? \d{4})")
_ALTERNATIVES = {"or", "vs", "versus", "/"}
_LATIN_AUTHORS = {"Linnaeus", "Fabricius"}


class Reading(NamedTuple):
    """A name as it was read. A species is "Genus epithet", "G. epithet" or a bare epithet."""

    field: Field
    exact: bool = True
    """False if a sentence continues after the name, as it does in an explanation."""
    coarser: str = ""
    """The name of a higher rank that was written instead, as in "Geometridae indet."."""
    subspecies: str = ""
    """The epithet of a subspecies, variety or form. A domestic form is read as a species."""


UNREAD = Reading(INVALID, exact=False)


def read_species(text: str, genus: str | None, following: str = "") -> Reading:
    """Read a species from text that has no brackets or remarks.

    `following` is the phrase that the text came from.
    """
    written, words = _split_off_genus(text.lower() if text.isupper() else text, genus)
    coarser = written if written.istitle() and not written.endswith(".") else ""
    if coarser and coarser != genus and not _could_start_a_name(coarser, words):
        return Reading(ABSTAINED) if words and OPEN_NAME.match(words[0]) else UNREAD
    if words[:1] == [HYBRID_SIGN]:
        words = words[1:]
    if not words:
        return Reading(ABSTAINED if rank_suggested_by(coarser) else INVALID, bool(written), coarser)
    epithet, rest = _ELISION.sub(r"\1", words[0]).rstrip(".!"), words[1:]
    is_cited = bool(_YEAR.search(following)) and epithet.islower() and is_authority(rest)
    if _leaves_species_open(written or f"{genus}", words, is_cited, bool(written)):
        return Reading(ABSTAINED, coarser=coarser)
    if "/" in epithet:
        return Reading(INVALID, coarser=coarser)
    if coarser and _is_author(words, following):
        return Reading(INVALID, is_authority(words), coarser)
    if not NAME_WORD.fullmatch(epithet) or _is_of_a_higher_taxon(coarser, epithet):
        return UNREAD
    if not (is_cited or _is_epithet(written, epithet, rest, genus)):
        return UNREAD
    subspecies, rest = _split_off_subspecies(rest)
    if _names_another(rest, bool(subspecies)):
        return Reading(INVALID)
    if not (exact := is_authority(rest)) and not (written or epithet.islower()):
        return UNREAD
    name = f"{written} {epithet.lower()}".strip()
    if subspecies and (form := domestic_form(f"{_in_full(name, genus)} {subspecies}")):
        return Reading(Field("answered", form), exact)
    return Reading(Field("answered", name), exact, subspecies=subspecies)


def _in_full(name: str, genus: str | None) -> str:
    """Expand a species' abbreviated or missing genus to the genus that is given beside it."""
    written, _, epithet = name.rpartition(" ")
    if genus and genus.startswith(written.rstrip(".")):
        return f"{genus} {epithet}"
    return name


def is_authority(words: list[str]) -> bool:
    """Whether the words after a name are only its authors, or a note on its scope."""
    bare = (word.strip(".") for word in words)
    return all(not w.islower() or w in AUTHOR_PARTICLES or AGGREGATE.fullmatch(w) for w in bare)


def _split_off_genus(text: str, genus: str | None) -> tuple[str, list[str]]:
    """Return the genus as written, or an empty string if there is none, and the remaining words."""
    text = text.removeprefix(f"{HYBRID_SIGN} ")
    if (short := _ABBREVIATED_GENUS.match(text)) and not OPEN_NAME.match(text):
        return f"{(short[1] or short[2]).capitalize()}.", text[short.end() :].split()
    first, *rest = text.split() or [""]
    if not NAME_WORD.fullmatch(first := first.rstrip(".!")):
        return "", text.split()
    if first.islower():
        # Under Sus, "scrofa scrofa" is an epithet and its subspecies.
        has_epithet = rest and (rest[0].islower() and not is_authority(rest[:1]))
        is_genus = has_epithet and (genus or first).lower() == first and not UNKNOWN.match(text)
    else:
        is_genus = rest or first == genus or rank_suggested_by(first) in ("order", "family")
    return (first.capitalize(), rest) if is_genus else ("", text.split())


def _could_start_a_name(word: str, following: list[str]) -> bool:
    if could_be_genus(word) or rank_suggested_by(word):
        return True
    epithet = next((other for other in following if other != HYBRID_SIGN), "").rstrip(".!")
    if OPEN_NAME.match(epithet) or CODE.match(epithet) or epithet.startswith("'"):
        return word.lower() not in FUNCTION_WORDS and not is_common_name(word)
    is_latin = word_latin_score(epithet.lower()) == 2 and not is_everyday_word(word)
    return is_latin or latin_score(word, epithet.lower()) >= 0


def _is_of_a_higher_taxon(name: str, epithet: str) -> bool:
    """Whether a name is above genus. A few genera end alike, but a Latin epithet follows them."""
    if rank_suggested_by(name) is None:
        return False
    return name.endswith(("ae", "ptera")) or word_latin_score(epithet.lower()) < 2


def _leaves_species_open(genus: str, words: list[str], is_cited: bool, is_binomial: bool) -> bool:
    """Whether the words in place of an epithet say that there is none, as "sp." and "indet." do."""
    word = words[0]
    if word in WORDS_THAT_ARE_EPITHETS.get(genus, ()) or (is_binomial and word in ("nil", "nan")):
        return False
    if is_cited and word not in ("sp", "spp") and not word.endswith("."):
        return False
    if (word.isdecimal() and not is_binomial) or re.match(r"/|\d+[-.]?[a-z]{5}", word):
        return False
    said = " ".join(words)
    is_informal = word[0] in "'-?" or (len(word.rstrip(".")) == 1 and is_binomial)
    return bool(is_informal or OPEN_NAME.match(said) or UNKNOWN.match(said) or CODE.match(word))


def _is_author(words: list[str], following: str) -> bool:
    """Whether what follows a genus is its author, as in "Noctua Linnaeus, 1758"."""
    first, *rest = words
    if first in ("ex", "et", "in", "de", "von") or first in _LATIN_AUTHORS:
        return True
    if first in AUTHOR_PARTICLES and rest and rest[0] in AUTHOR_PARTICLES:
        return True
    is_dated = any(following.endswith(first, 0, at.start()) for at in _DATE.finditer(following))
    has_coauthor = rest and rest[0] in AUTHOR_PARTICLES
    is_short = first.endswith(".") and len(first) <= 5
    return first[0].isupper() and bool(is_dated or has_coauthor or is_short)


def _is_epithet(written: str, epithet: str, rest: list[str], genus: str | None) -> bool:
    word = epithet.lower()
    if f"{written or genus}".lower() == word or word in WORDS_THAT_ARE_EPITHETS.get(written, ()):
        return True
    if word in FUNCTION_WORDS and not (epithet.islower() and is_authority(rest)):
        return False
    if not written:
        return could_be_epithet(word) and not is_remark(word)
    if not epithet.islower() and word_latin_score(word) < 1:  # Aglais Io, but not Noctua Hubner.
        return written == genus and word.endswith(("o", "on", "es")) and could_be_epithet(word)
    if written == genus or written.endswith("."):
        return could_be_epithet(word)
    # Common names borrow genera: Spined Micrathena, Inornate Pyrausta Moth.
    if doubts := (not epithet.islower()) + any(map(is_common_name, rest[:1])):
        return latin_score(written, word) >= 2 + doubts
    if len(word) <= 3 or has_latin_ending(word) or (could_be_genus(written) and not rest):
        return could_be_epithet(word)
    return could_be_epithet(word) and latin_score(written, word) >= 0


def _split_off_subspecies(words: list[str]) -> tuple[str, list[str]]:
    """Return the third epithet, or an empty string if there is none, and the remaining words.

    A third epithet follows the second directly, or after authors and a word such as "var.".
    """
    for at, word in enumerate(words[:-1]):
        if BELOW_SPECIES.fullmatch(word) and words[at + 1].islower() and is_authority(words[:at]):
            return words[at + 1].rstrip("."), _split_off_subspecies(words[at + 2 :])[1]
    third = words[0].rstrip(".") if words else ""
    if re.fullmatch(r"[a-z-]{4,}(?:/[a-z-]+)*", third) and not is_authority([third]):
        return (third, words[1:]) if could_be_epithet(third) else ("", words)
    return "", words


def _names_another(words: list[str], has_subspecies: bool) -> bool:
    """Whether the words after a species go on to a second: an alternative, or a hybrid's parent."""
    for at, word in enumerate(words):
        following = words[at + 1 : at + 3]
        if word == HYBRID_SIGN:
            return not (has_subspecies and following and following[0].islower())
        if word.rstrip(".") in _ALTERNATIVES or word.startswith("/"):
            return is_authority(words[:at]) or any(other.istitle() for other in following)
        is_pair = len(following) == 2 and following[0].istitle() and following[1].islower()
        if word in ("and", "&") and is_pair and latin_score(*following) >= 2:
            return True
    return False
