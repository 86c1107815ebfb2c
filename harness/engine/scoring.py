"""From a run folder's contents to its Result. No model, cache or data set is touched."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ..catalog import Manifest, Task
from ..checklists import Excerpt, Resolver
from ..core import TRAIN, Outcome, Record, Request, Sample, counted, log, request_keys, validated
from ..files import write_whole
from ..prompting import Prompt
from ..runs import Journal, RunFolder, RunInfo, RunSpec, Validation
from ..scoring import SCORER_VERSION, Sheet, all_scores, confidence_curves
from ..stats import Statistic
from ..strategies import replay
from .caveats import caveats, undefined_scores
from .ledger import Ledger
from .result import Result

IMPORTED = "replies"
"""The route of a run whose replies were gathered elsewhere. Its keys are the samples' ids."""

UNVALIDATED = "UNVALIDATED JUDGE: nobody has checked these grades. See `harness validate`."

_FEWEST_GRADES = 30
_STATUSES = ("answered", "invalid", "refused", "truncated", "failed")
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
    ledger = Ledger()
    records = ledger.noting(replay_run(task, info.spec, samples, journal, resolver))
    trouble = None
    try:
        folder.write_records(records, task.fields)
    except OSError as error:
        trouble = error
        deque(records, maxlen=0)  # The scores can still be shown.
    tally, warnings = ledger.statuses, caveats(ledger, info.spec)
    sheet, notice = Sheet(ledger.rows), task.manifest.notice
    scores = all_scores(task.metrics, sheet)
    if task.prompt.criteria:
        checked, notice = _validation(folder, sheet, task)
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
        counts={"samples": len(samples)}
        | {s: tally[s] for s in _STATUSES}
        | {"cached": info.cached},
        metrics={name: score.estimate() for name, score in scores.items()},
        headline=[name for name in task.manifest.headline if name in scores] or [*scores][:1],
        perturbations=list(info.spec.perturbations),
        served_models=dict(ledger.served),
        constrained=info.spec.params.pattern is not None,
        failures={name: f.message for name, f in ledger.failures.items()},
        stopped=(info.stopped or _NOT_IN_JOURNAL) if ledger.cut_short else None,
        warnings=[*info.warnings, *warnings],
        notice=notice,
        curves=confidence_curves(sheet.unperturbed)
        if "confidence" in task.manifest.metrics
        else {},
        taxonomy=_about(resolver.excerpt) if resolver else None,
        submission=_write_submission(folder, task, ledger),
    )
    if trouble := trouble or _save(folder, result, ledger.cost_usd, resolver):
        cause = trouble.strerror or trouble
        log.warning(f"The scores could not be saved in {folder.path} ({cause}).")
    return result


def _write_submission(folder: RunFolder, task: Task, ledger: Ledger) -> Path | None:
    """Only a complete run has one: a row for a failed sample would pass for an answer."""
    if not task.submission or ledger.statuses["failed"] or task.manifest.answer == "submitted":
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


def _validation(folder: RunFolder, sheet: Sheet, task: Task) -> tuple[dict[str, Statistic], str]:
    from ..suites.judge.agreement import validation_scores

    if not (found := folder.read_extra("validation.json", Validation)):
        return {}, UNVALIDATED
    graded = counted(len({sample for person in found.people for sample in person}), "item")
    scores = validation_scores(sheet, found.people, task.answer.fields)
    notice = f"This judge was checked against people's grades of {graded}: see validation/."
    unchecked = [
        n
        for n in task.answer.fields
        if scores[f"validation/{n}/kappa"].clusters.size < _FEWEST_GRADES
    ]
    caution = f"UNVALIDATED, with under {_FEWEST_GRADES} grades each: {', '.join(unchecked)}. "
    return scores, caution * bool(unchecked) + notice


def _about(excerpt: Excerpt) -> dict[str, Any]:
    return {
        "source": excerpt.source,
        "sha256": excerpt.digest,
        "fix_spelling": excerpt.fix_spelling,
    }


def stored_task(folder: RunFolder, spec: RunSpec) -> Task:
    file = folder.path / "run.json"
    prompt = Prompt(spec.prompt.name, spec.prompt.text)
    manifest = validated(spec.manifest, Manifest, str(file))
    return Task(spec.task, manifest, prompt, spec.prompt.levels, file, spec.data.classes)


def replay_run(
    task: Task,
    spec: RunSpec,
    samples: Sequence[Sample],
    journal: Journal,
    resolver: Resolver | None,
) -> Iterator[Record]:
    key_of = request_keys(spec.backend, spec.period)
    imported = spec.backend["route"] == IMPORTED

    def recall(sample: Sample, request: Request) -> tuple[str, Outcome]:
        key = sample.id if imported else key_of(request)
        return key, journal.outcome(key)

    strategy = task.strategy(spec.params)
    records = task.read_out(replay(strategy, sample, recall) for sample in samples)
    return resolver.records(records, samples) if resolver else records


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
