"""An Experiment that has been loaded and checked, and is ready to be asked."""

import dataclasses
from collections.abc import Sequence, Set
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from ..backends.backend import Backend
from ..backends.pricing.model_facts import Retirement, known_retirement
from ..catalog.task import Task, paired_metrics
from ..checklists.gbif import NameService
from ..core import Answer, Field, Notes, Params, Sample, Scored, validated
from ..datasets.dataset import Dataset, digest_of_samples, samples_within
from ..datasets.hashes import PhotoHashes
from ..datasets.sizes import photo_sizes
from ..runs.documents import as_document
from ..runs.resolver_choice import AnyResolver, opened_resolver, remember_choice, resolver_for_run
from ..scoring.perturbations import all_scores
from ..scoring.scored_samples import ScoredSamples
from ..stats.statistics import Statistic
from ..storage.folder import RunFolder
from ..storage.info import DataInfo, Extras, PromptInfo, RunInfo, RunSpec, new_run
from ..storage.names import give_name
from ..storage.periods import Period
from ..storage.tables import PhotoFile
from ..storage.tuning import TuningData, mark_tuned
from .experiment import Experiment
from .extras import LoadedExtras


@dataclass(frozen=True, eq=False, kw_only=True)
class Job:
    """Everything that asking for one run needs. Nothing has been sent or written for it yet."""

    experiment: Experiment
    task: Task
    dataset: Dataset
    backend: Backend
    extras: LoadedExtras
    spec: RunSpec
    """All that decides what the run asks. It also names the run's folder."""
    period: Period
    warnings: Notes
    second_try_max_tokens: int | None
    """The token limit for the second try of a reply that was cut off. None allows no second try."""
    hashes: PhotoHashes
    """The hashes of the photos, which are saved for the next command once the run has begun."""
    earlier_max_tokens: list[int]
    """The token limits of the stored runs of this backend and period, whose replies may serve."""
    keeps_persona: bool = False
    """True if the task's own persona is kept, because the cache holds replies to that prompt."""
    name: str | None = None
    """What the user calls the run."""
    is_ablation_cell: bool = False
    is_bridge: bool = False
    """True if a study asks its earlier prompt once more."""
    resolves_names_like: RunFolder | None = None
    """Another run whose checklist or name matches this run starts from."""
    listed_retirement: Retirement | None = None
    """What the provider's model list says of the model's retirement, if it was asked."""

    @property
    def folder(self) -> RunFolder:
        return RunFolder(self.experiment.storage.results / self.spec.name)

    @property
    def retirement(self) -> Retirement | None:
        """When the model retires, by its provider's list or else by the built-in table."""
        known = known_retirement(self.backend.identity.route, self.backend.facts.name)
        if listed := self.listed_retirement:
            return listed._replace(successor=known.successor if known else None)
        return known

    def on_samples(self, ids: Set[str], results: Path) -> "Job":
        """The same job for only some of its samples, as a run of its own under `results`."""
        dataset = replace(self.dataset, samples=samples_within(self.dataset.samples, ids))
        data = replace(self.spec.data, digest=digest_of_samples(dataset.samples))
        return dataclasses.replace(
            self,
            experiment=self.experiment.with_settings({"results": results}),
            dataset=dataset,
            spec=replace(self.spec, data=data),
        )

    def specimen_of(self, sample: Sample) -> str:
        """The specimen that a sample shows or, where the data set did not keep that, its photo."""
        photos = sample.inputs.images
        by_photo = photos[0].sha256 if photos else sample.id
        return self.dataset.specimens.get(sample.parent or sample.id, by_photo)

    def open_resolver(
        self, service: NameService | None
    ) -> AbstractContextManager[AnyResolver | None]:
        """Open what resolves synonyms when the run is scored."""
        scoring, cache = self.experiment.scoring, self.experiment.storage.cache
        choice = scoring.taxonomy, scoring.fix_spelling, cache, service
        if self.resolves_names_like:
            return opened_resolver(self.task, self.resolves_names_like, *choice)
        return resolver_for_run(self.task, self.folder, *choice)

    def begin(self, cached: int) -> RunInfo:
        """Write the run's folder, or update it to resume. `cached` samples need no call."""
        info = replace(
            new_run(self.spec, self.warnings, self.backend.libraries),
            cached=cached,
            is_only_ablation_cell=self.is_ablation_cell,
            second_try_max_tokens=self.second_try_max_tokens,
        )
        info = begin_run(self.folder, info, self.dataset, self.experiment.storage.cache)
        remember_choice(self.folder, self.experiment.scoring.taxonomy)
        tuned_on = validated(self.task.prompt.tuned_on, TuningData, self.task.prompt.name)
        mark_tuned(self.folder, self.spec, self.dataset.samples, [tuned_on])
        if self.name:
            give_name(self.folder, self.name)
        return info


def blank_scores(jobs: Sequence[Job]) -> dict[str, Statistic]:
    """Score blank answers, to learn by which scores the jobs' runs can be compared."""
    task = jobs[0].task
    scorers = task.scorers_of(paired_metrics([job.task for job in jobs]))
    unread = Field("invalid", confidence=0 if task.gives_confidence else None)
    blank = Answer(dict.fromkeys(task.shape.fields, unread))
    samples = [] if task.switches.by_similarity else jobs[0].dataset.samples
    rows = [Scored(sample, blank, "") for sample in samples]
    return all_scores(scorers, ScoredSamples(rows))


def make_spec(
    task: Task, backend: object, params: Params, data: DataInfo, period: str | None
) -> RunSpec:
    """Describe what a run asks, in the form that run.json keeps."""
    prompt = PromptInfo(task.prompt.name, task.prompt.text, task.levels)
    manifest, identity = as_document(task.manifest, dict), as_document(backend, dict)
    extras = task.extras if task.extras != Extras() else None
    return RunSpec(task.name, manifest, prompt, identity, params, data, period, extras=extras)


def begin_run(folder: RunFolder, info: RunInfo, dataset: Dataset, cache: Path) -> RunInfo:
    """Start or resume a run by writing its samples and its photos' paths into its folder."""
    paths = dataset.photos.paths()
    sizes = photo_sizes(paths, info.spec.data.source, cache)
    photos = {sha: PhotoFile(path, *sizes.get(sha, ())) for sha, path in paths.items()}
    return folder.begin(info, dataset.samples, photos, dataset.columns, dataset.sampling_units)
