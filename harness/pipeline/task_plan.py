"""The Plan of a run that asks one backend by one of the built-in strategies."""

from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

from ..backends.pricing.model_facts import ModelFacts
from ..backends.pricing.prices import BATCH_PRICE_SHARE, Price, worst_cost, worst_usage
from ..core import CANDIDATE, UNASKED, Failure, InputError, Outcome, Request, Sample, log
from ..dispatch.backend_queue import BackendQueue, distinct_needs
from ..dispatch.cache import STORAGE_ERRORS, Cache, unusable_cache
from ..dispatch.fallback_keys import why_imports_miss
from ..dispatch.limits import Traffic
from ..dispatch.prefixes import SharedPrefixes
from ..dispatch.spending import Budget, Quote, mean_output_tokens, quote
from ..dispatch.store import Store
from ..images.sources import PhotoError
from ..strategies.replay import needed_requests, needed_requests_of_one_turn
from .backend import find_price
from .estimate import CostEstimate
from .job import Job
from .params import thinks
from .plan import Plan, PriceOf
from .queues import make_queue, own_questions_key

_ORDERS: dict[str, Callable[[Request], Any]] = {
    "given": lambda request: 0,
    "photo": lambda request: tuple((i.sha256, repr(i.edits)) for i in request.images[-1:]),
    # Longest first, so that a lack of memory shows at once.
    "length": lambda request: (-len(request.images), -sum(len(m.text) for m in request.messages)),
}
"""The sort key of a sample's first request, for each order that a backend may prefer."""
_USUAL_TURNS_WITH_TOOLS = 3
_MEASURED_FOR_CONSENT = 100
"""How many of a run's requests are measured, to tell whether it needs consent."""


class TaskPlan(Plan):
    """Finds what each sample needs by replaying the task's dialogue on the stored replies."""

    def __init__(
        self,
        job: Job,
        cache: Cache | None,
        budget: Budget,
        others: Sequence[Job] = (),
        only: Set[str] | None = None,
    ) -> None:
        super().__init__(job, others, only)
        spec, task, self._budget = job.spec, job.task, budget
        limits = [*job.earlier_max_tokens, *self._other_max_tokens]
        self._store = Store(
            self.journal,
            cache,
            job.backend,
            spec.period,
            job.second_try_max_tokens,
            limits,
            job.period.spellings,
        )
        self._most_turns = task.most_turns * (2 if spec.asked_again else 1)
        self._needs = partial(
            needed_requests_of_one_turn if self._most_turns == 1 else needed_requests,
            task.dialogues(spec.params, spec.asked_again),
            recall=self._recall,
            second_try_max_tokens=job.second_try_max_tokens,
        )
        self._wave: Sequence[Sample] = ()
        self._expected_usd: float | None = None
        self._looks_in_cache = True
        self.samples = self._unanswered([*task.texts_to_embed, *self._wanted])
        # Another look in the cache could only save a call that costs nothing.
        is_free = job.backend.limits.free and task.most_turns == 1
        self._looks_in_cache = bool(others) or not is_free
        photos_to_ask = sum(CANDIDATE not in sample.tags for sample in self.samples)
        self.cached = len(self._wanted) - self._unreadable - photos_to_ask
        if self._store.disk_error:
            raise unusable_cache(job.experiment.storage.cache, self._store.disk_error)
        if self.samples and budget.max_cost is not None:
            _ = self._queue  # Making it refuses a model whose price is unknown.
        if cache and self.samples and not self.journal.reply_count:
            first = task.first_request(spec.params, self.samples[0].inputs)
            with suppress(*STORAGE_ERRORS):
                if reason := why_imports_miss(spec, first, cache):
                    job.warnings.warn(reason)

    @property
    def queues(self) -> list[BackendQueue]:
        return [self._queue] if self.samples else []

    @property
    def done(self) -> int:
        return sum(queue.done for queue in self.queues)

    @property
    def disk_error(self) -> Exception | None:
        return self._store.disk_error

    @property
    def waits_for_batch(self) -> bool:
        return self._requests_in_batches() > 0

    def open_backends(self, open_queue: Callable[[BackendQueue], None]) -> None:
        """A run that has a reply for every sample goes without its second tries if that fails."""
        for queue in self.queues:
            try:
                open_queue(queue)
            except InputError as error:
                needed = dict(self._needed())
                if not all(
                    one.is_second_try(self.job.second_try_max_tokens) for one in needed.values()
                ):
                    raise
                for key in needed:
                    self._store.save_failure(key, Failure("rejected", str(error)))
                self.job.warnings.warn(
                    f"Replies that were cut off are not asked for again. {error}"
                )
                self.cached, self.samples = self.cached + len(self.samples), []

    def start_wave(self, samples: Sequence[Sample]) -> None:
        self._wave = samples

    def next_round(self) -> list[BackendQueue]:
        wave, self._wave = self._wave, ()
        if not wave or self.stop_reason:
            return []
        self._queue.samples = wave
        return [self._queue]

    def first_call_usd(self) -> float:
        job = self.job
        if not self.samples or not (price := self._queue.spending.price):
            return 0.0
        _, request = next(self._needed(), ("", None))
        if not request or request.to:
            return 0.0
        try:
            sizes = [
                job.dataset.photos.size(i, job.backend.identity.images) for i in request.images
            ]
        except PhotoError:
            return 0.0
        usd = worst_cost(price, worst_usage(job.backend.facts, request, sizes))
        return usd * BATCH_PRICE_SHARE if job.experiment.cost.batch else usd

    def backfill_cache(self) -> None:
        self._store.backfill_cache()

    def expected_usd(self, price_of: PriceOf) -> float:
        if self._expected_usd is None:
            price = price_of(self._queue) if self.samples else None
            stride = max(1, len(self.samples) * self.job.task.draws // _MEASURED_FOR_CONSENT)
            self._expected_usd = (self._quote(price, stride).usd or 0) if price else 0.0
        return self._expected_usd

    def estimate(self) -> CostEstimate:
        job = self.job
        price = find_price(job.backend, job.experiment)
        expected, warnings = self._quote(price), self._estimate_warnings(price)
        for warning in warnings:
            log.warning(warning)
        return CostEstimate(
            run=job.folder.path,
            counts={
                "samples": len(job.dataset.samples),
                "cached": self.cached,
                "failed": self._unreadable + expected.unreadable // job.task.draws,
            },
            requests=expected.requests,
            pending=self._requests_in_batches(),
            input_tokens=expected.input_tokens,
            output_tokens=expected.output_tokens,
            cost_usd=expected.usd,
            max_cost_usd=expected.worst_usd,
            warnings=[*job.warnings, *warnings],
            minutes=self._minutes(expected),
        )

    @cached_property
    def _queue(self) -> BackendQueue:
        """The run's queue, made on first use because a fully cached run needs no price."""
        job, spec = self.job, self.job.spec
        queue = make_queue(
            job.experiment,
            job.backend,
            spec.params,
            self._store,
            job.dataset.photos,
            self._budget,
            questions=own_questions_key(job),
            only_collects=job.period.only_collects,
            specimen_of=job.specimen_of,
        )
        queue.needs, queue.prefixes = self._needs, self._prefixes
        queue.most_turns, queue.tools = self._most_turns, job.extras.tools
        if self._budget.max_cost is not None:
            queue.spending.learn_from(self.journal.exchanges())
        return queue

    @cached_property
    def _prefixes(self) -> SharedPrefixes:
        """The prefixes for the provider to cache. A batch has none, since it runs in no order."""
        backend = self.job.backend
        caches = backend.facts.caches_automatically or backend.limits.uses_cache_breakpoints
        facts = backend.facts if caches and not self.job.experiment.cost.batch else ModelFacts()
        requests = (request for _, request in self._needed())
        return SharedPrefixes(requests, facts, self.job.task.most_turns)

    def _unanswered(self, samples: Sequence[Sample]) -> list[Sample]:
        """Pick the samples that need a reply, and sort them as the backend prefers."""
        sort_key = _ORDERS[self.job.backend.limits.order]
        groups: dict[Any, list[Sample]] = {}
        for sample in samples:
            if needed := self._needs(sample):
                groups.setdefault(sort_key(next(iter(needed.values()))), []).append(sample)
        return [sample for key in sorted(groups) for sample in groups[key]]

    def _needed(self) -> Iterator[tuple[str, Request]]:
        """The requests that lack a reply. `_unanswered` has copied the cache's to the journal."""
        return distinct_needs(partial(self._needs, recall=self._recall_from_journal), self.samples)

    def _recall_from_journal(self, sample: Sample, request: Request) -> tuple[str, Outcome]:
        key = self._store.key_of(request)
        return key, self.journal.reply(key) or UNASKED

    def _recall(self, sample: Sample, request: Request) -> tuple[str, Outcome]:
        if not self._looks_in_cache:
            return self._recall_from_journal(sample, request)
        key = self._store.key_of(request)
        return key, self._store.find(request, key) or UNASKED

    def _quote(self, price: Price | None, stride: int = 1) -> Quote:
        """Price the needed requests that are in no batch yet, measuring one in every `stride`."""
        job, task = self.job, self.job.task
        turns = task.most_turns // task.turns_with_tools
        expected_turns = min(task.most_turns, _USUAL_TURNS_WITH_TOOLS * turns)
        found = quote(
            (request for key, request in self._needed() if not self._is_in_batch(key, request)),
            job.backend,
            job.dataset.photos,
            price,
            self._prefixes,
            turns=task.most_turns,
            reply_tokens=self._usual_length or task.answer.typical_tokens(task.switches) / turns,
            stride=stride,
            expected_turns=expected_turns if task.extras.tools else None,
            second_try_max_tokens=job.second_try_max_tokens,
        )
        share = BATCH_PRICE_SHARE if job.experiment.cost.batch else 1
        return found._replace(
            usd=found.usd and found.usd * share,
            worst_usd=found.worst_usd and found.worst_usd * share,
        )

    def _minutes(self, expected: Quote) -> float | None:
        """How long the asking takes at the tightest rate limit. No limit applies to a batch."""
        experiment = self.job.experiment
        load = Traffic(expected.requests, expected.input_tokens, expected.output_tokens)
        limits = [
            *experiment.connection.rate_limits.items(),
            *self._store.known_rate_limits().items(),
        ]
        if not limits or experiment.cost.batch:
            return None
        return max(load.counted_in(unit) / limit for unit, limit in limits)

    def _estimate_warnings(self, price: Price | None) -> list[str]:
        """Say why the estimate may be wrong."""
        facts, params, warnings = self.job.backend.facts, self.job.spec.params, []
        if price is None:
            warnings.append(
                "The price is unknown. Give it as --price INPUT,OUTPUT per million tokens."
            )
        if facts.tokens is None and not self.job.backend.limits.free:
            warnings.append(
                "This model has no published formula for photos; its tokens are a guess."
            )
        if not facts.limit_covers_thinking:
            warnings.append(
                "This model's thinking has no limit, so there is no worst case. Pass --max-cost, "
                "which goes by what its replies really cost."
            )
        if params.tools:
            warnings.append(
                f"The use of tools cannot be foreseen. Up to {_USUAL_TURNS_WITH_TOOLS} turns "
                "are expected, and the worst case has one crop in each. Pass --max-cost to be sure."
            )
        if thinks(params, facts) and self._usual_length is None:
            warnings.append(
                "This model may reason, which the expected cost leaves out. After a run with "
                "--limit 10, it is based on real replies."
            )
        return warnings

    def _requests_in_batches(self) -> int:
        if not self._in_batches:
            return 0
        return sum(self._is_in_batch(key, request) for key, request in self._needed())

    def _is_in_batch(self, key: str, request: Request) -> bool:
        """True if the request waits in a running batch, under its own key or a fallback key."""
        if not self._in_batches:
            return False
        fallbacks = (fallback.key for fallback in self._store.fallback_keys(request))
        return not self._in_batches.isdisjoint([key, *fallbacks])

    @cached_property
    def _in_batches(self) -> set[str]:
        return {key for ticket in self._store.open_tickets() for key in ticket.keys}

    @cached_property
    def _usual_length(self) -> float | None:
        return mean_output_tokens(self.journal.replies())
