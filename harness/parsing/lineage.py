"""The answer format of order, family, genus and species."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

from ..core import Field
from ..prompting.switches import Switches
from ..taxa.lineage import joined, read_lineage, with_genus
from ..taxa.names import ABSTAINED, INVALID, Reading, is_latin, read_name
from ..taxa.ranks import RANKS
from ..taxa.vocabulary import WHOLE_REPLY_UNKNOWN
from .format import AnswerFormat
from .layouts import Claims, from_bare_names, from_json, from_labels, from_tables, plain_lines
from .prose import from_prose

_FINAL = re.compile(
    r"\b(?:final (?:answer|identification|classification)|correction|corrected|revised"
    r"|actually|on second thought)\b",
    re.IGNORECASE,
)
_AFTERWORD = re.compile(
    r"^\W{0,9}(?:alternative|other (?:possib|candidate|option)|similar species|look-?alike"
    r"|less likely|confidence|characters|explanation|reason|rationale|justification|why|notes?\b)",
    re.IGNORECASE | re.MULTILINE,
)


def parse_lineage(text: str) -> dict[str, Field]:
    stated = _stated(text)
    if INVALID in stated.values():
        # Names in conflict are settled only where the reply says which it means.
        if afterword := _AFTERWORD.search(text, 1):
            stated |= _stated(text[: afterword.start()])
        if len(parts := _FINAL.split(text)) > 1:
            stated |= _stated(parts[-1])
    if not stated and _is_plain_unknown(text):
        return dict.fromkeys(RANKS, ABSTAINED)
    return joined(stated)


def _stated(text: str) -> dict[str, Field]:
    """What the first layout that makes sense of the reply says of each rank."""
    unread: dict[str, Field] = {}
    for claims in _layouts(text):
        phrases = list(claims)
        stated: dict[str, Field] = {}
        makes_sense = False
        for rank in RANKS:
            genus = stated.get("genus", INVALID)
            if readings := [read_name(said, rank, genus.value) for r, said in phrases if r == rank]:
                stated[rank] = _agreed(readings, rank, genus)
                makes_sense |= any(reading.exact for reading in readings)
        if makes_sense:
            return stated
        unread = unread or stated
    return unread


def _layouts(text: str) -> Iterator[Claims]:
    yield from_json(text)
    lines = plain_lines(text)
    yield chain(from_labels(lines), from_tables(lines))
    yield from_bare_names(lines)
    yield from_prose(text)


def _agreed(readings: list[Reading], rank: str, genus: Field) -> Field:
    """A rank named twice counts only if both say the same. A later remark on it is no rival."""
    fields = [reading.field for reading in readings if reading.exact]
    fields = fields or [reading.field for reading in readings if reading.field != INVALID]
    if rank == "species":
        fields = [with_genus(field, genus) for field in fields]
    rivals = {f for f in fields[1:] if f.value is None or is_latin(f.value, rank)}
    return fields[0] if fields and rivals <= {fields[0]} else INVALID


def _is_plain_unknown(text: str) -> bool:
    """Nothing but Unknown. "Unknown error" and "Unable to process image" are not abstentions."""
    lines = plain_lines(text)
    return bool(lines) and all(WHOLE_REPLY_UNKNOWN.fullmatch(line) for line in lines)


def name_pattern(rank: str) -> str:
    """The regular expression of a well-formed name at this rank."""
    name = "[A-Z][a-z]{2,24}"
    return f"(Unknown|{name} [a-z]{{3,24}})" if rank == "species" else name


def lineage_pattern(ranks: Sequence[str], switches: Switches) -> str:
    """The regular expression of a well-formed reply about these ranks."""
    figure = r" \((100|[1-9]?[0-9])%\)" if switches.stated_confidence else ""
    values = {rank: name_pattern(rank) + figure for rank in ranks}
    if switches.explains:
        values["characters"] = "[A-Za-z0-9 ,.;'()-]{10,400}"
    if switches.as_json:
        return r" ?\{" + ", ".join(f'"{key}": "{value}"' for key, value in values.items()) + r"\}"
    return " ?" + r"\n".join(f"{key.title()}: {value}" for key, value in values.items())


def _typical_tokens(switches: Switches) -> int:
    return 28 + 12 * switches.stated_confidence + 12 * switches.as_json + 60 * switches.explains


LINEAGE = AnswerFormat(
    "lineage",
    "a lineage",
    RANKS,
    parse_lineage,
    pattern=partial(lineage_pattern, RANKS),
    typical_tokens=_typical_tokens,
    expected=lambda labels: {rank: field.value for rank, field in read_lineage(labels).items()},
    voting="nested",
    holds_lineage=True,
)


PARTS = [LINEAGE]
