"""Warnings, and the wording that messages share."""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from itertools import islice

from .text import clean_text

log = logging.getLogger("harness")

Warn = Callable[[str], None]
_input_warnings: ContextVar[Warn] = ContextVar("input_warnings", default=log.warning)


class Notes(list[str]):
    """A list of warnings. Each is logged at once, and kept so that a result can list it."""

    def warn(self, message: str) -> None:
        if (message := clean_text(message)) not in self:
            self.append(message)
            log.warning(message)

    def taking_input_warnings(self) -> AbstractContextManager[None]:
        """Within this block, also collect the warnings of `warn_of_input`."""
        return _input_warnings_to(self.warn)


def ignoring_input_warnings() -> AbstractContextManager[None]:
    """Within this block, drop the warnings of `warn_of_input`."""
    return _input_warnings_to(lambda message: None)


@contextmanager
def _input_warnings_to(warn: Warn) -> Iterator[None]:
    token = _input_warnings.set(warn)
    try:
        yield
    finally:
        _input_warnings.reset(token)


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """A number with its noun, such as "1 reply" or "1,200 replies"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def some_of(names: Collection[object], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    shown = ", ".join(str(name) for name in islice(names, most))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def in_a_list(names: Sequence[str]) -> str:
    """Names as a sentence lists them: "A, B and C"."""
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} and {names[-1]}"


def warn_of_input(message: str) -> None:
    """Warn about an input file, from code that has no access to its caller's Notes."""
    _input_warnings.get()(message)


def dollars(amount: float | None) -> str:
    """An amount of US dollars, which may be unknown."""
    if amount is None:
        return "unknown"
    return f"${amount:.4f}" if 0 < amount < 1 else f"${amount:,.2f}"
