"""Ask for what a prepared run still needs, then score it."""

from collections.abc import Callable
from contextlib import ExitStack

from msgspec.structs import replace

from ..dispatch import Budget, Cache, Job, Progress, Spending, close_unused, dispatch
from ..runs import exclusively
from .costs import CONFIRM_ABOVE_USD, CostEstimate, too_dear
from .plan import Plan
from .preparing import PreparedRun, new_run
from .result import Interrupted, Result
from .scoring import finish_run

OnProgress = Callable[[Progress], None]
Confirm = Callable[[float], bool]
_ENOUGH_FOR_CONSENT = 100


def dry_run(prepared: PreparedRun) -> CostEstimate:
    with ExitStack() as stack:
        cache = stack.enter_context(Cache(prepared.cache)) if prepared.cache.is_dir() else None
        return Plan(prepared, cache).estimate()


def ask_and_score(
    prepared: PreparedRun,
    on_progress: OnProgress | None,
    confirm: Confirm | None,
    budget: Budget | None = None,
) -> Result:
    folder, settings, samples = prepared.folder, prepared.settings, prepared.dataset.samples
    with (
        prepared.resolver() as resolver,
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
        info = replace(
            new_run(prepared.spec, prepared.notes, prepared.backend.libraries), cached=plan.cached
        )
        info = folder.begin(info, samples, prepared.dataset.photos.paths())
        with folder.writing(plan.journal, in_flight=prepared.concurrency if plan.to_ask else 0):
            if not plan.to_ask:
                return finish_run(folder, info, samples, plan.journal, plan.nothing_spent, resolver)
            job = Job(
                backend=prepared.backend,
                photos=prepared.dataset.photos,
                store=plan.store,
                spending=Spending(
                    prepared.backend, prepared.price, budget or Budget(settings["max_cost"])
                ),
                needs=plan.needs,
                concurrency=prepared.concurrency,
                retries=settings["retries"],
                on_progress=on_progress or (lambda progress: None),
                abandon_batches=settings["abandon_batches"],
            )
            unused.pop_all()
            interrupted = dispatch(job, plan.to_ask, batch=settings["batch"])
        info = replace(info, stopped=job.stop_reason)
        result = finish_run(folder, info, samples, plan.journal, job.spending.usd, resolver)
    if interrupted:
        raise Interrupted(result)
    return result


def _get_consent(plan: Plan, confirm: Confirm | None) -> None:
    prepared = plan.prepared
    is_free = prepared.backend.limits.free and not prepared.settings["price"]
    if is_free or prepared.price is None or prepared.settings["max_cost"] is not None:
        return
    usd = plan.quote(look_at=_ENOUGH_FOR_CONSENT).usd or 0
    if usd > CONFIRM_ABOVE_USD and not (confirm and confirm(usd)):
        raise too_dear(usd)
