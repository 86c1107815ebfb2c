"""Find the words in which a reply gave a name, with any doubt, subspecies or authors."""

import re
from collections.abc import Sequence

from ..taxa.lineage import read_lineage
from ..taxa.ranks import ALL_RANKS
from .lineage import claims_in
from .passage import Passage

_CONFIDENCE = re.compile(
    r"\W*(?:confidence\W*)?\d[\d.,]* ?%.*| ?[(\[](?:confidence\W*)?(?:0?\.\d+|\d{1,3})[)\]]",
    re.IGNORECASE,
)


def as_written(names: Sequence[str], rank: str, reply: str) -> list[str]:
    """Each of the names that were parsed at this rank, in the reply's own words.

    A checklist may have replaced a name. The reply's words are then used only if it gave one name.
    """
    passage, phrases, genus = Passage(reply), {}, ""
    for claim in sorted(claims_in(passage, ALL_RANKS), key=lambda claim: claim.start):
        phrase = without_confidence(claim.phrase)
        if claim.rank == "genus":
            genus = read_lineage({"genus": phrase})["genus"].value or ""
        if claim.rank != rank:
            continue
        if name := read_lineage({"genus": genus, rank: phrase}, ALL_RANKS)[rank].value:
            has_genus = name.split()[0].lower() in phrase
            is_epithet = rank == "species" and phrase[0].islower() and not has_genus
            phrases[name] = f"{genus} {phrase}" if is_epithet else phrase
    if len(phrases) == len(names) == 1:
        return list(phrases.values())
    return [phrases.get(name) or _in_prose(name, passage.text) for name in names]


def without_confidence(phrase: str) -> str:
    """A phrase without the confidence that follows its name, as in "fox (80%)"."""
    return _CONFIDENCE.sub("", phrase).strip("\"', ")


def _in_prose(name: str, text: str) -> str:
    genus, _, rest = name.partition(" ")
    if not rest:
        return name
    epithet = re.escape(re.sub("(?:us|a)$", "", rest))
    found = re.search(rf"{re.escape(genus)} (?:[a-z]+\.? ){{0,2}}?{epithet}[a-z]*", text)
    return found[0] if found else name
