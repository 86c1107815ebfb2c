"""What a Job still has to ask, given the replies that are stored."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence, Set

from ..backends.pricing.prices import Price
from ..core import Sample
from ..datasets.dataset import samples_within
from ..dispatch.backend_queue import BackendQueue
from ..stats.shuffling import shuffle_key
from ..storage.info import RunInfo
from ..storage.journal import Journal
from .estimate import CostEstimate
from .job import Job

PriceOf = Callable[[BackendQueue], Price | None]
"""Gives the price at which a queue's requests are counted, or None to count them as free."""


class Plan(ABC):
    """The source of one Job's requests. Making a Plan sends nothing, and does not begin the run.

    The Dispatcher hands a Plan its samples in one or more waves. For each wave it sends the queues
    of `next_round` until there are none. A TaskPlan needs one round, and a StrategyPlan needs one
    for each call that the user's function makes.
    """

    samples: list[Sample]
    """The samples that need a reply, in the order that suits the backend."""
    cached: int
    """How many samples need no call."""

    def __init__(self, job: Job, others: Sequence[Job], only: Set[str] | None) -> None:
        """Plan for all the job's samples, or `only` for those with some ids.

        The command's `others` may buy replies that serve this run too.
        """
        self.job = job
        self._wanted = _shuffled_under_budget(job, samples_within(job.dataset.samples, only))
        self._unreadable = sum(sample.fault is not None for sample in self._wanted)
        self._other_max_tokens = [other.spec.params.max_tokens for other in others]
        self.journal: Journal = job.folder.read_journal()
        self.info: RunInfo | None = None
        """The contents of run.json, once the run has begun."""
        self._stop_reason: str | None = None

    @property
    @abstractmethod
    def queues(self) -> list[BackendQueue]:
        """A queue for each backend that the Job is known to ask so far."""

    @property
    @abstractmethod
    def done(self) -> int:
        """How many of the `samples` have been taken to an answer or a failure."""

    @property
    @abstractmethod
    def disk_error(self) -> Exception | None:
        """The error with which the disk refused a reply, if it did."""

    @property
    @abstractmethod
    def waits_for_batch(self) -> bool:
        """True if an earlier command left some of the needed requests in a batch."""

    @abstractmethod
    def open_backends(self, open_queue: Callable[[BackendQueue], None]) -> None:
        """Call `open_queue` for each queue that the first round will send."""

    @abstractmethod
    def start_wave(self, samples: Sequence[Sample]) -> None:
        """Ask next about these of the `samples`."""

    @abstractmethod
    def next_round(self) -> list[BackendQueue]:
        """Give the queues to send now. There are none once the wave is over or the Job stopped."""

    @abstractmethod
    def backfill_cache(self) -> None:
        """Give the cache the replies that only the run's journal holds."""

    @abstractmethod
    def expected_usd(self, price_of: PriceOf) -> float:
        """A quick estimate of what all the `samples` will cost, for the user's consent."""

    @abstractmethod
    def estimate(self) -> CostEstimate:
        """The estimate that a dry run shows."""

    def first_call_usd(self) -> float:
        """What must be reserved for the first call. It is 0 where that cannot be told."""
        return 0.0

    def begin(self) -> None:
        """Write the run's folder, or update it to resume."""
        self.info = self.job.begin(self.cached)

    def finish(self) -> None:  # noqa: B027 (most plans have nothing to do)
        """Do what is left once the last wave is over."""

    @property
    def stop_reason(self) -> str | None:
        """Why nothing more is sent for this Job, if it has been stopped."""
        reasons = [*(queue.stop_reason for queue in self.queues), self._stop_reason]
        return next(filter(None, reasons), None)

    def stop(self, reason: str) -> None:
        self._stop_reason = self._stop_reason or reason


def _shuffled_under_budget(job: Job, samples: Sequence[Sample]) -> Sequence[Sample]:
    """Shuffle the specimens if a budget may cut the run short. Perturbed copies stay last.

    Data is often sorted by species, so its first specimens are no fair sample.
    """
    if job.experiment.cost.max_cost is None:
        return samples
    return sorted(samples, key=lambda s: (bool(s.variant), shuffle_key(job.specimen_of(s))))
