"""Encode photos for sending, off the event loop, and once for all the calls that show one."""

import asyncio
import math
import os
import time
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor

from ..core import EncodedPhoto, ImageRecipe, PhotoRef
from ..images.library import PhotoLibrary

_RECENT_PHOTOS = 16
_QUICK_SECONDS = 0.0005


class PhotoEncoder:
    """Encodes photos, and keeps the last few, since neighbouring calls often show the same one."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(min(8, os.cpu_count() or 1))
        self._recent = OrderedDict[tuple[PhotoRef, ImageRecipe], asyncio.Future[EncodedPhoto]]()
        self._seconds_per_photo = math.inf

    def encoded(
        self, library: PhotoLibrary, recipe: ImageRecipe, image: PhotoRef
    ) -> asyncio.Future[EncodedPhoto]:
        """A future of the photo, encoded by this recipe. Awaiting it may raise PhotoError."""
        key = image, recipe
        if key not in self._recent:
            self._recent[key] = self._begin(library, recipe, image)
            if len(self._recent) > _RECENT_PHOTOS:
                self._recent.popitem(last=False)
        self._recent.move_to_end(key)
        return self._recent[key]

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _begin(
        self, library: PhotoLibrary, recipe: ImageRecipe, image: PhotoRef
    ) -> asyncio.Future[EncodedPhoto]:
        """Encode in a thread, unless the last photo took less time than a handover to a thread."""
        loop = asyncio.get_running_loop()
        if self._seconds_per_photo > _QUICK_SECONDS:
            return loop.run_in_executor(self._threads, self._timed, library, recipe, image)
        done = loop.create_future()
        done.set_result(self._timed(library, recipe, image))
        return done

    def _timed(self, library: PhotoLibrary, recipe: ImageRecipe, image: PhotoRef) -> EncodedPhoto:
        started = time.thread_time()
        photo = library.prepare(image, recipe)
        self._seconds_per_photo = time.thread_time() - started
        return photo
