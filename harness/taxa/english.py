"""Tell a scientific name from two English words, by their endings and how common they are."""

import re
from collections.abc import Mapping
from functools import cache, lru_cache

from .vocabulary import (
    BODY_PARTS,
    COMMON_NAME_WORDS,
    FIELD_NOTES,
    FUNCTION_WORDS,
    LATIN_LOOKING_NAMES,
    PLACES,
    WORDS_THAT_ARE_GENERA,
)

# Counts in the word list, which was made from 1.6 billion words.
_EVERYDAY, _COMMON, _VERY_COMMON = 500, 5_000, 15_000
_LATIN_ENDING = re.compile(r"(?:[ai]|ae|[aeiu]s|um|[ae]ns|[aeiouyn]x|[eo]ps|ys|color)$")
_POSSIBLE_ENDING = re.compile(r"(?:[eou]|[eoy]n|[aeou]r|os)$")
_FOREIGN_TO_LATIN = re.compile(r"w|zz|ee|oo|ck|sh|gh|[a-z]{3}(?:ed|ing|ies)$")
_ENGLISH_ENDING = re.compile(r"[a-z]{3}(?:ed|ing|ish|ful|less|ly|ous|bird|fly)$")
_LATIN_IN_ENGLISH = {"major", "minor", "minus", "media", "medium", "maximum", "minimum", "album"}


def latin_score(genus: str, epithet: str) -> int:
    """A score from -6 to 4 for how much two words look like a binomial.

    Apis mellifera scores 4, Boa constrictor 1, and King cobra less than 0.
    """
    if genus.lower() == epithet and _count(epithet) < _COMMON:
        return max(2 * word_latin_score(epithet), 2)
    return -6 if is_common_name(epithet) else _genus_latin_score(genus) + word_latin_score(epithet)


def _genus_latin_score(word: str) -> int:
    if word in WORDS_THAT_ARE_GENERA and word.lower() not in FUNCTION_WORDS:
        return 1
    if word.lower() in BODY_PARTS:
        return -4
    return -2 if word.lower() in PLACES else word_latin_score(word.lower())


@lru_cache(maxsize=65_536)
def word_latin_score(word: str) -> int:
    """Score how Latin a word looks, from -3 to 2.

    A word scores 2 if it is not English and has a Latin ending.
    """
    if word in _LATIN_IN_ENGLISH:
        return 1
    if word in FUNCTION_WORDS or is_common_name(word):
        return -3
    if _LATIN_ENDING.search(word) and not _count(word):
        return -1 if _is_plural_of_english(word) else 2
    rarity = _rarity(word)
    if _FOREIGN_TO_LATIN.search(word) or _is_plural_of_english(word):
        return rarity - 1
    if _LATIN_ENDING.search(word):
        return rarity + 1
    return rarity if has_latin_ending(word) else rarity - 1


def _rarity(word: str) -> int:
    """From -2 for a very common English word, up to 1 for a word that English lacks."""
    count = _count(word)
    if count >= _VERY_COMMON:
        return -2
    if count >= _EVERYDAY:
        return -1
    if count:
        return 0
    return -1 if _is_compound(word) else 1


def could_be_genus(word: str) -> bool:
    """Whether a word is so unlike English that any word after it may be taken for an epithet."""
    return word in WORDS_THAT_ARE_GENERA or _genus_latin_score(word) >= 1


def is_surely_genus(word: str) -> bool:
    """Whether a word that stands by itself is a genus, and not an animal's common name."""
    if word in WORDS_THAT_ARE_GENERA:
        return True
    is_latin = has_latin_ending(word) and not word.endswith("u")
    return could_be_genus(word) and is_latin and not is_english_name(word)


def is_english_name(word: str) -> bool:
    """Whether a word is surely English, as badger and impala are."""
    return is_everyday_word(word) or is_common_name(word) or word.title() in LATIN_LOOKING_NAMES


def could_be_epithet(word: str) -> bool:
    """Whether a word that stands after a real genus is its epithet, and not a remark.

    Short English words often are epithets, as in Tethea or and Zodarion van.
    """
    if word in FIELD_NOTES or is_common_name(word):
        return False
    if len(word) <= 3:
        return True
    return word not in FUNCTION_WORDS and (has_latin_ending(word) or _count(word) < _COMMON)


def is_remark(word: str) -> bool:
    """Whether a word that stands alone for a species is a note, such as "faded", "bad" or "tbc"."""
    if not re.search("[aeiouy]", word) or word in ("no", "yes", "bad", "ad"):
        return True
    return bool(_ENGLISH_ENDING.search(word) and _count(word))


def has_latin_ending(word: str) -> bool:
    """Whether a word ends as a Latin or Greek one may. Many English words do."""
    return bool(_LATIN_ENDING.search(word) or _POSSIBLE_ENDING.search(word))


def is_spelt_as_english(word: str) -> bool:
    """Whether a word has a sequence of letters that is rare in Latin, as "shrikebill" does."""
    return bool(_FOREIGN_TO_LATIN.search(word))


def is_common_name(word: str) -> bool:
    """Whether a word is a usual part of organisms' English names."""
    word = word.lower()
    return word in COMMON_NAME_WORDS or word.removesuffix("s") in COMMON_NAME_WORDS


def is_everyday_word(word: str) -> bool:
    """Whether any reader of English would know a word."""
    return _count(word.lower()) >= _EVERYDAY


def _is_plural_of_english(word: str) -> bool:
    return word.endswith("es") and (_count(word[:-1]) >= _EVERYDAY or _is_compound(word[:-1]))


def _is_compound(word: str) -> bool:
    """Whether a word joins English words, as common names often do: daggerwing, white-fronted."""
    if "-" in word:
        return all(_count(part) for part in word.split("-"))
    cuts = range(3, min(len(word), 14) - 2) if len(word) > 6 else ()
    return any(min(_count(word[:at]), _count(word[at:])) >= _EVERYDAY * 3 for at in cuts)


def _count(word: str) -> int:
    return _word_counts().get(word, 0)


@cache
def _word_counts() -> Mapping[str, int]:
    """How often each English word occurs, by pyspellchecker's word list."""
    from spellchecker import SpellChecker

    return SpellChecker().word_frequency.dictionary
