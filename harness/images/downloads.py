"""Photos that a table gives as links."""

import hashlib
import re
import threading
import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

import tenacity

from ..core import PhotoSource, counted, log, public_url, requested_wait, without_secrets
from .sources import Missing, PhotoError, store_photo

MAX_DOWNLOAD_BYTES = 50_000_000
MAX_DOWNLOAD_SECONDS = 60

_THREADS, _PER_HOST, _ATTEMPTS, _LONGEST_WAIT = 16, 6, 3, 60
_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".gif", ".tif", ".tiff")


class _BusyError(PhotoError):
    def __init__(self, message: str, wait: float = 0) -> None:
        super().__init__(message)
        self.wait = wait


def complete_link(link: str) -> str:
    link = link.strip()
    return link if re.match(r"[a-zA-Z][\w+.-]*://", link) else f"https://{link.lstrip('/')}"


def file_name_of(link: str) -> str:
    """The name of a link's file: the SHA-1 of the link, and its suffix."""
    link = complete_link(link)
    suffix = PurePosixPath(re.split("[?#]", link)[0]).suffix.lower()
    name = hashlib.sha1(link.encode(), usedforsecurity=False).hexdigest()
    return name + (suffix if suffix in _SUFFIXES else ".jpg")


def is_link(text: str) -> bool:
    """Whether it is an address that a photo could be downloaded from."""
    return text[:8].lower().startswith(("http://", "https://"))


def without_query(link: str) -> str:
    """A link as it may be shown or stored, since its query may hold a key."""
    try:
        return public_url(link) if is_link(link) else link
    except ValueError:
        return link.partition("?")[0]


def download_photos(links: Collection[str], folder: Path) -> dict[str, PhotoSource]:
    """Fetch what `folder` does not hold yet. A link that fails is tried again next time."""
    found: dict[str, PhotoSource] = {link: folder / file_name_of(link) for link in links}
    if wanted := [link for link in links if not (folder / file_name_of(link)).is_file()]:
        import httpx2

        log.warning(f"Downloading {counted(len(wanted), 'photo')} into {folder}.")
        headers = {
            "User-Agent": "vlm-harness (biodiversity benchmarks)",
            "Accept-Encoding": "identity",
        }
        with httpx2.Client(headers=headers, follow_redirects=True, max_redirects=5) as client:
            downloader, pool = _Downloader(client, folder), ThreadPoolExecutor(_THREADS)
            try:
                found |= zip(wanted, pool.map(downloader.fetch, wanted), strict=True)
            finally:
                pool.shutdown(cancel_futures=True)
    return found


class _Downloader:
    def __init__(self, client: Any, folder: Path) -> None:
        self._client, self._folder = client, folder
        self._turns: dict[str | None, threading.Semaphore] = {}

    def fetch(self, link: str) -> PhotoSource:
        from .pixels import opened

        url = complete_link(link)
        try:
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https"):
                raise PhotoError("only http and https links are followed")
            # The turn is held through a wait, so a host that asks for a pause gets one.
            with self._turns.setdefault(parts.hostname, threading.Semaphore(_PER_HOST)):
                data = self._get(url)
            with opened(data):  # An error page must not be kept as the photo.
                pass
        except (PhotoError, ValueError) as error:
            return Missing(without_secrets(f"{url} could not be downloaded: {error}"))
        return store_photo(self._folder / file_name_of(link), data)

    @tenacity.retry(
        retry=tenacity.retry_if_exception_type(_BusyError),
        stop=tenacity.stop_after_attempt(_ATTEMPTS),
        wait=lambda state: _wait(state),
        reraise=True,
    )
    def _get(self, url: str) -> bytes:
        import httpx2

        deadline, data = time.monotonic() + MAX_DOWNLOAD_SECONDS, bytearray()
        try:
            with self._client.stream("GET", url, timeout=MAX_DOWNLOAD_SECONDS / 3) as response:
                _check(response.status_code, requested_wait(response.headers) or 0)
                for chunk in response.iter_bytes():
                    data += chunk
                    if len(data) > MAX_DOWNLOAD_BYTES:
                        raise PhotoError(f"it is over {MAX_DOWNLOAD_BYTES / 1e6:g} MB")
                    if time.monotonic() > deadline:
                        raise PhotoError(f"it took over {MAX_DOWNLOAD_SECONDS} s")
        except (httpx2.NetworkError, httpx2.RemoteProtocolError) as error:
            raise _BusyError(type(error).__name__) from None
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise PhotoError(type(error).__name__) from None
        return bytes(data)


def _check(status: int, wait: float) -> None:
    if (status == 429 or status >= 500) and wait <= _LONGEST_WAIT:
        raise _BusyError(f"HTTP {status}", wait)
    if status != 200:
        raise PhotoError(f"HTTP {status}")


def _wait(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    return max(0.5 * state.attempt_number, error.wait if isinstance(error, _BusyError) else 0)
