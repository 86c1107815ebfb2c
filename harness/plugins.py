"""Find code by name: the parts that the harness declares, and a user's FILE.py:FUNCTION."""

import inspect
import pkgutil
import runpy
import tokenize
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from .core import InputError, digest


class Plugin(NamedTuple):
    """A user's function, with what is known of it."""

    name: str
    function: Callable[..., Any]
    parameters: list[str]
    """Those that have no default."""
    file: Path
    version: str
    """A digest of its code, so that what an earlier version gave is not reused."""


def load_plugin(reference: str, where: str, beside: Path = Path()) -> Plugin:
    """Run a user's file or import their module, and take the named function from it."""
    place, _, name = reference.rpartition(":")
    try:
        if place.endswith(".py"):
            names = runpy.run_path(str(beside / Path(place).expanduser()))
        else:
            names = vars(import_module(place))
        if not callable(function := names.get(name)):
            raise InputError(f"{where}: {place} has no function {name}. Check its name.")
        parameters = inspect.signature(function).parameters.values()
        required = [
            p.name for p in parameters if p.default is p.empty and p.kind < p.VAR_POSITIONAL
        ]
        file = Path(names["__file__"]).resolve()
        return Plugin(name, function, required, file, _version(file, function))
    except InputError:
        raise
    except (Exception, SystemExit) as error:  # noqa: BLE001 (the user's code runs here)
        raise InputError(f"{where}: {place} cannot be loaded: {error!r}. Correct it.") from None


def _version(file: Path, function: Callable[..., Any]) -> str:
    """Of the file that was named and, if the function was made in another, of that one too."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    homes = dict.fromkeys([file, Path(code.co_filename).resolve() if code else file])
    source = ""
    for home in filter(Path.is_file, homes):
        with tokenize.open(home) as text:
            source += text.read().removesuffix("\n") + "\n"
    return digest(source)[:16]


@cache
def declared_parts(package: str) -> list[Any]:
    """All that the modules of one of the harness's own packages list in their `PARTS`."""
    top = import_module(f"{__package__}.{package}")
    found = pkgutil.walk_packages(top.__path__, f"{top.__name__}.")
    return [part for module in found for part in getattr(import_module(module.name), "PARTS", ())]
