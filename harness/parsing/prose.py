"""Claims about ranks in running text, for a model that ignored the format it was given."""

import re

from ..taxa.names import looks_like_binomial
from ..taxa.ranks import ANY_RANK, ending_pattern, ranks_above
from .format import DECLINES
from .layouts import Claims

_EPITHET = r"([a-z][a-z-]{2,30})"
_RANK_IN_PROSE = re.compile(
    rf"\b(?i:({'|'.join(ranks_above('species'))}))"
    r"(?: is)?(?: most)?(?: likely| probably)? ([A-Z][a-z]{1,30})\b"
    rf"|\b([A-Z][a-z]{{1,30}}{ending_pattern('family')}) (family)\b"
)
_ITALIC_BINOMIAL = re.compile(rf"(?<![*\w])(?:\*|\*\*\*|_)\(?([A-Z][a-z]+) {_EPITHET}\)?[*_]")
_CUED_BINOMIAL = re.compile(
    rf"(?:^(?=\w+ [\w-]+(?:\W*$| ?[(,]))|\(|[:)] "
    rf"|\b(?:is|be|as|likely|probably|called|species) (?:an? |the )?)"
    rf"([A-Z][a-z]{{1,30}}) {_EPITHET}\b(?![ -](?:or|x)\b)"
)
_SETS_ASIDE = re.compile(
    r"(?<!-)\b(?:not|no|cannot|unlike|than|resembl\w+|similar|confus\w+|mimic\w*|such as"
    r"|either|whether|e\.g|host|visit\w*|pollinat\w*|eating|feed\w*|or)\b|n't",
    re.IGNORECASE,
)
_SOME_RANKS = rf"((?:{ANY_RANK})(?:(?:,| or| and) (?:{ANY_RANK}))*)"
_LEFT_OPEN = re.compile(
    r"(?:cannot|can't|unable to|not possible to) (?:\w+ly )?(?:determine|identify|tell|name)"
    rf" (?:its |the )?(?:exact |specific )?{_SOME_RANKS}"
    rf"|\b{_SOME_RANKS} (?:(?:is|are|remains?) (?:unknown|uncertain|unclear|undetermined)"
    r"|(?:cannot|can't) be (?:\w+ly )?(?:determined|identified))",
    re.IGNORECASE,
)


def from_prose(text: str) -> Claims:
    """Sentences that name a rank, or set a binomial apart, without denying or comparing it."""
    claims = list(_claims(text))
    # "I can't identify the species of insects" declines, unless the reply names something too.
    if not DECLINES.search(text) or any(phrase != "Unknown" for _, phrase in claims):
        yield from claims


def _claims(text: str) -> Claims:
    for clause in re.split(r"[.;!\n]\s|\bbut\b", text):
        plain = re.sub(r"[*_`]", "", clause).strip()
        for left_open in _LEFT_OPEN.finditer(plain):
            for rank in re.findall(ANY_RANK, left_open[0].lower()):
                yield rank, "Unknown"
        if _SETS_ASIDE.search(re.sub(r"\bor (?=[a-z\"“])", "", plain)):
            continue
        for found in _RANK_IN_PROSE.finditer(plain):
            yield (found[1] or found[4]).casefold(), found[2] or found[3]
        for italic, pairs in (
            (True, _ITALIC_BINOMIAL.findall(clause)),
            (False, _CUED_BINOMIAL.findall(plain)),
        ):
            for genus, epithet in pairs:
                if looks_like_binomial(genus, epithet, italic=italic):
                    yield "species", f"{genus} {epithet}"
