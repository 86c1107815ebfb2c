"""Write files whole or not at all."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import msgspec

from ..core import InputError


def cannot_write(path: Path, error: OSError) -> InputError:
    return InputError(
        f"{path} cannot be written ({error.strerror or error}). --results and --cache "
        "must be folders that you can write to, on a disk with room."
    )


def write_atomically(path: Path, write: Callable[[BinaryIO], object]) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            write(file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    text = msgspec.json.format(msgspec.json.encode(value)) + b"\n"
    write_atomically(path, lambda file: file.write(text))


def save_output(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, lambda file: file.write(content))
    except OSError as error:
        raise InputError(
            f"--out {path} cannot be written ({error.strerror}). Choose another."
        ) from None
