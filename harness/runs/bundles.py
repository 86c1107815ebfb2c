"""A zip file of runs. Unpacked, it is a folder of results."""

import re
import shutil
import zipfile
import zlib
from pathlib import Path

import msgspec

from ..core import InputError
from ..files.writing import draft_of

BUNDLE_FORMAT = 1
_INDEX = "bundle.json"
_MEMBER = re.compile(r"[^./\\:][^/\\:]*/\w[^/\\:]*")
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
    """Put the files of a bundle's runs and ablations into this folder, and nothing else."""
    try:
        with zipfile.ZipFile(path) as bundle:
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
            return index
    except _UNREADABLE as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(
            f"{path} cannot be read as a bundle ({cause}). Give a file that `harness bundle` wrote."
        ) from None
