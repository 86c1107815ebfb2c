"""Replies that were bought under other settings, and that still answer a request."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ..backends.backend import Backend
from ..core import Request, request_keys, some_of
from ..storage.info import RunSpec
from .cache import Cache


class FallbackKey(NamedTuple):
    """A key under which a request may have been asked before, with other settings."""

    key: str
    has_other_max_tokens: bool


def fallback_keys(
    backend: Backend,
    periods: Sequence[str | None],
    used_max_tokens: Iterable[int],
    second_try_max_tokens: int | None,
) -> Callable[[Request], Iterator[FallbackKey]]:
    """Make the function that gives the other keys under which a request may have a usable reply.

    A complete reply that was bought with a lower token limit is usable. For a second try, so is one
    with any token limit. So is a reply to a photo that the provider shrank to the size that is now
    sent, and a reply from before a RequestChange that does not affect the request.

    `periods` has the spellings of the run's period, with the run's own first.
    """
    identity, limits = backend.identity, backend.limits
    identities = [identity]
    if limits.former_images and limits.former_images != identity.images:
        identities.append(replace(identity, images=limits.former_images))
    key_makers = [request_keys(one, period) for period in periods for one in identities]
    key_makers_before_change = []
    if change := limits.change:
        settings = {
            name: value for name, value in identity.settings.items() if name != change.setting
        }
        before = (replace(one, settings=settings) for one in identities)
        key_makers_before_change = [
            request_keys(one, period) for one in before for period in periods
        ]
    token_limits = sorted({*limits.former_max_tokens, *used_max_tokens} - {0, 1}, reverse=True)

    def keys(request: Request) -> Iterator[FallbackKey]:
        own_limit = request.params.max_tokens
        usable = key_makers
        if change and not change.affects(request):
            usable = key_makers + key_makers_before_change
        # The first of these makes the request's own key.
        yield from (
            FallbackKey(key_of(request), has_other_max_tokens=False) for key_of in usable[1:]
        )
        for limit in token_limits:
            if limit < own_limit or (
                limit > own_limit and request.is_second_try(second_try_max_tokens)
            ):
                other = replace(request, params=replace(request.params, max_tokens=limit))
                yield from (
                    FallbackKey(key_of(other), has_other_max_tokens=True) for key_of in usable
                )

    return keys


def why_imports_miss(spec: RunSpec, request: Request, cache: Cache) -> str | None:
    """Explain why no imported reply of this model answers a run's first request.

    Gives None if the cache has no imported replies of the model.
    """
    title = spec.title
    imported = [one for one in cache.imported() if one[0].endswith((f":{title}", f"/{title}"))]
    if not imported:
        return None
    start = f"The cache holds imported replies of {title}, and none is used"
    for period in dict.fromkeys(period for _, period in imported):
        if period and cache.get(request_keys(spec.backend, period)(request)):
            return (
                f"{start}, since they are of period {period}. Pass --period {period} to use them."
            )
    if spec.model not in (backends := sorted({backend for backend, _ in imported})):
        return f"{start}, since they came by another route. Pass --backend {backends[0]}."
    periods = sorted({str(period) for backend, period in imported if backend == spec.model})
    also = "" if str(spec.period) in periods else f", and their period ({some_of(periods)})"
    address = spec.backend.get("endpoint") or "the provider's own"
    return (
        f"{start}. They were asked at another address than this run's ({address}), or with another "
        f"prompt, photos or settings. To use them, repeat the command that made them{also}."
    )
