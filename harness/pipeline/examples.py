"""Choose few-shot examples from a pool of labelled photos, at random or by similarity."""

import dataclasses
import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
from msgspec.structs import replace

from ..catalog.task import Task
from ..core import (
    InputError,
    Inputs,
    Message,
    Notes,
    Params,
    PhotoRef,
    Reply,
    Request,
    Sample,
    counted,
    user_path,
)
from ..datasets.dataset import Dataset, Listing, LoadContext, build_dataset
from ..datasets.hints import as_example
from ..datasets.labels import names_of
from ..dispatch.cache import Cache
from ..dispatch.sender import Sender
from ..dispatch.spending import Budget
from ..dispatch.store import Store
from ..files.writing import ScratchFolder
from ..images.copies import copies_between
from ..images.library import PhotoLibrary
from ..stats.intervals import Floats
from ..storage.journal import Journal
from ..storage.periods import current_quarter
from ..suites.own_data.photo_table import load_photo_table
from ..suites.own_data.task_choice import task_for_own_data
from .backend import choose_backend
from .data import TaskData, listing_key
from .experiment import Experiment
from .queues import for_other_backend, make_queue


def with_pool_examples(data: TaskData, experiment: Experiment, warnings: Notes) -> TaskData:
    """Give each sample its examples from --examples-from.

    No example shows the sample's own specimen or a copy of its photo, and no two show one specimen.
    """
    dataset, context, count = data.dataset, data.context, data.task.switches.examples
    if not (experiment.prompt.examples_from and count):
        return data
    key = experiment.prompt.examples_from, listing_key(data.task, context)
    pool = data.reader.once(key, warnings, lambda: _load_pool(data.task, experiment, context))
    usable = [sample for sample in pool.samples if _is_usable_example(sample)]
    asked = [sample for sample in dataset.samples if not sample.fault]
    dataset.photos.add(pool.photos.paths())
    excluded = _excluded_specimens(asked, dataset, usable, pool)
    if experiment.prompt.retriever:
        retriever = for_other_backend(experiment, experiment.prompt.retriever)
        retriever = retriever.with_settings({"max_cost": None})  # An encoder needs no price.
        orders = _by_similarity(asked, usable, retriever, dataset.photos, warnings)
    else:
        orders = (
            _random_order(len(usable), f"{experiment.data.seed} {sample.id}") for sample in asked
        )
    examples = [as_example(sample, context) for sample in usable]
    chosen = {}
    for sample, order in zip(asked, orders, strict=True):
        taken = set(excluded[dataset.specimens[sample.id]])
        fresh = (index for index in order if _is_new(pool.specimens[usable[index].id], taken))
        if len(picked := list(islice(fresh, count))) < count:
            raise InputError(
                f"--examples-from: {sample.id} needs {count} examples, and the pool has only "
                f"{counted(len(picked), 'other labelled specimen')}. Add some, or --set examples=2."
            )
        chosen[sample.id] = tuple(
            examples[index] for index in reversed(picked)
        )  # The nearest last.
    samples = [
        replace(s, inputs=replace(s.inputs, examples=chosen.get(s.id, ()))) for s in dataset.samples
    ]
    return dataclasses.replace(data, dataset=replace(dataset, samples=samples))


def _is_usable_example(sample: Sample) -> bool:
    """True for a readable photo of one named organism."""
    has_one_organism = not any(isinstance(label, list) for label in sample.target.values())
    return (
        has_one_organism
        and not sample.fault
        and set(names_of(sample.target).values()) != {"Unknown"}
    )


def _load_pool(task: Task, experiment: Experiment, context: LoadContext) -> Dataset:
    """Read the pool, which is a table of photos or is laid out like the task's own data."""
    if not (path := user_path(experiment.prompt.examples_from or "")).exists():
        raise InputError(f"--examples-from: {path} does not exist. Check the path.")
    context = replace(context, path=path, limit=None, left_out={})
    if task_for_own_data(path, context.columns, context.photo_cache) == "own-taxa":
        return build_dataset(load_photo_table(context).items, context)
    found = task.loader.load(context, **task.manifest.data.options)
    return build_dataset(found.items if isinstance(found, Listing) else found, context)


def _excluded_specimens(
    asked: Sequence[Sample], dataset: Dataset, usable: Sequence[Sample], pool: Dataset
) -> dict[str, set[str]]:
    """For each tested specimen, find the pool's specimens that share its id or a photo."""
    owners: defaultdict[PhotoRef, set[str]] = defaultdict(set)
    for sample in usable:
        for image in sample.inputs.images:
            owners[image].add(pool.specimens[sample.id])
    tested = [replace(image, edits=()) for sample in asked for image in sample.inputs.images]
    copies = copies_between(tested, list(owners), dataset.photos)
    excluded = {name: {name} for name in dataset.specimens.values()}
    for sample in asked:
        same_photos = (
            photo for i in sample.inputs.images for photo in copies[replace(i, edits=())]
        )
        excluded[dataset.specimens[sample.id]].update(*(owners[photo] for photo in same_photos))
    return excluded


def _is_new(specimen: str, taken: set[str]) -> bool:
    """Add a specimen to `taken`, and return whether it was absent before."""
    is_new = specimen not in taken
    taken.add(specimen)
    return is_new


def _random_order(size: int, seed: str) -> list[int]:
    rng = random.Random(seed)
    return np.argsort([rng.random() for _ in range(size)]).tolist()  # type: ignore[no-any-return]


def _by_similarity(
    asked: Sequence[Sample],
    usable: Sequence[Sample],
    retriever: Experiment,
    photos: PhotoLibrary,
    warnings: Notes,
) -> Iterable[list[int]]:
    """For each tested sample, order the pool's samples from the most to the least similar."""
    images = [sample.inputs.images[0] for sample in (*asked, *usable)]
    vectors = _unit_vectors(_embed(images, retriever, photos, warnings))
    # Rounded so that equal embeddings tie, whatever the order of the arithmetic.
    cosines = ((vectors[len(asked) :] @ vector).round(6) for vector in vectors[: len(asked)])
    return (np.argsort(-row, kind="stable").tolist() for row in cosines)


def _embed(
    images: Sequence[PhotoRef], retriever: Experiment, photos: PhotoLibrary, warnings: Notes
) -> list[Reply | None]:
    """Get each photo's embedding from the cache, or else from the retriever's encoder."""
    encoder = choose_backend(retriever, warnings.warn)
    if "vector" not in encoder.limits.supports:
        raise InputError("--retriever: give an encoder, such as embed:facebook/dinov2-small.")
    scratch, params = ScratchFolder(), Params(max_tokens=1, vector=True)
    requests = [Request((Message("user", (image,)),), params) for image in images]
    journal = Journal(scratch.path / "journal.jsonl")
    period = None if encoder.limits.pinned else current_quarter()
    with Cache(retriever.storage.cache) as cache, journal.writing(0), Sender() as sender:
        store = Store(journal, cache, encoder, period)
        missing = {store.key_of(one): one for one in requests if not store.find(one)}
        if missing:
            queue = make_queue(retriever, encoder, params, store, photos, Budget(None))
            samples = [Sample(key, Inputs(()), {}, "", key) for key in missing]
            queue.fill(samples, {key: {key: request} for key, request in missing.items()})
            sender.open(queue)
            if sender.send([queue], lambda: None):
                raise KeyboardInterrupt
            if queue.stop_reason:
                raise InputError(f"--retriever: {queue.stop_reason}")
        return [store.find(request) for request in requests]


def _unit_vectors(replies: Sequence[Reply | None]) -> Floats:
    """Normalise embeddings. A missing one becomes zero, and so is similar to nothing."""
    found = [np.frombuffer(r.vector, "<f4") if r and r.vector else None for r in replies]
    if not (width := max((len(vector) for vector in found if vector is not None), default=0)):
        raise InputError("--retriever: no photo could be embedded. Check the encoder.")
    vectors = np.array([np.zeros(width) if vector is None else vector for vector in found], float)
    units: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
    return units
