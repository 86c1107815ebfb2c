"""Open stored runs by the names that a user gives."""

from collections.abc import Callable, Iterable
from pathlib import Path

from ..core import InputError, log, user_path
from ..storage.folder import run_folders
from ..storage.names import RunRef, find_run
from .run import Run


def open_run(run: RunRef, results: str | Path) -> Run:
    """Open the run at this path, or the run of this name under `results`."""
    return Run(find_run(run, user_path(results)))


def flatten_runs(runs: Iterable[RunRef | Iterable[RunRef]] | RunRef | None) -> list[RunRef]:
    """Make one flat list of runs that were given singly or in lists."""
    if runs is None:
        return []
    if isinstance(runs, str) or not isinstance(runs, Iterable):
        return [runs]
    return [one for given in runs for one in flatten_runs(given)]


def open_runs(
    runs: Iterable[RunRef] | RunRef | None,
    results: str | Path,
    read: Callable[[Run], object] = lambda run: run.scores,
) -> list[Run]:
    """Open the named `runs`, or if none is named, all the runs under `results`, oldest first.

    When all runs are opened, `read` is called on each. A run for which it raises an exception is
    left out, with a warning.
    """
    if named := flatten_runs(runs):
        each = [open_run(run, results) for run in named]
        return list({run.folder.path.resolve(): run for run in each}.values())
    opened, folders = [], run_folders(user_path(results))
    for folder in folders:
        try:
            run = Run(folder)
            read(run)
            opened.append(run)
        except Exception as error:  # noqa: BLE001 (a user's own metric may raise anything)
            cause = error if isinstance(error, InputError) else repr(error)
            log.warning(f"The run {folder.path.name} is left out. {cause}")
    if folders and not opened:
        raise InputError(f"{results} holds no runs that can be read. See the warnings.")
    if not opened:
        raise InputError(f"{results} holds no runs. Run `harness eval` first, or pass --results.")
    return sorted(opened, key=lambda run: run.info.created)
