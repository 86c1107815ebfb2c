"""Stored runs as pandas frames."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..core import require_known, unknown_name, user_path
from ..engine.stored import StoredRun, open_runs
from ..files.writing import save_output
from ..report.tables import output_format, table_text

if TYPE_CHECKING:
    import pandas


def history(
    task: str | None = None,
    *,
    results: str | Path = "results",
    metrics: Sequence[str] = (),
    out: str | Path | None = None,
) -> "pandas.DataFrame":
    """Every stored score: one row per run and metric, oldest run first.

    `out` also writes it to a .csv, .parquet, .md or .tex file.
    """
    import pandas

    runs = open_runs(None, results)
    if task and task not in (tasks := sorted({run.spec.task for run in runs})):
        raise unknown_name(f"--task, among the runs in {results}", "task", task, tasks)
    runs = [run for run in runs if task in (None, run.spec.task)]
    frame = pandas.DataFrame(
        about
        | {
            "status": run.scores["status"],
            "served_models": ", ".join(run.scores["served_models"]),
            "cost_usd": run.scores["cost_usd"],
            "notice": run.scores.get("notice"),
            "metric": name,
            "primary": name == run.scores["headline"][0],
        }
        | estimate
        for run, about in zip(runs, described(runs), strict=True)
        for name, estimate in run.scores["metrics"].items()
    )
    require_known("--metric", "metric", metrics, list(frame["metric"].unique()))
    if metrics:
        frame = frame[frame["metric"].isin(metrics)].reset_index(drop=True)
    if out:
        _export(frame, user_path(out))
    return frame


def _export(frame: "pandas.DataFrame", path: Path) -> None:
    suffix = output_format(path, ".parquet")
    if suffix == ".parquet":
        save_output(path, frame.to_parquet(index=False))
    else:
        rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
        save_output(path, table_text([list(frame.columns), *rows], suffix).encode())


def load_runs(
    runs: Iterable[str | Path] | None = None, *, results: str | Path = "results"
) -> "pandas.DataFrame":
    """The records of the named runs, or of all: one row per run and sample."""
    import pandas

    opened = open_runs(runs, results, read=lambda run: run.records)
    pairs = zip(opened, described(opened), strict=True)
    frames = [run.records_frame().assign(**about) for run, about in pairs]
    return pandas.concat(frames, ignore_index=True)


def described(runs: Sequence[StoredRun]) -> list[dict[str, str]]:
    """Each run's name, task, backend and period, and the `setup` that tells it from its peers."""
    traits = [run.traits() for run in runs]
    about = []
    for run, own in zip(runs, traits, strict=True):
        peers = [t for t in traits if (t["task"], t["backend"]) == (own["task"], own["backend"])]
        # The data may move between periods without the series changing.
        alongside = [t for t in peers if t["period"] == own["period"]]
        among = {key: alongside if key in ("source", "period") else peers for key in own}
        varying = [k for k in own if k == "limit" or any(t.get(k) != own[k] for t in among[k])]
        if "prompt" in varying:
            varying = [key for key in varying if key != "text"]
        shown = (f"{k}={'on' if k == 'pattern' else own[k]}" for k in varying if own[k] is not None)
        names = {key: own[key] for key in ("task", "backend", "period")}
        about.append({"run": run.name, **names, "setup": " ".join(shown)})
    return about
