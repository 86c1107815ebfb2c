"""Write files atomically: completely or not at all."""

import os
import shutil
import tempfile
import uuid
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from ..core import InputError


class ScratchFolder:
    """A temporary folder, which is removed once nothing refers to this object."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp())
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


def cannot_write(path: Path, error: OSError) -> InputError:
    """The error for a run folder or cache that cannot be written."""
    return InputError(
        f"{path} cannot be written ({error.strerror or error}). --results and --cache "
        "must be folders that you can write to, on a disk with room."
    )


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` only if the block ends without an error."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file so that no reader ever sees it half written."""
    with atomic_path(path) as draft:
        draft.write_bytes(content)


def write_json(path: Path, value: object) -> None:
    """Write a value atomically, as indented JSON."""
    write_atomically(path, msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def save_output(path: Path, content: bytes, flag: str = "--out") -> None:
    """Write a file that the user asked for with this flag."""
    try:
        write_atomically(path, content)
    except OSError as error:
        raise InputError(
            f"{flag} {path} cannot be written ({error.strerror}). Choose another."
        ) from None
