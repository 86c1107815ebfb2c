"""The loaders and metrics that a user's manifest names as FILE.py:FUNCTION or MODULE:FUNCTION.

A run folder may come from anyone, so the names in its run.json are never enough to run code.
"""

from pathlib import Path

from ..core import InputError, validated
from ..files import read_toml
from ..plugins import Plugin, load_plugin
from .manifest import Manifest

_LOADED: dict[tuple[str, str], Plugin] = {}


def is_own_code(name: str) -> bool:
    return ":" in name


def load_own_code(manifest: Manifest, file: Path) -> None:
    for reference in filter(is_own_code, [manifest.data.loader, *manifest.metrics]):
        _LOADED[file.stem, reference] = load_plugin(reference, str(file), file.parent)


def own_code(task: str, reference: str) -> Plugin:
    """As this process has loaded it, or else by way of the manifest in ./tasks."""
    file = Path("tasks", f"{Path(task).name}.toml")
    if (task, reference) not in _LOADED and file.is_file():
        load_own_code(validated(read_toml(file), Manifest, str(file)), file)
    if (task, reference) not in _LOADED:
        raise InputError(
            f"Scoring this run needs {reference}. Put the manifest that names it at {file}, with "
            "that code beside it."
        )
    return _LOADED[task, reference]
