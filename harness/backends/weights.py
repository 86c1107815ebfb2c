"""Pin a local model to exact weights, and choose where it runs."""

import hashlib
import os
from pathlib import Path

from ..core import InputError, digest
from .failures import described


def pinned_revision(model: str, revision: str | None) -> str:
    """The hub commit, or the digest of a folder's files. It covers the weights, their
    quantisation, the chat template and the image processor."""
    if Path(model).is_dir():
        files = sorted(p for p in Path(model).iterdir() if p.is_file() and p.name[0] != ".")
        return digest({path.name: _file_digest(path) for path in files})
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import httpx2
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(model, "config.json", revision=revision)).parent.name
    except (OSError, ValueError, RuntimeError, httpx2.HTTPError) as error:
        raise InputError(
            f"--backend: could not fetch the model {model} ({described(str(error))}). Check its "
            "name and the connection, or give the path of a folder that holds it."
        ) from None


def best_device() -> str:
    import torch

    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
