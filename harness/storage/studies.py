"""What a study did in one period, kept beside its runs for `history` and the report."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from ..core import InputError, clean_text, digest, log
from ..files.writing import cannot_write, write_json

STUDY_FORMAT = 1


class Gate(Struct, frozen=True, forbid_unknown_fields=True):
    """A study's `[gate]`: the largest drop that is tolerated."""

    max_drop: Annotated[float, Meta(ge=0)]
    metric: str | None = None
    """The metric to watch. None means each task's primary metric."""


class StudyPeriod(Struct, frozen=True, kw_only=True):
    """One study in one period. Models are named as ROUTE:MODEL, and runs by their folders."""

    format: int = STUDY_FORMAT
    study: str
    period: str
    runs: list[str] = []
    bridges: list[str] = []
    """The runs that asked an earlier prompt once more."""
    replaced: dict[str, str] = {}
    """The runs from before an edit within this period, each with the run that took its place."""
    successors: dict[str, str] = {}
    retired: list[str] = []
    substituted: list[str] = []
    """The retired models under whose names their providers serve other models."""
    gate: Gate | None = None


class _Format(Struct):
    format: int


def study_name(file: Path, results: Path) -> str:
    """Name a study by its file's place beside the results, which survives moving them together."""
    try:
        place = Path(os.path.relpath(file.resolve(), results.resolve()))
    except ValueError:  # On Windows they may be on different drives.
        place = file.resolve()
    return f"{_slug(file.stem)}-{digest(clean_text(place.as_posix()))[:6]}"


def save_study(results: Path, study: StudyPeriod) -> None:
    name = f"{study.study}-{_slug(study.period)}-{digest(study.period)[:4]}.json"
    path = results / "studies" / name
    try:
        write_json(path, study)
    except OSError as error:
        raise cannot_write(path, error) from None


def stored_studies(folders: Iterable[Path]) -> list[StudyPeriod]:
    """Read every study's periods in these results folders. Warn of any that cannot be read."""
    paths = (path for results in folders for path in results.glob("studies/[!.]*.json"))
    studies = []
    for path in sorted(paths):
        try:
            studies.append(_read(path))
        except InputError as error:
            log.warning(f"{error} Until then, its runs count as those of `eval`.")
    return studies


def with_period(stored: Sequence[StudyPeriod], latest: StudyPeriod) -> list[StudyPeriod]:
    """Add a study's period, in place of any that is stored for the same study and period."""
    others = (one for one in stored if (one.study, one.period) != (latest.study, latest.period))
    return [*others, latest]


def _read(path: Path) -> StudyPeriod:
    try:
        content = path.read_bytes()
        if msgspec.json.decode(content, type=_Format).format > STUDY_FORMAT:
            raise InputError(f"{path}: a newer vlm-harness wrote it. Upgrade to open it.")
        return msgspec.json.decode(content, type=StudyPeriod)
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"{path} cannot be read ({error}). Restore or delete it.") from None


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:40]
