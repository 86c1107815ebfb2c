"""What an ablation found, kept beside its runs for the report and for resuming."""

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
# Every name is a digest of these, as format 1 has them. They never change, and none is added.
_ALWAYS_NAMED = {
    **dict.fromkeys(["data", "limit", "prompt", "strategy", "draws", "views", "taxonomy"]),
    **dict.fromkeys(["max_tokens", "temperature", "reasoning_effort", "constrain", "period"]),
    **dict.fromkeys(["concurrency", "resolution", "max_cost", "price"]),
    **dict.fromkeys(["fix_spelling", "originals", "batch", "abandon_batches"], False),
    **{"data_options": {}, "factors": {}, "options": {}, "perturb": []},
    **{"seed": 0, "timeout": 1, "retries": 0, "results": "", "cache": ""},
}


class _Begun(msgspec.Struct):
    command: str
    status: str
    period: str | None


class _Finished(_Begun):
    """What readers rely on."""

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
    backends: list[str], task: str, factors: Mapping[str, list[str]], settings: Settings
) -> str:
    """A digest of what an ablation asks and reports. A setting left at its default adds nothing."""
    named = {
        name: value
        for name, value in settings.items()
        if FLAGS[name].role in ("asks", "scores") and value != FLAGS[name].default
    }
    named = msgspec.to_builtins(named, enc_hook=lambda function: getattr(function, "__name__", ""))
    named["base_url"] = next(iter(as_list(settings["base_url"])), None)
    return digest([backends, task, list(factors.items()), _ALWAYS_NAMED | named])[:10]


class AblationFile:
    """The file that keeps what one ablation command found in one period."""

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

    def save(self, document: Mapping[str, Any]) -> None:
        period = "".join(c for c in document["period"] or "" if c.isalnum())
        path = self._results / "ablations" / f"{self._command}{period and '-'}{period}.json"
        try:
            write_json(path, {"format": ABLATION_FORMAT, "command": self._command, **document})
        except OSError as error:
            raise cannot_write(path, error) from None


def stored_ablations(results: Path) -> Iterator[dict[str, Any]]:
    """What each ablation under `results` found. A damaged file is passed over."""
    for path in sorted(results.glob("ablations/*.json")):
        with suppress(OSError, msgspec.DecodeError):
            found = msgspec.json.decode(path.read_bytes(), type=dict)
            if found.get("format") == ABLATION_FORMAT:
                msgspec.convert(found, _Finished if found.get("runs") else _Begun)
                yield found
