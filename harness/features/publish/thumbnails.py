"""Choose the photos that a report holds, and make them small."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from ...core import TRAIN, ImageRecipe, PhotoRef, counted, log
from ...images.library import PhotoLibrary
from ...images.sources import PhotoError
from ...runs.exchanges import exchanges
from ...runs.run import Run

_PHOTO, _CROP = (
    ImageRecipe(long_side=640, max_bytes=60_000),
    ImageRecipe(long_side=384, max_bytes=30_000),
)
_OVER_LIMIT, _UNREADABLE, _OWN_EDIT, _NONE_WANTED = -1, -2, -3, -4
WHY_MISSING = {
    _OVER_LIMIT: "Not included: errors come first, up to --max-thumbnails.",
    _UNREADABLE: "Not included: the file has moved or changed, or cannot be read.",
    _OWN_EDIT: "Not included: a report does not run your own perturbation.",
    _NONE_WANTED: "This report was written without photos.",
}


class Album(NamedTuple):
    """Runs on one test set, whose answers are shown side by side."""

    title: str
    columns: Mapping[str, Sequence[Run]]
    """The runs under each label. They differ only in their perturbations."""

    @property
    def runs(self) -> list[Run]:
        return [run for runs in self.columns.values() for run in runs]


class Thumbnails:
    """Up to `most` photos as models saw them, from each album in turn, and as many crops."""

    def __init__(self, albums: Sequence[Album], most: int) -> None:
        in_turn = zip_longest(*map(_errors_first, albums))
        all_photos = list(dict.fromkeys(image for images in in_turn for image in images if image))
        photos, runs = all_photos[:most], [run for album in albums for run in album.runs]
        crops = _crops_of(photos, runs)
        recipes = dict.fromkeys(crops[:most], _CROP) | dict.fromkeys(photos, _PHOTO)
        self.left_out = len(all_photos[most:]) + len(crops[most:])
        self.urls: list[str] = []
        self._otherwise = _OVER_LIMIT if most else _NONE_WANTED
        self._numbers: dict[PhotoRef, int] = {}
        for image, made in zip(recipes, _make(recipes, runs), strict=True):
            if isinstance(made, str):
                self._numbers[image] = len(self.urls)
                self.urls.append(made)
            else:
                self._numbers[image] = made
        if missing := list(self._numbers.values()).count(_UNREADABLE):
            log.warning(
                f"No thumbnail for {counted(missing, 'photo')}: moved, changed or unreadable."
            )

    def number_of(self, image: PhotoRef) -> int:
        """A picture's index in `urls`, or else its key in WHY_MISSING, which is negative."""
        return self._numbers.get(image, self._otherwise)


def _make(recipes: Mapping[PhotoRef, ImageRecipe], runs: Sequence[Run]) -> Iterator[str | int]:
    """Yield each picture's data URL, or else why there is none."""
    paths: dict[str, Path] = {}
    for run in sorted(runs, key=lambda run: run.info.created, reverse=True):
        if any(image.sha256 not in paths for image in recipes):
            paths = run.folder.read_photo_paths() | paths  # The latest run's path wins.
    photos = PhotoLibrary(paths)

    def thumbnail(image: PhotoRef) -> str | int:
        if any("@" in edit.name for edit in image.edits):
            return _OWN_EDIT
        if image.sha256 not in paths:
            return _UNREADABLE
        try:
            return photos.prepare(image, recipes[image]).as_data_url()
        except PhotoError:
            return _UNREADABLE

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        yield from pool.map(thumbnail, recipes)


def _crops_of(photos: Sequence[PhotoRef], runs: Sequence[Run]) -> list[PhotoRef]:
    """List the crops that tools and strategies made of these photos, in the photos' order."""
    crops: dict[PhotoRef, list[PhotoRef]] = {photo: [] for photo in photos}
    for run in runs:
        if photos and (run.task.extras.tools or run.task.extras.strategy):
            for sample, turns in zip(run.samples, exchanges(run), strict=True):
                if sample.inputs.images and sample.inputs.images[0] in crops:
                    crops[sample.inputs.images[0]] += [c for turn in turns for c in turn.crops]
    return list(dict.fromkeys(crop for own in crops.values() for crop in own))


def _errors_first(album: Album) -> list[PhotoRef]:
    """Order photos by how many runs get them wrong. Among equals, novel ones come first."""
    misses: Counter[PhotoRef] = Counter()
    novel = set()
    for run in album.runs:
        for sample, marked in zip(run.samples, run.marked, strict=True):
            for image in sample.inputs.images if sample.split != TRAIN else ():
                misses[image] += marked.outcome not in ("right", "unlabelled", "failed")
                if sample.split == "novel":
                    novel.add(image)
    return sorted(misses, key=lambda image: (-misses[image], image not in novel))
