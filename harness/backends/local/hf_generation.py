"""Batched generation with transformers, optionally constrained to a regex by llguidance."""

import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from itertools import groupby
from typing import Any

import llguidance
import llguidance.hf
import numpy as np
import torch
import transformers
from msgspec.structs import replace

from ...core import Outcome, Reply, Stop, Usage
from ..backend import Call, thinking_switch
from .running import pil_image, run_in_halves

_THOUGHT_ENDS = ("</think>", "[/THINK]", "<channel|>")


class Constraints:
    def __init__(self, tokenizer: Any, end_tokens: list[int]) -> None:
        self._hf_tokenizer, self._end_tokens = tokenizer, end_tokens

    @cached_property
    def _tokenizer(self) -> Any:
        return llguidance.hf.from_tokenizer(self._hf_tokenizer, eos_token=self._end_tokens)

    def logits_processor(self, pattern: str, rows: int) -> Callable[[Any, Any], Any]:
        """A logits processor that makes each of a batch's `rows` match the pattern."""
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


class Generator:
    """Generates the replies of one loaded model."""

    def __init__(self, name: str, model: Any, processor: Any, settings: Mapping[str, Any]) -> None:
        self._model, self._processor = model, processor
        self._name = f"{name}@{settings['revision'][:12]}"
        self._processor_kwargs = settings.get("processor_kwargs", {}) | {"padding": True}
        self._variables = settings.get("chat_template_kwargs", {})
        self._tokenizer = self._processor.tokenizer
        self._tokenizer.padding_side = "left"
        ends = self._model.generation_config.eos_token_id or self._tokenizer.eos_token_id
        self._end_tokens: list[int] = ends if isinstance(ends, list) else [ends]
        added = self._tokenizer.added_tokens_decoder.items()
        self._thought_ends = {
            id for id, one in added if one.special and one.content in _THOUGHT_ENDS
        }
        self._constraints = Constraints(self._tokenizer, self._end_tokens)
        self._abandoned = threading.Event()

    def generate(self, calls: Sequence[Call]) -> list[Outcome]:
        # Processors cannot mix calls that have photos with calls that have none.
        batches = groupby(calls, key=lambda call: (call.request.params, bool(call.photos)))
        return [
            outcome for _, batch in batches for outcome in run_in_halves(self._batch, list(batch))
        ]

    def abandon(self) -> None:
        """Make a generation in another thread stop at its next token."""
        self._abandoned.set()

    def _batch(self, calls: Sequence[Call]) -> list[Outcome]:
        params = calls[0].request.params
        inputs = self._processor.apply_chat_template(
            [_conversation(call) for call in calls],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs=dict(self._processor_kwargs),
            **self._variables | thinking_switch(params),
        ).to(self._model.device, dtype=self._model.dtype)
        # By default, transformers would sample only among the 50 likeliest tokens.
        sampling = {"temperature": params.temperature, "top_k": 0} if params.temperature else {}
        constraint = []
        if params.pattern:
            constraint.append(self._constraints.logits_processor(params.pattern, len(calls)))
        with torch.inference_mode():
            output = self._model.generate(
                **inputs,
                **sampling,
                do_sample=bool(sampling),
                return_dict_in_generate=True,
                output_logits=bool(params.logprobs or params.token_logprobs),
                max_new_tokens=params.max_tokens,
                logits_processor=transformers.LogitsProcessorList(constraint),
                stopping_criteria=transformers.StoppingCriteriaList([self._is_abandoned]),
            )
        generated = output.sequences[:, inputs["input_ids"].shape[1] :].tolist()
        input_tokens = inputs["attention_mask"].sum(dim=1).tolist()
        replies = [self._reply(*pair) for pair in zip(input_tokens, generated, strict=True)]
        if params.token_logprobs:
            logprobs = self._token_logprobs(generated, output.logits)
            replies = [
                replace(r, tokens=tokens) for r, tokens in zip(replies, logprobs, strict=True)
            ]
        if not params.logprobs:
            return [*replies]
        tops = [self._top_logprobs(logits, params.logprobs) for logits in output.logits[0]]
        return [replace(reply, logprobs=top) for reply, top in zip(replies, tops, strict=True)]

    def _token_logprobs(
        self, generated: list[list[int]], steps: Any
    ) -> list[tuple[tuple[str, float], ...]]:
        """Each reply's tokens with their log-probabilities. `steps` holds each step's logits."""
        logprobs = [
            logits.float().log_softmax(-1)[range(len(generated)), list(tokens)].tolist()
            for logits, tokens in zip(steps, zip(*generated, strict=True), strict=True)
        ]
        decode = partial(self._tokenizer.decode, skip_special_tokens=True)
        return [
            tuple(
                (text, step[row])
                for t, step in zip(tokens, logprobs, strict=True)
                if (text := decode([t]))
            )
            for row, tokens in enumerate(generated)
        ]

    def _top_logprobs(self, logits: Any, count: int) -> tuple[tuple[str, float], ...]:
        """The `count` likeliest tokens under these logits, with their log-probabilities."""
        values, tokens = logits.float().log_softmax(-1).topk(count)
        words = (self._tokenizer.decode([token]).strip() for token in tokens.tolist())
        return tuple(zip(words, values.tolist(), strict=True))

    def _is_abandoned(self, tokens: Any, scores: Any) -> Any:
        return torch.full((len(tokens),), self._abandoned.is_set(), device=tokens.device)

    def _reply(self, input_tokens: int, generated: list[int]) -> Reply:
        end = next((at for at, token in enumerate(generated) if token in self._end_tokens), None)
        thoughts, answer = self._split_thoughts(generated[:end])
        decode = partial(self._tokenizer.decode, skip_special_tokens=True)
        usage = Usage(input=input_tokens, output=len(generated[:end]), reasoning=len(thoughts))
        stop: Stop = "length" if end is None else "end"
        return Reply(
            decode(answer), stop, None, self._name, usage, thoughts=decode(thoughts) or None
        )

    def _split_thoughts(self, generated: list[int]) -> tuple[list[int], list[int]]:
        """Split the tokens into thoughts and answer, after the last special token that ends a
        thought. Decoding would drop that token."""
        ends = (at + 1 for at, token in enumerate(generated) if token in self._thought_ends)
        cut = max(ends, default=0)
        return generated[:cut], generated[cut:]


def _conversation(call: Call) -> list[dict[str, Any]]:
    return call.messages(lambda photo: {"type": "image", "image": pil_image(photo)}, as_lists=True)
