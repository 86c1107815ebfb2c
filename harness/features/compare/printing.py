"""Print a leaderboard, or judges' grades, in the terminal."""

from collections.abc import Sequence

from ...console.results import print_glossary, print_interval_note
from ...console.terminal import print_line, print_table, print_wide_table
from ...core import counted
from ...stats.formatting import change_text, interval_text, p_text, score_text
from .entries import STANDINGS
from .grades import Grades, grades_table
from .leaderboards import LeaderboardRow, Standings, overview_rows


def print_leaderboard(standings: Standings) -> None:
    """Print the conclusion, each run's main scores, and each run's difference from the best."""
    print_line(standings["verdict"], "bold")
    print_line(f"\n{standings['title']}")
    header, *scores = overview_rows(standings)
    print_table([title.replace(" ", "\n", 1) for title in header], scores)
    metric, terms = standings["metric"], standings["terms"]
    differences = [_difference_row(run, metric) for run in standings["runs"]]
    if len(differences) > 1:
        print_line()
        print_table(["", terms[metric]["title"], "minus the best", "p", ""], differences)
    print_line()
    print_glossary((term["title"], term["meaning"]) for term in terms.values())
    if len(differences) > 1:
        print_line(
            "p: from a paired test, corrected for the number of runs. The intervals are not.", "dim"
        )
        print_interval_note(differences)
    for note in standings["notes"]:
        print_line(note)


def _difference_row(run: LeaderboardRow, metric: str) -> list[str]:
    score, gap = run["scores"][metric], run["difference"]
    standing = STANDINGS[run["standing"]]
    if run["standing"] == "partial":
        standing += f", n = {run['answered']:,}"
    figure = f"{score_text(score)} {interval_text(score)}"
    return [run["label"], figure, change_text(gap) if gap else "", p_text(gap), standing]


def print_grades(grades: Sequence[Grades]) -> None:
    if grades:
        table = grades_table(grades, counted(len({one["run"] for one in grades}), "run"))
        print_wide_table(table)
        print_line(f"{table.caption}\n", "dim")
