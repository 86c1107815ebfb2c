"""Readouts: from what a model gave for each sample to the answer that is scored."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from ..core import Categories, Record
