"""Ask for what a prepared run still needs, then score it."""

from collections.abc import Callable
from contextlib import ExitStack

from msgspec.structs import replace

from ..dispatch import Budget, Cache, Job, Progress, Spending, close_unused, dispatch
from ..runs import exclusively
from .costs import CONFIRM_ABOVE_USD, CostEstimate, too_dear
from .plan import Plan
from .preparing import Setup, new_run
from .result import Interrupted, Result
from .scoring import finish_run

OnProgress = Callable[[Progress], None]
Confirm = Callable[[float], bool]
_ENOUGH_FOR_CONSENT = 100


def dry_run(setup: Setup) -> CostEstimate:
    with ExitStack() as stack:
        cache = stack.enter_context(Cache(setup.cache)) if setup.cache.is_dir() else None
        return Plan(setup, cache).estimate()


def ask_and_score(
    setup: Setup,
    on_progress: OnProgress | None,
    confirm: Confirm | None,
    budget: Budget | None = None,
) -> Result:
    folder, settings, samples = setup.folder, setup.settings, setup.dataset.samples
    with (
        setup.resolver() as resolver,
        Cache(setup.cache) as cache,
        exclusively(setup.cache / "locks" / setup.questions),
        folder.claimed(),
        ExitStack() as unused,
    ):
        plan = Plan(setup, cache)
        if plan.to_ask:
            setup.backend.open()
            unused.callback(close_unused, setup.backend)
            _get_consent(plan, confirm)
        info = replace(new_run(setup.spec, setup.notes), cached=plan.cached)
        info = folder.begin(info, samples, setup.dataset.photos.paths())
        with folder.writing(plan.journal, in_flight=setup.concurrency if plan.to_ask else 0):
            if not plan.to_ask:
                return finish_run(folder, info, samples, plan.journal, plan.nothing_spent, resolver)
            job = Job(
                setup.backend,
                setup.dataset.photos,
                plan.store,
                Spending(setup.backend, setup.price, budget or Budget(settings.max_cost)),
                plan.needs,
                setup.concurrency,
                settings.retries,
                on_progress or (lambda progress: None),
                settings.abandon_batches,
            )
            unused.pop_all()
            interrupted = dispatch(job, plan.to_ask, batch=settings.batch)
        info = replace(info, stopped=job.stop_reason)
        result = finish_run(folder, info, samples, plan.journal, job.spending.usd, resolver)
    if interrupted:
        raise Interrupted(result)
    return result


def _get_consent(plan: Plan, confirm: Confirm | None) -> None:
    setup = plan.setup
    is_free = setup.backend.limits.pinned and not setup.settings.price
    if is_free or setup.price is None or setup.settings.max_cost is not None:
        return
    usd = plan.quote(look_at=_ENOUGH_FOR_CONSENT).usd or 0
    if usd > CONFIRM_ABOVE_USD and not (confirm and confirm(usd)):
        raise too_dear(usd)
