"""Pack runs for a reviewer, and check that their numbers follow from their replies."""

import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple, TypedDict, get_args

import msgspec
from msgspec.structs import replace

from ... import __version__
from ...catalog.loading import stored_task
from ...core import InputError, Notes, log, require_known, some_of, user_path
from ...files.table_formats import output_format
from ...files.writing import write_json
from ...runs.finding import flatten_runs, open_runs
from ...runs.resolver_choice import NONE, has_taxonomy_none, remember_choice
from ...runs.run import Run
from ...runs.shared_resolver import look_up_names
from ...scoring.metric import SCORER_VERSION
from ...stats.intervals import is_same_number
from ...storage.bundles import BUNDLE_FORMAT, BundleIndex, pack, unpack
from ...storage.folder import RunFolder, run_folders
from ...storage.names import RunRef
from ...storage.scores import Scores
from ..ablate.effects import (
    StoredAblation,
    ablations_of,
    analyse_again,
    cell_names,
    finished_ablations,
)
from .anonymous import anonymous_ablation, write_anonymous
from .every_eval_ever import write_evaluation
from .selection import with_ablations_cells

BundleFormat = Literal["zip", "eee"]
_CHECKED_IN_A_RUN = ("metrics", "counts", "curves", "cost_usd")
_CHECKED_IN_AN_ABLATION = (
    "samples",
    "cells",
    "effects",
    "interactions",
    "best",
    "effects_by_backend",
)


class Discrepancy(TypedDict):
    """A number in a bundle that was not reproduced, as it was `stored` and as it is `now`.

    `run` names the run or the ablation, and `number` is the number's path within its scores.
    """

    run: str
    number: str
    stored: float | str | None
    now: float | str | None


class Verification(TypedDict):
    """The result of `verify`. `numbers` is how many numbers were checked."""

    status: Literal["reproduced", "differs"]
    runs: list[str]
    ablations: int
    numbers: int
    differences: list[Discrepancy]
    warnings: list[str]


class _Rescored(NamedTuple):
    """The numbers of a run or an ablation, as the bundle stores them and as they are now."""

    name: str
    stored: object
    now: object


def bundle(
    *runs: RunRef | Iterable[RunRef],
    out: str | Path,
    format: BundleFormat = "zip",
    anonymous: bool = True,
    results: str | Path = "results",
) -> Path:
    """Pack runs into one .zip file, with every prompt, label and reply but no photo.

    An ablation is included if all its runs are. Paths, addresses, places, warnings, errors and
    your table's other columns are left out, unless `anonymous` is false. With `format="eee"`, `out`
    is a folder, which gets each run in the format of Every Eval Ever.
    """
    if not (named := with_ablations_cells(flatten_runs(runs), results)[0]):
        raise InputError("Give at least one run. `harness runs` lists them.")
    require_known("--format", "format", [format], get_args(BundleFormat))
    if format == "eee":
        return _write_evaluations(named, user_path(out), anonymous, results)
    output_format(path := user_path(out), [".zip"])
    opened = open_runs(named, results)
    names = [run.name for run in opened]
    if len(set(names)) < len(names):
        raise InputError("Two of these runs have folders of one name. Bundle each by itself.")
    ablations = [one for one in ablations_of(opened) if set(cell_names(one)) <= set(names)]
    with TemporaryDirectory() as scratch:
        for run in opened:
            _copy(run, RunFolder(Path(scratch, run.name)), anonymous)
        files = [f"ablations/{number}.json" for number in range(1, len(ablations) + 1)]
        for file, one in zip(files, ablations, strict=True):
            write_json(Path(scratch, file), anonymous_ablation(one) if anonymous else one)
        pack(path, BundleIndex(BUNDLE_FORMAT, __version__, anonymous, names, files), Path(scratch))
    if differences := verify(path)["differences"]:
        first = "{number} of {run}".format(**differences[0])
        log.warning(f"This bundle does not verify, at {first}. See `harness verify {path}`.")
    return path


def _write_evaluations(
    runs: Iterable[RunRef], out: Path, anonymous: bool, results: str | Path
) -> Path:
    if out.suffix.lower() == ".zip" or out.is_file():
        raise InputError(f"--out {out}: --format eee writes a folder. Give a folder's name.")
    opened = open_runs(runs, results)
    if judge := next((run for run in opened if run.judged), None):
        raise InputError(f"--format eee: {judge.name} is a judge's run. Give the models' own runs.")
    look_up_names(opened)
    for run in opened:
        with TemporaryDirectory() as scratch:
            _copy(run, copied := RunFolder(Path(scratch, run.name)), anonymous)
            shown = Run(copied)
            shown.scores, shown.records = copied.last_scores() or run.scores, run.records
            write_evaluation(run, shown, out)
    return out


def _copy(run: Run, into: RunFolder, anonymous: bool) -> None:
    if damage := run.folder.journal_problem(run.folder.read_journal()):
        raise InputError(damage)
    scores = run.scores
    into.path.mkdir()
    if anonymous:
        write_anonymous(run, into)
    else:
        for file in run.folder.source_files():
            shutil.copyfile(file, into.path / file.name)
        into.write_json_file("metrics.json", scores)
    if has_taxonomy_none(run.folder):
        remember_choice(into, NONE)
    if run.folder.journal_bytes != scores.journal_bytes:
        raise InputError(f"{run.name} is still being asked. Bundle it when that has ended.")


def verify(file: str | Path) -> Verification:
    """Score a bundle's runs again from their replies, and check every number that it holds.

    It needs no key, data or network, and runs no code from the bundle.
    """
    notes, differences, numbers = Notes(), [], 0
    with TemporaryDirectory() as scratch:
        index = unpack(user_path(file), Path(scratch))
        unpacked = {folder.path.name for folder in run_folders(Path(scratch))}
        if lost := [name for name in index.runs if name not in unpacked]:
            raise InputError(f"{file} lacks the run {some_of(lost)}, or a part. Get a new copy.")
        rescored = [_rescore_run(RunFolder(Path(scratch, name)), notes) for name in index.runs]
        ablations = finished_ablations(Path(scratch))
        if len(ablations) != len(index.ablations):
            raise InputError(f"{file}: one of its ablations is missing or damaged. Get a new copy.")
        rescored += [_rescore_ablation(one, Path(scratch)) for one in ablations]
    for name, stored, now in rescored:
        claimed, found = dict(_numbers(stored)), dict(_numbers(now))
        numbers += len(claimed)
        differences += [
            Discrepancy(run=name, number=number, stored=claimed.get(number), now=found.get(number))
            for number in claimed | found
            if not _agree(claimed.get(number), found.get(number))
        ]
    return Verification(
        status="differs" if differences else "reproduced",
        runs=index.runs,
        ablations=len(ablations),
        numbers=numbers,
        differences=differences,
        warnings=list(notes),
    )


def _rescore_run(folder: RunFolder, notes: Notes) -> _Rescored:
    """Score an unpacked run again from its replies, skipping metrics that are the author's code."""
    name, info = folder.path.name, folder.read_info()
    if not (stored := folder.last_scores()):
        raise InputError(f"The bundle's {name}/metrics.json is missing or damaged. Get a new copy.")
    if stored.scorer != SCORER_VERSION:
        notes.warn(f"{name} was scored by another version, whose rules may differ. Install that.")
    task = stored_task(folder, info.spec)
    usable = task.with_usable_metrics.manifest.metrics
    if usable and (absent := [one for one in task.manifest.metrics if one not in usable]):
        notes.warn(
            f"{name}: {some_of(absent)} is its author's own code, and cannot be checked here."
        )
        spec = replace(info.spec, manifest=info.spec.manifest | {"metrics": usable})
        folder.write_info(replace(info, spec=spec))
    (folder.path / "metrics.json").unlink()
    (folder.path / "records.parquet").unlink(missing_ok=True)
    return _Rescored(name, _checked_part(stored), _checked_part(Run(folder).scores))


def _checked_part(scores: Scores) -> object:
    return msgspec.to_builtins({key: getattr(scores, key) for key in _CHECKED_IN_A_RUN})


def _rescore_ablation(ablation: StoredAblation, results: Path) -> _Rescored:
    stored, now = (
        {
            key: value
            for key, value in one.items()
            if key in _CHECKED_IN_AN_ABLATION and key in ablation
        }
        for one in (ablation, analyse_again(ablation, results))
    )
    return _Rescored(f"the ablation of {', '.join(ablation['factors'])}", stored, now)


def _numbers(content: object, path: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each number or None in a document with its path, and the levels of an ablation."""
    if isinstance(content, Mapping):
        for key, inner in content.items():
            yield from _numbers(inner, f"{path} {key}".strip())
    elif isinstance(content, list):
        for index, inner in enumerate(content):
            yield from _numbers(inner, f"{path} {index}".strip())
    elif not isinstance(content, str) or " levels " in path:
        yield path, content


def _agree(stored: Any, now: Any) -> bool:
    if isinstance(stored, str) or isinstance(now, str):
        return bool(stored == now)
    return is_same_number(stored, now)
