"""Add extras to each question: more photos, solved examples and a list of candidates."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from ..core import Example, InputError, Sample, counted
from ..taxa.lineage import read_lineage
from ..taxa.ranks import with_default_ranks
from .dataset import Dataset, Item, LoadContext, build_dataset
from .labels import CONTEXT, names_of

FROM_LABELS = (
    "CANDIDATES FROM THE LABELS: they are the test set's own taxa, which makes it easier than the "
    "field. Pass --candidates FILE for a regional list."
)


def build_with_hints(items: Sequence[Item], context: LoadContext) -> Dataset:
    """Build the samples, with the examples and candidates that the prompt's switches ask for."""
    switches = context.switches
    places_and_dates = (item.fields.get(name) for item in items for name in CONTEXT)
    if switches.tells_context and not any(places_and_dates):
        raise InputError("--set context=on: the labels have no place or date column. Add one.")
    if context.has_pool:
        switches = dataclasses.replace(switches, examples=0)
        context = replace(context, switches=switches)
    if not (switches.examples or switches.lists_candidates):
        return build_dataset(items, context)
    tested = context.within_limit(items)
    shown = _pick_examples(items, tested, context)
    taken = {group for item in shown for group in _groups_of(item)}
    kept = [item for item in tested if taken.isdisjoint(_groups_of(item))]
    dataset = build_dataset([*shown, *kept], replace(context, limit=None))
    solved, samples = dataset.samples[: len(shown)], dataset.samples[len(shown) :]
    if bad := next((sample for sample in solved if sample.fault), None):
        raise InputError(f"{bad.id} is an example, but {bad.fault}. Repair it, or change --seed.")
    examples = tuple(as_example(sample, context) for sample in solved)
    copies = {example.images for example in examples}
    samples = [sample for sample in samples if sample.inputs.images not in copies]
    if not samples:
        raise InputError(f"--set examples={switches.examples} leaves nothing to ask. Use fewer.")
    if lost := len(tested) - len(samples):
        groups = "species" if len(taken) == len(shown) else "species and clusters"
        context.warn(f"Left out {counted(lost, 'photo')} of the {groups} that serve as examples.")
    known = {_species(item) for item in items if item.split == "known"}
    if context.candidates:
        known = {next(filter(None, reversed(lineage))) for lineage in context.candidates}
    elif switches.lists_candidates:
        context.warn(FROM_LABELS)
    fields = {"candidate_species": sorted(filter(None, known))} if switches.lists_candidates else {}
    hinted = [
        replace(s, inputs=replace(s.inputs, fields=s.inputs.fields | fields, examples=examples))
        for s in samples
    ]
    return replace(dataset, samples=hinted)


def as_example(sample: Sample, context: LoadContext) -> Example:
    """Turn a labelled sample into a solved example for the prompt."""
    labels = names_of(sample.target, with_default_ranks(context.ranks))
    return Example(sample.inputs.images, sample.inputs.fields, labels)


def _pick_examples(
    items: Sequence[Item], tested: Sequence[Item], context: LoadContext
) -> list[Item]:
    """Pick one photo each of several known species, preferring species that are not tested."""
    named = [item for item in items if item.split == "known" and _species(item)]
    first_of = {item.cluster: item for item in reversed(named)}
    in_test = {group for item in tested for group in _groups_of(item)}
    candidates = [first_of[cluster] for cluster in context.shuffled(first_of)] + named
    by_species: dict[str | None, Item] = {}
    for item in sorted(candidates, key=lambda item: not in_test.isdisjoint(_groups_of(item))):
        by_species.setdefault(_species(item), item)
    if len(by_species) < (count := context.switches.examples):
        raise InputError(
            f"--set examples={count}: the data has only {len(by_species)} known species. Use fewer."
        )
    return list(by_species.values())[:count]


def with_views(items: Sequence[Item], views: int) -> list[Item]:
    """Merge each specimen's items into one item that has its first `views` photos."""
    specimens: defaultdict[tuple[str, str], list[Item]] = defaultdict(list)
    for item in items:
        specimens[item.split, item.specimen].append(item)
    if any(other.target != group[0].target for group in specimens.values() for other in group):
        raise InputError("--views: this task asks several things of one specimen. Leave it out.")
    return [
        replace(group[0], photos=tuple(photo for item in group[:views] for photo in item.photos))
        for group in specimens.values()
    ]


def _species(item: Item) -> str | None:
    name: str | None = read_lineage(item.target)["species"].value
    return name


def _groups_of(item: Item) -> set[str]:
    """An item's cluster and species. An example must share neither with a tested photo."""
    return {item.cluster, _species(item) or item.cluster}
