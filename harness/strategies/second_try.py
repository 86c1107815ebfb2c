"""Ask once more for a reply that is incomplete through no fault of the model's.

The second try is a request with its own cache key, so the first reply stays stored.
"""

from collections.abc import Callable

from msgspec.structs import replace

from ..core import (
    Failure,
    Outcome,
    Reply,
    Request,
    ending_of,
    is_complete_reply,
    stop_of,
    total_usage,
)

Ask = Callable[[Request], tuple[str, Outcome]]
"""Takes a request. Returns its key, and its stored reply or the reason that there is none."""


def complete_reply(
    ask: Ask, request: Request, second_try_max_tokens: int | None, unreadable_key: str | None = None
) -> tuple[str, Outcome]:
    """The key and outcome of a request, or of its second try if the first reply needs one.

    A reply that reached the default token limit is asked for again with the higher limit. A reply
    that broke off is asked for again unchanged, and so is the one whose key is `unreadable_key`.
    """
    key, first = ask(request)
    if isinstance(first, Failure) or request.to or is_complete_reply(first):
        return key, first
    first = _with_current_stop(first)
    ending = ending_of(first.native_stop)
    if first.stop == "length" and second_try_max_tokens and ending != "other limit":
        again = replace(request, params=replace(request.params, max_tokens=second_try_max_tokens))
    elif first.stop == "end" and (ending == "broken off" or key == unreadable_key):
        again, first = replace(request, again=True), replace(first, stop="length")
    else:
        return key, first
    second_key, second = ask(again)
    if isinstance(second, Failure):
        if second.kind == "rejected":  # The model or its server does not allow the higher limit.
            return key, replace(first, native_stop="higher cap rejected")
        return second_key, second
    if second_key == key:  # The request was itself a second try.
        return key, first
    return second_key, _with_cost_of(first, _with_current_stop(second))


def _with_current_stop(reply: Reply) -> Reply:
    """Classify the stop reason again, since an earlier release may not have recognised it."""
    return replace(reply, stop=stop_of(reply.native_stop)) if reply.stop == "end" else reply


def _with_cost_of(first: Reply, second: Reply) -> Reply:
    """The second reply, with the usage and cost of both tries."""
    cost = None
    if first.cost_usd is not None and second.cost_usd is not None:
        cost = first.cost_usd + second.cost_usd
    return replace(second, usage=total_usage([first.usage, second.usage]), cost_usd=cost)
