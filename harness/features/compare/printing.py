"""Print a leaderboard in the terminal."""

from ...console.results import print_key, print_meanings
from ...console.terminal import print_table, say
from ...stats.wording import change_text, interval_text, p_text, score_text
from .leaderboards import STANDINGS, Standings, overview_rows


def print_board(board: Standings) -> None:
    """The verdict, each run's main scores, and how far each is from the best."""
    say(board["verdict"], "bold")
    say(f"\n{board['title']}")
    header, *rows = overview_rows(board)
    print_table([title.replace(" ", "\n", 1) for title in header], rows)
    metric, rows = board["metric"], []
    for run in board["runs"]:
        score, gap = run["scores"][metric], run["difference"]
        standing = STANDINGS[run["standing"]]
        if run["standing"] == "partial":
            standing += f", n = {run['answered']:,}"
        figure = f"{score_text(score)} {interval_text(score)}"
        rows.append([run["label"], figure, change_text(gap) if gap else "", p_text(gap), standing])
    if len(rows) > 1:
        say()
        print_table(["", board["terms"][metric]["title"], "minus the best", "p", ""], rows)
    say()
    print_meanings((term["title"], term["meaning"]) for term in board["terms"].values())
    if len(rows) > 1:
        say(
            "p: from a paired test, corrected for the number of runs. The intervals are not.", "dim"
        )
        print_key(rows)
