"""Before a search: what it would cost, what its verdict could show, and whether it is worth it."""

from collections.abc import Callable, Collection, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from ...core import InputError, Usage, counted, dollars, log
from ...dispatch.spending import total
from ...pipeline.backend import find_price
from ...pipeline.dispatcher import estimates_of
from ...pipeline.estimate import CostEstimate, TotalEstimate
from ...pipeline.job import Job
from ...scoring.comparison import fewest_clusters
from ..ablate.power import noise_of, size_of, smallest_effect
from .instruction import with_stand_in_rewrite
from .race import rounds_of, samples_asked
from .reserve import MARGIN, Reserve
from .rewriting import PATIENCE, PHOTOS_FOR_FEEDBACK, feedback_and_validation
from .setup import Setup
from .split import ids_in

_LARGE_GAIN = 0.1
_REWRITER_CALL = Usage(input=600, output=300)


class SearchEstimate(TotalEstimate):
    """The dry run of a search among so many `cells`. Its figures include the verdict.

    `verdict_usd` is kept back for the verdict. `grid_requests` is what `ablate` would send.
    `detectable` is the smallest gain in `metric` that the `held_out_clusters` would show four times
    in five, and `basis` says what that rests on.
    """

    metric: str
    title: str
    cells: int
    grid_requests: int
    verdict_usd: float | None
    held_out_clusters: int
    detectable: float | None
    basis: str


class SearchCosts(NamedTuple):
    estimate: SearchEstimate
    reserve: Reserve
    first_comparison_usd: float
    """The cost of the least that lets the search choose: one round, or one rewrite."""
    worst_call_usd: float


class _Stage(NamedTuple):
    """A part of a search, which sends `times` what an average one of the `estimates` sends."""

    times: float
    estimates: Sequence[CostEstimate]


def costs_of(setup: Setup) -> SearchCosts:
    """Estimate a search. Raises InputError if too few clusters are held out for any verdict."""
    cells, metric, start = setup.cells, setup.metric, setup.cells[0]
    size = size_of(_part(start, setup.split.held_out), metric)
    title, cap = start.task.explain(metric).title, start.experiment.cost.max_cost
    if size.clusters < fewest_clusters() or len(setup.split.choosing) < 2:
        raise InputError(
            f"The data is too small to tell: half of it holds {counted(size.clusters, 'cluster')} "
            f"that count in {title}, and a verdict needs {fewest_clusters()}. A cluster is usually "
            "a species. Add data, or raise --limit."
        )
    rewrites = [with_stand_in_rewrite(start)] if setup.rewriter else []
    jobs = cells + rewrites
    choosing = estimates_of([_part(job, setup.split.choosing) for job in jobs])
    of_held_out = estimates_of([_part(job, setup.split.held_out) for job in jobs])
    held_out = dict(zip(jobs, of_held_out, strict=True))
    search, first = _stages(setup, choosing[: len(cells)], choosing[len(cells) :])
    of_start, *of_others = held_out.values()
    stages = [*search, _Stage(1, [of_start]), _Stage(1, of_others[-1:] if rewrites else of_others)]

    rewriter_price = setup.rewriter.price if setup.rewriter else None
    rewriter_call_usd = rewriter_price(_REWRITER_CALL) if rewriter_price else 0
    usd = total([_sum(stages, lambda one: one.cost_usd), PATIENCE * rewriter_call_usd])
    worst = _sum(stages, lambda one: one.max_cost_usd)
    if rewrites and worst:  # Rewriting goes on for as long as it helps.
        worst = cap
    reserve, noise = Reserve(held_out, cap), noise_of(cells, metric)
    estimate = SearchEstimate(
        status="dry-run",
        counts={name: _count(stages, name) for name in of_start.counts},
        requests=round(_sum(stages, lambda one: one.requests)) + PATIENCE * len(rewrites),
        pending=sum(one.pending for one in (*choosing, *held_out.values())),
        input_tokens=round(_sum(stages, lambda one: one.input_tokens)),
        output_tokens=round(_sum(stages, lambda one: one.output_tokens)),
        cost_usd=_capped(usd, cap),
        max_cost_usd=_capped(worst, cap),
        minutes=_sum(stages, lambda one: one.minutes),
        runs=[],
        metric=metric,
        title=title,
        cells=len(cells),
        grid_requests=sum(one.requests for one in estimates_of(cells)),
        verdict_usd=None if usd is None else reserve.usd,
        held_out_clusters=size.clusters,
        detectable=smallest_effect(noise, size),
        basis=noise.basis,
    )
    first_usd = (_sum(first, lambda one: one.cost_usd) or 0) + rewriter_call_usd
    worst_call = max(_worst_call_usd(job, one) for job, one in held_out.items())
    return SearchCosts(estimate, reserve, first_usd, worst_call)


def _part(job: Job, clusters: Collection[str]) -> Job:
    return job.on_samples(ids_in([job], clusters), job.experiment.storage.results)


def _stages(
    setup: Setup, of_cells: Sequence[CostEstimate], of_rewrite: Sequence[CostEstimate]
) -> tuple[list[_Stage], list[_Stage]]:
    """Give the stages of the whole search, and of its first comparison.

    The estimates are for all the choosing clusters. Rewriting is taken to end after its first
    PATIENCE tries, of which half are validated.
    """
    sizes = setup.split.choosing
    samples, rounds = sum(sizes.values()), rounds_of(len(of_cells), sizes)
    search = [_Stage(samples_asked(rounds) / samples if rounds else 1, of_cells)]
    first = [_Stage(samples_asked(rounds[:1]) / samples if rounds else 1, of_cells)]
    if of_rewrite:
        validation = sum(sizes[name] for name in feedback_and_validation(list(sizes))[1])
        each_try = (PHOTOS_FOR_FEEDBACK + validation / 2) / samples
        search.append(_Stage(PATIENCE * each_try, of_rewrite))
        if not rounds:
            first.append(_Stage((PHOTOS_FOR_FEEDBACK + validation) / samples, of_rewrite))
    return search, first


def _sum(stages: Sequence[_Stage], amount_of: Callable[[CostEstimate], float | None]) -> Any:
    """Add up an amount over the stages. The sum is None if any amount is unknown."""
    amounts: list[list[Any]] = [[*map(amount_of, stage.estimates)] for stage in stages]
    if any(None in own for own in amounts):
        return None
    return sum(stage.times * fmean(own) for stage, own in zip(stages, amounts, strict=True))


def _count(stages: Sequence[_Stage], name: str) -> int:
    samples: float = _sum(stages, lambda one: one.counts[name])
    return round(samples)


def _capped(usd: float | None, cap: float | None) -> float | None:
    return usd if usd is None or cap is None else min(usd, cap)


def _worst_call_usd(job: Job, estimate: CostEstimate) -> float:
    """The cost of one call whose reply is as long as is allowed."""
    if not (estimate.requests and (price := find_price(job.backend, job.experiment))):
        return 0
    return price(Usage(2 * estimate.input_tokens // estimate.requests, job.spec.params.max_tokens))


def require_enough_money(setup: Setup, costs: SearchCosts) -> None:
    """Refuse to rewrite without a cap, and a cap that leaves no choice or no verdict."""
    start, rewriter = setup.cells[0], setup.rewriter
    max_cost = start.experiment.cost.max_cost
    if max_cost is None and rewriter:
        own_price = find_price(start.backend, start.experiment)
        for backend, price in ((start.backend, own_price), (rewriter.backend, rewriter.price)):
            is_paid = price(_REWRITER_CALL) > 0 if price else backend.limits.billed
            if is_paid:
                raise InputError(
                    "--rewriter goes on for as long as it helps, so it needs --max-cost. Give the "
                    "most that you will spend, in US dollars."
                )
    least = MARGIN * (
        costs.reserve.usd + MARGIN * costs.first_comparison_usd + costs.worst_call_usd
    )
    if max_cost is not None and max_cost < least:
        raise InputError(
            f"--max-cost ${max_cost:g} is too small: the verdict alone needs about "
            f"{dollars(costs.reserve.usd)}, and with the shortest search and room for a long reply "
            f"about {dollars(least)}. Raise it, or lower --limit or --max-tokens."
        )


def warn_if_weak(estimate: SearchEstimate) -> None:
    if (size := estimate["detectable"]) and size > _LARGE_GAIN:
        log.warning(
            f"The data is too small to tell a modest gain: its {estimate['held_out_clusters']:,} "
            f"held-out clusters may miss one under about {size:.2f} in {estimate['title']}."
        )
