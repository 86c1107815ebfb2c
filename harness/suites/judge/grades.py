"""A judge's yes or no on each criterion of its rubric: how it is read and scored."""

import dataclasses
import re
from collections.abc import Iterable, Iterator
from functools import partial

from ...core import INVALID, Answer, Field, InputError
from ...parsing.class_index import ClassIndex
from ...parsing.format import AnswerFormat
from ...parsing.passage import Passage
from ...parsing.schemas import one_of
from ...parsing.weighing import Mention, Weight, joined_rules, select_answer
from ...parsing.yes_no import STANDALONE, YES_NO
from ...prompting.prompt import Prompt
from ...scoring.metric import Metric
from ...scoring.scored_samples import ScoredSamples
from ...scoring.terms import Term
from ...stats.statistics import Statistic
from .agreement import AGREEMENT_TERMS


def _parse(criteria: tuple[str, ...], passage: Passage, options: ClassIndex) -> Answer:
    """Read each criterion's grade. A criterion that is graded both yes and no gets no grade."""
    decided = {name: select_answer(passage, _grades(passage, name)) for name in criteria}
    fields = {name: decision.field for name, decision in decided.items()}
    return Answer(fields, joined_rules(decision.rule for decision in decided.values()))


def _grades(passage: Passage, criterion: str) -> Iterator[Mention]:
    """Find each place where a criterion's name begins a line or item, and a yes or no follows.

    Where the name is a heading, its grade may come a few lines below.
    """
    label = "[ _-]?".join(map(re.escape, criterion.split("_")))
    pattern = (
        rf"(?:^|[,;.:{{|]|(?<=\byes) |(?<=\bno) )[ \"']{{0,3}}{label}[\"']?"
        rf"(?: \([^()\n]{{0,80}}\))? ?(?:[:=|–—?-]|->|→)\s{{0,2}}[\"']?(yes|no|true|false)"
        rf"(?:(?=(?P<rival> ?(?:[,/]|or|and) ?(?:yes|no){STANDALONE}))|{STANDALONE}|(?= \w+:))"
    )
    for found in re.finditer(pattern, passage.text, re.IGNORECASE | re.MULTILINE):
        grade = "yes" if found[1].lower() in ("yes", "true") else "no"
        field = INVALID if found["rival"] else Field("answered", grade)
        yield Mention(field, *found.span(1), Weight.LABELLED)
    section = rf"^{label}:?\n+(?:\S+ .*\n+){{0,5}}?(?:grade|verdict|answer): (yes|no){STANDALONE}"
    for found in re.finditer(section, passage.text, re.IGNORECASE | re.MULTILINE):
        yield Mention(Field("answered", found[1].lower()), *found.span(1), Weight.LABELLED)


def grade_metrics(scored: ScoredSamples) -> dict[str, Statistic]:
    """Score a judge's yes/no grades on each criterion of its rubric.

    - `judge/CRITERION/rate`: the share of yes among the readable grades. A grade that is
      unreadable, or given both ways, counts as missing.
    - `judge/CRITERION/missing_rate`: the share of texts whose grade is missing.
    - `judge/incomplete_rate`: the share of texts with any grade missing.
    """
    scores: dict[str, Statistic] = {}
    for name in scored.rows[0].answer.fields if scored.rows else ():
        scores |= _on_criterion(scored, name)
    scores["judge/incomplete_rate"] = scored.share(
        lambda row: not all(f.value for f in row.answer.fields.values())
    )
    return scores


def _on_criterion(scored: ScoredSamples, name: str) -> dict[str, Statistic]:
    graded = scored.where(lambda row: row.answer.fields[name].value)
    return {
        f"judge/{name}/rate": graded.share(lambda row: row.answer.fields[name].value == "yes"),
        f"judge/{name}/missing_rate": scored.share(lambda row: not row.answer.fields[name].value),
    }


def _for_rubric(rubric: Prompt) -> AnswerFormat:
    if not (criteria := tuple(rubric.criteria)):
        raise InputError(f"prompt {rubric.name}: a rubric needs [criteria] in its front matter.")
    return grades_on(criteria)


def grades_on(names: Iterable[str]) -> AnswerFormat:
    """The answer format of a yes or no on each of these criteria."""
    criteria = tuple(names)
    return dataclasses.replace(
        GRADES,
        fields=criteria,
        parse=partial(_parse, criteria),
        pattern=lambda switches: " ?" + r"\n".join(f"{name}: (yes|no)" for name in criteria),
        schema=lambda switches: dict.fromkeys(criteria, one_of(["yes", "no"])),
        typical_tokens=lambda switches: 4 * len(criteria),
    )


GRADES = dataclasses.replace(
    YES_NO, name="grades", kind="grades", grades_a_run=True, for_prompt=_for_rubric
)
_FAULTS = ("invented", "speculation", "overreach")  # Of the built-in rubric.
_TERMS = {
    "judge/{criterion}/rate": Term(
        "{criterion}: judged yes", "The share of readable grades that are yes."
    ),
    "judge/{criterion}/missing_rate": Term(
        "{criterion}: no grade", "The share of texts whose grade could not be read."
    ),
    "judge/incomplete_rate": Term(
        "Incomplete grading", "The share of texts that lack any one of their grades."
    ),
}
PARTS = [
    GRADES,
    Metric(
        "grades",
        grade_metrics,
        _TERMS | AGREEMENT_TERMS,
        reads=(GRADES.kind, YES_NO.kind),
        lower_is_better=(
            "judge/incomplete_rate",
            "judge/*/missing_rate",
            *(f"judge/{name}/rate" for name in _FAULTS),
        ),
    ),
]
