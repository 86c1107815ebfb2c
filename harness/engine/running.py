"""Ask for what prepared runs still need, and score them: one run, or several under one cap."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import NamedTuple, cast

from msgspec.structs import replace

from ..backends.local.function import FunctionBackend
from ..checklists.gbif import NameService, name_service
from ..checklists.matching import MatchResolver
from ..core import InputError, Notes, Usage, counted, dollars, log
from ..dispatch.cache import Cache
from ..dispatch.job import Job, OnProgress
from ..dispatch.run import close_unused, dispatch
from ..dispatch.spending import Budget, Spending
from ..dispatch.store import unsaved
from ..runs.folder import exclusively
from ..runs.info import RunInfo
from ..runs.journal import Journal
from ..runs.names import give_name
from .costs import (
    CONFIRM_ABOVE_USD,
    CostEstimate,
    TotalEstimate,
    price_for_consent,
    too_dear,
    total,
)
from .lanes import job_for
from .own_strategy import OwnStrategy
from .plan import Plan
from .preparing import PreparedRun, begin_run, new_run
from .resolver_choice import check_taxonomy, checklist_file, remember_choice
from .result import Interrupted, Result
from .rounds import Rounds, estimate_rounds
from .scoring import RunScoring

Confirm = Callable[[float], bool]
_ENOUGH_FOR_CONSENT = 100


def dry_run(prepared: PreparedRun) -> CostEstimate:
    """What a prepared run would send and cost. Nothing is written."""
    check_taxonomy(prepared.task, taxonomy := prepared.settings["taxonomy"])
    if (file := checklist_file(taxonomy)) and not file.exists():
        raise InputError(f"--taxonomy: {taxonomy} does not exist. Check the path.")
    with _existing_cache(prepared) as cache:
        if prepared.aids.strategy:
            found = estimate_rounds(OwnStrategy(prepared, prepared.folder.read_journal(), cache))
            prepared.aids.forgive_changes()
            return found
        return Plan(prepared, cache).estimate()


class _Asked(NamedTuple):
    """What one command's asking left."""

    info: RunInfo
    journal: Journal
    cost_usd: float | None
    spendings: Sequence[Spending]
    trouble: Exception | None
    interrupted: bool


def ask_and_score(
    prepared: PreparedRun,
    on_progress: OnProgress | None,
    confirm: Confirm | None,
    budget: Budget | None = None,
    service: NameService | None = None,
) -> Result:
    """Ask for the replies that a run lacks, within its own cap or a shared one, and score it."""
    folder, settings = prepared.folder, prepared.settings
    ask = _ask_by_strategy if prepared.aids.strategy else _ask_by_plan
    with (
        prepared.opened_resolver(service or name_service(prepared.cache)) as resolver,
        Cache(prepared.cache) as cache,
        exclusively(prepared.cache / "locks" / prepared.questions),
        folder.claimed(),
    ):
        shown = on_progress or (lambda progress: None)
        asked = ask(prepared, cache, budget or Budget(settings["max_cost"]), shown, confirm)
        prepared.aids.forgive_changes()
        cache.close()  # Its pages' memory goes to the scoring.
        if asked.interrupted and isinstance(resolver, MatchResolver):
            resolver.service = None  # The user is waiting for the command to end.
        scoring = RunScoring(folder, asked.info, prepared.dataset.samples, resolver)
        result = _with_doubts(
            scoring.finish(asked.journal, asked.cost_usd), asked, settings["max_cost"]
        )
    if asked.interrupted:
        raise Interrupted(result)
    return result


def _ask_by_plan(
    prepared: PreparedRun, cache: Cache, budget: Budget, shown: OnProgress, confirm: Confirm | None
) -> _Asked:
    plan, job, interrupted = Plan(prepared, cache), None, False
    with ExitStack() as unused:
        if plan.to_ask and _open_backend(plan):
            unused.callback(close_unused, prepared.backend)
            _get_consent(plan, confirm)
        info, in_flight = _begin(prepared, plan.cached), prepared.concurrency if plan.to_ask else 0
        with prepared.folder.writing(plan.journal, in_flight):
            plan.store.mend()
            prepared.hashes.save()
            if plan.to_ask:
                plan.store.note_caps([prepared.spec.params.max_tokens, prepared.higher_cap])
                job = _job(plan, budget, shown)
                unused.pop_all()
                interrupted = dispatch(job, plan.to_ask, batch=prepared.settings["batch"])
    info = replace(info, stopped=job and job.stop_reason)
    cost = job.spending.usd if job else _nothing_spent(plan.journal, prepared)
    spendings = [job.spending] if job else []
    return _Asked(info, plan.journal, cost, spendings, plan.store.trouble, interrupted)


def _open_backend(plan: Plan) -> bool:
    """Return whether it opened. A run that has a reply for every sample needs no key."""
    try:
        plan.prepared.backend.open()
    except InputError as error:
        if not plan.needs_only_second_tries:
            raise
        plan.go_without_second_tries(str(error))
        return False
    return True


def _check_key(prepared: PreparedRun) -> None:
    try:
        prepared.backend.open()
    except InputError:
        if prepared.aids.strategy:
            raise
        with _existing_cache(prepared) as cache:
            if not Plan(prepared, cache).needs_only_second_tries:
                raise


def _existing_cache(prepared: PreparedRun) -> AbstractContextManager[Cache | None]:
    return Cache(prepared.cache) if prepared.cache.is_dir() else nullcontext()


def _ask_by_strategy(
    prepared: PreparedRun, cache: Cache, budget: Budget, shown: OnProgress, confirm: Confirm | None
) -> _Asked:
    strategy = OwnStrategy(prepared, prepared.folder.read_journal(), cache)
    strategy.check_finished()
    rounds = Rounds(strategy, budget, shown, confirm)
    _begin(prepared, 0)
    with prepared.folder.writing(strategy.journal, prepared.concurrency):
        prepared.hashes.save()
        rounds.run()
        for lane in strategy.lanes:
            lane.mend()
    info = _begin(prepared, 0)  # Again, since the function may have made photos of its own.
    cached = sum(not s.fault and s.id not in rounds.asked_for for s in prepared.dataset.samples)
    info = replace(info, stopped=rounds.stop_reason, cached=0 if rounds.stop_reason else cached)
    spent = [one.usd for one in rounds.spendings] or [_nothing_spent(strategy.journal, prepared)]
    cost, trouble = total(spent), strategy.own_lane.store.trouble
    return _Asked(info, strategy.journal, cost, rounds.spendings, trouble, rounds.interrupted)


def _nothing_spent(journal: Journal, prepared: PreparedRun) -> float | None:
    """Zero, except that an unknown price is never shown as one."""
    unpriced = any(reply.cost_usd is None for reply in journal.replies())
    return None if unpriced and not prepared.settings["price"] else 0.0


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


def _job(plan: Plan, budget: Budget, on_progress: OnProgress) -> Job:
    prepared = plan.prepared
    spending = Spending(prepared.backend, prepared.price, budget)
    if budget.cap is not None:
        spending.learn_from(plan.journal.exchanges())
    return job_for(prepared.backend, prepared.settings)(
        photos=prepared.dataset.photos,
        store=plan.store,
        spending=spending,
        higher_cap=prepared.higher_cap,
        needs=plan.needs,
        earlier_keys=plan.earlier_keys,
        openings=plan.openings,
        on_progress=on_progress,
        most_turns=plan.most_turns,
        tools=prepared.aids.tools,
        thinks=prepared.spec.params.asks_for_thinking,
    )


def _with_doubts(result: Result, asked: _Asked, cap: float | None) -> Result:
    """The result with what is true of this command alone, and so is not kept with the run."""
    notes, possible = Notes(), total([0.0, *(one.possible_usd for one in asked.spendings)])
    if calls := sum(one.unconfirmed_calls for one in asked.spendings):
        at_most = "" if possible is None else f", up to {dollars(possible)}"
        notes.warn(
            f"{counted(calls, 'call')} ended with no word of the cost. "
            f"The provider may still bill for that{at_most}, and the amount spent leaves it out."
        )
    if cap is not None and (result.cost_usd or 0) > cap:
        notes.warn(
            f"--max-cost ${cap:g} was passed: a call with no worst case cost more than was left."
        )
    if asked.trouble and not result.stopped:
        notes.warn(f"{unsaved(asked.trouble)} Then repeat the command, to mend the cache.")
    warnings = [*result.warnings, *notes]
    return dataclasses.replace(result, possible_cost_usd=possible, warnings=warnings)


def _get_consent(plan: Plan, confirm: Confirm | None) -> None:
    prepared = plan.prepared
    is_free = prepared.backend.limits.free and not prepared.settings["price"]
    price = price_for_consent(prepared.backend, prepared.price)
    if is_free or price is None or prepared.settings["max_cost"] is not None:
        return
    usd = plan.quote(price, look_at=_ENOUGH_FOR_CONSENT).usd or 0
    if usd > CONFIRM_ABOVE_USD and not (confirm and confirm(usd)):
        raise too_dear(usd, is_guess=prepared.price is None)


class Matrix:
    """Several runs under one estimate, one consent and one cap."""

    def __init__(self, cap: float | None, runs: Iterable[PreparedRun] = ()) -> None:
        self._budget = Budget(cap)
        self.runs = {prepared: dry_run(prepared) for prepared in runs}
        self.results: list[Result] = []
        self._confirm: Confirm | None = None
        self._service: NameService | None = None

    def add(self, prepared: PreparedRun) -> None:
        self.runs[prepared] = dry_run(prepared)

    def estimate(self) -> TotalEstimate:
        """The sum of the runs' estimates, in the shape of one."""
        each = [estimate.to_dict() for estimate in self.runs.values()]
        sums = ("requests", "pending", "input_tokens", "output_tokens", "cost_usd", "max_cost_usd")
        minutes = total([e["minutes"] for e in each if e["requests"]] or [None])
        counts = {
            key: sum(e["counts"][key] for e in each) for key in ("samples", "cached", "failed")
        }
        summed = {key: total([e[key] for e in each]) for key in sums} | {"minutes": minutes}
        for unpriced in (e for e in each if e["cost_usd"] is None and len(each) > 1):
            log.warning(f"The total is unknown because {unpriced['run']} has no price.")
        runs = [estimate["run"] for estimate in each]
        return cast(TotalEstimate, {"status": "dry-run", "counts": counts, **summed, "runs": runs})

    def check_keys(self) -> None:
        """Refuse a missing key before the first run is paid for."""
        for prepared, estimate in self.runs.items():
            if estimate.requests and not prepared.backend.limits.in_process:
                _check_key(prepared)

    def get_consent(self, confirm: Confirm | None) -> None:
        self._confirm = confirm
        usd = sum(estimate.cost_usd or 0 for estimate in self.runs.values())
        if self._budget.cap is not None and usd > self._budget.cap:
            log.warning(f"All the runs need about ${usd:,.2f}, so --max-cost will cut some short.")
        guessed = sum(
            price(Usage(estimate.input_tokens, estimate.output_tokens))
            for prepared, estimate in self.runs.items()
            if estimate.cost_usd is None and (price := price_for_consent(prepared.backend, None))
        )
        usd += guessed
        if usd > CONFIRM_ABOVE_USD and self._budget.cap is None and not (confirm and confirm(usd)):
            raise too_dear(usd, is_guess=guessed > 0)

    def _later_consent(self, prepared: PreparedRun) -> Confirm | None:
        """A strategy's cost shows only as it goes, so the first consent does not cover it."""
        return self._confirm if prepared.aids.strategy else lambda usd: True

    def run(self, prepared: PreparedRun, on_progress: OnProgress | None) -> Result:
        self._service = self._service or name_service(prepared.cache)
        try:
            result = ask_and_score(
                prepared, on_progress, self._later_consent(prepared), self._budget, self._service
            )
        except Interrupted as interrupt:
            raise Interrupted(interrupt.result, self.results) from None
        finally:
            for other in self.runs:
                if isinstance(other.backend, FunctionBackend):
                    other.backend.forgive_changes()
        self.results.append(result)
        return result

    @property
    def spent(self) -> float | None:
        return cast(float | None, total([result.cost_usd for result in self.results]))

    @property
    def possibly_spent(self) -> float | None:
        return cast(float | None, total([result.possible_cost_usd for result in self.results]))
