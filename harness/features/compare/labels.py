"""Readable labels for runs, and finding a metric by its title."""

from collections.abc import Collection, Sequence
from typing import Any, TypedDict

from ...core import unknown_name
from ...runs.run import Run
from ...runs.run_settings import settings_of

_EDITED_BETWEEN_PERIODS = ("period", "source", "text", "perturbations")
"""These tell runs apart only within a period. Between periods, a set-up outlives their change."""


class RunDescription(TypedDict):
    """The columns that identify a run in a table."""

    run: str
    task: str
    backend: str
    period: str
    setup: str
    """The settings that tell the run from others of its task and backend, as `name=value` words."""


def describe_runs(runs: Sequence[Run], ignored: Collection[str] = ()) -> list[RunDescription]:
    """Describe each run, by the settings that vary among these runs and are not `ignored`."""
    settings = [{k: v for k, v in settings_of(run).items() if k not in ignored} for run in runs]
    return [
        RunDescription(
            run=run.name,
            task=own["task"],
            backend=own["backend"],
            period=own["period"],
            setup=_setup(own, settings, run.spec.prompt.levels),
        )
        for run, own in zip(runs, settings, strict=True)
    ]


def _setup(
    own: dict[str, Any], everyone: Sequence[dict[str, Any]], factors: Collection[str]
) -> str:
    peers = [t for t in everyone if (t["task"], t["backend"]) == (own["task"], own["backend"])]
    same_period = [t for t in peers if t["period"] == own["period"]]
    varying = []
    for key, value in own.items():
        others = same_period if key in _EDITED_BETWEEN_PERIODS else peers
        if key in factors:  # Another prompt's lack of a factor tells nothing more than its name.
            others = [other for other in peers if other["prompt"] == own["prompt"] or key in other]
        if key == "limit" or any(other.get(key) != value for other in others):
            varying.append(key)
    # Where a name already tells the runs apart, the digests and details that follow from it go.
    if "strategy" in varying or "tools" in varying:
        varying = [key for key in varying if key not in ("code", "max_turns")]
    if "prompt" in varying:
        varying = [key for key in varying if key != "text"]
    shown = (f"{k}={'on' if k == 'pattern' else own[k]}" for k in varying if own[k] is not None)
    return " ".join(shown)


def labels(
    runs: Sequence[Run], *, dated: bool = True, named: bool = True, ignored: Collection[str] = ()
) -> list[str]:
    """Give each run a unique label: the user's name for it, or else its model and set-up.

    If `dated`, labels end with the period wherever the runs are of several periods. Without
    `named`, the user's names are not used.
    """
    same_limit = len({run.spec.data.limit for run in runs}) == 1
    names = []
    for run, about in zip(runs, describe_runs(runs, ignored), strict=True):
        setup = about["setup"]
        if same_limit:
            setup = " ".join(w for w in setup.split(" ") if w != f"limit={run.spec.data.limit}")
        same_title = {other.spec.model for other in runs if other.spec.title == run.spec.title}
        model = run.spec.model if len(same_title) > 1 else run.spec.title
        name = (named and run.given_name) or f"{model} {setup}".strip()
        names.append(f"{name} (tuned on this data)" if run.tuned_ids else name)
    if dated and len({run.period for run in runs}) > 1:
        names = [f"{name} · {run.period}" for name, run in zip(names, runs, strict=True)]
    return [
        name if names.count(name) == 1 else f"{name} · {run.name[-6:]}"
        for name, run in zip(names, runs, strict=True)
    ]


def metric_named(runs: Sequence[Run], typed: str) -> str:
    """Find the name of a metric of these runs, from the name or the title that a user typed."""
    owners: dict[str, Run] = {name: run for run in runs for name in run.scores.metrics}
    if typed in owners:
        return typed
    titled = [n for n, run in owners.items() if run.task.explain(n).title.lower() == typed.lower()]
    if len(titled) != 1:
        raise unknown_name("--metric", "metric", typed, titled or owners)
    return titled[0]
