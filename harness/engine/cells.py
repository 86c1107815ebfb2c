"""From the factors to vary to one checked run for each cell."""

from collections.abc import Mapping, Sequence
from itertools import combinations, product
from math import prod
from typing import Any

from msgspec.structs import replace

from ..catalog import load_task
from ..core import InputError, Sample, log, unknown_name
from ..images import PhotoError
from ..settings import Settings
from .preparing import PreparedRun

MAX_CELLS = 256

Factors = dict[str, list[str]]

_NOT_IN_THE_PROMPT = ("backend", "prompt", "resolution", "strategy", "draws", "views")


def choose_factors(
    backends: Sequence[str], task: str, vary: Mapping[str, Sequence[Any] | None], settings: Settings
) -> Factors:
    """Several backends make one more factor. A factor given no levels takes them all."""
    first_prompt = str(next(iter(vary.get("prompt") or ()), settings.prompt or ""))
    declared = load_task(task, first_prompt or None, {}, log.warning).prompt.factors
    factors = {"backend": list(backends)} if len(backends) > 1 else {}
    for name, given in vary.items():
        if name not in (known := [*declared, *_NOT_IN_THE_PROMPT[1:]]):
            raise unknown_name("--vary", "factor", name, known)
        if name in settings.factors or (name not in declared and getattr(settings, name)):
            raise InputError(f"--vary {name}: it is also set to one level. Drop one of the two.")
        factors[name] = [str(level) for level in given or declared.get(name, [])]
    for name, levels in factors.items():
        if len(set(levels)) < max(2, len(levels)):
            raise InputError(f"--vary {name}: give two or more different levels, as {name}=A,B.")
    if not vary or (cells := prod(map(len, factors.values()))) > MAX_CELLS:
        size = f"{cells:,} cells, and the limit is {MAX_CELLS}" if vary else "no factor"
        raise InputError(f"--vary: that makes {size}. Choose between one and a few factors.")
    return factors


def prepare_cells(
    factors: Factors, backend: str, task: str, settings: Settings
) -> list[PreparedRun]:
    cells = [dict(zip(factors, levels, strict=True)) for levels in product(*factors.values())]
    prepared_runs = [
        PreparedRun(c.get("backend", backend), task, _settings_of(c, settings)) for c in cells
    ]
    for (a, first), (b, second) in combinations(zip(cells, prepared_runs, strict=True), 2):
        differing = [name for name in factors if a[name] != b[name]]
        if len(differing) == 1 and _ask_alike(first, second):
            [name] = differing
            raise InputError(
                f"--vary {name}: the levels {a[name]} and {b[name]} send the same requests, so "
                "there is nothing to measure. Drop one, or make the prompt use it."
            )
    return prepared_runs


def _settings_of(cell: dict[str, str], settings: Settings) -> Settings:
    levels = {name: level for name, level in cell.items() if name not in _NOT_IN_THE_PROMPT}
    size = cell.get("resolution", "")
    if size not in ("", "full") and not (size.isdecimal() and int(size) >= 16):
        raise InputError(f"--vary resolution: {size!r} is neither full nor 16 or more pixels.")
    counts = {name: cell[name] for name in ("draws", "views") if name in cell}
    for name in (name for name, n in counts.items() if not (n.isdecimal() and 1 <= int(n) <= 1000)):
        raise InputError(f"--vary {name}: {cell[name]!r} is not a number from 1 to 1,000.")
    return replace(
        settings,
        **{name: int(count) for name, count in counts.items()},
        strategy=cell.get("strategy", settings.strategy),
        factors=settings.factors | levels,
        prompt=cell.get("prompt", settings.prompt),
        resolution=int(size) if size.isdecimal() else settings.resolution,
    )


def _ask_alike(first: PreparedRun, second: PreparedRun) -> bool:
    if first.spec.model != second.spec.model or first.task.draws != second.task.draws:
        return False
    theirs = {sample.id: sample for sample in second.dataset.samples}
    shared = (sample for sample in first.dataset.samples if sample.id in theirs)
    return all(_as_sent(first, s) == _as_sent(second, theirs[s.id]) for s in shared)


def _as_sent(prepared: PreparedRun, sample: Sample) -> object:
    request, recipe = (
        prepared.task.opening(prepared.spec.params, sample.inputs),
        prepared.backend.identity.images,
    )
    try:
        return request, [prepared.dataset.photos.size(image, recipe) for image in request.images]
    except PhotoError:
        return None
