"""Before a search: what it would cost, what its verdict could show, and whether it is worth it."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from ...core import InputError, Usage, counted, dollars, log
from ...dispatch.spending import total
from ...pipeline.backend import find_price
from ...pipeline.dispatcher import estimate_of
from ...pipeline.estimate import CostEstimate, TotalEstimate
from ...pipeline.job import Job
from ..ablate.power import fewest_clusters, noise_of, size_of, smallest_effect
from .race import rounds_of, samples_asked
from .reserve import Reserve
from .rewriter import Rewriter
from .rewriting import PATIENCE, PHOTOS_FOR_FEEDBACK, feedback_and_validation
from .split import Split, ids_in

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


class Outlook(NamedTuple):
    estimate: SearchEstimate
    reserve: Reserve
    first_step_usd: float
    """The cost of the least that lets the search choose: one round, or one rewrite."""


def outlook_of(
    cells: Sequence[Job], split: Split, metric: str, rewriter: Rewriter | None
) -> Outlook:
    """Estimate a search. Raises InputError if too few clusters are held out for any verdict.

    Rewriting is taken to end after its first PATIENCE tries, of which half are validated.
    """
    start, results = cells[0], cells[0].experiment.storage.results
    held_out = {cell: cell.on_samples(ids_in([cell], split.held_out), results) for cell in cells}
    size, noise = size_of(held_out[start], metric), noise_of(cells, metric)
    title = start.task.explain(metric).title
    if size.clusters < fewest_clusters() or len(split.choosing) < 2:
        raise InputError(
            f"The data is too small to tell: half of it holds {counted(size.clusters, 'cluster')} "
            f"that count in {title}, and a verdict needs {fewest_clusters()}. A cluster is usually "
            "a species. Add data, or raise --limit."
        )
    judging = {cell: estimate_of(part) for cell, part in held_out.items()}
    choosing = [estimate_of(c.on_samples(ids_in([c], split.choosing), results)) for c in cells]
    samples, first_step = _samples_searched(len(cells), split, rewriter is not None)
    passes = sum(split.choosing.values())
    others = list(judging.values())[1:] or [judging[start]]
    parts = [(samples / passes, choosing), (1, [judging[start]]), (1, others)]
    rewriting_usd = rewriter.price(_REWRITER_CALL) if rewriter and rewriter.price else 0

    def sum_of(field: str) -> Any:
        return total([_scaled(times, [getattr(one, field) for one in of]) for times, of in parts])

    usd, worst, cap = sum_of("cost_usd"), sum_of("max_cost_usd"), start.experiment.cost.max_cost
    if usd is not None:
        usd += PATIENCE * rewriting_usd
    if rewriter and worst:  # Rewriting goes on for as long as it helps.
        worst = cap
    reserve = Reserve(judging, cap)
    estimate = SearchEstimate(
        status="dry-run",
        counts={name: round(_counted(parts, name)) for name in choosing[0].counts},
        requests=round(sum_of("requests")) + (PATIENCE if rewriter else 0),
        pending=sum(one.pending for one in (*choosing, *judging.values())),
        input_tokens=round(sum_of("input_tokens")),
        output_tokens=round(sum_of("output_tokens")),
        cost_usd=_capped(usd, cap),
        max_cost_usd=_capped(worst, cap),
        minutes=sum_of("minutes"),
        runs=[],
        metric=metric,
        title=title,
        cells=len(cells),
        grid_requests=sum(estimate_of(cell).requests for cell in cells),
        verdict_usd=None if usd is None else reserve.usd,
        held_out_clusters=size.clusters,
        detectable=smallest_effect(noise, size),
        basis=noise.basis,
    )
    first_usd = _scaled(first_step / passes, [one.cost_usd for one in choosing]) or 0
    return Outlook(estimate, reserve, first_usd + rewriting_usd)


def _samples_searched(cells: int, split: Split, rewrites: bool) -> tuple[float, float]:
    """Count the samples that the search is expected to ask about, and those of its first step."""
    rounds = rounds_of(cells, split.choosing)
    samples, first_step = float(samples_asked(rounds)), float(samples_asked(rounds[:1]))
    if rewrites:
        _, clusters = feedback_and_validation(list(split.choosing))
        validation = sum(split.choosing[name] for name in clusters)
        samples += PATIENCE * (PHOTOS_FOR_FEEDBACK + validation / 2)
        if not rounds:
            samples += sum(split.choosing.values())
            first_step = 2 * (PHOTOS_FOR_FEEDBACK + validation)
    return samples, first_step


def _scaled(times: float, amounts: Sequence[Any]) -> float | None:
    return None if None in amounts else times * fmean(amounts)


def _counted(parts: Sequence[tuple[float, Sequence[CostEstimate]]], name: str) -> float:
    return sum(times * fmean(one.counts[name] for one in estimates) for times, estimates in parts)


def _capped(usd: float | None, cap: float | None) -> float | None:
    return usd if usd is None or cap is None else min(usd, cap)


def require_affordable(outlook: Outlook, max_cost: float | None) -> None:
    """Refuse a cap that would leave a search without a choice or without its verdict."""
    needed = outlook.reserve.usd + outlook.first_step_usd
    if max_cost is not None and max_cost < needed:
        raise InputError(
            f"--max-cost ${max_cost:g} is too small: the verdict alone needs about "
            f"{dollars(outlook.reserve.usd)}, and the shortest search "
            f"{dollars(outlook.first_step_usd)} more. Raise it, or use less data with --limit."
        )


def require_cap(start: Job, rewriter: Rewriter) -> None:
    """Refuse to rewrite without a cap, unless both models are free."""
    prices = {start.backend: find_price(start.backend, start.experiment)}
    prices[rewriter.backend] = rewriter.price
    for backend, price in prices.items():
        is_paid = price(_REWRITER_CALL) > 0 if price else backend.limits.billed
        if is_paid and start.experiment.cost.max_cost is None:
            raise InputError(
                "--rewriter goes on for as long as it helps, so it needs --max-cost. Give the most "
                "that you will spend, in US dollars."
            )


def warn_if_weak(estimate: Mapping[str, Any]) -> None:
    if (size := estimate["detectable"]) and size > _LARGE_GAIN:
        log.warning(
            f"The data is too small to tell a modest gain: its {estimate['held_out_clusters']:,} "
            f"held-out clusters would show only one of about {size:.2f} in {estimate['title']}."
        )
