"""What requests will cost, what a command has spent, and whether it may spend more."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, NamedTuple

from ..backends.backend import Backend, Call
from ..backends.pricing.prices import Price, expected_input, highest, worst_usage
from ..core import Outcome, Reply, Request, Ticket, Usage, digest
from ..images.library import PhotoLibrary
from ..images.sources import PhotoError
from .prefixes import Mark, SharedOpenings

_FEWEST_TO_LEARN_FROM = 3
_MARGIN = 1.5
"""A reply with no worst case is taken to cost up to this many times the dearest so far."""
_LONG_REPLY = Usage(output=64_000)
"""Where a call has no worst case, each call in flight must have room for a reply this long."""


@dataclass
class SeenCosts:
    """What a command has learnt of one model's costs."""

    replies: int = 0
    dearest_overrun: float = 0.0
    """The highest cost of one call since a call first exceeded its worst case; 0 until then."""


@dataclass
class Budget:
    """One cap, which several runs may share."""

    cap: float | None
    spent: float = 0.0
    """The US dollars that calls are known to have cost."""
    committed: float = 0.0
    """Spent, reserved, or perhaps billed without our hearing how much."""
    seen: defaultdict[str, SeenCosts] = field(default_factory=lambda: defaultdict(SeenCosts))
    """By backend."""
    batches: set[str] = field(default_factory=set)
    """The running batches whose worst case is in `committed`, by the id of their tickets."""

    @property
    def remaining(self) -> float | None:
        """The US dollars that are neither spent nor reserved. None without --max-cost."""
        return None if self.cap is None else self.cap - self.committed


class Spending:
    """What one run has spent, within a Budget.

    A call is let through only if the cap holds even when everything in flight costs its most.
    A server may ignore --max-tokens or charge more than its list price, so the first call goes
    alone, and a call that passes its worst case raises what is reserved for the later ones.
    """

    def __init__(self, backend: Backend, price: Price | None, budget: Budget) -> None:
        self._facts, self._price, self._budget, self.cap = backend.facts, price, budget, budget.cap
        self._heard_usd, self._has_silent_replies = 0.0, False
        self._is_free = price is not None and not price(Usage(input=1, output=1))
        self._may_overrun = backend.limits.may_ignore_cap or not backend.facts.caps_thinking
        identity = backend.identity
        self._seen = budget.seen[digest([identity.route, identity.model, identity.endpoint])]
        self.unconfirmed_calls = 0
        self._unconfirmed_usd = 0.0

    @property
    def price(self) -> Price | None:
        return self._price

    @property
    def usd(self) -> float | None:
        """What was certainly spent. None if neither a price nor the replies tell."""
        if not self._price:
            return None if self._has_silent_replies else self._heard_usd or None
        return None if self._has_silent_replies and not self._heard_usd else self._heard_usd

    @property
    def possible_usd(self) -> float | None:
        """The most that calls may have cost whose cost was never heard. `usd` leaves them out."""
        return None if self.unconfirmed_calls and not self._price else self._unconfirmed_usd

    @property
    def dearest_overrun(self) -> float:
        return self._seen.dearest_overrun

    @property
    def has_price(self) -> bool:
        return self._price is not None and not self._is_free

    @property
    def must_learn_cost(self) -> bool:
        """Whether the cap could not be kept by a worst case, and no reply has shown a cost yet."""
        is_capped = self.cap is not None and self.has_price
        return is_capped and self._may_overrun and not self._seen.replies

    @property
    def has_no_worst_case(self) -> bool:
        """Whether a call may cost more than is reserved for it."""
        return self.has_price and bool(self._may_overrun or self.dearest_overrun)

    def may_send(self, to_this_model: int, with_no_worst_case: int) -> bool:
        """Whether the cap allows one more call, beside so many that are in flight.

        A model gets one more at once with each reply. Calls with no worst case, to whichever
        models, go out together only while the cap has room for a long reply to each.
        """
        if self.cap is None or not (self._price and self.has_price):
            return True
        if to_this_model >= max(1, self._seen.replies):
            return False
        if not (self.has_no_worst_case and with_no_worst_case):
            return True
        each = max(self._price(_LONG_REPLY), 2 * _MARGIN * self.dearest_overrun)
        return self.has_room((with_no_worst_case + 1) * each)

    def learn_from(self, stored: Iterable[tuple[Request, Reply]]) -> None:
        """Take note of what the replies to earlier commands cost."""
        for request, reply in stored:
            if self._price and reply.usage and reply.cost_usd:
                self._seen.replies += 1
                cap = self._facts.cap_to_send(request.params)
                cost = max(reply.cost_usd, self._price(reply.usage))  # Without a batch's discount.
                self._note_cost(cost, highest(self._price, Usage(reply.usage.input, cap)))

    def _note_cost(self, cost: float, worst: float) -> None:
        if self._seen.dearest_overrun or (cost > worst and not math.isclose(cost, worst)):
            self._seen.dearest_overrun = max(self._seen.dearest_overrun, cost)

    def worst(self, call: Call) -> float:
        """What to reserve for a call."""
        bound = 0.0
        if self._price and not self._is_free:
            bound = highest(self._price, worst_usage(self._facts, call.request, call.sizes))
        return max(bound, _MARGIN * self.dearest_overrun)

    def has_room(self, usd: float) -> bool:
        return self.cap is None or self._budget.committed + usd <= self.cap

    def reserve(self, usd: float) -> bool:
        if not self.has_room(usd):
            return False
        self.commit(usd)
        return True

    def commit(self, usd: float) -> None:
        self._budget.committed += usd

    def note_batch(self, ticket: Ticket, *, is_reserved: bool) -> None:
        """Set a running batch's worst case aside once, however many jobs wait for it."""
        if not is_reserved and ticket.id not in self._budget.batches:
            self.commit(ticket.worst_usd)
        self._budget.batches.add(ticket.id)

    def doubt(self, calls: int, worst_usd: float) -> None:
        """Count calls that may have been billed without our hearing how much."""
        if not self._is_free:
            self.unconfirmed_calls += calls
            self._unconfirmed_usd += worst_usd

    def settle(self, outcome: Outcome, reserved: float, share: float = 1.0) -> float | None:
        """Swap a reservation for what the call cost, and return that if it is known."""
        self._seen.replies += isinstance(outcome, Reply)
        cost = outcome.cost_usd
        if cost is None and self._price and outcome.usage:
            cost = 0.0 if self._is_free else self._price(outcome.usage) * share
        if cost is not None:
            if self.cap is not None:
                self._note_cost(cost / share, reserved / share)
            self.commit(cost - reserved)
            self._heard_usd += cost
            self._budget.spent += cost
            return cost
        if isinstance(outcome, Reply):
            self._has_silent_replies = True
            if self._price:
                self.doubt(1, reserved)
        elif outcome.maybe_billed or outcome.usage:
            self.doubt(1, reserved)
        else:
            self.commit(-reserved)
        return None


class Quote(NamedTuple):
    """The requests, tokens and cost that are expected, and the worst cost."""

    requests: int
    unreadable: int
    input_tokens: int
    output_tokens: int
    usd: float | None
    worst_usd: float | None


def quote(
    requests: Iterable[Request],
    backend: Backend,
    photos: PhotoLibrary,
    price: Price | None,
    openings: SharedOpenings,
    turns: int,
    reply_tokens: float,
    stride: int = 1,
    usual_turns: int | None = None,
    higher_cap: int | None = None,
) -> Quote:
    """Price requests before they are sent. All are counted, and one in `stride` is measured.

    Later turns cannot be seen yet. They are taken to happen, and to resemble the first. With
    tools, `usual_turns` are expected, and each may add as much to read as the first has. At worst,
    every reply is cut off and gets a second try at `higher_cap`.
    """
    cached: set[int] = set()
    size_of = lru_cache(maxsize=64)(partial(photos.size, recipe=backend.identity.images))
    expected: Counter[Usage] = Counter()
    worst: Counter[Usage] = Counter()
    count = unreadable = 0
    for count, request in enumerate(requests, 1):
        if (count - 1) % stride:
            continue
        try:
            sizes = [size_of(image) for image in request.images]
        except PhotoError:
            unreadable += 1
            continue
        written = min(round(reply_tokens), request.params.max_tokens)
        usage = Usage(expected_input(backend.facts, request, sizes), written)
        marks = openings.marks(request, sizes)
        expected[_with_caching(usage, marks, cached, backend)] += 1
        most = worst_usage(backend.facts, request, sizes)
        if usual_turns:
            expected.update(_grown(usage, turn) for turn in range(1, usual_turns))
            worst.update(_grown(most, turn) for turn in range(turns))
            continue
        if turns > 1:
            expected[_with_caching(usage, marks, cached, backend)] += turns - 1
        worst[most] += turns
    for usage, times in list(worst.items()):
        if higher_cap and usage.output < higher_cap:
            worst[Usage(usage.input, higher_cap)] += times
    has_worst_case = backend.facts.caps_thinking or not worst
    scale = count / max(1, expected.total() // (usual_turns or turns) + unreadable)

    def total(usages: Counter[Usage], amount: Callable[[Usage], float]) -> float:
        return scale * sum(amount(usage) * times for usage, times in usages.items())

    return Quote(
        requests=round(scale * expected.total()),
        unreadable=round(scale * unreadable),
        input_tokens=round(total(expected, lambda usage: usage.input)),
        output_tokens=round(total(expected, lambda usage: usage.output)),
        usd=total(expected, price) if price else None,
        worst_usd=total(worst, partial(highest, price)) if price and has_worst_case else None,
    )


def _grown(first: Usage, turn: int) -> Usage:
    return Usage(first.input + turn * (first.input + first.output), first.output)


def _with_caching(usage: Usage, marks: list[Mark], cached: set[int], backend: Backend) -> Usage:
    """What a request reads from and writes to a provider's cache, which holds `cached` so far."""
    read = max((mark.tokens for mark in marks if mark.opening in cached), default=0)
    cached.update(mark.opening for mark in marks)
    facts, written = backend.facts, 0
    if backend.limits.marks_cache:
        written = marks[-1].tokens - read if marks else 0
    elif facts.charges_for_caching and facts.caches_unasked:
        written = usage.input - read if usage.input >= (facts.caches_from or 0) else 0
    return Usage(usage.input, usage.output, read, written)


def usual_length(replies: Iterable[Reply]) -> float | None:
    """The mean output of this run's stored replies, reasoning included, if there are a few."""
    lengths = [reply.usage.output for reply in replies if reply.usage]
    return sum(lengths) / len(lengths) if len(lengths) >= _FEWEST_TO_LEARN_FROM else None


def total(amounts: Sequence[Any]) -> Any:
    """The sum, or None if any amount is unknown."""
    return None if None in amounts else sum(amounts)
