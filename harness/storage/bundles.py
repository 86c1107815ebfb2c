"""Write and unpack a bundle: a zip file of runs, laid out like a results folder."""

import re
import shutil
import zipfile
import zlib
from pathlib import Path, PurePosixPath

import msgspec
from msgspec.structs import replace

from ..core import InputError
from ..files.writing import atomic_path

BUNDLE_FORMAT = 1
_INDEX = "bundle.json"
_MEMBER = re.compile(r"[^./\\:][^/\\:]*/\w[^/\\:]*")
"""A path of the form FOLDER/FILE, which cannot lead outside the folder that it is unpacked in."""
_MAX_INDEX_BYTES, _MAX_JSON_BYTES = 10_000_000, 100_000_000
_MAX_COMPRESSION_RATIO = 500
"""A large file that compresses more than this is refused as a zip bomb. Journals stay far below."""
_UNREADABLE = (
    *(OSError, EOFError, KeyError, TypeError, ValueError, RuntimeError),
    *(zipfile.BadZipFile, zlib.error, msgspec.DecodeError),
)


class BundleIndex(msgspec.Struct):
    """The contents of bundle.json."""

    format: int
    harness: str
    anonymous: bool
    runs: list[str]
    ablations: list[str]


def pack(path: Path, index: BundleIndex, folder: Path) -> None:
    """Write to `path` a bundle of the files in the subfolders of `folder`."""
    try:
        with (
            atomic_path(path) as draft,
            zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as bundle,
        ):
            bundle.writestr(_INDEX, msgspec.json.format(msgspec.json.encode(index)))
            for file in sorted(folder.glob("*/*")):
                bundle.write(file, file.relative_to(folder))
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"--out {path} cannot be written ({cause}). Choose another.") from None


def unpack(path: Path, folder: Path) -> BundleIndex:
    """Extract a bundle's runs and ablations into `folder`, and skip any other file.

    The index that is returned lists every run in the zip, also any that bundle.json leaves out.
    """
    try:
        with zipfile.ZipFile(path) as bundle:
            _check_sizes(path, bundle.infolist())
            text = bundle.read(_INDEX)
            if msgspec.json.decode(text, type=dict).get("format", 0) > BUNDLE_FORMAT:
                raise InputError(f"{path}: a newer vlm-harness wrote it. Upgrade to verify it.")
            index = msgspec.json.decode(text, type=BundleIndex)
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
        limit = max(_MAX_JSON_BYTES, _MAX_COMPRESSION_RATIO * member.compress_size)
        if member.filename.endswith(".json"):
            limit = _MAX_INDEX_BYTES if member.filename == _INDEX else _MAX_JSON_BYTES
        if member.file_size > limit:
            raise InputError(
                f"{path}: {member.filename[:200]} unpacks to {member.file_size / 1e6:,.0f} MB, and "
                f"the limit is {limit / 1e6:,.0f} MB. Give a file that `harness bundle` wrote."
            )


def _runs_in(bundle: zipfile.ZipFile) -> list[str]:
    """Every folder with a run.json or metrics.json. A reader assumes that all were verified."""
    files = (PurePosixPath(name) for name in bundle.namelist())
    return [str(file.parent) for file in files if file.name in ("run.json", "metrics.json")]
