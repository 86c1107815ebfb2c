"""Ask about new photos exactly as a stored run asked about its own, or refuse."""

import dataclasses
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, cast
from urllib.parse import urlsplit

from msgspec.structs import replace

from ...backends.backend import Backend
from ...catalog.task import Task
from ...checklists.gbif import NameService
from ...core import TRAIN, InputError, Params, Sample, some_of
from ...datasets.dataset import Dataset, Listing, LoadContext
from ...pipeline.load import Model, choose_backend
from ...runs.documents import as_document
from ...runs.resolver_choice import (
    NONE,
    AnyResolver,
    checklist_file,
    has_taxonomy_none,
    opened_resolver,
    remembered_checklist,
)
from ...runs.run import Run
from ...settings import FLAGS, Settings, flag_of
from ...tools import checklist
from ...tools.zoom import ZOOM
from .unlabelled import UnlabelledRun, for_unlabelled

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_FLAG_OF_AID = {
    "tools": "--tool",
    "strategy": "--strategy",
    "examples": "--examples-from and --retriever",
}


class RunAlike(UnlabelledRun):
    """A run with the task, prompt, model and parameters of another."""

    def __init__(self, like: Run, model: Model | None, settings: Settings, sheet: Path) -> None:
        if like.spec.is_imported:
            raise InputError(
                f"--like: {like.shown_name} asked no model itself. Give a run that did."
            )
        _refuse_changes(like, settings)
        self._like = like
        super().__init__(
            model or _model_of(like), like.task.name, _as_it_had(like, settings), sheet
        )
        if like.checklist and not self.settings["taxonomy"]:
            self.notes.warn(
                f"{like.shown_name} was scored against {like.checklist.source}, which cannot be "
                "found, so only the names that it met are resolved. Pass the file as --taxonomy."
            )

    def opened_resolver(
        self, service: NameService | None
    ) -> AbstractContextManager[AnyResolver | None]:
        taxonomy, fix_spelling = self.settings["taxonomy"], self.settings["fix_spelling"]
        like = self._like.folder
        return opened_resolver(self.task, like, taxonomy, fix_spelling, self.cache, service)

    @property
    def higher_cap(self) -> int | None:
        return self._like.info.higher_cap

    def _load_task(self, name: str) -> Task:
        return for_unlabelled(self._like.task)

    def _choose_backend(self) -> Backend:
        """run.json keeps how photos were sized, and not whether --originals did that."""
        theirs, backend = self._like.spec.backend, super()._choose_backend()
        if as_document(backend.identity, dict)["images"] != theirs["images"]:
            backend = choose_backend(
                self.model, {**self.settings, "originals": True}, self.notes.warn
            )
        ours = as_document(backend.identity, dict)
        if fix := _fix_for(ours, theirs):
            raise self._unlike(fix)
        if ours.get("endpoint") != (endpoint := theirs.get("endpoint")):
            if not self.settings["base_url"]:
                raise self._unlike(f"It asked {endpoint}. Pass that as --base-url.")
            self.notes.warn(
                f"{self._like.shown_name} asked {endpoint}. Is the same model served here?"
            )
        return backend

    def _with_aids(self, task: Task) -> Task:
        ours = self.aids.as_stored()
        for aid, flag in _FLAG_OF_AID.items():
            if getattr(ours, aid) != getattr(task.aids, aid):
                raise self._unlike(f"Pass the {flag} that it had, with their code unchanged.")
        chosen = self.settings["strategy"]
        if chosen and not ours.strategy and chosen != task.manifest.strategy:
            raise self._unlike(f"Its strategy was {task.manifest.strategy}. Leave out --strategy.")
        if ours.candidates not in (None, task.aids.candidates):
            raise self._unlike("It had other --candidates. Leave them out.")
        return task

    def _choose_params(self, task: Task) -> Params:
        return self._like.spec.params

    def _load_samples(self, task: Task, context: LoadContext, listing: Listing) -> Dataset:
        """What the run took from its labels comes from it: examples, candidates and training."""
        unhinted = dataclasses.replace(context.switches, examples=0, lists_candidates=False)
        dataset = super()._load_samples(task, replace(context, switches=unhinted), listing)
        theirs = next(sample for sample in self._like.samples if sample.is_tested).inputs
        examples = () if task.aids.examples else theirs.examples
        listed = {key: names for key, names in theirs.fields.items() if key == "candidate_species"}
        samples = [
            replace(s, inputs=replace(s.inputs, fields=s.inputs.fields | listed, examples=examples))
            for s in dataset.samples
        ]
        training = self._training() if task.purpose == "embed" else []
        shown = [one.images for one in examples] + [one.inputs.images for one in training]
        dataset.photos.add(self._photos({image.sha256 for images in shown for image in images}))
        return replace(dataset, samples=samples + training)

    def _training(self) -> list[Sample]:
        """Its training split or, if it had folds, all that is not novel."""
        usable = [s for s in self._like.samples if not (s.variant or s.fault or s.split == "novel")]
        return [
            replace(
                s,
                id=f"{TRAIN}:{s.id}",
                split=TRAIN,
                tags={"specimen": f"{TRAIN}:{s.tags['specimen']}"},
            )
            for s in [sample for sample in usable if sample.split == TRAIN] or usable
        ]

    def _photos(self, hashes: set[str]) -> dict[str, Path]:
        paths = {
            sha: path for sha, path in self._like.folder.read_photo_paths().items() if sha in hashes
        }
        if gone := [path for path in paths.values() if not path.is_file()]:
            raise self._unlike(f"It learnt from {some_of(gone, 2)}. Put those photos back.")
        return paths

    def _unlike(self, fix: str) -> InputError:
        return InputError(f"--like: this would not ask as {self._like.shown_name} did. {fix}")


def _refuse_changes(like: Run, settings: Settings) -> None:
    given: Mapping[str, Any] = settings
    changed = {
        name
        for name, flag in FLAGS.items()
        if flag.role == "asks" and not flag.with_like and given[name] != flag.default
    }
    if settings["factors"].items() <= like.task.levels.items():
        changed.discard("factors")
    if changed:
        flags = some_of(sorted(map(flag_of, changed)))
        raise InputError(f"--like asks exactly as that run did. Leave out {flags}.")


def _model_of(like: Run) -> str:
    """A run may be somebody else's, so code that it names is run only from the working folder."""
    backend = like.spec.backend
    if backend["route"] != "python":
        return like.spec.model
    file = backend.get("settings", {}).get("file")
    if not (file and Path(file).resolve().is_relative_to(Path.cwd().resolve())):
        raise InputError(
            f"--like: {like.shown_name} asked your own function. Give it again as --backend."
        )
    return f"python:{file}:{backend['model'].rpartition(':')[2]}"


def _as_it_had(like: Run, settings: Settings) -> Settings:
    """The settings that choose a backend. No key goes to another machine on a run's word."""
    spec, tools = like.spec, list(settings["tool"])
    endpoint = spec.backend.get("endpoint") or ""
    is_here = urlsplit(endpoint).hostname in _THIS_MACHINE
    if spec.backend["route"] == "vllm" and endpoint and not (is_here or settings["base_url"]):
        raise InputError(
            f"--like: {like.shown_name} asked {endpoint}. Pass its address as --base-url."
        )
    built_in = [name for name in (ZOOM.name, checklist.NAME) if name in like.task.aids.tools]
    taxonomy = settings["taxonomy"] or remembered_checklist(like.folder)
    if not taxonomy and has_taxonomy_none(like.folder):
        taxonomy = NONE
    mended = like.checklist and like.checklist.fix_spelling and checklist_file(taxonomy)
    known = {
        "base_url": settings["base_url"] or (endpoint if is_here else None),
        "resolution": spec.backend["images"].get("long_side"),
        "temperature": spec.params.temperature,
        "ask_again": spec.asked_again,
        "fix_spelling": settings["fix_spelling"] or bool(mended),
        "taxonomy": taxonomy,
        "tool": tools + [name for name in built_in if name not in tools],
    }
    return cast(Settings, {**settings, **known})


def _fix_for(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> str | None:
    """What would make two identities the same, but for their addresses. None if they are."""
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
