"""What is asked, and what the right answer is."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from .images import PhotoRef


class Example(Struct, frozen=True):
    """A solved case to show the model first."""

    images: tuple[PhotoRef, ...]
    fields: dict[str, Any]
    labels: dict[str, str]


class Inputs(Struct, frozen=True, omit_defaults=True, gc=False):
    """All that a Strategy may see of a Sample."""

    images: tuple[PhotoRef, ...]
    fields: dict[str, Any] = {}
    draw: int = 0
    text: str | None = None
    """A wording to send instead of the prompt's own."""
    examples: tuple[Example, ...] = ()


class Sample(Struct, frozen=True, omit_defaults=True, gc=False):
    id: str
    inputs: Inputs
    target: dict[str, Any]
    """The labels as the data spells them, so that a later scorer may read them better."""
    split: str
    cluster: str
    """The independent unit that intervals are computed over."""
    tags: dict[str, Any] = {}
    fault: str | None = None
    """Why this sample cannot be asked at all, such as a photo that could not be opened."""
    parent: str | None = None
    variant: str | None = None
    """For a perturbed copy: the id of its original, and the perturbation's name."""


class Category(Struct, frozen=True, array_like=True):
    """One of a benchmark's classes."""

    id: str
    names: tuple[str, ...] = ()
    """What a model may call it. A prompt shows the first."""
    flagged: bool = False
    """Venomous, poisonous or in the baseline, as the benchmark's metric has it."""


Categories = tuple[Category, ...]

TRAIN = "train"
"""The split that a probe is fitted on. It is embedded, but never asked about or scored."""
UNLISTED = "-1"
"""The class of an answer that names none of the classes."""


def in_order(ids: Iterable[str]) -> tuple[str, ...]:
    """A set of class ids, with numbers in their own order."""
    return tuple(sorted(set(ids), key=lambda id: (len(id), id)))
