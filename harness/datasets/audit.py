"""Faults in a data set that would bend its scores."""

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


def conflicting_lineages(items: Sequence[Item], ranks: Ranks) -> dict[str, list[str]]:
    """Names that the labels put under several parents, and specimens with several names."""
    pairs = []
    for item in items:
        lineage = read_lineage(item.target, ranks)
        named = [(rank, field.value) for rank, field in lineage.items() if field.value]
        for (rank, name), (above, parent) in combinations(reversed(named), 2):
            pairs.append(((f"{rank} {name}", above), parent))
        if len(item.photos) == 1 and not item.edits:
            pairs += [((f"specimen {item.specimen}", rank), name) for rank, name in named]
            if label := _one_class(item):
                pairs.append(((f"specimen {item.specimen}", "class"), label))
    conflicts: dict[str, list[str]] = {}
    for (subject, _), names in _several(pairs).items():
        conflicts.setdefault(subject, names)
    return conflicts


def specimens_in_two_splits(items: Sequence[Item]) -> dict[str, list[str]]:
    """The splits of each specimen that is in several, and of each event partly trained on."""
    events = _several((item.event, item.split) for item in items if item.event)
    trained_on = {event: splits for event, splits in events.items() if TRAIN in splits}
    return _several((item.specimen, item.split) for item in items) | trained_on


def copies_in_two_splits(dataset: Dataset) -> list[list[str]]:
    """Pairs of samples in different splits that show one picture, resized or saved anew."""
    by_split: defaultdict[str, dict[PhotoRef, str]] = defaultdict(dict)
    for sample in dataset.samples:
        for image in sample.inputs.images:
            by_split[sample.split].setdefault(PhotoRef(image.sha256), sample.id)
    pairs = []
    for ours, theirs in combinations(by_split.values(), 2):
        for photo, copies in copies_between(list(ours), list(theirs), dataset.photos).items():
            pairs += [sorted([ours[photo], theirs[copy]]) for copy in copies if copy != photo]
    return sorted(pairs)


def _one_class(item: Item) -> str:
    """The label of a task with classes. Beside other ranks, class is a rank too."""
    label = item.target.get("class")
    return label if isinstance(label, str) and "species" not in item.target else ""


def _several(pairs: Iterable[tuple[K, str]]) -> dict[K, list[str]]:
    values: defaultdict[K, set[str]] = defaultdict(set)
    for key, value in pairs:
        values[key].add(value)
    return {key: sorted(found) for key, found in values.items() if len(found) > 1}
