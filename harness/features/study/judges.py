"""Have a study's judges grade the explanations of its runs, once those are over."""

from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from ...catalog.loading import load_prompt
from ...core import InputError, log
from ...pipeline.data import DataReader
from ...pipeline.experiment import Experiment, experiment_for
from ...pipeline.job import Job
from ...pipeline.load import load_job
from ...runs.result import Result
from ...runs.run import Run
from ...suites.judge.explanations import check_judgeable, read_notes
from ..judge.judge import judge_experiments
from .study_file import Judge, Study

OnError = Callable[[Experiment, InputError], None]


def judgeable_jobs(study: Study, jobs: Sequence[Job]) -> list[Job]:
    """Pick the jobs whose explanations can be graded. Judges with none to grade are refused."""
    if not (study.judges and jobs):
        return []
    judgeable = []
    for job in (job for job in jobs if job.task.switches.explains):
        try:
            check_judgeable(job.folder, job.spec)
            judgeable.append(job)
        except InputError as error:
            log.warning(f"Not judged: {error}")
    if not judgeable:
        raise InputError(
            f"{study.path}: the judges have nothing to grade. Add "
            'factors = { explain = "on" } to a task, a prompt or [settings].'
        )
    return judgeable


def stand_ins(study: Study, jobs: Sequence[Job], reader: DataReader) -> Iterator[Job]:
    """Load jobs that cost about what the judges will: each judge names each job's photos.

    A judge's own requests cannot be made until the replies are in. Loading these also refuses a
    wrong model, setting or file before anything is paid. A missing key stops only its own runs.
    """
    for judge in study.judges:
        if judge.notes and not judge.notes.is_file():
            raise InputError(f"{study.path}: the notes {judge.notes} do not exist. Check the path.")
        read_notes(str(judge.notes) if judge.notes else None)
        settings = dict(judge.settings)
        load_prompt(settings.pop("prompt", "rubric"), log.warning, str(study.path))
        for job in jobs:
            own = experiment_for(judge.model, job.experiment.task, settings | {"factors": {}})
            limit = own.data.limit or job.experiment.data.limit
            data = replace(job.experiment.data, limit=limit)
            yield load_job(replace(own, data=data), reader)


def judges_jobs(
    judges: Sequence[Judge], judged: Sequence[Run], reader: DataReader, on_error: OnError
) -> list[Job]:
    jobs = []
    for run in judged:
        for judge in judges:
            [experiment] = judge_experiments(run, judge.model, judge.notes, judge.settings)
            try:
                jobs.append(load_job(experiment, reader))
            except InputError as error:
                on_error(experiment, error)
    return list({job.folder: job for job in jobs}.values())


def finished_runs(jobs: Sequence[Job], results: Sequence[Result]) -> list[Run]:
    """Open the runs of these jobs, except those that stopped early and will have more replies."""
    over = {result.run for result in results if not result.stopped}
    return [Run(job.folder) for job in jobs if job.folder.path in over]
