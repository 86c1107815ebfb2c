"""Compare the chosen prompt with the starting one on held-out clusters, in figures and words."""

from collections.abc import Sequence
from typing import TypedDict

from ...core import counted, some_of
from ...runs.documents import PairedChange, Score, change_document, score_document
from ...runs.resolver_choice import AS_WRITTEN
from ...runs.run import Run, paired_arms
from ...runs.shared_resolver import share_resolver
from ...scoring.comparison import SIGNIFICANCE
from ...scoring.perturbations import all_scores
from ...stats.contrasts import Contrast, Effect
from ...stats.formatting import score_text, tested_text
from ...stats.intervals import Estimate
from ..ablate.effects import mixed_snapshots
from .rewriting import PATIENCE
from .stored import StoredSearch

ENDINGS = {
    "race": "The race ran to its end.",
    "cap": "The search ended at --max-cost, and a higher one would carry it on.",
    "no progress": f"The search ended after {PATIENCE} tries without a new best.",
}
_NO_SCORE = Estimate(None, None, None, n=0, clusters=0)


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
    mixed, scores = mixed_snapshots(runs), {}
    for name in dict.fromkeys([search.metric, *start.task.overview(before, start.scores.headline)]):
        old, new, gain = before.get(name), after.get(name), Effect(None)
        if old and new and not mixed:
            gain = Contrast([(1, new, old)]).effect(test=name == search.metric)
        scores[name] = HeldOut(
            title=start.task.explain(name).title,
            baseline=score_document(old.estimate() if old else _NO_SCORE),
            held_out=score_document(new.estimate() if new else _NO_SCORE),
            gain=change_document(gain),
        )
    primary = scores[search.metric]
    if mixed:
        sentence = (
            f"No verdict, since the held-out replies have MIXED SNAPSHOTS ({some_of(mixed)}). To "
            f"ask afresh, repeat `harness optimize` with --period {search.period}-again."
        )
    elif any(run.scores.status != "complete" for run in runs) and _is_cut_short(runs):
        sentence = "No verdict yet, since the held-out samples are not all answered."
    else:
        sentence = _in_words(search, primary, chosen)
    return Verdict(
        verdict=sentence,
        baseline=primary["baseline"],
        held_out=primary["held_out"],
        gain=primary["gain"],
        scores={
            name: one for name, one in scores.items() if one is primary or one["baseline"]["n"]
        },
        warnings=_warnings(search, runs),
    )


def _is_cut_short(runs: Sequence[Run]) -> bool:
    """True if asking stopped early. A few photos that fail for good do not hold up a verdict."""
    return any(run.info.stopped or not run.info.is_over for run in runs)


def _in_words(search: StoredSearch, scores: HeldOut, chosen: Run) -> str:
    gain, title = scores["gain"], scores["title"]
    before, after = scores["baseline"]["value"], scores["held_out"]["value"]
    if chosen.names_as_written:
        title += f" ({AS_WRITTEN})"
    data = counted(scores["held_out"]["clusters"], "held-out cluster")
    if not search.chosen:
        return (
            f"No gain: nothing beat the starting prompt in the search. Its {title} is "
            f"{score_text(scores['baseline'])} on {data}."
        )
    if before is None or after is None or gain["p"] is None:
        return f"No verdict, since the held-out replies give no {title}."
    figures = (
        f"{search.choice.name} takes {title} from {score_text(scores['baseline'])} to "
        f"{score_text(scores['held_out'])} on {data} ({tested_text(gain)})."
    )
    if gain["p"] >= SIGNIFICANCE:
        size = gain["detectable"]
        missed = f" A gain under about {size:.3f} could be missed." if size else ""
        return f"No clear gain: {figures}{missed}"
    merit = chosen.task.oriented_score
    if merit(search.metric, after) > merit(search.metric, before):
        return f"A clear gain: {figures}"
    return f"Keep the starting prompt, since the choice is clearly worse: {figures}"


def _warnings(search: StoredSearch, runs: Sequence[Run]) -> list[str]:
    warnings = list(dict.fromkeys(filter(None, (run.tuning_notice for run in runs))))
    if search.earlier_verdicts:
        earlier = counted(search.earlier_verdicts, "earlier choice")
        warnings.append(
            f"These held-out samples have judged {earlier} too. If you keep whichever verdict is "
            "best, its gain is flattered."
        )
    if failed := max(run.scores.counts["failed"] for run in runs):
        warnings.append(f"The verdict leaves out {counted(failed, 'sample')} with no reply.")
    return warnings
