"""Judges' grades beside the scores of the models that they judged."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypedDict

from ...core import in_a_list
from ...files.table_model import Cell, Heading, Row, Table
from ...runs.documents import Score
from ...runs.judging import count_unexplained, is_same_family
from ...runs.run import Run
from ...runs.run_settings import settings_of
from ...runs.short_caveats import CAVEATS, caveats_of, meanings_of, statuses_of, with_caveats
from ...runs.table_cells import score_cell
from ...stats.formatting import ROUGH_INTERVALS, range_text
from ...suites.judge.agreement import is_validated
from .labels import labels

_CAVEATS = {
    "unvalidated": "An unvalidated judge has not been checked against enough of people's grades.",
    "same family": "A judge of the same family as the model may favour it.",
    **CAVEATS,
    "partial": "A partial judge was given only some of the replies.",
    "incomplete": "An incomplete judge has not graded every reply.",
    "many unread": "With many unread, over 10% of a judge's replies held no grade.",
}
_CHECKS = {"corrected_rate": "corrected by people's grades", "kappa": "kappa with people"}


class Grades(TypedDict):
    """One `judge`'s grades of one `model`'s explanations, beside its `score` on `metric`.

    `criteria` has the share of yes for each question of the rubric. If people checked the judge,
    `checks` has each criterion's `corrected_rate` and `kappa`. `shown` counts the replies that the
    judge was shown, and `unexplained` those of them with no explanation. `caveats` are the judge's,
    such as "unvalidated" and "same family", and `model_caveats` are the judged run's.
    """

    model: str
    run: str
    judge: str
    judge_run: str
    metric: str
    title: str
    score: Score
    criteria: dict[str, Score]
    checks: dict[str, dict[str, Score]]
    shown: int
    unexplained: int
    caveats: list[str]
    model_caveats: list[str]


def grades_of(
    judged: Mapping[Run, str], judges: Sequence[Run], metric: str | None = None
) -> list[Grades]:
    """Gather the grades of these runs, which are given with their labels.

    A run that was judged before it was complete has two runs of one judge, and the later counts.
    """
    found = []
    for run, label in judged.items():
        own = sorted(
            (one for one in judges if one.judged == run.name), key=lambda r: r.info.created
        )
        latest = list({repr(settings_of(one)): one for one in own}.values())
        beside = metric if metric and metric in run.scores.metrics else run.scores.headline[0]
        for judge, name in zip(latest, labels(latest, named=False), strict=True):
            rates = {c: judge.estimate(f"judge/{c}/rate") for c in judge.task.shape.fields}
            grades = Grades(
                model=label,
                run=str(run.folder.path),
                judge=name,
                judge_run=str(judge.folder.path),
                metric=beside,
                title=run.task.with_usable_metrics.explain(beside).title,
                score=run.estimate(beside),
                criteria=rates,
                checks=_checks_of(judge),
                shown=len(judge.samples),
                unexplained=count_unexplained(judge.samples),
                caveats=judge_caveats(judge, run),
                model_caveats=caveats_of(run),
            )
            found.append(grades)
    return found


def _checks_of(judge: Run) -> dict[str, dict[str, Score]]:
    criteria = judge.task.shape.fields
    if not any(name.startswith("validation/") for name in judge.scores.metrics):
        return {}
    return {
        check: {name: judge.estimate(f"validation/{name}/{check}") for name in criteria}
        for check in _CHECKS
    }


def judge_caveats(judge: Run, judged: Run) -> list[str]:
    applies = {
        "unvalidated": not is_validated(judge.scores.notice),
        "same family": is_same_family(judge.spec.model, judged.spec.model),
        "partial": len(judge.samples) < statuses_of(judged)["answered"],
    }
    return [*(caveat for caveat, is_so in applies.items() if is_so), *caveats_of(judge)]


def grades_table(grades: Sequence[Grades], about: str, notes: Sequence[str] = ()) -> Table:
    """Give a row to each model and judge, with the model's score and then its grades."""
    criteria = list(dict.fromkeys(name for one in grades for name in one["criteria"]))
    titles = list(dict.fromkeys(one["title"] for one in grades))

    def by_criterion(scores: Mapping[str, Score]) -> Row:
        return [score_cell(scores.get(name)) for name in criteria]

    rows: list[Row] = []
    for one in grades:
        model = Cell(with_caveats(one["model"], one["model_caveats"]))
        judge = Cell(with_caveats(one["judge"], one["caveats"]))
        scores = [score_cell(one["score"] if one["title"] == title else None) for title in titles]
        size = Cell(range_text([rate["n"] for rate in one["criteria"].values()]))
        rows.append([model, judge, size, *scores, *by_criterion(one["criteria"])])
        for check, found in one["checks"].items():
            blanks = [Cell("")] * (1 + len(titles))
            rows.append([Cell(""), Cell(_CHECKS[check]), *blanks, *by_criterion(found)])
    caption = [
        f"Judged explanations: {about}. Each grade is the share of yes among a judge's n readable "
        "grades, with its 95% interval. The rubric is not part of any published benchmark.",
        *_caption_notes(grades),
    ]
    if any(cell.below.startswith("~") for cells in rows for cell in cells):
        caption.append(ROUGH_INTERVALS)
    records = [{"board": about, **record} for one in grades for record in _records(one)]
    headings = [*map(Heading, ["Model", "Judge", "n", *titles, *criteria])]
    return Table(" ".join(dict.fromkeys([*caption, *notes])), headings, [rows], records)


def _caption_notes(grades: Sequence[Grades]) -> Iterator[str]:
    """Explain the caveats, and count the replies that had no explanation to grade."""
    of_judges = {caveat for one in grades for caveat in one["caveats"]}
    yield from (sentence for caveat, sentence in _CAVEATS.items() if caveat in of_judges)
    yield from meanings_of(caveat for one in grades for caveat in one["model_caveats"])
    if any(one["checks"] for one in grades):
        yield "Kappa is 1 for a judge that always agrees with people, and 0 for a blind one."
    fullest = {one["model"]: one for one in sorted(grades, key=lambda one: one["shown"])}
    counts = [
        f"{one['unexplained']:,} of {model}'s {one['shown']:,}"
        for model, one in fullest.items()
        if one["unexplained"]
    ]
    if counts:
        yield f"Replies with no explanation were graded too: {in_a_list(counts)}."


def _records(one: Grades) -> Iterator[dict[str, object]]:
    about = {"model": one["model"], "judge": one["judge"]}
    caveats = ", ".join([*one["model_caveats"], *(f"judge: {c}" for c in one["caveats"])])
    scores = {f"judge/{name}/rate": rate for name, rate in one["criteria"].items()}
    for check, found in one["checks"].items():
        scores |= {f"validation/{name}/{check}": score for name, score in found.items()}
    for metric, score in scores.items():
        yield {**about, "metric": metric, **score, "caveats": caveats}
