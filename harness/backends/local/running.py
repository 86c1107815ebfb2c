"""What the backends that run in this process share."""

import io
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from ...core import EncodedPhoto, Failure, InputError, Outcome, Reply, Usage, missing_extra
from ..backend import Call, Limits, Target
from ..failures import clean_message

local_limits = partial(Limits, pinned=True, free=True, in_process=True, greedy=True)
"""The Limits of a model whose weights this process loads."""


class LocalOptions(Struct, forbid_unknown_fields=True):
    revision: str | None = None
    device: str | None = None
    dtype: Literal["auto", "float32", "float16", "bfloat16"] | None = None
    batch_size: Annotated[int, Meta(ge=1)] = 8

    def chosen_device(self, target: Target) -> str:
        if device := self.device or target.device:
            return device
        import torch

        if torch.cuda.is_available():
            return "cuda"
        return "mps" if torch.backends.mps.is_available() else "cpu"

    def chosen_dtype(self, device: str) -> str:
        """The dtype to load.

        A CPU defaults to float32, since most emulate half precision slowly.
        """
        return self.dtype or ("float32" if device == "cpu" else "auto")


def require(route: str, target: Target, extra: str, *packages: str) -> None:
    """Check that a local route's packages are installed, and that no --base-url was given."""
    if target.base_url:
        raise InputError(f"--base-url: {route}: runs in this process. Leave it out, or use vllm:.")
    for package in packages:
        if not find_spec(package):
            raise missing_extra(
                extra, f"--backend {route}:{target.model}", ImportError(f"no {package}")
            )


def json_option(name: str, value: str | dict[str, Any] | None) -> dict[str, Any]:
    """Parse an option whose value is an object, which the command line gives as JSON text."""
    try:
        return msgspec.json.decode(value, type=dict) if isinstance(value, str) else value or {}
    except msgspec.DecodeError:
        raise InputError(
            f"--option {name}: {value} is not a JSON object. Quote it whole."
        ) from None


def run_in_halves(
    run: Callable[[Sequence[Call]], list[Outcome]], calls: Sequence[Call]
) -> list[Outcome]:
    """Run a batch. If it fails, halve it until it fits in memory or the bad call is alone."""
    try:
        return run(calls)
    except (RuntimeError, ValueError, IndexError) as error:
        if len(calls) == 1:
            return [_failure(error)]
    half = len(calls) // 2
    return run_in_halves(run, calls[:half]) + run_in_halves(run, calls[half:])


def _failure(error: Exception) -> Failure:
    if "out of memory" in str(error).lower():
        return Failure(
            "fatal",
            "One request does not fit in the device's memory. Try --resolution 768, "
            "--option dtype=bfloat16, a lower --max-tokens or a smaller model.",
        )
    return Failure("rejected", clean_message(f"{type(error).__name__}: {error}"))


def pil_image(photo: EncodedPhoto) -> Any:
    from PIL import Image

    return Image.open(io.BytesIO(photo.data))


def vector_reply(numbers: Any, model: str | None) -> Outcome:
    """The Reply that holds an embedding, or a Failure if the embedding is empty or not finite."""
    import numpy as np

    vector = np.asarray(numbers, "<f4").ravel()
    if not (vector.size and np.isfinite(vector).all()):
        return Failure("rejected", "the embedding is empty or holds NaN; try a wider dtype")
    return Reply("", model=model, usage=Usage(), vector=vector.tobytes())
