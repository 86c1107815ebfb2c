"""Look a name up: an explicit path, then the working directory, then the built-ins."""

import hashlib
from importlib.resources import files
from pathlib import Path
from typing import Literal

from ..core import InputError, Warn, unknown_name

Kind = Literal["task", "prompt"]

_SUFFIXES = {"task": ".toml", "prompt": ".jinja"}


def find_file(kind: Kind, name: str, where: str, warn: Warn) -> Path:
    local, builtin = (folder / f"{name}{_SUFFIXES[kind]}" for folder in _folders(kind))
    if Path(name).name != name or (Path(name).suffix and not local.is_file()):
        if not Path(name).is_file():
            raise InputError(f"{where}: there is no file {name}. Check the path.")
        return Path(name)
    if local.is_file():
        if builtin.is_file() and (content := local.read_bytes()) != builtin.read_bytes():
            fingerprint = hashlib.sha256(content).hexdigest()[:12]
            warn(f"{local} (SHA-256 {fingerprint}) overrides the built-in {kind} {name}.")
        return local
    if builtin.is_file():
        return builtin
    raise unknown_name(where, kind, name, available(kind))


def available(kind: Kind) -> list[str]:
    found = (path for folder in _folders(kind) for path in folder.glob(f"[!.]*{_SUFFIXES[kind]}"))
    return sorted({path.stem for path in found})


def _folders(kind: Kind) -> tuple[Path, Path]:
    """A wheel carries the built-ins inside the package; a checkout has them beside it."""
    package = Path(str(files(__name__.partition(".")[0])))
    root = package / "_builtin" if (package / "_builtin").is_dir() else package.parent
    return Path(f"{kind}s"), root / f"{kind}s"
