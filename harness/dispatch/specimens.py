"""Order several queues' samples by specimen, so that stopping early leaves them paired."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ..core import Sample
from ..stats.shuffling import shuffle_key
from .backend_queue import BackendQueue

Specimen = list[tuple[BackendQueue, Sample]]
"""The samples of one specimen, each with the queue that asks about it."""


def by_specimen(queues: Sequence[BackendQueue]) -> Iterator[Specimen]:
    """The specimens, shuffled. A single queue, with nothing to pair, keeps its own order."""
    if len(queues) == 1:
        return ([(queues[0], sample)] for sample in queues[0].samples)
    specimens: defaultdict[str, Specimen] = defaultdict(list)
    for queue in queues:
        for sample in queue.samples:
            specimens[queue.specimen_of(sample)].append((queue, sample))
    return (specimens[name] for name in sorted(specimens, key=shuffle_key))
