"""From a run folder's contents to its Result. No model, cache or data set is touched."""

from collections import ChainMap, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ..catalog.choosing import stored_task
from ..catalog.task import Task
from ..checklists.matching import MatchResolver
from ..core import TRAIN, Outcome, Record, Request, Sample, log, request_keys, some_of
from ..files.writing import write_whole
from ..scoring.metric import SCORER_VERSION
from ..scoring.perturbations import all_scores
from ..scoring.sheet import Sheet
from ..stats.intervals import Estimate, is_same_number
from ..stats.official import Undefined
from ..stats.wording import score_text
from ..storage.folder import RunFolder
from ..storage.info import RunInfo
from ..storage.journal import Journal
from ..storage.tables import record_cells
from ..strategies.replay import replay
from ..strategies.voting import voted
from ..suites.judge.agreement import validated_scores
from .caveats import Ledger, caveats, undefined_scores, unreached_turns
from .records import whole_records
from .resolver_choice import AnyResolver, pending_warning, store_resolver
from .result import Result, summed_counts

_STORED = (
    "status counts served_models headline warnings notice taxonomy names_as_written curves metrics"
)
"""The fields of a Result that metrics.json keeps."""
_NOT_IN_JOURNAL = "Some samples need a reply that the run's journal does not hold yet."


class RunScoring:
    """Scores one run from its samples and journal, and keeps the outcome in its folder."""

    def __init__(
        self,
        folder: RunFolder,
        info: RunInfo,
        samples: Sequence[Sample],
        resolver: AnyResolver | None,
        *,
        into: RunFolder | None = None,
        is_own_scoring: bool = True,
    ) -> None:
        """With `into`, the outcome is kept there instead, and the run's folder is only read.

        Scores that only serve a comparison are not the run's own, so no change is announced.
        """
        self._is_own_scoring = is_own_scoring
        self._into = into or folder
        self._folder, self._info, self._samples, self._resolver = folder, info, samples, resolver
        self._task = stored_task(folder, info.spec)

    def records(self, journal: Journal) -> Iterator[Record]:
        """Each sample's record: read, matched to classes, resolved, and then voted on."""
        task, records = self._task, self.draws_as_written(journal)
        if self._resolver:
            records = self._resolver.records(records, self._samples)
        return voted(records, task.draws, task.answer) if task.draws > 1 else records

    def draws_as_written(self, journal: Journal) -> Iterator[Record]:
        """A record for each draw of each sample, before any synonym is resolved."""
        task, spec, samples = self._task, self._info.spec, self._samples
        key_of = request_keys(spec.backend, spec.period)

        def recall(sample: Sample, request: Request) -> tuple[str, Outcome]:
            key = sample.id if spec.is_imported else key_of(request)
            return key, journal.outcome(key)

        draws = task.dialogues(spec.params, spec.asked_again)
        is_over = self._info.is_over and not task.aids.tools  # There a turn may only wait.
        asked = chain(task.texts_to_embed, samples)
        records: Iterator[Record] = (
            replay(one, sample, recall, self._info.higher_cap, is_over=is_over)
            for sample in asked
            for one in draws
        )
        if task.aids.strategy:
            records = (_with_steps(record, journal) for record in records)
        return task.read_out(records)

    def finish(self, journal: Journal, cost_usd: float | None) -> Result:
        """Score a run that this command collected, and record how it ended."""
        result = self.score(journal, cost_usd)
        with suppress(OSError):  # `score` has warned that the folder cannot be written.
            ended = replace(self._info, status=result.status, stopped=result.stopped)
            self._folder.write_info(ended)
        return result

    def score(self, journal: Journal, cost_usd: float | None) -> Result:
        """Write records and scores anew, using up the journal. The cost is this command's."""
        folder, task = self._into, self._task
        if isinstance(self._resolver, MatchResolver):
            self._resolver.look_up(self.draws_as_written(journal))
        ledger = Ledger(task, self._info.spec.params, self._whole_record())
        if task.aids.tools:
            ledger.note_tool_failures(journal.replies())
        if task.most_turns > 1:
            ledger.note_first_tries(journal.replies())
        records, trouble = ledger.noting(self.records(journal)), None
        try:
            folder.write_records(records, task.shape.fields)
        except OSError as error:
            trouble = error
            deque(records, maxlen=0)  # The scores can still be shown.
        extent = {"journal_bytes": journal.size, "journal_replies": journal.reply_count}
        journal.forget()
        result = self._result(ledger, extent["journal_replies"], cost_usd)
        if trouble := trouble or self._save(result, extent | {"cost_usd": ledger.cost_usd}):
            cause = trouble.strerror or trouble
            log.warning(f"The scores could not be saved in {folder.path} ({cause}).")
        return result

    def _whole_record(self) -> Callable[[Record], Mapping[str, Any]] | None:
        if not any(metric.needs_record for metric in self._task.metrics):
            return None
        complete, fields = whole_records(self._folder), self._task.shape.fields
        return lambda record: complete(record.sample, record_cells(record, fields))

    def _result(self, ledger: Ledger, stored: int, cost_usd: float | None) -> Result:
        task, info, sheet = self._task, self._info, Sheet(ledger.rows)
        notice, nothing = task.manifest.notice, Undefined("no answer holds what it needs")
        scores = all_scores(task.scorers, sheet) or dict.fromkeys(task.manifest.metrics, nothing)
        if task.answer.grades_a_run:
            checked, notice = validated_scores(self._folder, sheet, task.answer.fields)
            scores |= checked
        cap = info.higher_cap or info.spec.params.max_tokens
        warnings = caveats(ledger, task, cap) + undefined_scores(scores)
        warnings += [said for metric in task.metrics for said in metric.caveats(sheet)]
        if task.most_turns > 1 and not task.aids.tools:
            warnings += unreached_turns(ledger, stored)
        if statuses := " or ".join(info.spec.asked_again):
            warnings.append(
                f"ASKED AGAIN: replies that were {statuses} got a second try, which biases these "
                "scores beside those of a run without --ask-again."
            )
        if stray := [n for n in task.manifest.lower_is_better if n.split(":")[-1] not in scores]:
            warnings.append(f"lower_is_better names no score of this run: {some_of(stray)}.")
        estimates = {name: score.estimate() for name, score in scores.items()}
        warnings += self._changes(estimates, stored)
        for warning in warnings:
            log.warning(warning)
        pending = self._pending_names()
        warnings += pending
        totals = {"samples": len(self._samples), "cached": info.cached}
        curves = [metric.curves(sheet.unperturbed) for metric in task.metrics if metric.curves]
        return Result(
            run=self._folder.path,
            status="incomplete" if ledger.statuses["failed"] else "complete",
            task=task.name,
            backend=info.spec.model,
            period=info.spec.period,
            cost_usd=cost_usd,
            counts=summed_counts([ledger.statuses, totals]),
            metrics=estimates,
            headline=_headline(task, estimates, {row.sample.split for row in sheet}),
            perturbations=list(info.spec.perturbations),
            asked_again=list(info.spec.asked_again),
            served_models=dict(ledger.served),
            constrained=info.spec.params.is_constrained,
            failures={name: f.message for name, f in ledger.failures.items()},
            stopped=(info.stopped or _NOT_IN_JOURNAL) if ledger.cut_short else None,
            warnings=[*info.warnings, *warnings],
            notice=notice,
            curves=dict(ChainMap(*curves)),
            taxonomy=self._resolver.about() if self._resolver else None,
            names_as_written=bool(pending),
            submission=None if ledger.statuses["failed"] else self._write_submission(sheet),
        )

    def _pending_names(self) -> list[str]:
        """A warning if some names have not been looked up, which is shown if that was tried."""
        resolver = self._resolver
        if not isinstance(resolver, MatchResolver) or resolver.matches.complete:
            return []
        outage = resolver.service.outage if resolver.service else None
        warning = pending_warning(self._folder.path.name, outage)
        if outage:
            log.warning(warning)
        return [warning]

    def _changes(self, estimates: Mapping[str, Estimate], replies: int) -> list[str]:
        """A warning if the same number of replies now score otherwise than they last did."""
        old = self._folder.last_scores()
        if not old or not self._is_own_scoring or old.get("journal_replies", replies) != replies:
            return []
        changed = [
            (name, before["value"], estimates[name].value)
            for name, before in old["metrics"].items()
            if name in estimates
            and not name.startswith("validation/")  # Those follow people's grades.
            and not is_same_number(before["value"], estimates[name].value)
        ]
        if not changed:
            return []
        if old["scorer"] != SCORER_VERSION:
            cause = "this version reads or scores replies differently"
            if isinstance(self._resolver, MatchResolver):
                cause += ", and counts synonyms"
        elif old.get("taxonomy") != (self._resolver.about() if self._resolver else None):
            cause = "the checklist is another" if old.get("taxonomy") else "synonyms now count"
        else:
            cause = "the run's journal or samples, or a metric of your own, have been edited"
        name, *values = min(changed, key=lambda change: change[0] not in old["headline"])
        was, now = (score_text({"value": value}) for value in values)
        others = f", and {len(changed) - 1:,} more differ" if len(changed) > 1 else ""
        return [f"THE SCORES CHANGED, since {cause}: {name} was {was} and is {now}{others}."]

    def _write_submission(self, sheet: Sheet) -> Path | None:
        """Only for a complete run: a row for a failed sample would pass for an answer."""
        task, path = self._task, self._folder.path / "submission.csv"
        if not task.submission or task.answer.from_file or self._into != self._folder:
            return None
        rows = (row for row in sheet.unperturbed if row.sample.split != TRAIN)
        answers = ((row.sample.id, row.answer.fields["class"].value) for row in rows)
        try:
            write_whole(path, task.submission.text(answers, task.classes).encode())
        except OSError as error:
            log.warning(f"{path} could not be written ({error.strerror}).")
            return None
        return path

    def _save(self, result: Result, totals: Mapping[str, object]) -> OSError | None:
        scores = {
            "scorer": SCORER_VERSION,
            "interval": "95%, delete-one-cluster jackknife with Wilson",
            **totals,
            "published": _published(self._folder),
        } | {name: getattr(result, name) for name in _STORED.split()}
        try:
            store_resolver(self._into, self._resolver)
            self._into.write_extra("metrics.json", scores)
        except OSError as error:
            return error
        return None


def _with_steps(record: Record, journal: Journal) -> Record:
    """The outcome of a user's strategy, after the replies that led to it."""
    keys = [key for reply in record.replies for key in reply.steps or ()]
    steps = {key: reply for key in keys if (reply := journal.reply(key))}
    return record._replace(keys=(*steps, *record.keys), replies=(*steps.values(), *record.replies))


def _headline(task: Task, estimates: dict[str, Estimate], splits: set[str]) -> list[str]:
    """The task's main scores or, if they are of a split that the data lack, the same of another."""
    names = task.headline(estimates)
    if any(estimates[name].n for name in names):
        return names
    others = (f"{split}/{name.partition('/')[2]}" for split in sorted(splits) for name in names)
    return [name for name in others if name in estimates and estimates[name].n] or names


def _published(folder: RunFolder) -> dict[str, float | None] | None:
    """What an earlier scorer made of the same replies. Drift needs it; nothing can rebuild it."""
    if not (old := folder.read_scores()):
        return None
    values = {name: estimate["value"] for name, estimate in old["metrics"].items()}
    return old.get("published") or (values if old["scorer"] != SCORER_VERSION else None)
