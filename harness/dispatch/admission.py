"""Under a budget, begin only the specimens that every run can finish."""

import asyncio
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import islice

from .backend_queue import BackendQueue
from .specimens import Specimen, by_specimen

_PRICED_AHEAD = 8
"""Pricing a specimen encodes its photos, so several are priced at once."""


class Admission:
    """Admits specimens in order, each once the budget can finish it and all those before it.

    A quick model may thus run ahead of a slow one, but only as far as the money would let the slow
    one follow. When the budget is spent, the runs have answered the same specimens, except
    perhaps the last.
    """

    def __init__(self, queues: Sequence[BackendQueue], tasks: asyncio.TaskGroup) -> None:
        self._queues, self._spending, self._tasks = queues, queues[0].spending, tasks
        has_several_calls = len(queues) > 1 or queues[0].most_turns > 1
        self._is_needed = self._spending.max_cost is not None and has_several_calls
        self._unpriced = by_specimen(queues) if self._is_needed else iter(())
        self._pricing = deque[asyncio.Task[dict[BackendQueue, float]]]()
        self._admitted, self._lock = 0, asyncio.Lock()
        self._worst: dict[tuple[int, BackendQueue], float] = {}
        """The worst cost of what is unfinished, by the specimen's position and the queue."""
        self._worst_total = 0.0
        self._released = asyncio.Event()

    async def admit(self, position: int) -> bool:
        """Wait until the specimen at this position may begin, or give False if it never may.

        Each model asks about every position, in order.
        """
        if not self._is_needed or position < self._admitted:
            return True
        async with self._lock:
            if position < self._admitted:
                return True
            for specimen in islice(self._unpriced, _PRICED_AHEAD - len(self._pricing)):
                self._pricing.append(self._tasks.create_task(_worst_costs(specimen)))
            worst = await self._pricing[0]
            while self._worst and not self._spending.has_room(
                self._worst_total + sum(worst.values())
            ):
                self._released.clear()
                await self._released.wait()
            if any(queue.is_out_of_money for queue in self._queues):
                return False
            for queue, usd in worst.items():
                if not queue.is_stopped():
                    self._worst[position, queue] = usd
                    self._worst_total += usd
            self._pricing.popleft()
            self._admitted += 1
            return True

    def release(self, position: int, queues: Iterable[BackendQueue]) -> None:
        """Note that these queues have finished the specimen at this position."""
        for queue in queues:
            self._worst_total -= self._worst.pop((position, queue), 0)
        self._released.set()

    def release_all(self, queues: Sequence[BackendQueue]) -> None:
        """Note that these queues have stopped, and will finish nothing more."""
        for position, queue in list(self._worst):
            if queue in queues:
                self.release(position, [queue])


async def _worst_costs(specimen: Specimen) -> dict[BackendQueue, float]:
    """The most that each queue can spend on a specimen."""
    worst = {queue: 0.0 for queue, _ in specimen}
    for queue, sample in specimen:
        with queue.stopping_on_error:
            if not queue.is_stopped():
                worst[queue] += queue.most_turns * await queue.worst_cost(sample)
    return worst
