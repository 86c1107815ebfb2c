"""Open a user's text file, whichever program saved it."""

import codecs
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..core import InputError

MAX_FILE_BYTES = 500_000_000

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


def read_bytes(path: Path) -> bytes:
    try:
        check_size(path, path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path and its permissions.") from None


def check_size(path: Path, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{path}: it holds {size / 1e6:,.0f} MB, and the limit is {MAX_FILE_BYTES / 1e6:.0f} "
            "MB. Check that this is the right file, or remove what is not needed."
        )


def read_text(path: Path) -> str:
    """The file's text, with every kind of line ending as a newline."""
    data = read_bytes(path)
    for encoding in _likely_encodings(data):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff").rstrip("\x1a")
    raise InputError(f"{path}: this is not text in a known encoding. Save it again as UTF-8.")


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a file that a program wrote, however large it is."""
    try:
        with path.open("rb") as file:
            encoding = _likely_encodings(file.read(200))[0]
        with path.open(encoding=encoding) as lines:
            yield from lines
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"{path} cannot be read ({error}). Check the path and the file.") from None


def _likely_encodings(data: bytes) -> list[str]:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return [encoding]
    head = data[:200]
    if head.count(0) > len(head) / 4:
        return ["utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"]
    return ["utf-8", "cp1252", "mac-roman"]


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: this is not valid TOML: {error}. Correct that line.") from None
