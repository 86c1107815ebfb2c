"""Describe what a run's unreadable replies look like, so that their cause can be found."""

import re
from collections import Counter, defaultdict

from ..core import Answer, counted
from ..parsing.unwrapping import without_thoughts
from ..parsing.weighing import RETRACTED, TIE

_MAX_EXAMPLES = 3
_CHARS_AT_EACH_END = 50
_LAYOUTS = {
    "JSON": re.compile(r"\s*(?:```\w*\s*)?[\[{]"),
    "a table": re.compile(r"(?:.*\n){0,3}\|.*\|"),
    "labelled lines": re.compile(r"\W*\w+\W{0,2}:.*\n+\W*\w+\W{0,2}:"),
    "a few words": re.compile(r"\s*(?:\S+\s+){0,4}\S+\s*\Z"),
}


class UnreadableReplies:
    """Counts unreadable replies by shape, such as "JSON with no genus", and keeps examples."""

    def __init__(self) -> None:
        self._shapes: Counter[str] = Counter()
        self._examples: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, sample: str, answer: Answer, text: str) -> None:
        shape = _shape(answer, text)
        self._shapes[shape] += 1
        if len(self._examples[shape]) < _MAX_EXAMPLES:
            self._examples[shape].append(f"{sample}: {_shortened(text)!r}")

    def describe(self) -> str:
        """Name the commonest shape, and show an example of each of the commonest few."""
        if not (ranked := self._shapes.most_common(_MAX_EXAMPLES)):
            return ""
        firsts = [self._examples[shape][0] for shape, _ in ranked]
        shape, number = ranked[0]
        examples = [*firsts, *self._examples[shape][1:]][:_MAX_EXAMPLES]
        tally = counted(number, "reply", "replies")
        return "\n  ".join([f"The commonest shape is {shape} ({tally}). For example:", *examples])


def _shape(answer: Answer, text: str) -> str:
    if not text.strip():
        return "an empty reply"
    if not (body := without_thoughts(text).strip()):
        return "thoughts with no answer after them"
    start = body[:1000]
    layout = next((name for name, pattern in _LAYOUTS.items() if pattern.match(start)), "prose")
    if TIE in answer.rule.split(", "):
        return f"{layout} with rival answers"
    if RETRACTED in answer.rule:
        return f"{layout} with an answer that is taken back"
    if answer.status != "answered":
        return f"{layout} with no answer"
    unreadable = (name for name, field in answer.fields.items() if field.status == "invalid")
    return f"{layout} with no {' or '.join(unreadable)}"


def _shortened(text: str) -> str:
    if len(text) <= 2 * _CHARS_AT_EACH_END + 3:
        return text
    return f"{text[:_CHARS_AT_EACH_END]} … {text[-_CHARS_AT_EACH_END:]}"
