"""What prepared runs would send and cost. Nothing is sent or written."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import cast

from ..core import InputError, log
from ..dispatch.cache import Cache
from ..dispatch.spending import total
from ..runs.resolver_choice import check_taxonomy, checklist_file
from .costs import CostEstimate, TotalEstimate
from .load import PreparedRun
from .own_strategy import OwnStrategy
from .plan import Plan
from .rounds import estimate_rounds

_SUMMED = ("requests", "pending", "input_tokens", "output_tokens", "cost_usd", "max_cost_usd")


def estimate_of(prepared: PreparedRun) -> CostEstimate:
    """What one run would send and cost."""
    check_taxonomy(prepared.task, taxonomy := prepared.settings["taxonomy"])
    if (file := checklist_file(taxonomy)) and not file.exists():
        raise InputError(f"--taxonomy: {taxonomy} does not exist. Check the path.")
    with Cache(prepared.cache) if prepared.cache.is_dir() else nullcontext() as cache:
        if prepared.aids.strategy:
            found = estimate_rounds(OwnStrategy(prepared, prepared.folder.read_journal(), cache))
            prepared.aids.forgive_changes()
            return found
        return Plan(prepared, cache).estimate()


def sum_of(estimates: Sequence[CostEstimate]) -> TotalEstimate:
    """The sum of several runs' estimates, in the shape of one."""
    each = [estimate.to_dict() for estimate in estimates]
    minutes = total([e["minutes"] for e in each if e["requests"]] or [None])
    counts = {key: sum(e["counts"][key] for e in each) for key in ("samples", "cached", "failed")}
    summed = {key: total([e[key] for e in each]) for key in _SUMMED} | {"minutes": minutes}
    for unpriced in (e for e in each if e["cost_usd"] is None and len(each) > 1):
        log.warning(f"The total is unknown because {unpriced['run']} has no price.")
    runs = [estimate["run"] for estimate in each]
    return cast(TotalEstimate, {"status": "dry-run", "counts": counts, **summed, "runs": runs})
