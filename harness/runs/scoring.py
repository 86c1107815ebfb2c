"""Compute a run's scores from its samples and its journal.

No model, cache or data set is needed, and none of the run's files is changed.
"""

import shutil
import uuid
import weakref
from collections import ChainMap, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ..catalog.task import Task
from ..checklists.matching import MatchResolver
from ..core import TRAIN, Outcome, Record, Request, Sample, request_keys, some_of
from ..files.writing import atomic_path
from ..scoring.metric import SCORER_VERSION
from ..scoring.perturbations import all_scores
from ..scoring.scored_samples import ScoredSamples
from ..stats.intervals import Estimate
from ..stats.official import Undefined
from ..storage.folder import RunFolder
from ..storage.info import RunInfo
from ..storage.journal import Journal
from ..storage.scores import Scores, summed_counts
from ..storage.tables import record_cells, write_records
from ..strategies.replay import replay
from ..strategies.voting import combine_draws
from ..suites.judge.agreement import validated_scores
from .caveats import (
    RecordTally,
    caveats,
    other_model_warnings,
    undefined_score_warnings,
    unscored_turn_warnings,
)
from .records import full_record_builder
from .resolver_choice import AnyResolver, names_as_written_warning

_NOT_IN_JOURNAL = "Some samples need a reply that the run's journal does not hold yet."
_RECORDS_AT_ONCE = 8


class RecordsFile:
    """A row for each sample, in a temporary file, because the replies may not fit in memory."""

    def __init__(self, records: Iterator[Record], fields: Sequence[str], folder: Path) -> None:
        """Use up `records`, even if the disk fails, so that the scores can still be shown."""
        self._path = folder / f".records.{uuid.uuid4().hex}"
        self._error: OSError | None = None
        try:
            write_records(self._path, records, fields)
            weakref.finalize(self, self._path.unlink, missing_ok=True)
        except OSError as error:
            self._error = error
            deque(records, maxlen=0)

    def path(self) -> Path:
        """Where the file is. Raises OSError if it could not be written."""
        if self._error:
            raise self._error
        return self._path

    def move_to(self, path: Path) -> None:
        """Give the file its lasting place."""
        with atomic_path(path) as draft:
            shutil.move(self.path(), draft)
        self._path = path


@dataclass(frozen=True)
class ScoredRun:
    """Everything that scoring a run produces, before any of it is saved."""

    scores: Scores
    records: RecordsFile
    samples: ScoredSamples
    caveats: list[str]
    """The warnings of `scores` that the user has not seen yet."""
    failures: dict[str, str]
    """The cause for each sample that was tried and failed."""
    stopped: str | None
    """Why some samples were never tried, if any were not."""
    submission: str | None
    """The answers in a challenge's own format, if the task has one and the run is complete."""


def replay_draws(
    task: Task, info: RunInfo, samples: Sequence[Sample], journal: Journal
) -> Iterator[Record]:
    """Read the stored replies into a record for each draw of each sample, with names as written."""
    spec = info.spec
    key_of = request_keys(spec.backend, spec.period)

    def recall(sample: Sample, request: Request) -> tuple[str, Outcome]:
        key = sample.id if spec.is_imported else key_of(request)
        return key, journal.outcome(key)

    dialogues = task.dialogues(spec.params, spec.asked_again)
    # With tools, a turn that has no reply may only be waiting for the next command.
    is_over = info.is_over and not task.extras.tools
    records: Iterator[Record] = (
        replay(dialogue, sample, recall, info.second_try_max_tokens, is_over=is_over)
        for sample in chain(task.texts_to_embed, samples)
        for dialogue in dialogues
    )
    if task.extras.strategy:
        records = (_with_steps(record, journal) for record in records)
    return task.read_out(records)


def replay_records(
    task: Task,
    info: RunInfo,
    samples: Sequence[Sample],
    journal: Journal,
    resolver: AnyResolver | None,
) -> Iterator[Record]:
    """Give each sample's record: replay its draws, resolve their synonyms, and take their vote."""
    records = replay_draws(task, info, samples, journal)
    if resolver:
        records = resolver.records(records, samples)
    return combine_draws(records, task.draws, task.answer) if task.draws > 1 else records


def score_journal(
    folder: RunFolder,
    task: Task,
    info: RunInfo,
    samples: Sequence[Sample],
    journal: Journal,
    resolver: AnyResolver | None,
    scratch: Path,
) -> ScoredRun:
    """Score the samples, with the records in a temporary file in `scratch`.

    The journal is emptied on the way, to leave its memory to the metrics.
    """
    tally = RecordTally(task, info.spec.params, _full_record_reader(folder, task))
    if task.extras.tools:
        tally.note_tool_failures(journal.replies())
    if task.most_turns > 1:
        tally.note_first_tries(journal.replies())
    replayed = _read_ahead(replay_records(task, info, samples, journal, resolver))
    records = _read_ahead(tally.add_each(replayed))
    records_file = RecordsFile(records, task.shape.fields, scratch)
    journal_bytes, journal_replies = journal.size, journal.reply_count
    journal.drop_offsets()

    scored_samples, notice = ScoredSamples(tally.rows), task.manifest.notice
    statistics = all_scores(task.scorers, scored_samples)
    if not statistics:
        undefined = Undefined("no answer holds what it needs")
        statistics = dict.fromkeys(task.manifest.metrics, undefined)
    if task.answer.grades_a_run:
        agreement, notice = validated_scores(folder, scored_samples, task.answer.fields)
        statistics |= agreement
    metrics = {name: statistic.estimate() for name, statistic in statistics.items()}
    curves = [metric.curves(scored_samples.unperturbed) for metric in task.metrics if metric.curves]

    warnings = caveats(tally, task, info.second_try_max_tokens or info.spec.params.max_tokens)
    if not task.extras.strategy:
        warnings += other_model_warnings(info.spec.title, tally.served_models)
    warnings += undefined_score_warnings(statistics)
    warnings += [warning for metric in task.metrics for warning in metric.caveats(scored_samples)]
    if task.most_turns > 1 and not task.extras.tools:
        warnings += unscored_turn_warnings(tally, journal_replies)
    if task.extras.strategy and tally.stopped_early and tally.rows:
        warnings.append(
            "The samples on which your strategy makes more calls are the likeliest to be missing, "
            "so these scores are biased until the run is complete."
        )
    warnings += _setup_warnings(task, info, metrics)
    outage, unresolved = None, []
    if isinstance(resolver, MatchResolver) and not resolver.matches.complete:
        outage = resolver.service.outage if resolver.service else None
        unresolved = [names_as_written_warning(folder.path.name, outage)]

    is_complete = not tally.statuses["failed"]
    scores = Scores(
        scorer=SCORER_VERSION,
        journal_bytes=journal_bytes,
        journal_replies=journal_replies,
        cost_usd=tally.cost_usd,
        status="complete" if is_complete else "incomplete",
        counts=summed_counts([tally.statuses, {"samples": len(samples), "cached": info.cached}]),
        served_models=dict(tally.served_models),
        headline=_headline(task, metrics, {row.sample.split for row in scored_samples}),
        warnings=[*info.warnings, *warnings, *unresolved],
        notice=notice,
        taxonomy=resolver.about() if resolver else None,
        names_as_written=bool(unresolved),
        curves=dict(ChainMap(*curves)),
        metrics=metrics,
    )
    return ScoredRun(
        scores,
        records_file,
        scored_samples,
        caveats=warnings + unresolved if outage else warnings,
        failures={sample: failure.message for sample, failure in tally.failures.items()},
        stopped=(info.stopped or _NOT_IN_JOURNAL) if tally.stopped_early else None,
        # In an incomplete run's submission, a failed sample's row would pass for an answer.
        submission=_submission(task, scored_samples) if is_complete else None,
    )


def _read_ahead(records: Iterator[Record]) -> Iterator[Record]:
    """Pass the records on, but make them a few at a time.

    Each step then stays in the processor's caches for a while, which saves a fifth of the time.
    """
    while some := list(islice(records, _RECORDS_AT_ONCE)):
        yield from some


def _full_record_reader(
    folder: RunFolder, task: Task
) -> Callable[[Record], Mapping[str, Any]] | None:
    """The function that gives a record with all its columns, if a user's metric needs those."""
    if not any(metric.needs_record for metric in task.metrics):
        return None
    with_own_columns = full_record_builder(folder)
    return lambda record: with_own_columns(record.sample, record_cells(record, task.shape.fields))


def _with_steps(record: Record, journal: Journal) -> Record:
    """Add to the answer of a user's strategy the replies that led to it."""
    keys = [key for reply in record.replies for key in reply.steps or ()]
    steps = {key: reply for key in keys if (reply := journal.reply(key))}
    return record._replace(keys=(*steps, *record.keys), replies=(*steps.values(), *record.replies))


def _setup_warnings(task: Task, info: RunInfo, metrics: Mapping[str, Estimate]) -> list[str]:
    warnings = []
    if statuses := " or ".join(info.spec.asked_again):
        warnings.append(
            f"ASKED AGAIN: replies that were {statuses} got a second try, which biases these "
            "scores beside those of a run without --ask-again."
        )
    unknown = [name for name in task.manifest.lower_is_better if name.split(":")[-1] not in metrics]
    if unknown:
        warnings.append(f"lower_is_better names no score of this run: {some_of(unknown)}.")
    return warnings


def _headline(task: Task, metrics: Mapping[str, Estimate], splits: set[str]) -> list[str]:
    """Name the task's main scores. If the data lacks their split, name those of another split."""
    names = task.headline(metrics)
    if any(metrics[name].n for name in names):
        return names
    others = (f"{split}/{name.partition('/')[2]}" for split in sorted(splits) for name in names)
    return [name for name in others if name in metrics and metrics[name].n] or names


def _submission(task: Task, scored_samples: ScoredSamples) -> str | None:
    if not task.submission or task.answer.from_file:
        return None
    rows = (row for row in scored_samples.unperturbed if row.sample.split != TRAIN)
    answers = ((row.sample.id, row.answer.fields["class"].value) for row in rows)
    return task.submission.text(answers, task.classes)
