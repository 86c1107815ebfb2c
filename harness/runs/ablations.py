"""What an ablation found, kept beside its runs for the report and for resuming."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from ..files import cannot_write, write_json
from .periods import previous_quarter

ABLATION_FORMAT = 1


class AblationFile:
    """One for each command and period."""

    def __init__(self, results: Path, command: str) -> None:
        self._results, self._command = results, command

    def unfinished_period(self) -> str | None:
        """Of this command's ablation, if it was cut short in the last quarter."""
        for found in stored_ablations(self._results):
            cut_short = found["status"] == "running" or found.get("stopped")
            if (
                found["command"] == self._command
                and cut_short
                and found["period"] == previous_quarter()
            ):
                return found["period"] or None
        return None

    def save(self, document: dict[str, Any]) -> None:
        period = "".join(c for c in document["period"] or "" if c.isalnum())
        path = self._results / "ablations" / f"{self._command}{period and '-'}{period}.json"
        try:
            write_json(path, {"format": ABLATION_FORMAT, "command": self._command} | document)
        except OSError as error:
            raise cannot_write(path, error) from None


def stored_ablations(results: Path) -> Iterator[dict[str, Any]]:
    for path in sorted(results.glob("ablations/*.json")):
        with suppress(OSError, msgspec.DecodeError):
            if (found := msgspec.json.decode(path.read_bytes(), type=dict)).get(
                "format"
            ) == ABLATION_FORMAT:
                yield found
