"""Check the settings that a command, a study file or a program gave."""

import os
from collections.abc import Mapping, Sequence
from copy import copy
from functools import cache
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, cast

import msgspec
from msgspec import Meta

from ..core import InputError, user_path, validated
from ..datasets.dataframe import save_dataframe
from ..settings import FLAGS, TYPES, Flag, Frame, Settings, is_list_of_texts, kinds_of

_TAKE_FUNCTIONS = ("strategy", "tool")
_Rates = Annotated[
    Sequence[Annotated[float, Meta(ge=0, le=1e12)]], Meta(min_length=2, max_length=3)
]


def parse_settings(
    given: Mapping[str, Any], where: str = "the flags or settings", *, from_text: bool = False
) -> Settings:
    """Check the settings against their declarations, and give the default to each missing one.

    `where` names their source in an error. With `from_text`, "3" may stand for 3.
    """
    if hasattr(frame := given.get("data"), "columns"):
        cache = user_path(given.get("cache") or FLAGS["cache"].default)
        given = {**given, "data": save_dataframe(cast(Any, frame), cache / "photos")}
    plain = {name: _plain(value) for name, value in given.items() if value is not None}
    plain = {name: value for name, value in plain.items() if value != ()}  # A flag not repeated.
    if isinstance(factors := plain.get("factors"), dict):
        plain["factors"] = {name: str(level) for name, level in factors.items()}
    if isinstance(tool := plain.get("tool"), str) or callable(tool):
        plain["tool"] = [tool]
    functions = {
        name: plain.pop(name) for name in list(plain) if _holds_function(name, plain[name])
    }
    checked = validated(plain, _checker(), where, from_text=from_text)
    if (price := checked.price) and len(price) == 3 and price[2] > price[0]:
        raise InputError(
            f"--price {','.join(f'{rate:g}' for rate in price)}: cached input cannot cost more "
            "than other input. Write INPUT,OUTPUT[,CACHED] with decimal points, as in 2.5,10."
        )
    defaults = {name: copy(flag.default) for name, flag in FLAGS.items()}
    return cast(Settings, defaults | {name: getattr(checked, name) for name in plain} | functions)


def _holds_function(name: str, value: Any) -> bool:
    """True if the setting may be a function and is one. msgspec cannot check those."""
    values = value if isinstance(value, list | tuple) else [value]
    return name in _TAKE_FUNCTIONS and any(map(callable, values))


@cache
def _checker() -> Any:
    fields = [(name, _bounded(name, flag), None) for name, flag in FLAGS.items()]
    return msgspec.defstruct("Settings", fields, forbid_unknown_fields=True)


def _bounded(name: str, flag: Flag) -> Any:
    """The type that msgspec checks a setting against, with its bounds."""
    kind, *others = kinds_of(name)
    if kind in (int, float):
        return Annotated[kind, Meta(ge=flag.least, le=flag.most)]
    if is_list_of_texts(kind):
        return Sequence[str]
    if kind is str and (name in _TAKE_FUNCTIONS or set(others) <= {Path, Frame, NoneType}):
        return Annotated[str, Meta(min_length=flag.least, max_length=flag.most)]
    return _Rates if kind == Sequence[float] else TYPES[name]


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else value  # From numpy or pandas.
