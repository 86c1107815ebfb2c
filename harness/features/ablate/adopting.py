"""Write the command, the keywords and the study entry that adopt a cell's levels."""

import json
import shlex
from collections.abc import Iterator, Mapping
from typing import Any, TypedDict

from msgspec.structs import astuple

from ...core import public_url, without_secrets
from ...pipeline.experiment import (
    GROUPS,
    DecodingSettings,
    Experiment,
    PromptSettings,
    name_of_model,
    settings_in,
)
from ...plugins import function_name
from ...settings import FLAGS, flag_of

_OF_A_BACKEND = [*settings_in(PromptSettings, DecodingSettings), "base_url", "options", "price"]


class Adoption(TypedDict):
    command: str
    settings: dict[str, Any]
    study_entry: str


def adoption_of(experiment: Experiment) -> Adoption:
    """Say how to ask as this Experiment does. An address loses its credentials."""
    settings, backend = _given_settings(experiment), name_of_model(experiment.model)
    words = ["harness", "eval", "--backend", backend, "--task", experiment.task]
    for name, value in settings.items():
        words += _flags(name, value)
    own = {name: v for name, v in settings.items() if name in _OF_A_BACKEND and name != "perturb"}
    return Adoption(
        command=without_secrets(shlex.join(words)),
        settings=settings,
        study_entry=without_secrets(_toml({"name": backend, **own})),
    )


def _given_settings(experiment: Experiment) -> dict[str, Any]:
    """The Experiment's settings that are not at their defaults, as JSON would hold them."""
    settings: dict[str, Any] = {}
    for field, group in GROUPS.items():
        values = astuple(getattr(experiment, field))
        settings |= dict(zip(settings_in(group), map(_plain, values), strict=True))
    settings["base_url"] = [*map(public_url, settings["base_url"])]
    return {
        name: value
        for name, value in settings.items()
        if value is not FLAGS[name].default and value not in (None, [], {})
        if isinstance(value, bool) or value != FLAGS[name].default
    }


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_plain, value)]
    if callable(value):
        return function_name(value)
    return value if isinstance(value, int | float | None) else str(value)


def _flags(name: str, value: Any) -> Iterator[str]:
    flag = flag_of(name)
    if isinstance(value, bool):
        yield flag if value else f"--no-{flag[2:]}"
    elif name in ("price", "ranks"):
        yield from (flag, ",".join(map(str, value)))
    elif isinstance(value, dict) and name != "extra_body":
        for key, inner in value.items():
            yield from (flag, f"{key}={_word(inner)}")
    else:
        for one in value if isinstance(value, list) else [value]:
            yield from (flag, _word(one))


def _word(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _toml(value: Any) -> str:
    """Write a value as TOML on one line, which tomli_w does not do for a table."""
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    if not isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    keys = (key if key.isidentifier() and key.isascii() else _toml(key) for key in value)
    pairs = (f"{key} = {_toml(inner)}" for key, inner in zip(keys, value.values(), strict=True))
    return f"{{ {', '.join(pairs)} }}"
