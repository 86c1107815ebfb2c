"""A stored run: open it, score it, and save its scores."""

import os
import tempfile
from collections.abc import Sequence, Set
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from ..catalog.loading import stored_task
from ..catalog.task import paired_metrics
from ..checklists.gbif import NameService
from ..checklists.matching import MatchResolver
from ..checklists.resolver import Excerpt, Resolver
from ..core import Answer, InputError, Sample, Scored, log
from ..datasets.dataset import samples_within
from ..files.writing import cannot_write, write_atomically
from ..scoring.comparison import Arm, paired_samples
from ..scoring.marking import Mark, Marked
from ..scoring.metric import SCORER_VERSION, Scorer
from ..scoring.scored_samples import ScoredSamples
from ..stats.intervals import NO_ESTIMATE
from ..storage.folder import RunFolder
from ..storage.info import RunInfo
from ..storage.journal import Journal
from ..storage.names import name_of
from ..storage.scores import Scores
from ..storage.tables import stored_answer
from ..storage.tuning import tuned_ids
from .documents import Score, score_document
from .earlier_scores import with_earlier_scores
from .judging import judging_notices
from .records import full_record_builder, mark_records, records_frame
from .resolver_choice import AnyResolver, store_resolver, stored_resolver
from .scoring import RecordsFile, ScoredRun, replay_draws, replay_records, score_journal

if TYPE_CHECKING:
    import pandas


class Run:
    """A run folder that has been opened. Each of its files is read when it is first needed."""

    def __init__(
        self,
        folder: RunFolder,
        info: RunInfo | None = None,
        samples: list[Sample] | None = None,
        journal: Journal | None = None,
    ) -> None:
        """A command that has just written the run passes what it holds, to save reading that."""
        self.folder, self.info = folder, info or folder.read_info()
        self.spec, self.name, self.period = self.info.spec, folder.path.name, self.info.period
        self.task, self.given_name = stored_task(folder, self.spec), name_of(folder)
        if samples is not None:
            self.samples = samples
        self._journal = journal
        self.unsaved_records: RecordsFile | None = None
        """The records of the latest scoring, if that is not the one in the run's folder."""
        self.just_scored: ScoredSamples | None = None
        """The samples that the run's scores came from, if this command still holds them."""
        self._is_scored_for_comparison = False

    @property
    def shown_name(self) -> str:
        """The name that the user gave the run, or else its folder's name."""
        return self.given_name or self.name

    @property
    def judged(self) -> str | None:
        """For a judge's run, the name of the run that it graded."""
        return Path(self.spec.data.source).name if self.task.answer.grades_a_run else None

    @cached_property
    def samples(self) -> list[Sample]:
        return self.folder.read_samples()

    @cached_property
    def resolver(self) -> AnyResolver | None:
        """What resolves synonyms when the run is scored. At first it is the one that last did."""
        return stored_resolver(self.folder, self.task)

    @property
    def checklist(self) -> Excerpt | None:
        """The entries of the checklist file that the run is scored against, if there is one."""
        return self.resolver.excerpt if isinstance(self.resolver, Resolver) else None

    # Scoring

    def score(self, only: Set[str] | None = None, scratch: Path | None = None) -> ScoredRun:
        """Score the stored replies, or `only` those of some samples. No file of the run changes.

        The records wait in `scratch`, by default the system's folder for temporary files. If the
        resolver has a name service, the names that it does not know yet are looked up.
        """
        journal = self._journal or self.folder.read_journal()
        self._journal = None  # Scoring empties it.
        samples = samples_within(self.samples, only)
        if isinstance(self.resolver, MatchResolver):
            self.resolver.look_up(replay_draws(self.task, self.info, samples, journal))
        scratch = scratch or Path(tempfile.gettempdir())
        return score_journal(
            self.folder, self.task, self.info, samples, journal, self.resolver, scratch
        )

    def save(self, scored: ScoredRun) -> None:
        """Write the scores and records into the run's folder, or warn that the disk refused."""
        if scored.scores.counts["samples"] != len(self.samples):
            raise ValueError("The scores of only some samples must not pass for the run's.")
        try:
            scored.records.move_to(self.folder.records_path)
            store_resolver(self.folder, self.resolver)
            self.folder.write_json_file("metrics.json", scored.scores)
            if scored.submission is not None:
                write_atomically(self.folder.submission_path, scored.submission.encode())
        except OSError as error:
            self._warn_not_saved(error.strerror or str(error))
        else:
            self.unsaved_records = None

    def finish(self) -> ScoredRun:
        """Score and save a run whose lock this command holds, and record how the run ended."""
        scored = self._score_and_warn(self.folder.path)
        self.save(scored)
        self.info = replace(self.info, status=scored.scores.status, stopped=scored.stopped)
        with suppress(OSError):  # `save` has warned that the folder cannot be written.
            self.folder.write_info(self.info)
        return scored

    def rescore(self) -> ScoredRun:
        """Score the run again, and save the scores where that is safe.

        It is safe if no other command is at work on the run, and the journal has lost no reply.
        """
        folder = self.folder
        with folder.locked_if_free() as obstacle:
            # Another command may have finished the run since it was opened.
            self.info, self._journal = folder.read_info(), folder.read_journal()
            if problem := folder.journal_problem(self._journal):
                if not self._journal.reply_count:
                    raise InputError(problem)
                log.warning(problem)
                obstacle = "they would replace those of more replies"
            elif not os.access(folder.path, os.W_OK):
                obstacle = "it is read-only"
            scored = self._score_and_warn(None if obstacle else folder.path)
            if obstacle:
                self._warn_not_saved(obstacle)
            else:
                self.save(scored)
        return scored

    def rescore_aside(self, resolver: AnyResolver) -> None:
        """Score the run with the resolver of the runs that it is compared with. Save nothing."""
        self._journal = self.folder.read_journal()
        if problem := self.folder.journal_problem(self._journal):
            raise InputError(problem)
        self.resolver, self._is_scored_for_comparison = resolver, True
        self._score_and_warn()

    def look_up_names(self, service: NameService | None) -> None:
        """Look up the names that the scores still take as written, and score the run again."""
        was_as_written = self.names_as_written  # Reading this also rescores an older run.
        resolver = self.resolver
        if not (service and isinstance(resolver, MatchResolver)) or resolver.matches.complete:
            return
        journal = self.folder.read_journal()
        if self._is_scored_for_comparison or self.folder.journal_problem(journal):
            return
        resolver.service = service
        resolver.look_up(replay_draws(self.task, self.info, self.samples, journal))
        if resolver.matches.complete or not was_as_written:
            self.rescore()

    def _score_and_warn(self, scratch: Path | None = None) -> ScoredRun:
        """Score the run, show its caveats, and use the new scores and records from now on."""
        scored = self.score(scratch=scratch)
        if not self._is_scored_for_comparison:
            counts_synonyms = isinstance(self.resolver, MatchResolver)
            scored = with_earlier_scores(scored, self.folder, counts_synonyms)
        for caveat in scored.caveats:
            log.warning(caveat)
        self.scores, self.unsaved_records = scored.scores, scored.records
        self.just_scored = None
        for cached in ("records", "marked", "labelled"):
            vars(self).pop(cached, None)
        return scored

    def _warn_not_saved(self, cause: str) -> None:
        log.warning(f"The scores could not be saved in {self.folder.path} ({cause}).")

    # Reading the scores

    @cached_property
    def scores(self) -> Scores:
        """The contents of metrics.json, after scoring the run again if those are out of date."""
        stored = self.folder.read_scores()
        if stored and (problem := self.folder.journal_problem()):
            log.warning(f"{problem} The run's stored scores are used.")
            return stored
        if stored and stored.scorer == SCORER_VERSION:
            return stored
        try:
            return self.rescore().scores
        except InputError as error:
            if not stored:
                raise
            log.warning(f"{self.name} keeps the scores of an older version. {error}")
            return stored

    @property
    def names_as_written(self) -> bool:
        """True if some names have not been looked up, so that a synonym counts as wrong."""
        return self.scores.names_as_written

    @cached_property
    def tuned_ids(self) -> set[str]:
        """The ids of the samples whose clusters the run's prompt was chosen on."""
        return tuned_ids(self.folder)

    @property
    def tuning_notice(self) -> str | None:
        """Say that the scores flatter the prompt, if it was chosen on some of this data."""
        if not self.tuned_ids:
            return None
        return (
            f"TUNED ON THIS DATA: the prompt was chosen on the clusters of "
            f"{len(self.tuned_ids):,} of these {self.scores.counts['samples']:,} samples, so the "
            "scores flatter it."
        )

    @property
    def notice(self) -> str | None:
        """What must be said wherever the run's scores are shown."""
        notices = [self.scores.notice, self.tuning_notice]
        if self.judged:
            notices += judging_notices(self.folder, self.spec, self.samples)
        return " ".join(filter(None, notices)) or None

    @property
    def snapshots(self) -> list[str]:
        """The versions of the model that the provider says it served, such as gpt-4o-2024-08-06."""
        return sorted(self.scores.served_models)

    @property
    def mixes_snapshots(self) -> bool:
        """True if several snapshots answered. A user's strategy may ask several on purpose."""
        return len(self.snapshots) > 1 and not self.task.extras.strategy

    def estimate(self, metric: str) -> Score:
        """A metric's score and interval. The `value` is None if the run lacks that metric."""
        return score_document(self.scores.metrics.get(metric, NO_ESTIMATE))

    def value(self, metric: str) -> float | None:
        return self.scores.metrics.get(metric, NO_ESTIMATE).value

    # Reading the records

    @cached_property
    def records(self) -> list[dict[str, Any]]:
        """The rows of records.parquet, which is made again if it cannot be read."""
        _ = self.scores
        with suppress(InputError):
            rows = self.folder.read_records(self.task.shape.fields, self._records_path())
            if len(rows) == len(self.samples):
                return rows
        self.rescore()
        return self.folder.read_records(self.task.shape.fields, self._records_path())

    def _records_path(self) -> Path:
        try:
            return self.unsaved_records.path() if self.unsaved_records else self.folder.records_path
        except OSError as error:
            raise cannot_write(self.folder.records_path, error) from None

    @cached_property
    def labelled(self) -> list[Sample]:
        """The samples, with the labels that they were scored against."""
        if isinstance(self.resolver, Resolver):
            return [self.resolver.sample(sample) for sample in self.samples]
        return self.samples

    @cached_property
    def marked(self) -> list[Marked]:
        """For each sample, whether its answer is right."""
        return mark_records(self.task, self.labelled, self.records)

    def marks_by_field(self) -> dict[str, list[Mark]]:
        """For each scored field, the marks of the unperturbed samples that were tested."""
        pairs = zip(self.samples, self.marked, strict=True)
        tested = [marked.marks for sample, marked in pairs if sample.is_tested]
        fields = enumerate(self.task.marker.fields)
        return {name: [marks[index] for marks in tested] for index, name in fields}

    def records_frame(self) -> "pandas.DataFrame":
        """The dataframe that `Result.records` gives."""
        marked = self.marked  # This makes the records file, if that is missing.
        return records_frame(self.folder, self._records_path(), self.task, self.samples, marked)

    def with_records(self, rows: Sequence[Scored]) -> list[Scored]:
        """Add to each row its record with all columns, which a user's own metric reads."""
        with_own_columns = full_record_builder(self.folder)
        by_id = {record["sample"]: record for record in self.records}
        return [
            row._replace(record=with_own_columns(row.sample, by_id[row.sample.id])) for row in rows
        ]

    def answered(self) -> list[Scored]:
        """The answered samples, from records.parquet where possible, since that is quick."""
        if not self._records_suffice:
            return self.replayed()
        return [
            Scored(sample, stored_answer(record, self.task.shape.fields), record["reply"])
            for sample, record in zip(self.samples, self.records, strict=True)
            if record["status"] != "failed"
        ]

    def replayed(self) -> list[Scored]:
        """The answered samples, from the journal, or from the records if it has lost replies."""
        journal = self.folder.read_journal()
        if problem := self.folder.journal_problem(journal):
            if not self._records_suffice:
                raise InputError(problem)
            log.warning(f"{problem} The run's stored scores are used.")
            return self.answered()
        records = replay_records(self.task, self.info, self.samples, journal, self.resolver)
        return [Scored(r.sample, r.result, r.text) for r in records if isinstance(r.result, Answer)]

    @property
    def _records_suffice(self) -> bool:
        """False if scoring needs embeddings or a checklist's labels, which the records lack."""
        return not (self.task.switches.by_similarity or self.checklist)


def arms_of(runs: Sequence[Run], *, replay: bool = False) -> tuple[list[Arm], list[Scorer]]:
    """Give each run's answered samples, and the scorers by which the runs can be compared."""
    metrics = paired_metrics([run.task for run in runs])
    arms = [run.replayed() if replay else run.answered() for run in runs]
    if any(metric.needs_record for metric in metrics):
        arms = [run.with_records(arm) for run, arm in zip(runs, arms, strict=True)]
    return list(arms), runs[-1].task.scorers_of(metrics)


def paired_arms(runs: Sequence[Run]) -> tuple[list[ScoredSamples], list[Scorer]]:
    """Like `arms_of`, but give only the samples that all the runs answered, in one order.

    Runs that were just scored on all of the same samples are paired already, and keep their scores.
    """
    metrics, last = paired_metrics([run.task for run in runs]), runs[-1]
    kept = [
        run.just_scored
        for run in runs
        if run.just_scored and run.scores.status == "complete"
        if run.samples == last.samples and not run.checklist
    ]
    if len(kept) == len(runs) and not any(metric.needs_record for metric in metrics):
        return kept, last.task.scorers_of(metrics)
    arms, scorers = arms_of(runs)
    return paired_samples(arms), scorers
