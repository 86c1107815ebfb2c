"""Write to the terminal. Markup and control characters in any text are shown, not obeyed."""

import errno
import json
import logging
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, cast

import click
from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from ..files.table_model import Table, in_parts
from ..stats.intervals import FEWEST_CLUSTERS

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_WIDTH_WITHOUT_WRAPPING = 10_000


class _SafeStream:
    """A standard stream that drops what it cannot write.

    A closed terminal or pipe must not end a command while paid replies are on their way.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(getattr(sys, self._name), attribute)

    def write(self, text: str) -> None:
        stream = getattr(sys, self._name)
        try:
            stream.write(text)
            stream.flush()
        except OSError as error:
            if self._name == "stdout" and error.errno not in (errno.EPIPE, errno.EIO):
                raise  # A full disk must not lose the results silently.
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), stream.fileno())


_stdout, _stderr = (cast(IO[str], _SafeStream(name)) for name in ("stdout", "stderr"))
error_console = Console(file=_stderr, highlight=False)

Document = Mapping[str, Any]

WRONG_INPUT, INCOMPLETE, GATE_FAILED = 2, 3, 4
"""Exit codes."""


def escaped_text(text: object, style: str = "") -> Text:
    """Text for rich to print, with control characters escaped and no markup interpreted."""
    return Text(_CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(text)), style)


def print_line(text: object = "", style: str = "") -> None:
    Console(file=_stdout, highlight=False).print(
        escaped_text(_encodable(str(text)), style), soft_wrap=True
    )


def print_error(text: str) -> None:
    error_console.print(escaped_text("Error: ", "bold red") + escaped_text(text), soft_wrap=True)


def compact_score(estimate: Mapping[str, Any] | None) -> str:
    """Write a score, its interval and its number of clusters on one line. ~ marks few clusters."""
    if not estimate or estimate["value"] is None:
        return "-"
    low, high, clusters = estimate["low"], estimate["high"], estimate["clusters"]
    interval = "[none]" if low is None else f"[{low:.2f},{high:.2f}]"
    interval = re.sub(r"\b0\.", ".", interval)  # So that three columns fit in 80 characters.
    rough = "~" if clusters < FEWEST_CLUSTERS else ""
    return f"{estimate['value']:.3f} {interval} {clusters}{rough}"


def print_json(document: object) -> None:
    stdout = click.get_current_context().meta.get("stdout")
    print(json.dumps(document, indent=2, allow_nan=False), file=stdout)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for title in header:
        table.add_column(escaped_text(title), overflow="fold")
    for row in rows:
        table.add_row(*(escaped_text(_encodable(str(cell))) for cell in row))
    Console(file=_stdout, width=table_width()).print(table)


def table_width() -> int:
    """How many characters wide a table may be. Only a terminal sets a limit."""
    return Console(file=_stdout).width if sys.stdout.isatty() else _WIDTH_WITHOUT_WRAPPING


class WarningHandler(logging.Handler):
    """Prints each warning once, since the runs of one command share most of their warnings."""

    def __init__(self) -> None:
        super().__init__()
        self._printed: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if record.getMessage() in self._printed:
            return
        self._printed.add(record.getMessage())
        error_console.print(
            escaped_text("Warning: ", "bold yellow") + escaped_text(record.getMessage()),
            soft_wrap=True,
        )


def _encodable(text: str) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def print_conversation(messages: Sequence[Mapping[str, Any]], sample: str | None) -> None:
    for message in messages:
        print_line(f"\n--- {message['role']} ---", "dim")
        for part in message["parts"]:
            if "text" in part:
                print_line(part["text"])
            else:
                print_line(f"[the pixels of {sample or 'the photo'}; no name, no metadata]", "dim")


def number_text(value: float | None, digits: int = 4) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def print_json_or_text(as_json: bool, document: object, text: str) -> None:
    if as_json:
        print_json(document)
    else:
        print_line(text)


def print_wide_table(table: Table) -> None:
    """Print a table with its intervals below their figures, in parts if it is too wide."""

    def width_of(table: Table, at: int) -> int:
        texts = (text for row in table.rows for text in (row[at].text, row[at].below))
        return 2 + max(map(len, [table.headings[at].text, *texts]))

    for part in in_parts(table, table_width(), width_of):
        rows = ([f"{cell.text}\n{cell.below}".strip() for cell in row] for row in part.rows)
        print_table([heading.text for heading in part.headings], rows)
