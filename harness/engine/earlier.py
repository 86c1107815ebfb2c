"""Replies that were bought under other settings, and that still answer a request."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from ..backends.backend import Backend
from ..core import InputError, Request, request_keys
from ..dispatch.store import EarlierKey
from ..runs.folder import run_folders
from ..runs.info import RunSpec


def siblings(spec: RunSpec, results: Path) -> list[RunSpec]:
    """The other runs of this backend in this period."""
    found = []
    for folder in run_folders(results):
        try:
            other = folder.read_info().spec
        except InputError:
            continue
        if (other.backend, other.period) == (spec.backend, spec.period) and other != spec:
            found.append(other)
    return found


def earlier_keys(
    spec: RunSpec, backend: Backend, used_caps: Iterable[int]
) -> Callable[[Request], Iterator[EarlierKey]]:
    """The function that gives the keys under which a request may have been answered before.

    A reply that ended by itself under a lower cap is as good under a higher one. So is a reply to
    a photo that the provider shrank to the size that it is now sent at.
    """
    identity, former = backend.identity, backend.limits.former_images
    key_of = request_keys(spec.backend, spec.period)
    formers = []
    if former and former != identity.images:
        formers = [request_keys(replace(identity, images=former), spec.period)]
    caps = sorted(
        c for c in {*backend.limits.former_caps, *used_caps} if 1 < c < spec.params.max_tokens
    )

    def keys(request: Request) -> Iterator[EarlierKey]:
        yield from (EarlierKey(key(request), has_lower_cap=False) for key in formers)
        for cap in reversed(caps):
            capped = replace(request, params=replace(request.params, max_tokens=cap))
            yield from (EarlierKey(key(capped), has_lower_cap=True) for key in (key_of, *formers))

    return keys
