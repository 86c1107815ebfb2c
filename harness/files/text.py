"""Open a user's text file, whichever program saved it."""

import json
import math
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..core import InputError, some_of, warn_of_input

MAX_FILE_BYTES = 500_000_000
# A free guess among all encodings misreads short Western tables. Only wide ones have zero bytes.
_NARROW, _WIDE = ["utf_8", "cp1252"], ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
# What Cyrillic or Japanese turns into when read as Windows-1252, and no Western word looks like.
_GARBLED = re.compile(r"([^\0-\x7f\xa0])(?!\1)[^\0-\x7f\xa0]{3}|[ƒ‚].[ƒ‚]")


def read_bytes(path: Path) -> bytes:
    """A user's file, whole. One that is missing or too large is refused."""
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
    """A user's file as text, with every kind of line ending as a newline."""
    from charset_normalizer import from_bytes

    data = read_bytes(path)
    encodings = _WIDE if data.count(0) > 1 else _NARROW
    readings = from_bytes(data, cp_isolation=encodings, threshold=math.inf)
    # The library would put a smoother reading before valid UTF-8.
    best = max(readings, key=lambda reading: reading.encoding == "utf_8", default=None)
    text, is_western = str(best), best is not None and best.encoding == "cp1252"
    if best is None or "\0" in text or (is_western and _GARBLED.search(text)):
        raise InputError(
            f"{path}: its encoding is neither Unicode nor Windows-1252, or it is not text. Save "
            "it again as UTF-8."
        )
    if is_western:
        odd = dict.fromkeys(
            word for word in re.split(r"[\s,;]", text, flags=re.ASCII) if not word.isascii()
        )
        warn_of_input(
            f"{path} is not Unicode, and was read as Windows-1252 (cp1252), giving "
            f"{some_of(odd, 3)}. If that is wrong, save it again as UTF-8."
        )
    return text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff").rstrip("\x1a")


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a Unicode file that a program wrote, however large it is."""
    try:
        with path.open("rb") as file:
            encoding = json.detect_encoding(file.read(4))
        with path.open(encoding=encoding) as lines:
            yield from lines
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"{path} cannot be read ({error}). Check the path and the file.") from None


def read_toml(path: Path) -> dict[str, Any]:
    """A user's TOML file, as a dictionary."""
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: this is not valid TOML: {error}. Correct that line.") from None
