"""Adapt to a server that rejects a request for its form. Such a rejection is not billed."""

import re
from typing import Any

from ...core import Failure, Outcome
from ..backend import Call
from .bodies import Api

_BAD_REQUEST = re.compile(r"HTTP 4(?:00|22): ")
_WANTS_A_STREAM = re.compile(r"\bstream(?:ing|ed)?\b", re.IGNORECASE)


class Quirks:
    """What one server's rejections have shown: that it only streams, or fields that it lacks."""

    def __init__(self) -> None:
        self._only_streams = False
        self._unknown_fields: set[str] = set()

    def applied_to(self, body: dict[str, Any], api: Api) -> dict[str, Any]:
        """The body in the form that the server takes, as far as that is known."""
        if self._only_streams and api.stream:
            body = body | api.stream.fields
        return {name: value for name, value in body.items() if name not in self._unknown_fields}

    def learn_from(self, outcome: Outcome, sent: dict[str, Any], api: Api, call: Call) -> bool:
        """Return whether the call was rejected for something that the next will do otherwise."""
        if not (isinstance(outcome, Failure) and _BAD_REQUEST.match(outcome.message)):
            return False
        users_own = call.request.params.extra_body or {}
        ours = (name for name in api.dispensable if name in sent and name not in users_own)
        if rejected := {name for name in ours if re.search(rf"\b{name}\b", outcome.message)}:
            self._unknown_fields |= rejected
            return True
        if api.stream and not sent.get("stream") and _WANTS_A_STREAM.search(outcome.message):
            self._only_streams = True
            return True
        return False
