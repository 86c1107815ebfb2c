"""The keys of a task's TOML file."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from ..settings import MAX_DRAWS


class Data(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The manifest's `[data]` table: the loader, and where its files are."""

    loader: str
    path: str | None = None
    """The data's path, relative to the manifest. `--data` overrides it, and it overrides `hub`."""
    hub: str | None = None
    revision: str | None = None
    files: list[str] | None = None
    """Patterns of the files to download."""
    options: dict[str, Any] = {}


class Manifest(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, kw_only=True):
    """A task as its TOML file gives it: the names of its parts, and where its data is."""

    data: Data
    prompt: str | None = None
    """The prompt's name or file. A task without a prompt is only for encoders."""
    answer: str
    metrics: Annotated[list[str], Meta(min_length=1)]
    ranks: list[str] | None = None
    """The ranks to ask for and score. The default is order, family, genus and species."""
    headline: list[str] = []
    """The metrics to show where there is no room for all, the primary one first."""
    lower_is_better: list[str] = []
    """Scores for which lower is better, besides those that their metrics declare so."""
    description: str = ""
    notice: str | None = None
    """A sentence that is shown with every result."""
    version: int = 1
    strategy: str = "single"
    draws: Annotated[int, Meta(ge=1, le=MAX_DRAWS)] = 1
    views: Annotated[int, Meta(ge=1)] | None = None
    """The most photos of one specimen to send in one request. By default each is sent alone."""
    factors: dict[str, str] = {}
    constrain: bool = False
    """Whether to constrain decoding to the answer format, on the backends that can."""
    readout: str | None = None
    """The readout that converts the model's answers into the answers that are scored."""
    probe: str | None = None
    """The readout for an encoder's embeddings."""
    min_confidence: Annotated[float, Meta(ge=0, le=1)] | None = None
    """The confidence below which the zero-shot probe answers Unknown."""
    pool: Literal["mean", "max"] = "mean"
    """How the embeddings of one sample's photos are pooled."""
    submission: str | None = None
    """The challenge's file format, for reading submissions and writing a run's answers."""
