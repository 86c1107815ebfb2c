"""What is asked, and what the right answer is."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from .images import PhotoRef


class Example(Struct, frozen=True):
    """A few-shot example: photos with their right answer, shown before the question."""

    images: tuple[PhotoRef, ...]
    fields: dict[str, Any]
    labels: dict[str, str]


class Inputs(Struct, frozen=True, omit_defaults=True, gc=False):
    """The part of a Sample that a strategy may see. It excludes the right answer."""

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
    """Metadata for scoring, which a model never sees. A Metric declares the tags it reads."""
    fault: str | None = None
    """Why this sample cannot be asked at all, such as a photo that could not be opened."""
    parent: str | None = None
    variant: str | None = None
    """For a perturbed copy: the id of its original, and the perturbation's name."""

    @property
    def is_tested(self) -> bool:
        """Whether the sample is in the test set: neither a perturbed copy nor a training sample."""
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
    """The names that a model may give the class. A prompt shows the first."""
    flagged: bool = False
    """True if the benchmark's metric singles the class out, for instance as venomous."""


Categories = tuple[Category, ...]

ONE_CLASS, CLASS_SET, CLASS_SCORES = "one class", "a set of classes", "a score for each class"
"""The kinds of answer that hold class ids, in a field called `class`."""
TRAIN = "train"
"""The split that a probe is fitted on. It is embedded, but never asked about or scored."""
CANDIDATE = "candidate"
"""The tag that holds a class's names, on a text-only sample that photos are compared with."""
UNLISTED = "-1"
"""The class of an answer that names none of the classes."""


def sorted_class_ids(ids: Iterable[str]) -> tuple[str, ...]:
    """The distinct class ids, sorted so that numeric ids are in numeric order."""
    return tuple(sorted(set(ids), key=lambda id: (len(id), id)))
