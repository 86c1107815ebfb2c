"""Find the classes that a text names. A name that fits two is never guessed at."""

from ..core import UNLISTED, Categories, words

_DENIALS = {"not", "no", "cannot", "neither", "unlike", "isn", "doesn"}


class ClassIndex:
    """A task's classes by their names, whatever the case and punctuation."""

    def __init__(self, classes: Categories) -> None:
        self._ids = {words(name): one.id for one in classes for name in one.names}
        self._longest = max(map(len, self._ids), default=0)

    def named(self, name: str) -> str:
        """The class that has just this name, or UNLISTED."""
        return self._ids.get(words(name), UNLISTED)

    def within(self, text: str) -> str | None:
        """The one class in the text, by its longest name; UNLISTED if none, None if in doubt."""
        said, found, at = words(text), set[str](), 0
        while at < len(said):
            spans = (said[at : at + size] for size in range(self._longest, 0, -1))
            if name := next((span for span in spans if span in self._ids), None):
                if _DENIALS.intersection(said[:at]):
                    return None
                found.add(self._ids[name])
            at += len(name) if name else 1
        return None if len(found) > 1 else next(iter(found), UNLISTED)
