"""The keys of a task's TOML file."""

from typing import Annotated, Any

from msgspec import Meta, Struct


class Data(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    loader: str
    path: str | None = None
    """Relative to the manifest. `--data` wins over it, and it over `hub`."""
    hub: str | None = None
    revision: str | None = None
    files: list[str] | None = None
    """Patterns of the files to download."""
    options: dict[str, Any] = {}


class Manifest(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    data: Data
    prompt: str
    answer: str
    metrics: Annotated[list[str], Meta(min_length=1)]
    headline: list[str] = []
    """The metrics to show where there is no room for all, the primary one first."""
    description: str = ""
    notice: str | None = None
    """Shown with every result."""
    version: int = 1
    strategy: str = "single"
    draws: Annotated[int, Meta(ge=1, le=1000)] = 1
    views: Annotated[int, Meta(ge=1)] | None = None
    """Send up to so many photos of a specimen in one request, instead of each alone."""
    factors: dict[str, str] = {}
    constrain: bool = False
    """Hold decoding to the answer format, on the backends that can."""
