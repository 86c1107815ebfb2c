"""Ask once more for a reply that is not whole, through no fault of the model's.

The second try is a request with a key of its own, so the first reply stays stored and paid for.
"""

from collections.abc import Callable

from msgspec.structs import replace

from ..core import (
    Failure,
    Outcome,
    Reply,
    Request,
    ending_of,
    is_plainly_whole,
    stop_of,
    total_usage,
)

Ask = Callable[[Request], tuple[str, Outcome]]
"""From a request to its key, and its stored reply or the reason that there is none."""


def whole_reply(
    ask: Ask, request: Request, higher_cap: int | None, unreadable_key: str | None = None
) -> tuple[str, Outcome]:
    """The key and outcome of a request, or of its second try if the first reply needs one.

    A reply that reached the default --max-tokens is asked for with `higher_cap`. One that broke
    off is asked for as it was, and so is the one whose key is `unreadable_key`.
    """
    key, first = ask(request)
    if isinstance(first, Failure) or request.to or is_plainly_whole(first):
        return key, first
    first = _with_its_stop(first)
    ending = ending_of(first.native_stop)
    if first.stop == "length" and higher_cap and ending != "other limit":
        again = replace(request, params=replace(request.params, max_tokens=higher_cap))
    elif first.stop == "end" and (ending == "broken off" or key == unreadable_key):
        again, first = replace(request, again=True), replace(first, stop="length")
    else:
        return key, first
    second_key, second = ask(again)
    if isinstance(second, Failure):
        if second.kind == "rejected":  # The model or its server cannot write so much more.
            return key, replace(first, native_stop="higher cap rejected")
        return second_key, second
    if second_key == key:  # It was a second try already.
        return key, first
    return second_key, _with_cost_of(first, _with_its_stop(second))


def _with_its_stop(reply: Reply) -> Reply:
    """A stored reply may be from a release that did not know its stop reason."""
    return replace(reply, stop=stop_of(reply.native_stop)) if reply.stop == "end" else reply


def _with_cost_of(first: Reply, second: Reply) -> Reply:
    cost = None
    if first.cost_usd is not None and second.cost_usd is not None:
        cost = first.cost_usd + second.cost_usd
    return replace(second, usage=total_usage([first.usage, second.usage]), cost_usd=cost)
