"""Faults in a data set that would bend its scores."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import combinations
from typing import TypeVar

from ..core import ImageRecipe, PhotoRef
from ..images.sources import PhotoError
from ..taxa.lineage import read_lineage
from .dataset import Dataset, Item

K = TypeVar("K", bound=Hashable)
_SMALL = ImageRecipe(long_side=64)


def unreadable_photos(dataset: Dataset) -> dict[str, str]:
    """Why each sample's photo cannot be read. All are decoded, as a header hides a cut-off file."""
    causes: dict[str, str | None] = {}
    found = {}
    for sample in dataset.samples:
        for image in sample.inputs.images:
            if image.sha256 not in causes:
                causes[image.sha256] = None
                try:
                    dataset.photos.prepare(PhotoRef(image.sha256), _SMALL)
                except PhotoError as error:
                    causes[image.sha256] = str(error)
        faults = [sample.fault, *(causes[image.sha256] for image in sample.inputs.images)]
        if fault := next(filter(None, faults), None):
            found[sample.id] = fault
    return found


def duplicate_photos(items: Sequence[Item], dataset: Dataset) -> list[list[str]]:
    """Groups of samples whose files differ in name and not in content."""
    sources = {item.id: item.photos for item in items}
    copies: defaultdict[str, dict[object, str]] = defaultdict(dict)
    for sample in (sample for sample in dataset.samples if not sample.fault):
        for source, image in zip(sources[sample.id], sample.inputs.images, strict=True):
            copies[image.sha256].setdefault(source, sample.id)
    groups = (tuple(dict.fromkeys(ids.values())) for ids in copies.values())
    return [list(ids) for ids in dict.fromkeys(groups) if len(ids) > 1]


def conflicting_lineages(items: Sequence[Item]) -> dict[str, list[str]]:
    """Names that the labels put under several parents, and specimens with several names."""
    pairs = []
    for item in items:
        named = [(rank, f.value) for rank, f in read_lineage(item.target).items() if f.value]
        for (rank, name), (above, parent) in combinations(reversed(named), 2):
            pairs.append(((f"{rank} {name}", above), parent))
        if len(item.photos) == 1 and not item.edits:
            pairs += [((f"specimen {item.specimen}", rank), name) for rank, name in named]
            if isinstance(label := item.target.get("class"), str) and label:
                pairs.append(((f"specimen {item.specimen}", "class"), label))
    conflicts: dict[str, list[str]] = {}
    for (subject, _), names in _several(pairs).items():
        conflicts.setdefault(subject, names)
    return conflicts


def specimens_in_two_splits(items: Sequence[Item]) -> dict[str, list[str]]:
    """The splits of each specimen that lies in more than one."""
    return _several((item.specimen, item.split) for item in items)


def _several(pairs: Iterable[tuple[K, str]]) -> dict[K, list[str]]:
    values: defaultdict[K, set[str]] = defaultdict(set)
    for key, value in pairs:
        values[key].add(value)
    return {key: sorted(found) for key, found in values.items() if len(found) > 1}
