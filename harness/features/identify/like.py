"""Ask about new photos exactly as a stored run asked about its own, or refuse."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from msgspec.structs import replace

from ...backends.backend import Backend
from ...catalog.task import Task
from ...core import TRAIN, InputError, Sample, Warn, some_of
from ...datasets.dataset import Dataset
from ...pipeline.backend import choose_backend
from ...pipeline.data import DataReader
from ...pipeline.examples import with_pool_examples
from ...pipeline.experiment import Experiment, Model, experiment_for
from ...pipeline.extras import LoadedExtras
from ...pipeline.load import collecting_warnings, make_job
from ...runs.documents import as_document
from ...runs.resolver_choice import NONE, checklist_file, has_taxonomy_none, remembered_checklist
from ...runs.run import Run
from ...settings import FLAGS, Settings, flag_of
from ...tools import checklist
from ...tools.zoom import ZOOM
from .unlabelled import NewPhotos, for_unlabelled, list_new_photos

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_ALLOWED_WITH_LIKE = (
    *("data", "columns", "include_people", "exact_places", "limit", "seed", "period"),
    *("strategy", "tool", "candidates", "examples_from", "retriever"),
    *("base_url", "options", "abandon_batches"),
)
"""The settings that bear on what is asked, but that a stored run cannot supply by itself."""
_FLAG_OF_EXTRA = {
    "tools": "--tool",
    "strategy": "--strategy",
    "examples": "--examples-from and --retriever",
}


def experiment_like(like: Run, model: Model | None, settings: Settings) -> Experiment:
    """Make the Experiment that asks as a stored run did, as far as settings can say that.

    The run may be somebody else's, so no key is sent to another machine only because it says so.
    """
    if like.spec.is_imported:
        raise InputError(f"--like: {like.shown_name} asked no model itself. Give a run that did.")
    _refuse_changes(like, settings)
    spec, model, tools = like.spec, model or _model_of(like), list(settings["tool"])
    endpoint = spec.backend.get("endpoint") or ""
    is_here = urlsplit(endpoint).hostname in _THIS_MACHINE
    if spec.backend["route"] == "vllm" and endpoint and not (is_here or settings["base_url"]):
        raise InputError(
            f"--like: {like.shown_name} asked {endpoint}. Pass its address as --base-url."
        )
    built_in = [name for name in (ZOOM.name, checklist.NAME) if name in like.task.extras.tools]
    taxonomy = settings["taxonomy"] or remembered_checklist(like.folder)
    if not taxonomy and has_taxonomy_none(like.folder):
        taxonomy = NONE
    fixes_spelling = like.checklist and like.checklist.fix_spelling and checklist_file(taxonomy)
    known = {
        "base_url": settings["base_url"] or (endpoint if is_here else None),
        "resolution": spec.backend["images"].get("long_side"),
        "temperature": spec.params.temperature,
        "ask_again": spec.asked_again,
        "fix_spelling": settings["fix_spelling"] or bool(fixes_spelling),
        "taxonomy": taxonomy,
        "tool": tools + [name for name in built_in if name not in tools],
    }
    return experiment_for(model, like.task.name, {**settings, **known})


def load_like(like: Run, experiment: Experiment, sheet: Path) -> NewPhotos:
    """Load new photos with the stored run's own task, prompt and parameters."""
    with collecting_warnings() as warnings:
        extras = LoadedExtras(experiment, warnings.warn)
        task = for_unlabelled(like.task)
        backend = _same_backend(like, experiment, warnings.warn)
        _require_same_extras(like, extras, experiment)
        reader = DataReader()
        listed = list_new_photos(reader, task, experiment, warnings, sheet)
        # The examples and candidates come from the stored run, and not from these photos.
        switches = dataclasses.replace(listed.context.switches, examples=0, lists_candidates=False)
        listed = dataclasses.replace(listed, context=replace(listed.context, switches=switches))
        data = reader.read_samples(listed, warnings)
        data = dataclasses.replace(data, dataset=_with_labelled_parts(like, task, data.dataset))
        data = with_pool_examples(data, experiment, warnings)
        job = make_job(experiment, backend, extras, data, like.spec.params, warnings)
    if like.checklist and not experiment.scoring.taxonomy:
        warnings.warn(
            f"{like.shown_name} was scored against {like.checklist.source}, which cannot be "
            "found, so only the names that it met are resolved. Pass the file as --taxonomy."
        )
    job = dataclasses.replace(
        job, second_try_max_tokens=like.info.second_try_max_tokens, resolves_names_like=like.folder
    )
    return NewPhotos(job, listed.listing)


def _same_backend(like: Run, experiment: Experiment, warn: Warn) -> Backend:
    theirs, backend = like.spec.backend, choose_backend(experiment, warn)
    # run.json keeps how the photos were sized, but not whether --originals did that.
    if as_document(backend.identity, dict)["images"] != theirs["images"]:
        backend = choose_backend(experiment.with_settings({"originals": True}), warn)
    ours = as_document(backend.identity, dict)
    if fix := _fix_for(ours, theirs):
        raise _unlike(like, fix)
    if ours.get("endpoint") != (endpoint := theirs.get("endpoint")):
        if not experiment.connection.base_urls:
            raise _unlike(like, f"It asked {endpoint}. Pass that as --base-url.")
        warn(f"{like.shown_name} asked {endpoint}. Is the same model served here?")
    return backend


def _require_same_extras(like: Run, extras: LoadedExtras, experiment: Experiment) -> None:
    ours, theirs = extras.as_stored(), like.task.extras
    for extra, flag in _FLAG_OF_EXTRA.items():
        if getattr(ours, extra) != getattr(theirs, extra):
            raise _unlike(like, f"Pass the {flag} that it had, with their code unchanged.")
    chosen, strategy = experiment.prompt.strategy, like.task.manifest.strategy
    if chosen and not ours.strategy and chosen != strategy:
        raise _unlike(like, f"Its strategy was {strategy}. Leave out --strategy.")
    if ours.candidates not in (None, theirs.candidates):
        raise _unlike(like, "It had other --candidates. Leave them out.")


def _with_labelled_parts(like: Run, task: Task, dataset: Dataset) -> Dataset:
    """Add what the stored run took from its labels: examples, candidates and training samples."""
    theirs = next(sample for sample in like.samples if sample.is_tested).inputs
    examples = () if task.extras.examples else theirs.examples
    listed = {key: names for key, names in theirs.fields.items() if key == "candidate_species"}
    samples = [
        replace(s, inputs=replace(s.inputs, fields=s.inputs.fields | listed, examples=examples))
        for s in dataset.samples
    ]
    training = _training_samples(like) if task.purpose == "embed" else []
    shown = [one.images for one in examples] + [one.inputs.images for one in training]
    hashes = {image.sha256 for images in shown for image in images}
    paths = {sha: path for sha, path in like.folder.read_photo_paths().items() if sha in hashes}
    if gone := [path for path in paths.values() if not path.is_file()]:
        raise _unlike(like, f"It learnt from {some_of(gone, 2)}. Put those photos back.")
    dataset.photos.add(paths)
    return replace(dataset, samples=samples + training)


def _training_samples(like: Run) -> list[Sample]:
    """The run's training split or, if its probe used folds, every sample that is not novel."""
    usable = [s for s in like.samples if not (s.variant or s.fault or s.split == "novel")]
    return [
        replace(
            s, id=f"{TRAIN}:{s.id}", split=TRAIN, tags={"specimen": f"{TRAIN}:{s.tags['specimen']}"}
        )
        for s in [sample for sample in usable if sample.split == TRAIN] or usable
    ]


def _unlike(like: Run, fix: str) -> InputError:
    return InputError(f"--like: this would not ask as {like.shown_name} did. {fix}")


def _refuse_changes(like: Run, settings: Settings) -> None:
    given: Mapping[str, Any] = settings
    changed = {
        name
        for name, flag in FLAGS.items()
        if flag.role == "asks" and name not in _ALLOWED_WITH_LIKE and given[name] != flag.default
    }
    if settings["factors"].items() <= like.task.levels.items():
        changed.discard("factors")
    if changed:
        flags = some_of(sorted(map(flag_of, changed)))
        raise InputError(f"--like asks exactly as that run did. Leave out {flags}.")


def _model_of(like: Run) -> str:
    """Name the run's backend. Code that the run names is run only from the working folder."""
    backend = like.spec.backend
    if backend["route"] != "python":
        return like.spec.model
    file = backend.get("settings", {}).get("file")
    if not (file and Path(file).resolve().is_relative_to(Path.cwd().resolve())):
        raise InputError(
            f"--like: {like.shown_name} asked your own function. Give it again as --backend."
        )
    return f"python:{file}:{backend['model'].rpartition(':')[2]}"


def _fix_for(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> str | None:
    """Say how to make two backends' identities equal, addresses aside. None if they are."""
    if (ours["route"], ours["model"]) != (theirs["route"], theirs["model"]):
        return f"It asked {theirs['route']}:{theirs['model']}. Leave out --backend."
    now, then = ours.get("settings", {}), theirs.get("settings", {})
    changed = [key for key in {**now, **then} if key != "file" and now.get(key) != then.get(key)]
    if "code" in changed:
        return "The function has changed since. Run `harness eval` again."
    if changed:
        had = ", ".join(f"{key}={then.get(key, 'unset')}" for key in changed)
        return f"It had {had}. Pass the same --option."
    if ours["images"] != theirs["images"]:
        return "It sized photos otherwise. Pass the same --option, or run `harness eval` again."
    return None
