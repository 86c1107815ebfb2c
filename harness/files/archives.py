"""Unpack a user's zip file, once."""

import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..core import InputError, digest
from .folders import visible_files


def members_of(archive: Path) -> list[str]:
    """The names of a zip file's members, without their folders and in lower case."""
    with _opened(archive) as zipped:
        return [name.rpartition("/")[2].lower() for name in zipped.namelist()]


def unpacked(archive: Path, below: Path) -> Path:
    """Unpack a zip file into a folder under `below`, unless that is done, and return the folder.

    If the archive holds just one folder, return that inner folder.
    """
    with _opened(archive) as zipped:
        members = zipped.infolist()
        folder = below / digest([(one.filename, one.CRC, one.file_size) for one in members])[:16]
        if not (folder / ".whole").exists():
            folder.mkdir(parents=True, exist_ok=True)
            if (size := sum(one.file_size for one in members)) > shutil.disk_usage(folder).free:
                raise InputError(
                    f"{archive} unpacks to {size / 1e9:,.1f} GB, and {below} has less room. Move "
                    "--cache, or unpack it yourself and give the folder."
                )
            zipped.extractall(folder)
            (folder / ".whole").touch()
    tops = {name.partition("/")[0] for name, _ in visible_files(folder)}
    inner = folder / min(tops, default="")
    return inner if len(tops) == 1 and inner.is_dir() else folder


@contextmanager
def _opened(archive: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(archive) as zipped:
            yield zipped
    except (zipfile.BadZipFile, zlib.error, OSError, RuntimeError, EOFError) as error:
        raise InputError(
            f"{archive} cannot be unpacked ({error}). Get a whole copy, or unpack it yourself and "
            "give the folder."
        ) from None
