"""Ask for one rank at a time, and stop at the first that gets no name."""

from msgspec.structs import replace

from ..core import Answer, Dialogue, Field, Inputs, Message, Reply, Request, Turns
from ..parsing.format import without_thoughts
from ..parsing.lineage import lineage_pattern
from ..taxa.lineage import with_genus
from ..taxa.names import INVALID, read_name
from ..taxa.ranks import RANKS
from .strategy import Question, Strategy


def ask_rank_by_rank(question: Question) -> Dialogue:
    def dialogue(inputs: Inputs) -> Turns:
        fields: dict[str, Field] = {}
        messages: tuple[Message, ...] = ()
        for rank in RANKS:
            turn = replace(inputs, fields=inputs.fields | {"rank": rank})
            if messages:
                turn = replace(turn, images=(), examples=(), text=None)
            asked = question.request(turn)
            messages += asked.messages[-1:] if messages else asked.messages
            pattern = asked.params.pattern and lineage_pattern([rank], question.switches)
            params = replace(asked.params, pattern=pattern)
            [reply] = yield [Request(messages, params, asked.draw)]
            field = fields[rank] = _read(question, reply, rank, fields.get("genus", INVALID))
            if field.value is None:
                return Answer(dict.fromkeys(RANKS, Field(field.status)) | fields)
            messages += (Message("assistant", (reply.text.strip(),)),)
        return Answer(fields)

    return dialogue


def _read(question: Question, reply: Reply, rank: str, genus: Field) -> Field:
    """An earlier turn gives an epithet its genus, and the question gives a bare name its rank."""
    context = f"Genus: {genus.value}\n" if rank == "species" else ""
    field = question.answer.read(replace(reply, text=context + reply.text)).fields[rank]
    if field == INVALID and (lines := without_thoughts(reply.text).strip().splitlines()):
        bare = read_name(lines[0], rank, genus.value)
        if bare.exact:
            field = with_genus(bare.field, genus) if rank == "species" else bare.field
    if (alone := question.answer.read(reply).fields[rank]).status == "refused":
        return alone
    return question.with_confidence(Answer({rank: field}), reply).fields[rank]


PARTS = [
    Strategy(
        "rank-by-rank",
        ask_rank_by_rank,
        accepts=lambda answer: answer.holds_lineage,
        variable="rank",
        most_turns=lambda answer: len(answer.fields),
        allows_examples=False,
    )
]
