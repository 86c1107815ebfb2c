"""Open stored runs by the names that a user gives."""

from collections.abc import Callable, Iterable
from pathlib import Path

from ..core import InputError, log, user_path
from ..storage.folder import RunFolder, run_folders
from ..storage.info import periods_in_order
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
    folders = run_folders(user_path(results))
    opened = readable_runs(folders, read)
    if folders and not opened:
        raise InputError(f"{results} holds no runs that can be read. See the warnings.")
    if not opened:
        raise InputError(f"{results} holds no runs. Run `harness eval` first, or pass --results.")
    return sorted(opened, key=lambda run: run.info.created)


def readable_runs(folders: Iterable[RunFolder], read: Callable[[Run], object]) -> list[Run]:
    """Open runs and call `read` on each. Where that raises an exception, warn and leave it out."""
    opened = []
    for folder in folders:
        try:
            run = Run(folder)
            read(run)
            opened.append(run)
        except Exception as error:  # noqa: BLE001 (a user's own metric may raise anything)
            cause = error if isinstance(error, InputError) else repr(error)
            log.warning(f"The run {folder.path.name} is left out. {cause}")
    return opened


def in_order_of_time(runs: Iterable[Run]) -> list[Run]:
    """Sort runs by their periods' place in time, and within a period by when they began."""
    runs = list(runs)
    periods = periods_in_order(run.info for run in runs)
    return sorted(runs, key=lambda run: (periods.index(run.period), run.info.created))
