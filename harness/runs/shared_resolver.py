"""Resolve the names of several runs in one way, so that their scores can be compared."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from ..checklists.gbif import NameService, name_service
from ..checklists.matching import Matches, MatchResolver, pooled_matches
from ..core import Warn, log, some_of
from .resolver_choice import (
    AS_WRITTEN,
    has_taxonomy_none,
    opened_checklist,
    remembered_checklist,
    resolver_of,
)
from .run import Run

_CACHE = Path("cache")
"""The commands that only read runs have no --cache flag, and use this folder if it exists."""


def default_name_service() -> NameService | None:
    """The name service for a command that only reads runs."""
    return name_service(_CACHE if _CACHE.is_dir() else None)


def look_up_names(runs: Sequence[Run], warn: Warn = log.warning) -> None:
    """Look up the names that these runs still take as written, and warn if any are left."""
    service = default_name_service()
    for run in runs:
        run.look_up_names(service)
    warn_of_names_as_written(runs, warn)


def share_resolver_by_task(runs: Sequence[Run], warn: Warn) -> None:
    """Resolve names in the same way within each task, and warn of any that are left as written."""
    service, by_task = default_name_service(), defaultdict(list)
    for run in runs:
        by_task[run.spec.task, run.task.comparison_key].append(run)
    for runs_of_task in by_task.values():
        share_resolver(runs_of_task, service)
    warn_of_names_as_written(runs, warn)


def warn_of_names_as_written(runs: Sequence[Run], warn: Warn) -> None:
    """Warn of the runs whose scores count a synonym as wrong, since it was not looked up."""
    if names := [run.name for run in runs if run.names_as_written]:
        warn(
            f"Scored with {AS_WRITTEN}, so a valid synonym counts as wrong: {some_of(names)}. "
            "Some names have not been looked up. `harness score RUN --taxonomy gbif` does that."
        )


def share_resolver(runs: Sequence[Run], service: NameService | None) -> None:
    """Rescore comparable runs in memory, so that they all resolve a name in the same way.

    Without a `service`, only the runs' folders are read. Runs that were given different checklists
    keep their own.
    """
    if any(run.checklist for run in runs):
        if service:
            _share_checklist(runs)
        return
    for run in runs:
        run.look_up_names(service)
    stored = [run.resolver for run in sorted(runs, key=lambda run: run.info.created)]
    if not (resolvers := [one for one in stored if isinstance(one, MatchResolver)]):
        return
    # Where the Catalogue of Life changed between two runs, the later answer holds for both.
    pooled = pooled_matches(resolvers)
    for run in runs:
        if _would_change(run, pooled.accepted):
            may_look_up = not has_taxonomy_none(run.folder)
            run.rescore_aside(MatchResolver(pooled, service if may_look_up else None))
    # If one run's names could not be looked up, all runs are compared with names as written.
    if any(run.names_as_written for run in runs):
        for run in runs:
            if not run.names_as_written:
                run.rescore_aside(MatchResolver(Matches()))


def _would_change(run: Run, pooled: dict[str, str]) -> bool:
    """Whether the `pooled` matches of all the runs could change this run's scores."""
    if not isinstance(run.resolver, MatchResolver):
        return True
    own = run.resolver.matches
    if own.complete:
        return any(pooled[key] != name for key, name in own.accepted.items())
    return len(pooled) > len(own.accepted)


def _share_checklist(runs: Sequence[Run]) -> None:
    """If the runs use just one checklist file, apply it to the runs that chose no --taxonomy."""
    excerpts = {run.checklist.digest: run.checklist for run in runs if run.checklist}
    others = [run for run in runs if not run.checklist and not has_taxonomy_none(run.folder)]
    files = (remembered_checklist(run.folder) for run in runs if run.checklist)
    if len(excerpts) > 1 or not others:
        return
    if not (file := next(filter(None, files), None)):
        return
    with (
        TemporaryDirectory() as scratch,
        opened_checklist(runs[0].task, file, _CACHE if _CACHE.is_dir() else scratch) as checklist,
    ):
        if checklist and (excerpt := excerpts.get(checklist.digest)):
            for run in others:
                run.rescore_aside(resolver_of(checklist, excerpt.fix_spelling))
