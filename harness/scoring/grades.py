"""How often a judge says yes on each criterion."""

from ..stats import Statistic
from .sheet import Sheet


def grade_metrics(sheet: Sheet) -> dict[str, Statistic]:
    """A rate is over the readable verdicts alone: an unreadable one is missing, never a grade."""
    scores: dict[str, Statistic] = {}
    for name in sheet.rows[0].answer.fields if sheet.rows else ():
        scores |= _on_criterion(sheet, name)
    scores["judge/incomplete_rate"] = sheet.share(
        lambda row: not all(f.value for f in row.answer.fields.values())
    )
    return scores


def _on_criterion(sheet: Sheet, name: str) -> dict[str, Statistic]:
    graded = sheet.where(lambda row: row.answer.fields[name].value)
    return {
        f"judge/{name}/rate": graded.share(lambda row: row.answer.fields[name].value == "yes"),
        f"judge/{name}/missing_rate": sheet.share(lambda row: not row.answer.fields[name].value),
    }
