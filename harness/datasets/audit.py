"""Find the faults in a data set that would bias its scores."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import combinations
from typing import TypeVar

from ..core import TRAIN, ImageRecipe, PhotoRef
from ..images.copies import copies_between
from ..images.sources import PhotoError
from ..taxa.lineage import read_lineage
from ..taxa.ranks import Ranks
from .dataset import Dataset, Item

K = TypeVar("K", bound=Hashable)
_THUMBNAIL = ImageRecipe(long_side=64)


def unreadable_photos(dataset: Dataset) -> dict[str, str]:
    """Map each sample with an unreadable photo to the reason.

    Every photo is decoded in full, because a truncated file can have a valid header.
    """
    causes: dict[str, str | None] = {}
    found = {}
    for sample in dataset.samples:
        for image in sample.inputs.images:
            if image.sha256 not in causes:
                causes[image.sha256] = None
                try:
                    dataset.photos.prepare(PhotoRef(image.sha256), _THUMBNAIL)
                except PhotoError as error:
                    causes[image.sha256] = str(error)
        faults = [sample.fault, *(causes[image.sha256] for image in sample.inputs.images)]
        if fault := next(filter(None, faults), None):
            found[sample.id] = fault
    return found


def duplicate_photos(items: Sequence[Item], dataset: Dataset) -> list[list[str]]:
    """Find the groups of samples whose files have different names and the same content."""
    sources = {item.id: item.photos for item in items}
    copies: defaultdict[str, dict[object, str]] = defaultdict(dict)
    for sample in (sample for sample in dataset.samples if not sample.fault):
        for source, image in zip(sources[sample.id], sample.inputs.images, strict=True):
            copies[image.sha256].setdefault(source, sample.id)
    groups = (tuple(dict.fromkeys(ids.values())) for ids in copies.values())
    return [list(ids) for ids in dict.fromkeys(groups) if len(ids) > 1]


def conflicting_lineages(items: Sequence[Item], ranks: Ranks) -> dict[str, list[str]]:
    """Find names that the labels put under several parents, and specimens with several names."""
    pairs = []
    for item in items:
        lineage = read_lineage(item.target, ranks)
        named = [(rank, field.value) for rank, field in lineage.items() if field.value]
        for (rank, name), (above, parent) in combinations(reversed(named), 2):
            pairs.append(((f"{rank} {name}", above), parent))
        if len(item.photos) == 1 and not item.edits:
            pairs += [((f"specimen {item.specimen}", rank), name) for rank, name in named]
            if label := _class_label(item):
                pairs.append(((f"specimen {item.specimen}", "class"), label))
    conflicts: dict[str, list[str]] = {}
    for (subject, _), names in _keys_with_several_values(pairs).items():
        conflicts.setdefault(subject, names)
    return conflicts


def specimens_in_two_splits(items: Sequence[Item]) -> dict[str, list[str]]:
    """Find specimens that are in several splits, and events that are partly in training.

    Each is mapped to its splits.
    """
    events = _keys_with_several_values((item.event, item.split) for item in items if item.event)
    trained_on = {event: splits for event, splits in events.items() if TRAIN in splits}
    return _keys_with_several_values((item.specimen, item.split) for item in items) | trained_on


def copies_in_two_splits(dataset: Dataset) -> list[list[str]]:
    """Find pairs of samples in different splits that show one picture, even if resized."""
    by_split: defaultdict[str, dict[PhotoRef, str]] = defaultdict(dict)
    for sample in dataset.samples:
        for image in sample.inputs.images:
            by_split[sample.split].setdefault(PhotoRef(image.sha256), sample.id)
    pairs = []
    for ours, theirs in combinations(by_split.values(), 2):
        for photo, copies in copies_between(list(ours), list(theirs), dataset.photos).items():
            pairs += [sorted([ours[photo], theirs[copy]]) for copy in copies if copy != photo]
    return sorted(pairs)


def _class_label(item: Item) -> str:
    """Return an item's class label, or "" if its `class` is the taxonomic rank."""
    label = item.target.get("class")
    return label if isinstance(label, str) and "species" not in item.target else ""


def _keys_with_several_values(pairs: Iterable[tuple[K, str]]) -> dict[K, list[str]]:
    """Group the pairs by key, and keep the keys that have more than one distinct value."""
    values: defaultdict[K, set[str]] = defaultdict(set)
    for key, value in pairs:
        values[key].add(value)
    return {key: sorted(found) for key, found in values.items() if len(found) > 1}
