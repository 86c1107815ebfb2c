"""The layouts in which a reply pairs ranks with names: labels, tables and bare chains."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..taxa.names import says_unknown
from ..taxa.ranks import ANY_RANK, RANKS, ending_pattern, ends_like

Lines = list[tuple[int, str]]


class Claim(NamedTuple):
    """A phrase that a reply gives for a rank, and its place."""

    rank: str
    phrase: str
    start: int


_NAMES = rf"{ANY_RANK}|(?:scientific|latin)[ _]?name|specific epithet|binomial"
_QUALIFIED = r"(?:(?:most )?likely |probable |taxonomic |predicted |final |revised |corrected )?"
_LABEL = rf"{_QUALIFIED}({_NAMES})(?: name| epithet| \d\d?)?"
_SEPARATOR = r"""(?: ?\([^()\n]{0,40}\))?["']? ?(?::|=|->|→|[–—]| -(?= )|\t)"""
_LABELLED = re.compile(
    rf"""(?<![\w-])["']?{_LABEL}(?: ?(?:/|and|&) ?({ANY_RANK}))?{_SEPARATOR}""", re.IGNORECASE
)
MAY_LABEL = re.compile(f"{ANY_RANK}|name|epithet|binomial")
"""A quick test of casefolded text: without any of these, there is no label or table of ranks."""
_HEADING = re.compile(rf"{_LABEL} ?:?", re.IGNORECASE)
_NAME_KEY = re.compile(r"name: ([A-Z][a-z]+ [a-z×].*)")
_SPACED = re.compile(rf"({ANY_RANK}) (?:is )?(\S+(?: \S+){{0,3}})", re.IGNORECASE)
_OTHER_TAXON = re.compile(
    r"\b(?:similar|related|other|host|alternative|sub|super|infra|plant|prey|predator|food"
    r"|look-?alike)[ -]$"
    r"|\w (?:the|this|its) $",
    re.IGNORECASE,
)
_NAME_COLUMN = re.compile(r"scientific|latin|(?<!common )name|taxon\b|answer|identification", re.I)
_FAMILY = re.compile(rf"\w+{ending_pattern('family')}\b", re.IGNORECASE)
_NEXT_KEY = re.compile(r"""["'],\s?["']\w+["']\s?:.*""")
_LINK = re.compile(r" ?(?:->|[,;:>|/→›]| - ) ?")
_ANSWER_LABEL = re.compile(r"^[\w ]{0,20}(?:answer|identification|classification): ", re.I)
_LONGEST_CHAIN = 300


def from_labels(lines: Lines) -> Iterator[Claim]:
    """Labels such as "Order: X", one or several to a line, or a heading above the name."""
    for at, (start, line) in enumerate(lines):
        if heading := _HEADING.fullmatch(line):
            for place, below in lines[at + 1 : at + 2]:
                if not (_HEADING.fullmatch(below) or _LABELLED.match(below)):
                    yield Claim(_rank_of(heading), below, place)
            continue
        if named := _NAME_KEY.fullmatch(line):
            yield Claim("species", named[1], start + named.start(1))
            continue
        labels = list(_LABELLED.finditer(line))
        ends = [label.start() for label in labels[1:]] + [len(line)]
        for label, end in zip(labels, ends, strict=False):
            if _OTHER_TAXON.search(line[max(0, label.start() - 20) : label.start()]):
                continue
            phrase = _NEXT_KEY.sub("", line[label.end() : end])
            phrase = phrase.strip(" \t,;|/→{}").removesuffix(" -").removesuffix(" >")
            yield Claim(_rank_of(label), phrase, start + label.end())
            if label[2]:  # "Genus/Species: Unknown".
                yield Claim(label[2].lower(), phrase, start + label.end())


def _rank_of(label: re.Match[str]) -> str:
    name = label[1].casefold()
    return name if name in RANKS else "species"


def from_tables(lines: Lines) -> Iterator[Claim]:
    """Ranks down the first column or across the header."""
    header: list[str | None] = []
    column = 1
    for start, line in lines:
        if "|" not in line or not line.strip("|-: "):
            continue
        cells = [cell.strip() for cell in line.strip("|").split("|")]
        ranks = [_rank_of(m) if (m := _HEADING.fullmatch(cell)) else None for cell in cells]
        if len(set(ranks) - {None}) > 1:
            header = ranks
        elif ranks[0] and len(cells) > column:
            yield Claim(ranks[0], cells[column], start)
        elif not header:
            named = (at for at, cell in enumerate(cells) if at and _NAME_COLUMN.search(cell))
            column = next(named, column)
        else:
            pairs = zip(header, cells, strict=False)
            yield from (Claim(rank, cell, start) for rank, cell in pairs if rank)


def from_bare_names(lines: Lines) -> Iterator[Claim]:
    """Names with no punctuated label, on one line or on a line each."""
    for at, (start, line) in enumerate(lines):
        if len(line) > _LONGEST_CHAIN:
            continue
        chain = _ANSWER_LABEL.sub("", line)
        links = _LINK.split(chain)
        start += len(line) - len(chain)
        if spaced := [found for link in links if (found := _SPACED.fullmatch(link))]:
            if len(spaced) == len(links) and (len(links) > 1 or len(line.split()) <= 3):
                yield from (Claim(_rank_of(found), found[2], start) for found in spaced)
            continue
        if len(links) == 1 and " " in chain:
            links = chain.split(maxsplit=3)
        elif len(links) == 1:
            links = [below for _, below in lines[at : at + len(RANKS)]]
        yield from (Claim(rank, link, start) for rank, link in _ranked(links))


def _ranked(chain: list[str]) -> list[tuple[str, str]]:
    """A chain from order downwards, which its family gives away."""
    families = [at for at, link in enumerate(chain) if _FAMILY.match(link)]
    if families and families[0] > 1 and all(link.isalpha() for link in chain[: families[0]]):
        chain = chain[families[0] - 1 :]  # It began above the order.
    if not 2 <= len(chain) <= len(RANKS) or any(len(link.split()) > 3 for link in chain):
        return []
    first, second = chain[:2]
    if not first.isalpha() or _FAMILY.match(first):
        return []
    is_order = ends_like(first, "order")
    is_known = _FAMILY.match(second) and (is_order or (first.istitle() and len(chain) > 2))
    if not (is_known or (is_order and says_unknown(second))):
        return []
    if len(chain) == 3 and " " in chain[2] and not says_unknown(chain[2]):
        chain = [*chain[:2], chain[2].split()[0], chain[2]]
    return list(zip(RANKS, chain, strict=False))
