"""Tell whether a text names one of the data's labels."""

import re
from collections.abc import Iterable, Iterator

from ...pipeline.job import Job

_NOT_NAMES = {
    "",
    "unknown",
    "yes",
    "no",
    "none",
    "spp",
    "aff",
    "var",
    "ssp",
    "subsp",
    "group",
    "complex",
}


class Labels:
    """Every name among a job's labels and candidates, at any rank, and each species' epithet."""

    def __init__(self, job: Job) -> None:
        self._names = {_words(name) for name in _names_of(job)} - _NOT_NAMES

    def named_in(self, text: str) -> bool:
        """True if the text has a name as whole words, in any case, or that name's plural."""
        words = f" {_words(text)} "
        return any(f" {name} " in words or f" {name}s " in words for name in self._names)


def _names_of(job: Job) -> Iterator[str]:
    task = job.task
    for sample in job.dataset.samples:
        marks = task.marker(sample, None).marks
        for field, mark in zip(task.marker.fields, marks, strict=True):
            yield from _with_parts(mark.truth) if field == "species" else mark.truth
        yield from _with_parts(sample.inputs.fields.get("candidate_species", ()))
    for category in task.classes:
        yield from category.names


def _with_parts(species: Iterable[str]) -> Iterator[str]:
    """Give the genus and the epithet of each species, since either gives the label away."""
    for name in species:
        yield from [word for word in _words(name).split() if word.isalpha() and len(word) > 2]


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))
