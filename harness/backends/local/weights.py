"""Pin a local model to exact weights, and load it at that revision."""

import hashlib
import os
import sys
from pathlib import Path
from typing import Any

from ...core import InputError, digest
from ..failures import described

_NOT_FETCHED = (OSError, ValueError, RuntimeError)


def pinned_revision(model: str, revision: str | None, marker: str = "config.json") -> str:
    """The hub commit, or the digest of a folder's files. It covers the weights, their
    quantisation, the chat template and the image processor."""
    if Path(model).is_dir():
        files = sorted(p for p in Path(model).iterdir() if p.is_file() and p.name[0] != ".")
        return digest({path.name: _file_digest(path) for path in files})
    try:
        return _fetched(model, marker, revision).parent.name
    except _NOT_FETCHED as error:
        raise InputError(
            f"--backend: could not fetch the model {model} ({described(str(error))}). Check its "
            "name and the connection, or give the path of a folder that holds it."
        ) from None


def model_file(model: str, name: str, revision: str | None) -> Path | None:
    if Path(model).is_dir():
        return path if (path := Path(model, name)).is_file() else None
    try:
        return _fetched(model, name, revision)
    except _NOT_FETCHED:
        return None


def _fetched(model: str, name: str, revision: str | None) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import httpx2
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(model, name, revision=revision))
    except httpx2.HTTPError as error:
        raise OSError(error) from None


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def quiet_transformers() -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    return transformers


def pinned_to(model: str, revision: str) -> dict[str, str]:
    return {} if Path(model).is_dir() else {"revision": revision}
