"""The answer format of a judge: yes or no on each criterion of its rubric."""

import re
from collections.abc import Mapping
from functools import partial

from ..core import Field
from ..taxa import INVALID
from .format import AnswerFormat
from .layouts import plain_lines
from .verdict import parse_verdict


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
