"""Find the cells by which a table says that a photo shows people, or is not to be shared."""

import re
from collections.abc import Iterable

from ..files.numbers import as_numbers
from ..files.tables import as_boolean, is_ticked
from ..images.finding import is_photo
from ..taxa.empty_photos import mentions_people
from .export import Cells
from .roles import NO_OR_BLANK

MIN_PERSON_SCORE = 0.2
"""The lowest detector score that counts as a person."""
NOT_TO_SHARE = re.compile(
    r"private?|confidential|withheld|restricted|embargoed|.*do\W?not\W?(?:share|publish|send).*",
    re.IGNORECASE,
)
"""The words by which a cell or a folder's name marks a file as private."""

# These patterns match headings that have been split into lower-case words.
_PEOPLE_HEADING = re.compile(
    r"\b(?:n|num|is|has)?(?:people|person(?:s|en|nes?|as)?|humans?|mensch(?:en)?|child(?:ren)?"
    r"|hikers?|cyclists?|pedestrians?|faces)(?:\b|count|present)"
)
_NOT_A_PEOPLE_COUNT = re.compile(
    r"\bby\b|review|verif|check|valid|label|annot|classif|identif|observ|readable|\b(?:id|name)$"
    r"|\bdist|\bpop|density|footprint|index|settle|impact|modif|^(?:no|non|not|without) "
    r"(?!of )"
)
_FILE_PREFIX = r"(?:(?:is|file|photo|image|img|media) ?)"
_PRIVATE_HEADING = re.compile(
    rf"{_FILE_PREFIX}?(?:private?|privacy|confidential|embargo(?:ed)?|restricted)"
    r"|(?:file|photo|image|img|media) ?(?:withheld|hidden)|do ?not ?(?:share|publish|send|upload)"
)
_PUBLIC_HEADING = re.compile(rf"{_FILE_PREFIX}?(?:public|shareable|can share)")
_SHARING_HEADING = re.compile(
    r"access(?: rights)?|visibility|sharing|status|notes?|comments?|tags?"
)
_PROVENANCE_HEADING = re.compile(
    r"\bby$|\b(?:observer|recorder|collector|photographer|author|creator|owner|rights|copyright"
    r"|licen|user|analyst|annotator|reviewer|verifier|determiner|method|basis|source|protocol"
    r"|institution|dataset|project|citation|reference|publisher|host|associated|habitat|place"
    r"|locality|location|site|station|country|county|region|province|municipality|address"
    r"|previous|verbatim identification|written as|review|verif|contact)"
)
"""Columns that say who made a record, how or where, rather than what its photo shows."""
_DESCRIPTION_HEADING = re.compile(r"(?:label|note|comment|remark|specie|tag|description)s?$")
"""Columns that describe the photo even if they match the pattern above, as review_notes does."""
_YES = ("t", "ja", "oui", "si", "sí", "present", "maybe", "possibly", "several", "some")
_LETTERS = re.compile("[A-Za-z]{3}")


class PrivateColumns:
    """The columns of one table that may mark a photo as private or as showing people."""

    def __init__(self, rows: Iterable[Cells]) -> None:
        rows = list(rows)
        headings = {heading: _words_of(heading) for heading in sorted(set().union(*rows))}
        self._public = [h for h, words in headings.items() if _PUBLIC_HEADING.fullmatch(words)]
        self._private = [h for h, words in headings.items() if _PRIVATE_HEADING.fullmatch(words)]
        self._sharing = [h for h, words in headings.items() if _SHARING_HEADING.fullmatch(words)]
        self._people = [
            heading
            for heading, words in headings.items()
            if _counts_people(words, (row.get(heading, "") for row in rows))
        ]
        self._texts = {
            heading
            for heading, words in headings.items()
            if _DESCRIPTION_HEADING.search(words) or not _PROVENANCE_HEADING.search(words)
        }

    def marking(self, row: Cells) -> str | None:
        """Return the heading of a cell that marks this row, or None if no cell does."""
        tests = (
            (self._public, _denies),
            (self._private, _affirms),
            (self._sharing, NOT_TO_SHARE.fullmatch),
            (self._people, _is_one_or_more),
        )
        for headings, is_mark in tests:
            if found := next((h for h in headings if row.get(h) and is_mark(row[h])), None):
                return found
        texts = (h for h, cell in row.items() if h in self._texts and _is_free_text(cell))
        return next((heading for heading in texts if mentions_people(row[heading])), None)


def _words_of(heading: str) -> str:
    """Split a heading such as filePublic or n_humans2 into lower-case words."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading)
    return " ".join(re.findall(r"[^\W\d_]+", parted.lower()))


def _counts_people(heading: str, cells: Iterable[str]) -> bool:
    """Whether a column flags or counts the people in a photo.

    A column called just "person", with varying positive numbers in every row, holds observers' ids.
    """
    if heading == "person":
        distinct = set(cells)
        return len(distinct) == 1 or not all(c.isdecimal() and int(c) for c in distinct)
    if heading in ("no humans", "no people", "no persons"):  # "No." may stand for "number".
        return any(cell.isdecimal() for cell in cells)
    return bool(_PEOPLE_HEADING.search(heading)) and not _NOT_A_PEOPLE_COUNT.search(heading)


def _is_one_or_more(cell: str) -> bool:
    if number := (as_numbers([cell.strip("+>")]) or {}).get(cell.strip("+>")):
        return number >= MIN_PERSON_SCORE
    return is_ticked(cell) or cell.lower() in _YES


def _affirms(cell: str) -> bool:
    return not NO_OR_BLANK.fullmatch(cell) and cell.lower() != "public"


def _denies(cell: str) -> bool:
    return as_boolean(cell) is False or cell.lower() in ("f", "nein", "non", "private")


def _is_free_text(cell: str) -> bool:
    """Whether a cell could be a label or a remark, rather than a number, link or file name."""
    return bool(_LETTERS.search(cell)) and "://" not in cell and not is_photo(cell)
