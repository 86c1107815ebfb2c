"""From a run folder's contents to its Result. No model, cache or data set is touched."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ..catalog.manifest import Manifest
from ..catalog.task import Task
from ..checklists.resolver import Excerpt, Resolver
from ..core import TRAIN, Outcome, Record, Request, Sample, log, request_keys, validated
from ..files.writing import write_whole
from ..prompting.prompt import Prompt
from ..runs.folder import RunFolder
from ..runs.info import RunInfo, RunSpec
from ..runs.journal import Journal
from ..scoring.metric import SCORER_VERSION
from ..scoring.perturbations import all_scores
from ..scoring.sheet import Sheet
from ..stats.official import Undefined
from ..strategies.replay import replay
from ..strategies.voting import voted
from ..suites.judge.agreement import validated_scores
from .caveats import Ledger, caveats, undefined_scores
from .result import Result, summed_counts

_NOT_IN_JOURNAL = "Some samples need a reply that the run's journal does not hold."


def finish_run(
    folder: RunFolder,
    info: RunInfo,
    samples: Sequence[Sample],
    journal: Journal,
    cost_usd: float | None,
    resolver: Resolver | None,
) -> Result:
    """Score a run that this command collected, and record how it ended."""
    result = score_run(folder, info, samples, journal, cost_usd, resolver)
    with suppress(OSError):  # score_run has warned that the folder cannot be written.
        folder.write_info(replace(info, status=result.status, stopped=result.stopped))
    return result


def score_run(
    folder: RunFolder,
    info: RunInfo,
    samples: Sequence[Sample],
    journal: Journal,
    cost_usd: float | None,
    resolver: Resolver | None,
) -> Result:
    task = stored_task(folder, info.spec)
    ledger = Ledger(task.excerpt)
    records = ledger.noting(replay_run(task, info.spec, samples, journal, resolver))
    trouble = None
    try:
        folder.write_records(records, task.shape.fields)
    except OSError as error:
        trouble = error
        deque(records, maxlen=0)  # The scores can still be shown.
    tally, warnings = ledger.statuses, caveats(ledger, task, info.spec.params)
    sheet, notice = Sheet(ledger.rows), task.manifest.notice
    nothing = Undefined("no answer holds what it needs")
    scores = all_scores(task.scorers, sheet) or dict.fromkeys(task.manifest.metrics, nothing)
    if task.answer.grades_a_run:
        checked, notice = validated_scores(folder, sheet, task.answer.fields)
        scores |= checked
    warnings += undefined_scores(scores)
    for warning in warnings:
        log.warning(warning)
    result = Result(
        run=folder.path,
        status="incomplete" if tally["failed"] else "complete",
        task=task.name,
        backend=info.spec.model,
        period=info.spec.period,
        cost_usd=cost_usd,
        counts=summed_counts([{**tally, "samples": len(samples), "cached": info.cached}]),
        metrics={name: score.estimate() for name, score in scores.items()},
        headline=task.headline(scores),
        perturbations=list(info.spec.perturbations),
        served_models=dict(ledger.served),
        constrained=info.spec.params.pattern is not None,
        failures={name: f.message for name, f in ledger.failures.items()},
        stopped=(info.stopped or _NOT_IN_JOURNAL) if ledger.cut_short else None,
        warnings=[*info.warnings, *warnings],
        notice=notice,
        curves={
            name: points
            for metric in task.metrics
            if metric.curves
            for name, points in metric.curves(sheet.unperturbed).items()
        },
        taxonomy=_about(resolver.excerpt) if resolver else None,
        submission=_write_submission(folder, task, ledger),
    )
    if trouble := trouble or _save(folder, result, ledger.cost_usd, resolver):
        cause = trouble.strerror or trouble
        log.warning(f"The scores could not be saved in {folder.path} ({cause}).")
    return result


def _write_submission(folder: RunFolder, task: Task, ledger: Ledger) -> Path | None:
    """Only a complete run has one: a row for a failed sample would pass for an answer."""
    if not task.submission or ledger.statuses["failed"] or task.answer.from_file:
        return None
    rows = (row for row in Sheet(ledger.rows).unperturbed if row.sample.split != TRAIN)
    answers = ((row.sample.id, row.answer.fields["class"].value) for row in rows)
    text, path = task.submission.text(answers, task.classes), folder.path / "submission.csv"
    try:
        write_whole(path, text.encode())
    except OSError as error:
        log.warning(f"{path} could not be written ({error.strerror}).")
        return None
    return path


def _about(excerpt: Excerpt) -> dict[str, Any]:
    return {
        "source": excerpt.source,
        "sha256": excerpt.digest,
        "fix_spelling": excerpt.fix_spelling,
    }


def stored_task(folder: RunFolder, spec: RunSpec) -> Task:
    """The task as the run had it, from the manifest and prompt in its own run.json."""
    file = folder.path / "run.json"
    prompt = Prompt(spec.prompt.name, spec.prompt.text)
    manifest = validated(spec.manifest, Manifest, str(file))
    task = Task(spec.task, manifest, prompt, spec.prompt.levels, file, spec.data.classes)
    _ = task.shape, task.strategy  # So that a part which this version lacks is named at once.
    return task


def replay_run(
    task: Task,
    spec: RunSpec,
    samples: Sequence[Sample],
    journal: Journal,
    resolver: Resolver | None,
) -> Iterator[Record]:
    """Each sample's record, from the journal: read, matched to classes, resolved, then voted on."""
    key_of = request_keys(spec.backend, spec.period)

    def recall(sample: Sample, request: Request) -> tuple[str, Outcome]:
        key = sample.id if spec.is_imported else key_of(request)
        return key, journal.outcome(key)

    draws = task.dialogues(spec.params)
    records = task.read_out(replay(draw, sample, recall) for sample in samples for draw in draws)
    if resolver:
        records = resolver.records(records, samples)
    return voted(records, task.draws, task.answer) if task.draws > 1 else records


def _published(folder: RunFolder) -> dict[str, float | None] | None:
    """What an earlier scorer made of the same replies. Drift needs it; nothing can rebuild it."""
    if not (old := folder.read_scores()):
        return None
    values = {name: estimate["value"] for name, estimate in old["metrics"].items()}
    return old.get("published") or (values if old["scorer"] != SCORER_VERSION else None)


def _save(
    folder: RunFolder, result: Result, cost_usd: float | None, resolver: Resolver | None
) -> OSError | None:
    scores = {
        "scorer": SCORER_VERSION,
        "interval": "95%, delete-one-cluster jackknife with Wilson",
        "status": result.status,
        "counts": result.counts,
        "journal_bytes": folder.journal_bytes,
        "cost_usd": cost_usd,
        "served_models": result.served_models,
        "headline": result.headline,
        "warnings": result.warnings,
        "published": _published(folder),
        "notice": result.notice,
        "taxonomy": result.taxonomy,
        "curves": result.curves,
        "metrics": result.metrics,
    }
    try:
        folder.write_extra("taxonomy.json", resolver and resolver.excerpt)
        folder.write_extra("metrics.json", scores)
    except OSError as error:
        return error
    return None
