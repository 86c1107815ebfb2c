"""What requests will cost, what a command has spent, and whether it may spend more."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, NamedTuple

from ..backends.backend import Backend, Call
from ..backends.pricing.prices import Price, expected_input_tokens, worst_cost, worst_usage
from ..core import Outcome, Reply, Request, Ticket, Usage, digest
from ..images.library import PhotoLibrary
from ..images.sources import PhotoError
from .prefixes import Breakpoint, SharedPrefixes

_FEWEST_TO_LEARN_FROM = 3
_MARGIN = 1.5
"""After an overrun, a call is taken to cost up to this many times the costliest call since."""
_LONG_REPLY = Usage(output=64_000)
"""The budget must cover a reply this long for each call in flight that has no worst case."""


@dataclass
class SeenCosts:
    """What a command has learnt of one model's costs."""

    replies: int = 0
    highest_overrun: float = 0.0
    """The highest cost of one call since a call first exceeded its worst case; 0 until then."""


@dataclass
class Budget:
    """The --max-cost of one command, and what its runs have spent and reserved of it."""

    max_cost: float | None
    spent: float = 0.0
    """The US dollars that calls are known to have cost."""
    committed: float = 0.0
    """The US dollars that are spent, reserved, or possibly billed in an unknown amount."""
    seen: defaultdict[str, SeenCosts] = field(default_factory=lambda: defaultdict(SeenCosts))
    """What is known of each model's costs, by a digest of its route, name and endpoint."""
    batches: set[str] = field(default_factory=set)
    """The ticket ids of the running batches whose worst cost is in `committed`."""

    @property
    def remaining(self) -> float | None:
        """The US dollars that are neither spent nor reserved. None without --max-cost."""
        return None if self.max_cost is None else self.max_cost - self.committed


class Spending:
    """What one run has spent on one backend, within a Budget.

    A call is sent only if the budget holds even when every call in flight costs its worst case. A
    server may ignore --max-tokens or charge more than its list price. So the first call goes alone,
    and an overrun, which is a call that costs more than its worst case, raises what is reserved for
    later calls.
    """

    def __init__(self, backend: Backend, price: Price | None, budget: Budget) -> None:
        self._facts, self._price, self._budget = backend.facts, price, budget
        self.max_cost = budget.max_cost
        self._known_usd, self._has_unpriced_replies = 0.0, False
        self._is_free = price is not None and not price(Usage(input=1, output=1))
        self._may_overrun = (
            backend.limits.may_ignore_max_tokens or not backend.facts.limit_covers_thinking
        )
        identity = backend.identity
        self._seen = budget.seen[digest([identity.route, identity.model, identity.endpoint])]
        self.unconfirmed_calls = 0
        self._unconfirmed_usd = 0.0

    @property
    def price(self) -> Price | None:
        return self._price

    @property
    def is_budget_untouched(self) -> bool:
        """True if no run of the command has spent or reserved any money."""
        return not self._budget.committed

    @property
    def usd(self) -> float | None:
        """What was certainly spent. None if neither a price nor the replies give the cost."""
        if not self._price and (self._has_unpriced_replies or not self._known_usd):
            return None
        if self._has_unpriced_replies and not self._known_usd:
            return None
        return self._known_usd

    @property
    def possible_usd(self) -> float | None:
        """The most that the calls of unknown cost may have cost. `usd` leaves them out."""
        return None if self.unconfirmed_calls and not self._price else self._unconfirmed_usd

    @property
    def highest_overrun(self) -> float:
        return self._seen.highest_overrun

    @property
    def has_price(self) -> bool:
        return self._price is not None and not self._is_free

    @property
    def must_learn_cost(self) -> bool:
        """True if there is a budget, calls may overrun, and no reply has shown a cost yet."""
        has_budget = self.max_cost is not None and self.has_price
        return has_budget and self._may_overrun and not self._seen.replies

    @property
    def has_no_worst_case(self) -> bool:
        """Whether a call may cost more than is reserved for it."""
        return self.has_price and bool(self._may_overrun or self.highest_overrun)

    def may_send(self, in_flight_to_model: int, unbounded_in_flight: int) -> bool:
        """Whether the budget allows one more call, given how many calls are in flight.

        A model's first call goes alone. Calls beyond its number of replies, and calls with no worst
        case to any model, go together only while the budget covers a long reply to each.
        """
        if self.max_cost is None or not (self._price and self.has_price):
            return True
        if not self._seen.replies and in_flight_to_model:
            return False
        unproven = in_flight_to_model if in_flight_to_model >= self._seen.replies else 0
        others = max(unproven, unbounded_in_flight if self.has_no_worst_case else 0)
        if not others:
            return True
        each = max(self._price(_LONG_REPLY), 2 * _MARGIN * self.highest_overrun)
        return self.has_room((others + 1) * each)

    def learn_from(self, stored: Iterable[tuple[Request, Reply]]) -> None:
        """Learn from the replies of earlier commands whether this model's calls overrun."""
        for request, reply in stored:
            if self._price and reply.usage and reply.cost_usd:
                self._seen.replies += 1
                max_tokens = self._facts.max_tokens_to_send(request.params)
                cost = max(reply.cost_usd, self._price(reply.usage))  # Without a batch's discount.
                self._track_overrun(
                    cost, worst_cost(self._price, Usage(reply.usage.input, max_tokens))
                )

    def _track_overrun(self, cost: float, worst: float) -> None:
        if self._seen.highest_overrun or (cost > worst and not math.isclose(cost, worst)):
            self._seen.highest_overrun = max(self._seen.highest_overrun, cost)

    def worst_cost(self, call: Call) -> float:
        """The US dollars to reserve for a call."""
        bound = 0.0
        if self._price and not self._is_free:
            bound = worst_cost(self._price, worst_usage(self._facts, call.request, call.sizes))
        return max(bound, _MARGIN * self.highest_overrun)

    def has_room(self, usd: float) -> bool:
        return self.max_cost is None or self._budget.committed + usd <= self.max_cost

    def reserve(self, usd: float) -> bool:
        """Set money aside if the budget has room for it, and return whether it had."""
        if not self.has_room(usd):
            return False
        self.commit(usd)
        return True

    def commit(self, usd: float) -> None:
        """Count money against the budget without a check. A negative amount releases it."""
        self._budget.committed += usd

    def commit_batch(self, ticket: Ticket, *, is_reserved: bool) -> None:
        """Count a running batch's worst cost once, however many queues wait for the batch."""
        if not is_reserved and ticket.id not in self._budget.batches:
            self.commit(ticket.worst_usd)
        self._budget.batches.add(ticket.id)

    def add_unconfirmed(self, calls: int, worst_usd: float) -> None:
        """Count calls that may have been billed, in an unknown amount."""
        if not self._is_free:
            self.unconfirmed_calls += calls
            self._unconfirmed_usd += worst_usd

    def settle(self, outcome: Outcome, reserved: float, share: float = 1.0) -> float | None:
        """Replace a call's reservation with its cost, and return the cost if it is known.

        `share` is the fraction of the list price that is charged, which is lower in a batch.
        """
        self._seen.replies += isinstance(outcome, Reply)
        cost = outcome.cost_usd
        if cost is None and self._is_free and (outcome.usage or isinstance(outcome, Reply)):
            cost = 0.0
        elif cost is None and self._price and outcome.usage:
            cost = self._price(outcome.usage) * share
        if cost is not None:
            if self.max_cost is not None:
                self._track_overrun(cost / share, reserved / share)
            self.commit(cost - reserved)
            self._known_usd += cost
            self._budget.spent += cost
            return cost
        if isinstance(outcome, Reply):
            self._has_unpriced_replies = True
            if self._price:
                self.add_unconfirmed(1, reserved)
        elif outcome.maybe_billed or outcome.usage:
            self.add_unconfirmed(1, reserved)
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
    prefixes: SharedPrefixes,
    turns: int,
    reply_tokens: float,
    stride: int = 1,
    expected_turns: int | None = None,
    second_try_max_tokens: int | None = None,
) -> Quote:
    """Estimate the cost of requests. All are counted, and one in every `stride` is measured.

    Later turns do not exist yet, so they are assumed to happen and to resemble the first. With
    tools, `expected_turns` are expected, and each adds as much input as the first turn has. At
    worst, every reply is cut off and gets a second try at `second_try_max_tokens`.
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
        usage = Usage(expected_input_tokens(backend.facts, request, sizes), written)
        breakpoints = prefixes.breakpoints(request, sizes)
        expected[_with_caching(usage, breakpoints, cached, backend)] += 1
        most = worst_usage(backend.facts, request, sizes)
        if expected_turns:
            expected.update(_later_turn_usage(usage, turn) for turn in range(1, expected_turns))
            worst.update(_later_turn_usage(most, turn) for turn in range(turns))
            continue
        if turns > 1:
            expected[_with_caching(usage, breakpoints, cached, backend)] += turns - 1
        worst[most] += turns
    for usage, times in list(worst.items()):
        if second_try_max_tokens and usage.output < second_try_max_tokens:
            worst[Usage(usage.input, second_try_max_tokens)] += times
    has_worst_case = backend.facts.limit_covers_thinking or not worst
    scale = count / max(1, expected.total() // (expected_turns or turns) + unreadable)

    def total(usages: Counter[Usage], amount: Callable[[Usage], float]) -> float:
        return scale * sum(amount(usage) * times for usage, times in usages.items())

    return Quote(
        requests=round(scale * expected.total()),
        unreadable=round(scale * unreadable),
        input_tokens=round(total(expected, lambda usage: usage.input)),
        output_tokens=round(total(expected, lambda usage: usage.output)),
        usd=total(expected, price) if price else None,
        worst_usd=total(worst, partial(worst_cost, price)) if price and has_worst_case else None,
    )


def _later_turn_usage(first: Usage, turn: int) -> Usage:
    """The usage of a later turn with tools, which reads every turn before it again."""
    return Usage(first.input + turn * (first.input + first.output), first.output)


def _with_caching(
    usage: Usage, breakpoints: list[Breakpoint], cached: set[int], backend: Backend
) -> Usage:
    """Add to a usage the tokens that are read from and written to the provider's cache.

    `cached` has the hashes of the prefixes that are cached so far, and gains this request's.
    """
    read = max((point.tokens for point in breakpoints if point.prefix_hash in cached), default=0)
    cached.update(point.prefix_hash for point in breakpoints)
    facts, written = backend.facts, 0
    if backend.limits.uses_cache_breakpoints:
        written = breakpoints[-1].tokens - read if breakpoints else 0
    elif facts.charges_for_caching and facts.caches_automatically:
        written = usage.input - read if usage.input >= (facts.min_cached_tokens or 0) else 0
    return Usage(usage.input, usage.output, read, written)


def mean_output_tokens(replies: Iterable[Reply]) -> float | None:
    """The mean output of this run's stored replies, reasoning included, if there are a few."""
    lengths = [reply.usage.output for reply in replies if reply.usage]
    return sum(lengths) / len(lengths) if len(lengths) >= _FEWEST_TO_LEARN_FROM else None


def total(amounts: Sequence[Any]) -> Any:
    """The sum, or None if any amount is unknown."""
    return None if None in amounts else sum(amounts)
