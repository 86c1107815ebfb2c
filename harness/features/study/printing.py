"""Print a study's outcome, a trend and a drift in the terminal."""

from collections.abc import Sequence

from ...console import flags
from ...console.results import metric_titles, print_consistency, print_spending
from ...console.terminal import Document, print_line, print_table, print_wide_table
from ...core import counted, some_of
from ...stats.formatting import change_text, p_text
from ..compare.printing import print_grades, print_leaderboard
from .changes import Change
from .drift import Drift
from .trend import ON_COMMON_SAMPLES, Trend, trend_key, trend_table, trend_title
from .verdicts import change_heading, gate_sentence

_MAX_CHANGES = 10


def print_study(found: Document) -> None:
    """Print the verdict, this period's scores, the trends, and last of all what changed."""
    print_line(f"{found['verdict']}\n", "bold")
    for leaderboard in found["comparison"]:
        print_leaderboard(leaderboard)
        print_consistency(leaderboard["consistency"], leaderboard["title"])
        print_line()
    print_grades(found["grades"])
    for result in found["results"]:
        print_line(f"Run: {result['run']} ({result['status']}) {result['stopped'] or ''}".strip())
    for error in found["errors"]:
        print_line("Not run: {backend} on {task}: {error}".format(**error), "red")
    print_spending(found["cost_usd"], found["possible_cost_usd"])
    for trend in found["trends"]:
        if len(trend["periods"]) > 1 or trend["notes"]:
            print_line()
            print_trend(trend)
    if found["changes"] or found["successions"]:
        print_line(f"\nWhat changed in {found['period']}", "bold")
        _print_changes(found["changes"] + found["successions"], found["period"])
        for reason in found["untested"]:
            print_line(f"Not tested: {reason}.")
    if found["notices"]:
        print_line()
    for notice in found["notices"]:
        print_line(notice, "yellow")
    if gate := found["gate"]:
        print_line(f"\n{gate_sentence(gate)}", "bold" if gate["passed"] else "bold red")


def _print_changes(changes: Sequence[Change], period: str) -> None:
    with_task = len({change["task"] for change in changes}) > 1
    for change in changes:
        print_line(f"{change_heading(change, period, with_task)}. {change['verdict']}")
    print_line("p: from a paired test, corrected for the number of series.", "dim")


def print_trend(trend: Trend) -> None:
    print_line(trend_title(trend), "bold")
    print_wide_table(trend_table(trend))
    print_line(" ".join([ON_COMMON_SAMPLES, *trend_key(trend)]), "dim")
    for note in trend["notes"]:
        print_line(note)


def print_drift(found: Drift, metrics: Sequence[str]) -> None:
    print_line(f"{found['label']}. {found['verdict']}", "bold")
    shared, title_of = counted(found["anchor"], "sample"), metric_titles(found["new"])
    print_line(f"{found['old']}\nto {found['new']}, with {shared} in both")
    names = {"model": " or ".join(found["causes"])}
    if found["samples"]["unanswered"]:
        names |= {term: f"{term}, with missing replies" for term in ("removals", "additions")}
    for name in flags.known_metrics(metrics or found["headline"], found["changes"]):
        print_line()
        terms = found["changes"][name].items()
        rows = ([names.get(term, term), change_text(e), p_text(e)] for term, e in terms)
        print_table([title_of(name), "change", "p"], rows)
    print_line()
    for when, served in found["served_models"].items():
        print_line(f"Served, {when}: {', '.join(served) or 'not recorded'}")
    samples = found["samples"]
    for kind in ("fixed", "regressed", "relabelled", "removed", "added", "unanswered"):
        if samples[kind]:
            print_line(f"{kind.title()} ({len(samples[kind]):,}): {some_of(samples[kind])}")
    # A changed genus changes the species too, so each sample is shown at its coarsest change.
    coarsest = {change["sample"]: change for change in reversed(samples["changed"])}
    changed = list(reversed(coarsest.values()))
    print_line(f"Answered differently: {counted(len(changed), 'sample')}")
    for change in changed[:_MAX_CHANGES]:
        kind = f" (a {change['kind']})" if change["kind"] else ""
        print_line("  {sample}: {field} was {old}, is {new}".format(**change) + kind)
    if len(changed) > _MAX_CHANGES:
        print_line("  --json lists them all.", "dim")
