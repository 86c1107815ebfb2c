"""Find the cells by which a table says that a photo shows people, or is not to be shared."""

import re
from collections.abc import Iterable

from ..files.numbers import as_numbers
from ..files.tables import as_boolean, is_ticked
from ..images.finding import is_photo
from ..taxa.frames import mentions_people
from .export import Cells
from .roles import NO_OR_BLANK

LEAST_SCORE = 0.2
"""A detector's score for a person counts from here."""
NOT_TO_SHARE = re.compile(
    r"private?|confidential|withheld|restricted|embargoed|.*do\W?not\W?(?:share|publish|send).*",
    re.IGNORECASE,
)
"""What a cell or a folder's name may say of a private file."""

# These patterns are of headings, as words in lower case.
_OF_PEOPLE = re.compile(
    r"\b(?:n|num|is|has)?(?:people|person(?:s|en|nes?|as)?|humans?|mensch(?:en)?|child(?:ren)?"
    r"|hikers?|cyclists?|pedestrians?|faces)(?:\b|count|present)"
)
_NO_COUNT_OF_PEOPLE = re.compile(
    r"\bby\b|review|verif|check|valid|label|annot|classif|identif|observ|readable|\b(?:id|name)$"
    r"|\bdist|\bpop|density|footprint|index|settle|impact|modif|^(?:no|non|not|without) "
    r"(?!of )"
)
_OF_A_FILE = r"(?:(?:is|file|photo|image|img|media) ?)"
_PRIVATE = re.compile(
    rf"{_OF_A_FILE}?(?:private?|privacy|confidential|embargo(?:ed)?|restricted)"
    r"|(?:file|photo|image|img|media) ?(?:withheld|hidden)|do ?not ?(?:share|publish|send|upload)"
)
_PUBLIC = re.compile(rf"{_OF_A_FILE}?(?:public|shareable|can share)")
_OF_SHARING = re.compile(r"access(?: rights)?|visibility|sharing|status|notes?|comments?|tags?")
_OF_THE_RECORD = re.compile(
    r"\bby$|\b(?:observer|recorder|collector|photographer|author|creator|owner|rights|copyright"
    r"|licen|user|analyst|annotator|reviewer|verifier|determiner|method|basis|source|protocol"
    r"|institution|dataset|project|citation|reference|publisher|host|associated|habitat|place"
    r"|locality|location|site|station|country|county|region|province|municipality|address"
    r"|previous|verbatim identification|written as|review|verif|contact)"
)
"""Such columns say who made a record, how or where, and not what its photo shows."""
_OF_THE_PHOTO = re.compile(r"(?:label|note|comment|remark|specie|tag|description)s?$")
"""But one that ends so does say that, as review_notes does."""
_YES = ("t", "ja", "oui", "si", "sí", "present", "maybe", "possibly", "several", "some")
_LETTERS = re.compile("[A-Za-z]{3}")


class PrivateColumns:
    """The columns in which one table may mark a photo, whatever they are called."""

    def __init__(self, rows: Iterable[Cells]) -> None:
        rows = list(rows)
        headings = {heading: _words_of(heading) for heading in sorted(set().union(*rows))}
        self._public = [h for h, words in headings.items() if _PUBLIC.fullmatch(words)]
        self._private = [h for h, words in headings.items() if _PRIVATE.fullmatch(words)]
        self._sharing = [h for h, words in headings.items() if _OF_SHARING.fullmatch(words)]
        self._people = [
            heading
            for heading, words in headings.items()
            if _counts_people(words, (row.get(heading, "") for row in rows))
        ]
        self._texts = {
            heading
            for heading, words in headings.items()
            if _OF_THE_PHOTO.search(words) or not _OF_THE_RECORD.search(words)
        }

    def marking(self, row: Cells) -> str | None:
        """The heading of a cell that marks this row, if any does."""
        tests = (
            (self._public, _denies),
            (self._private, _affirms),
            (self._sharing, NOT_TO_SHARE.fullmatch),
            (self._people, _is_one_or_more),
        )
        for headings, is_mark in tests:
            if found := next((h for h in headings if row.get(h) and is_mark(row[h])), None):
                return found
        texts = (h for h, cell in row.items() if h in self._texts and _is_words(cell))
        return next((heading for heading in texts if mentions_people(row[heading])), None)


def _words_of(heading: str) -> str:
    """A heading such as filePublic or n_humans2, as words in lower case."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading)
    return " ".join(re.findall(r"[^\W\d_]+", parted.lower()))


def _counts_people(heading: str, cells: Iterable[str]) -> bool:
    """Whether a column ticks or counts people.

    One that is called just person, and has numbers in every row, says which observer was there.
    """
    if heading == "person":
        distinct = set(cells)
        return len(distinct) == 1 or not all(c.isdecimal() and int(c) for c in distinct)
    if heading in ("no humans", "no people", "no persons"):  # It may mean their number.
        return any(cell.isdecimal() for cell in cells)
    return bool(_OF_PEOPLE.search(heading)) and not _NO_COUNT_OF_PEOPLE.search(heading)


def _is_one_or_more(cell: str) -> bool:
    if number := (as_numbers([cell.strip("+>")]) or {}).get(cell.strip("+>")):
        return number >= LEAST_SCORE
    return is_ticked(cell) or cell.lower() in _YES


def _affirms(cell: str) -> bool:
    return not NO_OR_BLANK.fullmatch(cell) and cell.lower() != "public"


def _denies(cell: str) -> bool:
    return as_boolean(cell) is False or cell.lower() in ("f", "nein", "non", "private")


def _is_words(cell: str) -> bool:
    """Whether a cell could be a label or a remark, and is no number, link or file's name."""
    return bool(_LETTERS.search(cell)) and "://" not in cell and not is_photo(cell)
