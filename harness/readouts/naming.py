"""Find the classes that a reply names. A name that fits two is never guessed at."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from ..core import UNLISTED, Answer, Categories, Field, Record, in_order, words

_DENIALS = {"not", "no", "cannot", "neither", "unlike", "isn", "doesn"}

Readout = Callable[[Iterable[Record], Categories, Sequence[str]], Iterator[Record]]
"""Given all the records, the classes and the fields to fill. It returns a record for each."""


def find_classes(
    records: Iterable[Record], classes: Categories, fields: Sequence[str]
) -> Iterator[Record]:
    index = _Index(classes)
    for record in records:
        if isinstance(answer := record.result, Answer):
            [(kind, said)] = answer.fields.items()
            record = record._replace(result=Answer({kind: said, "class": index.read(kind, said)}))
        yield record


class _Index:
    def __init__(self, classes: Categories) -> None:
        self._ids = {words(name): one.id for one in classes for name in one.names}
        self._longest = max(map(len, self._ids), default=0)

    def read(self, kind: str, said: Field) -> Field:
        if kind == "name" and said.status == "abstained" and ("unknown",) in self._ids:
            return Field("answered", self._ids["unknown",])
        if said.value is None:
            return said
        if kind == "scores":
            scored = sorted((id, p) for name, p in said.value if (id := self._within(name)) and p)
            return Field("answered", tuple({id: p for id, p in scored if id != UNLISTED}.items()))
        if kind == "name":
            found = self._chosen(said.value.splitlines())
            return Field("answered", found) if found else Field("invalid")
        if isinstance(said.value, str):
            return Field("answered", self._ids.get(words(said.value), UNLISTED))
        return Field("answered", in_order(filter(None, map(self._ids.get, map(words, said.value)))))

    def _chosen(self, lines: list[str]) -> str | None:
        """By the first line that names a class. An explanation may follow."""
        return next((id for id in map(self._within, lines) if id != UNLISTED), UNLISTED)

    def _within(self, text: str) -> str | None:
        """The one class that the text names, by its longest name; None if that is in doubt."""
        said, found, at = words(text), set[str](), 0
        while at < len(said):
            spans = (said[at : at + size] for size in range(self._longest, 0, -1))
            if name := next((span for span in spans if span in self._ids), None):
                if _DENIALS.intersection(said[:at]):
                    return None
                found.add(self._ids[name])
            at += len(name) if name else 1
        return None if len(found) > 1 else next(iter(found), UNLISTED)
