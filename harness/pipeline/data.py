"""Find or download a task's data, and read it into the samples that are asked."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

from msgspec.structs import replace

from ..catalog.conflicts import check_samples
from ..catalog.loading import with_levels
from ..catalog.task import Task
from ..core import (
    TRAIN,
    InputError,
    Notes,
    Sample,
    Warn,
    clean_text,
    counted,
    some_of,
    user_path,
    without_secrets,
)
from ..datasets.classes import with_distinct_names
from ..datasets.dataset import Dataset, Listing, LoadContext, digest_of_samples
from ..datasets.hashes import PhotoHashes
from ..datasets.hints import build_with_hints, with_views
from ..parsing.class_index import ClassIndex
from ..prompting.switches import Switches
from ..storage.info import DataInfo
from ..suites.own_data.photo_table import ANIMAL_PERSONAS
from .experiment import Experiment

T = TypeVar("T")
EarlierSamples = Callable[[Task, str, Experiment], Sequence[Sample]]
"""Is given a task, its data's source and an Experiment, and finds the samples of an earlier run."""
_NEEDS_FACTOR = {"empty": "call the empty frames empty", "several": "give all of a photo's species"}


@dataclass(frozen=True)
class ListedData:
    """A task's data as its loader lists it, before any photo has been read."""

    task: Task
    """The task, with its classes, and with a prompt that asks what this data calls for."""
    listing: Listing
    context: LoadContext
    source: str
    revision: str | None
    """The commit, if the source is a hub."""


@dataclass(frozen=True)
class TaskData(ListedData):
    """A task's data with the samples that are asked."""

    dataset: Dataset
    reader: "DataReader"

    def describe(self) -> DataInfo:
        """Say what run.json keeps of the data, which includes a digest of every sample."""
        content, context = digest_of_samples(self.dataset.samples), self.context
        return DataInfo(
            self.source, self.revision, context.limit, context.seed, content, self.dataset.classes
        )


class DataReader:
    """Reads the data of one command's runs. What several of them need is read only once."""

    def __init__(self) -> None:
        self.hashes = PhotoHashes()
        self._results: dict[str, tuple[Any, Notes]] = {}
        self._warnings = Notes()
        """The warnings of the step that is being read now."""

    def list_items(
        self,
        task: Task,
        experiment: Experiment,
        warnings: Notes,
        *,
        submission: Path | None = None,
        sheet: Path | None = None,
        earlier: EarlierSamples | None = None,
    ) -> ListedData:
        """Find the task's data, and list its items of every split.

        `submission` and `sheet` are files that may lie among the data and are not its labels.
        """
        given = experiment.data.path
        place = given, task.local_data, task.manifest.data
        path, source, revision = self.once(place, warnings, lambda: _find_data(task, given))
        context = replace(
            _load_context(task, experiment, path, lambda message: self._warnings.warn(message)),
            hashes=self.hashes,
            submitted=submission,
            sheet=sheet,
        )
        if earlier and context.limit:
            context = context.keeping(earlier(task, source, experiment))
        listing, left_out = self.once(
            listing_key(task, context),
            warnings,
            lambda: (_list_items(task, context), context.left_out),
        )
        # These are added after the listing, so that runs which differ only in them share it.
        shown = Switches(
            tells_context=task.switches.tells_context,
            examples=task.switches.examples,
            lists_candidates=task.switches.lists_candidates,
        )
        context = replace(context, switches=shown, left_out=left_out)
        task = fit_prompt(task, listing, experiment, warnings.warn).with_classes(listing.classes)
        return ListedData(task, listing, context, source, revision)

    def read_samples(self, listed: ListedData, warnings: Notes) -> TaskData:
        """Choose the items within --limit, hash their photos, and make them samples."""
        task, context = listed.task, listed.context
        key = listing_key(task, context), task.strategy.name, task.manifest.views
        shared = self.once(key, warnings, lambda: _build_dataset(task, context, listed.listing))
        samples = task.strategy.prepare_samples(shared.samples, task.switches)
        check_samples(task, samples)
        dataset = replace(shared, samples=samples, photos=shared.photos.copy())
        return TaskData(
            task, listed.listing, context, listed.source, listed.revision, dataset, self
        )

    def once(self, key: object, warnings: Notes, read: Callable[[], T]) -> T:
        """Call `read` the first time that this key is met. Each run gets the warnings it gave."""
        if (name := repr(key)) not in self._results:
            self._warnings = Notes()
            with self._warnings.taking_input_warnings():
                self._results[name] = read(), self._warnings
        result, its_warnings = self._results[name]
        warnings.extend(warning for warning in its_warnings if warning not in warnings)
        return cast(T, result)


def load_data(task: Task, experiment: Experiment, warnings: Notes) -> TaskData:
    """Read one task's data, for a command that asks no model."""
    reader = DataReader()
    return reader.read_samples(reader.list_items(task, experiment, warnings), warnings)


def require_labels(listed: ListedData) -> ListedData:
    """Refuse data that has no labels to score against."""
    if not listed.listing.report.has_labels:
        raise InputError(
            f"{listed.context.path} has no label that a person has given or checked, so nothing "
            "could be scored. Review some of its photos first."
        )
    return listed


def fit_prompt(task: Task, listing: Listing, experiment: Experiment, warn: Warn) -> Task:
    """Set the prompt's factors to the levels that the data calls for, unless the user set them."""
    settings = experiment.prompt
    wanted = {f: level for f, level in listing.levels.items() if f not in settings.factors}
    if task.levels.get("persona") not in ANIMAL_PERSONAS:  # Any other suits plants and fungi too.
        wanted.pop("persona", None)
    if not wanted:
        return task
    if task.purpose == "ask":
        task = with_levels(task, wanted, may_widen=not settings.template)
    if task.purpose == "embed":  # A probe learns empty photos as it learns any name.
        wanted.pop("empty", None)
    follows_prompt = task.purpose == "ask" and not task.strategy.offers_options
    for factor, level in wanted.items():
        if factor in _NEEDS_FACTOR and not (follows_prompt and task.levels.get(factor) == level):
            warn(
                f"Asked in this way, no answer can {_NEEDS_FACTOR[factor]}, so those will count as "
                "wrong."
            )
    return task


def _find_data(task: Task, given: str | None) -> tuple[Path, str, str | None]:
    """Look where --data says, then where the manifest says, and else download the data.

    Returns its local path, its source, and its commit if that source is a hub.
    """
    wanted = task.manifest.data
    path = task.local_data if given is None else user_path(given)
    if path is not None:
        if not path.exists():
            raise InputError(f"--data: {path} does not exist. Check the path.")
        return path, clean_text(str(path.resolve())), None
    if not wanted.hub:
        raise InputError(f"The task {task.name} has no data of its own. Pass --data PATH.")
    path, revision = download_dataset(wanted.hub, wanted.revision, wanted.files)
    return path, wanted.hub, revision


def _load_context(task: Task, experiment: Experiment, path: Path, warn: Warn) -> LoadContext:
    """What the loader is told. It sees only the parts of the prompt that can change the data."""
    data = experiment.data
    if data.columns and not task.loader.is_for_own_data:
        raise InputError(f"--column is for your own tables, and not {task.name}'s. Leave it out.")
    return LoadContext(
        path,
        warn,
        experiment.storage.cache / "photos",
        {factor: level for factor, level in task.levels.items() if factor in task.loader.factors},
        Switches(tells_context=task.switches.tells_context),
        limit=data.limit,
        seed=data.seed,
        purpose=task.purpose,
        candidates=[one.lineage for one in task.candidates.taxa] if task.candidates else (),
        has_pool=bool(task.extras.examples),
        has_max_cost=experiment.cost.max_cost is not None,
        ranks=task.ranks,
        columns=data.columns,
        download=data.download,
        include_people=data.include_people,
        exact_places=data.exact_places,
    )


def listing_key(task: Task, context: LoadContext) -> object:
    """All that a task's listing depends on."""
    return task.file, task.manifest.data, replace(context, warn=print, left_out={})


def _list_items(task: Task, context: LoadContext) -> Listing:
    path = context.path
    try:
        found = task.loader.load(context, **task.manifest.data.options)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check its permissions.") from None
    listing = found if isinstance(found, Listing) else Listing(found)
    if not listing.items and context.left_out.get("people"):
        raise InputError(
            f"{path}: every photo is marked as people or as private. Pass --include-people."
        )
    if not listing.items:
        raise InputError(
            f"{path}: no photo has a row of labels. Check the names in the table or, if it has "
            "links, pass --download."
        )
    warn = context.warn if task.purpose == "ask" else lambda warning: None
    classes = with_distinct_names(listing.classes, warn)
    if task.purpose == "ask" and (lost := task.answer.unreachable_classes(ClassIndex(classes))):
        warn(
            f"No reply can match {counted(len(lost), 'class', 'classes')}, since even the name "
            f"itself is not read as {task.answer.kind}: {some_of(lost)}. Rename in classes.csv."
        )
    return listing._replace(classes=classes)


def _build_dataset(task: Task, context: LoadContext, listing: Listing) -> Dataset:
    items = listing.items
    if task.purpose != "embed":
        items = [item for item in items if item.split != TRAIN]
    if not items:
        raise InputError(f"{context.path}: every photo is for training. Mark some as test.")
    if task.manifest.views:
        items = with_views(items, task.manifest.views)
    if task.purpose == "score":
        items = [replace(item, photos=()) for item in items]
    dataset = build_with_hints(task.strategy.prepare_items(items, context), context)
    own = items if task.loader.is_for_own_data else ()
    sampling_units = {i.id: unit for i in own if (unit := i.event or i.specimen) != i.cluster}
    return replace(dataset, classes=listing.classes, sampling_units=sampling_units)


def download_dataset(
    repository: str, revision: str | None, files: list[str] | None
) -> tuple[Path, str]:
    """Return the local folder and the commit that it holds."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import httpx2
    from huggingface_hub import snapshot_download

    try:
        folder = snapshot_download(
            repository, repo_type="dataset", revision=revision, allow_patterns=files
        )
    except (OSError, ValueError, RuntimeError, httpx2.HTTPError) as error:
        cause = without_secrets(str(error)).strip().partition("\n")[0].rstrip(".")
        raise InputError(
            f"Could not download the data set {repository}: {cause}. Get a copy from "
            f"https://huggingface.co/datasets/{repository} and pass its folder with --data PATH."
        ) from None
    return Path(folder), Path(folder).name
