"""Store the names that users give their runs, and find a run by its path, name or model."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from ..core import InputError, log, some_of, unknown_name, user_path
from ..files.writing import cannot_write
from .folder import RunFolder, run_folders, stored_infos
from .info import periods_in_order
from .period_names import standard_period

RunRef = str | os.PathLike[str]
"""A run's path, its folder's name, the name that the user gave it, its model, or its Result."""
_MAX_NAME_LENGTH = 60


class _Name(Struct):
    """The contents of name.json."""

    name: str
    format: int = 1


def checked_name(name: str) -> str:
    """Strip the spaces around a name, and refuse one that is empty, too long or not printable."""
    stripped = str(name).strip()
    if not (0 < len(stripped) <= _MAX_NAME_LENGTH and stripped.isprintable()):
        raise InputError(f"--name {name!r}: write 1 to {_MAX_NAME_LENGTH} characters, on one line.")
    return stripped


def name_of(folder: RunFolder) -> str | None:
    """The name that the user gave a run, or None. A damaged name.json counts as no name."""
    with suppress(InputError):
        if stored := folder.read_json_file("name.json", _Name):
            return stored.name
    return None


def give_name(folder: RunFolder, name: str) -> None:
    """Name a run. Any other run of the same period that had this name loses it."""
    period = folder.read_info().period
    try:
        folder.write_json_file("name.json", _Name(name))
        for other in run_folders(folder.path.parent):
            if (
                other != folder
                and f"{name}@{period}" in _names_of(other)
                and name_of(other) == name
            ):
                other.write_json_file("name.json", None)
                log.warning(f"The name {name} now means this run, and no longer {other.path.name}.")
    except OSError as error:
        raise cannot_write(folder.path, error) from None


def find_run(run: RunRef, results: Path) -> RunFolder:
    """Find the run at this path, or else the only run under `results` with this name or model."""
    if not isinstance(run, str | os.PathLike):
        raise InputError(f"A run is a path, a name or a Result, and not a {type(run).__name__}.")
    path, wanted = user_path(run), os.fspath(run)
    for folder in (RunFolder(path), RunFolder(results / path)):
        if folder.exists:
            return folder
    if not (folders := run_folders(results)):
        raise InputError(
            f"{wanted} is not a run folder, and {results} holds no runs. Give the path that "
            "`harness eval` printed."
        )
    name, at, period = wanted.rpartition("@")
    spellings = {wanted, f"{name}@{standard_period(period)}" if at else wanted}
    found = [folder for folder in folders if spellings.intersection(_names_of(folder))]
    # A name that the user gave comes before a model of the same name.
    if named := [one for one in found if name_of(one) in (wanted, name)]:
        found = named
    if len(found) > 1:
        in_one_period = len({one.read_info().period for one in found}) == 1
        way = "which `harness runs` lists" if in_one_period else "or add a period, as NAME@2026-Q4"
        each = [one.path.name + (f" ({given})" if (given := name_of(one)) else "") for one in found]
        raise InputError(f"{wanted} could be {some_of(each)}. Give one of those, {way}.")
    if not found and (each := names_by_model(wanted, results)):
        raise InputError(f"{wanted} has a run for each model: {some_of(each)}. Give one of those.")
    if not found:
        names = dict.fromkeys(name_of(folder) or folder.path.name for folder in folders[-20:])
        raise unknown_name(str(results), "run", wanted, names)
    return found[0]


def names_by_model(name: str, results: Path) -> list[str]:
    """The names of the form NAME-MODEL that `--name NAME` gave to the runs of several models.

    The list is empty if some run is called just NAME.
    """
    names = set()
    for folder in run_folders(results):
        if (given := name_of(folder)) == name:
            return []
        with suppress(InputError):
            if given and given.startswith(f"{name}-{folder.read_info().spec.title}"):
                names.add(given)
    return sorted(names)


def stored_periods(results: Path) -> list[str]:
    """The periods of the runs under `results`, in order of time."""
    return periods_in_order(stored_infos(results).values())


def _names_of(folder: RunFolder) -> Iterator[str]:
    """Every name by which a run can be asked for, alone and as NAME@PERIOD."""
    with suppress(InputError):
        info = folder.read_info()
        spec = info.spec
        for name in filter(None, [name_of(folder), spec.model, spec.backend["model"], spec.title]):
            yield from (name, f"{name}@{info.period}")
