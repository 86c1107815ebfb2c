"""Encoders from transformers and from open_clip, behind one pair of methods."""

from pathlib import Path
from typing import Any

import torch

from .weights import pinned_to, quiet_transformers


class TransformersEncoder:
    def __init__(self, model: str, device: str, revision: str, dtype: str) -> None:
        transformers, pin = quiet_transformers(), pinned_to(model, revision)
        self._model = transformers.AutoModel.from_pretrained(model, dtype=dtype, **pin).to(device)
        self._processor = transformers.AutoProcessor.from_pretrained(model, **pin)
        self.reads_text = hasattr(self._model, "get_text_features")

    def images(self, pictures: list[Any]) -> Any:
        embed = getattr(self._model, "get_image_features", self._model)
        return self._pooled(embed, images=pictures)

    def texts(self, texts: list[str]) -> Any:
        # SigLIP was trained on padded text, and so no embedding depends on its batch either.
        length = self._model.config.text_config.max_position_embeddings
        options = {"padding": "max_length", "truncation": True, "max_length": length}
        return self._pooled(self._model.get_text_features, text=texts, **options)

    def _pooled(self, embed: Any, **given: Any) -> Any:
        inputs = self._processor(**given, return_tensors="pt").to(self._model.device)
        for name in [name for name, value in inputs.items() if value.is_floating_point()]:
            inputs[name] = inputs[name].to(self._model.dtype)
        output = embed(**inputs)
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
