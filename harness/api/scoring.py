"""From a run folder's contents to its Result. No model, cache or data set is touched."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from ..catalog import Manifest, Task
from ..core import Failure, Outcome, Record, Request, Sample, request_keys, validated
from ..prompting import Prompt
from ..runs import Journal, RunFolder, RunInfo, Spec
from ..scoring import SCORER_VERSION, Sheet, all_scores
from ..strategies import replay
from .caveats import caveats
from .notes import log
from .result import Result

IMPORTED = "replies"
"""The route of a run whose replies were gathered elsewhere. Its keys are the samples' ids."""

_STATUSES = ("answered", "invalid", "refused", "truncated", "failed")
_NOT_IN_JOURNAL = "Some samples need a reply that the run's journal does not hold."


def finish_run(
    folder: RunFolder,
    info: RunInfo,
    samples: Sequence[Sample],
    journal: Journal,
    cost_usd: float | None,
) -> Result:
    """Score a run that this command collected, and record how it ended."""
    result = score_run(folder, info, samples, journal, cost_usd)
    with suppress(OSError):  # score_run has warned that the folder cannot be written.
        folder.write_info(replace(info, status=result.status, stopped=result.stopped))
    return result


def score_run(
    folder: RunFolder,
    info: RunInfo,
    samples: Sequence[Sample],
    journal: Journal,
    cost_usd: float | None,
) -> Result:
    task = stored_task(folder, info.spec)
    records = replay_run(task, info.spec, samples, journal)
    tally = Counter(record.status for record in records)
    failures = {r.sample.id: r.result for r in records if isinstance(r.result, Failure)}
    cut_short = any(failure.kind in ("unasked", "fatal") for failure in failures.values())
    served = Counter(reply.model for r in records for reply in r.replies if reply.model)
    warnings = caveats(records, served, info.spec)
    for warning in warnings:
        log.warning(warning)
    scores = all_scores(task.metrics, Sheet.of(records))
    result = Result(
        run=folder.path,
        status="incomplete" if failures else "complete",
        task=task.name,
        backend=info.spec.model,
        period=info.spec.period,
        cost_usd=cost_usd,
        counts={"samples": len(records)}
        | {s: tally[s] for s in _STATUSES}
        | {"cached": info.cached},
        metrics={name: score.estimate() for name, score in scores.items()},
        headline=[name for name in task.manifest.headline if name in scores] or [*scores][:1],
        perturbations=list(info.spec.perturbations),
        served_models=dict(served),
        constrained=info.spec.params.pattern is not None,
        failures={name: f.message for name, f in failures.items() if f.kind != "unasked"},
        stopped=(info.stopped or _NOT_IN_JOURNAL) if cut_short else None,
        warnings=[*info.warnings, *warnings],
        notice=task.manifest.notice,
    )
    _save(folder, records, task, result)
    return result


def stored_task(folder: RunFolder, spec: Spec) -> Task:
    file = folder.path / "run.json"
    prompt = Prompt(spec.prompt.name, spec.prompt.text)
    manifest = validated(spec.manifest, Manifest, str(file))
    return Task(spec.task, manifest, prompt, spec.prompt.levels, file)


def replay_run(task: Task, spec: Spec, samples: Sequence[Sample], journal: Journal) -> list[Record]:
    key_of = request_keys(spec.backend, spec.period)
    imported = spec.backend["route"] == IMPORTED

    def recall(sample: Sample, request: Request) -> tuple[str, Outcome]:
        key = sample.id if imported else key_of(request)
        return key, journal.outcome(key)

    strategy = task.strategy(spec.params)
    return [replay(strategy, sample, recall) for sample in samples]


def _save(folder: RunFolder, records: list[Record], task: Task, result: Result) -> None:
    costs = {k: r.cost_usd for x in records for k, r in zip(x.keys, x.replies, strict=False)}
    scores = {
        "scorer": SCORER_VERSION,
        "interval": "95%, delete-one-cluster jackknife with Wilson",
        "status": result.status,
        "counts": result.counts,
        "journal_bytes": folder.journal_bytes,
        "cost_usd": None if None in costs.values() else sum(filter(None, costs.values())),
        "served_models": result.served_models,
        "headline": result.headline,
        "warnings": result.warnings,
        "metrics": result.metrics,
    }
    try:
        folder.write_scores(records, task.answer.fields, scores)
    except OSError as error:
        log.warning(f"The scores could not be saved in {folder.path} ({error.strerror or error}).")
