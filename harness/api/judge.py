"""Have one judge, or a panel, grade a run's explanations."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from ..core import InputError
from ..engine.costs import TotalEstimate
from ..engine.given import read_settings
from ..engine.preparing import PreparedRun
from ..engine.result import Result, summed_counts
from ..engine.running import Confirm, Matrix, OnProgress, dry_run
from ..engine.stored import StoredRun, open_run
from ..settings import Settings, takes_settings
from ..suites.judge.agreement import panel_scores


@takes_settings
def judge(
    run: str | Path,
    backend: str | Sequence[str],
    *,
    notes: str | Path | None = None,
    on_progress: OnProgress | None = None,
    confirm: Confirm | None = None,
    **settings: Unpack[Settings],
) -> Result:
    """Grade the explanations of a run made with `explain=on`. Each judge makes an ordinary run.

    `notes` is a table of `taxon` and `notes`, `prompt` another rubric, and `data` where the photos
    have moved to. With several backends the result is the panel's, and `panel` lists its runs.
    """
    prepared_runs = _prepare(run, backend, notes, settings)
    matrix = Matrix(
        [dry_run(prepared) for prepared in prepared_runs], prepared_runs[0].settings["max_cost"]
    )
    matrix.check_keys(prepared_runs)
    matrix.get_consent(confirm)
    results = [matrix.run(prepared, on_progress) for prepared in prepared_runs]
    if len(results) == 1:
        return results[0]
    arms = [StoredRun(prepared.folder).answered() for prepared in prepared_runs]
    return replace(
        min(results, key=lambda result: result.status == "complete"),
        backend=" + ".join(result.backend for result in results),
        cost_usd=matrix.spent,
        counts=summed_counts([result.counts for result in results]),
        metrics={
            n: s.estimate()
            for n, s in panel_scores(arms, prepared_runs[0].task.answer.fields).items()
        },
        headline=[f"judge/{prepared_runs[0].task.answer.fields[0]}/rate"],
        served_models={},
        notice="This panel's majority has not been validated against people's grades.",
        panel=[result.run for result in results],
    )


def estimate_judging(
    run: str | Path,
    backend: Sequence[str],
    *,
    notes: str | Path | None = None,
    **settings: Unpack[Settings],
) -> TotalEstimate:
    """What `judge` would send and cost."""
    return Matrix(
        [dry_run(prepared) for prepared in _prepare(run, backend, notes, settings)], None
    ).estimate()


def _prepare(
    run: str | Path,
    backend: str | Sequence[str],
    notes: str | Path | None,
    settings: Settings,
) -> list[PreparedRun]:
    judged = open_run(run, settings.get("results") or "results")
    judged.refresh()
    given = {"notes": notes, "photos": settings.get("data")}
    options = {name: str(Path(path).expanduser()) for name, path in given.items() if path}
    chosen = read_settings({**settings, "data": judged.folder.path, "data_options": options})
    names = [backend] if isinstance(backend, str) else backend
    prepared_runs = [PreparedRun(name, "judge", chosen) for name in names]
    if len({prepared.folder for prepared in prepared_runs}) < len(prepared_runs):
        raise InputError("--backend: one judge is given twice. A panel needs different judges.")
    return prepared_runs
