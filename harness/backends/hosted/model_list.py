"""Read a model's retirement from its provider's list of models."""

import datetime
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Protocol, runtime_checkable

from ..failures import CallError
from ..pricing.model_facts import Retirement, without_snapshot
from .sdk import SdkClient


@runtime_checkable
class ListsModels(Protocol):
    """A Backend whose provider lists its models, at no charge."""

    async def listed_retirement(self) -> Retirement | None:
        """What the list says of this model's retirement. None if it says nothing, or fails."""


async def retirement_in_list(
    client: SdkClient, path: str, model: str, query: Mapping[str, Any] | None = None
) -> Retirement | None:
    """Find a model in a list of OpenAI's or Anthropic's form, and read when it retires.

    An alias that is not listed itself goes by the first of its snapshots, which is the newest.
    """
    with suppress(CallError), client.raising_call_errors():
        listed = (await client.get(path, query)).json()["data"]
        named = [one for one in listed if one["id"] == model]
        snapshots = [one for one in listed if without_snapshot(one["id"]) == model]
        for entry in (named or snapshots)[:1]:
            time = entry.get("shutdown_date") or entry.get("retires_at")
            date = datetime.datetime.fromisoformat(time).date() if time else None
            is_retired = entry.get("lifecycle") == "retired"
            if date or is_retired:
                return Retirement(date, has_happened=is_retired)
    return None
