"""Offer a few species and Unknown, and take the chosen one's whole lineage as the answer."""

from string import ascii_uppercase

from msgspec.structs import replace

from ..core import Answer, Dialogue, Field, Inputs, Turns
from ..parsing import parse_choice, without_thoughts
from ..prompting import ordered
from ..taxa import ABSTAINED, INVALID, RANKS
from .question import Question


def ask_multiple_choice(question: Question) -> Dialogue:
    def strategy(inputs: Inputs) -> Turns:
        lineages = ordered(inputs.fields.get("shuffle"), inputs.fields["choices"])
        names = [*(lineage[-1] for lineage in lineages), "Unknown"]
        options = [
            f"{letter}) {name}" for letter, name in zip(ascii_uppercase, names, strict=False)
        ]
        request = question.request(replace(inputs, fields=inputs.fields | {"options": options}))
        if request.params.pattern:
            pattern = f" ?[A-{ascii_uppercase[len(names) - 1]}]"
            request = replace(request, params=replace(request.params, pattern=pattern))
        [reply] = yield [request]
        as_text = question.answer.read(reply)
        if as_text.status in ("refused", "truncated"):
            return as_text
        place = parse_choice(without_thoughts(reply.text), names)
        if place is None or place == len(lineages):
            return Answer(dict.fromkeys(RANKS, INVALID if place is None else ABSTAINED))
        fields = (
            Field("answered", name) if name != "Unknown" else ABSTAINED for name in lineages[place]
        )
        return Answer(dict(zip(RANKS, fields, strict=True)))

    return strategy
