"""Hash a function that exists only in memory, with everything that it visibly depends on.

A notebook's function has no file whose content could go into a cache key. Two closures of one
definition count as two models, and so does one function after a variable that it reads has changed.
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
"""The objects that were hashed by `id`. Keeping them alive stops Python from reusing an id."""
_VERSION_OF_DIGEST: dict[str, str] = {}
"""The version for each digest that differs from it only by the function's own side effects."""


class Fingerprint:
    """A hash of a function's code, its defaults and the current values of the variables it reads.

    The user's own functions, classes and modules are hashed by content, and a library's by name.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._seen: dict[int, tuple[int, object]] = {}
        self.opaque: set[str] = set()
        """The type names of the objects that the function uses and that cannot be inspected."""
        self._digest = digest(self._to_plain(function))[:16]
        self.version = _VERSION_OF_DIGEST.get(self._digest, self._digest)

    def refresh_fingerprint(self) -> None:
        """Give the function's present state the same version as when it was fingerprinted.

        A function's own side effects, such as counting its calls, then make no new model.
        """
        _VERSION_OF_DIGEST[Fingerprint(self._function)._digest] = self.version

    def _to_plain(self, value: Any) -> Any:
        """A value as nested lists of plain data, ready to be hashed."""
        if isinstance(value, _PLAIN):
            return repr(value)
        may_contain_itself = isinstance(value, list | dict | type) or inspect.isfunction(value)
        if may_contain_itself:
            if id(value) in self._seen:
                return {"again": self._seen[id(value)][0]}
            self._seen[id(value)] = len(self._seen), value
        parts = _parts(value)
        if parts is None:
            self.opaque.add(type(value).__name__)
            _KEPT_ALIVE[id(value)] = value
            return [_THIS_PROCESS, id(value)]
        return [self._to_plain(part) for part in parts]


def _parts(value: Any) -> list[Any] | None:
    """The values that a value is made of, or None if it cannot be inspected."""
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
    if not _is_user_module(sys.modules.get(kind.__module__)):
        return [kind.__module__, kind.__qualname__]
    members = vars(kind).items()
    own = (one for name, one in members if inspect.isfunction(one) or not name.startswith("__"))
    return [kind.__bases__, *own]


def _parts_of_function(function: Any) -> list[Any]:
    """A function's code and all that it reads.

    For a library's function, only its name and its closure, which may hold a function of the
    user's.
    """
    code, read = function.__code__, []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The variable has no value yet.
            read.append(cell.cell_contents)
    if code.co_filename.startswith((*_LIBRARIES, "<frozen")):
        return [function.__module__, function.__qualname__, *read]
    instructions = list(_instructions(code))
    names = [step.argval for step in instructions if isinstance(step.argval, str)]
    used = (step.argval for step in instructions if step.opname == "LOAD_GLOBAL")
    read += [function.__globals__[name] for name in used if name in function.__globals__]
    imported = (
        sys.modules.get(step.argval) for step in instructions if step.opname == "IMPORT_NAME"
    )
    read += [module for module in imported if module and _is_user_module(module)]
    settings = [
        os.environ[name] for name in names if name in os.environ and not is_secret_name(name)
    ]
    defaults = function.__defaults__, function.__kwdefaults__, vars(function)
    return [code, *defaults, settings, *_with_members(read, names)]


def _with_members(values: Iterable[Any], names: list[str]) -> list[Any]:
    """The values, and the attributes with these names of any user's module among them."""
    found = list(values)
    for value in found:  # The list grows during the loop, so submodules are visited too.
        if isinstance(value, ModuleType) and _is_user_module(value):
            members = (vars(value)[name] for name in names if name in vars(value))
            found += [m for m in members if not (isinstance(m, ModuleType) and _is_in(m, found))]
    return found


def _is_in(module: ModuleType, values: list[Any]) -> bool:
    return any(value is module for value in values)


def _is_user_module(module: ModuleType | None) -> bool:
    if module is None:
        return True
    if module.__name__.partition(".")[0] in sys.stdlib_module_names:
        return False
    return not str(getattr(module, "__file__", "")).startswith(_LIBRARIES)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """The bytecode instructions of some code, including those of its nested functions."""
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)
