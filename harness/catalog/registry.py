"""Look up the parts that a manifest may name: built-in parts, and a user's own functions.

A run folder may come from anyone, so a name in its run.json never loads code by itself.
"""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from ..core import InputError, unknown_name, validated
from ..datasets.dataset import Loader
from ..datasets.submissions import Submission
from ..files.text import read_toml
from ..parsing.format import AnswerFormat
from ..plugins import Plugin, declared_parts, load_plugin
from ..readouts.readout import Readout
from ..scoring.metric import Metric, Preset, Published
from ..strategies.strategy import Strategy
from .manifest import Manifest

_PACKAGES = ("parsing", "strategies", "readouts", "scoring", "suites")
T = TypeVar("T", AnswerFormat, Loader, Metric, Preset, Published, Readout, Strategy, Submission)

_LOADED: dict[tuple[str, str], Plugin] = {}


def parts(kind: type[T]) -> Mapping[str, T]:
    """Every part of one kind, by name."""
    return _parts(kind)  # type: ignore[arg-type]  # mypy takes these classes for unhashable.


@cache
def _parts(kind: type) -> dict[str, Any]:
    declared = (part for package in _PACKAGES for part in declared_parts(package))
    found: list[Any] = [part for part in declared if isinstance(part, kind)]
    found.sort(key=lambda part: part.name)
    if len(named := {part.name: part for part in found}) < len(found):
        raise RuntimeError(f"Two parts of the kind {kind.__name__} have one name. Rename one.")
    return named


def part(kind: type[T], name: str, where: str) -> T:
    """The part of this kind and name. `where` is the file or flag that named it."""
    if name not in (known := parts(kind)):
        in_words = re.sub("(?<=.)([A-Z])", r" \1", kind.__name__).lower()
        raise unknown_name(where, in_words, name, known)
    return known[name]


def is_own_code(name: str) -> bool:
    """Whether a name refers to a user's function, as `file.py:function` does."""
    return ":" in name


def load_own_code(manifest: Manifest, file: Path) -> None:
    """Import the user's loader and metrics that the manifest in `file` names."""
    for reference in filter(is_own_code, [manifest.data.loader, *manifest.metrics]):
        _LOADED[file.stem, reference] = load_plugin(reference, str(file), file.parent)


def can_load(task: str, reference: str) -> bool:
    """Whether the user's function that a run names can be loaded here."""
    try:
        own_code(task, reference)
    except InputError:
        return False
    return True


def own_code(task: str, reference: str) -> Plugin:
    """Return a user's function, loading it through the task's manifest in ./tasks if need be."""
    file = Path("tasks", f"{Path(task).name}.toml")
    if (task, reference) not in _LOADED and file.is_file():
        load_own_code(validated(read_toml(file), Manifest, str(file)), file)
    if (task, reference) not in _LOADED:
        raise InputError(
            f"Scoring this run needs {reference}. Put the manifest that names it at {file}, with "
            "that code beside it."
        )
    return _LOADED[task, reference]
