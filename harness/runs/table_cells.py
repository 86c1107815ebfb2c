"""Write a score, or a difference, as a table's cell with its interval below."""

from ..files.table_model import Cell
from ..stats.formatting import NOTHING, change_text, interval_text, score_text
from .documents import PairedChange, Score


def score_cell(score: Score | None) -> Cell:
    return Cell(score_text(score), interval_text(score)) if score else Cell(NOTHING)


def change_cell(change: PairedChange | None) -> Cell:
    if not change or change["value"] is None:
        return Cell("")
    value, _, interval = change_text(change).partition(" ")
    return Cell(value, interval)
