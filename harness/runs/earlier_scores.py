"""Relate a run's new scores to those that its folder held before."""

import dataclasses

from msgspec.structs import replace

from ..scoring.metric import SCORER_VERSION
from ..stats.formatting import score_text
from ..stats.intervals import is_same_number
from ..storage.folder import RunFolder
from ..storage.scores import Scores
from .scoring import ScoredRun


def with_earlier_scores(scored: ScoredRun, folder: RunFolder, counts_synonyms: bool) -> ScoredRun:
    """Keep the values that an earlier scorer gave, and warn if the same replies score otherwise."""
    scores = scored.scores
    if current := folder.read_scores():
        of_older_scorer = current.values() if current.scorer != SCORER_VERSION else None
        scores = replace(scores, published=current.published or of_older_scorer)
    earlier = folder.last_scores()
    warnings = _change_warnings(earlier, scores, counts_synonyms) if earlier else []
    scores = replace(scores, warnings=scores.warnings + warnings)
    return dataclasses.replace(scored, scores=scores, caveats=scored.caveats + warnings)


def _change_warnings(old: Scores, new: Scores, counts_synonyms: bool) -> list[str]:
    if old.journal_replies not in (None, new.journal_replies):
        return []
    before, after = old.values(), new.values()
    changed = [
        name
        for name in before
        if name in after
        and not name.startswith("validation/")  # These change whenever people add grades.
        and not is_same_number(before[name], after[name])
    ]
    if not changed:
        return []
    if old.scorer != SCORER_VERSION:
        cause = "this version reads or scores replies differently"
        if counts_synonyms:
            cause += ", and counts synonyms"
    elif old.taxonomy != new.taxonomy:
        cause = "the checklist is another" if old.taxonomy else "synonyms now count"
    else:
        cause = "the run's journal or samples, or a metric of your own, have been edited"
    name = min(changed, key=lambda name: name not in old.headline)
    was, now = score_text({"value": before[name]}), score_text({"value": after[name]})
    others = f", and {len(changed) - 1:,} more differ" if len(changed) > 1 else ""
    return [f"THE SCORES CHANGED, since {cause}: {name} was {was} and is {now}{others}."]
