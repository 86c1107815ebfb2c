"""Readouts: from what a model gave for each sample to the answer that is scored."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from ..core import Categories, Record
from .classifiers import CLASSIFIERS
from .naming import find_classes
from .probing import probe

Readout = Callable[[Iterable[Record], Categories, Sequence[str]], Iterator[Record]]
"""Given all the records, the classes and the fields to fill. It returns a record for each."""

__all__ = ["CLASSIFIERS", "Readout", "find_classes", "probe"]
