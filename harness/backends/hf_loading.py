"""Load from transformers quietly, and at the pinned revision."""

import sys
from pathlib import Path
from typing import Any


def quiet_transformers() -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    return transformers


def pinned_to(model: str, revision: str) -> dict[str, str]:
    return {} if Path(model).is_dir() else {"revision": revision}
