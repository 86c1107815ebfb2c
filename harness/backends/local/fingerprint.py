"""Know a function that lives in memory by all that it can be seen to depend on.

A notebook's function has no file whose content could stand in a cache key. Two closures of one
definition are two models, and so is one function after a variable that it reads has changed.
"""

import dis
import inspect
import os
import re
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import CodeType, ModuleType
from typing import Any

from ...core import digest

_PLAIN = (str, bytes, int, float, complex, type(None), os.PathLike, re.Pattern, range, type(...))
_THIS_PROCESS = uuid.uuid4().hex
_KEPT_ALIVE: dict[int, object] = {}
"""Objects that are known by their address, which no other must come to have."""
_SAME_AS: dict[str, str] = {}
"""What a function made of its own surroundings, such as a tally of calls, is no new version."""


def function_name(function: Callable[..., Any]) -> str:
    """What to call it in a run's name."""
    inner = function.func if isinstance(function, partial) else function
    return str(getattr(inner, "__name__", type(inner).__name__)).strip("<>")


class Fingerprint:
    """A function's code, defaults, and the variables that it reads, as they are now."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._home = _home_of(function)
        self._seen: set[int] = set()
        self.opaque: set[str] = set()
        """The types of the objects that it uses and that cannot be looked into."""
        self._digest = digest(self._described(function))[:16]
        self.version = _SAME_AS.get(self._digest, self._digest)

    def forgive_changes(self) -> None:
        """Count whatever has changed since, while the function was at work, as no change."""
        _SAME_AS[Fingerprint(self._function)._digest] = self.version

    def _described(self, value: Any) -> Any:
        if isinstance(value, _PLAIN):
            return repr(value)
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, list | dict) or inspect.isfunction(value):
            if id(value) in self._seen:  # It may hold itself.
                return "again"
            self._seen.add(id(value))
        parts = self._parts(value)
        if parts is None:
            self.opaque.add(type(value).__name__)
            _KEPT_ALIVE[id(value)] = value
            return [_THIS_PROCESS, id(value)]
        described = [self._described(part) for part in parts]
        return sorted(described, key=repr) if isinstance(value, set | frozenset) else described

    def _parts(self, value: Any) -> list[Any] | None:
        """What a value is made of, or None if that cannot be seen."""
        if isinstance(value, dict):
            return [part for pair in value.items() for part in pair]
        if isinstance(value, list | tuple | set | frozenset):
            return list(value)
        if isinstance(value, CodeType):
            return [value.co_code, value.co_consts, value.co_names]
        if isinstance(value, partial):
            return [value.func, value.args, value.keywords]
        if inspect.ismethod(value):
            return [value.__func__, value.__self__]
        if inspect.isfunction(value) and (value.__module__ == self._home or value.__closure__):
            return [value.__code__, value.__defaults__, value.__kwdefaults__, *self._read_by(value)]
        if inspect.isclass(value) and value.__module__ == self._home:
            return [one for name, one in vars(value).items() if not _is_machinery(name, one)]
        if inspect.isfunction(value) or inspect.isclass(value):  # A library's.
            return [value.__module__, value.__qualname__]
        if inspect.isbuiltin(value) and isinstance(value.__self__, ModuleType | None):
            return [value.__qualname__]
        return None

    def _read_by(self, function: Any) -> Iterator[Any]:
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # It has not been given a value yet.
                yield cell.cell_contents
        names: Mapping[str, Any] = function.__globals__ if function.__module__ == self._home else {}
        yield from (names[name] for name in _global_names(function.__code__) if name in names)


def _home_of(function: Callable[..., Any]) -> str | None:
    inner = function.func if isinstance(function, partial) else function
    return getattr(inspect.unwrap(inner), "__module__", None)


def _is_machinery(name: str, value: object) -> bool:
    return name.startswith("__") and not inspect.isfunction(value)


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _global_names(inner)
