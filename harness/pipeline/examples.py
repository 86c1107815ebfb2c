"""Examples from a pool of other labelled photos: random ones, or each photo's nearest."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

import numpy as np
from msgspec.structs import replace

from ..backends.backend import Backend
from ..catalog.task import Task
from ..core import InputError, Message, Params, PhotoRef, Request, Sample, counted, user_path
from ..datasets.dataset import Dataset, Listing, LoadContext, build_dataset
from ..datasets.hints import as_example
from ..datasets.labels import names_of
from ..dispatch.cache import Cache
from ..dispatch.spending import Budget
from ..files.writing import ScratchFolder
from ..images.copies import copies_between
from ..images.library import PhotoLibrary
from ..settings import Settings
from ..stats.intervals import Floats
from ..storage.journal import Journal
from ..storage.periods import current_quarter
from ..suites.own_data.choosing import own_task
from ..suites.own_data.photo_table import load_photo_table
from .experiment import read_settings
from .lanes import Lane


def with_pool_examples(
    dataset: Dataset,
    task: Task,
    settings: Settings,
    context: LoadContext,
    backend_of: Callable[[str], Backend],
) -> Dataset:
    """The data set with examples for each sample, none of its own specimen or picture."""
    if not (count := task.switches.examples):
        return dataset
    pool = _load_pool(task, settings, context)
    shown = [sample for sample in pool.samples if _can_be_shown(sample)]
    asked = [sample for sample in dataset.samples if not sample.fault]
    dataset.photos.add(pool.photos.paths())
    barred = _barred(asked, dataset, shown, pool)
    if settings["retriever"]:
        orders = _by_likeness(
            asked, shown, backend_of(settings["retriever"]), dataset.photos, settings
        )
    else:
        orders = (_at_random(len(shown), f"{settings['seed']} {sample.id}") for sample in asked)
    examples = [as_example(sample, context) for sample in shown]
    chosen = {}
    for sample, order in zip(asked, orders, strict=True):
        taken = set(barred[dataset.specimens[sample.id]])
        fresh = (at for at in order if _is_new(pool.specimens[shown[at].id], taken))
        if len(picked := list(islice(fresh, count))) < count:
            raise InputError(
                f"--examples-from: {sample.id} needs {count} examples, and the pool has only "
                f"{counted(len(picked), 'other labelled specimen')}. Add some, or --set examples=2."
            )
        chosen[sample.id] = tuple(examples[at] for at in reversed(picked))  # The nearest last.
    samples = [
        replace(s, inputs=replace(s.inputs, examples=chosen.get(s.id, ()))) for s in dataset.samples
    ]
    return replace(dataset, samples=samples)


def _can_be_shown(sample: Sample) -> bool:
    """Whether it is a readable photo of one named organism."""
    is_of_one = not any(isinstance(label, list) for label in sample.target.values())
    return is_of_one and not sample.fault and set(names_of(sample.target).values()) != {"Unknown"}


def _load_pool(task: Task, settings: Settings, context: LoadContext) -> Dataset:
    """A table of photos, or data that is laid out as the task's own."""
    if not (path := user_path(settings["examples_from"] or "")).exists():
        raise InputError(f"--examples-from: {path} does not exist. Check the path.")
    context = replace(context, path=path, limit=None, left_out={})
    if own_task(path, context.columns, context.photo_cache) == "own-taxa":
        return build_dataset(load_photo_table(context).items, context)
    found = task.loader.load(context, **task.manifest.data.options)
    return build_dataset(found.items if isinstance(found, Listing) else found, context)


def _barred(
    asked: Sequence[Sample], dataset: Dataset, shown: Sequence[Sample], pool: Dataset
) -> dict[str, set[str]]:
    """For each tested specimen: the pool's that have its name, or a copy of one of its pictures."""
    owners: defaultdict[PhotoRef, set[str]] = defaultdict(set)
    for sample in shown:
        for image in sample.inputs.images:
            owners[image].add(pool.specimens[sample.id])
    tested = [replace(image, edits=()) for sample in asked for image in sample.inputs.images]
    copies = copies_between(tested, list(owners), dataset.photos)
    barred = {name: {name} for name in dataset.specimens.values()}
    for sample in asked:
        twins = (twin for i in sample.inputs.images for twin in copies[replace(i, edits=())])
        barred[dataset.specimens[sample.id]].update(*(owners[twin] for twin in twins))
    return barred


def _is_new(specimen: str, taken: set[str]) -> bool:
    """Whether it is not among those taken, which it then joins."""
    is_new = specimen not in taken
    taken.add(specimen)
    return is_new


def _at_random(size: int, seed: str) -> list[int]:
    rng = random.Random(seed)
    return np.argsort([rng.random() for _ in range(size)]).tolist()  # type: ignore[no-any-return]


def _by_likeness(
    asked: Sequence[Sample],
    shown: Sequence[Sample],
    encoder: Backend,
    photos: PhotoLibrary,
    settings: Settings,
) -> Iterable[list[int]]:
    vectors = _embedded([s.inputs.images[0] for s in (*asked, *shown)], encoder, photos, settings)
    # Rounded so that equal embeddings tie, whatever the order of the arithmetic.
    cosines = ((vectors[len(asked) :] @ vector).round(6) for vector in vectors[: len(asked)])
    return (np.argsort(-row, kind="stable").tolist() for row in cosines)


def _embedded(
    images: Sequence[PhotoRef], encoder: Backend, photos: PhotoLibrary, settings: Settings
) -> Floats:
    """Unit vectors, through the cache. One that cannot be had is zero, and so is near nothing."""
    if "vector" not in encoder.limits.supports:
        raise InputError("--retriever: give an encoder, such as embed:facebook/dinov2-small.")
    scratch, params = ScratchFolder(), Params(max_tokens=1, vector=True)
    requests = [Request((Message("user", (image,)),), params) for image in images]
    journal = Journal(scratch.path / "journal.jsonl")
    with Cache(user_path(settings["cache"])) as cache, journal.writing(0):
        lane = Lane(encoder, read_settings({}), current_quarter(), photos, journal, cache)
        if missing := {lane.key_of(one): one for one in requests if not lane.recall(one)}:
            job, interrupted = lane.fetch(missing, Budget(None))
            if interrupted:
                raise KeyboardInterrupt
            if job.stop_reason:
                raise InputError(f"--retriever: {job.stop_reason}")
        replies = [lane.recall(request) for request in requests]
    found = [np.frombuffer(r.vector, "<f4") if r and r.vector else None for r in replies]
    if not (width := max((len(vector) for vector in found if vector is not None), default=0)):
        raise InputError("--retriever: no photo could be embedded. Check the encoder.")
    vectors = np.array([np.zeros(width) if vector is None else vector for vector in found], float)
    units: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
    return units
