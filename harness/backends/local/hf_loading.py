"""Load a vision-language model and its processor with transformers."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ...core import InputError
from ..failures import clean_message
from .weights import WITHOUT_HUB_KERNELS, pinned_to, quiet_transformers

_TOKEN_IDS = ("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id")


def load_processor(model: str, settings: Mapping[str, Any]) -> Any:
    with _explaining_load_errors(model):
        pin = pinned_to(model, settings["revision"])
        processor = quiet_transformers().AutoProcessor.from_pretrained(model, **pin)
    if not settings["tiling"] and has_tiling_switch(processor):
        processor.image_processor.do_image_splitting = False
    return processor


def has_tiling_switch(processor: Any) -> bool:
    return hasattr(processor.image_processor, "do_image_splitting")


def load_model(model: str, settings: Mapping[str, Any], device_map: str | dict[str, Any]) -> Any:
    """Load the weights straight onto their devices, with any adapter.

    The checkpoint's sampling settings are dropped, so that only the request decides them.
    """
    transformers = quiet_transformers()
    options: dict[str, Any] = {"dtype": settings["dtype"], "device_map": device_map}
    if bits := settings.get("quantization"):
        options["quantization_config"] = transformers.BitsAndBytesConfig(
            **{f"load_in_{bits}": True}, bnb_4bit_quant_type="nf4"
        )
    with _explaining_load_errors(model):
        loaded = transformers.AutoModelForImageTextToText.from_pretrained(
            model, **options, **WITHOUT_HUB_KERNELS, **pinned_to(model, settings["revision"])
        )
        ids = {name: getattr(loaded.generation_config, name, None) for name in _TOKEN_IDS}
        kept = {"suppress_tokens": loaded.generation_config.suppress_tokens}
        loaded.generation_config = transformers.GenerationConfig(**ids, **kept)
        if adapter := settings.get("adapter"):
            from peft import PeftModel

            pin = pinned_to(adapter, settings["adapter_revision"])
            loaded = PeftModel.from_pretrained(loaded, adapter, **pin)
    return loaded.eval()


@contextmanager
def _explaining_load_errors(model: str) -> Iterator[None]:
    """Turn an error in loading into an InputError with advice."""
    try:
        yield
    except (OSError, ValueError, RuntimeError, ImportError, AssertionError, KeyError) as error:
        raise InputError(
            f"--backend hf:{model} could not be loaded as a vision-language model: "
            f"{clean_message(str(error))} Check the model and its options. If memory is short, try "
            "--option device_map=auto or quantization=4bit."
        ) from None
