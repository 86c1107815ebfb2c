"""Print a leaderboard in the terminal."""

from ...console.results import print_key, print_meanings
from ...console.terminal import print_table, say
from ...stats.wording import change_text, interval_text, p_text, score_text
from .leaderboards import STANDINGS, LeaderboardRow, Standings, overview_rows


def print_board(standings: Standings) -> None:
    """Print the conclusion, each run's main scores, and each run's difference from the best."""
    say(standings["verdict"], "bold")
    say(f"\n{standings['title']}")
    header, *scores = overview_rows(standings)
    print_table([title.replace(" ", "\n", 1) for title in header], scores)
    metric, terms = standings["metric"], standings["terms"]
    differences = [_difference_row(run, metric) for run in standings["runs"]]
    if len(differences) > 1:
        say()
        print_table(["", terms[metric]["title"], "minus the best", "p", ""], differences)
    say()
    print_meanings((term["title"], term["meaning"]) for term in terms.values())
    if len(differences) > 1:
        say(
            "p: from a paired test, corrected for the number of runs. The intervals are not.", "dim"
        )
        print_key(differences)


def _difference_row(run: LeaderboardRow, metric: str) -> list[str]:
    score, gap = run["scores"][metric], run["difference"]
    standing = STANDINGS[run["standing"]]
    if run["standing"] == "partial":
        standing += f", n = {run['answered']:,}"
    figure = f"{score_text(score)} {interval_text(score)}"
    return [run["label"], figure, change_text(gap) if gap else "", p_text(gap), standing]
