"""Open a user's text file, whichever program saved it."""

import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from ..core import InputError, some_of, validated, warn_of_input

T = TypeVar("T")

MAX_FILE_BYTES = 500_000_000
_LONGEST_LINE = 100_000_000
_LEGACY_ENCODINGS = {"cp1252": "Windows-1252", "mac_roman": "Mac Roman"}


def read_bytes(path: Path) -> bytes:
    """The bytes of a user's file. Raises InputError if the file is missing or too large."""
    try:
        check_size(path, path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path and its permissions.") from None


def mentions(path: Path, *words: str) -> bool:
    """Whether a file contains all of these ASCII words, in UTF-8 or UTF-16, without parsing it."""
    content = read_bytes(path).replace(b"\0", b"")
    return all(word.encode() in content for word in words)


def check_size(path: Path, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{path}: it holds {size / 1e6:,.0f} MB, and the limit is {MAX_FILE_BYTES / 1e6:.0f} "
            "MB. Check that this is the right file, or remove what is not needed."
        )


def read_text(path: Path) -> str:
    """A user's file as text, with every kind of line ending as a newline."""
    return decoded(path, read_bytes(path))[0]


def decoded(path: Path, data: bytes) -> tuple[str, bool]:
    """Return the text of a file's bytes, and whether the file was Unicode.

    A file in Windows-1252 or Mac Roman is read with a warning that names the encoding.
    """
    text, encoding = _text_and_encoding(data)
    is_unicode = encoding not in _LEGACY_ENCODINGS
    is_damaged_unicode = not is_unicode and json.detect_encoding(data) != "utf-8"
    if is_damaged_unicode or "\0" in text or text.startswith("ï»¿"):
        raise InputError(f"{path}: this is not text in a known encoding. Save it again as UTF-8.")
    if not is_unicode:
        odd = dict.fromkeys(word for word in re.split("[ \t\r\n,;]", text) if not word.isascii())
        warn_of_input(
            f"{path} is not Unicode, and was read as {_LEGACY_ENCODINGS[encoding]} ({encoding}), "
            f"giving {some_of(odd, 3)}. If that is wrong, save it again as UTF-8."
        )
    return re.sub("\r\n?", "\n", text).lstrip("\ufeff").rstrip("\x1a"), is_unicode


def _text_and_encoding(data: bytes) -> tuple[str, str]:
    if b"\0" not in data:
        with suppress(UnicodeDecodeError):  # Most files are UTF-8, and bs4 is slow to import.
            return data.decode(), "utf-8"
    from bs4 import UnicodeDammit

    reading = UnicodeDammit(data, user_encodings=[json.detect_encoding(data), *_LEGACY_ENCODINGS])
    return reading.unicode_markup or "", reading.original_encoding or ""


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a Unicode file that a program wrote, however large it is."""
    try:
        with path.open("rb") as file:
            encoding = json.detect_encoding(file.read(4))
        with path.open(encoding=encoding) as lines:
            for number, line in enumerate(iter(lambda: lines.readline(_LONGEST_LINE + 1), ""), 1):
                if len(line) > _LONGEST_LINE:
                    raise InputError(
                        f"{path}, line {number}: it is over the limit of "
                        f"{_LONGEST_LINE // 10**6} MB for a line. Is it the right file?"
                    )
                yield line
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"{path} cannot be read ({error}). Check the path and the file.") from None


def read_json(path: Path, model: type[T]) -> T:
    """Read a user's JSON file as the type `model`. NaN, which Python writes, is accepted."""
    try:
        return validated(json.loads(read_text(path)), model, str(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: this is not valid JSON ({error}). Get a whole copy.") from None


def read_toml(path: Path) -> dict[str, Any]:
    """A user's TOML file, as a dictionary."""
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: this is not valid TOML: {error}. Correct that line.") from None
