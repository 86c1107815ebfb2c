"""Hold back the photos that anything marks as showing people, or as not to be shared."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from ...core import counted, some_of
from ...datasets.dataset import LoadContext
from ...exports.marks import Marks
from ...taxa.frames import means_people
from .names import shows_people
from .nearby import folders_above, marked_nearby
from .photos import Photo


def private_photos(
    photos: Sequence[Photo], source: Path, top: Path, context: LoadContext
) -> dict[str, Path]:
    """By photo, what marks it: its row in `source`, a folder that it lies in, or a table nearby.

    `top` is the folder that the photos lie below.
    """
    marks = Marks(row.others for photo in photos for row in photo.rows)
    own, *higher = folders_above(top)
    # The system has folders called private too, so only people count above the photos' own.
    above = (
        own if _is_private(own.name) else next((f for f in higher if means_people(f.name)), None)
    )
    marked = {}
    for photo in photos:
        *folders, _ = photo.name.split("/")
        if any(shows_people(row.cells) or marks.is_marked(row.others) for row in photo.rows):
            marked[photo.name] = source
        elif isinstance(photo.source, Path) and (above or any(map(_is_private, folders))):
            marked[photo.name] = above or top
    files = {photo.name: photo.source for photo in photos if isinstance(photo.source, Path)}
    return marked_nearby(files, top, source, context) | marked


def without_private(
    photos: Iterable[Photo], private: dict[str, Path], context: LoadContext
) -> list[Photo]:
    """The photos that may be sent. The others are named in a warning, and for `harness check`."""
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
    return means_people(folder) or folder.lower() in ("private", "confidential", "withheld")
