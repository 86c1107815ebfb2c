"""Run a study for one period: every backend on every task with every prompt."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...core import InputError, Notes, log, user_path
from ...pipeline.consent import Confirm
from ...pipeline.data import DataReader
from ...pipeline.dispatcher import OnProgress, ask_and_score, estimate_of
from ...pipeline.estimate import TotalEstimate, sum_of
from ...pipeline.experiment import Experiment
from ...pipeline.job import Job
from ...pipeline.load import load_job
from ...pipeline.retirement import with_listed_retirements
from ...runs.finding import readable_runs
from ...runs.result import Result
from ...runs.run import Run
from ...storage.folder import RunFolder, stored_infos
from ...storage.period_names import standard_period
from ...storage.scores import RunStatus
from ...storage.studies import StudyRecord, save_record, stored_records, study_name
from ..compare.leaderboards import Standings
from ..evaluate.results import comparison_of, spending_of
from .continuity import EarlierRuns, announce_edits, load_bridge, with_record
from .findings import Findings, findings_of
from .retirements import (
    is_found_retired,
    is_known_to_be_retired,
    retired_notice,
    retirement_notice,
)
from .series import Timeline
from .setups import has_same_prompt
from .study_file import Study, check_gate, read_study
from .trend import Trend, Trends


class StudyOutcome(Findings):
    """What `run_study` did and found. `results` has each run's `Result.to_dict()`.

    `errors` lists the combinations that could not run, and `retired` the backends that are retired,
    as the file names them. `notices` says what to do about retirements and edits. `trends` has each
    task's series so far.
    """

    status: RunStatus
    cost_usd: float | None
    possible_cost_usd: float | None
    runs: list[str]
    results: list[dict[str, Any]]
    comparison: list[Standings]
    errors: list[dict[str, str | None]]
    retired: list[str]
    notices: list[str]
    trends: list[Trend]


def run_study(
    file: str | Path,
    *,
    period: str | None = None,
    max_cost: float | None = None,
    dry_run: bool = False,
    on_progress: OnProgress | None = None,
    confirm: Confirm | None = None,
) -> StudyOutcome | TotalEstimate:
    """Run all that a study file names under one budget, and find what changed since last time.

    A combination that cannot run is listed in `errors`, and the others go on. With `dry_run`
    nothing is sent, and the estimate is returned.
    """
    given = {name: v for name, v in (("period", period), ("max_cost", max_cost)) if v is not None}
    study = _StudyPeriod(read_study(user_path(file), given))
    study.load(asks_providers=not dry_run)
    return study.estimate() if dry_run else study.run(confirm, on_progress)


class _StudyPeriod:
    """One period of a study, from loading its jobs to its findings."""

    def __init__(self, study: Study) -> None:
        storage = study.experiments[0].storage
        self._study, self._results = study, storage.results
        self._period = standard_period(str(storage.period))
        self._records = stored_records([storage.results])
        self._reader, self._earlier = DataReader(), EarlierRuns(storage.results, self._records)
        self._jobs: list[Job] = []
        self._bridges: list[Job] = []
        self._retired: list[Job] = []
        self._models: dict[str, str] = {}
        """For each backend as the file names it, its name as ROUTE:MODEL."""
        self._errors: list[dict[str, str | None]] = []
        self._notices = Notes()

    # Before anything is spent

    def load(self, *, asks_providers: bool) -> None:
        """Load the jobs, leave out the retired models, and announce what is new."""
        jobs = self._load_jobs()
        if not jobs:
            raise InputError(
                f"{self._study.path}: nothing in the study can run. {self._errors[0]['error']}"
            )
        check_gate(self._study, jobs)
        for job in with_listed_retirements(jobs) if asks_providers else jobs:
            if is_known_to_be_retired(job, self._records, self._has_successor(job)):
                self._retired.append(job)
            else:
                self._jobs.append(job)
        for job, previous in self._earlier.predecessors(self._jobs, self._record()):
            announce_edits(job, previous, self._study.bridge, self._notices)
            if self._study.bridge and not has_same_prompt(previous.spec, job.spec):
                self._add_bridge(job, previous)

    def _load_jobs(self) -> list[Job]:
        """Load the experiments that can be loaded. Two that make the same run give one Job."""
        by_folder: dict[RunFolder, Job] = {}
        for experiment in self._study.experiments:
            try:
                job = load_job(experiment, self._reader, self._earlier.samples_to_keep)
            except InputError as error:
                self._skip(experiment, error)
            else:
                by_folder.setdefault(job.folder, job)
                self._models[str(experiment.model)] = job.spec.model
        return list(by_folder.values())

    def _add_bridge(self, job: Job, previous: Run) -> None:
        try:
            bridge = load_bridge(job, previous, self._reader, self._earlier)
        except InputError as error:
            self._notices.warn(f"The old prompt of {job.spec.task} cannot be asked. {error}")
            return
        if all(bridge.folder != other.folder for other in self._jobs + self._bridges):
            self._bridges.append(bridge)

    def estimate(self) -> TotalEstimate:
        estimates = []
        for job in self._jobs + self._bridges:
            try:
                estimates.append(estimate_of(job))
            except InputError as error:
                self._skip(job.experiment, error)
        self._announce_retirements()
        if not estimates:
            cause = self._errors[0]["error"] if self._errors else "Every model is retired."
            raise InputError(f"{self._study.path}: nothing in the study can run. {cause}")
        return {**sum_of(estimates), "errors": self._errors}

    # Asking

    def run(self, confirm: Confirm | None, on_progress: OnProgress | None) -> StudyOutcome:
        _warn_of_old_batches(self._results, self._period)
        results = []
        if jobs := self._jobs + self._bridges:
            results = ask_and_score(
                jobs,
                confirm,
                on_progress,
                on_error=lambda job, error: self._skip(job.experiment, error),
                on_begin=lambda: save_record(self._results, self._record()),
            )
        spending = spending_of(results)
        results = self._without_retired(results)
        self._announce_retirements()
        record = self._record()
        try:
            save_record(self._results, record)
        except InputError as error:  # What was paid for is still shown.
            log.warning(str(error))
        timeline = self._timeline(record)
        own = {one for r in timeline.records if r.study == record.study for one in r.runs}
        series = [one for one in timeline.series if any(run.name in own for run in one.runs)]
        metrics = [record.gate.metric] if record.gate and record.gate.metric else []
        return StudyOutcome(
            status="complete" if self._is_complete(results) else "incomplete",
            **findings_of(timeline, self._period, record),
            **spending,
            runs=[str(result.run) for result in results],
            results=[result.to_dict() for result in results],
            comparison=comparison_of([one for one in results if one.run.name in record.runs]),
            errors=self._errors,
            retired=list(dict.fromkeys(str(job.experiment.model) for job in self._retired)),
            notices=list(self._notices),
            trends=list(Trends(timeline, series).of_each_task(metrics)),
        )

    def _without_retired(self, results: Sequence[Result]) -> list[Result]:
        """Note the models that turned out to be retired, and drop their runs that got no reply."""
        jobs, kept = {job.folder.path: job for job in self._jobs + self._bridges}, []
        for result in results:
            job = jobs[result.run]
            successor = self._study.successors.get(str(job.experiment.model), "")
            if is_found_retired(job, result, self._models.get(successor)):
                self._retired.append(job)
            if result.retired and job.folder.remove_if_empty():
                self._jobs = [other for other in self._jobs if other is not job]
            else:
                kept.append(result)
        return kept

    def _is_complete(self, results: Sequence[Result]) -> bool:
        """True if no run is left to finish, and every retired model has a successor."""
        are_finished = all(one.status == "complete" or one.retired for one in results)
        return are_finished and not self._errors and all(map(self._has_successor, self._retired))

    def _announce_retirements(self) -> None:
        successors, retired = self._study.successors, {job.spec.model for job in self._retired}
        notices = [retired_notice(job, successors) for job in self._retired]
        living = (job for job in self._jobs if job.spec.model not in retired)
        notices += filter(None, (retirement_notice(j, self._period, successors) for j in living))
        self._notices.extend(dict.fromkeys(notices))

    def _timeline(self, record: StudyRecord) -> Timeline:
        """Open the stored runs of every model that the study has asked in any period."""
        records = with_record(self._records, record)
        names = {name for one in records if one.study == record.study for name in one.runs}
        infos = stored_infos(self._results)
        tasks = {info.spec.task for folder, info in infos.items() if folder.path.name in names}
        tasks |= {job.spec.task for job in self._retired}
        models = {info.spec.model for folder, info in infos.items() if folder.path.name in names}
        models |= set(self._models.values())
        wanted = [
            folder
            for folder, info in infos.items()
            if info.spec.task in tasks and info.spec.model in models
        ]
        return Timeline(readable_runs(wanted, lambda run: run.records), records)

    def _record(self) -> StudyRecord:
        models, successors = self._models, self._study.successors.items()
        return StudyRecord(
            study=study_name(self._study.path, self._results),
            period=self._period,
            runs=[job.spec.name for job in self._jobs],
            bridges=[job.spec.name for job in self._bridges],
            successors={models[a]: models[b] for a, b in successors if {a, b} <= models.keys()},
            retired=list(dict.fromkeys(job.spec.model for job in self._retired)),
            gate=self._study.gate,
        )

    def _has_successor(self, job: Job) -> bool:
        return str(job.experiment.model) in self._study.successors

    def _skip(self, experiment: Experiment, error: InputError) -> None:
        backend, task, prompt = str(experiment.model), experiment.task, experiment.prompt.template
        self._errors.append(
            {"backend": backend, "task": task, "prompt": prompt, "error": str(error)}
        )
        log.warning(f"Skipped {backend} on {task}: {error}")


def _warn_of_old_batches(results: Path, period: str) -> None:
    for folder, info in stored_infos(results).items():
        if info.status == "complete" or info.period == period:
            continue
        with suppress(InputError):
            if any(not ticket.closed for ticket in folder.read_journal().tickets.values()):
                log.warning(
                    f"{folder.path} has a paid batch that is not collected, and batches expire. "
                    f"Run the study with --period {info.period} too."
                )
