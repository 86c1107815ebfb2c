"""The Plan of a run whose requests come from a user's own strategy."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from typing import Any

from msgspec.structs import replace

from ..backends.backend import Backend
from ..backends.hosted.batching import Batching
from ..backends.pricing.prices import BATCH_PRICE_SHARE
from ..core import (
    UNASKED,
    Failure,
    InputError,
    Outcome,
    Params,
    Reply,
    Request,
    Sample,
    is_complete_reply,
    log,
    request_keys,
    require_known,
)
from ..dispatch.backend_queue import BackendQueue
from ..dispatch.cache import Cache
from ..dispatch.spending import Budget, Quote, quote, total
from ..dispatch.store import Store, disk_error_message
from .backend import choose_backend
from .estimate import CostEstimate
from .experiment import ConnectionSettings, DecodingSettings, Experiment, Model, settings_in
from .job import Job
from .own_strategy import ReplyNeeded, SampleDraw, call_strategy
from .params import choose_params, second_try_max_tokens_for
from .plan import Plan, PriceOf
from .queues import for_other_backend, make_queue, period_of, questions_key

_SETTINGS_OF_ASK = [
    *settings_in(DecodingSettings, ConnectionSettings),
    *("period", "price", "batch", "abandon_batches"),
]
_USUAL_CALLS = 2
"""An estimate sees only each sample's next call, and expects this many like it."""
Requests = dict[BackendQueue, dict[str, dict[str, Request]]]
"""For each queue, the requests by sample and then by key."""


class StrategyPlan(Plan):
    """Finds what each sample needs by calling the user's function, and stores its answers."""

    def __init__(
        self,
        job: Job,
        cache: Cache | None,
        budget: Budget,
        others: Sequence[Job] = (),
        only: Set[str] | None = None,
    ) -> None:
        super().__init__(job, others, only)
        self._cache, self._budget = cache, budget
        self._own = self._new_queue(
            job.experiment, job.backend, job.spec.params, job.second_try_max_tokens
        )
        self._by_arguments: dict[str, BackendQueue] = {}
        self._waiting: dict[str, list[tuple[SampleDraw, ReplyNeeded]]] = {}
        """By sample: each draw that has no answer yet, with the reply that it needs next."""
        self._unasked: set[str] = set()
        """The samples whose next call was never made, or waits in a batch."""
        self._sent: set[str] = set()
        self._wave: Sequence[Sample] = ()
        self._round: Requests = {}
        self._begun, self._usd_of_rounds = 0, 0.0
        self._usd_at_first: float | None = None
        for draw in self._draws(self._wanted):
            step = call_strategy(job, draw, self._queue_for)
            stored = self.journal.reply(draw.key)
            if stored and step != stored:
                self._require_same_questions(draw, stored, step)
            if step != stored:
                self._take_step(draw, step)
        self.samples = [sample for sample in self._wanted if sample.id in self._waiting]
        self.cached = len(self._wanted) - self._unreadable - len(self.samples)

    @property
    def queues(self) -> list[BackendQueue]:
        return [self._own, *self._by_arguments.values()]

    @property
    def done(self) -> int:
        return (
            len(self.samples)
            - len(self._waiting)
            - sum(id not in self._waiting for id in self._unasked)
        )

    @property
    def disk_error(self) -> Exception | None:
        return next(filter(None, (queue.store.disk_error for queue in self.queues)), None)

    @property
    def waits_for_batch(self) -> bool:
        in_batches = {key for ticket in self._own.store.open_tickets() for key in ticket.keys}
        waiting = (needed for draws in self._waiting.values() for _, needed in draws)
        return any(needed.key in in_batches for needed in waiting)

    def open_backends(self, open_queue: Callable[[BackendQueue], None]) -> None:
        for queue in () if self.stop_reason else self._requests_of(self.samples):
            open_queue(queue)

    def start_wave(self, samples: Sequence[Sample]) -> None:
        self._wave, self._begun = samples, self._begun + len(samples)

    def next_round(self) -> list[BackendQueue]:
        """The function is first called again wherever the reply that it needed has arrived."""
        for sample in self._wave:
            for draw, needed in self._waiting.pop(sample.id, []):
                self._take_step(draw, self._next_step(draw, needed))
        if self.disk_error:
            self.stop(disk_error_message(self.disk_error))
        self._round = {} if self.stop_reason else self._requests_of(self._wave)
        for queue, by_sample in self._round.items():
            queue.fill([sample for sample in self._wave if sample.id in by_sample], by_sample)
            self._sent.update(key for requests in by_sample.values() for key in requests)
        return list(self._round)

    def finish(self) -> None:
        """Write the folder again, for the photos that the function made and the later warnings."""
        self.backfill_cache()
        try:
            self.begin()
        except InputError as error:  # The replies are paid for, and are scored all the same.
            log.warning(str(error))

    def backfill_cache(self) -> None:
        for queue in self.queues:
            queue.store.backfill_cache()

    def expected_usd(self, price_of: PriceOf) -> float:
        """The cost shows only round by round, so the waves so far are scaled up to all samples."""
        if self._usd_at_first is None:
            first = self._requests_of(self.samples)
            self._usd_at_first = _USUAL_CALLS * self._usd_of(first, price_of)
        self._usd_of_rounds += self._usd_of(self._round, price_of)
        self._round = {}
        return max(self._usd_at_first, self._usd_of_rounds * len(self.samples) / (self._begun or 1))

    def estimate(self) -> CostEstimate:
        quotes = self._quotes(self._requests_of(self.samples), lambda queue: queue.spending.price)
        usd = total([one.usd for one in quotes])
        warning = (
            f"Only a strategy's next calls can be seen. The estimate takes {_USUAL_CALLS} like "
            "them for each sample, and has no worst case. Pass --max-cost to be sure."
        )
        log.warning(warning)
        return CostEstimate(
            run=self.job.folder.path,
            counts={
                "samples": len(self.job.dataset.samples),
                "cached": self.cached,
                "failed": self._unreadable,
            },
            requests=_USUAL_CALLS * sum(one.requests for one in quotes),
            pending=0,
            input_tokens=_USUAL_CALLS * sum(one.input_tokens for one in quotes),
            output_tokens=_USUAL_CALLS * sum(one.output_tokens for one in quotes),
            cost_usd=usd and _USUAL_CALLS * usd,
            max_cost_usd=None if self.samples else 0.0,
            warnings=[*self.job.warnings, warning],
        )

    def _draws(self, samples: Iterable[Sample]) -> Iterator[SampleDraw]:
        """Give each draw of each readable sample. Samples that ask the same share their draws."""
        spec = self.job.spec
        key_of, seen = request_keys(spec.backend, spec.period), set()
        dialogues = self.job.task.dialogues(spec.params)
        for sample in samples:
            for dialogue in () if sample.fault else dialogues:
                [request] = next(dialogue(sample.inputs))
                if (key := key_of(request)) not in seen:
                    seen.add(key)
                    yield SampleDraw(key, sample, replace(request, to=None))

    def _next_step(self, draw: SampleDraw, needed: ReplyNeeded) -> Outcome | ReplyNeeded:
        """Call the function again if the reply that it needed has been asked for or has arrived."""
        if needed.key not in self._sent and not needed.queue.store.find(needed.request, needed.key):
            return needed
        try:
            step = call_strategy(self.job, draw, self._queue_for)
        except InputError as error:  # What has been paid for is still scored.
            self.stop(str(error))
            return UNASKED
        if not isinstance(step, ReplyNeeded):
            return step
        earlier = needed.keys[:-1] if step.key == needed.key else needed.keys
        if step.keys[: len(earlier)] != earlier and not self._second_try_failed(needed):
            assert self.job.extras.strategy
            return Failure(
                "fatal",
                f"{self.job.extras.strategy.name} asks something else each time that it is called. "
                "Make it depend only on its arguments and the replies.",
            )
        return self.journal.outcome(step.key) if step.key in self._sent else step

    def _second_try_failed(self, needed: ReplyNeeded) -> bool:
        """True if the function has rightly gone on with the first try's reply."""
        store = needed.queue.store
        return needed.request.is_second_try(store.second_try_max_tokens) and store.was_rejected(
            needed.key
        )

    def _take_step(self, draw: SampleDraw, step: Outcome | ReplyNeeded) -> None:
        """Store a draw's answer or failure, or else note the reply that it waits for."""
        if isinstance(step, ReplyNeeded):
            self._waiting.setdefault(draw.sample.id, []).append((draw, step))
        elif isinstance(step, Reply):
            self._own.store.save_in_journal(draw.key, step)
        elif step == UNASKED:
            self._unasked.add(draw.sample.id)
        else:
            self._own.store.save_failure(draw.key, step)
            if step.kind == "fatal":
                self.stop(step.message)

    def _require_same_questions(
        self, draw: SampleDraw, stored: Reply, step: Outcome | ReplyNeeded
    ) -> None:
        """Refuse to carry on if the function no longer asks what led to a stored answer.

        The run's name holds the function's version, but not those of the files that it reads or
        the backends that it names. If it now asks other questions, it is another experiment.
        """
        if isinstance(step, Failure):
            raise InputError(
                f"--strategy: for {draw.sample.id}, {step.message.rstrip('.')}. Correct it."
            )
        asks_the_same = isinstance(step, Reply) and step.steps == stored.steps
        replies = filter(None, map(self.journal.reply, stored.steps or ()))
        if not asks_the_same and all(map(is_complete_reply, replies)):
            raise InputError(
                f"--strategy: for {draw.sample.id} it no longer asks what it did in "
                f"{self.job.folder.path}, so a backend or file that it uses has changed. "
                "Move that folder away, or pass another --results. Its replies stay cached."
            )

    def _requests_of(self, samples: Iterable[Sample]) -> Requests:
        requests: Requests = defaultdict(lambda: defaultdict(dict))
        for sample in samples:
            for _, needed in self._waiting.get(sample.id, ()):
                requests[needed.queue][sample.id][needed.key] = needed.request
        return requests

    def _usd_of(self, requests: Requests, price_of: PriceOf) -> float:
        priced = {queue: own for queue, own in requests.items() if price_of(queue)}
        return sum(one.usd or 0 for one in self._quotes(priced, price_of))

    def _quotes(self, requests: Requests, price_of: PriceOf) -> list[Quote]:
        task, quotes = self.job.task, []
        reply_tokens = task.answer.typical_tokens(task.switches)
        for queue, by_sample in requests.items():
            distinct = {key: one for own in by_sample.values() for key, one in own.items()}
            backend, price = queue.backend, price_of(queue)
            found = quote(
                distinct.values(), backend, queue.photos, price, queue.prefixes, 1, reply_tokens
            )
            share = BATCH_PRICE_SHARE if queue.batch else 1
            quotes.append(found._replace(usd=found.usd and found.usd * share))
        return quotes

    def _queue_for(self, model: Model | None, settings: dict[str, Any]) -> BackendQueue:
        """The run's own backend has the run's settings. Another has only those given to `ask`."""
        if model is None and not settings:
            return self._own
        require_known("--strategy", "setting of ask", settings, _SETTINGS_OF_ASK)
        job, arguments = self.job, repr([model, sorted(settings.items())])
        if arguments not in self._by_arguments:
            base = job.experiment if model is None else for_other_backend(job.experiment, model)
            experiment = base.with_settings(settings, "the settings given to ask")
            backend = choose_backend(experiment, job.warnings.warn)
            params = choose_params(job.task, backend, experiment)
            queue = self._new_queue(
                experiment, backend, params, second_try_max_tokens_for(params, experiment)
            )
            if "batch" not in settings:
                queue.batch = job.experiment.cost.batch and isinstance(backend, Batching)
            self._by_arguments[arguments] = queue
        return self._by_arguments[arguments]

    def _new_queue(
        self,
        experiment: Experiment,
        backend: Backend,
        params: Params,
        second_try_max_tokens: int | None,
    ) -> BackendQueue:
        job = self.job
        period = period_of(job, backend, experiment)
        store = Store(
            self.journal,
            self._cache,
            backend,
            period,
            second_try_max_tokens,
            self._other_max_tokens,
            job.period.spellings if period else (),
        )
        store.found_keys = set()
        return make_queue(
            experiment,
            backend,
            params,
            store,
            job.dataset.photos,
            self._budget,
            questions=questions_key(job, backend, period, params),
            only_collects=job.period.only_collects,
            specimen_of=job.specimen_of,
            how_to_price="to ask as price=(INPUT, OUTPUT)",
        )
