"""Keep two commands from buying the same replies at the same time."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from ..storage.folder import file_lock


class QuestionLocks:
    """One lock in the cache's folder for each `questions_key` that a command pays for."""

    def __init__(self, cache: Path) -> None:
        self._folder, self._held, self._keys = cache / "locks", ExitStack(), set[str]()

    def hold(self, keys: Iterable[str]) -> None:
        """Hold these locks too, waiting for any command that has one.

        All are taken afresh in sorted order, or two commands could each wait for the other.
        """
        if (wanted := self._keys.union(keys)) != self._keys:
            self.release()
            for key in sorted(wanted):
                self._held.enter_context(file_lock(self._folder / key))
            self._keys = wanted

    def release(self) -> None:
        self._held.close()
        self._keys = set()
