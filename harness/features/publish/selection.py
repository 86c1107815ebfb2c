"""The runs that a report or a table is about, sorted into leaderboards, ablations and judges."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ...core import InputError, user_path
from ...runs.finding import flatten_runs, open_runs, readable_runs
from ...runs.judging import judged_folder
from ...runs.run import Run
from ...runs.shared_resolver import default_name_service
from ...storage.folder import run_folders
from ...storage.names import RunRef
from ...storage.studies import stored_studies
from ..ablate.effects import (
    StoredAblation,
    ablations_of,
    cell_names,
    finished_ablations,
    is_only_a_cell,
)
from ..compare.grouping import leaderboards_of
from ..compare.labels import metric_named
from ..compare.leaderboards import Leaderboard
from .searches import with_searches


class Selection:
    """The named runs, ablations and searches, or else all that are stored.

    An ablation's cell or a study's bridge is on a leaderboard only if the user names it. Naming a
    judge's run names the run that it graded too.
    """

    def __init__(self, runs: Iterable[RunRef] | RunRef | None, results: str | Path) -> None:
        given = flatten_runs(runs)
        named, self.searches = with_searches(given, results)
        named, chosen = with_ablations_cells(named, results)
        has_only_searches = self.searches and not (
            named if given else run_folders(user_path(results))
        )
        self._opened = [] if has_only_searches else open_runs(named, results, read=_read_all)
        self._opened += _judged_but_unopened(self._opened)
        self.runs = [run for run in self._opened if not run.judged]
        if not (self.runs or self.searches):
            raise InputError("These are all judges' runs. Name the runs that they graded too.")
        self._service = default_name_service()
        for run in self.runs:
            run.look_up_names(self._service)
        self.ablations = ablations_of(self.runs)
        self.names_an_ablation = bool(chosen)
        self.ablation_cells: list[Run] = []
        if chosen:
            self.ablations = [one for one in self.ablations if one.get("name") in chosen]
            cells = {name for one in self.ablations for name in cell_names(one)}
            self.ablation_cells = [run for run in self.runs if run.name in cells]
        if not named:
            in_ablations = {name for one in self.ablations for name in cell_names(one)}
            self.ablation_cells = [
                run
                for run in self.runs
                if run.name in in_ablations and is_only_a_cell(run, self.ablations)
            ]
        self.is_everything = not given
        self.studies = stored_studies({run.folder.path.parent for run in self.runs})
        bridges = {name for study in self.studies for name in study.bridges}
        bridges -= {name for study in self.studies for name in study.runs}
        self.bridges = [run for run in self.runs if run.name in bridges and not named]
        aside = [*self.ablation_cells, *self.bridges]
        self.leaderboard_runs = [run for run in self.runs if run not in aside]

    @property
    def has_several_periods(self) -> bool:
        periods = {run.period for run in self.leaderboard_runs}
        periods |= {study.period for study in self.studies if self.is_everything}
        return bool(self.leaderboard_runs) and len(periods) > 1

    def leaderboards(
        self, metric: str | None = None, *, by_period: bool = True
    ) -> list[Leaderboard]:
        """Without `by_period`, a model's runs of several periods stand on one leaderboard."""
        return leaderboards_of(self.leaderboard_runs, metric, self._service, by_period=by_period)

    def metric_named(self, typed: str) -> str:
        """Find the metric that a user means. One that no run has is refused."""
        return metric_named([*self.runs, *(r for one in self.searches for r in one.runs)], typed)

    def a_cell_of(self, ablation: StoredAblation) -> Run:
        return next(run for run in self.runs if run.name in cell_names(ablation))

    @cached_property
    def judges(self) -> list[Run]:
        """Find the judges' runs that were named, or that share a results folder with these runs."""
        known = {run.folder.path.resolve(): run for run in self._opened}
        for results in {path.parent for path in known}:
            for folder in run_folders(results):
                with suppress(InputError):  # A damaged run that was not named is passed over.
                    if folder.path not in known and (run := Run(folder)).judged:
                        _read_all(run)
                        known[folder.path] = run
        return [known[path] for path in sorted(known) if known[path].judged]


def _judged_but_unopened(opened: Sequence[Run]) -> list[Run]:
    names = {run.name for run in opened}
    judges = (run for run in opened if run.judged and run.judged not in names)
    folders = dict.fromkeys(judged_folder(run.folder, run.spec) for run in judges)
    return readable_runs(filter(None, folders), _read_all)


def with_ablations_cells(
    named: Sequence[RunRef], results: str | Path
) -> tuple[list[RunRef], set[str]]:
    """Replace the name of each ablation by its cells' runs. Also give the names that were found."""
    folder, runs, found = user_path(results), list[RunRef](), set()
    stored = finished_ablations(folder) if named else []
    for given in named:
        ablations = [one for one in stored if isinstance(given, str) and one.get("name") == given]
        runs += [folder / cell for one in ablations for cell in cell_names(one)] or [given]
        found |= {str(given) for _ in ablations}
    return runs, found


def _read_all(run: Run) -> object:
    """Read now all that a report needs of a run, so that a damaged run can be left out early."""
    return run.records, run.resolver
