"""Encoders from transformers and from open_clip, with one interface."""

from pathlib import Path
from typing import Any

import torch

from ...core import some_of
from .weights import WITHOUT_HUB_KERNELS, pinned_to, quiet_transformers


def lacks_its_pooler(model: str, revision: str) -> bool:
    """Whether the architecture has a learnt pooling layer whose weights the checkpoint lacks."""
    transformers, pin = quiet_transformers(), pinned_to(model, revision)
    with torch.device("meta"):
        skeleton = transformers.AutoModel.from_config(
            transformers.AutoConfig.from_pretrained(model, **pin)
        )
    if not any(_is_pooler_weight(name) for name, _ in skeleton.named_parameters()):
        return False
    return any(map(_is_pooler_weight, _load(model, "auto", pin)[1]))


def _load(model: str, dtype: str, pin: dict[str, str]) -> tuple[Any, list[str]]:
    """Load a model, and list the weights that it uses and that its checkpoint lacks."""
    loaded, report = quiet_transformers().AutoModel.from_pretrained(
        model, dtype=dtype, output_loading_info=True, **WITHOUT_HUB_KERNELS, **pin
    )
    learnt = {name for name, _ in loaded.named_parameters() if "mask_token" not in name}
    return loaded, [name for name in report["missing_keys"] if name in learnt]


def _is_pooler_weight(weight: str) -> bool:
    return weight.startswith("pooler.")


class TransformersEncoder:
    def __init__(self, model: str, device: str, revision: str, dtype: str) -> None:
        transformers, pin = quiet_transformers(), pinned_to(model, revision)
        self._model, absent = _load(model, dtype, pin)
        self._by_first_token = any(map(_is_pooler_weight, absent))
        if random := sorted(name for name in absent if not _is_pooler_weight(name)):
            raise ValueError(f"the checkpoint lacks {some_of(random, 3)}, which would be random.")
        self._model.to(device)
        self._processor = transformers.AutoProcessor.from_pretrained(model, **pin)
        self.reads_text = hasattr(self._model, "get_text_features")

    def images(self, pictures: list[Any]) -> Any:
        embed = getattr(self._model, "get_image_features", self._model)
        return self._pooled(embed, images=pictures)

    def texts(self, texts: list[str]) -> Any:
        # SigLIP was trained on fully padded text. Padding also makes a vector independent of
        # the other texts in its batch.
        length = self._model.config.text_config.max_position_embeddings
        options = {"padding": "max_length", "truncation": True, "max_length": length}
        return self._pooled(self._model.get_text_features, text=texts, **options)

    def _pooled(self, embed: Any, **arguments: Any) -> Any:
        inputs = self._processor(**arguments, return_tensors="pt").to(self._model.device)
        for name in [name for name, value in inputs.items() if value.is_floating_point()]:
            inputs[name] = inputs[name].to(self._model.dtype)
        output = embed(**inputs)
        if self._by_first_token:  # The checkpoint's own classifier reads this token.
            return output.last_hidden_state[:, 0]
        return getattr(output, "pooler_output", output).flatten(1)


class OpenClipEncoder:
    reads_text = True

    def __init__(self, model: str, device: str, revision: str, dtype: str) -> None:
        import open_clip
        from huggingface_hub import snapshot_download

        # open_clip's own download takes no revision.
        if not Path(model).is_dir():
            wanted = ["open_clip_*", "*.json", "*.txt", "*.model"]
            model = snapshot_download(model, revision=revision, allow_patterns=wanted)
        name = f"local-dir:{model}"
        self._device, self._dtype = device, getattr(torch, dtype.replace("auto", "float32"))
        network, _, self._preprocess = open_clip.create_model_and_transforms(
            name, require_pretrained=True
        )
        self._model = network.to(device, self._dtype).eval()
        self._tokenize = open_clip.get_tokenizer(name)

    def images(self, pictures: list[Any]) -> Any:
        batch = torch.stack([self._preprocess(picture) for picture in pictures])
        return self._model.encode_image(batch.to(self._device, self._dtype))

    def texts(self, texts: list[str]) -> Any:
        return self._model.encode_text(self._tokenize(texts).to(self._device))
