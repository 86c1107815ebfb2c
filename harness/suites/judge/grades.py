"""A judge's yes or no on each criterion of its rubric: how it is read and scored."""

import dataclasses
import re
from functools import partial

from ...core import Field, InputError
from ...parsing.format import AnswerFormat
from ...parsing.layouts import plain_lines
from ...parsing.verdict import VERDICT, parse_verdict
from ...prompting.prompt import Prompt
from ...scoring.metric import Metric
from ...scoring.sheet import Sheet
from ...stats.statistics import Statistic
from ...taxa.names import INVALID


def _parse(criteria: tuple[str, ...], text: str) -> dict[str, Field]:
    """A criterion graded both ways, as when the judged text is quoted back, has no grade."""
    plain = "\n".join(plain_lines(text.replace('"', "")))
    grades = {}
    for name in criteria:
        label = name.replace("_", "[ _-]")
        pattern = rf"(?<![\w-]){label} ?[:=|–-]\s*(\w+)(/\w+| or \w+)?"
        given = map("".join, re.findall(pattern, plain, re.IGNORECASE))
        as_words = ({"true": "yes", "false": "no"}.get(g.lower(), g) for g in given)
        said = {parse_verdict(grade)["verdict"] for grade in as_words}
        grades[name] = said.pop() if len(said) == 1 else INVALID
    return grades


def grade_metrics(sheet: Sheet) -> dict[str, Statistic]:
    """A rate is over the readable verdicts alone: an unreadable one is missing, never a grade."""
    scores: dict[str, Statistic] = {}
    for name in sheet.rows[0].answer.fields if sheet.rows else ():
        scores |= _on_criterion(sheet, name)
    scores["judge/incomplete_rate"] = sheet.share(
        lambda row: not all(f.value for f in row.answer.fields.values())
    )
    return scores


def _on_criterion(sheet: Sheet, name: str) -> dict[str, Statistic]:
    graded = sheet.where(lambda row: row.answer.fields[name].value)
    return {
        f"judge/{name}/rate": graded.share(lambda row: row.answer.fields[name].value == "yes"),
        f"judge/{name}/missing_rate": sheet.share(lambda row: not row.answer.fields[name].value),
    }


def _for_rubric(rubric: Prompt) -> AnswerFormat:
    if not (criteria := tuple(rubric.criteria)):
        raise InputError(f"prompt {rubric.name}: a rubric needs [criteria] in its front matter.")
    return dataclasses.replace(
        GRADES,
        fields=criteria,
        parse=partial(_parse, criteria),
        pattern=lambda switches: " ?" + r"\n".join(f"{name}: (yes|no)" for name in criteria),
        typical_tokens=lambda switches: 4 * len(criteria),
    )


GRADES = dataclasses.replace(
    VERDICT, name="grades", kind="grades", grades_a_run=True, for_prompt=_for_rubric
)
_FAULTS = ("invented", "speculation", "overreach")  # Of the built-in rubric.
PARTS = [
    GRADES,
    Metric(
        "grades",
        grade_metrics,
        reads=(GRADES.kind, VERDICT.kind),
        lower_is_better=(
            "judge/incomplete_rate",
            "judge/*/missing_rate",
            *(f"judge/{name}/rate" for name in _FAULTS),
        ),
    ),
]
