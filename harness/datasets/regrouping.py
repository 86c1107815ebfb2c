"""Reshape a loader's items for a way of asking: several photos at once, or multiple choice."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from ..core import TRAIN, InputError, digest, some_of
from ..taxa import RANKS
from .dataset import Item, LoadContext
from .labels import names_of

SPECIES_OFFERED = 4


def with_views(items: Sequence[Item], views: int) -> list[Item]:
    """One item per specimen, with its first `views` photos."""
    specimens: defaultdict[tuple[str, str], list[Item]] = defaultdict(list)
    for item in items:
        specimens[item.split, item.specimen].append(item)
    if any(other.target != group[0].target for group in specimens.values() for other in group):
        raise InputError("--views: this task asks several things of one specimen. Leave it out.")
    return [
        replace(group[0], photos=tuple(photo for item in group[:views] for photo in item.photos))
        for group in specimens.values()
    ]


def for_probing(items: Sequence[Item], context: LoadContext) -> list[Item]:
    """A probe must know the specimens, so that it never learns from one that it is tested on."""
    tested = {item.specimen for item in items if item.split != TRAIN}
    if both := {item.specimen for item in items if item.split == TRAIN} & tested:
        context.warn(f"Not used for training, since they are tested too: {some_of(sorted(both))}.")
    if context.limit:
        context.warn("--limit also cuts down what the probe learns from, which lowers its scores.")
    return [replace(item, tags=item.tags | {"specimen": item.specimen}) for item in items]


def with_choices(items: Sequence[Item], context: LoadContext) -> list[Item]:
    """Offer the known species that are nearest in the classification, the true one among them.

    A novel specimen gets as many options as any other, none of them right.
    """
    known = {tuple(names_of(item.target).values()) for item in items if item.split == "known"}
    species = {lineage[-1]: lineage for lineage in sorted(known) if lineage[-1] != "Unknown"}
    if len(species) < SPECIES_OFFERED:
        raise InputError(
            f"--strategy multiple-choice needs {SPECIES_OFFERED} known species in the data."
        )
    kin: defaultdict[tuple[str, ...], list[tuple[str, ...]]] = defaultdict(list)
    for name in context.shuffled(species):
        for depth in range(len(RANKS)):
            kin[species[name][:depth]].append(species[name])

    def choices(item: Item) -> list[tuple[str, ...]]:
        own = tuple(names_of(item.target).values())
        offered = [species[own[-1]]] if item.split == "known" and own[-1] in species else []
        for depth in reversed(range(len(RANKS))):
            relatives = kin[own[:depth]]
            start = int(digest([context.seed, item.cluster])[:8], 16)
            steps = range(min(len(relatives), 2 * SPECIES_OFFERED))
            nearby = (relatives[(start + step) % len(relatives)] for step in steps)
            offered += [other for other in nearby if other not in offered and other[-1] != own[-1]]
        return sorted(offered[:SPECIES_OFFERED], key=lambda x: digest([context.seed, item.id, x]))

    return [replace(item, fields=item.fields | {"choices": choices(item)}) for item in items]
