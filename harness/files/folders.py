"""List the files in a folder, under names that are the same on every system."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from ..core import InputError, clean_text

_SYSTEM_FILES = {"__macosx", "@eadir", "thumbs.db", "desktop.ini", "$recycle.bin"}


def visible_files(folder: Path, prefix: str = "") -> Iterator[tuple[str, Path]]:
    """Every file below `folder` that is not hidden, in order, with its portable relative name."""
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(
            f"{folder}: {error.strerror}. Check the path and its permissions."
        ) from None
    for entry in entries:
        if entry.name.startswith(".") or entry.name.lower() in _SYSTEM_FILES:
            continue
        name = prefix + unicodedata.normalize("NFC", clean_text(entry.name))
        if not entry.is_dir():
            yield name, folder / entry.name
        elif not (entry.is_symlink() and folder.resolve().is_relative_to(Path(entry).resolve())):
            yield from visible_files(folder / entry.name, name + "/")


def portable_name(path: str) -> str:
    """Spell a relative path from a user's table as `visible_files` does."""
    return unicodedata.normalize("NFC", clean_text(path)).replace("\\", "/").removeprefix("./")
