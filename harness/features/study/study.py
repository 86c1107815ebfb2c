"""Run a study for one period: every backend on every task with every prompt."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...core import InputError, Notes, log, some_of, user_path
from ...pipeline.consent import Confirm
from ...pipeline.data import DataReader
from ...pipeline.dispatcher import OnProgress, ask_and_score, estimate_of
from ...pipeline.estimate import TotalEstimate, sum_of
from ...pipeline.experiment import Experiment
from ...pipeline.job import Job
from ...pipeline.load import load_job
from ...pipeline.retirement import with_listed_retirements
from ...runs.finding import readable_runs
from ...runs.readable import Readable
from ...runs.result import Result
from ...runs.run import Run
from ...storage.folder import RunFolder, stored_infos
from ...storage.period_names import standard_period
from ...storage.scores import RunStatus
from ...storage.studies import StudyPeriod, save_study, stored_studies, study_name, with_period
from ..compare.grades import Grades
from ..compare.leaderboards import Standings
from ..evaluate.results import comparison_of, spending_of
from ..judge.judge import grades_from
from .changes import Findings
from .earlier_runs import EarlierRuns
from .edits import announce_edits, load_bridge
from .findings import findings_of
from .judges import finished_runs, judgeable_jobs, judges_jobs, stand_ins
from .setups import has_same_prompt
from .study_file import Study, check_gate, read_study
from .successors import (
    is_found_retired,
    is_known_to_be_retired,
    retired_notice,
    retirement_notice,
)
from .timeline import Timeline
from .trend import Trend, Trends

_SHOWN = ("value", "low", "high", "p")


class StudyOutcome(Findings):
    """What `run_study` did and found. `results` has each run's `Result.to_dict()`.

    `errors` lists the combinations that could not run, and `retired` the backends that are retired,
    as the file names them. `notices` says what to do about retirements and edits. `trends` has each
    task's series so far, and `grades` what the judges made of this period's explanations.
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
    grades: list[Grades]


def run_study(
    file: str | Path,
    *,
    period: str | None = None,
    max_cost: float | None = None,
    dry_run: bool = False,
    on_progress: OnProgress | None = None,
    confirm: Confirm | None = None,
) -> Readable[StudyOutcome] | TotalEstimate:
    """Run all that a study file names under one budget, and find what changed since last time.

    A combination that cannot run is listed in `errors`, and the others go on. With `dry_run`
    nothing is sent, and the estimate is returned.
    """
    given = {name: v for name, v in (("period", period), ("max_cost", max_cost)) if v is not None}
    study = _StudyRunner(read_study(user_path(file), given))
    study.load(will_ask=not dry_run)
    if dry_run:
        return study.estimate()
    outcome = study.run(confirm, on_progress)
    rows = [
        {"name": one["name"], "task": one["task"], "since": one["since"]}
        | {key: figure for key, figure in one["change"].items() if key in _SHOWN}
        for one in outcome["changes"]
    ]
    return Readable(outcome, outcome["verdict"], rows)


class _StudyRunner:
    """One period of a study, from loading its jobs to its findings."""

    def __init__(self, study: Study) -> None:
        storage = study.experiments[0].storage
        self._study, self._results = study, storage.results
        self._period = standard_period(str(storage.period))
        self._name = study_name(study.path, storage.results)
        self._stored = stored_studies([storage.results])
        self._own = [one for one in self._stored if one.study == self._name]
        self._before = next((one for one in self._own if one.period == self._period), None)
        """What an earlier command has stored for this period."""
        self._reader, self._earlier = DataReader(), EarlierRuns(storage.results, self._stored)
        self._jobs: list[Job] = []
        self._bridges: list[Job] = []
        self._retired: list[Job] = []
        self._to_judge: list[Job] = []
        self._stand_ins_for_judges: list[Job] = []
        self._substituted = {model: None for one in self._own for model in one.substituted}
        self._replaced: dict[str, str] = {}
        self._models: dict[str, str] = {}
        """For each backend as the file names it, its name as ROUTE:MODEL."""
        self._errors: list[dict[str, str | None]] = []
        self._notices = Notes()

    # Before anything is spent

    def load(self, *, will_ask: bool) -> None:
        """Load the jobs, leave out the retired models, and announce what is new."""
        jobs = self._load_jobs()
        if not jobs:
            raise InputError(
                f"{self._study.path}: nothing in the study can run. {self._errors[0]['error']}"
            )
        check_gate(self._study, jobs)
        if self._before and will_ask:
            self._earlier.refill_cache(self._before, jobs)
        self._refuse_to_rewrite_the_past(jobs)
        for job in with_listed_retirements(jobs) if will_ask else jobs:
            if is_known_to_be_retired(job, self._substituted if self._has_successor(job) else ()):
                self._retired.append(job)
            else:
                self._jobs.append(job)
        if self._before:
            self._replaced = self._earlier.replaced_runs(self._jobs, self._before)
        self._announce_edits()
        self._to_judge = judgeable_jobs(self._study, self._jobs)
        self._stand_ins_for_judges = list(stand_ins(self._study, self._to_judge, self._reader))

    def _refuse_to_rewrite_the_past(self, jobs: Sequence[Job]) -> None:
        """Refuse to buy today's replies for a past period's run that has been edited since."""
        if not (self._before and self._earlier.is_past(self._period, self._name)):
            return
        for job in jobs:
            if not self._earlier.made_runs_of(job, self._before.runs):
                continue
            if not estimate_of(job).requests:
                continue
            if job.spec.name not in self._before.runs:
                raise InputError(
                    f"--period {self._period}: the study's prompt, settings or data have changed "
                    "since, so today's replies would replace that period's. Restore them to "
                    "finish it, or give a new period."
                )
            self._notices.warn(
                f"The study has been run since {self._period}. The replies that this period lacks "
                "will come from today's models, which may have changed."
            )

    def _announce_edits(self) -> None:
        """Say which jobs are asked differently from their series' last run, and add any bridges."""
        previous = self._earlier.previous_runs(self._jobs, self._this_period())
        of_other_periods = {
            n for one in self._stored if one.period != self._period for n in one.runs
        }
        for job in self._jobs:
            if run := previous.get(job):
                announce_edits(job, run, self._study.bridge, self._notices)
                if self._study.bridge and not has_same_prompt(run.spec, job.spec):
                    self._add_bridge(job, run)
            elif not job.folder.exists and self._earlier.made_runs_of(job, of_other_periods):
                self._notices.warn(
                    f"{job.spec.title} on {job.spec.task} with the prompt {job.spec.prompt.name} "
                    "continues none of the earlier runs, and begins a new series."
                )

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
        for job in self._jobs + self._bridges + self._judges_to_estimate():
            try:
                estimates.append(estimate_of(job))
            except InputError as error:
                self._skip(job.experiment, error)
        for notice in self._retirement_notices():
            log.warning(notice)
        if not estimates:
            cause = self._errors[0]["error"] if self._errors else "Every model is retired."
            raise InputError(f"{self._study.path}: nothing in the study can run. {cause}")
        return {**sum_of(estimates), "errors": self._errors}

    def _judges_to_estimate(self) -> list[Job]:
        """Give the judges' own jobs if every run to judge is over, or else their stand-ins."""
        if all(job.folder.exists and job.folder.read_info().is_over for job in self._to_judge):
            return self._judges_of([Run(job.folder) for job in self._to_judge])
        log.warning("The judges' cost is a rough guess, until the replies that they grade are in.")
        return self._stand_ins_for_judges

    def _judges_of(self, runs: Sequence[Run]) -> list[Job]:
        return judges_jobs(self._study.judges, runs, self._reader, self._skip)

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
                on_begin=lambda: save_study(self._results, self._this_period()),
                follow_up=lambda done: self._judges_of(finished_runs(self._to_judge, done)),
            )
        spending, own = spending_of(results), {job.folder.path for job in jobs}
        of_judges = [result for result in results if result.run not in own]
        grades = grades_from(finished_runs(self._to_judge, results), of_judges)
        results = self._without_retired([result for result in results if result.run in own])
        results += of_judges
        self._notices.extend(self._retirement_notices())
        study = self._this_period()
        try:
            save_study(self._results, study)
        except InputError as error:  # What was paid for is still shown.
            log.warning(str(error))
        timeline = self._timeline(study)
        series = [
            one
            for one in timeline.series
            if study.study in one.studies or any(run.name in study.runs for run in one.runs[-1:])
        ]
        metrics = [study.gate.metric] if study.gate and study.gate.metric else []
        return StudyOutcome(
            status="complete" if self._is_complete(results) else "incomplete",
            **findings_of(timeline, self._period, study),
            **spending,
            runs=[str(result.run) for result in results],
            results=[result.to_dict() for result in results],
            comparison=comparison_of([one for one in results if one.run.name in study.runs]),
            errors=self._errors,
            retired=list(dict.fromkeys(str(job.experiment.model) for job in self._retired)),
            notices=list(self._notices),
            trends=list(Trends(timeline, series).of_each_task(metrics)),
            grades=grades,
        )

    def _without_retired(self, results: Sequence[Result]) -> list[Result]:
        """Note the models that turned out to be retired, and drop their runs that got no reply."""
        jobs, kept = {job.folder.path: job for job in self._jobs + self._bridges}, []
        for result in results:
            job = jobs[result.run]
            successor = self._study.successors.get(str(job.experiment.model), "")
            if is_found_retired(job, result, self._models.get(successor)):
                self._retired.append(job)
                if not result.retired:
                    self._substituted[job.spec.model] = None
            if result.retired and job.folder.remove_if_empty():
                self._jobs = [other for other in self._jobs if other is not job]
            else:
                kept.append(result)
        return kept

    def _is_complete(self, results: Sequence[Result]) -> bool:
        """True if no run is left to finish, and every retired model has a successor."""
        are_finished = all(one.status == "complete" or one.retired for one in results)
        return are_finished and not self._errors and all(map(self._has_successor, self._retired))

    def _retirement_notices(self) -> list[str]:
        successors, retired = self._study.successors, {job.spec.model for job in self._retired}
        notices = [retired_notice(job, successors) for job in self._retired]
        living = (job for job in self._jobs if job.spec.model not in retired)
        notices += filter(None, (retirement_notice(j, self._period, successors) for j in living))
        return list(dict.fromkeys(notices))

    def _timeline(self, study: StudyPeriod) -> Timeline:
        """Open the stored runs of every model that the study has asked in any period."""
        studies = with_period(self._stored, study)
        names = {name for one in studies if one.study == study.study for name in one.runs}
        infos = stored_infos(self._results)
        earlier = {name for one in self._own if one.period != self._period for name in one.runs}
        if lost := sorted(earlier - {folder.path.name for folder in infos}):
            self._notices.warn(
                f"Earlier runs of this study are missing or damaged, so nothing is compared with "
                f"them: {some_of(lost)}."
            )
        tasks = {info.spec.task for folder, info in infos.items() if folder.path.name in names}
        tasks |= {job.spec.task for job in self._retired}
        models = {info.spec.model for folder, info in infos.items() if folder.path.name in names}
        models |= set(self._models.values())
        wanted = [
            folder
            for folder, info in infos.items()
            if info.spec.task in tasks and info.spec.model in models
        ]
        return Timeline(readable_runs(wanted, lambda run: run.records), studies)

    def _this_period(self) -> StudyPeriod:
        models, successors = self._models, self._study.successors.items()
        return StudyPeriod(
            study=self._name,
            period=self._period,
            runs=[job.spec.name for job in self._jobs],
            bridges=[job.spec.name for job in self._bridges],
            successors={models[a]: models[b] for a, b in successors if {a, b} <= models.keys()},
            retired=list(dict.fromkeys(job.spec.model for job in self._retired)),
            replaced=self._replaced,
            substituted=list(self._substituted),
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
