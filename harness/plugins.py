"""Find code by name: the parts that the harness declares, and a user's FILE.py:FUNCTION."""

import inspect
import pkgutil
import runpy
import tokenize
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from .core import InputError, digest, user_path

_COMPILED: dict[str | None, CodeType] = {}
"""Each module's file as it was when a function was last taken from it."""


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
            names = runpy.run_path(str(beside / user_path(place)))
        else:
            names = vars(_as_on_disk(import_module(place), name))
        if not callable(function := names.get(name)):
            raise InputError(f"{where}: {place} has no function {name}. Check its name.")
        file = Path(names["__file__"]).resolve()
        return Plugin(name, function, required_parameters(function), file, _version(file, function))
    except InputError:
        raise
    except (Exception, SystemExit) as error:  # noqa: BLE001 (the user's code runs here)
        raise InputError(f"{where}: {place} cannot be loaded: {error!r}. Correct it.") from None


def plugin_in_memory(function: Callable[..., Any], version: str = "") -> Plugin:
    """A function that a program gave, and that has no file."""
    return Plugin(function_name(function), function, required_parameters(function), Path(), version)


def function_name(function: Callable[..., Any]) -> str:
    """What to call it in a run's name."""
    inner = function.func if isinstance(function, partial) else function
    return str(getattr(inner, "__name__", type(inner).__name__)).strip("<>")


def required_parameters(function: Callable[..., Any]) -> list[str]:
    """The names of those that have no default, and can be given by place."""
    parameters = inspect.signature(function).parameters.values()
    return [p.name for p in parameters if p.default is p.empty and p.kind < p.VAR_POSITIONAL]


def _as_on_disk(module: ModuleType, function: str) -> ModuleType:
    """The module, run again if its file or its function's has been edited since it was imported."""
    found = vars(module).get(function)
    home = inspect.getmodule(inspect.unwrap(found)) if inspect.isfunction(found) else None
    is_edited = False
    for one in dict.fromkeys([home, module]):
        if one is None or not str(getattr(one, "__file__", "")).endswith(".py"):
            continue
        with tokenize.open(str(one.__file__)) as text:
            code = compile(text.read(), str(one.__file__), "exec")
        is_edited |= _COMPILED.get(one.__file__, code) != code or _has_older_code(
            one, code, function
        )
        if is_edited and one.__name__ == "__main__":
            raise RuntimeError("it was edited while it ran. Start it again")
        if is_edited:
            exec(code, vars(one))  # Unlike reload(), this cannot meet stale bytecode.
        _COMPILED[one.__file__] = code
    return module


def _has_older_code(module: ModuleType, code: CodeType, function: str) -> bool:
    loaded = getattr(vars(module).get(function), "__code__", None)
    written = [c for c in code.co_consts if isinstance(c, CodeType) and c.co_name == function]
    is_from_here = loaded and (loaded.co_filename, loaded.co_name) == (code.co_filename, function)
    return bool(is_from_here and written and loaded not in written)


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
