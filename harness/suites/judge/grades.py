"""A judge's yes or no on each criterion of its rubric: how it is read and scored."""

import re
from collections.abc import Mapping
from functools import partial

from ...core import Field
from ...parsing import AnswerFormat, parse_verdict, plain_lines
from ...scoring import Sheet
from ...stats import Statistic
from ...taxa import INVALID


def grades_format(criteria: tuple[str, ...]) -> AnswerFormat:
    def pattern(levels: Mapping[str, str]) -> str:
        return " ?" + r"\n".join(f"{name}: (yes|no)" for name in criteria)

    return AnswerFormat(criteria, partial(_parse, criteria), pattern, lambda _: 4 * len(criteria))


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
