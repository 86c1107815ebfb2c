"""Classify the stop reasons that providers give for a reply."""

import re
from functools import lru_cache
from typing import Literal

from .exchange import Reply, Stop

Ending = Literal["complete", "max tokens", "other limit", "refused", "broken off", "unknown"]
"""Why a reply ended.

"other limit" is one that a higher --max-tokens would not lift, such as the context window.
"""

# Servers keep adding stop reasons, so they are matched by keyword. The first match wins.
_PATTERNS: dict[Ending, str] = {
    "complete": r"^(stop(ped|_?sequence|_word)?|eo[st](_token)?|end(_turn|_of_\w+)?|completed?"
    r"|finish(ed)?|done|normal|success|tool_(calls?|use)|function_call)$",
    "refused": r"refus|filter|safety|sensitive|guardrail|moderat|block|prohibit|recitation|toxic",
    "other limit": r"context|model_length|higher cap|pause_turn|reasoning_deadline",
    "max tokens": r"length|max_\w*tokens|token_limit",
    "broken off": r"error|abort|fail|cancel|time_?out|interrupt|overload|malformed|insufficient"
    r"|^other$",
}
_STOPS: dict[Ending, Stop] = {"max tokens": "length", "other limit": "length", "refused": "refusal"}


@lru_cache(maxsize=256)
def ending_of(reason: str | None) -> Ending:
    """Classify a provider's stop reason. A reply without a reason counts as complete."""
    if not reason:
        return "complete"
    for ending, pattern in _PATTERNS.items():
        if re.search(pattern, reason, re.IGNORECASE):
            return ending
    return "unknown"


def stop_of(reason: str | None) -> Stop:
    """The value of `Reply.stop` for a provider's stop reason."""
    return _STOPS.get(ending_of(reason), "end")


def is_complete_reply(reply: Reply) -> bool:
    """Whether a reply ended normally, and so needs no second try."""
    return reply.stop == "end" and ending_of(reply.native_stop) == "complete"
