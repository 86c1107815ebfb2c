"""Hold back the photos that anything marks as showing people, or as not to be shared."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from ...core import counted, some_of
from ...datasets.dataset import LoadContext
from ...exports.privacy import NOT_TO_SHARE, PrivateColumns
from ...taxa.empty_photos import is_word_for_people, means_people
from .names import shows_people
from .nearby import folders_above, marked_nearby
from .photos import Photo


def private_photos(
    photos: Sequence[Photo], source: Path, top: Path, context: LoadContext
) -> dict[str, str]:
    """Map each private photo to what marks it: its row in `source`, its path, or a nearby table.

    `top` is the folder that holds the photos. The folders above it may be named after a team or a
    person, so one of those counts only if its name is simply a word for people.
    """
    columns = PrivateColumns(row.others for photo in photos for row in photo.rows)
    own, *higher = folders_above(top)
    above = [own] if _is_private(own.name) else [f for f in higher if is_word_for_people(f.name)]
    marked = {}
    for photo in photos:
        *folders, file = photo.name.split("/")
        is_local = isinstance(photo.source, Path)
        if heading := next(filter(None, (columns.marking(row.others) for row in photo.rows)), None):
            marked[photo.name] = f"{source}, column {heading}"
        elif any(shows_people(row.cells) for row in photo.rows):
            marked[photo.name] = str(source)
        elif is_local and above:
            marked[photo.name] = f"The folder {above[0]}"
        elif is_local and (any(map(_is_private, folders)) or _is_named_for_people(file)):
            marked[photo.name] = f"The paths below {top}"
    files = {photo.name: photo.source for photo in photos if isinstance(photo.source, Path)}
    nearby = marked_nearby(files, top, source, context)
    return {name: str(table) for name, table in nearby.items()} | marked


def without_private(
    photos: Iterable[Photo], private: dict[str, str], context: LoadContext
) -> list[Photo]:
    """Keep the photos that may be sent. Warn of the others, and note them for `check`."""
    if context.include_people:
        return list(photos)
    by_mark = defaultdict(list)
    for name, mark in private.items():
        by_mark[mark].append(name)
    for mark, names in by_mark.items():
        context.warn(
            f"{mark}: held back {counted(len(names), 'photo')} marked as people or as private: "
            f"{some_of(names)}. Pass --include-people to send them."
        )
    context.left_out.setdefault("people", []).extend(private)
    return [photo for photo in photos if photo.name not in private]


@cache
def _is_private(folder: str) -> bool:
    return means_people(folder) or bool(NOT_TO_SHARE.fullmatch(folder))


def _is_named_for_people(file: str) -> bool:
    """Whether a file has a name such as human_001.jpg."""
    return is_word_for_people(re.sub(r"[\W_]*\d*\.\w+$", "", file))
