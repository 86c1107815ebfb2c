"""Store an ablation's findings beside its runs, for the report and for resuming."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from ...core import digest
from ...files.writing import cannot_write, write_json
from ...pipeline.experiment import as_list
from ...settings import FLAGS, Settings
from ...storage.periods import previous_quarter

ABLATION_FORMAT = 1
# These defaults are part of every ablation's name. Changing or adding one would rename the stored
# ablations, so that none could be resumed.
_NAME_DEFAULTS = {
    **dict.fromkeys(["data", "limit", "prompt", "strategy", "draws", "views", "taxonomy"]),
    **dict.fromkeys(["max_tokens", "temperature", "reasoning_effort", "constrain", "period"]),
    **dict.fromkeys(["concurrency", "resolution", "max_cost", "price"]),
    **dict.fromkeys(["fix_spelling", "originals", "batch", "abandon_batches"], False),
    **{"data_options": {}, "factors": {}, "options": {}, "perturb": []},
    **{"seed": 0, "timeout": 1, "retries": 0, "results": "", "cache": ""},
}


class _Begun(msgspec.Struct):
    """The fields that the file of an ablation has from its start."""

    command: str
    status: str
    period: str | None


class _Finished(_Begun):
    """The fields that the file of an ablation must have once it lists runs."""

    task: str
    runs: list[str]
    metric: str
    samples: int
    factors: dict[str, list[str]]
    cells: list[dict[str, Any]]
    effects: dict[str, dict[str, dict[str, Any]]]
    interactions: dict[str, dict[str, dict[str, Any]]]
    best: dict[str, Any]


def ablation_name(
    backends: list[str],
    task: str,
    factors: Mapping[str, list[str]],
    settings: Settings,
    *,
    fraction: bool = False,
) -> str:
    """Name an ablation by a digest of the settings that change what it asks or scores.

    A setting that is left at its default does not change the name.
    """
    named = {
        name: value
        for name, value in settings.items()
        if FLAGS[name].role in ("asks", "scores") and value != FLAGS[name].default
    }
    named = msgspec.to_builtins(named, enc_hook=lambda function: getattr(function, "__name__", ""))
    named["base_url"] = next(iter(as_list(settings["base_url"])), None)
    command: list[object] = [backends, task, list(factors.items()), _NAME_DEFAULTS | named]
    return digest([*command, "fraction"] if fraction else command)[:10]


class AblationFile:
    """The file with the findings of one ablation command in one period."""

    def __init__(self, results: Path, command: str) -> None:
        self._results, self._command = results, command

    def unfinished_period(self) -> str | None:
        """The previous quarter, if this command's ablation was left unfinished in it; else None."""
        for found in stored_ablations(self._results):
            is_unfinished = found["status"] == "running" or found.get("stopped")
            if (
                found["command"] == self._command
                and is_unfinished
                and found["period"] == previous_quarter()
            ):
                return found["period"] or None
        return None

    def given_name(self, period: str | None) -> str | None:
        """The name that an earlier command gave this ablation."""
        own = (one for one in stored_ablations(self._results) if one["command"] == self._command)
        return next((one.get("name") for one in own if one["period"] == period), None)

    def save(self, document: Mapping[str, Any]) -> None:
        period = "".join(c for c in document["period"] or "" if c.isalnum())
        name = f"{self._command}-{period}" if period else self._command
        path = self._results / "ablations" / f"{name}.json"
        try:
            write_json(path, {"format": ABLATION_FORMAT, "command": self._command, **document})
        except OSError as error:
            raise cannot_write(path, error) from None


def stored_ablations(results: Path) -> Iterator[dict[str, Any]]:
    """Yield the findings of each ablation under `results`. A damaged file is skipped."""
    for path in sorted(results.glob("ablations/*.json")):
        with suppress(OSError, msgspec.DecodeError):
            found = msgspec.json.decode(path.read_bytes(), type=dict)
            if found.get("format") == ABLATION_FORMAT:
                msgspec.convert(found, _Finished if found.get("runs") else _Begun)
                yield found
