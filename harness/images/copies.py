"""Find duplicate photos, even if they have been resized or recompressed."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from ..core import ImageRecipe, PhotoRef
from .library import PhotoLibrary
from .sources import PhotoError

_SMALL, _SIDE = ImageRecipe(long_side=96), 8
_MAX_DIFFERENCE, _MAX_MEAN_DIFFERENCE = 30, 6
"""The greatest and the mean difference, out of 255, that two thumbnails of one picture may have.

Among 151 real photos, copies shrunk up to six times differed by at most 23 at a point and 4.6 on
average; different photos by at least 36 and 8.
"""
_LEAST_CONTRAST = 4
"""A thumbnail with less contrast is uninformative, so only an identical file counts as its copy."""


def copies_between(
    first: Sequence[PhotoRef], second: Sequence[PhotoRef], photos: PhotoLibrary
) -> dict[PhotoRef, list[PhotoRef]]:
    """For each of the first photos, those of the second that show the same picture."""
    from scipy.spatial import KDTree

    distinct = list(dict.fromkeys([*first, *second]))
    with ThreadPoolExecutor() as pool:
        thumbnails = dict(
            zip(distinct, pool.map(lambda one: _thumbnail(one, photos), distinct), strict=True)
        )
    theirs = np.array([thumbnails[one] for one in second]).reshape(len(second), 3 * _SIDE**2)
    # Block means differ no more on average than thumbnails do, so this search misses no copy.
    tree, radius = KDTree(_block_means(theirs)), _MAX_MEAN_DIFFERENCE * 12 + 1e-6
    among_second, copies = set(second), {}
    for one in dict.fromkeys(first):
        thumbnail = thumbnails[one]
        if thumbnail.reshape(-1, 3).std(axis=0).max() < _LEAST_CONTRAST:
            copies[one] = [one] if one in among_second else []
            continue
        near = np.sort(
            np.array(tree.query_ball_point(_block_means(thumbnail)[0], radius, p=1), int)
        )
        differences = np.abs(theirs[near] - thumbnail)
        alike = (differences.max(axis=1) <= _MAX_DIFFERENCE) & (
            differences.mean(axis=1) <= _MAX_MEAN_DIFFERENCE
        )
        copies[one] = [second[at] for at in near[alike].tolist()]
    return copies


def _block_means(thumbnails: Any) -> Any:
    """Twelve numbers for each thumbnail: the mean of each colour in each quarter."""
    half = _SIDE // 2
    return thumbnails.reshape(-1, 2, half, 2, half, 3).mean(axis=(2, 4)).reshape(-1, 12)


def _thumbnail(image: PhotoRef, photos: PhotoLibrary) -> Any:
    """The mean colour in each cell of a coarse grid. A damaged photo's thumbnail is black."""
    from PIL import Image

    from .pixels import opened

    try:
        with opened(photos.prepare(image, _SMALL).data) as small:
            coarse = small.convert("RGB").resize((_SIDE, _SIDE), Image.Resampling.BOX)
    except PhotoError:
        return np.zeros(3 * _SIDE**2, np.int16)
    return np.array(coarse, np.int16).ravel()
