"""The file that --out names."""

from pathlib import Path

from ..core import InputError
from ..report import TABLE_FORMATS
from ..runs import write_atomically


def output_format(path: Path, besides_tables: str) -> str:
    if (suffix := path.suffix.lower()) not in (formats := (besides_tables, *TABLE_FORMATS)):
        raise InputError(f"--out {path}: the name must end in one of {', '.join(formats)}.")
    return suffix


def save_output(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, lambda file: file.write(content))
    except OSError as error:
        raise InputError(
            f"--out {path} cannot be written ({error.strerror}). Choose another."
        ) from None
