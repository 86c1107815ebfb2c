"""Name photos that have no labels, and write an identification sheet."""

import dataclasses
import html
import os
from collections import Counter
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Literal, Unpack, overload

from ...core import InputError, Notes, counted, some_of, user_path
from ...exports.identification_sheet import STATUS, VERIFIED
from ...files.table_formats import output_format
from ...files.workbook import table_bytes
from ...files.writing import save_output
from ...pipeline.consent import Confirm
from ...pipeline.dispatcher import OnProgress, ask_and_score, estimate_of
from ...pipeline.estimate import CostEstimate
from ...pipeline.experiment import Model, experiment_for
from ...pipeline.parse_settings import parse_settings
from ...runs.finding import open_run
from ...runs.result import Interrupted, Result
from ...runs.run import Run
from ...runs.shared_resolver import look_up_names
from ...settings import FOR_IDENTIFY, Settings, takes_settings
from ...storage.folder import RunFolder
from ...storage.names import RunRef
from ...taxa.empty_photos import means_empty
from .earlier_sheet import EarlierSheet
from .identifications import identifications
from .like import experiment_like, load_like
from .thresholds import Thresholds, has_confidence, target_precision, thresholds_of
from .unlabelled import USUAL_TASK, NewPhotos, load_unlabelled

_SUBFOLDER = "identified"
"""The folder under --results for these runs, which keeps them out of reports and rankings."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Identification(Result):
    """The Result of `identify`, with a summary of the identification sheet."""

    out: Path
    """The path of the identification sheet."""
    rows: int
    """The number of rows: one for each file, and any that a person has added."""
    accepted: dict[str, int]
    """The number of rows that were accepted at each rank, as a `class`, or as `empty`."""
    verified: int
    """The number of rows that a person had corrected or confirmed in the earlier sheet."""
    needs_review: int
    """The number of rows that a person should review."""
    thresholds: Thresholds | None
    """The confidence thresholds that were applied, or None if the names are unchecked."""

    def __repr__(self) -> str:
        accepted = "".join(
            f", {number:,} accepted as {rank}" for rank, number in self.accepted.items()
        )
        rows = counted(self.rows, "row")
        return f"{self.out} ({self.status}): {rows}{accepted}, {self.needs_review:,} to review"

    def _repr_html_(self) -> str:
        return html.escape(repr(self))


@overload
def identify(
    folder: str | Path,
    *,
    out: str | Path,
    backend: Model | None = None,
    like: RunRef | None = None,
    task: str | Path | None = None,
    precision: float | None = None,
    dry_run: Literal[False] = False,
    on_progress: OnProgress | None = None,
    confirm: Confirm | None = None,
    **settings: Unpack[Settings],
) -> Identification: ...
@overload
def identify(
    folder: str | Path,
    *,
    out: str | Path,
    backend: Model | None = None,
    like: RunRef | None = None,
    task: str | Path | None = None,
    precision: float | None = None,
    dry_run: Literal[True],
    **settings: Unpack[Settings],
) -> CostEstimate: ...
@partial(takes_settings, names=FOR_IDENTIFY)
def identify(
    folder: str | Path,
    *,
    out: str | Path,
    backend: Model | None = None,
    like: RunRef | None = None,
    task: str | Path | None = None,
    precision: float | None = None,
    dry_run: bool = False,
    on_progress: OnProgress | None = None,
    confirm: Confirm | None = None,
    **settings: Unpack[Settings],
) -> Identification | CostEstimate:
    """Name the photos in `folder`, and write a row for each to `out`, a .csv or .xlsx file.

    `like` is a run on labelled photos. The new photos are asked about exactly as in that run, and a
    name is accepted if its confidence reaches that run's threshold for `precision`. With only a
    `backend`, every row is unchecked. If `out` exists already, people's edits to it are kept.
    The cache, the budget and resuming are as for `evaluate`. `dry_run` gives what `estimate` would.
    """
    sheet, path = user_path(out), user_path(folder)
    _check_arguments(path, sheet, settings)
    chosen = parse_settings({**settings, "data": path})
    stored = open_run(like, chosen["results"]) if like else None
    chosen["results"] = user_path(chosen["results"]) / _SUBFOLDER
    photos, thresholds = _load(stored, backend, task, precision, chosen, sheet, dry_run)
    if sheet.resolve() == photos.listing.report.source:
        raise InputError(f"--out {sheet} is the table of these photos. Choose another name.")
    _read_earlier_sheet(sheet, photos)  # Refuse an unusable sheet before anything is paid.
    if dry_run:
        return estimate_of(photos.job)
    try:
        [result] = ask_and_score([photos.job], confirm, on_progress)
    except Interrupted as interrupt:
        raise Interrupted(
            _write_sheet(interrupt.result, photos, stored, thresholds, sheet)
        ) from None
    return _write_sheet(result, photos, stored, thresholds, sheet)


def _check_arguments(folder: Path, sheet: Path, settings: Settings) -> None:
    output_format(sheet, (".csv", ".xlsx"))
    if unknown := [name for name in settings if name not in FOR_IDENTIFY]:
        raise InputError(f"identify has no setting called {some_of(unknown)}. Leave it out.")
    if not folder.exists():
        raise InputError(f"{folder} does not exist. Check the path.")
    parent = next(one for one in sheet.resolve().parents if one.exists())
    if sheet.is_dir() or not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise InputError(f"--out {sheet} cannot be written. Choose another.")


def _load(
    like: Run | None,
    backend: Model | None,
    task: str | Path | None,
    precision: float | None,
    settings: Settings,
    sheet: Path,
    dry_run: bool,
) -> tuple[NewPhotos, Thresholds | None]:
    """Load the new photos' Job, and the thresholds of the `like` run if it has any."""
    if like is None:
        if backend is None:
            raise InputError("Say how to ask: with --like RUN, or with --backend MODEL.")
        if precision is not None:
            raise InputError(
                "--precision needs labelled photos to be measured on. Run `harness eval` on some, "
                "and pass that run with --like."
            )
        return load_unlabelled(experiment_for(backend, task or USUAL_TASK, settings), sheet), None
    if task:
        raise InputError("--like asks exactly as that run did. Leave out --task.")
    target = target_precision(like, precision)
    photos = load_like(like, experiment_like(like, backend, settings), sheet)
    warn = photos.job.warnings.warn
    if not _offers_empty(like):
        warn(
            f"{like.shown_name} had no empty frames, so the model is not offered Empty, and its "
            "thresholds say nothing of such frames. If these photos have some, label some too."
        )
    if not has_confidence(like):
        warn(f"{like.shown_name} has no confidences, and so no threshold. Every row is unchecked.")
        return photos, None
    if not dry_run:
        look_up_names([like], warn)
    thresholds = thresholds_of(like, target)
    for warning in thresholds["warnings"]:
        warn(warning)
    by_rank = thresholds["sheet"]["thresholds"]
    if missing := [rank for rank, threshold in by_rank.items() if threshold is None]:
        warn(
            f"{like.shown_name} gives no threshold for a precision of {target:g} at "
            f"{', '.join(missing)}, so no name is accepted there. `harness threshold` says why."
        )
    return photos, thresholds


def _offers_empty(run: Run) -> bool:
    """True if the run's model was allowed to answer that a photo is empty."""
    names = (name for one in run.task.classes for name in one.names)
    return run.task.switches.allows_empty or any(map(means_empty, names))


def _root_of(photos: NewPhotos) -> Path:
    return photos.listing.report.root or Path(photos.job.spec.data.source)


def _read_earlier_sheet(sheet: Path, photos: NewPhotos) -> EarlierSheet:
    files, samples = photos.listing.report.files, photos.job.dataset.samples
    earlier = EarlierSheet(sheet, _root_of(photos), files, samples)
    earlier.require_kind(by_class=photos.job.task.marker.by_class)
    return earlier


def _write_sheet(
    result: Result,
    photos: NewPhotos,
    like: Run | None,
    thresholds: Thresholds | None,
    sheet: Path,
) -> Identification:
    """Write the identification sheet, keeping people's edits to an earlier one."""
    notes, files = Notes(result.warnings), photos.listing.report.files
    measured = like.scores.served_models if like and thresholds else {}
    if measured and (others := result.served_models.keys() - measured.keys()):
        thresholds = None
        notes.warn(
            f"ANOTHER MODEL VERSION: the thresholds were measured on {some_of(measured)}, and "
            f"{some_of(sorted(others))} answered now, so every row is unchecked. Run `harness "
            "eval` again in a new --period, and repeat this command with that run."
        )
    run = Run(RunFolder(result.run))
    rows = identifications(run, files, photos.listing.items, thresholds, _root_of(photos), sheet)
    earlier = _read_earlier_sheet(sheet, photos)  # It may have been saved since the run began.
    rows = earlier.merged_with(rows, like.samples if like else ())
    table = [list(rows[0]), *(list(row.values()) for row in rows)]
    _save(sheet, table_bytes(sheet, "identifications", table, links="link"), earlier.edited, notes)
    done = [row for row in rows if row["needs_review"] == "false"]
    accepted = Counter(
        "empty" if row["occurrenceStatus"] == "absent" else row["taxonRank"] or "class"
        for row in done
        if row[STATUS] == "accepted"
    )
    fields = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    fields["warnings"] = list(notes)
    return Identification(
        **fields,
        out=sheet,
        rows=len(rows),
        accepted=dict(accepted),
        verified=sum(row[STATUS] == VERIFIED for row in rows),
        needs_review=len(rows) - len(done),
        thresholds=thresholds,
    )


def _save(sheet: Path, content: bytes, edited: int, notes: Notes) -> None:
    """Write the sheet. An earlier one is backed up first, to keep its colours and worksheets."""
    if sheet.is_file() and (earlier := sheet.read_bytes()) != content:
        names = (sheet.with_name(f"{sheet.name}.{number}.bak") for number in count(1))
        backup = next(name for name in names if not name.exists())
        save_output(backup, earlier)
        rows = f"Kept {counted(edited, 'edited row')}. " if edited else ""
        notes.warn(f"{rows}The previous sheet is saved as {backup.name}.")
    save_output(sheet, content)
