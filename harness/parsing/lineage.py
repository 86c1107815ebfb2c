"""Parse one organism's lineage from a reply, and describe a well-formed reply."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from ..core import ABSTAINED, INVALID, Answer, Field
from ..prompting.switches import Switches
from ..taxa.lineage import lineage_from, with_genus
from ..taxa.names import is_latin, read_name
from ..taxa.ranks import RANKS, Ranks, with_default_ranks
from ..taxa.species import Reading
from . import cues, schemas
from .class_index import ClassIndex
from .layouts import MAY_LABEL, Claim, from_bare_names, from_labels, from_tables
from .passage import Passage
from .prose import (
    is_host,
    ranks_in_prose,
    ranks_left_open,
    short_lines,
    species_in_prose,
    unknowns,
)
from .species import listed_species, read_species_among
from .weighing import NOTHING_FOUND, Mention, Selection, Weight, joined_rules, select_answer

_PLAIN_NAME = r"(\w+(?: [a-z]+)?)"
_CONFIDENCE = r"(?: \(\d{1,3}(?:\.(?!(?:1[789]|20)\d\d\b)\d+)?%?\))?"
"""A stated confidence, unless its decimals look like the year that follows a name's author."""
_FOUR_LINES = re.compile(
    "^"
    + "\n".join(f"[{r[0]}{r[0].upper()}]{r[1:]}: {_PLAIN_NAME}{_CONFIDENCE}" for r in RANKS)
    + "$",
    re.MULTILINE | re.ASCII,
)
_LONGEST_PLAIN = 2000
_NO_CLASSES = ClassIndex()


def parse_lineage(passage: Passage, classes: ClassIndex, ranks: Ranks = RANKS) -> Answer:
    """Decide each rank from its labels and from the prose, and fill in what the ranks imply."""
    if ranks == RANKS and not classes and (answer := _as_asked(passage)):
        return answer
    claims = claims_in(passage, ranks)
    if not any(_is_readable(claim, classes) for claim in claims):
        claims = list(from_bare_names(passage.lines, ranks))
    in_prose = _in_prose(passage, classes, with_default_ranks(ranks), beside_labels=bool(claims))
    selections: dict[str, Selection] = {}
    stated: dict[str, Reading] = {}
    for rank in with_default_ranks(ranks):
        genus = stated["genus"].field if "genus" in stated else INVALID
        labelled = _labelled((c for c in claims if c.rank == rank), genus, classes)
        selection = select_answer(passage, [*labelled, *in_prose[rank]])
        if selection.rule != NOTHING_FOUND:
            selections[rank] = selection
            readings = {mention.start: reading for mention, reading in labelled.items()}
            place = selection.mention.start if selection.mention else -1
            stated[rank] = readings.get(place, Reading(selection.field))
        elif any(claim.rank == rank for claim in claims):
            stated[rank] = Reading(INVALID)
    if not (selections or claims) and (genus_only := _open_name(passage)):
        return Answer(lineage_from({"species": genus_only}, ranks), "alone")
    if selections and not claims:
        stated = dict.fromkeys(ranks_left_open(passage), Reading(ABSTAINED)) | stated
    _drop_outdated(passage, selections, stated)
    rule = joined_rules(selection.rule for selection in selections.values())
    return Answer(lineage_from(stated, ranks), rule or NOTHING_FOUND)


def claims_in(passage: Passage, ranks: Ranks = RANKS) -> list[Claim]:
    """The phrases that a reply gives for each rank, in its labels and its tables."""
    return [*from_labels(passage.lines, ranks), *from_tables(passage.lines, ranks)]


def _as_asked(passage: Passage) -> Answer | None:
    """A fast path for most replies: four plain labelled lines, and no other text that matters.

    It gives the same answer as weighing the mentions would, at a tenth of the cost.
    """
    if len(passage.text) > _LONGEST_PLAIN or not (lines := _FOUR_LINES.search(passage.text)):
        return None
    before, after = passage.text[: lines.start()], passage.text[lines.end() :]
    is_plain = _is_irrelevant(before, comes_first=True) and _is_irrelevant(after)
    return _plain_names(*lines.groups()) if is_plain else None


@lru_cache(maxsize=32_768)
def _plain_names(*names: str) -> Answer | None:
    stated: dict[str, Reading] = {}
    for rank, name in zip(RANKS, names, strict=True):
        genus = stated["genus"].field if "genus" in stated else INVALID
        stated[rank] = reading = _read(Claim(rank, name, 0), genus, _NO_CLASSES)
        if not reading.exact or reading.field == INVALID:
            return None
    if " " in names[-1] and cues.CORRECTS.search(names[-1]):
        return None
    return Answer(lineage_from(stated), "labelled")


@lru_cache(maxsize=256)
def _is_irrelevant(text: str, *, comes_first: bool = False) -> bool:
    """Whether the text beside the labelled lines can be ignored.

    It can if it has no correction, heading, label or marked answer.
    """
    if comes_first and cues.HEADING.search(text):
        return False
    folded = text.casefold()
    if not (
        MAY_LABEL.search(folded) or cues.MAY_CORRECT.search(folded) or cues.MAY_MARK.search(folded)
    ):
        return True
    around = Passage.of_plain(text)
    if around.corrections or claims_in(around):
        return False
    mentions = _in_prose(around, _NO_CLASSES, RANKS, beside_labels=True)
    return not any(mentions.values())


def _open_name(passage: Passage) -> Reading | None:
    """Read a reply whose first line names only a genus, such as "Russula sp."."""
    line = next((line for _, line in short_lines(passage)), "")
    reading = read_name(line, "species")
    is_open = reading.field == ABSTAINED and is_latin(reading.coarser, "genus")
    return reading if is_open and len(line.split()) <= 3 else None


def _is_readable(claim: Claim, classes: ClassIndex) -> bool:
    return _read(claim, INVALID, classes).exact


def _read(claim: Claim, genus: Field, classes: ClassIndex) -> Reading:
    if claim.rank == "species":
        return read_species_among(claim.phrase, genus.value, classes)
    return read_name(claim.phrase, claim.rank)


def _labelled(claims: Iterable[Claim], genus: Field, classes: ClassIndex) -> dict[Mention, Reading]:
    """The mentions among a rank's labelled phrases, each with its reading.

    A remark after a label, as in "Genus: Black veins", weighs less than a name.
    """
    read = [(claim, _read(claim, genus, classes)) for claim in claims]
    mentions: dict[Mention, Reading] = {}
    for claim, reading in read:
        if not reading.exact and reading.field == INVALID:
            continue
        field = with_genus(reading.field, genus) if claim.rank == "species" else reading.field
        is_firm = reading.exact and (
            len(read) == 1 or field == ABSTAINED or is_latin(field.value or "", claim.rank)
        )
        weight = Weight.LABELLED if is_firm else Weight.LOOSELY_LABELLED
        mentions[Mention(field, claim.start, claim.start + len(claim.phrase), weight)] = reading
    return mentions


def _in_prose(
    passage: Passage, classes: ClassIndex, ranks: Ranks, *, beside_labels: bool
) -> dict[str, list[Mention]]:
    """The unlabelled mentions, by rank. Beside labels, they count only if marked as the answer."""
    mentions: dict[str, list[Mention]] = {rank: [] for rank in ranks}
    if beside_labels and not (passage.corrections or cues.MAY_MARK.search(passage.text.casefold())):
        return mentions
    for rank, mention in ranks_in_prose(passage, ranks):
        mentions[rank].append(mention)
    named = _species_mentions(passage, classes)
    mentions["species"] += [mention for mention in named if not is_host(passage, mention)]
    for unknown in unknowns(passage):
        for rank in ranks[-1:] if beside_labels or mentions["species"] else ranks:
            mentions[rank].append(unknown)
    if not beside_labels:
        return mentions
    return {r: [m._replace(needs_marking=True) for m in ms] for r, ms in mentions.items()}


def _species_mentions(passage: Passage, classes: ClassIndex) -> list[Mention]:
    """Lines that hold one species and no other, and the species within the other lines."""
    within = {mention.start: mention for mention in species_in_prose(passage, classes)}
    lines = []
    for start, line in short_lines(passage):
        if not (bare := listed_species(start, line, classes)):
            continue
        places = [place for place in range(start, start + len(line)) if place in within]
        outside_brackets = (place for place in places if passage.text[place - 1] != "(")
        if all(within[place].field == bare.field for place in outside_brackets):
            is_labelled = places and ":" in line[: places[0] - start]
            lines.append(bare._replace(start=places[0]) if is_labelled else bare)
            for place in places:
                del within[place]
    return [*lines, *within.values()]


def _drop_outdated(
    passage: Passage, selections: dict[str, Selection], stated: dict[str, Reading]
) -> None:
    """If a reply corrects its genus or its species so that they disagree, drop the older one."""
    genus, species = (selections.get(rank, Selection(INVALID, "")) for rank in ("genus", "species"))
    if not (genus.mention and species.mention and species.field.value):
        return
    if species.field.value.startswith(f"{genus.field.value} "):
        return
    of_genus, of_species = (
        (passage.corrections_before(mention.start), mention.weight >= Weight.MARKED)
        for mention in (genus.mention, species.mention)
    )
    if of_genus > of_species:
        del stated["species"]
    elif of_species > of_genus or genus.mention.weight < Weight.LOOSELY_LABELLED:
        del stated["genus"]


def name_pattern(rank: str) -> str:
    """The regular expression of a well-formed name at this rank."""
    name = "[A-Z][a-z]{2,24}"
    return f"(Unknown|{name} [a-z]{{3,24}})" if rank == "species" else name


def confidence_pattern(switches: Switches) -> str:
    """The regular expression of the confidence after a name, if one is asked for."""
    return r" \((100|[1-9]?[0-9])%\)" if switches.stated_confidence else ""


def confidence_request(switches: Switches) -> str:
    """The words of a schema that ask for the confidence after a name, if one is wanted."""
    return ", and then your confidence as in (80%)" if switches.stated_confidence else ""


def lineage_pattern(ranks: Sequence[str], switches: Switches) -> str:
    """The regular expression of a well-formed reply about these ranks."""
    confidence = confidence_pattern(switches)
    values = {rank: name_pattern(rank) + confidence for rank in ranks}
    if switches.explains:
        values["characters"] = "[A-Za-z0-9 ,.;'()-]{10,400}"
    if switches.as_json:
        one = r"\{" + ", ".join(f'"{key}": "{value}"' for key, value in values.items()) + r"\}"
    else:
        one = r"\n".join(f"{key.title()}: {value}" for key, value in values.items())
    if switches.allows_several:
        one = rf"{one}(\n\n{one}){{0,3}}"
    return f" ?(Empty{confidence}|{one})" if switches.allows_empty else f" ?{one}"


def lineage_schema(ranks: Sequence[str], switches: Switches) -> dict[str, schemas.Schema]:
    """The JSON properties of a well-formed reply about these ranks."""
    confidence = confidence_request(switches)
    others = "Unknown, or Empty if there is no organism" if switches.allows_empty else "Unknown"
    named = {
        rank: schemas.text(f"The {rank}'s scientific name, or {others}{confidence}")
        for rank in ranks
    }
    # Asking for "reasoning" here would trip Claude's guard against extracting it.
    shown = {"characters": schemas.text("The visible characters that support the names")}
    return named | shown if switches.explains else named
