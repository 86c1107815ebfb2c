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
from .synonyms import NameUsage, Resolved, resolve, unambiguous_correction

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
    """The ranks at which the checklist has no names, so that no name there counts as absent."""


class Resolver:
    """Replaces synonyms in a run's labels and answers by the accepted names.

    With a checklist, each lookup is recorded in the excerpt. Without one, the excerpt is the only
    source.
    """

    def __init__(self, excerpt: Excerpt, checklist: Checklist | None = None) -> None:
        self.excerpt, self._checklist = excerpt, checklist
        self._labels: set[str] = set()
        self._resolve_cached = cache(self._resolve)

    def records(self, records: Iterable[Record], samples: Iterable[Sample]) -> Iterator[Record]:
        self._labels = {
            n for sample in samples for named in _labels(sample) for n in names_in(named)
        }
        return map(self._record, records)

    def about(self) -> dict[str, Any]:
        """The checklist's `source` and `sha256`, and whether spelling was corrected."""
        used = self.excerpt
        return {"source": used.source, "sha256": used.digest, "fix_spelling": used.fix_spelling}

    def sample(self, sample: Sample) -> Sample:
        """The sample with accepted names in its labels, and the original labels in its tags."""
        written = _labels(sample)
        found = self._resolve_lineage(written, corrects_spelling=False)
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
        found = self._resolve_lineage(said, self.excerpt.fix_spelling)
        fields, notes = dict(answer.fields), sample.name_notes
        labels = zip(RANKS, said, _labels(record.sample), strict=True)
        for rank, given, label in labels:
            if rank not in fields:
                continue
            # An answer that matches the label as written stays right if the label is renamed.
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

    def _resolve_lineage(self, names: Names, corrects_spelling: bool) -> Resolved:
        """Resolve a lineage, which may be that of an empty photo or list several organisms.

        The names of several organisms are resolved one at a time.
        """
        if EMPTY in names:
            return Resolved(dict(zip(RANKS, names, strict=True)), (), (), (), False)
        if not any(isinstance(named, tuple) for named in names):
            return self._resolve_cached(names, corrects_spelling)
        listed = dict(zip(RANKS, map(names_in, names), strict=True))
        alone: list[dict[str, str]] = [
            {rank: name} for rank in GROUPING_RANKS for name in listed[rank]
        ]
        alone += [{"genus": name.split()[0], "species": name} for name in listed["species"]]
        genera = set(listed["genus"]) - {one.get("genus") for one in alone}
        alone += [{"genus": name} for name in sorted(genera)]
        each = [
            self._resolve_cached(tuple(map(one.get, RANKS)), corrects_spelling) for one in alone
        ]
        return Resolved(
            {rank: one_or_several(found.names[rank] for found in each) for rank in RANKS},
            changes=tuple(change for found in each for change in found.changes),
            absent=tuple(rank for found in each for rank in found.absent),
            ambiguous=tuple(name for found in each for name in found.ambiguous),
            contradicts=False,
        )

    def _resolve(self, names: tuple[str | None, ...], corrects_spelling: bool) -> Resolved:
        given = dict(zip(RANKS, names, strict=True))
        correct = self._correct if corrects_spelling else None
        is_complete = self.excerpt.lists_valid_names
        return resolve(given, self._look_up, lists_valid_names=is_complete, correct=correct)

    def _look_up(self, rank: str, name: str) -> list[NameUsage]:
        key = f"{rank} {name}"
        if self._checklist and key not in self.excerpt.usages:
            self.excerpt.usages[key] = self._checklist.look_up(rank, name)
        return self.excerpt.usages.get(key, [])

    def _correct(self, rank: str, name: str) -> str | None:
        if name in self._labels:  # A label's name is taken as valid, even if unlisted.
            return None
        key = f"{rank} {name}"
        if self._checklist and key not in self.excerpt.near:
            self.excerpt.near[key] = self._checklist.near(rank, name)
        return unambiguous_correction(self.excerpt.near.get(key, []), rank, self._look_up)


def _labels(sample: Sample) -> Names:
    return tuple(read_labels(sample.target).values())


def _as_label(named: Named) -> str | list[str]:
    if named == EMPTY:
        return []
    return list(named) if isinstance(named, tuple) else named or ""
