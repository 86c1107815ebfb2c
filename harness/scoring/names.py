"""What a checklist shows about the names that a model gave."""

from ..stats import Statistic
from ..taxa import RANKS
from .metric import Metric
from .sheet import Sheet


def name_metrics(sheet: Sheet) -> dict[str, Statistic]:
    """Of the names given at each rank, the share that the checklist lacks; and of the answers
    that name two ranks or more, the share whose ranks cannot all be true together."""
    rows = sheet.where(lambda row: row.sample.name_notes)
    if not rows.rows:
        return {}
    several = rows.where(lambda row: sum(bool(f.value) for f in row.answer.fields.values()) > 1)
    scores: dict[str, Statistic] = {
        "names/contradiction_rate": several.share(lambda row: row.sample.name_notes["contradicts"])
    }
    listed = rows.where(lambda row: "absent" in row.sample.name_notes)
    return scores | {f"names/{rank}/absent_rate": _absent_rate(listed, rank) for rank in RANKS}


def _absent_rate(rows: Sheet, rank: str) -> Statistic:
    named = rows.where(lambda row: row.answer.fields[rank].value)
    return named.share(lambda row: rank in row.sample.name_notes["absent"])


NAME_METRIC = Metric("names", name_metrics, lower_is_better=("names/*",))
"""Every task has it. It gives scores only where a checklist was used."""
