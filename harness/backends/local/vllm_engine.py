"""vLLM's asynchronous engine, which takes requests one by one and batches them itself."""

import dataclasses
import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from ...core import (
    EncodedPhoto,
    Failure,
    InputError,
    Outcome,
    Reply,
    Request,
    Usage,
    clean_text,
    digest,
    missing_extra,
    require_known,
)
from ..backend import Call, thinking_switch
from ..failures import clean_message
from .running import pil_image

_QUIET = {
    "VLLM_NO_USAGE_STATS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "VLLM_LOGGING_LEVEL": "WARNING",
    "VLLM_LOGGING_STREAM": "ext://sys.stderr",
}
_ON_ONE_MACHINE = {"VLLM_HOST_IP": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}
_MEMORY_ADVICE = (
    "If it ran out of memory, lower --option max_model_len, max_num_seqs or "
    "gpu_memory_utilization, pass a --resolution, or spread the model with --option "
    "tensor_parallel_size=N."
)
_MIN_LOGPROB = -1e4


class Engine:
    def __init__(self, model: str, options: dict[str, Any]) -> None:
        options = {"disable_log_stats": True} | options
        spans_machines = options.get("distributed_executor_backend") == "ray"
        for name, value in (_QUIET | ({} if spans_machines else _ON_ONE_MACHINE)).items():
            os.environ.setdefault(name, value)
        self._name, self._request_ids = f"{model}@{options['revision'][:12]}", count()
        template = options.pop("chat_template", None)
        variables = options.pop("chat_template_kwargs", {})
        for source, pin in ((model, "revision"), (options.get("tokenizer"), "tokenizer_revision")):
            if source and Path(source).is_dir():
                del options[pin]
        with _stdout_on_stderr():
            self._engine = _start(model, options)
        from vllm.renderers import ChatParams
        from vllm.utils.mistral import is_mistral_tokenizer

        renderer = self._engine.renderer
        is_mistral = is_mistral_tokenizer(renderer.tokenizer)
        fixed = {"add_generation_prompt": True, "tokenize": is_mistral}
        self._chat = partial(ChatParams, chat_template=template)
        self._variables = variables | fixed
        # The chat template has already added the special tokens.
        self._tokenizing = renderer.default_chat_tok_params.with_kwargs(add_special_tokens=False)

    async def ask(self, call: Call) -> Outcome:
        chat = self._chat(
            chat_template_kwargs=self._variables | thinking_switch(call.request.params)
        )
        try:
            _, [prompt] = await self._engine.renderer.render_chat_async(
                [call.messages(_image_part, as_lists=True)], chat, self._tokenizing
            )
            request_id = str(next(self._request_ids))
            outputs = self._engine.generate(prompt, _sampling(call.request), request_id)
            [*_, last] = [output async for output in outputs]
        except Exception as error:  # noqa: BLE001 (processors and templates raise all kinds)
            return self._failure(error.__cause__ or error)
        return self._outcome(call.request, last)

    @property
    def has_died(self) -> bool:
        return bool(self._engine.errored)

    def close(self) -> None:
        self._engine.shutdown()

    def _failure(self, error: BaseException) -> Failure:
        message = clean_message(f"{type(error).__name__}: {error}")
        if self.has_died:
            return Failure("fatal", f"vLLM's engine stopped ({message}). {_MEMORY_ADVICE}")
        if "length" in message or "too long" in message:
            message += " Raise --option max_model_len."
        return Failure("rejected", message)

    def _outcome(self, request: Request, output: Any) -> Outcome:
        [completion], params = output.outputs, request.params
        if completion.finish_reason in ("abort", "error"):
            return Failure("transient", f"The reply broke off ({completion.finish_reason})")
        is_cut = completion.finish_reason == "length"
        # A reply cut off by max_model_len must not be cached, since that option is not in the key.
        if is_cut and len(completion.token_ids) < params.max_tokens:
            return Failure("rejected", "The reply has no room. Raise --option max_model_len.")
        steps = completion.logprobs or []
        first = sorted(steps[0].values(), key=lambda token: token.rank) if steps else []
        likeliest = [
            (text.strip(), p) for text, p in map(_text_and_logprob, first[: params.logprobs or 0])
        ]
        token_logprobs = (
            _text_and_logprob(step[token])
            for step, token in zip(steps, completion.token_ids, strict=False)
        )
        return Reply(
            clean_text(completion.text),
            "length" if is_cut else "end",
            completion.finish_reason,
            self._name,
            Usage(
                len(output.prompt_token_ids),
                len(completion.token_ids),
                output.num_cached_tokens or 0,
            ),
            logprobs=tuple(likeliest) or None,
            tokens=tuple(token_logprobs) if params.token_logprobs else None,
        )


def _start(model: str, options: dict[str, Any]) -> Any:
    try:
        from vllm.platforms import current_platform

        if not current_platform.device_type:
            raise InputError(
                f"--backend vllm:{model}: vLLM finds no GPU. Check nvidia-smi and "
                f"CUDA_VISIBLE_DEVICES, give a server with --base-url, or use hf:{model}, which "
                "runs on a CPU."
            )
        from vllm import AsyncEngineArgs
        from vllm.v1.engine.async_llm import AsyncLLM
    except ImportError as error:
        raise missing_extra("vllm", f"--backend vllm:{model}", error) from None
    known = [field.name for field in dataclasses.fields(AsyncEngineArgs)]
    require_known("--option", "option of vLLM", options, known)
    try:
        return AsyncLLM.from_engine_args(AsyncEngineArgs(model=model, **options))
    except Exception as error:  # noqa: BLE001 (the engine's own error is in another process)
        raise InputError(
            f"--backend vllm:{model} could not start: {clean_message(str(error))} {_MEMORY_ADVICE}"
        ) from None


@contextmanager
def _stdout_on_stderr() -> Iterator[None]:
    """Redirect stdout to stderr, so that the engine's processes never print into --json output."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


def _sampling(request: Request) -> Any:
    from vllm.sampling_params import RequestOutputKind, SamplingParams, StructuredOutputsParams

    params = request.params
    return SamplingParams(
        max_tokens=params.max_tokens,
        temperature=params.temperature or 0,
        # Engines all start from one seed, and would give two replicas the same draw.
        seed=int(digest(request)[:12], 16) if params.temperature else None,
        logprobs=params.logprobs or (0 if params.token_logprobs else None),
        structured_outputs=params.pattern and StructuredOutputsParams(regex=params.pattern),
        skip_special_tokens=False,  # Some models mark their thoughts with such tokens.
        output_kind=RequestOutputKind.FINAL_ONLY,
    )


def _text_and_logprob(token: Any) -> tuple[str, float]:
    return clean_text(token.decoded_token or ""), max(_MIN_LOGPROB, token.logprob)


def _image_part(photo: EncodedPhoto) -> dict[str, Any]:
    name = hashlib.sha256(photo.data).hexdigest()  # Saves vLLM from hashing the decoded pixels.
    return {"type": "image_pil", "image_pil": pil_image(photo), "uuid": name}
