"""The layouts in which a reply pairs ranks with names: labels, tables and bare chains."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ..taxa.names import says_unknown
from ..taxa.ranks import (
    ALL_RANKS,
    ANY_RANK,
    RANKS,
    Ranks,
    ending_pattern,
    ends_like,
    with_default_ranks,
)

Lines = list[tuple[int, str]]


class Claim(NamedTuple):
    """The phrase that a reply gives for a rank, and where in the text the phrase starts."""

    rank: str
    phrase: str
    start: int


_QUALIFIED = r"(?:(?:most )?likely |probable |taxonomic |predicted |final |revised |corrected )?"
_SEPARATOR = r"""(?: ?\([^()\n]{0,40}\))?["']? ?(?::|=|->|→|[–—]| -(?= )|\t)"""
MAY_LABEL = re.compile(f"{ANY_RANK}|name|epithet|binomial")
"""A quick test of casefolded text: without any of these, there is no label or table of ranks."""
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


@cache
def _patterns(ranks: Ranks) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Two patterns: a rank's label before a name, and a rank's label alone as a heading."""
    any_rank = "|".join(with_default_ranks(ranks))
    names = rf"{any_rank}|(?:scientific|latin)[ _]?name|specific epithet|binomial"
    label = rf"{_QUALIFIED}({names})(?: name| epithet| \d\d?)?"
    labelled = rf"""(?<![\w-])["']?{label}(?: ?(?:/|and|&) ?({any_rank}))?{_SEPARATOR}"""
    return re.compile(labelled, re.IGNORECASE), re.compile(rf"{label} ?:?", re.IGNORECASE)


def from_labels(lines: Lines, ranks: Ranks = RANKS) -> Iterator[Claim]:
    """Read labels such as "Order: X", one or several to a line, or as a heading above the name."""
    labelled, headed = _patterns(ranks)
    for at, (start, line) in enumerate(lines):
        if heading := headed.fullmatch(line):
            for place, below in lines[at + 1 : at + 2]:
                if not (headed.fullmatch(below) or labelled.match(below)):
                    yield Claim(_rank_of(heading), below, place)
            continue
        if named := _NAME_KEY.fullmatch(line):
            yield Claim("species", named[1], start + named.start(1))
            continue
        labels = list(labelled.finditer(line))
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
    return name if name in ALL_RANKS else "species"


def from_tables(lines: Lines, ranks: Ranks = RANKS) -> Iterator[Claim]:
    """Read tables that have the ranks down the first column or across the header."""
    header: list[str | None] = []
    column, (_, headed) = 1, _patterns(ranks)
    for start, line in lines:
        if "|" not in line or not line.strip("|-: "):
            continue
        cells = [cell.strip() for cell in line.strip("|").split("|")]
        heads = [_rank_of(m) if (m := headed.fullmatch(cell)) else None for cell in cells]
        if len(set(heads) - {None}) > 1:
            header = heads
        elif heads[0] and len(cells) > column:
            yield Claim(heads[0], cells[column], start)
        elif not header:
            named = (at for at, cell in enumerate(cells) if at and _NAME_COLUMN.search(cell))
            column = next(named, column)
        else:
            pairs = zip(header, cells, strict=False)
            yield from (Claim(rank, cell, start) for rank, cell in pairs if rank)


def from_bare_names(lines: Lines, ranks: Ranks = RANKS) -> Iterator[Claim]:
    """Read names that have no punctuated label, all on one line or on a line each."""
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
            links = [below for _, below in lines[at : at + max(len(RANKS), len(ranks))]]
        ranked = _at_task_ranks(links, ranks) or _at_default_ranks(links)
        yield from (Claim(rank, link, start) for rank, link in ranked)


def _at_task_ranks(chain: list[str], ranks: Ranks) -> list[tuple[str, str]]:
    """Pair a chain with a task's ranks, if it has a name for each and the family is in place."""
    if ranks == RANKS or len(chain) != len(ranks) or "family" not in ranks:
        return []
    is_in_place = _FAMILY.match(chain[ranks.index("family")])
    return list(zip(ranks, chain, strict=True)) if is_in_place else []


def _at_default_ranks(chain: list[str]) -> list[tuple[str, str]]:
    """Pair a chain with the default ranks, which the position of its family name identifies."""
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
