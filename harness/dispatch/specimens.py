"""Order several jobs' samples by specimen, so that stopping early leaves them paired."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ..core import Sample, digest
from .job import Job

Specimen = list[tuple[Job, Sample]]
"""All that the jobs have to ask about one specimen."""


def by_specimen(jobs: Sequence[Job]) -> Iterator[Specimen]:
    """The specimens in a shuffled order, which is the same each time.

    Data is often sorted by species, so its first specimens are no fair sample. A job by itself has
    nothing to be paired with, and keeps the order that suits its backend.
    """
    if len(jobs) == 1:
        return ([(jobs[0], sample)] for sample in jobs[0].samples)
    specimens: defaultdict[str, Specimen] = defaultdict(list)
    for job in jobs:
        for sample in job.samples:
            specimens[job.specimen_of(sample)].append((job, sample))
    return (specimens[name] for name in sorted(specimens, key=digest))
