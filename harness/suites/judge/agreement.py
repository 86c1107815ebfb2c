"""Do judges agree with each other, and with people?"""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from ...core import Scored, counted
from ...scoring.comparison import Arm, paired_sheets
from ...scoring.sheet import Sheet
from ...scoring.terms import Term
from ...stats.intervals import Floats
from ...stats.statistics import Combined, RaterKappa, Share, Statistic
from ...storage.folder import RunFolder
from ...storage.info import Validation

Grades = Mapping[str, Mapping[str, bool]]
"""One person's yes or no, by sample id and criterion."""

UNVALIDATED = "UNVALIDATED JUDGE: nobody has checked these grades. See `harness validate`."
_FEWEST_GRADES = 30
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
    """The majority's rate (a tie is missing), unanimity, and the mean of the pairwise kappas."""
    sheets, scores = paired_sheets(arms), dict[str, Statistic]()
    clusters = sheets[0].clusters
    for name in criteria:
        votes = np.array([[_vote(row, name) for row in sheet] for sheet in sheets], np.int64)
        lead, full = votes.sum(0), (votes != 0).all(0)
        scores[f"judge/{name}/rate"] = Share(lead[lead != 0] > 0, clusters[lead != 0])
        scores[f"panel/{name}/unanimous"] = Share(np.abs(lead[full]) == len(arms), clusters[full])
        kappas = [
            RaterKappa(a[full] + 1, b[full] + 1, clusters[full]) for a, b in combinations(votes, 2)
        ]
        scores[f"panel/{name}/kappa"] = Combined(
            lambda *each: np.mean(each, axis=0),
            *kappas,
            clusters=clusters[full],
            bounds=RaterKappa.bounds,
        )
    return scores


def validation_scores(
    sheet: Sheet, people: Sequence[Grades], criteria: Sequence[str]
) -> dict[str, Statistic]:
    """Each person's grade of an item is one observation, and items stay with their cluster."""
    scores: dict[str, Statistic] = {}
    for name in criteria:
        votes = np.array([_vote(row, name) for row in sheet], np.int64)
        human = np.array(
            [
                [grades.get(row.sample.id, {}).get(name, np.nan) for row in sheet]
                for grades in people
            ],
            float,
        )
        person, item = np.nonzero(~np.isnan(human) & (votes != 0))
        true, said, clusters = human[person, item] > 0, votes[item] > 0, sheet.clusters[item]
        rest = np.isnan(human).all(0) & (votes != 0)
        unchecked = Share(votes[rest] > 0, sheet.clusters[rest])
        found: dict[str, Statistic] = {
            "kappa": RaterKappa(true.astype(np.int64), said.astype(np.int64), clusters),
            "sensitivity": Share(said[true], clusters[true]),
            "specificity": Share(~said[~true], clusters[~true]),
            "corrected_rate": _corrected(Share(true, clusters), Share(said, clusters), unchecked),
        }
        if len(people) > 1:
            both = ~np.isnan(human[:2]).any(0)
            first, second = human[:2, both].astype(np.int64)
            found["people_kappa"] = RaterKappa(first, second, sheet.clusters[both])
        scores |= {f"validation/{name}/{key}": score for key, score in found.items()}
    return scores


def _corrected(people: Share, judge: Share, unchecked: Share) -> Statistic:
    """Prediction-powered inference: the people's rate, moved by how the judge's rate on the rest
    differs from its rate on their items, weighted to make the variance least."""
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
    folder: RunFolder, sheet: Sheet, criteria: Sequence[str]
) -> tuple[dict[str, Statistic], str]:
    """A judge's agreement with the people's grades in its folder, and a notice of how it stands."""
    if not (found := folder.read_extra("validation.json", Validation)):
        return {}, UNVALIDATED
    graded = counted(len({sample for person in found.people for sample in person}), "item")
    scores = validation_scores(sheet, found.people, criteria)
    notice = f"This judge was checked against people's grades of {graded}: see validation/."
    if few := [
        n for n in criteria if scores[f"validation/{n}/kappa"].clusters.size < _FEWEST_GRADES
    ]:
        notice = f"UNVALIDATED, with under {_FEWEST_GRADES} grades each: {', '.join(few)}. {notice}"
    return scores, notice
