"""Compare the chosen prompt with the starting one on held-out clusters, in figures and words."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, TypedDict

from ...core import counted, some_of
from ...runs.documents import PairedChange, Score, change_document, score_document
from ...runs.resolver_choice import AS_WRITTEN
from ...runs.run import Run, paired_arms
from ...runs.shared_resolver import share_resolver
from ...scoring.comparison import SIGNIFICANCE, fewest_clusters
from ...scoring.perturbations import all_scores
from ...stats.contrasts import Contrast, Effect
from ...stats.formatting import score_text, tested_text
from ...stats.intervals import NO_ESTIMATE
from ...stats.statistics import Statistic
from ..ablate.effects import mixed_snapshots
from .rewriting import PATIENCE
from .stored import StoredSearch

ENDINGS = {
    "race": "The race ran to its end.",
    "cap": "The search ended at --max-cost, and a higher one would carry it on.",
    "no progress": f"The search ended after {PATIENCE} rewrites without a new best.",
    "no errors": "The search ended with no mistake left for the rewriter to learn from.",
}
Finding = Literal["gain", "no clear gain", "worse", "no verdict"]


class HeldOut(TypedDict):
    """The scores of the starting prompt and of the choice on one metric, and their difference."""

    title: str
    baseline: Score
    held_out: Score
    gain: PairedChange


class Verdict(TypedDict):
    """What the held-out clusters say of a search's choice.

    `baseline` is the starting prompt's score, `held_out` the choice's, and `gain` the second minus
    the first. `scores` has the same for the metric and for the task's other main scores, of which
    only the metric is tested.
    """

    verdict: str
    finding: Finding
    baseline: Score
    held_out: Score
    gain: PairedChange
    scores: dict[str, HeldOut]
    warnings: list[str]


def verdict_on(search: StoredSearch, runs: Sequence[Run]) -> Verdict:
    """Judge a search by the held-out runs of its start and its choice, which may be one run."""
    start, chosen = runs[0], runs[-1]
    share_resolver(runs, None)
    arms, scorers = paired_arms(runs)
    before, after = all_scores(scorers, arms[0]), all_scores(scorers, arms[-1])
    obstacle, scores = _obstacle(search, runs, len(arms[0].rows), before.get(search.metric)), {}
    for name in dict.fromkeys([search.metric, *start.task.overview(before, start.scores.headline)]):
        old, new, gain = before.get(name), after.get(name), Effect(None)
        if old and new and not obstacle:
            gain = Contrast([(1, new, old)]).effect(test=name == search.metric)
        scores[name] = HeldOut(
            title=start.task.explain(name).title,
            baseline=score_document(old.estimate() if old else NO_ESTIMATE),
            held_out=score_document(new.estimate() if new else NO_ESTIMATE),
            gain=change_document(gain),
        )
    primary = scores[search.metric]
    finding = finding_of(
        primary["gain"],
        partial(chosen.task.oriented_score, search.metric),
        primary["baseline"]["value"],
    )
    return Verdict(
        verdict=obstacle or _in_words(search, primary, finding, chosen),
        finding=finding,
        baseline=primary["baseline"],
        held_out=primary["held_out"],
        gain=primary["gain"],
        scores={
            name: one
            for name, one in scores.items()
            if one is primary or one["baseline"]["value"] is not None
        },
        warnings=_warnings(search, runs),
    )


def finding_of(
    gain: PairedChange, merit: Callable[[float], float], before: float | None
) -> Finding:
    """Say what a gain over the score `before` shows. A higher `merit` of a score is better."""
    if gain["value"] is None or gain["p"] is None or before is None:
        return "no verdict"
    if gain["p"] >= SIGNIFICANCE:
        return "no clear gain"
    return "gain" if merit(before + gain["value"]) > merit(before) else "worse"


def _obstacle(
    search: StoredSearch, runs: Sequence[Run], paired: int, score: Statistic | None
) -> str | None:
    """Say why the held-out runs cannot be compared, if they cannot.

    A few photos that fail for good do not hold up a verdict.
    """
    if mixed := mixed_snapshots(runs):
        return (
            f"No verdict, since the held-out replies have MIXED SNAPSHOTS ({some_of(mixed)}). To "
            f"ask afresh, repeat `harness optimize` with --period {search.period}-again."
        )
    if any(run.scores.status != "complete" and not run.info.is_over for run in runs):
        return "No verdict yet, since the held-out samples are not all answered."
    if paired < len(runs[0].samples) / 2 or not score or len(score.present) < fewest_clusters():
        return "No verdict, since too few of the held-out samples got a reply."
    return None


def _in_words(search: StoredSearch, scores: HeldOut, finding: Finding, chosen: Run) -> str:
    gain, title = scores["gain"], scores["title"]
    if chosen.names_as_written:
        title += f" ({AS_WRITTEN})"
    data = counted(scores["held_out"]["clusters"], "held-out cluster")
    if not search.chosen:
        return (
            f"No gain: nothing beat the starting prompt in the search. Its {title} is "
            f"{score_text(scores['baseline'])} on {data}."
        )
    if finding == "no verdict":
        return f"No verdict, since the held-out replies give no {title}."
    figures = (
        f"{search.choice.name} takes {title} from {score_text(scores['baseline'])} to "
        f"{score_text(scores['held_out'])} on {data} ({tested_text(gain)})."
    )
    if finding == "no clear gain":
        size = gain["detectable"]
        missed = f" A gain under about {size:.3f} could be missed." if size else ""
        return f"No clear gain: {figures}{missed}"
    if finding == "gain":
        return f"A clear gain: {figures}"
    return f"Keep the starting prompt, since the choice is clearly worse: {figures}"


def _warnings(search: StoredSearch, runs: Sequence[Run]) -> list[str]:
    warnings = list(dict.fromkeys(filter(None, (run.tuning_notice for run in runs))))
    if search.earlier_verdicts:
        earlier = counted(search.earlier_verdicts, "earlier choice")
        warnings.append(
            f"This data has judged {earlier} for this model too. If you keep whichever verdict is "
            "best, its gain is flattered."
        )
    if failed := max(run.scores.counts["failed"] for run in runs):
        warnings.append(f"The verdict leaves out {counted(failed, 'sample')} with no reply.")
    return warnings
