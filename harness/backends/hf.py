"""A transformers model in this process."""

import asyncio
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Annotated, Literal

from msgspec import Meta, Struct

from ..core import InputError, Outcome, missing_extra
from .backend import Call, Identity, Limits, Target
from .model_facts import ModelFacts
from .weights import best_device, pinned_revision


class _Options(Struct, forbid_unknown_fields=True):
    revision: str | None = None
    device: str | None = None
    dtype: Literal["auto", "float32", "float16", "bfloat16"] | None = None
    batch_size: Annotated[int, Meta(ge=1)] = 8
    tiling: bool | None = None
    """Whether a processor that can cut a photo into tiles does so."""


class TransformersBackend:
    def __init__(self, target: Target) -> None:
        if target.base_url:
            raise InputError("--base-url: hf: runs in this process. For a server, use vllm:MODEL.")
        for package in ("torch", "transformers", "llguidance"):
            if not find_spec(package):
                raise missing_extra("local", "--backend hf:", ImportError(f"no {package}"))
        options = target.options_as(_Options)
        self._device = options.device or best_device()
        on_cpu = self._device == "cpu"
        settings = {
            "revision": pinned_revision(target.model, options.revision),
            # Most CPUs emulate half precision slowly, and tiles are ten times the work.
            "dtype": options.dtype or ("float32" if on_cpu else "auto"),
            "tiling": not on_cpu if options.tiling is None else options.tiling,
        }
        self.facts = ModelFacts()
        images = self.facts.recipe("hf", target.originals)
        self.identity = Identity("hf", target.model, images, settings=settings)
        self.limits = Limits(
            frozenset({"temperature", "pattern"}),
            max_tokens=512,
            concurrency=1,
            batch_size=options.batch_size,
            pinned=True,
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
