"""What a reply was understood to say."""

from typing import Any, Literal

from msgspec import Struct

Status = Literal["answered", "abstained", "invalid", "refused", "truncated"]


class Field(Struct, frozen=True):
    """One part of an answer, such as a rank. Only an answered field has a value."""

    status: Status
    value: Any = None
    confidence: float | None = None


class Answer(Struct, frozen=True):
    fields: dict[str, Field]

    @property
    def status(self) -> Status:
        """Answered if any field was read, an explicit Unknown included; else why none was."""
        statuses = [field.status for field in self.fields.values()]
        return "answered" if "answered" in statuses or "abstained" in statuses else statuses[0]
