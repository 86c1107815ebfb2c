"""The boards as bare tables, for `report --out` to a file that is no page."""

from collections.abc import Sequence

from ...core import dollars
from ...files.table_formats import Rows, rows_of, table_text
from ...stats.wording import change_text, interval_text, p_text, score_text
from ..compare.labels import described
from ..compare.leaderboards import STANDINGS, Board, Entry

_COLUMNS = "task backend setup period run standing status metric value low high n clusters board"


def leaderboard_text(boards: Sequence[Board], suffix: str) -> str:
    """A table for each board; in CSV, one long table of every metric."""
    if suffix != ".csv":
        return "\n".join(table_text(_leaderboard(board), suffix) for board in boards)
    runs = [entry.run for board in boards for entry in board.entries]
    about = dict(zip(runs, described(runs), strict=True))
    records = (
        about[entry.run]
        | {"standing": entry.standing, "status": entry.run.scores.status, "board": board.title}
        | {"metric": name, **entry.run.estimate(name)}
        for board in boards
        for entry in board.entries
        for name in entry.run.scores.metrics
    )
    return table_text(rows_of(records, _COLUMNS), suffix)


def _leaderboard(board: Board) -> Rows:
    shown = list(dict.fromkeys([board.metric, *board.runs[0].scores.headline]))

    def row(entry: Entry) -> list[str]:
        estimates = (entry.run.estimate(metric) for metric in shown)
        return [
            entry.label,
            *(f"{score_text(found)} {interval_text(found)}".strip() for found in estimates),
            f"{entry.answered:,}",
            change_text(entry.gap) if entry.gap else "",
            p_text(entry.gap),
            STANDINGS[entry.standing],
            dollars(entry.run.scores.cost_usd),
        ]

    titles = (board.task.explain(name).title for name in shown)
    header = [board.title, *titles, "n", "minus the best", "p", "against the best", "cost"]
    return [header, *map(row, board.entries)]
