"""Ask for what any number of prepared runs still need, under one budget, and score them.

Runs on providers' servers are asked together. Then comes each model of the user's own, in this
process or on a server that might have to load it, and last each strategy of the user's own.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from ..backends.backend import Backend
from ..backends.local.function import FunctionBackend
from ..backends.pricing.prices import Price
from ..checklists.gbif import name_service
from ..checklists.matching import MatchResolver
from ..core import InputError, Notes, Sample, counted, digest, dollars, log
from ..dispatch.cache import Cache
from ..dispatch.job import Job, OnProgress
from ..dispatch.open_files import make_room_for, share_connections
from ..dispatch.run import close_unused, dispatch
from ..dispatch.spending import Budget, Spending, total
from ..dispatch.store import unsaved
from ..runs.resolver_choice import AnyResolver, remember_choice
from ..runs.result import Interrupted, Result, result_of
from ..runs.run import Run
from ..settings import base_urls
from ..storage.folder import exclusively
from ..storage.info import RunInfo, new_run
from ..storage.journal import Journal
from ..storage.names import give_name
from .consent import Confirm, Consent
from .lanes import job_for
from .load import PreparedRun, begin_run
from .own_strategy import OwnStrategy
from .plan import Plan
from .rounds import Rounds, estimate_rounds

OnError = Callable[[PreparedRun, InputError], None]
_ENOUGH_FOR_CONSENT = 100
"""How many of a run's requests are measured, to tell whether it needs consent."""


@dataclass(eq=False)
class _Run:
    """One run, and what this command has done for it so far."""

    prepared: PreparedRun
    journal: Journal
    resolver: AnyResolver | None
    plan: Plan | None = None
    strategy: OwnStrategy | None = None
    """A run has either this or a plan."""
    info: RunInfo | None = None
    """It is None until the run's folder has been begun."""
    spendings: list[Spending] = field(default_factory=list)
    trouble: Exception | None = None


class Dispatcher:
    """Owns one command's budget, consent, locks and open backends."""

    def __init__(
        self, cap: float | None, confirm: Confirm | None, on_progress: OnProgress | None
    ) -> None:
        self._budget, self._consent = Budget(cap), Consent(confirm, has_cap=cap is not None)
        self._on_progress = on_progress or (lambda progress: None)
        self._opened: dict[str, Backend] = {}
        """The backends that are open and have not been asked yet, by `_connection_of`."""
        self._on_error: OnError | None = None
        self._is_interrupted = False
        self.has_begun = False
        """Some run has been begun, so something may have been paid for."""

    def ask(
        self,
        prepared_runs: Sequence[PreparedRun],
        on_error: OnError | None = None,
        on_begin: Callable[[], None] = lambda: None,
    ) -> list[Result]:
        """The result of each run, in order. Ctrl-C raises Interrupted, with those so far.

        No two runs may have the same folder, since each takes its lock.
        `on_error` is told of a run that cannot begin, which is then left out. Without it, that
        is raised. `on_begin` is called once nothing more can be refused, before anything is sent.
        """
        self._on_error, self._is_interrupted = on_error, False
        connections = {_connection_of(one): one.concurrency for one in prepared_runs}
        make_room_for(len(prepared_runs), sum(connections.values()))
        with ExitStack() as held:
            cache = held.enter_context(Cache(prepared_runs[0].cache))
            held.callback(self._close_unused)
            runs = self._open_backends(self._planned(prepared_runs, cache, held))
            self._get_consent(runs)
            on_begin()
            try:
                self._ask_all(runs)
            except KeyboardInterrupt:
                if not self.has_begun:
                    raise
                self._is_interrupted = True
            except Exception:
                self._score_all(runs, cache)  # What has been paid for is scored all the same.
                raise
            results = self._score_all(runs, cache)
        if self._is_interrupted and results:
            raise Interrupted(results[-1], results[:-1])
        return results

    def _planned(
        self, prepared_runs: Sequence[PreparedRun], cache: Cache, held: ExitStack
    ) -> list[_Run]:
        """Lock the runs, and find what each needs.

        The locks are taken in one order, or two commands could each wait for the other.
        """
        service, resolvers = name_service(prepared_runs[0].cache), {}
        for prepared in prepared_runs:
            with self._skipping(prepared):
                resolvers[prepared] = held.enter_context(prepared.opened_resolver(service))
        for questions in sorted({prepared.questions for prepared in resolvers}):
            held.enter_context(exclusively(cache.folder / "locks" / questions))
        for prepared in sorted(resolvers, key=lambda prepared: prepared.folder.path):
            held.enter_context(prepared.folder.claimed())
        runs = []
        for prepared, resolver in resolvers.items():
            with self._skipping(prepared):
                others = [other for other in resolvers if other is not prepared]
                runs.append(self._planned_run(prepared, resolver, cache, others))
        return runs

    def _planned_run(
        self,
        prepared: PreparedRun,
        resolver: AnyResolver | None,
        cache: Cache,
        others: Sequence[PreparedRun],
    ) -> _Run:
        if prepared.aids.strategy:
            strategy = OwnStrategy(prepared, prepared.folder.read_journal(), cache)
            strategy.check_finished()
            if others and not prepared.backend.limits.in_process and any(strategy.errands()):
                prepared.backend.open()  # To refuse a missing key before other runs are paid for.
            return _Run(prepared, strategy.journal, resolver, strategy=strategy)
        plan = Plan(prepared, cache, others)
        return _Run(prepared, plan.journal, resolver, plan=plan)

    def _open_backends(self, runs: Sequence[_Run]) -> list[_Run]:
        """Open the backends now, so that a missing API key is refused before anything is paid.

        Of several models in this process, each is loaded only in its turn. Returns the runs that
        can go on.
        """
        is_one_group = len({_group_of(run.prepared) for run in runs}) == 1
        ready = []
        for run in runs:
            with self._skipping(run.prepared):
                if run.plan and (is_one_group or not run.prepared.backend.limits.in_process):
                    self._open_backend(run.plan)
                ready.append(run)
        return ready

    def _open_backend(self, plan: Plan) -> None:
        """Open a run's backend, unless it has nothing to ask or a like one is open already."""
        connection = _connection_of(plan.prepared)
        if not plan.to_ask or connection in self._opened:
            return
        try:
            plan.prepared.backend.open()
        except InputError as error:
            if not plan.needs_only_second_tries:
                raise
            plan.go_without_second_tries(str(error))  # A reply for every sample needs no key.
            return
        self._opened[connection] = plan.prepared.backend

    def _close_unused(self) -> None:
        while self._opened:
            close_unused(self._opened.popitem()[1])

    def _get_consent(self, runs: Sequence[_Run]) -> None:
        cap = self._budget.cap
        if cap is not None and len(runs) == 1:
            return
        for plan in (run.plan for run in runs if run.plan and run.plan.to_ask):
            prepared = plan.prepared
            if prepared.settings["price"] or not prepared.backend.limits.free:
                self._consent.expect(prepared.backend, prepared.price, partial(_cost_of, plan))
        if cap is not None and (usd := self._consent.expected_usd) > cap:
            log.warning(f"All the runs need about ${usd:,.2f}, so --max-cost will end them early.")
        # A strategy adds to the total as it goes. Its estimate counts now, while nothing is paid.
        strategies = [run.strategy for run in runs if run.strategy and len(runs) > 1]
        foreseen = () if self._consent.is_given else map(estimate_rounds, strategies)
        self._consent.require(besides=sum(estimate.cost_usd or 0 for estimate in foreseen))

    def _ask_all(self, runs: Sequence[_Run]) -> None:
        groups = defaultdict(list)
        for run in runs:
            if run.plan:
                groups[_group_of(run.prepared)].append((run, run.plan))
        for name in sorted(groups, key=bool):
            if not self._is_interrupted:
                self._ask_by_plans(groups[name], len(runs))
                _forgive_changes(runs)
        for run in runs:
            if run.strategy and not self._is_interrupted:
                with self._skipping(run.prepared):
                    self._ask_by_strategy(run, run.strategy)
                _forgive_changes(runs)

    def _ask_by_plans(self, group: Sequence[tuple[_Run, Plan]], held: int) -> None:
        """Ask a group's runs together. `held` is how many runs the command has open in all."""
        jobs: dict[_Run, Job] = {}
        with ExitStack() as writing:
            for run, plan in group:
                with self._skipping(run.prepared):
                    self._open_backend(plan)
                    info = _begin(run.prepared, plan.cached)
                    in_flight = run.prepared.concurrency if plan.to_ask else 0
                    writing.enter_context(run.prepared.folder.writing(plan.journal, in_flight))
                    run.info = info
                    plan.store.mend()
                    if plan.to_ask:
                        jobs[run] = self._job(plan)
                        run.spendings.append(jobs[run].spending)
            self.has_begun |= any(run.info for run, _ in group)
            group[0][0].prepared.hashes.save()
            for run in jobs:
                self._opened.pop(_connection_of(run.prepared), None)  # dispatch closes it.
            share_connections([*jobs.values()], held)
            try:
                self._is_interrupted = bool(jobs) and dispatch([*jobs.values()], self._on_progress)
            finally:
                for run, plan in group:
                    run.trouble = plan.store.trouble
                    if run.info and run in jobs:
                        run.info = replace(run.info, stopped=jobs[run].stop_reason)

    def _job(self, plan: Plan) -> Job:
        prepared, spec = plan.prepared, plan.prepared.spec
        backend = self._opened[_connection_of(prepared)]
        plan.store.note_caps([spec.params.max_tokens, prepared.higher_cap])
        spending = Spending(backend, prepared.price, self._budget)
        if self._budget.cap is not None:
            spending.learn_from(plan.journal.exchanges())
        params = replace(spec.params, max_tokens=0)
        return job_for(backend, prepared.settings)(
            samples=plan.to_ask,
            photos=prepared.dataset.photos,
            store=plan.store,
            spending=spending,
            higher_cap=prepared.higher_cap,
            needs=plan.needs,
            earlier_keys=plan.earlier_keys,
            openings=plan.openings,
            specimen_of=partial(_specimen_of, prepared),
            request_family=digest([spec.backend, spec.period, params, spec.prompt]),
            max_tokens=spec.params.max_tokens,
            most_turns=plan.most_turns,
            tools=prepared.aids.tools,
            thinks=spec.params.asks_for_thinking,
        )

    def _ask_by_strategy(self, run: _Run, strategy: OwnStrategy) -> None:
        prepared = run.prepared
        rounds = Rounds(strategy, self._budget, self._on_progress, self._consent)
        _begin(prepared, 0)
        with prepared.folder.writing(strategy.journal, prepared.concurrency):
            prepared.hashes.save()
            rounds.run()
            for lane in strategy.lanes:
                lane.mend()
        info = _begin(prepared, 0)  # Again, since the function may have made photos of its own.
        samples = prepared.dataset.samples
        cached = sum(not s.fault and s.id not in rounds.asked_for for s in samples)
        run.info = replace(
            info, stopped=rounds.stop_reason, cached=0 if rounds.stop_reason else cached
        )
        run.spendings, run.trouble = rounds.spendings, strategy.own_lane.store.trouble
        self.has_begun, self._is_interrupted = True, rounds.interrupted

    def _score_all(self, runs: Sequence[_Run], cache: Cache) -> list[Result]:
        cache.close()  # Its pages' memory goes to the scoring.
        spent, cap = sum(one.usd or 0 for run in runs for one in run.spendings), self._budget.cap
        passed = cap if cap is not None and spent > cap else None
        results = []
        for run in (run for run in runs if run.info):
            with self._skipping(run.prepared):
                results.append(_with_doubts(self._scored(run), run, passed))
        return results

    def _scored(self, run: _Run) -> Result:
        """Score a run. A Ctrl-C meanwhile only ends the looking up of names."""
        assert run.info
        prepared = run.prepared
        spent = total([one.usd for one in run.spendings] or [_nothing_spent(run)])
        while True:
            if self._is_interrupted and isinstance(run.resolver, MatchResolver):
                run.resolver.service = None  # The user is waiting for the command to end.
            opened = Run(prepared.folder, run.info, prepared.dataset.samples, run.journal)
            opened.resolver = run.resolver
            try:
                return result_of(opened, opened.finish(), spent)
            except KeyboardInterrupt:
                if self._is_interrupted:
                    raise
                self._is_interrupted = True

    @contextmanager
    def _skipping(self, prepared: PreparedRun) -> Iterator[None]:
        """Pass a run's InputError to `on_error`, if there is one."""
        try:
            yield
        except InputError as error:
            if not self._on_error:
                raise
            self._on_error(prepared, error)


def _connection_of(prepared: PreparedRun) -> str:
    """A name that runs share if one open backend can serve them all."""
    settings = prepared.settings
    how = [settings["timeout"], settings["ray"], settings["replicas"], base_urls(settings)]
    options = {name: repr(value) for name, value in settings["options"].items()}
    return digest([prepared.spec.backend, how, options])


def _group_of(prepared: PreparedRun) -> str:
    """A name that runs share if they are asked together. It is blank for those on paid servers."""
    backend = prepared.backend
    if backend.limits.in_process or backend.limits.batch_size > 1:
        return _connection_of(prepared)
    # A server such as Ollama holds one model at a time, and would swap them for every call.
    is_own = isinstance(backend, FunctionBackend) or backend.limits.free
    return prepared.spec.model if is_own else ""


def _specimen_of(prepared: PreparedRun, sample: Sample) -> str:
    """The specimen that a sample shows or, where that was not kept, its first photo."""
    photos = sample.inputs.images
    by_photo = photos[0].sha256 if photos else sample.id
    return prepared.dataset.specimens.get(sample.parent or sample.id, by_photo)


def _cost_of(plan: Plan, price: Price) -> float:
    return plan.quote(price, look_at=_ENOUGH_FOR_CONSENT).usd or 0


def _forgive_changes(runs: Sequence[_Run]) -> None:
    """What the user's functions did to their surroundings while they ran makes no new run."""
    for run in runs:
        run.prepared.aids.forgive_changes()
        if isinstance(run.prepared.backend, FunctionBackend):
            run.prepared.backend.forgive_changes()


def _begin(prepared: PreparedRun, cached: int) -> RunInfo:
    info = new_run(prepared.spec, prepared.notes, prepared.backend.libraries)
    info = replace(
        info, cached=cached, only_a_cell=prepared.is_cell, higher_cap=prepared.higher_cap
    )
    info = begin_run(prepared.folder, info, prepared.dataset, prepared.cache)
    remember_choice(prepared.folder, prepared.settings["taxonomy"])
    if prepared.given_name:
        give_name(prepared.folder, prepared.given_name)
    return info


def _nothing_spent(run: _Run) -> float | None:
    """Zero, except that an unknown price is never shown as one."""
    unpriced = any(reply.cost_usd is None for reply in run.journal.replies())
    return None if unpriced and not run.prepared.settings["price"] else 0.0


def _with_doubts(result: Result, run: _Run, passed_cap: float | None) -> Result:
    """The result with what is true of this command alone, and so is not kept with the run."""
    notes, possible = Notes(), total([0.0, *(one.possible_usd for one in run.spendings)])
    if calls := sum(one.unconfirmed_calls for one in run.spendings):
        at_most = "" if possible is None else f", up to {dollars(possible)}"
        notes.warn(
            f"{counted(calls, 'call')} ended with no word of the cost. "
            f"The provider may still bill for that{at_most}, and the amount spent leaves it out."
        )
    if passed_cap is not None and result.cost_usd:
        notes.warn(
            f"--max-cost ${passed_cap:g} was passed: a call with no worst case cost more than was "
            "left."
        )
    if run.trouble and not result.stopped:
        notes.warn(f"{unsaved(run.trouble)} Then repeat the command, to mend the cache.")
    warnings = [*result.warnings, *notes]
    return dataclasses.replace(result, possible_cost_usd=possible, warnings=warnings)
