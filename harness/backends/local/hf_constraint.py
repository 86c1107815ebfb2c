"""Hold a transformers model's output to a regular expression, with llguidance."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import llguidance
import llguidance.hf
import numpy as np
import torch


class Constraints:
    def __init__(self, tokenizer: Any, end_tokens: list[int]) -> None:
        self._hf_tokenizer, self._end_tokens = tokenizer, end_tokens

    @cached_property
    def _tokenizer(self) -> Any:
        return llguidance.hf.from_tokenizer(self._hf_tokenizer, eos_token=self._end_tokens)

    def of(self, pattern: str, rows: int) -> Callable[[Any, Any], Any]:
        """A logits processor for one batch."""
        grammar = llguidance.LLMatcher.grammar_from_regex(pattern)
        matchers = [llguidance.LLMatcher(self._tokenizer, grammar) for _ in range(rows)]
        started = False

        def process(tokens: Any, scores: Any) -> Any:
            nonlocal started
            allowed = np.zeros(scores.shape, dtype=bool)
            for row, matcher, last in zip(allowed, matchers, tokens[:, -1].tolist(), strict=True):
                if started and not matcher.is_stopped():
                    matcher.consume_token(last)
                if matcher.is_error():
                    raise ValueError(matcher.get_error())
                mask = np.frombuffer(matcher.compute_bitmask(), dtype=np.uint8)
                row[:] = np.unpackbits(mask, count=len(row), bitorder="little")
            started = True
            return scores.masked_fill(torch.from_numpy(~allowed).to(scores.device), -torch.inf)

        return process
