"""A transformers model in this process."""

import asyncio
from collections.abc import Sequence

from ...core import Outcome
from ..backend import Call, Identity, Target
from ..pricing.model_facts import ModelFacts
from .running import LocalOptions, local_limits, require
from .weights import pinned_revision


class _Options(LocalOptions):
    tiling: bool | None = None
    """Whether a processor that can cut a photo into tiles does so."""


class TransformersBackend:
    libraries: Sequence[str] = ("transformers", "torch", "llguidance")

    def __init__(self, target: Target) -> None:
        require("hf", target, "local", "torch", "transformers", "llguidance")
        options = target.options_as(_Options)
        self._device = options.chosen_device(target)
        self.gpus = int(self._device.startswith("cuda"))
        settings = {
            "revision": pinned_revision(target.model, options.revision),
            "dtype": options.chosen_dtype(self._device),
            # Tiles are ten times the work, which is too much for a CPU.
            "tiling": self._device != "cpu" if options.tiling is None else options.tiling,
        }
        self.facts = ModelFacts()
        images = target.recipe(self.facts, "hf")
        self.identity = Identity("hf", target.model, images, settings=settings)
        self.limits = local_limits(
            frozenset({"temperature", "pattern", "logprobs", "token_logprobs"}),
            max_tokens=512,
            concurrency=1,
            batch_size=options.batch_size,
            order="length",
        )

    def open(self) -> None:
        from .hf_generation import Generator

        self._generator = Generator(self.identity.model, self._device, **self.identity.settings)

    async def send(self, calls: Sequence[Call]) -> list[Outcome]:
        try:
            return await asyncio.to_thread(self._generator.generate, calls)
        except asyncio.CancelledError:
            self._generator.abandon()
            raise

    async def close(self) -> None:
        del self._generator
