"""A stored run, opened for analysis. Each part is read when it is first needed."""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from ..catalog.choosing import stored_task
from ..catalog.task import paired_metrics
from ..checklists.gbif import NameService
from ..checklists.matching import MatchResolver
from ..checklists.resolver import Excerpt, Resolver
from ..core import Answer, InputError, Params, Sample, Scored, digest, log, user_path
from ..files.writing import ScratchFolder
from ..scoring.comparison import Arm
from ..scoring.marking import Mark, Marked
from ..scoring.metric import SCORER_VERSION, Scorer
from ..settings import IN_MANIFEST
from ..storage.folder import RunFolder, run_folders
from ..storage.names import RunRef, find_run, name_of
from ..storage.tables import stored_answer
from .records import mark_records, records_frame, whole_records
from .resolver_choice import AnyResolver, stored_resolver
from .result import Result, with_records_in
from .scoring import RunScoring

if TYPE_CHECKING:
    import pandas

_NO_SCORE = {"value": None, "low": None, "high": None, "n": 0, "clusters": 0}


class StoredRun:
    """A run folder that has been opened, with its task, samples, scores and records."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.info = folder, folder.read_info()
        self.spec, self.name = self.info.spec, folder.path.name
        self._derived = folder
        """Where its records and scores are."""
        self._is_scored_aside = False
        self.task = stored_task(folder, self.spec)
        self.period, self.given_name = self.info.period, name_of(folder)

    @property
    def shown_name(self) -> str:
        """What messages call it: the name that the user gave it, or else its folder's."""
        return self.given_name or self.name

    @cached_property
    def samples(self) -> list[Sample]:
        return self.folder.read_samples()

    @cached_property
    def resolver(self) -> AnyResolver | None:
        """What its names were last resolved by, if anything."""
        return stored_resolver(self.folder, self.task)

    @property
    def checklist(self) -> Excerpt | None:
        """The entries of the checklist file that it is scored against, if any."""
        return self.resolver.excerpt if isinstance(self.resolver, Resolver) else None

    @property
    def names_as_written(self) -> bool:
        """Whether its scores still wait for names to be looked up."""
        return bool(self.scores.get("names_as_written"))

    def look_up_names(self, service: NameService | None) -> None:
        """Complete scores that wait for names, such as an older release's, and keep them."""
        was_as_written = self.names_as_written  # Reading this also rescores an older run.
        resolver = self.resolver
        if not (service and isinstance(resolver, MatchResolver)) or resolver.matches.complete:
            return
        if self._is_scored_aside or self.folder.damage(journal := self.folder.read_journal()):
            return
        resolver.service = service
        resolver.look_up(
            RunScoring(self.folder, self.info, self.samples, None).draws_as_written(journal)
        )
        if resolver.matches.complete or not was_as_written:
            self.rescore(None)
            self._forget_scores()

    def rescore_aside(self, resolver: AnyResolver) -> None:
        """For this command alone, score it as the runs that it is compared with are scored."""
        if damage := self.folder.damage(journal := self.folder.read_journal()):
            raise InputError(damage)
        self.resolver = resolver
        self._derived = RunFolder(self._aside.path)
        self._is_scored_aside = True
        RunScoring(
            self.folder, self.info, self.samples, resolver, into=self._derived, is_own_scoring=False
        ).score(journal, None)
        self._forget_scores()

    def _forget_scores(self) -> None:
        for name in ("records", "marked", "labelled"):
            vars(self).pop(name, None)
        if scores := self._derived.last_scores():
            self.scores = scores

    def rescore(self, cost_usd: float | None) -> Result:
        """Score it from its journal, with its resolver.

        The outcome replaces the stored one only if no other command is at work on the run, its
        folder can be written, and its journal is whole. Otherwise it is kept aside.
        """
        folder = self.folder
        with folder.borrowed() as obstacle:
            self.info, journal = folder.read_info(), folder.read_journal()  # It may have ended.
            if damage := folder.damage(journal):
                if not journal.reply_count:
                    raise InputError(damage)
                log.warning(damage)
                obstacle = "they would replace those of more replies"
            elif not os.access(folder.path, os.W_OK):
                obstacle = "it is read-only"
            self._derived = folder
            if obstacle:
                log.warning(f"The scores could not be saved in {folder.path} ({obstacle}).")
                self._derived = RunFolder(self._aside.path)
            scoring = RunScoring(folder, self.info, self.samples, self.resolver, into=self._derived)
            result = scoring.score(journal, cost_usd)
        return with_records_in(self._aside, result) if obstacle else result

    @cached_property
    def _aside(self) -> ScratchFolder:
        return ScratchFolder()

    @cached_property
    def labelled(self) -> list[Sample]:
        """The samples, with the labels that they were scored against."""
        if isinstance(self.resolver, Resolver):
            return [*map(self.resolver.sample, self.samples)]
        return self.samples

    @cached_property
    def scores(self) -> dict[str, Any]:
        """The contents of metrics.json, which is first brought up to date if it needs to be."""
        stored = self.folder.read_scores()
        if stored and (damage := self.folder.damage()):
            log.warning(f"{damage} The run's stored scores are used.")
            return stored
        if stored and stored["scorer"] == SCORER_VERSION:
            return stored
        try:
            result = self.rescore(None)
        except InputError as error:
            if not stored:
                raise
            log.warning(f"{self.name} keeps the scores of an older version. {error}")
            return stored
        return self._derived.read_scores() or result.to_dict()

    @cached_property
    def records(self) -> list[dict[str, Any]]:
        """The rows of records.parquet, which is made again if it cannot be read."""
        _ = self.scores
        with suppress(InputError):
            if len(rows := self._derived.read_records(self.task.shape.fields)) == len(self.samples):
                return rows
        self.rescore(None)
        return self._derived.read_records(self.task.shape.fields)

    @cached_property
    def marked(self) -> list[Marked]:
        """For each sample, whether its answer is right."""
        return mark_records(self.task, self.labelled, self.records)

    def marks_by_field(self) -> dict[str, list[Mark]]:
        """For each scored field, the marks of the unperturbed samples that were tested."""
        pairs = zip(self.samples, self.marked, strict=True)
        tested = [marked.marks for sample, marked in pairs if sample.is_tested]
        fields = enumerate(self.task.marker.fields)
        return {name: [marks[at] for marks in tested] for at, name in fields}

    def records_frame(self) -> "pandas.DataFrame":
        """What `Result.records` gives."""
        _ = self.records
        return records_frame(self.folder, self._derived)

    def with_records(self, rows: Sequence[Scored]) -> list[Scored]:
        """The rows with their whole records, for metrics that need those."""
        complete, by_id = whole_records(self.folder), {r["sample"]: r for r in self.records}
        return [row._replace(record=complete(row.sample, by_id[row.sample.id])) for row in rows]

    def replayed(self) -> list[Scored]:
        """The answered samples, from the journal, or from the records if that has lost some."""
        journal = self.folder.read_journal()
        if damage := self.folder.damage(journal):
            if not self._records_suffice:
                raise InputError(damage)
            log.warning(f"{damage} The run's stored scores are used.")
            return self.answered()
        records = RunScoring(self.folder, self.info, self.samples, self.resolver).records(journal)
        return [Scored(r.sample, r.result, r.text) for r in records if isinstance(r.result, Answer)]

    @property
    def _records_suffice(self) -> bool:
        """They hold neither embeddings nor the labels as a checklist resolved them."""
        return not (self.task.switches.by_similarity or self.checklist)

    def answered(self) -> list[Scored]:
        """The same from records.parquet, which is much quicker."""
        if not self._records_suffice:
            return self.replayed()
        return [
            Scored(sample, stored_answer(record, self.task.shape.fields), record["reply"])
            for sample, record in zip(self.samples, self.records, strict=True)
            if record["status"] != "failed"
        ]

    @property
    def judged(self) -> str | None:
        """For a judge's run, the name of the run that it graded."""
        return Path(self.spec.data.source).name if self.task.answer.grades_a_run else None

    def estimate(self, metric: str) -> dict[str, Any]:
        """A stored score, with a `value` of None if the run lacks it."""
        found: dict[str, Any] = self.scores["metrics"].get(metric) or _NO_SCORE
        return found

    def value(self, metric: str) -> float | None:
        value: float | None = self.estimate(metric)["value"]
        return value

    def traits(self, besides: Mapping[str, Any] = {}) -> dict[str, Any]:
        """Whatever could make two runs differ, by a name for people, and more `besides`."""
        spec, checklist, aids = self.spec, self.checklist, self.task.aids
        naming = {
            "task": spec.task,
            "backend": spec.model,
            "period": self.period,
            "prompt": spec.prompt.name,
            "text": digest(spec.prompt.text)[:6],
            "source": None if self.judged else Path(spec.data.source).name,
        }
        others = {
            **self.task.manifest.data.options,
            **msgspec.to_builtins(spec.params),
            **({"schema": "on"} if spec.params.schema else {}),
            **({"extra_body": json.dumps(extra)} if (extra := spec.params.extra_body) else {}),
            **spec.backend.get("settings", {}),
            "resolution": spec.backend.get("images", {}).get("long_side"),
            "endpoint": spec.backend.get("endpoint"),
            "perturbations": " ".join(spec.perturbations) or None,
            "second try": "off" if spec.own_cap else None,
            "ask_again": " ".join(spec.asked_again) or None,
            **{way: spec.manifest.get(way) for way in IN_MANIFEST},
            **({"strategy": aids.strategy.partition("@")[0]} if aids.strategy else {}),
            "tools": "+".join(aids.tools) or None,
            "max_turns": aids.max_turns if aids.tools else None,
            "code": digest([aids.strategy, aids.tools])[:6]
            if aids.strategy or any(aids.tools.values())
            else None,
            "candidate list": digest(aids.candidates)[:6] if aids.candidates else None,
            "examples from": aids.examples,
            "min_confidence": spec.manifest.get("min_confidence"),
            "probe": spec.manifest["readout"] if self.task.is_probed else None,
            "taxonomy": checklist and f"{checklist.source}@{checklist.digest[:6]}",
            "judged": self.judged,
            "limit": spec.data.limit,
            "seed": spec.data.seed,
        }
        # A user's factor may have any name, and must not hide what the run itself calls so.
        taken = {*naming, *others, *Params.__struct_fields__, *besides}
        levels = {f"factor {f}" if f in taken else f: x for f, x in spec.prompt.levels.items()}
        return {**naming, **levels, **others, **besides}


def arms_of(runs: Sequence[StoredRun], *, replay: bool = False) -> tuple[list[Arm], list[Scorer]]:
    """Each run's answered samples, and the scorers to pair them by."""
    metrics = paired_metrics([run.task for run in runs])
    arms = [run.replayed() if replay else run.answered() for run in runs]
    if any(metric.needs_record for metric in metrics):
        arms = [run.with_records(arm) for run, arm in zip(runs, arms, strict=True)]
    return list(arms), runs[-1].task.scorers_of(metrics)


def open_run(run: RunRef, results: str | Path) -> StoredRun:
    """The run at this path, or of this name under `results`."""
    return StoredRun(find_run(run, user_path(results)))


def listed(runs: Iterable[RunRef | Iterable[RunRef]] | RunRef | None) -> list[RunRef]:
    """The runs that were given, whether one by one or in lists."""
    if runs is None:
        return []
    if isinstance(runs, str) or not isinstance(runs, Iterable):
        return [runs]
    return [one for given in runs for one in listed(given)]


def open_runs(
    runs: Iterable[RunRef] | RunRef | None,
    results: str | Path,
    read: Callable[[StoredRun], object] = lambda run: run.scores,
) -> list[StoredRun]:
    """The named runs, or else all, oldest first, of which `read` can read what it wants.

    Among all runs, one that fails is named and left out.
    """
    if named := listed(runs):
        each = [open_run(run, results) for run in named]
        return list({run.folder.path.resolve(): run for run in each}.values())
    opened, folders = [], run_folders(user_path(results))
    for folder in folders:
        try:
            read(run := StoredRun(folder))
            opened.append(run)
        except Exception as error:  # noqa: BLE001 (a user's own metric may raise anything)
            cause = error if isinstance(error, InputError) else repr(error)
            log.warning(f"The run {folder.path.name} is left out. {cause}")
    if folders and not opened:
        raise InputError(f"{results} holds no runs that can be read. See the warnings.")
    if not opened:
        raise InputError(f"{results} holds no runs. Run `harness eval` first, or pass --results.")
    return sorted(opened, key=lambda run: run.info.created)
