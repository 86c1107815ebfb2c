"""Turn names and settings into a run's Spec. All that can be refused is refused here."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeGuard, cast

from msgspec.structs import replace

from ..backends.backend import Backend, Target
from ..backends.hosted.batching import Batching
from ..backends.pricing.prices import Price
from ..backends.routes import resolve_backend
from ..catalog.choosing import for_encoder, load_task, with_options
from ..catalog.task import Task
from ..checklists.gbif import NameService
from ..core import (
    TRAIN,
    InputError,
    Notes,
    Params,
    Sample,
    Warn,
    digest,
    log,
    refusing_non_unicode,
    require_known,
    user_path,
)
from ..datasets.dataset import Dataset, Listing, LoadContext
from ..datasets.hashes import PhotoHashes
from ..datasets.sizes import photo_sizes
from ..dispatch.fallback_keys import siblings
from ..files.disks import network_file_system
from ..perturbing.kinds import resolve_perturbations
from ..perturbing.perturbation import Perturbation, Surroundings, perturbed_samples
from ..plugins import function_name
from ..prompting.switches import with_best_score
from ..runs.documents import as_document
from ..runs.resolver_choice import AnyResolver, resolver_for_run
from ..settings import FLAGS, IN_MANIFEST, Settings, base_urls, chosen_ranks
from ..storage.folder import RunFolder
from ..storage.info import Aids, DataInfo, PromptInfo, RunInfo, RunSpec
from ..storage.periods import choose_period
from ..storage.tables import PhotoFile
from ..strategies.again import STATUSES
from .costs import find_price
from .data import describe_data, find_data, fitted_to, list_items, load_samples, require_labels
from .examples import with_pool_examples
from .experiment import read_settings
from .extras import ChosenAids
from .lanes import concurrency_for, stated_limits
from .params import choose_params, default_cap, higher_cap_for
from .persona import is_cached_only_with_former_prompt

Model = str | Callable[..., Any]
"""A backend's name, or a function that stands for one."""


class PreparedRun:
    """A run that has been checked and loaded, with nothing sent or written yet."""

    @refusing_non_unicode()
    def __init__(
        self, backend: Model, task: str, settings: Settings, hashes: PhotoHashes | None = None
    ) -> None:
        self.model = backend
        self.given_name: str | None = None
        if settings["retriever"] and not settings["examples_from"]:
            raise InputError("--retriever picks among other photos. Pass --examples-from PATH.")
        self.is_cell = False
        """It is asked for by an ablation."""
        self.settings, self.notes, self.hashes = settings, Notes(), hashes or PhotoHashes()
        warn, results = self.notes.warn, user_path(settings["results"])
        self.cache = user_path(settings["cache"])
        with self.notes.taking_input_warnings():
            self.aids = ChosenAids(settings, warn)
            loaded = self._load_task(task)
            self.backend = self._choose_backend()
            loaded = self._with_aids(loaded)
            self._choose_params(loaded)  # To refuse before loading.
            perturbations = resolve_perturbations(settings["perturb"])
            found = find_data(loaded, settings, warn)
            context = replace(found.context, hashes=self.hashes)
            listing = self._list_items(loaded, context)
            unfitted, loaded = loaded, fitted_to(listing, loaded, settings, warn)
            params = self._choose_params(loaded)
            self.dataset = self._load_samples(loaded, context, listing)
            if settings["examples_from"]:
                retriever = partial(choose_backend, settings=lane_settings(settings), warn=warn)
                self.dataset = with_pool_examples(
                    self.dataset, loaded, settings, found.context, retriever
                )
        loaded = loaded.with_classes(self.dataset.classes)
        self.keeps_persona = False
        """It has the task's own persona, since that is the one whose replies are in the cache."""
        if listing.account.may_be_animals and loaded.levels != unfitted.levels:
            loaded = self._with_paid_persona(loaded, unfitted, listing, params)
        self.task = self.aids.with_label_candidates(loaded, listing.items)
        del listing  # There may be millions of items.
        self._perturb(perturbations, params)
        data = describe_data(self.dataset, found)
        spec = make_spec(self.task, self.backend.identity, params, data, settings["period"])
        spec = replace(spec, perturbations=tuple(p.name for p in perturbations))
        require_known("--ask-again", "status", settings["ask_again"], STATUSES)
        spec = replace(spec, asked_again=tuple(sorted(set(settings["ask_again"]))))
        usual_cap = default_cap(self.backend, params.reasoning_effort, params.thinking)
        spec = replace(spec, own_cap=settings["max_tokens"] == usual_cap and not params.vector)
        # A user's strategy may ask hosted models, whatever the run's own backend is.
        if spec.period is None and (self.aids.strategy or not self.backend.limits.pinned):
            spec = replace(spec, period=choose_period(spec, results, warn))
        self.spec, self.folder = spec, RunFolder(results / spec.name)
        self.siblings = siblings(spec, results)
        self._warn_of_shared_draws()
        if kind := network_file_system(self.cache):
            warn(
                f"--cache {self.cache} lies on a network file system ({kind}), such as NFS, where "
                "its database can be corrupted. Pass a --cache on a local disk."
            )

    def _load_task(self, name: str) -> Task:
        settings = self.settings
        ranks = chosen_ranks(settings)
        task = load_task(name, settings["prompt"], settings["factors"], self.notes.warn, ranks)
        ways = {key: value for key, value in settings.items() if key in IN_MANIFEST and value}
        if self.aids.strategy:
            del ways["strategy"]
        return with_options(task, settings["data_options"], **ways)

    def _choose_backend(self) -> Backend:
        return choose_backend(self.model, self.settings, self.notes.warn)

    def _with_aids(self, task: Task) -> Task:
        return self.aids.applied_to(suited_to(self.backend, task, self.settings))

    def _choose_params(self, task: Task) -> Params:
        return choose_params(task, self.backend, self.settings, self.aids.specs)

    def _list_items(self, task: Task, context: LoadContext) -> Listing:
        return require_labels(list_items(task, context), context.path)

    def _load_samples(self, task: Task, context: LoadContext, listing: Listing) -> Dataset:
        return load_samples(task, context, listing)

    def _with_paid_persona(
        self, task: Task, unfitted: Task, listing: Listing, params: Params
    ) -> Task:
        """Bare binomials may be of animals, and then the task's own persona asked rightly too."""
        settings, persona = self.settings, unfitted.levels.get("persona")
        if task.levels.get("persona") == persona:
            return task
        others = {factor: x for factor, x in listing.levels.items() if factor != "persona"}
        former = fitted_to(listing._replace(levels=others), unfitted, settings, lambda said: None)
        samples, period = self.dataset.samples, settings["period"]
        if not is_cached_only_with_former_prompt(
            former, task, samples, self.backend, params, period, self.cache
        ):
            return task
        self.keeps_persona = True
        self.notes.warn(
            f"Asking as a {persona}, as for the replies in the cache. If the photos are not all "
            "of animals, pass --set persona=biologist."
        )
        return former

    def _warn_of_shared_draws(self) -> None:
        spec = self.spec
        if spec.params.temperature == 0 or (
            self.backend.limits.greedy and not spec.params.temperature
        ):
            return
        for other in self.siblings:
            asks_alike = (other.task, other.prompt, other.params) == (
                spec.task,
                spec.prompt,
                spec.params,
            )
            if (
                asks_alike
                and other.data.source == spec.data.source
                and other.data.seed != spec.data.seed
            ):
                self.notes.warn(
                    f"This run shares its replies with that of --seed {other.data.seed} wherever "
                    "they ask the same, since the seed picks photos and is not sent to the model. "
                    "For fresh draws, pass a new --period, --draws K or --perturb repeat."
                )
                return

    def _perturb(self, perturbations: list[Perturbation], params: Params) -> None:
        samples = self.dataset.samples
        tested = [sample for sample in samples if sample.split != TRAIN] if perturbations else []
        around = Surroundings(self.settings["seed"], tested, partial(self.task.opening, params))
        samples += perturbed_samples(perturbations, around)
        for perturbation in perturbations:
            self.dataset.photos.editors |= perturbation.editors

    @cached_property
    def price(self) -> Price | None:
        return find_price(self.backend, self.settings)

    def opened_resolver(
        self, service: NameService | None
    ) -> AbstractContextManager[AnyResolver | None]:
        return resolver_for_run(self.task, self.folder, self.settings, service)

    @property
    def higher_cap(self) -> int | None:
        return higher_cap_for(self.spec.params, self.settings)

    @property
    def askable(self) -> list[Sample]:
        """The samples, after any texts that they are compared with."""
        texts = self.task.texts_to_embed
        return [*texts, *self.dataset.samples] if texts else self.dataset.samples

    @property
    def concurrency(self) -> int:
        return concurrency_for(self.backend, self.settings)

    @property
    def stated_limits(self) -> dict[str, int]:
        return stated_limits(self.settings)

    @property
    def questions(self) -> str:
        """A name shared by all runs that might pay for the same replies, so they can take turns."""
        spec = self.spec
        if self.backend.limits.free:
            return spec.name
        return digest(
            [spec.backend, spec.period, spec.params, spec.prompt.text, spec.prompt.levels]
        )[:16]


def lane_settings(settings: Settings, **own: Any) -> Settings:
    """The settings for another backend than the run's: how the command is paced, and its own."""
    shared = {name: value for name, value in settings.items() if FLAGS[name].for_any_backend}
    return read_settings(shared | own, "the settings given to ask")


def is_several(given: object) -> TypeGuard[Iterable[Model]]:
    """Whether it is a list of backends. A model that can be looped over is still one."""
    return isinstance(given, Iterable) and not isinstance(given, str) and not callable(given)


def models_of(given: Model | Sequence[Model]) -> list[Model]:
    """The backends that were given, whether one or a list."""
    if not is_several(given):
        return [cast(Model, given)]
    if not (models := list(given)):
        raise InputError("The list of backends is empty. Give at least one.")
    return models


def name_of_model(model: Model) -> str:
    """A backend as the command line would name it."""
    if not (isinstance(model, str) or callable(model)):
        raise InputError(f"A backend is a name or a function, and not a {type(model).__name__}.")
    return model if isinstance(model, str) else f"python:{function_name(model)}"


def settings_by_backend(models: Sequence[Model], settings: Settings) -> list[Settings]:
    """The settings for each backend. Several of them are paired with as many servers, in order."""
    urls = base_urls(settings)
    is_one_pool = all(isinstance(model, str) and model.startswith("vllm:") for model in models)
    if len(models) < 2 or len(urls) < 2 or (is_one_pool and len(urls) != len(models)):
        return [settings] * len(models)
    if len(urls) != len(models):
        raise InputError("--base-url: give one for all, or one for each --backend, in order.")
    return [read_settings({**settings, "base_url": url}) for url in urls]


def choose_backend(model: Model, settings: Settings, warn: Warn) -> Backend:
    """The backend of this name or function, with the settings that bear on it."""
    target = Target(
        name_of_model(model),
        warn,
        given_timeout=settings["timeout"],
        base_urls=base_urls(settings),
        options=settings["options"],
        originals=settings["originals"],
        resolution=settings["resolution"],
        samples=bool(settings["temperature"]),
        uses_tools=bool(settings["tool"]),
        function=None if isinstance(model, str) else model,
    )
    backend = resolve_backend(target, settings["ray"], settings["replicas"])
    if settings["concurrency"] and backend.limits.in_process:
        log.warning(
            "--concurrency does nothing in process. See --option max_num_seqs or batch_size."
        )
    if settings["batch"] and not isinstance(backend, Batching):
        raise InputError("--batch: only the openai and anthropic routes have it. Leave it out.")
    return backend


def make_spec(
    task: Task, backend: Any, params: Params, data: DataInfo, period: str | None
) -> RunSpec:
    """All that decides what a run asks, in the form that run.json keeps."""
    prompt = PromptInfo(task.prompt.name, task.prompt.text, task.levels)
    manifest, identity = as_document(task.manifest, dict), as_document(backend, dict)
    aids = task.aids if task.aids != Aids() else None
    return RunSpec(task.name, manifest, prompt, identity, params, data, period, aids=aids)


def begin_run(folder: RunFolder, info: RunInfo, dataset: Dataset, cache: Path) -> RunInfo:
    """Start or resume a run, keeping what its folder holds of the data."""
    paths = dataset.photos.paths()
    sizes = photo_sizes(paths, info.spec.data.source, cache)
    photos = {sha: PhotoFile(path, *sizes.get(sha, ())) for sha, path in paths.items()}
    return folder.begin(info, dataset.samples, photos, dataset.columns, dataset.occasions)


def suited_to(backend: Backend, task: Task, settings: Settings) -> Task:
    """The task as this backend can do it. An encoder is sent no prompt, and a probe answers."""
    manifest, route, supports = task.manifest, backend.identity.route, backend.limits.supports
    if task.strategy.retrieves and not settings["probe"]:
        chosen = [*settings["factors"], *manifest.factors]
        task = dataclasses.replace(
            task, levels=with_best_score(task.prompt, task.levels, chosen, supports)
        )
        if "vector" in supports and not task.switches.by_similarity:
            raise InputError(
                f"--backend {route}: gives embeddings, not text. Use it for a retrieval task, with "
                "score=similarity."
            )
        return task
    if "vector" not in supports:
        if settings["probe"] or not manifest.prompt:
            needs = "--probe" if settings["probe"] else f"The task {task.name}"
            raise InputError(f"{needs} needs embeddings. Use a --backend such as embed:MODEL.")
        return task
    can_probe = manifest.probe or task.answer.has_one_label
    if not (can_probe and (probe := settings["probe"] or manifest.probe)):
        other_fix = ", or pass --probe linear" if can_probe else ""
        raise InputError(
            f"--backend {route}: gives embeddings, not text. Use it for a retrieval "
            f"task{other_fix}."
        )
    if settings["prompt"] or settings["factors"] or settings["strategy"] or settings["draws"]:
        raise InputError(
            f"--backend {route}: is sent no prompt. Leave out --prompt, --set, --strategy and "
            "--draws."
        )
    return for_encoder(task, probe)
