"""Count an answer as its label where a name service says that both mean one taxon.

Labels stay as the data spells them, and only answers are rewritten. So a run's scores do not depend
on names that were never looked up, and any two runs on the same data line up.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ..core import Answer, Record, Sample, digest
from ..taxa.domestic import makes_domestic_form_wild
from ..taxa.lineage import one_or_several
from ..taxa.ranks import RANKS, ranks_among
from .disputes import Names, answered_names, disputed, labelled_names
from .gbif import SOURCE, NameService, Query


class Matches(Struct, frozen=True):
    """name-matches.json: the service's answers, so that a run rescores from its folder alone."""

    accepted: dict[str, str] = {}
    """Each Query's key, mapped to the accepted name if it is a synonym and otherwise to ""."""
    complete: bool = False
    """True once every name that the run needs has an answer. Until then, no match is applied."""
    format: int = 1


class MatchResolver:
    """Resolves synonyms in a run's answers by its stored matches, and asks a service for more."""

    def __init__(self, matches: Matches, service: NameService | None = None) -> None:
        self.matches, self.service = matches, service

    def look_up(self, records: Iterable[Record]) -> None:
        """Get a match for each name on which an answer and its label disagree."""
        known = self.matches.accepted
        missing = {
            query
            for record in records
            if isinstance(record.result, Answer)
            for query in disputed(labelled_names(record.sample), answered_names(record.result))
            if query.key not in known
        }
        found = self.service.accepted_names(sorted(missing)) if self.service else {}
        self.matches = Matches(dict(sorted((known | found).items())), len(found) == len(missing))

    def about(self) -> dict[str, Any] | None:
        """The source, and the SHA-256 of the matches. None while names are scored as written."""
        if not self.matches.complete:
            return None
        return {"source": SOURCE, "sha256": digest(self.matches.accepted), "fix_spelling": False}

    def records(self, records: Iterable[Record], samples: Iterable[Sample]) -> Iterator[Record]:
        """The records, with each synonym in an answer spelt as the labels spell that taxon."""
        if not (self.matches.complete and any(self.matches.accepted.values())):
            return iter(records)
        spellings = self._spellings(samples)
        return (self._resolved(record, spellings) for record in records)

    def _spellings(self, samples: Iterable[Sample]) -> dict[tuple[str, str], str]:
        """Map each rank and name to the label that means the same taxon.

        A wrong answer that is a synonym of some label then counts against that label's class.
        """
        as_written, by_meaning = {}, dict[tuple[str, str], str]()
        for labels in map(labelled_names, samples):
            for rank in RANKS:
                for name, query in labels[rank].items():
                    as_written[rank, name] = name
                    if accepted := self._accepted(query):
                        by_meaning.setdefault((rank, accepted), name)
        return by_meaning | as_written

    def _resolved(self, record: Record, spellings: Mapping[tuple[str, str], str]) -> Record:
        if not isinstance(answer := record.result, Answer):
            return record
        labels, said = labelled_names(record.sample), answered_names(answer)
        renamed = {}
        for rank in RANKS:
            for name in said[rank]:
                if (new := self._respell(rank, name, said, labels, spellings)) != name:
                    renamed[rank, name] = new
        if not renamed:
            return record
        changes = [f"answer {name} -> {new}" for (_, name), new in renamed.items()]
        sample = replace(record.sample, tags=record.sample.tags | {"names": {"changes": changes}})
        return record._replace(sample=sample, result=_renamed(answer, renamed))

    def _respell(
        self,
        rank: str,
        name: str,
        said: Names,
        labels: Names,
        spellings: Mapping[tuple[str, str], str],
    ) -> str:
        """Respell an answer's name like its own label, or else any label, or else the checklist."""
        if name in labels[rank]:
            return name
        meaning = self._accepted_names(rank, name, said)[0]
        for label in labels[rank]:
            if label not in said[rank] and meaning in self._accepted_names(rank, label, labels):
                return label
        return spellings.get((rank, name)) or spellings.get((rank, meaning), meaning)

    def _accepted_names(self, rank: str, name: str, names: Names) -> list[str]:
        """List the accepted names that a name could stand for, the likeliest first.

        If the species of a genus have all moved to one other genus, that genus comes first.
        """
        own = self._accepted(names[rank][name]) or name
        if rank != "genus":
            return [own]
        members = (
            query for species, query in names["species"].items() if species.split()[0] == name
        )
        moved = {accepted.split()[0] for query in members if (accepted := self._accepted(query))}
        return [*moved, own] if len(moved) == 1 else [own]

    def _accepted(self, query: Query | None) -> str:
        if query is None:
            return ""
        accepted = self.matches.accepted.get(query.key, "")
        return "" if makes_domestic_form_wild(query.name, accepted) else accepted


def pooled_matches(resolvers: Iterable[MatchResolver]) -> Matches:
    """Merge the matches of several runs. Where two runs differ, the later run wins."""
    return Matches({key: name for one in resolvers for key, name in one.matches.accepted.items()})


def _renamed(answer: Answer, renamed: Mapping[tuple[str, str], str]) -> Answer:
    fields = dict(answer.fields)
    ranks = ranks_among(fields)
    for rank in ranks:
        value = fields[rank].value
        if isinstance(value, tuple):
            names = tuple(sorted({renamed.get((rank, name), name) for name in value}))
            value = names if "organisms" in fields else one_or_several(names)
        else:
            value = renamed.get((rank, value), value)
        fields[rank] = replace(fields[rank], value=value)
    if listed := fields.get("organisms"):
        organisms = (
            tuple(renamed.get(pair, pair[1]) for pair in zip(ranks, names, strict=True))
            for names in listed.value
        )
        fields["organisms"] = replace(listed, value=tuple(sorted(organisms)))
    return Answer(fields, answer.rule)
