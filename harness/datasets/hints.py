"""What a prompt's factors may add to each question: solved examples and a list of candidates."""

from collections.abc import Sequence

from msgspec.structs import replace

from ..core import Example, InputError, counted
from .dataset import Dataset, Item, LoadContext, build_dataset
from .labels import names_of


def build_with_hints(items: Sequence[Item], context: LoadContext) -> Dataset:
    """`examples=N` and `candidates=on` are understood in any prompt that declares them."""
    count = context.levels.get("examples", "0")
    lists = context.levels.get("candidates") == "on"
    has_context = (item.fields.get("place") or item.fields.get("date") for item in items)
    if context.levels.get("context") == "on" and not any(has_context):
        raise InputError("--set context=on: the labels have no place or date column. Add one.")
    if not count.isdecimal():
        raise InputError(f"--set examples={count}: the level must be a number of examples.")
    if count == "0" and not lists:
        return build_dataset(items, context)
    chosen = context.choose((item.split, item.specimen) for item in items)
    tested = [item for item in items if (item.split, item.specimen) in chosen]
    shown = _pick_examples(items, tested, int(count), context)
    taken = {item.cluster for item in shown}
    kept = [item for item in tested if item.cluster not in taken]
    dataset = build_dataset([*shown, *kept], replace(context, limit=None))
    solved, samples = dataset.samples[: len(shown)], dataset.samples[len(shown) :]
    for sample in (sample for sample in solved if sample.fault):
        raise InputError(
            f"{sample.id} is an example, but {sample.fault}. Mend it, or change --seed."
        )
    examples = tuple(Example(s.inputs.images, s.inputs.fields, names_of(s.target)) for s in solved)
    copies = {example.images for example in examples}
    samples = [sample for sample in samples if sample.inputs.images not in copies]
    if not samples:
        raise InputError(f"--set examples={count} leaves nothing to ask. Use fewer.")
    if lost := len(tested) - len(samples):
        context.warn(f"Left out {counted(lost, 'photo')} of the species that serve as examples.")
    known = {names_of(item.target)["species"] for item in items if item.split == "known"}
    fields = {"candidate_species": sorted(known - {"Unknown"})} if lists else {}
    hinted = [
        replace(s, inputs=replace(s.inputs, fields=s.inputs.fields | fields, examples=examples))
        for s in samples
    ]
    return replace(dataset, samples=hinted)


def _pick_examples(
    items: Sequence[Item], tested: Sequence[Item], count: int, context: LoadContext
) -> list[Item]:
    """One photo each of known species, from those outside --limit first."""
    named = (
        i
        for i in reversed(items)
        if i.split == "known" and names_of(i.target)["species"] != "Unknown"
    )
    by_species = {item.cluster: item for item in named}
    if len(by_species) < count:
        raise InputError(
            f"--set examples={count}: the data has only {len(by_species)} known species. Use fewer."
        )
    in_test = {item.cluster for item in tested}
    ordered = sorted(context.shuffled(by_species), key=lambda species: species in in_test)
    return [by_species[species] for species in ordered[:count]]
