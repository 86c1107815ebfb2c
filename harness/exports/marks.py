"""Find the marks by which a table says that a photo shows people, or is not to be shared."""

import re
from collections.abc import Iterable

from ..files.numbers import as_numbers
from ..files.tables import as_boolean, is_ticked
from ..images.finding import is_photo
from ..taxa.frames import mentions_people
from .export import Cells
from .roles import NOT_SO

_COUNTS_PEOPLE = re.compile(
    r"(?:\b|\b(?:n|num|is|has))"
    r"(?:people|persons?|humans?|child(?:ren)?|hikers?|cyclists?|pedestrians?|faces)"
    r"(?:\b|count|present)"
)
_PRIVATE = re.compile(
    r"(?:(?:is|file|photo|image|img|media) ?)?(?:private|confidential|embargo(?:ed)?|restricted)"
    r"|(?:file|photo|image|img|media) ?(?:withheld|hidden)|do ?not ?(?:share|publish|send|upload)"
    r"|privacy"
)
_PUBLIC = re.compile(r"(?:(?:is|file|photo|image|img|media) ?)?(?:public|shareable|can share)")
_OF_THE_RECORD = re.compile(
    r"by$|\b(?:observer|recorder|collector|photographer|author|creator|owner|rights|copyright"
    r"|licen|user|analyst|annotator|reviewer|verifier|determiner|method|basis|source|protocol"
    r"|institution|dataset|project|citation|reference|publisher|host|associated|habitat|place"
    r"|locality|location|site|station|country|county|region|province|municipality|address"
    r"|previous|verbatim identification|written as|review|verif)"
)
"""Such columns say who made a record, how or where, and not what its photo shows."""
_OF_A_REVIEW = re.compile(r"check|valid|label|annot|classif|identif|readable|\b(?:id|name)$")
_LETTERS = re.compile("[A-Za-z]{3}")
_LEAST_CHANCE = 0.2
"""A detector's score for a person counts from here, as MegaDetector's authors advise."""


class Marks:
    """Tells which rows of one table are marked, whatever its columns are called."""

    def __init__(self, rows: Iterable[Cells]) -> None:
        rows = list(rows)
        headings = {heading: _words_of(heading) for heading in set().union(*rows)}
        self._texts = {h for h, words in headings.items() if not _OF_THE_RECORD.search(words)}
        self._public = [h for h, words in headings.items() if _PUBLIC.fullmatch(words)]
        self._private = [h for h, words in headings.items() if _PRIVATE.fullmatch(words)]
        self._people = [
            heading
            for heading, words in headings.items()
            if heading in self._texts and _is_of_people(words, (r.get(heading, "") for r in rows))
        ]

    def is_marked(self, row: Cells) -> bool:
        if any(_denies(row.get(heading, "")) for heading in self._public):
            return True
        if any(_affirms(row.get(heading, "")) for heading in (*self._private, *self._people)):
            return True
        texts = [cell for heading, cell in row.items() if heading in self._texts]
        return any(mentions_people(text) for text in texts if _is_words(text))


def _words_of(heading: str) -> str:
    """A heading such as filePublic or n_humans2, as words in lower case."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading)
    return " ".join(re.findall(r"[^\W\d_]+", parted.lower()))


def _is_of_people(heading: str, cells: Iterable[str]) -> bool:
    """Whether a column ticks or counts people. One called person may instead say who was there."""
    if heading == "person":
        distinct = set(cells)
        counts = {cell for cell in distinct if cell.isdecimal() and int(cell) > 1}
        rest = distinct - counts
        is_yes_or_no = all(NOT_SO.fullmatch(cell) or is_ticked(cell) for cell in rest)
        return is_yes_or_no and (not counts or any(map(NOT_SO.fullmatch, rest)))
    if re.match(r"(?:no|non|not|without) human|(?:no|without) (?:people|person)s?$", heading):
        return False
    return bool(_COUNTS_PEOPLE.search(heading)) and not _OF_A_REVIEW.search(heading)


def _affirms(cell: str) -> bool:
    if number := (as_numbers([cell]) or {}).get(cell):
        return number >= _LEAST_CHANCE
    return not NOT_SO.fullmatch(cell) and cell.lower() != "public"


def _denies(cell: str) -> bool:
    return as_boolean(cell) is False or cell.lower() in ("f", "private")


def _is_words(cell: str) -> bool:
    """Whether a cell could be a label or a remark, and is no number, link or file's name."""
    return bool(_LETTERS.search(cell)) and "://" not in cell and not is_photo(cell)
