"""A zip file of runs. Unpacked, it is a folder of results."""

import re
import shutil
import zipfile
import zlib
from pathlib import Path, PurePosixPath

import msgspec
from msgspec.structs import replace

from ..core import InputError
from ..files.writing import draft_of

BUNDLE_FORMAT = 1
_INDEX = "bundle.json"
_MEMBER = re.compile(r"[^./\\:][^/\\:]*/\w[^/\\:]*")
_MOST_INDEX_BYTES, _MOST_JSON_BYTES = 10_000_000, 100_000_000
_MOST_SHRINKING = 500
"""How many times its packed size a larger file may be. Real journals come nowhere near."""
_UNREADABLE = (
    *(OSError, EOFError, KeyError, TypeError, ValueError, RuntimeError),
    *(zipfile.BadZipFile, zlib.error, msgspec.DecodeError),
)


class Index(msgspec.Struct):
    """bundle.json"""

    format: int
    harness: str
    anonymous: bool
    runs: list[str]
    ablations: list[str]


def pack(path: Path, index: Index, folder: Path) -> None:
    """Write a bundle of the files in this folder's folders."""
    try:
        with draft_of(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as bundle:
            bundle.writestr(_INDEX, msgspec.json.format(msgspec.json.encode(index)))
            for file in sorted(folder.glob("*/*")):
                bundle.write(file, file.relative_to(folder))
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"--out {path} cannot be written ({cause}). Choose another.") from None


def unpack(path: Path, folder: Path) -> Index:
    """Put the files of a bundle's runs and ablations into this folder, and nothing else.

    The index that is returned lists every run in the zip, also any that bundle.json leaves out.
    """
    try:
        with zipfile.ZipFile(path) as bundle:
            _check_sizes(path, bundle.infolist())
            text = bundle.read(_INDEX)
            if msgspec.json.decode(text, type=dict).get("format", 0) > BUNDLE_FORMAT:
                raise InputError(f"{path}: a newer vlm-harness wrote it. Upgrade to verify it.")
            index = msgspec.json.decode(text, type=Index)
            if not index.runs or not all(_MEMBER.fullmatch(f"{run}/x") for run in index.runs):
                raise ValueError("it lists no runs by their names")
            members = [one for one in bundle.infolist() if _MEMBER.fullmatch(one.filename)]
            if (size := sum(one.file_size for one in members)) > shutil.disk_usage(folder).free:
                raise InputError(f"{path} unpacks to {size / 1e9:,.1f} GB. Make room for that.")
            bundle.extractall(folder, members)
            return replace(index, runs=list(dict.fromkeys([*index.runs, *_runs_in(bundle)])))
    except _UNREADABLE as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(
            f"{path} cannot be read as a bundle ({cause}). Give a file that `harness bundle` wrote."
        ) from None


def _check_sizes(path: Path, members: list[zipfile.ZipInfo]) -> None:
    for member in members:
        most = max(_MOST_JSON_BYTES, _MOST_SHRINKING * member.compress_size)
        if member.filename.endswith(".json"):
            most = _MOST_INDEX_BYTES if member.filename == _INDEX else _MOST_JSON_BYTES
        if member.file_size > most:
            raise InputError(
                f"{path}: {member.filename[:200]} unpacks to {member.file_size / 1e6:,.0f} MB, and "
                f"the limit is {most / 1e6:,.0f} MB. Give a file that `harness bundle` wrote."
            )


def _runs_in(bundle: zipfile.ZipFile) -> list[str]:
    """The folders that hold a run's settings or scores, which a reader could take for checked."""
    files = (PurePosixPath(name) for name in bundle.namelist())
    return [str(file.parent) for file in files if file.name in ("run.json", "metrics.json")]
