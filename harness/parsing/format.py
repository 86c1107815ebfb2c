"""What every answer format shares: the checks that come before reading the text."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

from ..core import Answer, Field, Reply, Status

MAX_REPLY_CHARS = 200_000

_THOUGHT_TAG = re.compile(
    r"[<\[◁](/?)(?:think|thinking|thought|reasoning|scratchpad)[>\]▷]", re.IGNORECASE
)
DECLINES = re.compile(
    r"\b(?:i|we)(?:'m| am|'re| are)? (?:cannot|can't|can not|unable to|not able to|won't|will not)"
    r" (?:be able to )?(?:help|assist|comply|provide|identify|analy[sz]e|answer|process|view|do"
    r"|see (?:an|any|the) (?:image|photo))"
    r"|\bi (?:must|have to) decline",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class AnswerFormat:
    fields: tuple[str, ...]
    parse: Callable[[str], dict[str, Field]]
    pattern: Callable[[Mapping[str, str]], str]
    """From a prompt's factor levels to the regular expression of a well-formed reply."""
    typical_tokens: Callable[[Mapping[str, str]], int]
    """From a prompt's factor levels to the usual length of a reply, for estimates."""

    def read(self, reply: Reply) -> Answer:
        if reply.stop != "end":
            return self._all("truncated" if reply.stop == "length" else "refused")
        if len(reply.text) > MAX_REPLY_CHARS:
            return self._all("invalid")
        return self._remembered(reply.text)

    @cached_property
    def _remembered(self) -> Callable[[str], Answer]:
        """A million replies of "Yes" are read once, and share one Answer."""
        return lru_cache(maxsize=1024)(self._read_text)

    def _read_text(self, text: str) -> Answer:
        text = without_thoughts(text).replace("’", "'")
        answer = Answer(self.parse(text))
        if answer.status == "invalid" and DECLINES.search(text):
            return self._all("refused")
        return answer

    def _all(self, status: Status) -> Answer:
        return Answer(dict.fromkeys(self.fields, Field(status)))


def without_thoughts(text: str) -> str:
    """Drop reasoning blocks, also one that never closes or that the chat template opened."""
    kept: list[str] = []
    start: int | None = 0
    for tag in _THOUGHT_TAG.finditer(text):
        if tag[1]:
            if start is not None:
                kept.clear()
            start = tag.end()
        elif start is not None:
            kept.append(text[start : tag.start()])
            start = None
    return "\n".join(kept if start is None else [*kept, text[start:]])
