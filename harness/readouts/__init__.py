"""Readouts: from what a model gave for each sample to the answer that is scored."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from ..core import Categories, Record
from .classifiers import CLASSIFIERS
from .naming import Readout, find_classes
from .probing import probe
