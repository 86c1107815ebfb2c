"""Ask for one rank at a time, and stop at the first that gets no name."""

from collections.abc import Iterator

from msgspec.structs import replace

from ..core import (
    ABSTAINED,
    INVALID,
    Answer,
    Dialogue,
    Field,
    Inputs,
    Message,
    Reply,
    Request,
    Turns,
)
from ..parsing.lineage import lineage_pattern, lineage_schema
from ..parsing.passage import Passage
from ..parsing.prose import short_lines
from ..parsing.schemas import object_of
from ..parsing.tool_calls import UNPARSED_CALL
from ..parsing.weighing import TIE, Mention, Weight, joined_rules, select_answer
from ..taxa.lineage import EMPTY, with_genus
from ..taxa.names import is_latin, read_name
from ..taxa.ranks import OPTIONAL_RANKS
from .strategy import Question, Strategy


def ask_rank_by_rank(question: Question) -> Dialogue:
    ranks, switches = question.answer.ranks, question.switches

    def dialogue(inputs: Inputs) -> Turns:
        fields: dict[str, Field] = {}
        rules: list[str] = []
        messages: tuple[Message, ...] = ()
        for rank in ranks:
            turn = replace(inputs, fields=inputs.fields | {"rank": rank})
            if messages:
                turn = replace(turn, images=(), examples=(), text=None)
            asked = question.request(turn)
            messages += asked.messages[-1:] if messages else asked.messages
            pattern = asked.params.pattern and lineage_pattern([rank], switches)
            schema = asked.params.schema and object_of(lineage_schema([rank], switches))
            params = replace(asked.params, pattern=pattern, schema=schema)
            [reply] = yield [Request(messages, params, asked.draw)]
            genus = fields.get("genus", INVALID)
            if isinstance(genus.value, tuple):  # Several genera cannot complete one epithet.
                genus = INVALID
            read = _read(question, reply, rank, genus)
            # After a name at a higher rank, "none" means Unknown and not an empty photo.
            if read.fields[rank].value == EMPTY and any(f.value for f in fields.values()):
                fields[rank] = ABSTAINED
            else:
                fields |= read.fields
            rules.append(read.rule)
            if fields[rank].value == EMPTY:
                return Answer(dict.fromkeys(ranks, fields[rank]), joined_rules(rules))
            if fields[rank].value is None and rank not in OPTIONAL_RANKS:
                break
            messages += (Message("assistant", (reply.text.strip(),)),)
        below = dict.fromkeys(ranks, Field(fields[rank].status))
        return Answer(below | fields, joined_rules(rules))

    return dialogue


def _read(question: Question, reply: Reply, rank: str, genus: Field) -> Answer:
    """Read the reply about one rank.

    A bare name is taken to be of that rank, and a bare epithet gets the genus of an earlier turn.
    """
    answer = question.answer.read(reply)
    if answer.rule == UNPARSED_CALL:
        return Answer({rank: INVALID}, answer.rule)
    if rank == "species" and answer.fields[rank] == INVALID:
        answer = question.answer.read(replace(reply, text=f"{reply.text}\n\nGenus: {genus.value}"))
    field, rule = answer.fields[rank], answer.rule
    if field == INVALID and rule != TIE:
        passage = Passage(reply.text)
        field, rule, _ = select_answer(passage, _bare_names(passage, rank, genus))
    return question.with_confidence(Answer({rank: field}, rule), reply)


def _bare_names(passage: Passage, rank: str, genus: Field) -> Iterator[Mention]:
    """The lines that hold only a name.

    After the first line, the name must look like Latin of this rank.
    """
    for start, line in short_lines(passage):
        reading = read_name(line, rank, genus.value)
        field = with_genus(reading.field, genus) if rank == "species" else reading.field
        if reading.exact and (start == 0 or is_latin(field.value or "", rank)):
            yield Mention(field, start, start + len(line), Weight.ALONE)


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
