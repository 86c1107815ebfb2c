"""A transformers model in this process."""

import asyncio
import json
from collections.abc import Sequence
from typing import Any, Literal

from ...core import InputError, Outcome
from ..backend import Call, Identity, Target
from ..pricing.model_facts import LOCAL_MAX_TOKENS, REASONING_MAX_TOKENS
from .running import LocalOptions, json_option, local_limits, require
from .templates import facts_from_template
from .weights import model_file, pinned_revision

_NEUTRAL_WHEN_GREEDY = {"repetition_penalty": 1, "no_repeat_ngram_size": 0, "num_beams": 1}


class _Options(LocalOptions):
    tiling: bool | None = None
    """Whether a processor that can cut a photo into tiles does so."""
    device_map: str | dict[str, Any] | None = None
    """How to spread the model over devices: auto, balanced, or JSON from module to device."""
    quantization: Literal["4bit", "8bit"] | None = None
    adapter: str | None = None
    """A PEFT adapter's name on the hub, or its folder."""
    processor_kwargs: str | dict[str, Any] | None = None
    chat_template_kwargs: str | dict[str, Any] | None = None


class TransformersBackend:
    libraries: Sequence[str] = ("transformers", "torch", "torchvision", "llguidance", "peft")

    def __init__(self, target: Target) -> None:
        require("hf", target, "local", "torch", "transformers", "llguidance")
        options = target.options_as(_Options)
        if options.device and options.device_map:
            raise InputError("--option: device and device_map both place the model. Keep one.")
        self._device, self._device_map = options.chosen_device(target), _device_map(options)
        self._warn, self._forbids_tiling = target.warn, options.tiling is False
        self.gpus = int(self._device.startswith("cuda"))
        revision = pinned_revision(target.model, options.revision)
        settings = {
            "revision": revision,
            "dtype": options.chosen_dtype(self._device),
            # Tiles are ten times the work, which is too much for a CPU.
            "tiling": self._device != "cpu" if options.tiling is None else options.tiling,
        } | _chosen_settings(target, options)
        if target.has_temperature or _ships_penalties(target.model, revision):
            # Earlier releases applied the model's own generation settings. This keeps their
            # cached replies from being reused.
            settings["sampling"] = "as asked"
        variables = json_option("chat_template_kwargs", options.chat_template_kwargs)
        self.facts = facts_from_template(target.model, revision, variables)
        images = target.recipe(self.facts, "hf")
        self.identity = Identity("hf", target.model, images, settings=settings)
        self.limits = local_limits(
            frozenset({"temperature", "pattern", "logprobs", "token_logprobs"}),
            max_tokens=REASONING_MAX_TOKENS if self.facts.reasons else LOCAL_MAX_TOKENS,
            former_max_tokens=(LOCAL_MAX_TOKENS,),
            concurrency=1,
            batch_size=options.batch_size,
            order="length",
            thinking=frozenset({"off", "on"}),
        )

    def open(self) -> None:
        from .hf_generation import Generator
        from .hf_loading import has_tiling_switch, load_model, load_processor

        model, settings = self.identity.model, self.identity.settings
        processor = load_processor(model, settings)
        if self._forbids_tiling and not has_tiling_switch(processor):
            self._warn(
                f"--option tiling does nothing for {model}. To send fewer tokens, pass "
                "--resolution."
            )
        weights = load_model(model, settings, self._device_map or self._device)
        self._generator = Generator(model, weights, processor, settings)

    async def send(self, calls: Sequence[Call]) -> list[Outcome]:
        try:
            return await asyncio.to_thread(self._generator.generate, calls)
        except asyncio.CancelledError:
            self._generator.abandon()
            raise

    async def close(self) -> None:
        del self._generator


def _device_map(options: _Options) -> str | dict[str, Any] | None:
    if str(options.device_map).startswith("{"):
        return json_option("device_map", options.device_map)
    return options.device_map


def _chosen_settings(target: Target, options: _Options) -> dict[str, Any]:
    """The identity settings for those of the user's options that change replies."""
    settings: dict[str, Any] = {}
    for name in ("processor_kwargs", "chat_template_kwargs"):
        if value := json_option(name, getattr(options, name)):
            settings[name] = value
    if options.quantization:
        require("hf", target, "quantize", "bitsandbytes")
        settings["quantization"] = options.quantization
    if adapter := options.adapter:
        require("hf", target, "local", "peft")
        settings["adapter"] = adapter
        settings["adapter_revision"] = pinned_revision(adapter, None, "adapter_config.json")
    return settings


def _ships_penalties(model: str, revision: str) -> bool:
    """Whether the model's own generation settings would change even a greedy reply."""
    if not (file := model_file(model, "generation_config.json", revision)):
        return False
    shipped = json.loads(file.read_text(encoding="utf-8"))
    return any(shipped.get(name) not in (None, off) for name, off in _NEUTRAL_WHEN_GREEDY.items())
