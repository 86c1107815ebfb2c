"""The keyword arguments of `evaluate`, which are the flags of `harness eval`."""

import os
from collections.abc import Mapping
from typing import Annotated, Any

from msgspec import Meta, Struct

from .core import validated

MAX_DRAWS = 1000
Draws = Annotated[int, Meta(ge=1, le=MAX_DRAWS)]
Positive = Annotated[int, Meta(ge=1)]
Dollars = Annotated[float, Meta(ge=0, le=1e12)]


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    data: str | None = None
    data_options: dict[str, Any] = {}
    limit: Positive | None = None
    seed: int = 0
    prompt: str | None = None
    factors: dict[str, str] = {}
    perturb: list[str] = []
    strategy: str | None = None
    draws: Draws | None = None
    views: Positive | None = None
    probe: str | None = None
    taxonomy: str | None = None
    fix_spelling: bool = False
    max_tokens: Positive | None = None
    temperature: Annotated[float, Meta(ge=0, le=2)] | None = None
    reasoning_effort: str | None = None
    constrain: bool | None = None
    period: Annotated[str, Meta(min_length=1, max_length=40)] | None = None
    base_url: str | list[str] | None = None
    ray: str | None = None
    replicas: Annotated[int, Meta(ge=1, le=1000)] | None = None
    options: dict[str, Any] = {}
    concurrency: Annotated[int, Meta(ge=1, le=1000)] | None = None
    timeout: Annotated[float, Meta(gt=0, le=86_400)] = 300
    retries: Annotated[int, Meta(ge=0)] = 14
    resolution: Annotated[int, Meta(ge=16)] | None = None
    originals: bool = False
    batch: bool = False
    abandon_batches: bool = False
    max_cost: Dollars | None = None
    price: Annotated[tuple[Dollars, ...], Meta(min_length=2, max_length=3)] | None = None
    results: str = "results"
    cache: str = "cache"

    @property
    def base_urls(self) -> list[str]:
        urls = [self.base_url] if isinstance(self.base_url, str) else self.base_url or []
        return [url for url in urls if url]


def read_settings(given: Mapping[str, Any], where: str = "the flags or settings") -> Settings:
    plain = {name: _plain(value) for name, value in given.items() if value is not None}
    if isinstance(factors := plain.get("factors"), dict):
        plain["factors"] = {name: str(level) for name, level in factors.items()}
    return validated(plain, Settings, where)


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else value  # From numpy or pandas.
