"""Measure how well judges agree with each other, and with people."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from ...core import Scored, counted
from ...scoring.comparison import Arm, paired_samples
from ...scoring.scored_samples import ScoredSamples
from ...scoring.terms import Term
from ...stats.intervals import Floats
from ...stats.statistics import Combined, RaterKappa, Share, Statistic
from ...storage.folder import RunFolder
from ...storage.info import Validation

Grades = Mapping[str, Mapping[str, bool]]
"""One person's yes or no, by sample id and criterion."""

_WARNING = "UNVALIDATED"
UNVALIDATED = f"{_WARNING} JUDGE: nobody has checked these grades. See `harness validate`."
_MIN_GRADES = 30
AGREEMENT_TERMS = {
    "panel/{criterion}/unanimous": Term(
        "{criterion}: unanimous", "The share of texts on which all the judges agree."
    ),
    "panel/{criterion}/kappa": Term(
        "{criterion}: judges' kappa",
        "Agreement between two judges beyond chance, averaged. Blind is 0.",
    ),
    "validation/{criterion}/kappa": Term(
        "{criterion}: kappa with people",
        "Agreement with people's grades beyond chance. Blind is 0.",
    ),
    "validation/{criterion}/sensitivity": Term(
        "{criterion}: sensitivity", "How often the judge says yes where people do."
    ),
    "validation/{criterion}/specificity": Term(
        "{criterion}: specificity", "How often the judge says no where people do."
    ),
    "validation/{criterion}/corrected_rate": Term(
        "{criterion}: corrected rate", "The share of yes, corrected by people's grades of a sample."
    ),
    "validation/{criterion}/people_kappa": Term(
        "{criterion}: people's kappa", "Agreement between two people beyond chance. Blind is 0."
    ),
}


def panel_scores(arms: Sequence[Arm], criteria: Sequence[str]) -> dict[str, Statistic]:
    """Score a panel of judges on each criterion.

    - `judge/CRITERION/rate`: the share of yes by majority vote. A tie counts as missing.
    - `panel/CRITERION/unanimous`: how often all the judges agree, among the texts that all graded.
    - `panel/CRITERION/kappa`: Cohen's kappa on those texts, averaged over the pairs of judges.
    """
    by_judge, scores = paired_samples(arms), dict[str, Statistic]()
    clusters = by_judge[0].clusters
    for name in criteria:
        votes = np.array([[_vote(row, name) for row in scored] for scored in by_judge], np.int64)
        margin, all_graded = votes.sum(0), (votes != 0).all(0)
        scores[f"judge/{name}/rate"] = Share(margin[margin != 0] > 0, clusters[margin != 0])
        scores[f"panel/{name}/unanimous"] = Share(
            np.abs(margin[all_graded]) == len(arms), clusters[all_graded]
        )
        kappas = [
            RaterKappa(a[all_graded] + 1, b[all_graded] + 1, clusters[all_graded])
            for a, b in combinations(votes, 2)
        ]
        scores[f"panel/{name}/kappa"] = Combined(
            lambda *each: np.mean(each, axis=0),
            *kappas,
            clusters=clusters[all_graded],
            bounds=RaterKappa.bounds,
        )
    return scores


def validation_scores(
    scored: ScoredSamples, people: Sequence[Grades], criteria: Sequence[str]
) -> dict[str, Statistic]:
    """Score a judge against people's grades, counting each person's grade of an item once.

    - `validation/CRITERION/kappa`: Cohen's kappa between the judge and the people.
    - `validation/CRITERION/sensitivity`: how often the judge says yes where a person does.
    - `validation/CRITERION/specificity`: how often the judge says no where a person does.
    - `validation/CRITERION/corrected_rate`: an estimate of the share of yes that people would give
      on all the items, by prediction-powered inference.
    - `validation/CRITERION/people_kappa`: Cohen's kappa between the first two people.
    """
    scores: dict[str, Statistic] = {}
    for name in criteria:
        votes = np.array([_vote(row, name) for row in scored], np.int64)
        human = np.array(
            [
                [grades.get(row.sample.id, {}).get(name, np.nan) for row in scored]
                for grades in people
            ],
            float,
        )
        person, item = np.nonzero(~np.isnan(human) & (votes != 0))
        true, said, clusters = human[person, item] > 0, votes[item] > 0, scored.clusters[item]
        rest = np.isnan(human).all(0) & (votes != 0)
        unchecked = Share(votes[rest] > 0, scored.clusters[rest])
        found: dict[str, Statistic] = {
            "kappa": RaterKappa(true.astype(np.int64), said.astype(np.int64), clusters),
            "sensitivity": Share(said[true], clusters[true]),
            "specificity": Share(~said[~true], clusters[~true]),
            "corrected_rate": _corrected(Share(true, clusters), Share(said, clusters), unchecked),
        }
        if len(people) > 1:
            both = ~np.isnan(human[:2]).any(0)
            first, second = human[:2, both].astype(np.int64)
            found["people_kappa"] = RaterKappa(first, second, scored.clusters[both])
        scores |= {f"validation/{name}/{key}": score for key, score in found.items()}
    return scores


def _corrected(people: Share, judge: Share, unchecked: Share) -> Statistic:
    """Estimate the people's rate on all items, by prediction-powered inference.

    The estimate is the people's rate, plus a weight times the gap between the judge's rate on the
    unchecked items and its rate on the checked ones. The weight, from 0 to 1, minimises the
    variance.
    """
    if not len(unchecked.hits) or not len(judge.hits) or not (spread := judge.hits.var()):
        return people
    covariance = np.cov(people.hits, judge.hits, bias=True)[0, 1]
    weight = np.clip(covariance / (spread * (1 + len(judge.hits) / len(unchecked.hits))), 0, 1)

    def formula(human: Floats, on_sample: Floats, on_rest: Floats) -> Floats:
        rate: Floats = np.clip(human + weight * (on_rest - on_sample), 0, 1)
        return rate

    return Combined(formula, people, judge, unchecked)


def _vote(row: Scored, name: str) -> int:
    return {"yes": 1, "no": -1}.get(row.answer.fields[name].value, 0)


def validated_scores(
    folder: RunFolder, scored: ScoredSamples, criteria: Sequence[str]
) -> tuple[dict[str, Statistic], str]:
    """Score a judge against the people's grades in its folder, and say whether it is validated."""
    if not (found := folder.read_json_file("validation.json", Validation)):
        return {}, UNVALIDATED
    graded = counted(len({sample for person in found.people for sample in person}), "item")
    scores = validation_scores(scored, found.people, criteria)
    notice = f"This judge was checked against people's grades of {graded}: see validation/."
    if few := [n for n in criteria if scores[f"validation/{n}/kappa"].clusters.size < _MIN_GRADES]:
        notice = f"{_WARNING}, with under {_MIN_GRADES} grades each: {', '.join(few)}. {notice}"
    return scores, notice


def is_validated(notice: str | None) -> bool:
    """Tell from the notice that `validated_scores` gave whether people have checked the judge."""
    return _WARNING not in (notice or "")
