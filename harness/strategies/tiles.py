"""Cut the photo into a grid, ask about each tile, and join the lists."""

from msgspec.structs import replace

from ..core import Answer, Dialogue, Edit, Field, InputError, Inputs, Turns
from ..parsing.classes import SPECIES_LIST
from ..parsing.weighing import joined_rules
from .strategy import Question, Strategy


def ask_by_tiles(question: Question) -> Dialogue:
    if not (side := question.switches.tiles):
        raise InputError("--strategy tiles needs a prompt with a factor `tiles` of 1 or more.")
    cuts: list[tuple[Edit, ...]] = [()]
    if side > 1:
        cuts = [(Edit("tile", float(side), place),) for place in range(side**2)]

    def dialogue(inputs: Inputs) -> Turns:
        # The tile is cut first, from the photo at its full size.
        tiles = (tuple(replace(i, edits=cut + i.edits) for i in inputs.images) for cut in cuts)
        replies = yield [question.request(replace(inputs, images=images)) for images in tiles]
        read = [question.read(reply) for reply in replies]
        fields = {name: _union([one.fields[name] for one in read]) for name in read[0].fields}
        return Answer(fields, joined_rules(one.rule for one in read))

    return dialogue


def _union(fields: list[Field]) -> Field:
    """The union of the tiles' lists, or the first tile's field if no tile was answered."""
    if not (read := [field.value for field in fields if field.status == "answered"]):
        return fields[0]
    return Field("answered", tuple(sorted({name for names in read for name in names})))


PARTS = [Strategy("tiles", ask_by_tiles, lambda answer: answer is SPECIES_LIST, cuts_tiles=True)]
