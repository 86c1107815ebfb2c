"""Multiple choice: offer a few species and Unknown, and answer with the chosen one's lineage."""

from collections import defaultdict
from collections.abc import Sequence
from string import ascii_uppercase

from msgspec.structs import replace

from ..core import ABSTAINED, Answer, Dialogue, Field, InputError, Inputs, Turns, digest
from ..datasets.dataset import Item, LoadContext
from ..datasets.hints import FROM_LABELS
from ..datasets.labels import names_of
from ..parsing.choice import CHOICE
from ..parsing.class_index import ClassIndex
from ..parsing.schemas import object_of, one_of
from ..prompting.prompt import ordered
from ..taxa.ranks import RANKS
from .strategy import Question, Strategy

SPECIES_OFFERED = 4


def ask_multiple_choice(question: Question) -> Dialogue:
    def dialogue(inputs: Inputs) -> Turns:
        if "choices" not in inputs.fields:
            raise InputError("--strategy multiple-choice takes its options from data. Pass --data.")
        lineages = ordered(inputs.fields.get("shuffle"), inputs.fields["choices"])
        names = (*(lineage[-1] for lineage in lineages), "Unknown")
        options = [f"{ascii_uppercase[at]}) {name}" for at, name in enumerate(names)]
        request = question.request(replace(inputs, fields=inputs.fields | {"options": options}))
        params, letters = request.params, ascii_uppercase[: len(names)]
        pattern = params.pattern and f" ?[A-{letters[-1]}]"
        schema = params.schema and object_of({"answer": one_of(letters)})
        request = replace(request, params=replace(params, pattern=pattern, schema=schema))
        [reply] = yield [request]
        read = CHOICE.read(reply, ClassIndex.of_options(names))
        choice = read.fields["choice"]
        if choice.value is None:
            return Answer(dict.fromkeys(RANKS, choice), read.rule)
        chosen = [*lineages, ["Unknown"] * len(RANKS)][ascii_uppercase.index(choice.value)]
        fields = (ABSTAINED if name == "Unknown" else Field("answered", name) for name in chosen)
        return Answer(dict(zip(RANKS, fields, strict=True)), read.rule)

    return dialogue


def with_choices(items: Sequence[Item], context: LoadContext) -> list[Item]:
    """Give each item its options: the true species and its nearest known relatives.

    A novel specimen gets as many options as any other, none of them right.
    """
    known = {tuple(names_of(item.target).values()) for item in items if item.split == "known"}
    if context.candidates:
        known = {tuple(name or "Unknown" for name in lineage) for lineage in context.candidates}
    else:
        context.warn(FROM_LABELS)
    species = {lineage[-1]: lineage for lineage in sorted(known) if lineage[-1] != "Unknown"}
    if len(species) < SPECIES_OFFERED:
        raise InputError(
            f"--strategy multiple-choice needs {SPECIES_OFFERED} known species, or candidates."
        )
    members_of: defaultdict[tuple[str, ...], list[tuple[str, ...]]] = defaultdict(list)
    for name in context.shuffled(species):
        for depth in range(len(RANKS)):
            members_of[species[name][:depth]].append(species[name])

    def choices(item: Item) -> list[tuple[str, ...]]:
        true_lineage = tuple(names_of(item.target).values())
        if context.candidates:  # The list may lack the higher ranks.
            true_lineage = species.get(true_lineage[-1], true_lineage)
        offered = []
        if item.split == "known" and true_lineage[-1] in species:
            offered.append(species[true_lineage[-1]])
        for depth in reversed(range(len(RANKS))):
            relatives = members_of[true_lineage[:depth]]
            start = int(digest([context.seed, item.cluster])[:8], 16)
            steps = range(min(len(relatives), 2 * SPECIES_OFFERED))
            nearby = (relatives[(start + step) % len(relatives)] for step in steps)
            offered += [
                other for other in nearby if other not in offered and other[-1] != true_lineage[-1]
            ]
        return sorted(offered[:SPECIES_OFFERED], key=lambda x: digest([context.seed, item.id, x]))

    return [replace(item, fields=item.fields | {"choices": choices(item)}) for item in items]


PARTS = [
    Strategy(
        "multiple-choice",
        ask_multiple_choice,
        accepts=lambda answer: answer.holds_lineage,
        variable="options",
        allows_examples=False,
        allows_confidence=False,
        offers_options=True,
        prepare_items=with_choices,
    )
]
