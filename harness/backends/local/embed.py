"""An image or image-and-text encoder in this process."""

import asyncio
import json
from collections.abc import Sequence
from typing import Any, Protocol

from ...core import Failure, InputError, Outcome
from ..backend import Call, Identity, RequestChange, Target
from ..failures import clean_message
from ..pricing.model_facts import ModelFacts
from .running import LocalOptions, local_limits, pil_image, require, run_in_halves, vector_reply
from .weights import model_file, pinned_revision

_TRAINED_ON_LOWER_CASE = ("siglip", "siglip2")
"""Model types whose texts are put in lower case here, since SigLIP 2's tokenizer does not do so."""
_LOAD_ERRORS = (OSError, ValueError, RuntimeError, ImportError, AssertionError)
_OPEN_CLIP_CONFIG = "open_clip_config.json"


class Encoder(Protocol):
    """Each method returns a tensor with one row per input."""

    reads_text: bool

    def images(self, pictures: list[Any]) -> Any: ...
    def texts(self, texts: list[str]) -> Any: ...


class EmbedBackend:
    libraries: Sequence[str] = ("transformers", "torch", "open_clip_torch")

    def __init__(self, target: Target) -> None:
        require("embed", target, "local", "torch", "transformers")
        options = target.options_as(LocalOptions)
        self._device = options.chosen_device(target)
        self.gpus = int(self._device.startswith("cuda"))
        library = _library_for(target.model, options.revision)
        if library == "open_clip":
            require("embed", target, "open-clip", "open_clip")
        marker = _OPEN_CLIP_CONFIG if library == "open_clip" else "config.json"
        settings = {
            "library": library,
            "revision": pinned_revision(target.model, options.revision, marker),
            "dtype": options.chosen_dtype(self._device),
        }
        config = _config(target.model, settings["revision"]) if library == "transformers" else None
        if config is not None and _lacks_its_pooler(config, target.model, settings["revision"]):
            settings["pooling"] = "first token"
        change = None
        if config and config.get("model_type") in _TRAINED_ON_LOWER_CASE:
            change = RequestChange("text", lambda request: not request.images)
            settings[change.setting] = "lower case"
        self.facts = ModelFacts()
        images = target.recipe(self.facts, "hf")
        self.identity = Identity("embed", target.model, images, settings=settings)
        self.limits = local_limits(
            frozenset({"vector"}),
            max_tokens=1,
            concurrency=1,
            batch_size=options.batch_size,
            change=change,
        )

    def open(self) -> None:
        from .encoders import OpenClipEncoder, TransformersEncoder

        model, settings = self.identity.model, self.identity.settings
        load = OpenClipEncoder if settings["library"] == "open_clip" else TransformersEncoder
        try:
            self._encoder: Encoder = load(
                model, self._device, settings["revision"], settings["dtype"]
            )
        except _LOAD_ERRORS as error:
            raise InputError(
                f"--backend embed:{model} could not be loaded on {self._device} as an image "
                f"encoder: {clean_message(str(error))} Check the model, or try --option device=cpu."
            ) from None

    async def send(self, calls: Sequence[Call]) -> list[Outcome]:
        if not self._encoder.reads_text and not all(call.photos for call in calls):
            problem = (
                f"{self.identity.model} cannot embed text. Use a model such as CLIP or SigLIP."
            )
            return [Failure("fatal", problem)] * len(calls)
        return await asyncio.to_thread(run_in_halves, self._embed, calls)

    async def close(self) -> None:
        del self._encoder

    def _embed(self, calls: Sequence[Call]) -> list[Outcome]:
        import torch

        photos = [call.photos[call.request.images[0]] for call in calls if call.photos]
        pictures = [pil_image(photo) for photo in photos]
        texts = [call.request.messages[-1].text for call in calls if not call.photos]
        if self.identity.settings.get("text") == "lower case":
            texts = [text.lower() for text in texts]
        with torch.inference_mode():
            image_vectors = iter(self._encoder.images(pictures) if pictures else ())
            text_vectors = iter(self._encoder.texts(texts) if texts else ())
            rows = [
                next(image_vectors if call.photos else text_vectors).float().cpu().numpy()
                for call in calls
            ]
        name = f"{self.identity.model}@{self.identity.settings['revision'][:12]}"
        return [vector_reply(row, name) for row in rows]


def _config(model: str, revision: str) -> dict[str, Any] | None:
    """A checkpoint's config.json, if it has one."""
    file = model_file(model, "config.json", revision)
    return json.loads(file.read_text(encoding="utf-8")) if file else None


def _lacks_its_pooler(config: dict[str, Any], model: str, revision: str) -> bool:
    """Whether transformers would put a layer with random weights on top of this checkpoint."""
    if "text_config" in config:
        return False
    from .encoders import lacks_its_pooler

    try:
        return lacks_its_pooler(model, revision)
    except _LOAD_ERRORS:
        return False  # `open` reports the error.


def _library_for(model: str, revision: str | None) -> str:
    """The library that loads this model. transformers is preferred, as it needs no other extra."""
    config = model_file(model, "config.json", revision)
    if config and "model_type" in json.loads(config.read_text(encoding="utf-8")):
        return "transformers"
    return "open_clip" if model_file(model, _OPEN_CLIP_CONFIG, revision) else "transformers"
