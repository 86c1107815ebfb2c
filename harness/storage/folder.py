"""One run's files."""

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
from .info import RUN_FORMAT, AddedMetrics, Occasions, RunInfo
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
)
"""Of the files that only some runs have, those that hold no path, address or column of a user's."""
TAXONOMY_CHOICE = "taxonomy-choice.json"
"""It may hold a path of this machine, and so is not copied into a bundle."""


class _Versioned(msgspec.Struct):
    format: int


class _Backend(msgspec.Struct):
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

    def sources(self) -> list[Path]:
        """Its files, but for those that scoring makes again or that are of use only here."""
        files = (f for f in self.path.glob("[!.]*") if f.suffix in (".json", ".jsonl", ".parquet"))
        return [
            file for file in files if file.name not in (self.records_path.name, TAXONOMY_CHOICE)
        ]

    def claimed(self) -> AbstractContextManager[None]:
        """Keep other commands out. A command that is refused before it begins leaves no folder."""
        return exclusively(self._lock_path)

    @contextmanager
    def borrowed(self) -> Iterator[str | None]:
        """Keep other commands out, if that takes no waiting. Yields why it could not, or None."""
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
        occasions: Mapping[str, str] = {},
    ) -> RunInfo:
        """Start or resume the run. run.json comes last: with it, a folder can be scored."""
        with suppress(InputError):
            first = self.read_info()
            info = replace(info, created=first.created, versions=first.versions)
            if info.only_a_cell:  # Whatever it was before, it stays.
                info = replace(info, only_a_cell=first.only_a_cell)
        try:
            self.path.mkdir(exist_ok=True)
            write_samples(self.path / "samples.parquet", samples)
            write_photo_files(self.path / "photos.parquet", photos)
            if columns:
                write_own_columns(self.path / "columns.parquet", columns)
            else:
                (self.path / "columns.parquet").unlink(missing_ok=True)
            self.write_extra("occasions.json", Occasions(occasions) if occasions else None)
            self.write_info(info)
        except OSError as error:
            raise cannot_write(self.path, error) from None
        return info

    @contextmanager
    def writing(self, journal: Journal, in_flight: int = 0) -> Iterator[None]:
        with ExitStack() as stack:
            try:
                stack.enter_context(journal.writing(in_flight))
            except OSError as error:
                raise cannot_write(self.path, error) from None
            yield

    def read_info(self) -> RunInfo:
        with _reading(self.path / "run.json") as path:
            text = path.read_bytes()
            if msgspec.json.decode(text, type=_Versioned).format > RUN_FORMAT:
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
        """By hash. A photo may have gone or changed since it was asked about."""
        with suppress(OSError, ValueError, KeyError):
            return read_photo_files(self.path / "photos.parquet")
        return {}

    def read_photo_paths(self) -> dict[str, Path]:
        return {sha256: file.path for sha256, file in self.read_photo_files().items()}

    def read_own_columns(self) -> dict[str, dict[str, str]]:
        """By sample: the rest of its row in the user's table, as it last was."""
        with _reading(self.path / "columns.parquet") as path:
            return read_own_columns(path) if path.exists() else {}

    def read_added_metrics(self) -> AddedMetrics:
        return self.read_extra("metrics-added.json", AddedMetrics) or AddedMetrics()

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

    def damage(self, journal: Journal | None = None) -> str | None:
        """How the journal lacks replies that were once scored, if it does.

        The records may then be their only copy. With the journal at hand, its replies are counted.
        """
        path, scores = self.path / "journal.jsonl", self.last_scores()
        if not path.exists():
            lack = "is missing" if scores or self.records_path.exists() else None
        elif scores and self.journal_bytes < scores.journal_bytes:
            lack = "has been cut short"
        elif journal and self._has_lost_replies(
            journal, scores.journal_replies if scores else None
        ):
            lack = "has lines that cannot be read"
        else:
            lack = None
        return lack and (
            f"{path} {lack}. Restore it, or repeat the `harness eval` command to fill it from the "
            "cache."
        )

    def _has_lost_replies(self, journal: Journal, once_held: int | None) -> bool:
        if once_held is not None:
            return journal.reply_count < once_held
        with suppress(InputError, KeyError):  # Then the records are no copy worth keeping.
            answered = (row["keys"] for row in self.read_records() if row["status"] != "failed")
            return not all(
                keys in journal or all(key in journal for key in keys.split()) for keys in answered
            )
        return False

    def read_occasions(self) -> Mapping[str, str]:
        """By sample: its event or specimen, where that is finer than its cluster."""
        return (self.read_extra("occasions.json", Occasions) or Occasions()).by_sample

    def read_extra(self, name: str, model: type[T]) -> T | None:
        """A JSON file that only some runs have."""
        if not (path := self.path / name).exists():
            return None
        try:
            return msgspec.json.decode(path.read_bytes(), type=model)
        except (OSError, msgspec.DecodeError) as error:
            raise InputError(f"{path} cannot be read ({error}). Restore or delete it.") from None

    def write_extra(self, name: str, content: object | None) -> None:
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
    """Every run under `results`, by name."""
    return [RunFolder(path.parent) for path in sorted(results.glob("*/run.json"))]


@contextmanager
def _reading(path: Path) -> Iterator[Path]:
    try:
        yield path
    except (OSError, ValueError, KeyError, TypeError, msgspec.DecodeError) as error:
        advice = "Restore it, or repeat the `harness eval` command to write it again."
        raise InputError(f"{path} cannot be read ({error}). {advice}") from None


@contextmanager
def exclusively(path: Path) -> Iterator[None]:
    """Hold a lock, waiting for it if need be. The system frees it however the process ends."""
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
