"""Download a benchmark from the Hugging Face hub."""

import os
from pathlib import Path

from ..core import InputError, without_secrets


def download_dataset(
    repository: str, revision: str | None, files: list[str] | None
) -> tuple[Path, str]:
    """Return the local folder and the commit that it holds."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import httpx2
    from huggingface_hub import snapshot_download

    try:
        folder = Path(
            snapshot_download(
                repository, repo_type="dataset", revision=revision, allow_patterns=files
            )
        )
    except (OSError, ValueError, RuntimeError, httpx2.HTTPError) as error:
        cause = without_secrets(str(error)).strip().partition("\n")[0].rstrip(".")
        raise InputError(
            f"Could not download the data set {repository}: {cause}. Get a copy from "
            f"https://huggingface.co/datasets/{repository} and pass its folder with --data PATH."
        ) from None
    return folder, folder.name
