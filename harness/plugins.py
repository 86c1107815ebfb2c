"""Load a user's own function from FILE.py:FUNCTION or MODULE:FUNCTION."""

import inspect
import runpy
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from .core import InputError, digest


class Plugin(NamedTuple):
    name: str
    function: Callable[..., Any]
    parameters: list[str]
    version: str
    """A digest of its file, so that what an earlier version gave is not reused."""


def load_plugin(reference: str, where: str, beside: Path = Path()) -> Plugin:
    place, _, name = reference.rpartition(":")
    try:
        if place.endswith(".py"):
            names = runpy.run_path(str(beside / Path(place).expanduser()))
        else:
            names = vars(import_module(place))
        if not callable(function := names.get(name)):
            raise InputError(f"{where}: {place} has no function {name}. Check its name.")
        source = "".join(inspect.findsource(inspect.unwrap(function))[0])
        return Plugin(
            name, function, list(inspect.signature(function).parameters), digest(source)[:16]
        )
    except InputError:
        raise
    except Exception as error:  # noqa: BLE001 (the user's code runs here)
        raise InputError(f"{where}: {place} cannot be loaded: {error!r}. Correct it.") from None
