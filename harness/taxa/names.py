"""Read the name at one rank from a phrase such as "*D. plexippus* (L., 1758), the monarch"."""

import re
from functools import lru_cache

from ..core import ABSTAINED, INVALID, Field
from .domestic import domestic_form, domestic_form_of_wild
from .english import could_be_genus, has_latin_ending, is_common_name, latin_score
from .ranks import ANY_RANK, GROUPING_RANKS, ends_like, is_coarser, rank_suggested_by
from .species import (
    CODE,
    NAME_WORD,
    UNREAD,
    Reading,
    is_authority,
    read_species,
)
from .spelling import HYBRID_SIGN, normalised_spelling
from .vocabulary import FUNCTION_WORDS, HEDGE, OPEN_NAME, UNKNOWN, WORDS_THAT_ARE_GENERA

LONGEST_PHRASE = 400
_BRACKETED = re.compile(r"[(\[]((?:[^()\[\]]|\([^()]*\))*+)[)\]]")
_SUBSPECIES_GROUP = re.compile(r"\[([a-z]+) Group\]")
# A full stop ends a sentence, unless it shortens an author or a word such as "subsp.".
_REMARK = re.compile(r"\s+-+\s+|\s*[—–,;:=|]\s*|(?<=\b[a-z]{4})(?<!sect|subg)\.\s+(?=[A-Z])")
_ALTERNATIVE = re.compile(r"/|(?i:\b(?:or|vs|versus)\b)|\w × |^\w+ and [A-Z]")
_OFFERED = re.compile(r"[,;(]\s*(?:or|Or)\s+([^,;()]*)")
_CITED = re.compile(r"([A-Z][a-z]+) [a-z-]+ \(?[A-Z]")
_QUALIFIER = re.compile(r"\bcf\b\.?\s*", re.IGNORECASE)
_DOMESTIC = re.compile(r"(?:domestic(?:ated)?)(?: \w+)?|dog", re.IGNORECASE)
_RANK_WORD = re.compile(rf"(?:the )?(?:{ANY_RANK}) (?=[^\W\d]{{2}})", re.IGNORECASE)


@lru_cache(maxsize=65_536)
def read_name(phrase: str, rank: str, genus: str | None = None) -> Reading:
    """Read the name at a rank from a phrase.

    `genus` is the genus given beside a species, which helps to tell a binomial from a common name.
    """
    text = _SUBSPECIES_GROUP.sub(r"\1", normalised_spelling(phrase[:LONGEST_PHRASE]))
    if re.fullmatch(r"[-–—?]+", text):
        return Reading(ABSTAINED)
    head, *asides = parts_of(text)
    main = _read(head, rank, genus, text)
    if main.field == ABSTAINED and not _is_titled_name(head):
        return main
    if main.field == INVALID and main.coarser and any(map(says_unknown, asides)):
        return main._replace(field=ABSTAINED)
    if main.field.value and _offers_another(main.field, head, text, rank, genus):
        return Reading(INVALID)
    if any(map(_DOMESTIC.fullmatch, asides)) and (
        form := domestic_form_of_wild(main.field.value or "")
    ):
        return Reading(Field("answered", form), main.exact)
    # A common name may stand first: "Beetles (Coleoptera)", "Monarch - Danaus plexippus".
    for aside in asides:
        other = _read(aside, rank, genus, text)
        if not head or _is_name_in_aside(other, aside, main, rank, genus, head):
            return other
    return main


def _is_titled_name(words: str) -> bool:
    """Whether words that seem to abstain may be a common name, such as "Ambiguous Moth"."""
    *first, last = words.split() or [""]
    return bool(first) and last.istitle() and not UNKNOWN.match(last) and last != "Species"


def parts_of(phrase: str) -> list[str]:
    """Split a phrase into its main words and its asides.

    An aside is in brackets, or follows a dash or a comma.
    """
    head, *remarks = _REMARK.split(_BRACKETED.sub(" ", phrase).strip())
    asides = (_BRACKETED.sub("", aside).strip() for aside in _BRACKETED.findall(phrase))
    bracketed = (_REMARK.split(aside)[0] for aside in asides)
    return [head, *bracketed, *remarks[:1]]


def scientific_forms(name: str) -> list[str]:
    """List a class name's binomial without authors, and then any trinomial.

    A name that is not scientific has no such forms.
    """
    if not name.lstrip("×x ")[:1].isupper():
        return []
    cited = _CITED.match(name)  # With an author, even an odd name is scientific.
    reading = read_name(name, "species", cited and cited[1])
    if " " not in (binomial := reading.field.value or ""):
        return []
    return [binomial, f"{binomial} {reading.subspecies}"] if reading.subspecies else [binomial]


@lru_cache(maxsize=16_384)
def says_unknown(phrase: str) -> bool:
    """Whether a phrase is some wording of Unknown."""
    return bool(UNKNOWN.match(_without_hedges(normalised_spelling(phrase))))


def is_latin(name: str, rank: str) -> bool:
    """Whether a name looks scientific at this rank."""
    if rank in GROUPING_RANKS:
        return ends_like(name, rank)
    if rank != "species":
        return has_latin_ending(name) and could_be_genus(name)
    genus, _, epithet = name.rpartition(" ")
    return genus.endswith(".") or (bool(genus) and latin_score(genus, epithet) >= 0)


def _without_hedges(text: str) -> str:
    while not UNKNOWN.match(text) and (hedge := _RANK_WORD.match(text) or HEDGE.match(text)):
        text = text[hedge.end() :]
    return text


def _read(part: str, rank: str, genus: str | None, phrase: str) -> Reading:
    text = _without_hedges(re.sub(r"\?(?! [a-z])|(?<! )\?", " ", part).strip(" ?~"))
    if text.count("'") % 2 and not re.search(r"\w'\w", text):
        text = text.replace("'", "")
    if UNKNOWN.match(text) and not (text == "nil" and genus == "Ipomoea"):
        return Reading(ABSTAINED, exact=len(text.split()) <= 6)
    if rank == "species":
        return read_species(_QUALIFIER.sub("", text), genus, phrase)
    return _read_uninomial(text.removeprefix(f"{HYBRID_SIGN} "), rank)


def _read_uninomial(text: str, rank: str) -> Reading:
    """Read the name of a genus, or of a rank above it."""
    first, *rest = [word.strip(".!'") for word in text.split() if word.strip(".!'")] or [""]
    if rank == "genus" and rest[:1] == [HYBRID_SIGN] and len(rest) > 1 and rest[1].islower():
        rest = rest[1:]
    elif _ALTERNATIVE.search(text):
        return Reading(INVALID, exact=len(text.split()) <= 6)
    if CODE.match(first) and first[0].isalpha() and not first.isalpha():
        return Reading(ABSTAINED)
    is_word = first.lower() in FUNCTION_WORDS and (rest or first not in WORDS_THAT_ARE_GENERA)
    if is_word or not NAME_WORD.fullmatch(first):
        return UNREAD
    name, following = first.capitalize(), " ".join(rest)
    is_open = bool(rest and (OPEN_NAME.match(following) or UNKNOWN.match(following)))
    if (is_open or CODE.match(following)) and is_coarser(rank_suggested_by(name), rank):
        return Reading(ABSTAINED, coarser=name)
    is_binomial = rank == "genus" and len(rest) == 1 and latin_score(name, rest[0].lower()) >= -1
    exact = is_open or is_binomial or is_authority(rest) or rest == [rank]
    if (not exact or any(map(is_common_name, rest[:2]))) and not is_latin(name, rank):
        return UNREAD
    return Reading(Field("answered", name), exact)


def _offers_another(first: Field, head: str, text: str, rank: str, genus: str | None) -> bool:
    """Whether a rival name follows, as in "Erebidae, Noctuidae" or "Danaus (or Limenitis)"."""
    if offered := _OFFERED.search(text):
        other = _read(offered[1], rank, genus, text).field
        return other not in (first, INVALID) and not is_common_name(other.value or "")
    following = text.removeprefix(f"{head},")
    if following == text or not head.endswith(first.value) or re.search(r"\d{4}", following):
        return False
    second = _read(_REMARK.split(following)[0], rank, genus, text).field
    if second.value in (first.value, None) or second.value not in following:
        return False
    return is_latin(first.value, rank) and is_latin(second.value, rank)


def _is_name_in_aside(
    other: Reading, aside: str, main: Reading, rank: str, genus: str | None, head: str
) -> bool:
    """Whether the name is in the aside and not in the main words.

    An aside may also be an author, a common name or a comment.
    """
    name, rival = other.field.value, main.field.value
    if rank == "species":
        # Only a binomial has a capital and then none: "Nessus Sphinx (Amphion floridensis)".
        is_spelt_out = name and (name in aside or domestic_form(name))
        is_titled = rival and " " in rival and rival.title() in head and is_spelt_out
        if rival and name and not is_spelt_out and rival in head:
            return False
        return _is_better_species(other, UNREAD if is_titled else main, genus)
    if name is None or not other.exact or name not in aside or re.search(r"\d{4}", aside):
        return False
    if not rival or not main.exact or is_common_name(rival):
        return is_latin(name, rank)
    # After a genus stands its subgenus. Only a plural is taken for a common name.
    is_subgenus = rank == "genus" and not rival.endswith("s")
    return is_latin(name, rank) and not is_latin(rival, rank) and not is_subgenus


def _is_better_species(other: Reading, main: Reading, genus: str | None) -> bool:
    name, rival = other.field.value or "", main.field.value
    if other.field == ABSTAINED and other.coarser:
        return rival is None and not main.exact  # "Bumblebee (Bombus sp.)".
    if " " not in name or not other.exact or (main.coarser and main.field == ABSTAINED):
        return False
    if main == Reading(INVALID):  # Two species, as in "Apis cerana or A. florea (Apis indica)".
        return False
    if not rival:
        return (
            is_latin(name, "species")
            or could_be_genus(name.split()[0])
            or _genus_agreement(name, genus) > 0
        )
    if gain := _genus_agreement(name, genus) - _genus_agreement(rival, genus):
        return gain > 0
    return " " in rival and latin_score(*name.split()[:2]) > latin_score(*rival.split()[:2])


def _genus_agreement(species: str, genus: str | None) -> int:
    """A score from -1 to 2 for how well a species agrees with the genus that is given beside it."""
    written = species.rpartition(" ")[0]
    if not genus:
        return 0 if written else -1
    if not written:
        return 1
    return 2 if written == genus or (written.endswith(".") and genus[0] == written[0]) else 0
