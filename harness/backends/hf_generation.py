"""Batched generation with transformers."""

import io
import sys
import threading
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image

from ..core import Failure, InputError, Outcome, Params, Photo, Reply, Usage
from .backend import Call
from .failures import described
from .hf_constraint import Constraints


class Generator:
    def __init__(self, model: str, device: str, revision: str, dtype: str, tiling: bool) -> None:
        transformers.logging.set_verbosity_error()
        if not sys.stderr.isatty():
            transformers.logging.disable_progress_bar()
        pin = {} if Path(model).is_dir() else {"revision": revision}
        try:
            self._processor = transformers.AutoProcessor.from_pretrained(model, **pin)
            self._model = transformers.AutoModelForImageTextToText.from_pretrained(
                model, dtype=dtype, **pin
            ).to(device)
        except (OSError, ValueError, RuntimeError, ImportError, AssertionError) as error:
            raise InputError(
                f"--backend hf:{model} could not be loaded on {device} as a vision-language model: "
                f"{described(str(error))} Check the model, or try --option device=cpu."
            ) from None
        if not tiling and hasattr(self._processor.image_processor, "do_image_splitting"):
            self._processor.image_processor.do_image_splitting = False
        self._name = f"{model}@{revision[:12]}"
        self._tokenizer = self._processor.tokenizer
        self._tokenizer.padding_side = "left"
        ends = self._model.generation_config.eos_token_id or self._tokenizer.eos_token_id
        self._ends: list[int] = ends if isinstance(ends, list) else [ends]
        self._constraints = Constraints(self._tokenizer, self._ends)
        self._abandoned = threading.Event()

    def generate(self, calls: Sequence[Call]) -> list[Outcome]:
        batches = groupby(calls, key=lambda call: call.request.params)
        return [
            outcome for params, batch in batches for outcome in self._split(list(batch), params)
        ]

    def abandon(self) -> None:
        """Make a generation in another thread stop at its next token."""
        self._abandoned.set()

    def _split(self, calls: list[Call], params: Params) -> list[Outcome]:
        """Halve a batch that fails, until it fits in memory or the bad call stands alone."""
        try:
            return self._batch(calls, params)
        except (RuntimeError, ValueError, IndexError) as error:
            if len(calls) == 1:
                return [_failure(error)]
        half = len(calls) // 2
        return self._split(calls[:half], params) + self._split(calls[half:], params)

    def _batch(self, calls: list[Call], params: Params) -> list[Outcome]:
        inputs = self._processor.apply_chat_template(
            [_conversation(call) for call in calls],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs={"padding": True},
        ).to(self._model.device, dtype=self._model.dtype)
        sampling = {"temperature": params.temperature} if params.temperature else {}
        constraint = [self._constraints.of(params.pattern, len(calls))] if params.pattern else []
        with torch.inference_mode():
            output = self._model.generate(
                **inputs,
                **sampling,
                do_sample=bool(sampling),
                max_new_tokens=params.max_tokens,
                logits_processor=transformers.LogitsProcessorList(constraint),
                stopping_criteria=transformers.StoppingCriteriaList([self._is_abandoned]),
            )
        written = output[:, inputs["input_ids"].shape[1] :].tolist()
        read = inputs["attention_mask"].sum(dim=1).tolist()
        return [self._reply(*pair) for pair in zip(read, written, strict=True)]

    def _is_abandoned(self, tokens: Any, scores: Any) -> Any:
        return torch.full((len(tokens),), self._abandoned.is_set(), device=tokens.device)

    def _reply(self, read: int, written: list[int]) -> Reply:
        end = next((at for at, token in enumerate(written) if token in self._ends), None)
        text = self._tokenizer.decode(written[:end], skip_special_tokens=True)
        usage = Usage(input=read, output=len(written[:end]))
        return Reply(text, "length" if end is None else "end", model=self._name, usage=usage)


def _conversation(call: Call) -> list[dict[str, Any]]:
    def text(words: str) -> dict[str, Any]:
        return {"type": "text", "text": words}

    def photo(found: Photo) -> dict[str, Any]:
        return {"type": "image", "image": Image.open(io.BytesIO(found.data))}

    return [
        {"role": message.role, "content": call.content(message.parts, text, photo)}
        for message in call.request.messages
    ]


def _failure(error: Exception) -> Failure:
    if isinstance(error, torch.OutOfMemoryError):
        return Failure(
            "fatal",
            "One request does not fit in the device's memory. Try --option tiling=false, "
            "--option dtype=bfloat16, a lower --max-tokens or a smaller model.",
        )
    return Failure("rejected", described(f"{type(error).__name__}: {error}"))
