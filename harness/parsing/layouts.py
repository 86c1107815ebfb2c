"""The layouts in which a reply pairs ranks with names. Each yields (rank, phrase) claims."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from ..taxa.names import says_unknown
from ..taxa.ranks import ANY_RANK, RANKS, ending_pattern, ends_like

Claims = Iterator[tuple[str, str]]

_SYNONYMS = {"scientific name": "species", "specific epithet": "species", "binomial": "species"}
_NAMES = "|".join([ANY_RANK, *_SYNONYMS])
_LABEL = rf"(?:(?:most )?likely |probable |taxonomic |predicted )?({_NAMES})(?: name| epithet)?"
_SEPARATOR = r"""(?: ?\([^()\n]{0,40}\))?["']? ?(?::|=|->|→|[–—]| -(?= )|\t)"""
_LABELLED = re.compile(rf"""(?<![\w-])["']?{_LABEL}{_SEPARATOR}""", re.IGNORECASE)
_HEADING = re.compile(rf"{_LABEL} ?:?", re.IGNORECASE)
_SPACED = re.compile(rf"({ANY_RANK}) (?:is )?(\S+(?: \S+){{0,3}})", re.IGNORECASE)
_OTHER_TAXON = re.compile(
    r"\b(?:similar|related|other|host|alternative|sub|super|infra|plant|look-?alike)[ -]$"
    r"|\w (?:the|this|its) $",
    re.I,
)
_RUNNER_UP_KEY = re.compile("alternat|similar|other|candidate|confidence|reason|host")
_NAME_COLUMN = re.compile(r"scientific|latin|(?<!common )name|taxon\b|answer|identification", re.I)
_SHARED_LABEL = re.compile(rf"\b({ANY_RANK}) ?(?:/|and|&) ?({ANY_RANK}):(.*)", re.IGNORECASE)
_FAMILY = re.compile(rf"\w+{ending_pattern('family')}\b", re.IGNORECASE)
_NEXT_KEY = re.compile(r"""["'],\s*["']\w+["']\s*:.*""")
_BULLET = re.compile(r"^(?:[-+•·>#]+|\d+[.)])(?!\d)\s*")
_XML_RANK = re.compile(rf"<({ANY_RANK})>([^<]*)</\1>", re.IGNORECASE)
_LINE_BREAK_TAG = re.compile(r"<br ?/?>|</(?:li|p|tr)>", re.IGNORECASE)
_TAG = re.compile(r"</?(?:[biup]|em|strong|li|ul|ol|answer|s)>|<\|\w+\|>|\\text\w\w", re.IGNORECASE)

_OPENING = re.compile(r'\{\s*"')
_MOST_ATTEMPTS = 200
_decode = json.JSONDecoder(strict=False).raw_decode


def plain_lines(text: str) -> list[str]:
    """The lines of a reply without their Markdown or HTML."""
    text = _XML_RANK.sub(r"\n\1: \2\n", text)
    text = _TAG.sub("", _LINE_BREAK_TAG.sub("\n", text)).replace("：", ":").replace("\xa0", " ")
    lines = (line.strip() for line in re.sub(r"[*`]|\b_+|_+\b", "", text).splitlines())
    lines = (
        part for line in lines for part in _SHARED_LABEL.sub(r"\1:\3\n\2:\3", line).split("\n")
    )
    return [bare for line in lines if (bare := _BULLET.sub("", line) or line)]


def from_json(text: str) -> Claims:
    for found in json_objects(text):
        yield from _from_object(found, depth=0)


def _from_object(found: dict[str, Any], depth: int) -> Claims:
    found = {key.lower().strip(): value for key, value in found.items()}
    if str(found.get("rank")).lower() in RANKS and "name" in found:
        found = {found["rank"].lower(): found["name"]}
    if found.keys() & set(RANKS):
        yield from ((rank, _phrase(found[rank])) for rank in RANKS if rank in found)
    elif depth < 3:
        for value in (value for key, value in found.items() if not _RUNNER_UP_KEY.search(key)):
            for inner in value if isinstance(value, list) else [value]:
                if isinstance(inner, dict):
                    yield from _from_object(inner, depth + 1)


def _phrase(value: Any) -> str:
    if isinstance(value, dict):
        value = value.get("name", value.get("value", ""))
    if isinstance(value, list):
        return " or ".join(item for item in value if isinstance(item, str))
    return "null" if value is None else value if isinstance(value, str) else ""


def from_labels(lines: list[str]) -> Claims:
    """Labels such as "Order: X", one or several to a line, or a heading above the name."""
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if heading := _HEADING.fullmatch(line):
            if not (_HEADING.fullmatch(following) or _LABELLED.match(following)):
                yield _rank_of(heading), following
            continue
        labels = list(_LABELLED.finditer(line))
        ends = [label.start() for label in labels[1:]] + [len(line)]
        for label, end in zip(labels, ends, strict=False):
            if not _OTHER_TAXON.search(line[max(0, label.start() - 20) : label.start()]):
                phrase = _NEXT_KEY.sub("", line[label.end() : end])
                phrase = phrase.strip(" \t,;|/→{}").removesuffix(" -").removesuffix(" >")
                yield _rank_of(label), phrase


def _rank_of(label: re.Match[str]) -> str:
    name = label[1].casefold()
    return name if name in RANKS else "species"


def from_tables(lines: list[str]) -> Claims:
    """Ranks down the first column or across the header."""
    header: list[str | None] = []
    column = 1
    for line in lines:
        if "|" not in line or not line.strip("|-: "):
            continue
        cells = [cell.strip() for cell in line.strip("|").split("|")]
        ranks = [_rank_of(m) if (m := _HEADING.fullmatch(cell)) else None for cell in cells]
        if len(set(ranks) - {None}) > 1:
            header = ranks
        elif ranks[0] and len(cells) > column:
            yield ranks[0], cells[column]
        elif not header:
            column = next(
                (at for at, c in enumerate(cells) if at and _NAME_COLUMN.search(c)), column
            )
        else:
            yield from ((rank, cell) for rank, cell in zip(header, cells, strict=False) if rank)


def from_bare_names(lines: list[str]) -> Claims:
    """Names with no punctuated label: "Order Diptera", or a chain from order downwards."""
    chain = lines if len(lines) > 1 else re.split(r" ?(?:->|[,;:>|/→›]| - ) ?", "".join(lines))
    spaced = [_SPACED.fullmatch(link) for link in chain]
    if all(spaced) and len(chain) > 1:
        yield from ((_rank_of(match), match[2]) for match in spaced if match)
        return
    if len(chain) == 1:
        chain = chain[0].split(maxsplit=3)
    families = [at for at, link in enumerate(chain) if _FAMILY.match(link)]
    if families and families[0] > 1 and all(link.isalpha() for link in chain[: families[0]]):
        chain = chain[families[0] - 1 :]  # It began above the order.
    if not 2 <= len(chain) <= len(RANKS) or any(len(link.split()) > 3 for link in chain):
        return
    is_family = _FAMILY.match(chain[1])
    is_order = chain[0].isalpha() and ends_like(chain[0], "order")
    if (is_family and len(chain[0].split()) == 1) or (is_order and says_unknown(chain[1])):
        if len(chain) == 3 and " " in chain[2] and not says_unknown(chain[2]):
            chain.insert(2, chain[2].split()[0])
        yield from zip(RANKS, chain, strict=False)


def json_objects(text: str) -> Iterator[dict[str, Any]]:
    """Yield each outermost object that decodes."""
    end = 0
    for opening in islice(_OPENING.finditer(text), _MOST_ATTEMPTS):
        if opening.start() >= end:
            try:
                found, end = _decode(text, opening.start())
            except (ValueError, RecursionError):
                continue
            yield found
