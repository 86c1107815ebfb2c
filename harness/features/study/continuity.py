"""Keep a study's series going: the same specimens as last period, and a bridge to a new prompt."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ...catalog.task import Task
from ...core import InputError, Notes, Sample
from ...pipeline.data import DataReader
from ...pipeline.experiment import Experiment
from ...pipeline.job import Job
from ...pipeline.load import load_job
from ...runs.run import Run
from ...storage.folder import RunFolder, stored_infos
from ...storage.info import RunInfo, new_run, periods_in_order
from ...storage.period_names import standard_period
from ...storage.studies import StudyRecord
from .events import asking_changes
from .series import Timeline


class EarlierRuns:
    """The runs that a results folder holds before a study asks anything."""

    def __init__(self, results: Path, records: Sequence[StudyRecord]) -> None:
        self._infos, self._records = stored_infos(results), records
        self._periods = periods_in_order(self._infos.values())
        self._samples: dict[RunFolder, Sequence[Sample]] = {}

    def samples_to_keep(self, task: Task, source: str, experiment: Experiment) -> Sequence[Sample]:
        """Find the samples of the last run that drew on this task's data under a limit and seed.

        This period's own run comes first, so that repeating a command asks about the same samples.
        """
        data, period = experiment.data, standard_period(str(experiment.storage.period))
        of_studies = {name for record in self._records for name in record.runs}

        def closeness(folder: RunFolder) -> tuple[object, ...]:
            info = self._infos[folder]
            return (
                info.spec.data.source == source,
                info.spec.data.limit == data.limit,
                folder.path.name in of_studies,
                info.period == period,
                self._periods.index(info.period),
                info.created,
            )

        def is_limited_alike(info: RunInfo) -> bool:
            drawn = info.spec.data
            return info.spec.task == task.name and bool(drawn.limit) and drawn.seed == data.seed

        candidates = [folder for folder, info in self._infos.items() if is_limited_alike(info)]
        for folder in sorted(candidates, key=closeness, reverse=True):
            with suppress(InputError):
                if folder not in self._samples:
                    self._samples[folder] = folder.read_samples()
                return self._samples[folder]
        return ()

    def predecessors(self, jobs: Sequence[Job], record: StudyRecord) -> Iterator[tuple[Job, Run]]:
        """Yield each job that continues a series, with that series' last run."""
        planned = {job.folder: job for job in jobs}
        runs = [Run(job.folder, new_run(job.spec, []), job.dataset.samples) for job in jobs]
        asked = {(job.spec.task, job.spec.model) for job in jobs}
        for folder, info in self._infos.items():
            if folder not in planned and (info.spec.task, info.spec.model) in asked:
                with suppress(InputError):
                    runs.append(Run(folder, info, folder.read_samples()))
        for point in Timeline(runs, with_record(self._records, record)).points_of_one_model():
            if point.previous and (job := planned.get(point.run.folder)):
                yield job, point.previous.run


def with_record(records: Sequence[StudyRecord], latest: StudyRecord) -> list[StudyRecord]:
    """Add a record, in place of any that the same study has made for that period."""
    others = (one for one in records if (one.study, one.period) != (latest.study, latest.period))
    return [*others, latest]


def announce_edits(job: Job, previous: Run, has_bridge: bool, notes: Notes) -> None:
    """Warn that a job asks differently from its series' last run, unless it has begun already."""
    if job.folder.exists:
        return
    changes = asking_changes(previous, Run(job.folder, new_run(job.spec, [])))
    for aspect, change in changes.items():
        advice = "A change in the score cannot then be told from a change in the model."
        if aspect == "prompt":
            advice += " To tell them apart, bridge = true asks the old prompt once more."
            if has_bridge:
                advice = "The old prompt is asked once more, as a bridge."
        notes.warn(f"{job.spec.task}, since {previous.period}: {change}. {advice}")


def load_bridge(job: Job, previous: Run, reader: DataReader, earlier: EarlierRuns) -> Job:
    """Load a job that asks about the same samples as this one, with the previous run's prompt."""
    prompt = previous.spec.prompt
    with TemporaryDirectory() as folder:
        file = Path(folder, f"{Path(prompt.name).name}.jinja")
        file.write_bytes(prompt.text.encode())
        settings = {"prompt": str(file), "factors": prompt.levels, "perturb": []}
        bridge = load_job(job.experiment.with_settings(settings), reader, earlier.samples_to_keep)
    return replace(bridge, is_bridge=True, listed_retirement=job.listed_retirement)
