"""Ask for what prepared runs still need, and score them: one run, or several under one cap."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from typing import Any, cast

from msgspec.structs import replace

from ..backends.local.function import FunctionBackend
from ..core import InputError, Notes, Usage, counted, dollars, log, user_path
from ..dispatch.cache import Cache
from ..dispatch.job import Job, Progress
from ..dispatch.run import close_unused, dispatch, within_file_limit
from ..dispatch.spending import Budget, Spending
from ..dispatch.store import unsaved
from ..runs.folder import exclusively
from ..runs.names import give_name
from .costs import CONFIRM_ABOVE_USD, CostEstimate, TotalEstimate, price_for_consent, too_dear
from .loading import opened_resolver
from .plan import Plan
from .preparing import PreparedRun, begin_run, new_run
from .result import Interrupted, Result
from .scoring import RunScoring

OnProgress = Callable[[Progress], None]
Confirm = Callable[[float], bool]
_ENOUGH_FOR_CONSENT = 100


def dry_run(prepared: PreparedRun) -> CostEstimate:
    """What a prepared run would send and cost. Nothing is written."""
    if (taxonomy := prepared.settings["taxonomy"]) and not user_path(taxonomy).exists():
        raise InputError(f"--taxonomy: {taxonomy} does not exist. Check the path.")
    with ExitStack() as stack:
        cache = stack.enter_context(Cache(prepared.cache)) if prepared.cache.is_dir() else None
        return Plan(prepared, cache).estimate()


def ask_and_score(
    prepared: PreparedRun,
    on_progress: OnProgress | None,
    confirm: Confirm | None,
    budget: Budget | None = None,
) -> Result:
    """Ask for the replies that a run lacks, within its own cap or a shared one, and score it."""
    folder, settings, samples = prepared.folder, prepared.settings, prepared.dataset.samples
    with (
        opened_resolver(
            prepared.task, settings["taxonomy"], settings["fix_spelling"], prepared.cache
        ) as resolver,
        Cache(prepared.cache) as cache,
        exclusively(prepared.cache / "locks" / prepared.questions),
        folder.claimed(),
        ExitStack() as unused,
    ):
        plan = Plan(prepared, cache)
        if plan.to_ask:
            prepared.backend.open()
            unused.callback(close_unused, prepared.backend)
            _get_consent(plan, confirm)
        info = new_run(prepared.spec, prepared.notes, prepared.backend.libraries)
        info = replace(info, cached=plan.cached, only_a_cell=prepared.is_cell)
        info = begin_run(folder, info, prepared.dataset, prepared.cache)
        if prepared.given_name:
            give_name(folder, prepared.given_name)
        job, interrupted = None, False
        with folder.writing(plan.journal, in_flight=prepared.concurrency if plan.to_ask else 0):
            plan.store.mend()
            prepared.hashes.save()
            if plan.to_ask:
                plan.store.note_cap(prepared.spec.params.max_tokens)
                job = _job(plan, budget or Budget(settings["max_cost"]), on_progress)
                unused.pop_all()
                interrupted = dispatch(job, plan.to_ask, batch=settings["batch"])
        cache.close()  # Its pages' memory goes to the scoring.
        scoring = RunScoring(
            folder, replace(info, stopped=job and job.stop_reason), samples, resolver
        )
        result = scoring.finish(plan.journal, job.spending.usd if job else plan.nothing_spent)
    result = _with_doubts(result, plan, job)
    if interrupted:
        raise Interrupted(result)
    return result


def _job(plan: Plan, budget: Budget, on_progress: OnProgress | None) -> Job:
    prepared, settings = plan.prepared, plan.prepared.settings
    concurrency = prepared.concurrency
    if not prepared.backend.limits.in_process:
        concurrency = within_file_limit(concurrency)
    return Job(
        backend=prepared.backend,
        photos=prepared.dataset.photos,
        store=plan.store,
        spending=Spending(prepared.backend, prepared.price, budget),
        needs=plan.needs,
        earlier_keys=plan.earlier_keys,
        openings=plan.openings,
        concurrency=concurrency,
        retries=settings["retries"],
        on_progress=on_progress or (lambda progress: None),
        stated_limits=prepared.stated_limits,
        most_turns=plan.most_turns,
        abandon_batches=settings["abandon_batches"],
        thinks=prepared.spec.params.asks_for_thinking,
    )


def _with_doubts(result: Result, plan: Plan, job: Job | None) -> Result:
    """The result with what is true of this command alone, and so is not kept with the run."""
    notes, possible = Notes(), job.spending.possible_usd if job else 0.0
    if job and job.spending.unconfirmed_calls:
        at_most = "" if possible is None else f", up to {dollars(possible)}"
        notes.warn(
            f"{counted(job.spending.unconfirmed_calls, 'call')} ended with no word of the cost. "
            f"The provider may still bill for that{at_most}, and the amount spent leaves it out."
        )
    if plan.store.trouble and not result.stopped:
        notes.warn(f"{unsaved(plan.store.trouble)} Then repeat the command, to mend the cache.")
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
                prepared.backend.open()

    def get_consent(self, confirm: Confirm | None) -> None:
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

    def run(self, prepared: PreparedRun, on_progress: OnProgress | None) -> Result:
        try:
            result = ask_and_score(prepared, on_progress, lambda usd: True, self._budget)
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


def total(amounts: Sequence[Any]) -> Any:
    """The sum, or None if any amount is unknown."""
    return None if None in amounts else sum(amounts)
