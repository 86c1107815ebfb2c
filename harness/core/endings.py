"""What a provider's stop reason says of whether a reply is whole."""

import re
from functools import lru_cache
from typing import Literal

from .exchange import Reply, Stop

Ending = Literal["whole", "max tokens", "other limit", "refused", "broken off", "unknown"]
"""Another limit, such as the context window, is one that a higher --max-tokens would not lift."""

# Servers keep coining reasons, so they are known by their words. The first match wins.
_WORDS: dict[Ending, str] = {
    "whole": r"^(stop(ped|_?sequence|_word)?|eo[st](_token)?|end(_turn|_of_\w+)?|completed?"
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
    """How a reply with this stop reason ended. One that gives no reason is taken to be whole."""
    if not reason:
        return "whole"
    for ending, words in _WORDS.items():
        if re.search(words, reason, re.IGNORECASE):
            return ending
    return "unknown"


def stop_of(reason: str | None) -> Stop:
    """The Stop of a reply with this stop reason."""
    return _STOPS.get(ending_of(reason), "end")


def is_plainly_whole(reply: Reply) -> bool:
    """Whether a reply is sure to need no second try."""
    return reply.stop == "end" and ending_of(reply.native_stop) == "whole"
