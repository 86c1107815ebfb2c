"""The one policy by which every answer format chooses among the answers that a reply mentions.

A format finds the mentions. Each is weighed by its own form and by the words around it. The
heaviest wins, a later correction beats whatever it corrects, and a real tie is invalid.
"""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import lru_cache
from itertools import groupby, pairwise
from typing import NamedTuple

from ..core import INVALID, Field
from . import cues
from .passage import Passage


class Weight(IntEnum):
    """How firmly a reply gives an answer. In lower case, these name the rules in `read_by`."""

    SET_ASIDE = 0
    """Denied, compared with, or ruled out: "not a fox", "A is wrong"."""
    MENTIONED = 1
    OPENING = 2
    """The mention begins the reply, or begins a correction."""
    ASSERTED = 3
    """As in "The photo shows a fox"."""
    LEADING = 4
    """The mention begins a line, as an option's letter does."""
    FAVOURED = 5
    """As in "It is a fox" and "B fits best"."""
    LOOSELY_LABELLED = 6
    """The mention follows its label, but within a sentence or an explanation."""
    ALONE = 7
    """The mention is alone on its line."""
    CONCLUDED = 8
    """As in "Therefore it is a fox"."""
    LABELLED = 9
    """As in "Genus: Vulpes"."""
    MARKED = 10
    """As in "The answer is B"."""
    FINAL = 11
    """As in "Final answer: B", a box, or <answer>."""


class Mention(NamedTuple):
    """A possible answer at a place in a Passage, with the weight that its own form gives it."""

    field: Field
    start: int
    end: int
    weight: Weight = Weight.MENTIONED
    needs_marking: bool = False
    """True if the mention counts only when it is marked as the answer or follows a correction."""
    is_weighed: bool = False
    """True if the weight is final, as it is for a mention in a survey of the options."""


class Selection(NamedTuple):
    """The answer chosen from a reply, the rule that chose it, and the winning mention."""

    field: Field
    rule: str
    mention: Mention | None = None


NOTHING_FOUND, TIE, RETRACTED = "nothing found", "tie", "retracted"
_LABELS = (Weight.LOOSELY_LABELLED, Weight.LABELLED)
_HEADS_OF_LINES = (Weight.LEADING, Weight.ALONE)
_UNDER_HEADING = {"final": Weight.FINAL, "marked": Weight.MARKED}


def select_answer(passage: Passage, mentions: Iterable[Mention]) -> Selection:
    """Choose the one answer that a reply gives, among its mentions."""
    standing: list[Mention] = []
    corrected = False
    stages = _stages(passage, mentions)
    for number, stage in stages.items():
        stage = [m for m in stage if not _is_runner_up(passage, m)]
        stage = _weighed(passage, _without_survey(passage, stage))
        firm = [m for m in stage if _can_correct(passage, m)]
        if standing and firm:
            standing, corrected = firm, True
            continue
        if standing and _retracted(passage, standing[-1], number):
            standing = []
        standing += [m for m in stage if m.weight >= _least_weight(m)]
    if standing and _retracted(passage, standing[-1], len(passage.corrections)):
        return Selection(INVALID, RETRACTED)
    if not standing:
        return Selection(INVALID, NOTHING_FOUND)
    if not (winner := _heaviest(passage, standing)):
        return Selection(INVALID, TIE)
    return Selection(winner.field, "correction" if corrected else _rule(winner.weight), winner)


def select_list(passage: Passage, mentions: Iterable[Mention]) -> tuple[list[Mention], str]:
    """Choose the mentions that make up a reply's list, and return them with the rule.

    A list that is marked as the answer, or given anew after a correction, replaces those before it.
    Any other correction adds to the list, or takes a member out.
    """
    mentions = list(mentions)
    entries = {mention.start for mention in mentions if mention.weight >= Weight.LEADING}
    standing: list[Mention] = []
    corrected = False
    for stage in _stages(passage, mentions).values():
        if standing and any(m.start in entries for m in stage) and _restates(passage, stage[0]):
            standing, corrected = [], True
        standing += _weighed(passage, stage)
    last_denied = {m.field: m.start for m in standing if _is_taken_back(passage, m)}
    kept = [m for m in standing if m.weight > Weight.SET_ASIDE]
    kept = [m for m in kept if m.start > last_denied.get(m.field, -1)]
    if not kept:
        return [], NOTHING_FOUND
    kept = _from_where_list_begins(passage, kept, entries)
    return kept, "correction" if corrected else _rule(max(m.weight for m in kept))


def _from_where_list_begins(
    passage: Passage, mentions: list[Mention], entries: set[int]
) -> list[Mention]:
    """Drop the mentions above the list, which are reasoning, and below it those not asserted."""
    listed = [m for m in mentions if m.start in entries]
    finals = [m for m in mentions if m.weight == Weight.FINAL]
    marked = [m for m in listed if m.weight == Weight.MARKED]
    if not (firsts := finals or marked or listed):
        return mentions
    start = firsts[0].start if finals else passage.text.rfind("\n", 0, firsts[0].start)
    return [m for m in mentions if m.start >= start and m.weight >= Weight.ASSERTED]


def joined_rules(rules: Iterable[str]) -> str:
    """Join the rules that read the parts of one answer, naming each rule once."""
    each = dict.fromkeys(rule for listed in rules for rule in listed.split(", ") if rule)
    return ", ".join(rule for rule in each if rule != NOTHING_FOUND or len(each) == 1)


def _rule(weight: Weight) -> str:
    return weight.name.lower().replace("_", " ")


def _stages(passage: Passage, mentions: Iterable[Mention]) -> dict[int, list[Mention]]:
    """The mentions in order, grouped by the number of corrections that come before them."""
    ordered = sorted(mentions, key=lambda mention: mention.start)
    stages = groupby(ordered, lambda mention: passage.corrections_before(mention.start))
    return {number: list(stage) for number, stage in stages}


def _least_weight(mention: Mention) -> Weight:
    return Weight.MARKED if mention.needs_marking else Weight.MENTIONED


def _is_runner_up(passage: Passage, mention: Mention) -> bool:
    return passage.heading_over(mention.start) == "rivals"


def _can_correct(passage: Passage, mention: Mention) -> bool:
    """Whether a mention is firm enough to correct an earlier answer.

    "Actually, C." is firm enough, but "Actually, C is rare" is not.
    """
    if mention.weight in (Weight.OPENING, Weight.LEADING):
        return bool(cues.ENDS_THERE.match(passage.after(mention.end)))
    return mention.weight >= Weight.FAVOURED


def _retracted(passage: Passage, last: Mention, up_to: int) -> bool:
    """Whether words such as "no, that is wrong" come straight after the last answer."""
    number = passage.corrections_before(last.start)
    following = passage.corrections[number : min(up_to, number + 2)]
    return any(
        correction["retracts"] and len(passage.text[last.end : correction.start()].split()) <= 4
        for correction in following
        if correction.start() - last.end < 80
    )


def _without_survey(passage: Passage, mentions: list[Mention]) -> list[Mention]:
    """Reweigh the mentions in a survey, in which a reply discusses each option on a line of its
    own.

    Starting such a line with an option does not choose the option.
    """
    heads = [m for m in mentions if m.weight in _HEADS_OF_LINES]
    if len({m.field for m in heads}) < 2:
        return mentions
    chosen = _stands_apart(passage, heads)
    surveyed = {m.start: _in_survey(passage, m) for m in heads if m is not chosen}
    if chosen:
        is_rejected = _in_survey(passage, chosen).weight == Weight.SET_ASIDE
        is_kept = chosen.weight == Weight.ALONE or not is_rejected
        surveyed[chosen.start] = chosen._replace(weight=Weight.ALONE) if is_kept else chosen
    return [surveyed.get(mention.start, mention) for mention in mentions]


def _stands_apart(passage: Passage, heads: list[Mention]) -> Mention | None:
    """Find the line that is not part of a survey of the options.

    That is a last line that repeats an option, or a first line that is set off from the rest.
    """
    *earlier, last = (head.field for head in heads)
    if last in earlier and len(set(earlier)) == len(earlier):
        return heads[-1]
    first, second = heads[:2]
    is_only_bare = [head for head in heads if head.weight == Weight.ALONE] == [first]
    return first if is_only_bare and "\n\n" in passage.text[first.end : second.start] else None


def _in_survey(passage: Passage, mention: Mention) -> Mention:
    weight, line = _by_words(passage, mention), passage.after(mention.end)
    if Weight.SET_ASIDE < weight < Weight.MARKED:
        if cues.LINE_REJECTS.match(line):
            weight = Weight.SET_ASIDE
        else:
            weight = Weight.FAVOURED if cues.LINE_FAVOURS.match(line) else Weight.MENTIONED
    return mention._replace(weight=weight, is_weighed=True)


def _weighed(passage: Passage, mentions: list[Mention]) -> list[Mention]:
    """Give each mention its final weight. Alternatives, as in "A or B", weigh the same."""
    weighed = [m if m.is_weighed else _with_weight(passage, m) for m in mentions]
    for at, (first, second) in enumerate(pairwise(mentions)):
        if first.weight not in _LABELS and _are_joined(passage, weighed[at], weighed[at + 1]):
            is_denied = weighed[at].weight == Weight.SET_ASIDE
            weight = weighed[at].weight if is_denied else max(weighed[at].weight, second.weight)
            weighed[at + 1] = second._replace(weight=weight)
    for at in reversed(range(len(weighed) - 1)):
        if _are_rejected_together(passage, weighed[at], weighed[at + 1]):
            weighed[at] = weighed[at]._replace(weight=Weight.SET_ASIDE)
    return weighed


def _with_weight(passage: Passage, mention: Mention) -> Mention:
    weight, heading = mention.weight, passage.heading_over(mention.start)
    if _is_runner_up(passage, mention):
        weight = Weight.SET_ASIDE
    elif weight in (Weight.ALONE, Weight.LABELLED) and heading in _UNDER_HEADING:
        weight = _UNDER_HEADING[heading]
    elif weight == Weight.LABELLED and heading == "aside":
        weight = Weight.LOOSELY_LABELLED
    elif weight == Weight.ALONE:
        weight = max(weight, _by_words(passage, mention))
    elif weight < Weight.LOOSELY_LABELLED:
        by_words = _by_words(passage, mention)
        if weight == Weight.LEADING and mention.start <= 1:
            weight = Weight.ALONE
        weight = by_words if by_words == Weight.SET_ASIDE else max(weight, by_words)
    return mention._replace(weight=weight)


def _by_words(passage: Passage, mention: Mention) -> Weight:
    """The weight that the words just before and after give a mention."""
    weight = _weight_in_context(passage.before(mention.start), passage.after(mention.end))
    return Weight.OPENING if weight == Weight.MENTIONED and _opens(passage, mention) else weight


@lru_cache(maxsize=1024)  # A model that loops says the same thing thousands of times.
def _weight_in_context(before: str, after: str) -> Weight:
    """The weight of a mention that has these words before and after it."""
    clause = cues.CLAUSE_END.split(before)[-1]
    if cues.DISBELIEVED.search(clause):
        return Weight.SET_ASIDE
    if (final := cues.FINAL.search(before)) and not cues.DENIED.search(final[0]):
        return Weight.FINAL
    if cues.DRAFTED.search(before):
        return Weight.SET_ASIDE
    is_supposed = cues.SUPPOSED.search(before)
    if (marker := cues.MARKED.search(before)) and not cues.DENIED.search(marker[0]):
        return Weight.MENTIONED if is_supposed else Weight.MARKED
    if cues.DENIED.search(clause):
        return Weight.SET_ASIDE
    if cues.PASSED_OVER.search(clause) or cues.REJECTED.match(after):
        return Weight.SET_ASIDE
    if cues.CONFIRMED.match(after):
        return Weight.MARKED
    if is_supposed or cues.CONCEDED.search(clause):
        return Weight.MENTIONED
    is_identified = cues.IDENTIFIES.search(before) or cues.FAVOURED.search(before)
    is_favoured = is_identified or cues.PREFERRED.match(after)
    is_asserted = cues.ASSERTED.search(before)
    if cues.CONCLUDING.search(before):
        is_firm = is_favoured or is_asserted or cues.ENDS_THERE.match(after)
        return Weight.CONCLUDED if is_firm else Weight.FAVOURED
    if is_favoured:
        return Weight.FAVOURED
    return Weight.ASSERTED if is_asserted else Weight.MENTIONED


def _opens(passage: Passage, mention: Mention) -> bool:
    number = passage.corrections_before(mention.start)
    start = min(passage.corrections[number - 1].end(), mention.start) if number else 0
    is_near = mention.start - start < 80
    return is_near and bool(cues.LEADS_STRAIGHT_TO.match(passage.text, start, mention.start))


def _are_joined(passage: Passage, first: Mention, second: Mention) -> bool:
    if second.start - first.end > 120:
        return False
    gap = passage.text[first.end : second.start]
    if cues.OFFERS_BOTH.match(gap):
        return True
    if Weight.SET_ASIDE in (first.weight, second.weight) and "and" not in gap.split():
        return False
    if cues.LISTS_BOTH.match(gap):
        ends_there = cues.ENDS_THERE.match(passage.after(second.end))
        return second.weight != Weight.SET_ASIDE and bool(ends_there)
    # "A fox chasing a deer" is no more about one than about the other.
    is_light = Weight.MENTIONED == second.weight < first.weight <= Weight.ASSERTED
    return is_light and len(gap) < 30 and gap.replace(" ", "").isalpha()


def _are_rejected_together(passage: Passage, first: Mention, second: Mention) -> bool:
    """Whether a rejection of the second mention covers the first, as in "A and C are ruled out"."""
    if second.weight != Weight.SET_ASIDE or first.weight >= Weight.LABELLED:
        return False
    is_listed = second.start - first.end < 20 and cues.LISTS_BOTH.match(
        passage.text[first.end : second.start]
    )
    return bool(is_listed and cues.OF_SEVERAL.match(passage.after(second.end)))


def _heaviest(passage: Passage, mentions: Sequence[Mention]) -> Mention | None:
    """The heaviest mention, or None for a tie.

    If the heaviest disagree, the last wins only if it is a conclusion or the only "Answer:" line.
    """
    top = max(mention.weight for mention in mentions)
    *others, last = (mention for mention in mentions if mention.weight == top)
    if not (rivals := [mention for mention in others if mention.field != last.field]):
        return last
    before = passage.before(last.start)
    if top in _LABELS or rivals[-1].end > last.start - len(before):
        return None
    stated = [m for m in (*rivals, last) if cues.STATES_ANSWER.match(passage.before(m.start))]
    return last if stated == [last] or cues.CONCLUDING.search(before) else None


def _restates(passage: Passage, first: Mention) -> bool:
    """Whether a correction gives the list anew, rather than adding to it."""
    start = passage.corrections[passage.corrections_before(first.start) - 1].start()
    words = passage.text[start : first.start]
    return bool(cues.RESTATES.search(words) and not cues.ADDS.search(words))


def _is_taken_back(passage: Passage, mention: Mention) -> bool:
    return mention.weight == Weight.SET_ASIDE and passage.corrections_before(mention.start) > 0
