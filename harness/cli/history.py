"""Print scores across periods."""

import json
from typing import TYPE_CHECKING

from .terminal import print_json, print_table, say, score_cell

if TYPE_CHECKING:
    import pandas


def print_history(frame: "pandas.DataFrame", all_metrics: bool, as_json: bool) -> None:
    rows = json.loads(frame.to_json(orient="records", double_precision=15))
    if as_json:
        print_json({"history": rows})
        return
    tables: dict[str, dict[str, dict[str, str]]] = {}
    for row in (row for row in rows if all_metrics or row["primary"]):
        table = tables.setdefault(f"{row['task']}: {row['metric']}", {})
        cells = table.setdefault(f"{row['backend']} {row['setup']}".strip(), {})
        cell = score_cell(row) + " incomplete" * (row["status"] != "complete")
        cells[row["period"]] = "\n".join(filter(None, [cells.get(row["period"]), cell]))
    for title, table in tables.items():
        periods = sorted({period for cells in table.values() for period in cells})
        say(title, "bold")
        print_table(
            ["", *periods], ([m, *(c.get(p, "-") for p in periods)] for m, c in table.items())
        )
        say()
