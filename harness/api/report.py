"""Write the report."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..analysis.comparison import ties_with_best
from ..catalog.registry import parts
from ..core import TRAIN, InputError, Inputs, Message, canonical_json, log, user_path
from ..engine.stored import StoredRun, open_runs
from ..files.writing import save_output
from ..report.gallery import thumbnails
from ..report.page import page
from ..report.shown import ShownRun
from ..report.tables import leaderboard_text, output_format
from ..runs.ablations import stored_ablations
from ..runs.folder import run_folders
from ..scoring.metric import Metric, Published
from .history import described
from .rank import ranking_of

DEFAULT_THUMBNAILS = 300


def write_report(
    out: str | Path,
    runs: Iterable[str | Path] | None = None,
    *,
    results: str | Path = "results",
    max_thumbnails: int = DEFAULT_THUMBNAILS,
    ranking: Mapping[str, Any] | None = None,
) -> Path:
    """Write the named runs, or all, as one HTML file, or as tables in .md, .tex or .csv.

    `ranking` is what `rank` returned, to plot instead of the runs' own. One made from a table of
    scores is plotted alone unless runs are named.
    """
    path = user_path(out)
    suffix = output_format(path, ".html")
    if ranking and suffix != ".html":
        raise InputError(f"--out {path}: a ranking is plotted on a page. End the name in .html.")
    if ranking and ranking["intervals_over"] == "tasks" and not runs:
        save_output(path, page([], [], {}, ranking).encode())
        return path
    opened = open_runs(runs, results, read=_read_all)
    opened = list({run.folder.path.resolve(): run for run in opened}.values())
    opened, judges = _with_judges(opened)
    shown = [
        _shown(run, about["setup"]) for run, about in zip(opened, described(opened), strict=True)
    ]
    for run in shown:
        run.judges = [_shown(judge, "") for judge in judges if judge.judged == run.run]
    for task in {run.task for run in shown}:
        _rank([pair for pair in zip(opened, shown, strict=True) if pair[1].task == task])
    if suffix == ".html":
        names = {run.name for run in opened}
        ablations = [
            found
            for folder in sorted({run.folder.path.parent for run in opened})
            for found in stored_ablations(folder)
            if found.get("runs") and {Path(run).name for run in found["runs"]} <= names
        ]
        paths = {sha: file for run in opened for sha, file in run.folder.read_photo_paths().items()}
        if not ranking and len({run.task for run in shown}) > 1:
            ranking = ranking_of(opened)
        pictures = thumbnails(shown, paths, max_thumbnails, log.warning)
        text = page(shown, ablations, pictures, ranking)
    else:
        text = leaderboard_text(shown, suffix)
    save_output(path, text.encode())
    return path


def _read_all(run: StoredRun) -> object:
    """What the report will need of a run, so that one which lacks any of it can be left out."""
    return run.records, run.resolver


def _with_judges(runs: list[StoredRun]) -> tuple[list[StoredRun], list[StoredRun]]:
    """Judges' runs are shown with the runs that they graded, and found beside them if not named."""
    judged = [run for run in runs if not run.judged]
    if not judged:
        raise InputError("These are all judges' runs. Name the runs that they graded too.")
    named = {run.folder.path.resolve(): run for run in runs}
    for results in {path.parent for path in named}:
        for folder in run_folders(results):
            with suppress(InputError):  # A damaged neighbour is no concern of this report.
                if folder.path not in named and (run := StoredRun(folder)).judged:
                    _read_all(run)
                    named[folder.path] = run
    return judged, [named[path] for path in sorted(named) if named[path].judged]


def _shown(run: StoredRun, setup: str) -> ShownRun:
    seen: dict[bytes, str] = {}

    def prompt_for(inputs: Inputs) -> str:
        key = canonical_json([inputs.fields, inputs.text, len(inputs.images)])
        if key not in seen:
            seen[key] = _transcript(run.task.opening(run.spec.params, inputs).messages)
        return seen[key]

    samples = [sample for sample in run.labelled if sample.split != TRAIN]
    return ShownRun(
        run=run.name,
        task=run.spec.task,
        backend=run.spec.model,
        period=run.period,
        setup=setup,
        scores=run.scores,
        notice=run.scores.get("notice"),
        fields=run.task.shape.fields,
        samples=samples,
        expected=[run.task.answer.expected(sample.target) for sample in samples],
        spotlights=[
            m.spotlight
            for m in map(parts(Metric).get, run.task.manifest.metrics)
            if m and m.spotlight
        ],
        published=parts(Published).get(run.spec.task),
        records=[record for record in run.records if record["split"] != TRAIN],
        prompts=["" if run.spec.is_imported or s.fault else prompt_for(s.inputs) for s in samples],
    )


def _transcript(messages: Iterable[Message]) -> str:
    def part(content: object) -> str:
        return content if isinstance(content, str) else "[photo]"

    return "\n\n".join("\n".join([f"[{m.role}]", *map(part, m.parts)]) for m in messages)


def _rank(pairs: list[tuple[StoredRun, ShownRun]]) -> None:
    """Order one task's runs by its primary metric. An incomplete or --limit run ranks below."""
    metric = pairs[-1][0].scores["headline"][0]
    merit = pairs[-1][0].task.merit

    sizes = {run.name: sum(s.variant is None for s in run.samples) for run, _ in pairs}
    partial = {
        r.name for r, _ in pairs if r.spec.data.limit and sizes[r.name] < max(sizes.values())
    }

    def place(pair: tuple[StoredRun, ShownRun]) -> tuple[bool, bool, bool, float]:
        run, value = pair[0], pair[1].value(metric)
        is_incomplete = run.scores["status"] != "complete"
        return value is None, is_incomplete, run.name in partial, -merit(metric, value or 0)

    pairs.sort(key=place)
    best, best_shown = pairs[0]
    rivals = [pair for pair in pairs[1:] if _kind(pair[0]) == _kind(best)]
    arms = [run.answered() for run, _ in [pairs[0], *rivals]] if rivals else []
    for (_, shown), tied in zip(
        rivals, ties_with_best(arms, best.task.scorers, metric), strict=True
    ):
        shown.standing = {True: "tied", False: "behind", None: "untested"}[tied]
    best_shown.standing = "best" if len(pairs) > 1 else ""
    for number, (_, shown) in enumerate(pairs):
        shown.place, shown.headline = number, best.scores["headline"]


def _kind(run: StoredRun) -> object:
    """Runs of different kinds cannot be paired."""
    return run.task.pairing, run.traits()["taxonomy"]
