"""Order several queues' samples by specimen, so that stopping early leaves them paired."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ..core import Sample, digest
from .backend_queue import BackendQueue

Specimen = list[tuple[BackendQueue, Sample]]
"""The samples of one specimen, each with the queue that asks about it."""


def shuffled_place(specimen: str) -> str:
    """The key that sorts specimens into a shuffled order, which is the same each time.

    Data is often sorted by species, so its first specimens are no fair sample.
    """
    return digest(specimen)


def by_specimen(queues: Sequence[BackendQueue]) -> Iterator[Specimen]:
    """The specimens, shuffled. A single queue, with nothing to pair, keeps its own order."""
    if len(queues) == 1:
        return ([(queues[0], sample)] for sample in queues[0].samples)
    specimens: defaultdict[str, Specimen] = defaultdict(list)
    for queue in queues:
        for sample in queue.samples:
            specimens[queue.specimen_of(sample)].append((queue, sample))
    return (specimens[name] for name in sorted(specimens, key=shuffled_place))
