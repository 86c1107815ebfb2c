"""Judges' grades beside the scores of the models that they judged."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

from ...core import in_a_list
from ...files.table_model import Cell, Heading, Row, Table
from ...runs.documents import Score
from ...runs.judging import count_unexplained, is_same_family
from ...runs.run import Run
from ...runs.run_settings import settings_of
from ...stats.formatting import NOTHING, ROUGH_INTERVALS, interval_text, score_text
from .entries import with_marks
from .labels import labels

_MARKS = {
    "unvalidated": "An unvalidated judge has not been checked against enough of people's grades.",
    "same family": "A judge of the same family as the model may favour it.",
    "incomplete": "An incomplete judge has not graded every reply.",
}


class Grades(TypedDict):
    """One `judge`'s grades of one `model`'s explanations, beside its `score` on `metric`.

    `criteria` has the share of yes for each question of the rubric. Of the `graded` replies, so
    many are `unexplained`. `marks` may hold "unvalidated", "same family" and "incomplete".
    """

    model: str
    run: str
    judge: str
    judge_run: str
    metric: str
    title: str
    score: Score
    criteria: dict[str, Score]
    graded: int
    unexplained: int
    marks: list[str]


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
        shown = metric or run.scores.headline[0]
        for judge, name in zip(latest, labels(latest), strict=True):
            rates = {c: judge.estimate(f"judge/{c}/rate") for c in judge.task.shape.fields}
            grades = Grades(
                model=label,
                run=str(run.folder.path),
                judge=name,
                judge_run=str(judge.folder.path),
                metric=shown,
                title=run.task.with_usable_metrics.explain(shown).title,
                score=run.estimate(shown),
                criteria=rates,
                graded=len(judge.samples) - judge.scores.counts["failed"],
                unexplained=count_unexplained(judge.samples),
                marks=judge_marks(judge, run),
            )
            found.append(grades)
    return found


def judge_marks(judge: Run, judged: Run) -> list[str]:
    applies = {
        "unvalidated": "UNVALIDATED" in (judge.scores.notice or ""),
        "same family": is_same_family(judge.spec.model, judged.spec.model),
        "incomplete": judge.scores.status != "complete",
    }
    return [mark for mark in _MARKS if applies[mark]]


def grades_table(grades: Sequence[Grades], about: str, notes: Sequence[str] = ()) -> Table:
    """Give a row to each model and judge, with the model's score and then its grades."""
    criteria = list(dict.fromkeys(name for one in grades for name in one["criteria"]))
    titles = list(dict.fromkeys(one["title"] for one in grades))

    def row(one: Grades) -> Row:
        scores = [one["score"] if one["title"] == title else None for title in titles]
        figures = map(_cell, [*scores, *map(one["criteria"].get, criteria)])
        judge = Cell(with_marks(one["judge"], one["marks"]))
        return [Cell(one["model"]), judge, Cell(f"{one['graded']:,}"), *figures]

    rows = [*map(row, grades)]
    caption = [
        f"Judged explanations: {about}. Each grade is the share of yes among a judge's readable "
        "grades, with its 95% interval. n is the replies graded. The rubric is not a benchmark's.",
        *(meaning for mark, meaning in _MARKS.items() if any(mark in g["marks"] for g in grades)),
    ]
    if unexplained := {g["model"]: g for g in grades if g["unexplained"]}:
        each = [f"{one['unexplained']:,} of {model}" for model, one in unexplained.items()]
        caption.append(f"Replies with no explanation were graded too: {in_a_list(each)}.")
    if any(cell.below.startswith("~") for cells in rows for cell in cells):
        caption.append(ROUGH_INTERVALS)
    records = [
        {"board": about, "model": one["model"], "judge": with_marks(one["judge"], one["marks"])}
        | {"metric": f"judge/{name}/rate", **rate}
        for one in grades
        for name, rate in one["criteria"].items()
    ]
    headings = [*map(Heading, ["Model", "Judge", "n", *titles, *criteria])]
    return Table(" ".join([*caption, *notes]), headings, [rows], records)


def _cell(score: Score | None) -> Cell:
    return Cell(score_text(score), interval_text(score)) if score else Cell(NOTHING)
