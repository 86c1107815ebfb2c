"""Encode photos for sending, off the event loop, and once for all the calls that show one."""

import asyncio
import math
import os
import shutil
import tempfile
import time
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import IO

import msgspec

from ..core import EncodedPhoto, ImageRecipe, PhotoRef
from ..images.library import PhotoLibrary

_Key = tuple[PhotoRef, ImageRecipe]

_RECENT_PHOTOS, _RECENT_BYTES = 16, 20_000_000
_QUICK_SECONDS = 0.0005
_MAX_BYTES_ON_DISK = 1_000_000_000


class PhotoEncoder:
    """Encodes photos, and keeps the last few, since neighbouring calls often show the same one."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(min(8, os.cpu_count() or 1))
        self._encoding: dict[_Key, asyncio.Future[EncodedPhoto]] = {}
        self._recent = OrderedDict[_Key, asyncio.Future[EncodedPhoto]]()
        self._recent_bytes = 0
        self._on_disk = _PhotosOnDisk()
        self.keeps_all = False
        """True if older photos are kept too, on disk, for a slower model that needs them later."""
        self._seconds_per_photo = math.inf

    def encoded(
        self, library: PhotoLibrary, recipe: ImageRecipe, image: PhotoRef
    ) -> asyncio.Future[EncodedPhoto]:
        """A future of the photo, encoded by this recipe. Awaiting it may raise PhotoError."""
        key = image, recipe
        if key in self._recent:
            self._recent.move_to_end(key)
            return self._recent[key]
        if key in self._encoding:
            return self._encoding[key]
        loop = asyncio.get_running_loop()
        photo = self._on_disk.get(key)
        # Encode in a thread, unless the last photo took less time than a handover to a thread.
        if not photo and self._seconds_per_photo > _QUICK_SECONDS:
            future = loop.run_in_executor(self._threads, self._timed, library, recipe, image)
            self._encoding[key] = future
            future.add_done_callback(partial(self._keep, key))
            return future
        future = loop.create_future()
        future.set_result(photo or self._timed(library, recipe, image))
        self._keep(key, future)
        return future

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._on_disk.close()

    def _keep(self, key: _Key, done: asyncio.Future[EncodedPhoto]) -> None:
        self._encoding.pop(key, None)
        if done.cancelled():
            return
        self._recent[key] = done
        self._recent_bytes += _bytes_in(done)
        while len(self._recent) > _RECENT_PHOTOS or self._recent_bytes > _RECENT_BYTES:
            old_key, old = self._recent.popitem(last=False)
            self._recent_bytes -= _bytes_in(old)
            if self.keeps_all and not old.exception():
                self._on_disk.add(old_key, old.result())

    def _timed(self, library: PhotoLibrary, recipe: ImageRecipe, image: PhotoRef) -> EncodedPhoto:
        started = time.thread_time()
        photo = library.prepare(image, recipe)
        self._seconds_per_photo = time.thread_time() - started
        return photo


def _bytes_in(done: asyncio.Future[EncodedPhoto]) -> int:
    return 0 if done.exception() else len(done.result().data)


class _PhotosOnDisk:
    """Encoded photos in a nameless temporary file, which is emptied when it is full or fails."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._places: dict[_Key, tuple[int, int]] = {}
        """The offset and the length of each photo in the file."""

    def get(self, key: _Key) -> EncodedPhoto | None:
        if self._file and key in self._places:
            offset, length = self._places[key]
            with suppress(OSError, msgspec.DecodeError):
                self._file.seek(offset)
                return msgspec.msgpack.decode(self._file.read(length), type=EncodedPhoto)
        return None

    def add(self, key: _Key, photo: EncodedPhoto) -> None:
        if key in self._places:
            return
        try:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            offset = self._file.seek(0, os.SEEK_END)
            self._places[key] = offset, self._file.write(msgspec.msgpack.encode(photo))
            # This file must not take the room that paid replies need.
            is_full = offset > min(
                _MAX_BYTES_ON_DISK, shutil.disk_usage(tempfile.gettempdir()).free / 4
            )
        except OSError:
            is_full = True
        if is_full:
            self.close()

    def close(self) -> None:
        with suppress(OSError):
            if self._file:
                self._file.close()
        self._file, self._places = None, {}
