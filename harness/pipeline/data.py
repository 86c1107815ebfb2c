"""Find or download a task's data, and load it as the samples that are asked."""

import os
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ..catalog.choosing import with_levels
from ..catalog.conflicts import check_samples
from ..catalog.task import Task
from ..core import (
    TRAIN,
    InputError,
    Warn,
    clean_text,
    counted,
    digest,
    digest_of_list,
    some_of,
    user_path,
    without_secrets,
)
from ..datasets.classes import with_distinct_names
from ..datasets.dataset import Dataset, Listing, LoadContext
from ..datasets.hints import build_with_hints, with_views
from ..parsing.class_index import ClassIndex
from ..settings import Settings, data_path
from ..storage.info import DataInfo
from ..suites.own_data.choosing import own_task

_UNASKABLE = {"empty": "call the empty frames empty", "several": "give all of a photo's species"}


class FoundData(NamedTuple):
    """Where a task's data lies, ready for its loader."""

    context: LoadContext
    source: str
    revision: str | None
    """The commit, if the source is a hub."""


def task_for(task: str | Path | None, settings: Settings) -> str:
    """The task that was named, or else the built-in one that suits a user's own data."""
    if task:
        return str(task)
    if not (data := data_path(settings)):
        raise InputError("Give --task (see `harness tasks`), or --data with your own photos.")
    suiting = own_task(user_path(data), settings["columns"], _photo_cache(settings))
    return "own-taxa" if settings["ranks"] else suiting


def _photo_cache(settings: Settings) -> Path:
    return user_path(settings["cache"]) / "photos"


def find_data(task: Task, settings: Settings, warn: Warn) -> FoundData:
    """Look where --data says, then where the manifest does, and else download."""
    wanted = task.manifest.data
    given = data_path(settings)
    path = task.local_data if given is None else user_path(given)
    if path is not None:
        source, revision = clean_text(str(path.resolve())), None
    elif wanted.hub:
        source = wanted.hub
        path, revision = download_dataset(wanted.hub, wanted.revision, wanted.files)
    else:
        raise InputError(f"The task {task.name} has no data of its own. Pass --data PATH.")
    if not path.exists():
        raise InputError(f"--data: {path} does not exist. Check the path.")
    if settings["columns"] and not task.loader.is_for_own_data:
        raise InputError(f"--column is for your own tables, and not {task.name}'s. Leave it out.")
    context = LoadContext(
        path,
        warn,
        _photo_cache(settings),
        task.levels,
        task.switches,
        limit=settings["limit"],
        seed=settings["seed"],
        purpose=task.purpose,
        candidates=[one.lineage for one in task.candidates.taxa] if task.candidates else (),
        has_pool=bool(task.aids.examples),
        has_cap=settings["max_cost"] is not None,
        ranks=task.ranks,
        columns=settings["columns"],
        download=settings["download"],
        include_people=settings["include_people"],
        exact_places=settings["exact_places"],
    )
    return FoundData(context, source, revision)


def list_items(task: Task, context: LoadContext) -> Listing:
    """All that the task's loader lists, of every split."""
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
    if task.purpose == "ask" and (lost := task.answer.out_of_reach(ClassIndex(classes))):
        warn(
            f"No reply can match {counted(len(lost), 'class', 'classes')}, since even the name "
            f"itself is not read as {task.answer.kind}: {some_of(lost)}. Rename in classes.csv."
        )
    return listing._replace(classes=classes)


def require_labels(listing: Listing, path: Path) -> Listing:
    """The listing, if a run could be scored against it."""
    if not listing.account.has_labels:
        raise InputError(
            f"{path} has no label that a person has given or checked, so nothing could be scored. "
            "Review some of its photos first."
        )
    return listing


def fitted_to(listing: Listing, task: Task, settings: Settings, warn: Warn) -> Task:
    """The task with a prompt that asks what its data calls for. What the user has chosen stays."""
    wanted = {f: level for f, level in listing.levels.items() if f not in settings["factors"]}
    if not wanted:
        return task
    if task.purpose == "ask":
        task = with_levels(task, wanted, may_widen=not settings["prompt"])
    if task.purpose == "embed":  # A probe learns empty frames as it does any name.
        wanted.pop("empty", None)
    can_follow = task.purpose == "ask" and not task.strategy.offers_options
    lacking = [f for f in wanted if not can_follow or task.levels.get(f) != wanted[f]]
    for factor in (factor for factor in lacking if factor in _UNASKABLE):
        warn(
            f"Asked in this way, no answer can {_UNASKABLE[factor]}, so those will count as wrong."
        )
    return task


def load_samples(task: Task, context: LoadContext, listing: Listing | None = None) -> Dataset:
    """The samples that the task asks about, from a listing that is at hand or else a new one."""
    items, classes, *_ = listing or list_items(task, context)
    if task.purpose != "embed":
        items = [item for item in items if item.split != TRAIN]
    if not items:
        raise InputError(f"{context.path}: every photo is for training. Mark some as test.")
    if task.manifest.views:
        items = with_views(items, task.manifest.views)
    if task.purpose == "score":
        items = [replace(item, photos=()) for item in items]
    dataset = build_with_hints(task.strategy.prepare_items(items, context), context)
    samples = task.strategy.prepare_samples(dataset.samples, task.switches)
    check_samples(task, samples)
    own = items if task.loader.is_for_own_data else ()
    occasions = {i.id: unit for i in own if (unit := i.event or i.specimen) != i.cluster}
    return replace(dataset, samples=samples, classes=classes, occasions=occasions)


def describe_data(dataset: Dataset, found: FoundData) -> DataInfo:
    """What run.json says of the data, with a digest of every sample."""
    # A fault's wording may differ from one attempt to the next.
    samples = (replace(s, fault="") if s.fault else s for s in dataset.samples)
    content = digest_of_list(map(digest, samples))
    context, source, revision = found
    return DataInfo(source, revision, context.limit, context.seed, content, dataset.classes)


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
