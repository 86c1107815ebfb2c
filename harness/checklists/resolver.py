"""Resolve synonyms in a run's labels and answers."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ..core import INVALID, Answer, Record, Sample
from ..taxa.lineage import EMPTY, Named, names_in, one_or_several, read_labels
from ..taxa.ranks import GROUPING_RANKS, RANKS
from .index import Checklist
from .synonyms import NameUsage, Resolved, only_meaning, resolve

Names = tuple[Named, ...]


class Excerpt(Struct):
    """The entries of a checklist that one run needed, so that it rescores from its folder alone."""

    source: str
    digest: str
    lists_valid_names: bool
    fix_spelling: bool
    usages: dict[str, list[NameUsage]] = {}
    near: dict[str, list[str]] = {}
    format: int = 1
    unlisted_ranks: list[str] = []
    """Those at which the checklist names nothing, and so cannot be said to lack a name."""


class Resolver:
    """Replaces synonyms in a run's labels and answers by the accepted names.

    With a checklist it fills the excerpt; without one it reads from it.
    """

    def __init__(self, excerpt: Excerpt, checklist: Checklist | None = None) -> None:
        self.excerpt, self._checklist = excerpt, checklist
        self._labels: set[str] = set()
        self._resolved = cache(self._resolve)

    def records(self, records: Iterable[Record], samples: Iterable[Sample]) -> Iterator[Record]:
        self._labels = {
            n for sample in samples for named in _labels(sample) for n in names_in(named)
        }
        return map(self._record, records)

    def about(self) -> dict[str, Any]:
        """The checklist's `source` and `sha256`, and whether spelling was mended."""
        used = self.excerpt
        return {"source": used.source, "sha256": used.digest, "fix_spelling": used.fix_spelling}

    def sample(self, sample: Sample) -> Sample:
        written = _labels(sample)
        found = self._resolved_each(written, False)
        changes = [f"label {change}" for change in found.changes]
        names = {"changes": changes, "ambiguous": found.ambiguous}
        target = {rank: _as_label(named) for rank, named in found.names.items()}
        cluster = target["species"] if sample.cluster == written[-1] else sample.cluster
        tags = sample.tags | {"as_written": sample.target, "names": names}
        return replace(sample, target=sample.target | target, cluster=str(cluster), tags=tags)

    def _record(self, record: Record) -> Record:
        sample, answer = self.sample(record.sample), record.result
        if not isinstance(answer, Answer):
            return record._replace(sample=sample)
        said = tuple(answer.fields.get(rank, INVALID).value for rank in RANKS)
        found = self._resolved_each(said, self.excerpt.fix_spelling)
        fields, notes = dict(answer.fields), sample.name_notes
        labels = zip(RANKS, said, _labels(record.sample), strict=True)
        for rank, given, label in (each for each in labels if each[0] in fields):
            # An answer that matches the label as written stays right, wherever the label goes.
            is_as_labelled = isinstance(given, str) and given == label != EMPTY
            name = sample.target[rank] if is_as_labelled else found.names[rank]
            fields[rank] = replace(fields[rank], value=name)
            if name != given:
                notes["changes"].append(f"answer {given} -> {name}")
        notes["ambiguous"] += found.ambiguous
        notes["contradicts"] = found.contradicts
        if self.excerpt.lists_valid_names:
            notes["absent"] = found.absent
            notes["unlisted_ranks"] = self.excerpt.unlisted_ranks
        return record._replace(sample=sample, result=Answer(fields, answer.rule))

    def _resolved_each(self, names: Names, mend: bool) -> Resolved:
        """Also for an empty frame, and for several organisms, whose names are resolved apart."""
        if EMPTY in names:
            return Resolved(dict(zip(RANKS, names, strict=True)), (), (), (), False)
        if not any(isinstance(named, tuple) for named in names):
            return self._resolved(names, mend)
        listed = dict(zip(RANKS, map(names_in, names), strict=True))
        alone: list[dict[str, str]] = [
            {rank: name} for rank in GROUPING_RANKS for name in listed[rank]
        ]
        alone += [{"genus": name.split()[0], "species": name} for name in listed["species"]]
        genera = set(listed["genus"]) - {one.get("genus") for one in alone}
        alone += [{"genus": name} for name in sorted(genera)]
        each = [self._resolved(tuple(map(one.get, RANKS)), mend) for one in alone]
        return Resolved(
            {rank: one_or_several(found.names[rank] for found in each) for rank in RANKS},
            changes=tuple(change for found in each for change in found.changes),
            absent=tuple(rank for found in each for rank in found.absent),
            ambiguous=tuple(name for found in each for name in found.ambiguous),
            contradicts=False,
        )

    def _resolve(self, names: tuple[str | None, ...], mend: bool) -> Resolved:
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
    return tuple(read_labels(sample.target).values())


def _as_label(named: Named) -> str | list[str]:
    if named == EMPTY:
        return []
    return list(named) if isinstance(named, tuple) else named or ""
