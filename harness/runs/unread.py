"""Say what a run's unreadable replies look like, so that their cause can be found."""

import re
from collections import Counter, defaultdict

from ..core import Answer, counted
from ..parsing.unwrapping import without_thoughts
from ..parsing.weighing import RETRACTED, TIE

_EXAMPLES = 3
_ENDS_SHOWN = 50
_LAYOUTS = {
    "JSON": re.compile(r"\s*(?:```\w*\s*)?[\[{]"),
    "a table": re.compile(r"(?:.*\n){0,3}\|.*\|"),
    "labelled lines": re.compile(r"\W*\w+\W{0,2}:.*\n+\W*\w+\W{0,2}:"),
    "a few words": re.compile(r"\s*(?:\S+\s+){0,4}\S+\s*\Z"),
}


class Unread:
    """Replies that could not be read, or not wholly, counted by shape and with a few kept."""

    def __init__(self) -> None:
        self._shapes: Counter[str] = Counter()
        self._examples: defaultdict[str, list[str]] = defaultdict(list)

    def note(self, sample: str, answer: Answer, text: str) -> None:
        shape = _shape(answer, text)
        self._shapes[shape] += 1
        if len(self._examples[shape]) < _EXAMPLES:
            self._examples[shape].append(f"{sample}: {_shortened(text)!r}")

    def described(self) -> str:
        """The commonest shape, and examples of it and of the next."""
        if not (ranked := self._shapes.most_common(_EXAMPLES)):
            return ""
        firsts = [self._examples[shape][0] for shape, _ in ranked]
        [(shape, number), *_] = ranked
        examples = [*firsts, *self._examples[shape][1:]][:_EXAMPLES]
        tally = counted(number, "reply", "replies")
        return "\n  ".join([f"The commonest shape is {shape} ({tally}). For example:", *examples])


def _shape(answer: Answer, text: str) -> str:
    if not text.strip():
        return "an empty reply"
    if not (said := without_thoughts(text).strip()):
        return "thoughts with no answer after them"
    opening = said[:1000]
    layout = next((name for name, form in _LAYOUTS.items() if form.match(opening)), "prose")
    if TIE in answer.rule.split(", "):
        return f"{layout} with rival answers"
    if RETRACTED in answer.rule:
        return f"{layout} with an answer that is taken back"
    if answer.status != "answered":
        return f"{layout} with no answer"
    unread = (name for name, field in answer.fields.items() if field.status == "invalid")
    return f"{layout} with no {' or '.join(unread)}"


def _shortened(text: str) -> str:
    if len(text) <= 2 * _ENDS_SHOWN + 3:
        return text
    return f"{text[:_ENDS_SHOWN]} … {text[-_ENDS_SHOWN:]}"
