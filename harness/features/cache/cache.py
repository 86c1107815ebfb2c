"""Show, prune, export and import the cache of replies."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated, TypedDict

import msgspec

from ...core import InputError, user_path
from ...dispatch.cache import CACHE_FORMAT, STORAGE_ERRORS, Cache, Entry, unusable_cache
from ...files.text import read_lines
from ...files.writing import atomic_path
from ...storage.period_names import standard_period


class CacheGroup(TypedDict):
    """The cached replies of one backend and period, and what they cost."""

    backend: str
    period: str | None
    replies: int
    cost_usd: float | None


class _ExportLine(Entry, frozen=True, omit_defaults=True):
    key: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{64}$")]


def show_cache(cache: str | Path = "cache") -> list[CacheGroup]:
    """Count the cached replies of each backend and period, and add up what they cost."""
    with _entries(cache) as entries:
        return _summary(entry for _, entry in entries)


def prune_cache(
    cache: str | Path = "cache",
    *,
    backend: str | None = None,
    period: str | None = None,
    before: date | None = None,
    dry_run: bool = False,
) -> list[CacheGroup]:
    """Remove the cached replies that meet every condition given, and count them by group.

    `before` keeps a reply that has no timestamp. With `dry_run`, the replies are only counted. Run
    folders keep their own copies.
    """
    if backend is None and period is None and before is None:
        raise InputError("Say what to prune with --backend, --period or --before.")
    matching, kept_groups = {}, set()
    with _entries(cache) as entries:
        for key, entry in entries:
            if _matches(entry, backend, period, before):
                matching[key] = entry
            else:
                kept_groups.add((entry.backend, entry.period))
    if matching and not dry_run:
        with _opened(cache) as opened:
            for key in matching:
                opened.remove(key)
            opened.forget_imported(set(opened.imported()) - kept_groups)
    return _summary(matching.values())


def export_cache(
    file: str | Path,
    cache: str | Path = "cache",
    *,
    backend: str | None = None,
    period: str | None = None,
) -> int:
    """Write cached replies to a new JSON Lines file, and return how many were written."""
    path, count = user_path(file), 0
    if path.exists():
        raise InputError(f"{path} exists already and may hold paid replies. Choose another name.")

    with _entries(cache) as entries:
        try:
            with atomic_path(path) as draft, draft.open("wb") as output:
                for key, entry in entries:
                    if _matches(entry, backend, period):
                        line = _ExportLine(**msgspec.structs.asdict(entry), key=key)
                        output.write(msgspec.json.encode(line) + b"\n")
                        count += 1
        except OSError as error:
            raise InputError(f"{path} cannot be written ({error.strerror}).") from None
    return count


def import_cache(file: str | Path, cache: str | Path = "cache") -> int:
    """Add the replies in an exported file to the cache, and return how many were new.

    A reply that is already in the cache is never replaced.
    """
    path = user_path(file)
    # The file is read whole first, so that a bad one changes nothing.
    groups = {(entry.backend, entry.period) for _, entry in _read_export(path)}
    with _opened(cache) as opened:
        opened.save_imported(groups)
        return opened.add_in_parts(_read_export(path))


def _read_export(path: Path) -> Iterator[tuple[str, Entry]]:
    for number, text in enumerate(read_lines(path), 1):
        if not text.strip():
            continue
        try:
            line = msgspec.json.decode(text, type=_ExportLine)
        except msgspec.DecodeError as error:
            raise InputError(
                f"{path}, line {number}: {error}. Give a file that `harness cache export` wrote."
            ) from None
        if line.format > CACHE_FORMAT:
            raise InputError(f"{path}: a newer vlm-harness wrote it. Upgrade to import it.")
        yield line.key, Entry(line.format, line.backend, line.period, line.reply)


@contextmanager
def _opened(folder: str | Path) -> Iterator[Cache]:
    with Cache(user_path(folder)) as cache:
        try:
            yield cache
        except STORAGE_ERRORS as error:
            raise unusable_cache(cache.folder, error) from None


@contextmanager
def _entries(folder: str | Path) -> Iterator[Iterator[tuple[str, Entry]]]:
    """Yield the cache's entries with their keys, without creating a cache that does not exist."""
    if not user_path(folder).is_dir():
        yield iter(())
        return
    with _opened(folder) as cache:
        yield cache.entries()


def _matches(
    entry: Entry, backend: str | None, period: str | None, before: date | None = None
) -> bool:
    model = entry.backend.partition(":")[2]
    bought = entry.reply.time
    day = date.max if bought is None else datetime.fromtimestamp(bought, UTC).date()
    return (
        backend in (None, entry.backend, model, model.partition("/")[2])
        and (period is None or standard_period(period) == standard_period(entry.period or ""))
        and (before is None or day < before)
    )


def _summary(entries: Iterable[Entry]) -> list[CacheGroup]:
    groups: dict[tuple[str, str], CacheGroup] = {}
    for entry in entries:
        blank = CacheGroup(backend=entry.backend, period=entry.period, replies=0, cost_usd=0.0)
        group = groups.setdefault((entry.backend, entry.period or ""), blank)
        group["replies"] += 1
        so_far, cost = group["cost_usd"], entry.reply.cost_usd
        group["cost_usd"] = None if so_far is None or cost is None else so_far + cost
    return [groups[name] for name in sorted(groups)]
