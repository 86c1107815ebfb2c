"""Find a challenge's tables in its download."""

from pathlib import Path

from ...core import InputError, some_of
from ...datasets.dataset import LoadContext
from ...files.tables import TABLE_SUFFIXES
from ...images.finding import FileIndex


class Challenge:
    """A challenge's download. `--data` is its folder, or the one table in it to score against."""

    def __init__(self, context: LoadContext) -> None:
        path = context.path
        self.given = None if path.is_dir() else path
        self.root = path if path.is_dir() else path.parent
        self.index = FileIndex(self.root, None if context.purpose == "score" else context.warn)
        self._context = context

    def tables(self, *patterns: str) -> list[Path]:
        found = (file for pattern in patterns for file in self.index.named(pattern))
        return list(dict.fromkeys(f for f in found if f.suffix.lower() in TABLE_SUFFIXES))

    def required(self, pattern: str, example: str) -> list[Path]:
        if not (found := self.tables(pattern)):
            raise InputError(f"{self.root} holds no {example}. Put it there, or check --data.")
        return found

    def to_score(self, pattern: str, example: str) -> list[Path]:
        """The table that `--data` names, or else the tables that match the pattern."""
        return [self.given] if self.given else self.required(pattern, example)

    def truth(self) -> Path | None:
        """Find the labels of a test set. The organisers publish none, so the user supplies them."""
        if self.given:
            return self.given
        submitted = self._context.submitted
        found = [f for f in self.tables("*truth*", "*solution*") if f.resolve() != submitted]
        if len(found) > 1:
            raise InputError(f"The truth could be {some_of(found)}. Give --data the right file.")
        for file in found:
            self._context.warn(f"Taking {file} as the truth.")
        return next(iter(found), None)
