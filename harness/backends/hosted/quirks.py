"""Adapt to a server that rejects a request for its form. Such a rejection is not billed."""

import re
from collections.abc import Awaitable, Callable
from typing import Any

from ...core import Failure, Outcome, Reply
from ..backend import Call
from .bodies import Api

Body = dict[str, Any]

_UNKNOWN_FIELD = re.compile(
    r"unknown|unrecogni[sz]ed|unsupported|unexpected|extra |invalid param"
    r"|not (?:permitted|allowed|support)",
    re.IGNORECASE,
)
_WANTS_A_STREAM = re.compile(r"(?<!data )\bstream(?:ing|ed)?\b", re.IGNORECASE)


class Quirks:
    """What a server's rejections have shown: that it only streams, or lacks some fields."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._only_streams = False
        self._unknown_fields: set[str] = set()

    async def ask(
        self, call: Call, body: Body, send: Callable[[Body], Awaitable[Outcome]]
    ) -> Outcome:
        """Send a body, and if the server rejects its form, adapt the body and send it again.

        A form that works is remembered for later calls. Fields from --extra-body are never dropped.
        """
        stream = self._api.stream
        extra_body = call.request.params.extra_body or {}
        streams, unknown = self._only_streams, set(self._unknown_fields)
        while True:
            sent = body | stream.fields if stream and streams else body
            sent = {k: value for k, value in sent.items() if k not in unknown or k in extra_body}
            outcome = await send(sent)
            if not (isinstance(outcome, Failure) and outcome.is_bad_request):
                break
            droppable = (
                name for name in self._api.optional_fields if name in sent.keys() - extra_body
            )
            named = {name for name in droppable if re.search(rf"\b{name}\b", outcome.message)}
            if named and _UNKNOWN_FIELD.search(outcome.message):
                unknown |= named
            elif stream and not sent.get("stream") and _WANTS_A_STREAM.search(outcome.message):
                streams = True
            else:
                break
        if isinstance(outcome, Reply):
            self._only_streams |= streams
            self._unknown_fields |= unknown
        return outcome
