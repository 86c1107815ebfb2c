"""Read a phrase that stands for a species, with a task's classes as evidence."""

import re
from functools import lru_cache

from ..core import ABSTAINED, UNLISTED, Field
from ..taxa.english import could_be_genus, is_spelt_as_english, latin_score
from ..taxa.names import LONGEST_PHRASE, parts_of, read_name, says_unknown
from ..taxa.species import Reading
from .class_index import ClassIndex
from .prose import name_among
from .weighing import Mention, Weight

_REMARK = re.compile(r":| [-–—] |—")


@lru_cache(maxsize=16_384)
def read_species_among(phrase: str, genus: str | None, classes: ClassIndex) -> Reading:
    """Read a species. A class's name is read as that class, even if it is not a binomial."""
    reading = read_name(phrase, "species", genus)
    if not classes or says_unknown(phrase):
        return reading
    head, *asides = parts_of(phrase[:LONGEST_PHRASE])
    forms = [phrase, f"{reading.field.value} {reading.subspecies}"]
    if not reading.field.value and (not reading.exact or reading.field == ABSTAINED):
        forms += [head] if reading.exact and reading.coarser in head else [head, *asides]
    elif reading.field.value and not _is_latin_pair(reading.field.value):
        forms += asides
    id = next((id for form in forms if (id := classes.named(form)) != UNLISTED), None)
    return Reading(Field("answered", name_among(classes, id))) if id else reading


@lru_cache(maxsize=16_384)
def read_bare_species(phrase: str, classes: ClassIndex) -> Field | None:
    """The species in an unlabelled phrase, if the phrase is surely a species and nothing else."""
    reading = read_species_among(phrase, None, classes)
    if not (name := reading.field.value) or not reading.exact:
        return None
    if classes.named(name) != UNLISTED:
        return reading.field
    genus, _, epithet = name.partition(" ")
    if not epithet or genus.endswith("."):
        return None
    score = latin_score(genus, epithet)
    if phrase.islower():  # Only its Latin form tells "tyto alba" from two English words.
        return reading.field if score >= 2 else None
    if f"{genus} {epithet.title()}" in phrase:  # As common names are: Jocotoco Antpitta.
        return reading.field if score == 4 else None
    if score < 1 and is_spelt_as_english(epithet):
        return None
    return reading.field if score >= 0 or could_be_genus(genus) else None


def listed_species(start: int, phrase: str, classes: ClassIndex) -> Mention | None:
    """Make the mention of an unlabelled species.

    The mention weighs less if a remark follows, since the remark may reject the species.
    """
    if not (field := read_bare_species(phrase, classes)):
        return None
    remark = _REMARK.search(phrase)
    if remark and read_bare_species(phrase[: remark.start()], classes) == field:
        return Mention(field, start, start + remark.start(), Weight.LEADING)
    return Mention(field, start, start + len(phrase), Weight.ALONE)


def _is_latin_pair(name: str) -> bool:
    genus, _, epithet = name.partition(" ")
    return latin_score(genus, epithet) >= 2
