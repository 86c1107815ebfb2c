"""Ask GBIF's species match which name the Catalogue of Life accepts for another."""

import os
import re
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from ..core import InputError, in_daemon_thread, log, requested_wait, without_secrets
from ..files.text_store import STORAGE_ERRORS, open_text_store

SOURCE = "Catalogue of Life, through GBIF"
_VARIABLE, _GBIF = "HARNESS_NAMES_URL", "https://api.gbif.org"
_CATALOGUE_OF_LIFE = "7ddf754f-d193-4cc9-b351-99906754a03b"
"""Without this key, GBIF answers from its own backbone, which was frozen in 2023."""
_TIMEOUT_SECONDS = 3.5
"""The time allowed for looking up one name, including retries."""
_FIRST_WAIT = 0.25
_MAX_EXCESS_REJECTIONS = 2
"""The service counts as down once its rejections exceed its answers by more than this."""
_CACHE_SECONDS = 90 * 24 * 3600
"""Accepted names change over time, so a cached answer expires after about a quarter."""
_SYNONYMS = ("SYNONYM", "HOMOTYPIC_SYNONYM", "HETEROTYPIC_SYNONYM")
"""The statuses that give one accepted name. An ambiguous synonym or a misapplied name does not."""


class Query(NamedTuple):
    """A scientific name at a rank, with the names above it that tell homonyms apart."""

    rank: str
    name: str
    above: tuple[tuple[str, str], ...] = ()

    @property
    def key(self) -> str:
        """The key under which the query's answer is cached and stored."""
        return "; ".join(f"{rank} {name}" for rank, name in (*self.above, (self.rank, self.name)))


class _Taxon(Struct, rename="camel"):
    rank: str = ""
    name: str = ""
    canonical_name: str = ""
    status: str = "SYNONYM"


class _Diagnostics(Struct, rename="camel"):
    match_type: str


class _Match(Struct, rename="camel"):
    diagnostics: _Diagnostics
    usage: _Taxon | None = None
    accepted_usage: _Taxon | None = None
    classification: list[_Taxon] = []


class _UnavailableError(Exception):
    pass


class NameService:
    """One command's connection to the service. After one outage, the command stops asking."""

    def __init__(self, url: str, cache: Path | None) -> None:
        self._url, self._cache = url, cache
        self._has_announced = False
        self.outage: str | None = None
        """Why the service could not be used, or None if it has not failed."""

    def accepted_names(self, queries: Collection[Query]) -> dict[str, str]:
        """Map each query's key to its accepted name, or to "" if it is no known synonym.

        Queries that could not be asked are left out.
        """
        found = self._cached(queries)
        fresh: dict[str, str] = {}
        rejected: list[str] = []
        try:
            for key, name in self._ask([one for one in queries if one.key not in found]):
                if name is not None:
                    fresh[key] = name
                    continue
                rejected.append(key)
                if len(rejected) > len(fresh) + _MAX_EXCESS_REJECTIONS:
                    raise _UnavailableError("HTTP 400")
        except _UnavailableError as error:
            self.outage = without_secrets(str(error))
        finally:  # Also after Ctrl-C.
            self._save(fresh)
        if rejected and not (found or fresh):
            self.outage = "HTTP 400"
        if self.outage:
            return found | fresh
        # The service answered for other names, so a rejection means that it has no match.
        return found | fresh | dict.fromkeys(rejected, "")

    def _cached(self, queries: Collection[Query]) -> dict[str, str]:
        if self._cache and self._cache.is_dir():
            with suppress(*STORAGE_ERRORS), open_text_store(self._cache) as store:
                answers = {one.key: store.get(one.key) for one in queries}
                return {key: name for key, name in answers.items() if name is not None}
        return {}

    def _save(self, answers: dict[str, str]) -> None:
        if self._cache and answers:
            with suppress(*STORAGE_ERRORS), open_text_store(self._cache) as store, store.transact():
                for key, name in answers.items():
                    store.set(key, name, expire=_CACHE_SECONDS)

    def _ask(self, queries: Collection[Query]) -> Iterator[tuple[str, str | None]]:
        """Yield each key with its accepted name, or None if the query was rejected.

        Queries are sent one at a time, because the service is free and shared.
        """
        if self.outage or not queries:
            return
        import httpx2

        if not self._has_announced:
            self._has_announced = True
            log.warning(
                "Scientific names on which a reply and its label disagree are sent to GBIF "
                f"({urlsplit(self._url).hostname}), to find synonyms. --taxonomy none sends none."
            )
        agent = {"User-Agent": f"vlm-harness/{version('vlm-harness')}"}
        with httpx2.Client(
            headers=agent, timeout=_TIMEOUT_SECONDS, follow_redirects=True
        ) as client:
            for query in queries:
                # The client's timeout covers neither DNS nor a reply that trickles in.
                asking = in_daemon_thread(self._match, client, query)
                try:
                    match = asking.result(_TIMEOUT_SECONDS)
                    yield query.key, _accepted_name(query, match) if match else None
                except (TimeoutError, httpx2.TimeoutException):
                    raise _UnavailableError("it did not answer in time") from None
                except (httpx2.HTTPError, httpx2.InvalidURL) as error:
                    raise _UnavailableError(f"{type(error).__name__}: {error}") from None
                except (msgspec.DecodeError, UnicodeDecodeError):
                    raise _UnavailableError("its answer is not a species match") from None

    def _match(self, client: Any, query: Query) -> _Match | None:
        parameters = {
            "scientificName": query.name,
            "taxonRank": query.rank.upper(),
            **dict(query.above),
            "strict": "true",
            "checklistKey": _CATALOGUE_OF_LIFE,
        }
        deadline, backoff = time.monotonic() + _TIMEOUT_SECONDS, _FIRST_WAIT
        while True:
            response = client.get(f"{self._url}/v2/species/match", params=parameters)
            status = response.status_code
            if status == HTTPStatus.OK:
                return msgspec.json.decode(response.content, type=_Match)
            if status == HTTPStatus.BAD_REQUEST:
                return None
            wait, backoff = max(backoff, requested_wait(response.headers) or 0), 2 * backoff
            is_transient = status == HTTPStatus.TOO_MANY_REQUESTS or response.is_server_error
            if not is_transient or time.monotonic() + wait > deadline:
                raise _UnavailableError(f"HTTP {status}")
            time.sleep(wait)


def _accepted_name(query: Query, match: _Match) -> str:
    """The accepted name at the query's rank, or "" unless the query exactly matches a synonym."""
    usage, accepted, rank = match.usage, match.accepted_usage, query.rank.upper()
    if match.diagnostics.match_type != "EXACT" or not (usage and accepted):
        return ""
    if usage.rank != rank or usage.status not in _SYNONYMS:
        return ""
    name = accepted.canonical_name
    if accepted.rank != rank:  # It has been sunk into a subspecies, subgenus or subfamily.
        name = next((taxon.name for taxon in match.classification if taxon.rank == rank), "")
    return " ".join(word for word in name.split() if word != "×" and not word.startswith("("))


def name_service(cache: Path | None) -> NameService | None:
    """The service that HARNESS_NAMES_URL names, or None if that is off. Nothing is sent yet."""
    url = os.environ.get(_VARIABLE, "").strip() or _GBIF
    if url.lower() == "off":
        return None
    if not re.fullmatch(r"https?://[^\s/?#]+[^\s?#]*", url):
        raise InputError(
            f"{_VARIABLE}: {without_secrets(url)!r} is not an address. Write it like {_GBIF}, or "
            "set it to off."
        )
    return NameService(url.rstrip("/"), cache and cache / "names")
