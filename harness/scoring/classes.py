"""Scores of one class for each sample."""

from ..core import ONE_CLASS, UNLISTED, Scored
from ..stats import Statistic, Undefined
from .metric import Metric
from .sheet import Sheet

NO_LABELS = "no scored sample has a label"


def with_class(sheet: Sheet) -> Sheet:
    """The rows that are labelled with one class."""
    return sheet.where(lambda row: (one := row.sample.target.get("class")) and isinstance(one, str))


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


def with_classes(sheet: Sheet) -> Sheet:
    """The rows that are labelled with a set of classes, which may be empty, or with one."""
    return sheet.where(lambda row: row.sample.target.get("class", "") != "")


def true_classes(row: Scored) -> set[str]:
    """The ids of a sample's classes."""
    label = row.sample.target["class"]
    return {label} if isinstance(label, str) else set(label)


PARTS = [Metric("classes", class_metrics, reads=(ONE_CLASS,), lower_is_better=("unlisted_rate",))]
