"""The one exception that users are meant to see, and helpers that word its common messages."""

import difflib
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, TypeVar, get_args, get_origin

import msgspec

from .text import clean_text, without_secrets

T = TypeVar("T")
_LONGEST_LIST, _NEAREST = 800, 6
"""In place of a list of choices of more than so many characters, an error gives the nearest few."""


class InputError(Exception):
    """Wrong usage or input. The message names the file or flag, the cause and the fix."""


def unknown_name(where: str, kind: str, name: str, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among the choices, with the closest one as a guess."""
    known = list(choices)
    close = difflib.get_close_matches(name, known, n=1)
    guess = f" Did you mean {close[0]!r}?" if close else ""
    fix = f"Choose from: {', '.join(known)}." if known else "There are none; leave it out."
    if len(fix) > _LONGEST_LIST:
        nearest = ", ".join(difflib.get_close_matches(name, known, _NEAREST, cutoff=0))
        fix = f"The nearest of {len(known):,} are: {nearest}."
    return InputError(f"{where}: unknown {kind} {name!r}.{guess} {fix}")


@contextmanager
def refusing_non_unicode() -> Iterator[None]:
    """Within this block, turn a failure to encode the user's input as UTF-8 into an InputError."""
    try:
        yield
    except UnicodeEncodeError as error:
        if error.reason != "surrogates not allowed":
            raise
        typed = without_secrets(clean_text(error.object))[:200]
        raise InputError(
            f"{typed}: this holds a byte that is not UTF-8. Type it again in a UTF-8 terminal."
        ) from None


def missing_extra(extra: str, needed_by: str, error: ImportError) -> InputError:
    """The error for an optional dependency that is absent, with the command that installs it."""
    fix = f'In a clone of vlm-harness, run: pip install ".[{extra}]"'
    return InputError(f"{needed_by} needs the {extra!r} extra ({error}). {fix}")


def validated(value: Any, model: type[T], where: str, *, from_text: bool = False) -> T:
    """Convert a user's value to the type `model`, or raise an InputError that names the bad key.

    With `from_text`, the string "3" is accepted for the number 3.
    """
    try:
        return msgspec.convert(value, model, strict=not from_text)
    except msgspec.ValidationError as error:
        problem, _, location = str(error).partition(" - at `$.")
        path = location.rstrip("`").split(".") if location else []
        if unknown := re.fullmatch("Object contains unknown field `(.*)`", problem):
            name = ".".join([*path, unknown[1]])
            raise unknown_name(where, "key", name, _keys_at(model, path)) from None
        if missing := re.fullmatch("Object missing required field `(.*)`", problem):
            name = ".".join([*path, missing[1]])
            raise InputError(f"{where}: the key {name!r} is missing. Add it.") from None
        place = f" of {'.'.join(path)!r}" if path else ""
        choices = _literals(_type_at(model, path))
        fix = f" Choose from: {', '.join(choices)}." if choices else ""
        raise InputError(f"{where}: correct the value{place}. {problem}.{fix}") from None


def _type_at(model: Any, path: list[str]) -> Any:
    for key in path:
        fields = msgspec.structs.fields(model) if hasattr(model, "__struct_fields__") else ()
        model = {field.name: field.type for field in fields}.get(key)
    return model


def _keys_at(model: Any, path: list[str]) -> list[str]:
    keys = getattr(_type_at(model, path), "__struct_fields__", ())
    return [".".join([*path, key]) for key in keys]


def _literals(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return [str(choice) for choice in get_args(annotation)]
    return [choice for member in get_args(annotation) for choice in _literals(member)]


def require_known(where: str, kind: str, names: Iterable[str], choices: Collection[str]) -> None:
    """Raise an InputError for the first of the names that is not among the choices."""
    for name in names:
        if name not in choices:
            raise unknown_name(where, kind, name, choices)
