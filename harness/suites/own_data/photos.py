"""Find the photo that each row of the common table is about."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ...core import InputError, PhotoSource, counted, digest, some_of
from ...datasets.dataframe import ListedFiles, is_saved_dataframe
from ...datasets.dataset import LoadContext
from ...exports.export import PLAIN_TABLE, Export
from ...exports.roles import SAVED_AS
from ...files.folders import visible_files
from ...files.tables import Row
from ...images.downloads import download_photos, file_name_of, is_link, without_query
from ...images.finding import is_photo, path_in
from ...images.matching import PhotoNames, ReversedPath, as_absolute, reversed_path
from ...images.sources import DeferredPhoto


class Photo(NamedTuple):
    """A photo, and the rows about it: one for each species, or none."""

    name: str
    source: PhotoSource
    rows: Sequence[Row]


class _Claim(NamedTuple):
    """A row's reference to a photo."""

    row: Row
    spellings: Sequence[str]
    """The paths and links that the row gives for the photo, the most direct first."""
    strength: tuple[int, int] = (0, 0)
    """How well the reference matched: an earlier spelling wins, and then more matching folders."""


def match_photos(
    export: Export, rows: Sequence[Row], context: LoadContext
) -> tuple[list[Photo], list[str]]:
    """Match rows to photos. Return every local or linked photo, and the paths that match none."""
    files, index = _files(export, rows, context)
    claims: defaultdict[str, list[_Claim]] = defaultdict(list)
    unmatched = []
    for row in rows:
        for spellings in _photos_of(row, index, folders_are_paths=export.format != PLAIN_TABLE):
            if found := _best_match(export, _Claim(row, spellings), index):
                claims[found[0]].append(found[1])
            else:
                unmatched.append(_Claim(row, spellings))
    photos = []
    for name, source in files.items():
        accepted, rejected = _resolve_claims(claims.get(name, []))
        photos.append(Photo(name, source, [claim.row for claim in accepted]))
        unmatched += rejected
    linked, absent = _linked(export, unmatched, context)
    return photos + linked, absent


def _files(
    export: Export, rows: Sequence[Row], context: LoadContext
) -> tuple[Mapping[str, PhotoSource], PhotoNames | ListedFiles]:
    if is_saved_dataframe(export.source, context.photo_cache):
        listed = ListedFiles(row.cells["file"] for row in rows)
        return listed.files, listed
    files = export.photos or photos_below(export.root, context)
    return files, PhotoNames(files, export.root.resolve().as_posix())


def photos_below(
    folder: Path, context: LoadContext, is_wanted: Callable[[str], bool] = is_photo
) -> dict[str, PhotoSource]:
    """Map each photo's name to its file, leaving out the cache if that lies in the same folder."""
    top, cache = folder.resolve(), context.photo_cache.resolve()
    cached = f"{cache.relative_to(top).as_posix()}/" if cache.is_relative_to(top) else "/"
    return {
        n: file for n, file in visible_files(folder) if is_wanted(n) and not n.startswith(cached)
    }


def _photos_of(
    row: Row, index: PhotoNames | ListedFiles, *, folders_are_paths: bool
) -> Iterator[list[str]]:
    """Yield the possible spellings of each photo that a row lists.

    Without `folders_are_paths`, the folder cell may mean a drawer or a box, so the file is also
    looked for in no folder.
    """
    cell, folder = row.cells["file"], row.cells["folder"]
    is_one = "|" not in cell and (";" not in cell or index.match(cell).names)
    files = [cell] if is_one else re.split(r" ?[|;] ?", cell)
    others = [row.cells["link"], *row.cells[SAVED_AS].split("\n")] if len(files) == 1 else []
    for file in files:
        path = f"{folder}/{file}" if folder and file and not re.search(r"[/\\]", file) else file
        loose = as_absolute(path) if path != file and not folders_are_paths else ""
        yield list(dict.fromkeys(filter(None, [path, loose, *others])))


def _best_match(
    export: Export, claim: _Claim, index: PhotoNames | ListedFiles
) -> tuple[str, _Claim] | None:
    for place, spelling in enumerate(claim.spellings):
        names, folders = index.match(spelling)
        if len(names) == 1:
            return names[0], claim._replace(strength=(-place, folders))
        if names and len(claim.spellings) == 1 and not is_link(spelling):
            raise InputError(
                f"{export.source}, row {claim.row.number}: {spelling} could be {some_of(names)}. "
                "Write its whole path, or say which column has its folder: --column folder=NAME."
            )
    return None


def _resolve_claims(claims: list[_Claim]) -> tuple[list[_Claim], list[_Claim]]:
    """Split the claims on one file into those accepted and those that mean another photo."""
    if len(claims) < 2:
        return claims, []
    most = max(claim.strength for claim in claims)
    best, *rivals = sorted(
        (c for c in claims if c.strength == most), key=lambda c: -len(c.spellings[0])
    )
    if not all(_could_be_same_photo(best, rival) for rival in rivals):
        return [], claims
    accepted = [claim for claim in claims if _could_be_same_photo(best, claim)]
    return accepted, [claim for claim in claims if not _could_be_same_photo(best, claim)]


def _could_be_same_photo(first: _Claim, second: _Claim) -> bool:
    """Whether two rows' paths differ only in how much of them is written."""
    pairs = zip(_endings(first), _endings(second), strict=False)
    return all(a[: len(b)] == b[: len(a)] for a, b in pairs)


def _endings(claim: _Claim) -> list[ReversedPath]:
    return [reversed_path(path_in(spelling)[0]) for spelling in claim.spellings]


def _linked(
    export: Export, unmatched: Sequence[_Claim], context: LoadContext
) -> tuple[list[Photo], list[str]]:
    """Split the unmatched claims into linked photos that can be had, and names of absent ones."""
    by_link: defaultdict[str, list[Row]] = defaultdict(list)
    absent, waiting = [], set()
    for row, spellings, _ in unmatched:
        link = next(filter(is_link, spellings), None)
        if link and (context.download or (context.photo_cache / file_name_of(link)).is_file()):
            by_link[link].append(row)
            continue
        first = spellings[0] if spellings else f"row {row.number}"
        absent.append(without_query(first) if is_link(first) else first)
        if link:
            waiting.add(link)
    if waiting:
        context.warn(
            f"{export.source} links to {counted(len(waiting), 'photo')} that are not here. Pass "
            "--download to fetch them."
        )
    fetch = partial(download_photos, folder=context.photo_cache)
    shared = Counter(map(without_query, by_link))
    photos = []
    for link, rows in by_link.items():
        name = without_query(link)
        if shared[name] > 1:
            name += f"#{digest(link)[:8]}"
        photos.append(Photo(name, DeferredPhoto(link, fetch), rows))
    return sorted(photos, key=lambda photo: photo.name), list(dict.fromkeys(absent))
