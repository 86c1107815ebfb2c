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
"""The commands that only read runs take no --cache. They use the usual one if it is there."""


def usual_service() -> NameService | None:
    """The name service for a command that only reads runs."""
    return name_service(_CACHE if _CACHE.is_dir() else None)


def look_up_names(runs: Sequence[Run], warn: Warn = log.warning) -> None:
    """Complete the scores of runs that wait for names, and warn of those that still do."""
    service = usual_service()
    for run in runs:
        run.look_up_names(service)
    warn_of_names_as_written(runs, warn)


def resolve_alike_by_task(runs: Sequence[Run], warn: Warn) -> None:
    """Bring the runs of each task to the same names, and warn of any that are left as written."""
    service, by_task = usual_service(), defaultdict(list)
    for run in runs:
        by_task[run.spec.task, run.task.pairing].append(run)
    for theirs in by_task.values():
        resolve_alike(theirs, service)
    warn_of_names_as_written(runs, warn)


def warn_of_names_as_written(runs: Sequence[Run], warn: Warn) -> None:
    """Say which of these runs have scores that count a synonym as wrong for want of the service."""
    if waiting := [run.name for run in runs if run.names_as_written]:
        warn(
            f"Scored with {AS_WRITTEN}, so a valid synonym counts as wrong: {some_of(waiting)}. "
            "Some names have not been looked up. `harness score RUN --taxonomy gbif` does that."
        )


def resolve_alike(runs: Sequence[Run], service: NameService | None) -> None:
    """Bring runs of one kind to the same names. Without a service, only their folders are read.

    Runs that were each told to use another checklist are left apart.
    """
    if any(run.checklist for run in runs):
        if service:
            _by_their_checklist(runs)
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
            may_ask = not has_taxonomy_none(run.folder)
            run.rescore_aside(MatchResolver(pooled, service if may_ask else None))
    if any(run.names_as_written for run in runs):
        for run in runs:
            if not run.names_as_written:
                run.rescore_aside(MatchResolver(Matches()))


def _would_change(run: Run, pooled: dict[str, str]) -> bool:
    if not isinstance(run.resolver, MatchResolver):
        return True
    own = run.resolver.matches
    if own.complete:
        return any(pooled[key] != name for key, name in own.accepted.items())
    return len(pooled) > len(own.accepted)


def _by_their_checklist(runs: Sequence[Run]) -> None:
    """Give the one checklist file that some of the runs have to those that made no choice."""
    excerpts = {run.checklist.digest: run.checklist for run in runs if run.checklist}
    others = [run for run in runs if not run.checklist and not has_taxonomy_none(run.folder)]
    files = (remembered_checklist(run.folder) for run in runs if run.checklist)
    if len(excerpts) > 1 or not others or not (file := next(filter(None, files), None)):
        return
    with (
        TemporaryDirectory() as scratch,
        opened_checklist(runs[0].task, file, _CACHE if _CACHE.is_dir() else scratch) as checklist,
    ):
        if checklist and (excerpt := excerpts.get(checklist.digest)):
            for run in others:
                run.rescore_aside(resolver_of(checklist, excerpt.fix_spelling))
