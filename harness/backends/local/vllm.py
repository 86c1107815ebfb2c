"""vLLM in this process."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from msgspec import Meta, Struct

from ...core import InputError, Outcome, digest, user_path, validated
from ..backend import Call, Identity, Target, thought_marker_change
from ..pricing.model_facts import LOCAL_MAX_TOKENS, REASONING_MAX_TOKENS
from .running import local_limits, require
from .templates import facts_from_template
from .weights import pinned_revision

_HARDWARE_OPTIONS = re.compile(
    r"(tensor|pipeline|data)_parallel_size|distributed_executor_backend|disable_custom_all_reduce"
    r"|cpu_offload_gb|gpu_memory_utilization|kv_cache_memory_bytes|mm_processor_cache_gb"
    r"|max_model_len|max_num_batched_tokens|max_num_seqs|limit_mm_per_prompt"
    r"|enable_chunked_prefill|enable_prefix_caching|enforce_eager"
    r"|disable_log_stats|download_dir|trust_remote_code"
)
"""Options that only fit a model to a machine. Any other may change replies, so it is in the key."""

_REFUSED_OPTIONS = {
    "model": "give it in --backend instead",
    "hf_token": "give it in the variable HF_TOKEN instead",
    "generation_config": "sampling follows --temperature alone. Leave it out",
    "override_generation_config": "sampling follows --temperature alone. Leave it out",
}
_Count = Annotated[int, Meta(ge=1)]


class _Known(Struct):
    """The options of vLLM that the harness reads too."""

    tensor_parallel_size: _Count = 1
    pipeline_parallel_size: _Count = 1
    data_parallel_size: _Count = 1
    max_num_seqs: _Count = 256
    chat_template_kwargs: dict[str, Any] = {}


class VllmBackend:
    libraries: Sequence[str] = ("vllm", "transformers", "torch")

    def __init__(self, target: Target) -> None:
        require("vllm", target, "vllm", "vllm")
        self._options = options = _parsed(target.options)
        for name, advice in _REFUSED_OPTIONS.items():
            if name in options:
                raise InputError(f"--option {name}: {advice}.")
        known = validated(options, _Known, "--option")
        options["revision"] = pinned_revision(target.model, options.get("revision"))
        if tokenizer := options.get("tokenizer"):
            options["tokenizer_revision"] = pinned_revision(
                str(tokenizer), options.get("tokenizer_revision"), "tokenizer_config.json"
            )
        settings = {
            name: value for name, value in options.items() if not _HARDWARE_OPTIONS.fullmatch(name)
        }
        if template := options.get("chat_template"):
            options["chat_template"] = _read_template(str(template))
            settings["chat_template"] = digest(options["chat_template"])
        self.facts = facts_from_template(
            target.model,
            options["revision"],
            known.chat_template_kwargs,
            options.get("chat_template"),
        )
        images = target.recipe(self.facts, "vllm")
        marker_settings, change = thought_marker_change(target.model)
        self.identity = Identity("vllm", target.model, images, settings=settings | marker_settings)
        self.limits = local_limits(
            frozenset({"temperature", "pattern", "logprobs", "token_logprobs"}),
            max_tokens=REASONING_MAX_TOKENS if self.facts.reasons else LOCAL_MAX_TOKENS,
            former_max_tokens=(LOCAL_MAX_TOKENS,),
            # Twice what the engine runs at once, so that its queue is never empty.
            concurrency=2 * known.max_num_seqs * known.data_parallel_size,
            order="photo",
            thinking=frozenset({"off", "on"}),
            change=change,
        )
        self.gpus = (
            known.tensor_parallel_size * known.pipeline_parallel_size * known.data_parallel_size
        )

    @property
    def has_died(self) -> bool:
        return self._engine.has_died

    def open(self) -> None:
        from .vllm_engine import Engine

        self._engine = Engine(self.identity.model, self._options)

    async def send(self, calls: Sequence[Call]) -> list[Outcome]:
        return [await self._engine.ask(call) for call in calls]

    async def close(self) -> None:
        vars(self).pop("_engine").close()


def _parsed(options: Mapping[str, Any]) -> dict[str, Any]:
    """Normalise the options. A name may be spelt as vLLM's flag, and a value is JSON or text."""

    def value_of(name: str, value: Any) -> Any:
        if not isinstance(value, str) or name.endswith(("revision", "chat_template")):
            return value
        try:
            return json.loads(value.lower() if value in ("True", "False") else value)
        except ValueError:
            if value.startswith(("{", "[")):
                raise InputError(f"--option {name}: {value} is not JSON. Quote it whole.") from None
            return value

    named = {name.lstrip("-").replace("-", "_"): value for name, value in options.items()}
    return {name: value_of(name, value) for name, value in named.items()}


def _read_template(file: str) -> str:
    try:
        return user_path(file).read_text(encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise InputError(f"--option chat_template: give a UTF-8 file's path ({error}).") from None
