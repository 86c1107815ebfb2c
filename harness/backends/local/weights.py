"""Pin a local model to exact weights, and load it at that revision."""

import hashlib
import os
import sys
from pathlib import Path
from typing import Any

from ...core import InputError, digest
from ..failures import clean_message

_DOWNLOAD_ERRORS = (OSError, ValueError, RuntimeError)

WITHOUT_HUB_KERNELS = {"use_kernels": False}
"""The argument that makes `from_pretrained` keep a model's own layers.

On a GPU it would otherwise download compiled code to replace them. That fails on a machine
without the hub, and no revision pins that code, so replies could change unnoticed.
"""


def pinned_revision(model: str, revision: str | None, marker: str = "config.json") -> str:
    """The exact version of a model: its commit on the hub, or the digest of its folder's files.

    That covers the weights, their quantisation, the chat template and the image processor. `marker`
    is a small file to download, whose path in the hub's cache names the commit.
    """
    if Path(model).is_dir():
        files = sorted(p for p in Path(model).iterdir() if p.is_file() and p.name[0] != ".")
        return digest({path.name: _file_digest(path) for path in files})
    try:
        return _download(model, marker, revision).parent.name
    except _DOWNLOAD_ERRORS as error:
        raise InputError(
            f"--backend: could not fetch the model {model} ({clean_message(str(error))}). Check "
            "its name and the connection, or give the path of a folder that holds it."
        ) from None


def model_file(model: str, name: str, revision: str | None) -> Path | None:
    """The path of one of a model's files, downloaded if need be, or None if it is unavailable."""
    if Path(model).is_dir():
        return path if (path := Path(model, name)).is_file() else None
    try:
        return _download(model, name, revision)
    except _DOWNLOAD_ERRORS:
        return None


def _download(model: str, name: str, revision: str | None) -> Path:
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
    """Import transformers with its warnings off, and its progress bars only on a terminal."""
    import transformers

    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    return transformers


def pinned_to(model: str, revision: str) -> dict[str, str]:
    """The arguments that make `from_pretrained` load this revision. A folder needs none."""
    return {} if Path(model).is_dir() else {"revision": revision}
