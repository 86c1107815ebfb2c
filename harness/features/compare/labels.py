"""What people call runs and their scores."""

from collections.abc import Sequence

from ...core import unknown_name
from ...runs.run import Run
from ...runs.traits import traits_of


def described(runs: Sequence[Run]) -> list[dict[str, str]]:
    """Each run's name, task, backend and period, and the `setup` that tells it from its peers."""
    traits = [traits_of(run) for run in runs]
    about = []
    for run, own in zip(runs, traits, strict=True):
        peers = [t for t in traits if (t["task"], t["backend"]) == (own["task"], own["backend"])]
        # The data may move between periods without the series changing.
        alongside = [t for t in peers if t["period"] == own["period"]]
        among = {key: alongside if key in ("source", "period") else peers for key in own}
        varying = [k for k in own if k == "limit" or any(t.get(k) != own[k] for t in among[k])]
        if {"strategy", "tools"} & set(varying):  # These say it more plainly.
            varying = [key for key in varying if key not in ("code", "max_turns")]
        if "prompt" in varying:
            varying = [key for key in varying if key != "text"]
        shown = (f"{k}={'on' if k == 'pattern' else own[k]}" for k in varying if own[k] is not None)
        names = {key: own[key] for key in ("task", "backend", "period")}
        about.append({"run": run.name, **names, "setup": " ".join(shown)})
    return about


def labels(runs: Sequence[Run], *, dated: bool = True) -> list[str]:
    """A different label for each run: its own name, or else its model and what sets it apart."""
    same_limit = len({run.spec.data.limit for run in runs}) == 1
    names = []
    for run, about in zip(runs, described(runs), strict=True):
        setup = about["setup"]
        if same_limit:
            setup = " ".join(w for w in setup.split(" ") if w != f"limit={run.spec.data.limit}")
        rivals = {other.spec.model for other in runs if other.spec.title == run.spec.title}
        model = run.spec.model if len(rivals) > 1 else run.spec.title
        names.append(run.given_name or f"{model} {setup}".strip())
    if dated and len({run.period for run in runs}) > 1:
        names = [f"{name} · {run.period}" for name, run in zip(names, runs, strict=True)]
    return [
        name if names.count(name) == 1 else f"{name} · {run.name[-6:]}"
        for name, run in zip(names, runs, strict=True)
    ]


def metric_named(runs: Sequence[Run], typed: str) -> str:
    """The name of one of these runs' scores, given that name or its title."""
    owners: dict[str, Run] = {name: run for run in runs for name in run.scores.metrics}
    if typed in owners:
        return typed
    titled = [n for n, run in owners.items() if run.task.explain(n).title.lower() == typed.lower()]
    if len(titled) != 1:
        raise unknown_name("--metric", "metric", typed, titled or owners)
    return titled[0]
