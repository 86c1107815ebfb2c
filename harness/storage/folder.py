"""Read, write and lock the files in a run's folder."""

import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from ..core import InputError, Sample, log
from ..files.writing import cannot_write, write_json
from .info import RUN_FORMAT, AddedMetrics, RunInfo, SamplingUnits
from .journal import Journal
from .scores import Scores
from .tables import (
    PhotoFile,
    read_own_columns,
    read_photo_files,
    read_records,
    read_samples,
    write_own_columns,
    write_photo_files,
    write_samples,
)

T = TypeVar("T")
SHAREABLE_FILES = (
    "taxonomy.json",
    "name-matches.json",
    "validation.json",
    "name.json",
    "metrics-added.json",
    "tuned.json",
)
"""The optional files that hold none of a user's paths, addresses or table columns."""
TAXONOMY_CHOICE = "taxonomy-choice.json"
"""This file may hold a local path, so it is not copied into a bundle."""


class _Format(msgspec.Struct):
    format: int


class _Backend(msgspec.Struct):
    """The keys of `RunSpec.backend` that readers rely on."""

    route: str
    model: str
    images: dict[str, Any] = {}
    settings: dict[str, Any] = {}


@dataclass(frozen=True)
class RunFolder:
    """The folder of one run, and the reading and writing of each file in it."""

    path: Path

    @property
    def exists(self) -> bool:
        return (self.path / "run.json").is_file()

    @property
    def records_path(self) -> Path:
        return self.path / "records.parquet"

    @property
    def submission_path(self) -> Path:
        return self.path / "submission.csv"

    def source_files(self) -> list[Path]:
        """The run's data files, without the records, which scoring rewrites, or TAXONOMY_CHOICE."""
        files = (f for f in self.path.glob("[!.]*") if f.suffix in (".json", ".jsonl", ".parquet"))
        return [
            file for file in files if file.name not in (self.records_path.name, TAXONOMY_CHOICE)
        ]

    def locked(self) -> AbstractContextManager[None]:
        """Lock the run against other commands, and wait for the lock if necessary.

        The lock file is outside the folder, so that a refused command leaves no empty folder.
        """
        return file_lock(self._lock_path)

    @contextmanager
    def locked_if_free(self) -> Iterator[str | None]:
        """Lock the run without waiting. Yield None on success, or else the reason for failure."""
        from filelock import FileLock, Timeout

        lock, obstacle = FileLock(self._lock_path), None
        try:
            self._lock_path.parent.mkdir(exist_ok=True)
            lock.acquire(blocking=False)
        except Timeout:
            obstacle = "another command is at work on it"
        except OSError as error:
            obstacle = error.strerror
        try:
            yield obstacle
        finally:
            lock.release()

    @property
    def _lock_path(self) -> Path:
        path = self.path.resolve()
        return path.parent / ".locks" / path.name

    def begin(
        self,
        info: RunInfo,
        samples: Iterable[Sample],
        photos: Mapping[str, PhotoFile],
        columns: Mapping[str, Mapping[str, str]] = {},
        sampling_units: Mapping[str, str] = {},
    ) -> RunInfo:
        """Write the files of a run that starts or resumes, and return what run.json now holds.

        run.json is written last, because a folder that has it is taken to be ready for scoring.
        """
        with suppress(InputError):
            first = self.read_info()
            info = replace(info, created=first.created, versions=first.versions)
            if (
                info.is_only_ablation_cell
            ):  # An ablation that reuses a run does not change this flag.
                info = replace(info, is_only_ablation_cell=first.is_only_ablation_cell)
        try:
            self.path.mkdir(exist_ok=True)
            write_samples(self.path / "samples.parquet", samples)
            write_photo_files(self.path / "photos.parquet", photos)
            if columns:
                write_own_columns(self.path / "columns.parquet", columns)
            else:
                (self.path / "columns.parquet").unlink(missing_ok=True)
            self.write_json_file(
                "occasions.json", SamplingUnits(sampling_units) if sampling_units else None
            )
            self.write_info(info)
        except OSError as error:
            raise cannot_write(self.path, error) from None
        return info

    @contextmanager
    def writing(self, journal: Journal, in_flight: int = 0) -> Iterator[None]:
        """Open the journal for appending. Raise InputError if the disk refuses."""
        with ExitStack() as stack:
            try:
                stack.enter_context(journal.writing(in_flight))
            except OSError as error:
                raise cannot_write(self.path, error) from None
            yield

    def remove_if_empty(self) -> bool:
        """Delete the folder of a run that holds no reply and awaits none. Say whether it did."""
        with self.locked_if_free() as obstacle, suppress(InputError, OSError):
            journal = self.read_journal()
            awaits = any(journal.receipts.values()) or not all(
                ticket.closed for ticket in journal.tickets.values()
            )
            if not (obstacle or journal.reply_count or awaits or self.journal_problem(journal)):
                shutil.rmtree(self.path)
                return True
        return False

    def read_info(self) -> RunInfo:
        with _reading(self.path / "run.json") as path:
            text = path.read_bytes()
            if msgspec.json.decode(text, type=_Format).format > RUN_FORMAT:
                raise InputError(f"{path}: a newer vlm-harness wrote this run. Upgrade to open it.")
            info = msgspec.json.decode(text, type=RunInfo)
            msgspec.convert(info.spec.backend, _Backend)
            datetime.fromisoformat(info.created)
            return info

    def write_info(self, info: RunInfo) -> None:
        write_json(self.path / "run.json", info)

    def read_samples(self) -> list[Sample]:
        with _reading(self.path / "samples.parquet") as path:
            return read_samples(path)

    def read_journal(self) -> Journal:
        with _reading(self.path / "journal.jsonl") as path:
            return Journal(path)

    def read_photo_files(self) -> dict[str, PhotoFile]:
        """The photos' files by SHA-256. A file may have been moved or changed since the run."""
        with suppress(OSError, ValueError, KeyError):
            return read_photo_files(self.path / "photos.parquet")
        return {}

    def read_photo_paths(self) -> dict[str, Path]:
        return {sha256: file.path for sha256, file in self.read_photo_files().items()}

    def read_own_columns(self) -> dict[str, dict[str, str]]:
        """For each sample, the other cells of its row in the user's table, as last loaded."""
        with _reading(self.path / "columns.parquet") as path:
            return read_own_columns(path) if path.exists() else {}

    def read_added_metrics(self) -> AddedMetrics:
        return self.read_json_file("metrics-added.json", AddedMetrics) or AddedMetrics()

    def read_scores(self) -> Scores | None:
        """Read metrics.json, unless it is missing, damaged, or older than the journal."""
        scores = self.last_scores()
        is_current = scores and scores.journal_bytes >= self.journal_bytes
        return scores if is_current and self.records_path.is_file() else None

    def last_scores(self) -> Scores | None:
        """Read metrics.json, even if the journal has grown since it was written."""
        with suppress(OSError, ValueError, msgspec.DecodeError):
            return msgspec.json.decode((self.path / "metrics.json").read_bytes(), type=Scores)
        return None

    def journal_problem(self, journal: Journal | None = None) -> str | None:
        """A message for the user if the journal has lost replies that were once scored, or None.

        The records may then be the only copy of those replies. Unreadable lines are noticed only
        if the `journal` is given.
        """
        path, scores = self.path / "journal.jsonl", self.last_scores()
        scored_replies = scores.journal_replies if scores else None
        if not path.exists():
            if not (scores or self.records_path.exists()):
                return None
            problem = "is missing"
        elif scores and self.journal_bytes < scores.journal_bytes:
            problem = "has been cut short"
        elif journal and self._has_lost_replies(journal, scored_replies):
            problem = "has lines that cannot be read"
        else:
            return None
        return (
            f"{path} {problem}. Restore it, or repeat the `harness eval` command to fill it from "
            "the cache."
        )

    def _has_lost_replies(self, journal: Journal, scored_replies: int | None) -> bool:
        if scored_replies is not None:
            return journal.reply_count < scored_replies
        # An older run stored no count, so its records tell which replies were scored.
        with suppress(InputError, KeyError):  # Unreadable records are not worth protecting.
            answered = (row["keys"] for row in self.read_records() if row["status"] != "failed")
            # An imported run's key is a sample's id, which may itself contain spaces.
            return not all(
                keys in journal or all(key in journal for key in keys.split()) for keys in answered
            )
        return False

    def read_sampling_units(self) -> Mapping[str, str]:
        """For each sample, its event or specimen, if that is finer than its cluster."""
        return (self.read_json_file("occasions.json", SamplingUnits) or SamplingUnits()).by_sample

    def read_json_file(self, name: str, model: type[T]) -> T | None:
        """Read one of the folder's JSON files as a `model`, or return None if it is missing."""
        if not (path := self.path / name).exists():
            return None
        try:
            return msgspec.json.decode(path.read_bytes(), type=model)
        except (OSError, msgspec.DecodeError) as error:
            raise InputError(f"{path} cannot be read ({error}). Restore or delete it.") from None

    def write_json_file(self, name: str, content: object | None) -> None:
        """Write one of the folder's JSON files, or delete it if `content` is None."""
        if content is None:
            (self.path / name).unlink(missing_ok=True)
        else:
            write_json(self.path / name, content)

    def read_records(
        self, fields: Sequence[str] = (), file: Path | None = None
    ) -> list[dict[str, Any]]:
        """Read the rows of records.parquet, or of another `file` that stands in for it."""
        with _reading(file or self.records_path) as path:
            return read_records(path, fields)

    @property
    def journal_bytes(self) -> int:
        path = self.path / "journal.jsonl"
        return path.stat().st_size if path.exists() else 0


def run_folders(results: Path) -> list[RunFolder]:
    """Every run's folder under `results`, sorted by name."""
    return [RunFolder(path.parent) for path in sorted(results.glob("*/run.json"))]


def stored_infos(results: Path) -> dict[RunFolder, RunInfo]:
    """The run.json of every run under `results`, except those that cannot be read."""
    infos = {}
    for folder in run_folders(results):
        with suppress(InputError):
            infos[folder] = folder.read_info()
    return infos


@contextmanager
def _reading(path: Path) -> Iterator[Path]:
    try:
        yield path
    except (OSError, ValueError, KeyError, TypeError, msgspec.DecodeError) as error:
        advice = "Restore it, or repeat the `harness eval` command to write it again."
        raise InputError(f"{path} cannot be read ({error}). {advice}") from None


@contextmanager
def file_lock(path: Path) -> Iterator[None]:
    """Wait for a file lock and hold it. The operating system frees it if the process dies."""
    from filelock import FileLock, Timeout

    lock = FileLock(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            log.warning("Another command is asking the same questions. Waiting for its replies.")
            lock.acquire()
    except OSError as error:
        raise cannot_write(path.parent, error) from None
    try:
        yield
    finally:
        lock.release()
