"""The keys of a task's TOML file."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from ..settings import MAX_DRAWS


class Data(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    loader: str
    path: str | None = None
    """Relative to the manifest. `--data` wins over it, and it over `hub`."""
    hub: str | None = None
    revision: str | None = None
    files: list[str] | None = None
    """Patterns of the files to download."""
    options: dict[str, Any] = {}


class Manifest(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, kw_only=True):
    """A task as its TOML file gives it: the names of its parts, and where its data is."""

    data: Data
    prompt: str | None = None
    """Without one, the task is for encoders alone."""
    answer: str
    metrics: Annotated[list[str], Meta(min_length=1)]
    ranks: list[str] | None = None
    """Those to ask for and score, if not order, family, genus and species."""
    headline: list[str] = []
    """The metrics to show where there is no room for all, the primary one first."""
    lower_is_better: list[str] = []
    """Besides the scores that their metrics declare so, such as a user's own."""
    description: str = ""
    notice: str | None = None
    """Shown with every result."""
    version: int = 1
    strategy: str = "single"
    draws: Annotated[int, Meta(ge=1, le=MAX_DRAWS)] = 1
    views: Annotated[int, Meta(ge=1)] | None = None
    """Send up to so many photos of a specimen in one request, instead of each alone."""
    factors: dict[str, str] = {}
    constrain: bool = False
    """Hold decoding to the answer format, on the backends that can."""
    readout: str | None = None
    """What turns the answers into those that are scored."""
    probe: str | None = None
    """The readout for an encoder's embeddings."""
    min_confidence: Annotated[float, Meta(ge=0, le=1)] | None = None
    """Below which the probe zero-shot says Unknown."""
    pool: Literal["mean", "max"] = "mean"
    """How the embeddings of one sample's photos are joined."""
    submission: str | None = None
    """The challenge's file format, in which the answers are written too."""
