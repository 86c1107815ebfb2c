"""Ask for what any number of Jobs still need, under one budget, and score their runs."""

from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from ..backends.backend import USUAL_CALLS, Backend
from ..backends.local.function import FunctionBackend
from ..checklists.gbif import name_service
from ..checklists.matching import MatchResolver
from ..core import InputError, Inputs, Outcome, Request, Sample, log
from ..dispatch.backend_queue import BackendQueue
from ..dispatch.cache import Cache
from ..dispatch.open_files import raise_open_file_limit, share_connections
from ..dispatch.sender import Sender, holds_weights
from ..dispatch.spending import Budget
from ..dispatch.store import Store, disk_error_message
from ..images.library import PhotoLibrary
from ..runs.resolver_choice import AnyResolver, check_taxonomy, checklist_file
from ..runs.result import Interrupted, Result, result_of
from ..runs.run import Run
from ..storage.journal import Journal
from .backend import concurrency_of, connection_key
from .consent import Confirm, Consent
from .estimate import CostEstimate, TotalEstimate
from .job import Job
from .locks import QuestionLocks
from .plan import Plan
from .progress import Progress, progress_of, run_labels
from .queues import make_queue, own_questions_key
from .retirement import retirement_message
from .schedule import concurrent_groups, phases, waves
from .side_model import SideModel
from .spent import RunCost, cost_of, spent_on
from .strategy_plan import StrategyPlan
from .task_plan import TaskPlan

OnProgress = Callable[[Progress], None]
OnError = Callable[[Job, InputError], None]
"""Is told of a Job that cannot begin, which is then left out."""


def ask_and_score(
    jobs: Sequence[Job],
    confirm: Confirm | None,
    on_progress: OnProgress | None,
    on_error: OnError | None = None,
    on_begin: Callable[[], None] = lambda: None,
    follow_up: Callable[[Sequence[Result]], Sequence[Job]] = lambda results: (),
) -> list[Result]:
    """Ask the jobs together, and give each run's result. Ctrl-C raises Interrupted with those.

    `follow_up` makes more jobs from the results, which are then asked under the same budget.
    The consent to the first jobs does not cover them.
    """
    experiment = jobs[0].experiment
    cache, max_cost = experiment.storage.cache, experiment.cost.max_cost
    with Dispatcher(cache, max_cost, confirm, on_progress, on_error) as dispatcher:
        try:
            dispatcher.ask(jobs, on_begin=on_begin)
        finally:  # What has been paid for is scored, even after an unexpected error.
            results = dispatcher.finish()
        if not dispatcher.is_interrupted and (more := follow_up(results)):
            try:
                dispatcher.require_new_consent()
                dispatcher.ask(more)
            except InputError as refusal:
                if not on_error:
                    raise
                for job in more:
                    on_error(job, refusal)
            finally:
                results += dispatcher.finish(more)
    if dispatcher.is_interrupted and results:
        raise Interrupted(results[-1], results[:-1])
    return results


def estimate_of(job: Job) -> CostEstimate:
    return estimates_of([job])[0]


def estimates_of(jobs: Sequence[Job]) -> list[CostEstimate]:
    """Work out what each of a command's jobs would send and cost. There must be at least one.

    Nothing is sent, and no key is needed. A user's strategy is called, and may save photos of its
    own in the cache.
    """
    estimates, folder = [], jobs[0].experiment.storage.cache
    with Cache(folder) if folder.is_dir() else nullcontext() as cache:
        for job in jobs:
            taxonomy = job.experiment.scoring.taxonomy
            check_taxonomy(job.task, taxonomy)
            if (file := checklist_file(taxonomy)) and not file.exists():
                raise InputError(f"--taxonomy: {taxonomy} does not exist. Check the path.")
            plan = _plan_type(job)(job, cache, Budget(None))
            _refresh_fingerprints([plan])
            estimates.append(plan.estimate())
    return estimates


class Dispatcher:
    """Owns one command's cache, budget, consent, locks and open backends.

    `ask` may be called many times under the one budget. `finish` then scores every run.
    """

    def __init__(
        self,
        cache: Path,
        max_cost: float | None,
        confirm: Confirm | None = None,
        on_progress: OnProgress | None = None,
        on_error: OnError | None = None,
    ) -> None:
        """Without `on_error`, a job that cannot begin raises its InputError."""
        self._budget, self._consent = Budget(max_cost), Consent(confirm, max_cost)
        self.on_progress, self._on_error = on_progress, on_error
        self._held = ExitStack()
        self._cache = self._held.enter_context(Cache(cache))
        self._sender = self._held.enter_context(Sender())
        self._question_locks, self._names = QuestionLocks(cache), name_service(cache)
        self._resolvers: dict[Job, AnyResolver | None] = {}
        """For each job whose folder is locked, what resolves its synonyms."""
        self._plans: dict[Job, list[Plan]] = {}
        """For each job whose run has begun, the plan of each `ask` for it."""
        self._asking: list[Plan] = []
        self._side_queues: list[BackendQueue] = []
        self._kept_back = 0.0
        self._labels: list[str] = []
        """What the progress calls each of the plans that are being asked."""
        self._spent_before = 0.0
        self._progress: Progress | None = None
        self.is_interrupted = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self._held.close()

    @property
    def is_out_of_money(self) -> bool:
        """True if the budget stopped the last `ask`."""
        return any(queue.is_out_of_money for plan in self._asking for queue in plan.queues)

    @property
    def samples_done(self) -> int:
        """How many samples have been asked about, in every `ask` so far."""
        return sum(plan.done for plans in self._plans.values() for plan in plans)

    @property
    def total_spending(self) -> RunCost:
        """What this command has spent, on all its runs and side models."""
        queues = [q for plans in self._plans.values() for plan in plans for q in plan.queues]
        return cost_of([*queues, *self._side_queues])

    def keep_back(self, usd: float) -> None:
        """Keep this much of the budget from being spent, until another amount is given."""
        self._budget.committed += usd - self._kept_back
        self._kept_back = usd

    def require_consent(self, backend: Backend, estimate: TotalEstimate) -> None:
        """Ask once for consent to many calls of `ask`, or raise InputError."""
        self._consent.require_for(backend, estimate)

    def require_new_consent(self) -> None:
        """Ask for consent again before more is spent, since the user has not seen its cost."""
        self._consent.expire()

    def ask(
        self,
        jobs: Sequence[Job],
        only: Set[str] | None = None,
        on_begin: Callable[[], None] = lambda: None,
    ) -> list[Run]:
        """Get the replies that the jobs lack, or `only` those for the samples with some ids.

        No two jobs may share a folder. `on_begin` is called once nothing more can be refused,
        before anything is sent. After Ctrl-C, the runs that began are returned, and
        `is_interrupted` is True.
        """
        try:
            self._asking = self._open_backends(self._plan(self._lock(jobs), only))
            self._labels = run_labels([plan.job for plan in self._asking])
            self._spent_before = self._budget.spent
            self._consent.warn_if_over_budget(self._asking)
            self._consent.require(self._asking, self._spent_before)
            on_begin()
            for phase in phases(self._asking):
                if not self.is_interrupted:
                    self._ask_phase(phase)
        except KeyboardInterrupt:
            if not self._plans:
                raise
            self._interrupt()
        finally:
            self._question_locks.release()
        return [self._run_of(job) for job in jobs if job in self._plans]

    def open_side_model(self, model: SideModel) -> BackendQueue:
        """Give the queue for `ask_side_model`. A missing key is refused. No weights are loaded."""
        journal = model.folder.read_journal()
        store = Store(journal, self._cache, model.backend, model.period)
        queue = make_queue(
            model.experiment, model.backend, model.params, store, PhotoLibrary({}), self._budget
        )
        if not holds_weights(model.backend):
            self._sender.open(queue)
        model.folder.path.mkdir(parents=True, exist_ok=True)
        self._held.enter_context(model.folder.writing(journal, 1))
        self._side_queues.append(queue)
        return queue

    def ask_side_model(self, queue: BackendQueue, request: Request) -> Outcome:
        """Get the reply to one request without photos, from the cache or under the budget."""
        key = queue.store.key_of(request)
        if not queue.store.find(request, key):
            queue.fill([Sample(key, Inputs(()), {}, "", key)], {key: {key: request}})
            self._sender.open(queue)
            if self._sender.send([queue], lambda: None):
                raise KeyboardInterrupt
        return queue.store.outcome(key)

    def finish(self, only: Sequence[Job] = ()) -> list[Result]:
        """Score and save every run that has begun, or `only` some, in the order of the jobs."""
        self.is_interrupted |= self._sender.close_backends()  # Their memory goes to the scoring.
        results = []
        for job in only or self._resolvers:
            if job in self._plans:
                with self._leaving_out(job):
                    results.append(self._result_of(job))
        return results

    # Before anything is sent

    def _lock(self, jobs: Sequence[Job]) -> list[Job]:
        """Keep other commands from the jobs' folders and questions. Gives the jobs that go on."""
        connections = {
            connection_key(job.backend, job.experiment): concurrency_of(job.backend, job.experiment)
            for job in jobs
        }
        raise_open_file_limit(len(jobs), sum(connections.values()))
        if len(connections) > 1:
            self._sender.keep_photos()
        new = [job for job in jobs if job not in self._resolvers]
        for job in new:
            with self._leaving_out(job):
                self._resolvers[job] = self._held.enter_context(job.open_resolver(self._names))
        # Every command takes folders before questions, each in sorted order, so none can deadlock.
        for job in sorted(new, key=lambda job: job.folder.path):
            if job in self._resolvers:
                self._held.enter_context(job.folder.locked())
        ready = [job for job in jobs if job in self._resolvers]
        paid = [job for job in ready if not job.backend.limits.free]
        self._question_locks.hold(map(own_questions_key, paid))
        return ready

    def _plan(self, jobs: Sequence[Job], only: Set[str] | None) -> list[Plan]:
        plans: list[Plan] = []
        for job in jobs:
            others = [other for other in jobs if other is not job]
            with self._leaving_out(job):
                plans.append(_plan_type(job)(job, self._cache, self._budget, others, only))
        _refresh_fingerprints(plans)
        for plan, error in self._consent.unaffordable_plans(plans).items():
            plans.remove(plan)
            with self._leaving_out(plan.job):
                raise error
        return plans

    def _open_backends(self, plans: Sequence[Plan]) -> list[Plan]:
        """Refuse a missing key before anything is paid. Gives the plans that can go on.

        Weights are loaded now only if the command has one phase.
        """
        is_one_phase = len(phases(plans)) == 1

        def open_queue(queue: BackendQueue) -> None:
            if is_one_phase or not holds_weights(queue.backend):
                self._sender.open(queue)

        ready = []
        for plan in plans:
            with self._leaving_out(plan.job):
                plan.open_backends(open_queue)
                ready.append(plan)
        return ready

    # Asking

    def _ask_phase(self, phase: Sequence[Plan]) -> None:
        """Begin the runs of one phase, and send their requests wave by wave and round by round."""
        with ExitStack() as journals:
            plans = [plan for plan in phase if self._begin(plan, journals)]
            phase[0].job.hashes.save()
            try:
                for wave in waves(plans, self._budget):
                    for plan, samples in wave.items():
                        plan.start_wave(samples)
                    while queues := {q: plan for plan in wave for q in plan.next_round()}:
                        self._send_round(queues)
                    if all(plan.stop_reason for plan in wave):
                        break
            finally:
                _refresh_fingerprints(self._asking)
            if self._progress:  # A strategy's last answers come after its last call.
                self._report()
            for plan in plans:
                plan.finish()

    def _begin(self, plan: Plan, journals: ExitStack) -> bool:
        """Write a run's folder and open its journal. Gives False if the job is left out."""
        job = plan.job
        with self._leaving_out(job):
            plan.open_backends(self._sender.open)
            plan.begin()
            calls = max(USUAL_CALLS, len(plan.samples) * job.task.draws) if plan.samples else 0
            in_flight = min(calls, concurrency_of(job.backend, job.experiment))
            journals.enter_context(job.folder.writing(plan.journal, in_flight))
            self._plans.setdefault(job, []).append(plan)
            plan.backfill_cache()
            return True
        plan.stop("It could not begin.")
        return False

    def _send_round(self, plan_of: dict[BackendQueue, Plan]) -> None:
        """Send one round's queues. Something may be paid for by now, so errors only stop a run."""
        try:
            self._consent.require(self._asking, self._spent_before)
        except InputError as refusal:
            for plan in self._asking:
                plan.stop(str(refusal))
        self._question_locks.hold(q.questions_key for q in plan_of if not q.backend.limits.free)
        for together in concurrent_groups(list(plan_of)):
            for queue in together:
                try:
                    if not plan_of[queue].stop_reason:
                        self._sender.open(queue)
                except InputError as error:
                    plan_of[queue].stop(str(error))
            if ready := [queue for queue in together if not plan_of[queue].stop_reason]:
                share_connections(ready, len(self._resolvers))
                if self._sender.send(ready, self._report):
                    self._interrupt()
                _refresh_fingerprints(self._asking)

    def _interrupt(self) -> None:
        self.is_interrupted = True
        for plan in self._asking:
            plan.stop("Interrupted.")

    def _report(self) -> None:
        if not self.on_progress:
            return
        if (progress := progress_of(self._asking, self._labels)) != self._progress:
            self._progress = progress
            if progress.total:
                self.on_progress(progress)

    # Scoring

    def _run_of(self, job: Job, journal: Journal | None = None) -> Run:
        plan = self._plans[job][-1]
        assert plan.info
        info = replace(plan.info, stopped=retirement_message(plan) or plan.stop_reason)
        run = Run(job.folder, info, job.dataset.samples, journal)
        run.resolver = self._resolvers[job]
        return run

    def _result_of(self, job: Job) -> Result:
        """Score a run and save it. A first Ctrl-C meanwhile only ends the looking up of names."""
        plan, spent = self._plans[job][-1], spent_on(self._plans[job], self._budget)
        is_retired = retirement_message(plan) is not None
        run = self._run_of(job, plan.journal)  # That journal has any replies that the disk refused.
        while True:
            if self.is_interrupted and isinstance(run.resolver, MatchResolver):
                run.resolver.service = None  # The user is waiting for the command to end.
            try:
                scored = run.finish()
                break
            except KeyboardInterrupt:
                if self.is_interrupted:
                    raise
                self.is_interrupted = True
        if plan.disk_error and not scored.stopped:
            problem = disk_error_message(plan.disk_error)
            spent.warnings.append(f"{problem} Then repeat the command, to fill the cache.")
        for warning in spent.warnings:
            log.warning(warning)
        return result_of(run, scored, *spent, retired=is_retired)

    @contextmanager
    def _leaving_out(self, job: Job) -> Iterator[None]:
        """Pass a job's InputError to `on_error` and go on without it, if there is an `on_error`."""
        try:
            yield
        except InputError as error:
            if not self._on_error:
                raise
            self._on_error(job, error)


def _plan_type(job: Job) -> type[StrategyPlan] | type[TaskPlan]:
    return StrategyPlan if job.extras.strategy else TaskPlan


def _refresh_fingerprints(plans: Sequence[Plan]) -> None:
    """A user's function may change its own state as it runs, and is still the same function."""
    for plan in plans:
        plan.job.extras.refresh_fingerprint()
        for backend in [plan.job.backend, *(queue.backend for queue in plan.queues)]:
            if isinstance(backend, FunctionBackend):
                backend.refresh_fingerprint()
