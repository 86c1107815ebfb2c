"""Warnings, and the wording that messages share."""

import logging
from collections.abc import Callable, Collection
from itertools import islice

from .text import clean_text

log = logging.getLogger("harness")

Warn = Callable[[str], None]


class Notes(list[str]):
    def warn(self, message: str) -> None:
        if (message := clean_text(message)) not in self:
            self.append(message)
            log.warning(message)


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def some_of(names: Collection[object], most: int = 5) -> str:
    shown = ", ".join(str(name) for name in islice(names, most))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
