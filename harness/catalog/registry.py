"""The parts that a manifest may name, gathered from the modules that declare them."""

import re
from typing import TypeVar

from ..core import unknown_name
from ..datasets import Loader, Submission
from ..parsing import AnswerFormat
from ..plugins import declared_parts
from ..readouts import Readout
from ..scoring import Metric, Published
from ..strategies import Strategy

_PACKAGES = ("parsing", "strategies", "readouts", "scoring", "suites")
T = TypeVar("T", AnswerFormat, Loader, Metric, Published, Readout, Strategy, Submission)


def parts(kind: type[T]) -> dict[str, T]:
    """Every part of one kind, by name."""
    declared = (part for package in _PACKAGES for part in declared_parts(package))
    found = sorted((part for part in declared if isinstance(part, kind)), key=lambda p: p.name)
    if len(named := {part.name: part for part in found}) < len(found):
        raise RuntimeError(f"Two parts of the kind {kind.__name__} have one name. Rename one.")
    return named


def part(kind: type[T], name: str, where: str) -> T:
    """The part of this kind and name. `where` is the file or flag that named it."""
    if name not in (known := parts(kind)):
        raise unknown_name(
            where, re.sub("(?<=.)([A-Z])", r" \1", kind.__name__).lower(), name, known
        )
    return known[name]
