"""Know a function that lives in memory by all that it can be seen to depend on.

A notebook's function has no file whose content could stand in a cache key. Two closures of one
definition are two models, and so is one function after a variable that it reads has changed.
"""

import dis
import inspect
import os
import re
import site
import sys
import sysconfig
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, ModuleType
from typing import Any

from ...core import digest, is_secret_name

_PLAIN = (str, bytes, int, float, complex, type(None), os.PathLike, range, type(...))
_LIBRARIES = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
_THIS_PROCESS = uuid.uuid4().hex
_KEPT_ALIVE: dict[int, object] = {}
"""Objects that are known by their address, which no other must come to have."""
_SAME_AS: dict[str, str] = {}
"""What a function made of its own surroundings, such as a tally of calls, is no new version."""


class Fingerprint:
    """A function's code, defaults, and the variables that it reads, as they are now.

    The user's own functions, classes and modules are followed. A library's are known by name.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._seen: dict[int, tuple[int, object]] = {}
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
        if isinstance(value, list | dict | type) or inspect.isfunction(
            value
        ):  # It may hold itself.
            if id(value) in self._seen:
                return {"again": self._seen[id(value)][0]}
            self._seen[id(value)] = len(self._seen), value
        parts = _parts(value)
        if parts is None:
            self.opaque.add(type(value).__name__)
            _KEPT_ALIVE[id(value)] = value
            return [_THIS_PROCESS, id(value)]
        return [self._described(part) for part in parts]


def _parts(value: Any) -> list[Any] | None:
    """What a value is made of, or None if that cannot be seen."""
    if isinstance(value, dict):
        return [part for pair in value.items() for part in pair]
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, re.Pattern):
        return [value.pattern, value.flags]
    if isinstance(value, ModuleType):
        return [value.__name__]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    if inspect.isfunction(value):
        return _parts_of_function(value)
    if inspect.isclass(value):
        return _parts_of_class(value)
    if inspect.isbuiltin(value) and isinstance(value.__self__, ModuleType | None):
        return [value.__qualname__]
    return None


def _parts_of_class(kind: type) -> list[Any]:
    if not _is_users(sys.modules.get(kind.__module__)):
        return [kind.__module__, kind.__qualname__]
    members = vars(kind).items()
    own = (one for name, one in members if inspect.isfunction(one) or not name.startswith("__"))
    return [kind.__bases__, *own]


def _parts_of_function(function: Any) -> list[Any]:
    """A library's function is followed only into what it wraps, which may be the user's."""
    code, read = function.__code__, []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # It has not been given a value yet.
            read.append(cell.cell_contents)
    if code.co_filename.startswith((*_LIBRARIES, "<frozen")):
        return [function.__module__, function.__qualname__, *read]
    steps = list(_steps(code))
    names = [step.argval for step in steps if isinstance(step.argval, str)]
    used = (step.argval for step in steps if step.opname == "LOAD_GLOBAL")
    read += [function.__globals__[name] for name in used if name in function.__globals__]
    imported = (sys.modules.get(step.argval) for step in steps if step.opname == "IMPORT_NAME")
    read += [module for module in imported if module and _is_users(module)]
    settings = [
        os.environ[name] for name in names if name in os.environ and not is_secret_name(name)
    ]
    defaults = function.__defaults__, function.__kwdefaults__, vars(function)
    return [code, *defaults, settings, *_with_members(read, names)]


def _with_members(values: Iterable[Any], names: list[str]) -> list[Any]:
    """The values, and whatever has one of these names in the user's modules among them."""
    found = list(values)
    for value in found:  # It grows, since a package holds modules.
        if isinstance(value, ModuleType) and _is_users(value):
            members = (vars(value)[name] for name in names if name in vars(value))
            found += [m for m in members if not (isinstance(m, ModuleType) and _is_in(m, found))]
    return found


def _is_in(module: ModuleType, values: list[Any]) -> bool:
    return any(value is module for value in values)


def _is_users(module: ModuleType | None) -> bool:
    if module is None:
        return True
    if module.__name__.partition(".")[0] in sys.stdlib_module_names:
        return False
    return not str(getattr(module, "__file__", "")).startswith(_LIBRARIES)


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _steps(inner)
