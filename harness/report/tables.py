"""Tables as Markdown, LaTeX or CSV. In each, text from users and models stays text."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from itertools import chain
from operator import attrgetter
from pathlib import Path

from ..core import InputError, dollars
from .shown import ShownRun, by_task, interval_text, labels, score_text

Rows = Sequence[Sequence[object]]

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "–": "--",
    "·": r"\textperiodcentered{}",
} | {char: f"\\{char}" for char in "&%$#_{}"}


def _markdown(rows: Rows) -> str:
    def cell(value: object) -> str:
        return re.sub(r"([\\`*_\[\]<>|&$~!#])", r"\\\1", _one_line(value))

    header, *body = ("| " + " | ".join(map(cell, row)) + " |\n" for row in rows)
    return header + "|" + "---|" * len(rows[0]) + "\n" + "".join(body)


def _latex(rows: Rows) -> str:
    def cell(value: object) -> str:
        text = "".join(_LATEX.get(char, char) for char in _one_line(value))
        return f"{{}}{text}" if text.startswith(("[", "*")) else text  # Not an argument of \\.

    header, *body = (" & ".join(map(cell, row)) + " \\\\\n" for row in rows)
    table = f"\\hline\n{header}\\hline\n{''.join(body)}\\hline\n"
    return f"\\begin{{tabular}}{{{'l' * len(rows[0])}}}\n{table}\\end{{tabular}}\n"


def _csv(rows: Rows) -> str:
    def cell(value: object) -> object:
        is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if is_formula else value

    text = io.StringIO()
    csv.writer(text).writerows([cell(value) for value in row] for row in rows)
    return text.getvalue()


def _one_line(value: object) -> str:
    text = "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
    return re.sub(r"[\s\x00-\x1f]+", " ", text)


TABLE_FORMATS: dict[str, Callable[[Rows], str]] = {".md": _markdown, ".tex": _latex, ".csv": _csv}


def table_text(rows: Rows, suffix: str) -> str:
    """Rows as text in the format of this suffix. The first row is the header."""
    return TABLE_FORMATS[suffix](rows)


def leaderboard_text(runs: Sequence[ShownRun], suffix: str) -> str:
    """A table for each task; in CSV, one long table of every metric."""
    if suffix == ".csv":
        about = ("task", "backend", "setup", "period", "run", "standing")
        parts = ("value", "low", "high", "n", "clusters")
        rows = []
        for run in chain.from_iterable(by_task(runs).values()):
            facts = [*attrgetter(*about)(run), run.scores["status"]]
            rows += [
                [*facts, n, *map(found.get, parts)] for n, found in run.scores["metrics"].items()
            ]
        return table_text([[*about, "status", "metric", *parts], *rows], suffix)
    tables = (_leaderboard(task, ranked) for task, ranked in by_task(runs).items())
    return "\n".join(table_text(table, suffix) for table in tables)


def _leaderboard(task: str, runs: Sequence[ShownRun]) -> Rows:
    def row(run: ShownRun, label: str) -> list[str]:
        estimates = (run.estimate(metric) for metric in run.headline)
        return [
            label if run.scores["status"] == "complete" else f"{label} (incomplete)",
            *(f"{score_text(found)} {interval_text(found)}".strip() for found in estimates),
            run.standing,
            dollars(run.scores["cost_usd"]),
        ]

    return [[task, *runs[0].headline, "against the best", "cost"], *map(row, runs, labels(runs))]


def output_format(path: Path, besides_tables: str) -> str:
    """The suffix of the file that --out names, if it is a table's or the one other allowed."""
    if (suffix := path.suffix.lower()) not in (formats := (besides_tables, *TABLE_FORMATS)):
        raise InputError(f"--out {path}: the name must end in one of {', '.join(formats)}.")
    return suffix
