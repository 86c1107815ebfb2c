"""Resolve synonyms in a run's labels and answers."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ..core import Answer, Record, Sample
from ..taxa.lineage import read_lineage
from ..taxa.ranks import RANKS
from .index import Checklist
from .synonyms import NameUsage, Resolved, only_meaning, resolve

Names = tuple[str | None, ...]


class Excerpt(Struct):
    """The entries of a checklist that one run needed, so that it rescores from its folder alone."""

    source: str
    digest: str
    lists_valid_names: bool
    fix_spelling: bool
    usages: dict[str, list[NameUsage]] = {}
    near: dict[str, list[str]] = {}
    format: int = 1


class Resolver:
    """Replaces synonyms in a run's labels and answers by the accepted names.

    With a checklist it fills the excerpt; without one it reads from it.
    """

    def __init__(self, excerpt: Excerpt, checklist: Checklist | None = None) -> None:
        self.excerpt, self._checklist = excerpt, checklist
        self._labels: set[str | None] = set()
        self._resolved = cache(self._resolve)

    def records(self, records: Iterable[Record], samples: Iterable[Sample]) -> Iterator[Record]:
        self._labels = {name for sample in samples for name in _labels(sample)}
        return map(self._record, records)

    def about(self) -> dict[str, Any]:
        """The checklist's `source` and `sha256`, and whether spelling was mended."""
        used = self.excerpt
        return {"source": used.source, "sha256": used.digest, "fix_spelling": used.fix_spelling}

    def sample(self, sample: Sample) -> Sample:
        written = _labels(sample)
        found = self._resolved(written, False)
        changes = [f"label {change}" for change in found.changes]
        names = {"changes": changes, "ambiguous": found.ambiguous}
        target = {rank: name or "" for rank, name in found.names.items()}
        cluster = target["species"] if sample.cluster == written[-1] else sample.cluster
        tags = sample.tags | {"as_written": sample.target, "names": names}
        return replace(sample, target=sample.target | target, cluster=cluster, tags=tags)

    def _record(self, record: Record) -> Record:
        sample, answer = self.sample(record.sample), record.result
        if not isinstance(answer, Answer):
            return record._replace(sample=sample)
        said = tuple(answer.fields[rank].value for rank in RANKS)
        found = self._resolved(said, self.excerpt.fix_spelling)
        fields = {}
        for rank, given, label in zip(RANKS, said, _labels(record.sample), strict=True):
            # An answer that matches the label as written stays right, wherever the label goes.
            name = sample.target[rank] if given and given == label else found.names[rank]
            fields[rank] = replace(answer.fields[rank], value=name)
        notes = sample.name_notes
        pairs = zip(said, fields.values(), strict=True)
        notes["changes"] += [f"answer {a} -> {b.value}" for a, b in pairs if a != b.value]
        notes["ambiguous"] += found.ambiguous
        notes["contradicts"] = found.contradicts
        if self.excerpt.lists_valid_names:
            notes["absent"] = found.absent
        return record._replace(sample=sample, result=Answer(fields, answer.rule))

    def _resolve(self, names: Names, mend: bool) -> Resolved:
        given = dict(zip(RANKS, names, strict=True))
        correct, is_complete = self._correct if mend else None, self.excerpt.lists_valid_names
        return resolve(given, self._look_up, lists_valid_names=is_complete, correct=correct)

    def _look_up(self, rank: str, name: str) -> list[NameUsage]:
        key = f"{rank} {name}"
        if self._checklist and key not in self.excerpt.usages:
            self.excerpt.usages[key] = self._checklist.look_up(rank, name)
        return self.excerpt.usages.get(key, [])

    def _correct(self, rank: str, name: str) -> str | None:
        if name in self._labels:  # Valid, though the checklist lacks it.
            return None
        key = f"{rank} {name}"
        if self._checklist and key not in self.excerpt.near:
            self.excerpt.near[key] = self._checklist.near(rank, name)
        return only_meaning(self.excerpt.near.get(key, []), rank, self._look_up)


def _labels(sample: Sample) -> Names:
    return tuple(field.value for field in read_lineage(sample.target).values())
