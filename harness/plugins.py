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
"""The compiled code of each module's file, as it was when a plug-in was last loaded from it."""


class Plugin(NamedTuple):
    """A user's function, with what is known of it."""

    name: str
    function: Callable[..., Any]
    parameters: list[str]
    """The names of the function's required parameters."""
    file: Path
    version: str
    """A digest of the source code, so that the results of an earlier version are not reused."""


def load_plugin(reference: str, where: str, beside: Path = Path()) -> Plugin:
    """Run a user's file or import their module, and take the named function from it."""
    place, _, name = reference.rpartition(":")
    try:
        if place.endswith(".py"):
            names = runpy.run_path(str(beside / user_path(place)))
        else:
            names = vars(_reloaded_if_edited(import_module(place), name))
        if not callable(function := names.get(name)):
            raise InputError(f"{where}: {place} has no function {name}. Check its name.")
        file = Path(names["__file__"]).resolve()
        return Plugin(name, function, required_parameters(function), file, _version(file, function))
    except InputError:
        raise
    except (Exception, SystemExit) as error:  # noqa: BLE001 (the user's code runs here)
        raise InputError(f"{where}: {place} cannot be loaded: {error!r}. Correct it.") from None


def plugin_in_memory(function: Callable[..., Any], version: str = "") -> Plugin:
    """Wrap a function that was passed in from Python, and so has no file."""
    return Plugin(function_name(function), function, required_parameters(function), Path(), version)


def function_name(function: Callable[..., Any]) -> str:
    """The name under which a function appears in a run's name."""
    inner = function.func if isinstance(function, partial) else function
    return str(getattr(inner, "__name__", type(inner).__name__)).strip("<>")


def required_parameters(function: Callable[..., Any]) -> list[str]:
    """The names of a function's positional parameters that have no default."""
    parameters = inspect.signature(function).parameters.values()
    return [p.name for p in parameters if p.default is p.empty and p.kind < p.VAR_POSITIONAL]


def _reloaded_if_edited(module: ModuleType, function: str) -> ModuleType:
    """Return the module, run again if its file or the function's has been edited since import."""
    found = vars(module).get(function)
    defining = inspect.getmodule(inspect.unwrap(found)) if inspect.isfunction(found) else None
    is_edited = False
    for each in dict.fromkeys([defining, module]):
        if each is None or not str(getattr(each, "__file__", "")).endswith(".py"):
            continue
        with tokenize.open(str(each.__file__)) as text:
            code = compile(text.read(), str(each.__file__), "exec")
        if _COMPILED.get(each.__file__, code) != code or _has_older_code(each, code, function):
            is_edited = True
        if is_edited and each.__name__ == "__main__":
            raise RuntimeError("it was edited while it ran. Start it again")
        if is_edited:
            exec(code, vars(each))  # Unlike reload(), this cannot meet stale bytecode.
        _COMPILED[each.__file__] = code
    return module


def _has_older_code(module: ModuleType, code: CodeType, function: str) -> bool:
    """Whether the function in memory differs from its definition in the file's current code."""
    loaded = getattr(vars(module).get(function), "__code__", None)
    written = [c for c in code.co_consts if isinstance(c, CodeType) and c.co_name == function]
    is_from_here = loaded and (loaded.co_filename, loaded.co_name) == (code.co_filename, function)
    return bool(is_from_here and written and loaded not in written)


def _version(file: Path, function: Callable[..., Any]) -> str:
    """A digest of the named file and, if the function is defined in another file, of that too."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    files = dict.fromkeys([file, Path(code.co_filename).resolve() if code else file])
    source = ""
    for path in filter(Path.is_file, files):
        with tokenize.open(path) as text:
            source += text.read().removesuffix("\n") + "\n"
    return digest(source)[:16]


@cache
def declared_parts(package: str) -> list[Any]:
    """Everything that the modules of one of the harness's own packages list in their `PARTS`."""
    top = import_module(f"{__package__}.{package}")
    found = pkgutil.walk_packages(top.__path__, f"{top.__name__}.")
    return [part for module in found for part in getattr(import_module(module.name), "PARTS", ())]
