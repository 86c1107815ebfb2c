"""Look up, before a study asks anything, the earlier runs that its jobs continue."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ...catalog.task import Task
from ...core import InputError, Sample
from ...dispatch.cache import CACHE_FORMAT, STORAGE_ERRORS, Cache, Entry
from ...pipeline.experiment import Experiment
from ...pipeline.job import Job
from ...runs.run import Run
from ...storage.folder import RunFolder, stored_infos
from ...storage.info import RunInfo, RunSpec, new_run, periods_in_order
from ...storage.journal import Journal
from ...storage.period_names import standard_period
from ...storage.studies import StudyPeriod, with_period
from .setups import pair_runs
from .timeline import Timeline


class EarlierRuns:
    """The runs that a results folder holds before a study asks anything."""

    def __init__(self, results: Path, studies: Sequence[StudyPeriod]) -> None:
        self._infos, self._studies = stored_infos(results), studies
        self._periods = periods_in_order(self._infos.values())
        self._samples: dict[RunFolder, Sequence[Sample]] = {}

    def samples_to_keep(self, task: Task, source: str, experiment: Experiment) -> Sequence[Sample]:
        """Find the samples of the last run that drew on this task's data under a limit and seed.

        This period's own run comes first, so that repeating a command asks about the same samples.
        """
        data, period = experiment.data, standard_period(str(experiment.storage.period))
        of_studies = {name for study in self._studies for name in study.runs}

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

    def previous_runs(self, jobs: Sequence[Job], study: StudyPeriod) -> dict[Job, Run]:
        """Give each job that continues a series that series' last run."""
        planned = {job.folder: job for job in jobs}
        runs = [*map(_planned_run, jobs)]
        runs += self._open(f for f in self._of_same_models(jobs) if f not in planned)
        timeline = Timeline(runs, with_period(self._studies, study))
        return {
            planned[point.run.folder]: point.earlier_runs[0]
            for point in timeline.points_of_one_model(study.study)
            if point.previous and point.run.folder in planned
        }

    def replaced_runs(self, jobs: Sequence[Job], before: StudyPeriod) -> dict[str, str]:
        """Name the study's runs from before an edit in this period, with their replacements."""
        names, replaced = {job.spec.name for job in jobs}, dict[str, str]()
        edited = [job for job in jobs if job.spec.name not in before.runs]
        for job in edited:
            folders = (f for f in self._of_same_models([job]) if f.path.name in before.runs)
            dropped = self._open(folder for folder in folders if folder.path.name not in names)
            same_model = [_planned_run(one) for one in edited if _asked(one) == _asked(job)]
            pairs = pair_runs(dropped, same_model, lambda old, new: True)
            replaced |= {old.name: new.name for new, old in pairs.items()}
        earlier = {old: replaced.get(new, new) for old, new in before.replaced.items()}
        return {old: new for old, new in (earlier | replaced).items() if old not in names}

    def refill_cache(self, before: StudyPeriod, jobs: Sequence[Job]) -> None:
        """Give the cache the replies of this period's runs that new runs are about to replace.

        A scheduled job may keep only its results, and would otherwise buy those replies again.
        """
        dropped = {*before.runs, *before.bridges} - {job.spec.name for job in jobs}
        with Cache(jobs[0].experiment.storage.cache) as cache:
            for folder, info in self._infos.items():
                if folder.path.name in dropped:
                    with suppress(InputError, *STORAGE_ERRORS):
                        cache.add_in_parts(_entries_of(folder.read_journal(), info.spec, cache))

    def made_runs_of(self, job: Job, names: Collection[str]) -> bool:
        """True if any of the runs of these names asked the job's model about the job's task."""
        return any(folder.path.name in names for folder in self._of_same_models([job]))

    def is_past(self, period: str, study: str) -> bool:
        """True if the study has been run in a later period than this one."""
        later = self._periods[self._periods.index(period) + 1 :] if period in self._periods else ()
        return any(one.study == study and one.period in later for one in self._studies)

    def _of_same_models(self, jobs: Sequence[Job]) -> list[RunFolder]:
        asked = set(map(_asked, jobs))
        return [f for f, info in self._infos.items() if (info.spec.task, info.spec.model) in asked]

    def _open(self, folders: Iterable[RunFolder]) -> list[Run]:
        runs = []
        for folder in folders:
            with suppress(InputError):
                runs.append(Run(folder, self._infos[folder], folder.read_samples()))
        return runs


def _entries_of(journal: Journal, spec: RunSpec, cache: Cache) -> Iterator[tuple[str, Entry]]:
    """Yield the journal's replies that the cache lacks."""
    for key in journal.reply_keys():
        if key not in cache and (reply := journal.reply(key)) and reply.is_shareable:
            yield key, Entry(CACHE_FORMAT, spec.model, spec.period, reply)


def _asked(job: Job) -> tuple[str, str]:
    return job.spec.task, job.spec.model


def _planned_run(job: Job) -> Run:
    """The run that a job will make, with no scores yet."""
    return Run(job.folder, new_run(job.spec, []), job.dataset.samples)
