"""From what a loader lists to the Samples that are asked."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from msgspec import Struct

from ..core import Image, Inputs, PhotoSource, Sample, digest
from .photos import PhotoError, Photos, read_photo


class Item(Struct, frozen=True):
    """A sample as its loader lists it, before any photo has been read."""

    id: str
    photos: tuple[PhotoSource, ...]
    target: dict[str, Any]
    split: str
    specimen: str
    """`--limit` keeps or drops the items of one specimen together."""
    cluster: str
    fields: dict[str, Any] = {}
    tags: dict[str, Any] = {}


Loader = Callable[..., Sequence[Item]]
"""Called with the data's path, a function that takes warnings, and the manifest's options."""


class Dataset(Struct, frozen=True):
    samples: list[Sample]
    photos: Photos


def build_dataset(items: Sequence[Item], limit: int | None, seed: int) -> Dataset:
    if limit is not None:
        items = _subset(items, limit, seed)
    # Content is hashed on every run: sizes and times do not reveal every replaced file.
    sources = list(dict.fromkeys(source for item in items for source in item.photos))
    threads = min(8, os.cpu_count() or 1)
    shares = [sources[start::threads] for start in range(threads)]
    found: dict[PhotoSource, Image | PhotoError] = {}
    with ThreadPoolExecutor(threads) as pool:
        for share in pool.map(_identify, shares):
            found |= share
    readable = {image: source for source, image in found.items() if isinstance(image, Image)}
    samples = [_sample(item, [found[source] for source in item.photos]) for item in items]
    return Dataset(samples, Photos(readable))


def _identify(sources: list[PhotoSource]) -> dict[PhotoSource, Image | PhotoError]:
    found: dict[PhotoSource, Image | PhotoError] = {}
    for source in sources:
        try:
            found[source] = Image(hashlib.sha256(read_photo(source)).hexdigest())
        except PhotoError as error:
            found[source] = error
    return found


def _sample(item: Item, found: list[Image | PhotoError]) -> Sample:
    images = tuple(image for image in found if isinstance(image, Image))
    fault = next((str(error) for error in found if isinstance(error, PhotoError)), None)
    inputs = Inputs(images, item.fields)
    return Sample(item.id, inputs, item.target, item.split, item.cluster, item.tags, fault)


def _subset(items: Sequence[Item], limit: int, seed: int) -> list[Item]:
    """Take `limit` specimens, from each split in proportion. A larger limit keeps them all."""
    by_split: defaultdict[str, set[str]] = defaultdict(set)
    for item in items:
        by_split[item.split].add(item.specimen)
    queue = sorted(
        (place / len(specimens), split, specimen)
        for split, specimens in by_split.items()
        for place, specimen in enumerate(sorted(specimens, key=lambda name: digest([seed, name])))
    )
    chosen = {(split, specimen) for _, split, specimen in queue[:limit]}
    return [item for item in items if (item.split, item.specimen) in chosen]
