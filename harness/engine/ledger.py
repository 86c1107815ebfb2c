"""What is kept of a run's records as they stream past on their way to the disk."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from ..core import Answer, Failure, Record, Reply, Scored
from ..parsing import MAX_REPLY_CHARS

_ENDINGS = ("stop", "eos", "eos_token", "end_turn", "stop_sequence", "completed")


class Ledger:
    """The rows that metrics need and the tallies that warnings need, without the replies."""

    def __init__(self, excerpt: Callable[[str], str]) -> None:
        self.rows: list[Scored] = []
        self.statuses: Counter[str] = Counter()
        self.flaws: Counter[str] = Counter()
        self.served: Counter[str] = Counter()
        self.odd_endings: Counter[str] = Counter()
        self.failures: dict[str, Failure] = {}
        """By sample, of those that were tried."""
        self.cut_short = False
        self.ambiguous: set[str] = set()
        self.cost_usd: float | None = 0.0
        self._paid: set[int] = set()
        self._excerpt = excerpt

    def noting(self, records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            self.statuses[record.status] += 1
            self.ambiguous.update(record.sample.name_notes.get("ambiguous", ()))
            for key, reply in zip(record.keys, record.replies, strict=False):
                self._note_reply(key, reply)
            if isinstance(result := record.result, Answer):
                self.rows.append(Scored(record.sample, result, self._excerpt(record.text)))
                self._note_flaws(result, record.replies[-1])
            else:
                self.cut_short |= result.kind in ("unasked", "fatal")
                if result.kind != "unasked":
                    self.failures[record.sample.id] = result
            yield record

    def _note_reply(self, key: str, reply: Reply) -> None:
        if reply.model:
            self.served[reply.model] += 1
        if reply.stop == "end" and reply.native_stop and reply.native_stop.lower() not in _ENDINGS:
            self.odd_endings[reply.native_stop] += 1
        if reply.cost_usd is None or self.cost_usd is None:
            self.cost_usd = None
        elif reply.cost_usd and hash(key) not in self._paid:  # Samples may share a reply.
            self._paid.add(hash(key))
            self.cost_usd += reply.cost_usd

    def _note_flaws(self, answer: Answer, last: Reply) -> None:
        fields, flaws = answer.fields.values(), self.flaws
        flaws["partial"] += answer.status == "answered" and any(
            f.status == "invalid" for f in fields
        )
        flaws["long"] += len(last.text) > MAX_REPLY_CHARS
        flaws["bare"] += not last.logprobs
        flaws["unrated"] += any(f.value and f.confidence is None for f in fields)
