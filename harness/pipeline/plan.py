"""What a run still has to ask, given the replies that are stored."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from functools import cached_property, partial
from typing import Any

from ..backends.pricing.model_facts import ModelFacts
from ..backends.pricing.prices import BATCH_SHARE, Price
from ..core import CANDIDATE, UNASKED, Failure, Outcome, Request, Sample, log, request_keys
from ..dispatch.cache import STORAGE_ERRORS, Cache, unusable_cache
from ..dispatch.fallback_keys import earlier_keys, why_imports_miss
from ..dispatch.job import Needs, distinct_needs
from ..dispatch.limits import Load
from ..dispatch.prefixes import SharedOpenings
from ..dispatch.spending import Quote, quote, usual_length
from ..dispatch.store import Store
from ..strategies.replay import unanswered, unanswered_at_once
from .costs import CostEstimate
from .load import PreparedRun
from .params import thinks

_ORDERS: dict[str, Callable[[Request], Any]] = {
    "given": lambda request: 0,
    "photo": lambda request: tuple((i.sha256, repr(i.edits)) for i in request.images[-1:]),
    # Longest first, so that a lack of memory shows at once.
    "length": lambda request: (-len(request.images), -sum(len(m.text) for m in request.messages)),
}
_USUAL_WITH_TOOLS = 3


class Plan:
    """The samples that a run has yet to ask about, and what they would cost."""

    def __init__(
        self, prepared: PreparedRun, cache: Cache | None, others: Sequence[PreparedRun] = ()
    ) -> None:
        """The command's `others` may buy replies that serve this run too."""
        self.prepared, spec = prepared, prepared.spec
        self.journal = prepared.folder.read_journal()
        self.store = Store(self.journal, cache, spec.model, spec.period)
        self._key_of = request_keys(spec.backend, spec.period)
        specs = [*prepared.siblings, *(other.spec for other in others)]
        caps = [*self.store.used_caps(), *(other.params.max_tokens for other in specs)]
        self.earlier_keys = earlier_keys(prepared.backend, spec.period, caps, prepared.higher_cap)
        self.most_turns = prepared.task.most_turns * (2 if spec.asked_again else 1)
        self.needs: Needs = partial(
            unanswered_at_once if self.most_turns == 1 else unanswered,
            prepared.task.dialogues(spec.params, spec.asked_again),
            recall=self._recall,
            higher_cap=prepared.higher_cap,
        )
        self._asks_cache = True
        with cache.snapshot() if cache else nullcontext():
            self.to_ask = self._in_order()
        # Every request has now been looked up, and a second look could save nothing that is paid.
        is_free = prepared.backend.limits.free and prepared.task.most_turns == 1
        self._asks_cache = bool(others) or not is_free
        self._faulty = sum(sample.fault is not None for sample in prepared.dataset.samples)
        photos = sum(CANDIDATE not in sample.tags for sample in self.to_ask)
        self.cached = len(prepared.dataset.samples) - self._faulty - photos
        if self.store.trouble:
            raise unusable_cache(prepared.cache, self.store.trouble)
        if cache and self.to_ask and not self.journal.reply_count:
            first = prepared.task.opening(spec.params, self.to_ask[0].inputs)
            with suppress(*STORAGE_ERRORS):
                if reason := why_imports_miss(spec, first, cache):
                    prepared.notes.warn(reason)

    @cached_property
    def openings(self) -> SharedOpenings:
        """A batch runs in no order, so nothing that it wrote to a cache might be read."""
        prepared = self.prepared
        facts = prepared.backend.facts
        if prepared.settings["batch"] or not (
            facts.caches_unasked or prepared.backend.limits.marks_cache
        ):
            facts = ModelFacts()
        requests = (request for _, request in self._needed())
        return SharedOpenings(requests, facts, prepared.task.most_turns)

    @property
    def needs_only_second_tries(self) -> bool:
        """Whether every request that is left is for a stored reply that was cut off."""
        higher_cap = self.prepared.higher_cap
        return all(request.is_second_try(higher_cap) for _, request in self._needed())

    def go_without_second_tries(self, obstacle: str) -> None:
        """Let the replies that were cut off stand, until a later command can ask again."""
        for key, _ in list(self._needed()):
            self.store.note(key, Failure("rejected", obstacle))
        self.prepared.notes.warn(f"Replies that were cut off are not asked for again. {obstacle}")
        self.cached, self.to_ask = self.cached + len(self.to_ask), []

    def quote(self, price: Price | None, look_at: int | None = None) -> Quote:
        prepared, task = self.prepared, self.prepared.task
        turns = task.most_turns // task.turns_with_tools
        found = quote(
            (request for key, request in self._needed() if not self._is_in_batch(key, request)),
            prepared.backend,
            prepared.dataset.photos,
            price,
            self.openings,
            task.most_turns,
            self._usual_length or task.answer.typical_tokens(task.switches) / turns,
            max(1, len(self.to_ask) * task.draws // look_at) if look_at else 1,
            min(task.most_turns, _USUAL_WITH_TOOLS * turns) if task.aids.tools else None,
            prepared.higher_cap,
        )
        share = BATCH_SHARE if prepared.settings["batch"] else 1
        return found._replace(
            usd=found.usd and found.usd * share,
            worst_usd=found.worst_usd and found.worst_usd * share,
        )

    def estimate(self) -> CostEstimate:
        found, doubts = self.quote(self.prepared.price), self._doubts()
        for doubt in doubts:
            log.warning(doubt)
        return CostEstimate(
            run=self.prepared.folder.path,
            counts={
                "samples": len(self.prepared.dataset.samples),
                "cached": self.cached,
                "failed": self._faulty + found.unreadable // self.prepared.task.draws,
            },
            requests=found.requests,
            pending=self._pending(),
            input_tokens=found.input_tokens,
            output_tokens=found.output_tokens,
            cost_usd=found.usd,
            max_cost_usd=found.worst_usd,
            warnings=[*self.prepared.notes, *doubts],
            minutes=self._minutes(found),
        )

    def _minutes(self, found: Quote) -> float | None:
        """How long the tightest limit makes the asking take. None applies to a batch."""
        load = Load(found.requests, found.input_tokens, found.output_tokens)
        limits = [*self.prepared.stated_limits.items(), *self.store.known_limits().items()]
        if not limits or self.prepared.settings["batch"]:
            return None
        return max(load.counted_in(unit) / limit for unit, limit in limits)

    def _doubts(self) -> list[str]:
        facts, doubts = self.prepared.backend.facts, []
        if self.prepared.price is None:
            doubts.append(
                "The price is unknown. Give it as --price INPUT,OUTPUT per million tokens."
            )
        if facts.tokens is None and not self.prepared.backend.limits.free:
            doubts.append("This model has no published formula for photos; its tokens are a guess.")
        params = self.prepared.spec.params
        if not facts.caps_thinking:
            doubts.append(
                "This model's thinking has no cap, so there is no worst case. Pass --max-cost, "
                "which goes by what its replies really cost."
            )
        if params.tools:
            doubts.append(
                f"The use of tools cannot be foreseen. Up to {_USUAL_WITH_TOOLS} turns "
                "are expected, and the worst case has one crop in each. Pass --max-cost to be sure."
            )
        if thinks(params, facts) and self._usual_length is None:
            doubts.append(
                "This model may reason, which the expected cost leaves out. After a run with "
                "--limit 10, it is based on real replies."
            )
        return doubts

    def _in_order(self) -> list[Sample]:
        """The samples that need a reply, in the order that suits the backend."""
        place_of = _ORDERS[self.prepared.backend.limits.order]
        groups: dict[Any, list[Sample]] = {}
        for sample in self.prepared.askable:
            if needed := self.needs(sample):
                groups.setdefault(place_of(next(iter(needed.values()))), []).append(sample)
        return [sample for place in sorted(groups) for sample in groups[place]]

    def _needed(self) -> Iterator[tuple[str, Request]]:
        return distinct_needs(self.needs, self.to_ask)

    def _pending(self) -> int:
        return (
            sum(self._is_in_batch(*needed) for needed in self._needed()) if self._in_batches else 0
        )

    def _is_in_batch(self, key: str, request: Request) -> bool:
        keys = self._in_batches
        return bool(keys) and (
            key in keys or any(e.key in keys for e in self.earlier_keys(request))
        )

    @cached_property
    def _usual_length(self) -> float | None:
        return usual_length(self.journal.replies())

    @cached_property
    def _in_batches(self) -> set[str]:
        return {key for ticket in self.store.open_tickets() for key in ticket.keys}

    def _recall(self, sample: Sample, request: Request) -> tuple[str, Outcome]:
        key = self._key_of(request)
        if not self._asks_cache:
            return key, self.journal.reply(key) or UNASKED
        found = self.store.recall(key, request, self.earlier_keys(request))
        return key, found or UNASKED
