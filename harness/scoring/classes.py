"""Scores of one class for each sample."""

import numpy as np

from ..core import UNLISTED, Categories, Scored
from ..stats import Combined, MacroF1, Statistic, Undefined, codes
from .sheet import Sheet

NO_LABELS = "no scored sample has a label"


def with_class(sheet: Sheet) -> Sheet:
    return sheet.where(lambda row: row.sample.target.get("class", "") != "")


def true_class(row: Scored) -> str:
    return str(row.sample.target["class"])


def said_class(row: Scored) -> str:
    """As a submission would have it."""
    return str(row.answer.fields["class"].value or UNLISTED)


def class_metrics(sheet: Sheet) -> dict[str, Statistic]:
    """F1 is the mean over the classes in the truth. An answer outside the list is a miss."""
    rows = with_class(sheet)
    if not rows.rows:
        return dict.fromkeys(("f1", "accuracy"), Undefined(NO_LABELS))
    return {
        "f1": rows.macro_f1(map(true_class, rows), map(said_class, rows)),
        "accuracy": rows.share(lambda row: said_class(row) == true_class(row)),
        "unlisted_rate": rows.share(lambda row: said_class(row) == UNLISTED),
    }


def wildvision_metrics(sheet: Sheet, classes: Categories) -> dict[str, Statistic]:
    """The authors' mean runs over every id up to the largest seen, so an unused id scores 0.
    Folders are numbered in the order of their names."""
    rows = with_class(sheet)
    if not rows.rows:
        return {"macro_f1": Undefined(NO_LABELS)}
    truth, said = [*map(true_class, rows)], [*map(said_class, rows)]
    numbers = {one.id: place for place, one in enumerate(classes)}
    over = 1 + max(numbers.get(id, 0) for id in {*truth, *said})
    known: dict[str, int] = {}
    score = MacroF1(codes(truth, known), codes(said, known), rows.clusters, list(known), over=over)
    return {"macro_f1": score}


def trait_metrics(sheet: Sheet, classes: Categories) -> dict[str, Statistic]:
    """For each trait the F1 of having it and of lacking it, averaged; then the mean of those."""
    rows = with_class(sheet)

    def of_trait(trait: str) -> Statistic:
        truth = np.array([trait in row.sample.target["class"] for row in rows], np.int64)
        said = np.array(
            [trait in (row.answer.fields["class"].value or ()) for row in rows], np.int64
        )
        over = 1 + int(max(truth.max(initial=0), said.max(initial=0)))
        return MacroF1(truth, said, rows.clusters, over=over)

    each = {f"{one.id}/f1": of_trait(one.id) for one in classes}
    mean = Combined(lambda *scores: np.mean(scores, axis=0), *each.values())
    mean.clusters = rows.clusters
    return {"macro_f1": mean, **each}
