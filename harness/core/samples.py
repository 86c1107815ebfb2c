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
    """All that a way of asking may see of a Sample."""

    images: tuple[PhotoRef, ...]
    fields: dict[str, Any] = {}
    draw: int = 0
    text: str | None = None
    """A wording to send instead of the prompt's own."""
    examples: tuple[Example, ...] = ()


class Sample(Struct, frozen=True, omit_defaults=True, gc=False):
    """One question with its right answer. Samples are hashed into a run's name."""

    id: str
    inputs: Inputs
    target: dict[str, Any]
    """The labels as the data spells them, so that a later scorer may read them better."""
    split: str
    cluster: str
    """The independent unit that intervals are computed over."""
    tags: dict[str, Any] = {}
    """What scoring may know and a model may not. A Metric declares those that it reads."""
    fault: str | None = None
    """Why this sample cannot be asked at all, such as a photo that could not be opened."""
    parent: str | None = None
    variant: str | None = None
    """For a perturbed copy: the id of its original, and the perturbation's name."""

    @property
    def is_tested(self) -> bool:
        """It is of the test set itself: neither a perturbed copy nor for training."""
        return self.variant is None and self.split != TRAIN

    @property
    def labels_as_written(self) -> dict[str, Any]:
        """The labels before a checklist replaced any synonym."""
        labels: dict[str, Any] = self.tags.get("as_written", self.target)
        return labels

    @property
    def name_notes(self) -> dict[str, Any]:
        """What a checklist found: `changes`, `ambiguous`, `contradicts` and `absent`, if any."""
        notes: dict[str, Any] = self.tags.get("names", {})
        return notes


class Category(Struct, frozen=True, array_like=True):
    """One of a benchmark's classes."""

    id: str
    names: tuple[str, ...] = ()
    """What a model may call it. A prompt shows the first."""
    flagged: bool = False
    """Venomous, poisonous or in the baseline, as the benchmark's metric has it."""


Categories = tuple[Category, ...]

ONE_CLASS, CLASS_SET, CLASS_SCORES = "one class", "a set of classes", "a score for each class"
"""The kinds of answer that hold class ids, in a field called `class`."""
TRAIN = "train"
"""The split that a probe is fitted on. It is embedded, but never asked about or scored."""
CANDIDATE = "candidate"
"""The tag of a sample that is only a text for photos to be compared with. It holds its names."""
UNLISTED = "-1"
"""The class of an answer that names none of the classes."""


def in_order(ids: Iterable[str]) -> tuple[str, ...]:
    """A set of class ids, with numbers in their own order."""
    return tuple(sorted(set(ids), key=lambda id: (len(id), id)))
