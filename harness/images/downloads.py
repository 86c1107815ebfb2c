"""Download the photos that a table gives as links."""

import hashlib
import math
import re
import threading
import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

from ..core import PhotoSource, counted, log, public_url, requested_wait, without_secrets
from .sources import MissingPhoto, PhotoError, store_photo

MAX_DOWNLOAD_BYTES = 50_000_000
MAX_DOWNLOAD_SECONDS = 60

_THREADS, _PER_HOST, _ATTEMPTS, _LONGEST_WAIT = 16, 6, 3, 60
_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".gif", ".tif", ".tiff")


class _TransientError(PhotoError):
    """A transient failure, after which the download is retried."""


def complete_link(link: str) -> str:
    """The link, with https:// in front if it has no scheme."""
    link = link.strip()
    return link if re.match(r"[a-zA-Z][\w+.-]*://", link) else f"https://{link.lstrip('/')}"


def file_name_of(link: str) -> str:
    """The name of a link's file: the SHA-1 of the link, and its suffix."""
    link = complete_link(link)
    suffix = PurePosixPath(re.split("[?#]", link)[0]).suffix.lower()
    name = hashlib.sha1(link.encode(), usedforsecurity=False).hexdigest()
    return name + (suffix if suffix in _SUFFIXES else ".jpg")


def is_link(text: str) -> bool:
    """Whether a text is an http or https address."""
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
        for host, reason in downloader.given_up.items():
            log.warning(f"Stopped downloading from {host}: {reason}.")
    return found


class _Downloader:
    def __init__(self, client: Any, folder: Path) -> None:
        self._client, self._folder = client, folder
        self._host_slots: dict[str, threading.Semaphore] = {}
        self._paused_until: dict[str, float] = {}
        self.given_up: dict[str, str] = {}
        """The hosts that are sent no more requests, each with the reason."""

    def fetch(self, link: str) -> PhotoSource:
        from .pixels import opened

        url = complete_link(link)
        try:
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https"):
                raise PhotoError("only http and https links are followed")
            host = parts.netloc.rpartition("@")[2].lower()
            with self._host_slots.setdefault(host, threading.Semaphore(_PER_HOST)):
                data = self._get_with_retries(url, host)
            with opened(data):  # An error page must not be kept as the photo.
                pass
        except (PhotoError, ValueError) as error:
            return MissingPhoto(without_secrets(f"{url} could not be downloaded: {error}"))
        return store_photo(self._folder / file_name_of(link), data)

    def _get_with_retries(self, url: str, host: str) -> bytes:
        import tenacity

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_TransientError),
            stop=tenacity.stop_after_attempt(_ATTEMPTS),
            wait=tenacity.wait_incrementing(0.5, 0.5),
            reraise=True,
        )
        return retrying(self._get, url, host)

    def _get(self, url: str, host: str) -> bytes:
        import httpx2

        while (pause := self._paused_until.get(host, 0) - time.monotonic()) > 0:
            time.sleep(pause)
        if host in self.given_up:
            raise PhotoError(self.given_up[host])
        deadline, data = time.monotonic() + MAX_DOWNLOAD_SECONDS, bytearray()
        try:
            with self._client.stream("GET", url, timeout=MAX_DOWNLOAD_SECONDS / 3) as response:
                self._check(host, response.status_code, requested_wait(response.headers) or 0)
                for chunk in response.iter_bytes():
                    data += chunk
                    if len(data) > MAX_DOWNLOAD_BYTES:
                        raise PhotoError(f"it is over {MAX_DOWNLOAD_BYTES / 1e6:g} MB")
                    if time.monotonic() > deadline:
                        raise PhotoError(f"it took over {MAX_DOWNLOAD_SECONDS} s")
        except (httpx2.NetworkError, httpx2.RemoteProtocolError) as error:
            raise _TransientError(type(error).__name__) from None
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise PhotoError(type(error).__name__) from None
        return bytes(data)

    def _check(self, host: str, status: int, wait: float) -> None:
        """Raise for any status but 200. A wait that a host asks for applies to all its links."""
        if status == 200:
            return
        if status != 429 and status < 500:
            raise PhotoError(f"HTTP {status}")
        if wait > _LONGEST_WAIT:
            minutes = counted(math.ceil(wait / 60), "minute")
            self.given_up[host] = (
                f"the host is busy (HTTP {status}). Repeat the command in {minutes}"
            )
            raise PhotoError(self.given_up[host])
        if wait:
            self._paused_until[host] = max(self._paused_until.get(host, 0), time.monotonic() + wait)
        raise _TransientError(f"HTTP {status}")
