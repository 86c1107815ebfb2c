"""The interface that every route to a model implements."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from ..core import (
    EncodedPhoto,
    ImageRecipe,
    InputError,
    Message,
    Outcome,
    Params,
    PhotoRef,
    Request,
    Warn,
    validated,
)
from .pricing.model_facts import PLAIN_CAP, REASONING_CAP, ModelFacts, Thinking, model_facts

T = TypeVar("T")
Part = dict[str, Any]
USUAL_TIMEOUT, _SLOW_TOKENS_A_SECOND = 300, 15


@dataclass(frozen=True)
class Target:
    """The model that the user asked for, and how to reach it."""

    model: str
    warn: Warn
    given_timeout: float | None
    base_urls: Sequence[str] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    originals: bool = False
    resolution: int | None = None
    device: str | None = None
    """Where a local model runs unless an option says otherwise; None to look at this machine."""
    samples: bool = False
    """A temperature above 0 is asked for."""
    uses_tools: bool = False
    function: Callable[..., Any] | None = None
    """The model itself, where a program gave a function and not a name."""

    @property
    def timeout(self) -> float:
        return self.given_timeout or USUAL_TIMEOUT

    def timeout_for(self, params: Params) -> float:
        """Unless the user says otherwise, a call has the time to write up to its cap."""
        return self.given_timeout or max(USUAL_TIMEOUT, params.max_tokens / _SLOW_TOKENS_A_SECOND)

    @property
    def base_url(self) -> str | None:
        if len(self.base_urls) > 1:
            self.warn("--base-url: only vllm: spreads work over several. Using the last.")
        return self.base_urls[-1] if self.base_urls else None

    def facts(self, provider: str, model: str, *, presume_thinking: bool = False) -> ModelFacts:
        """The facts of a hosted model. One that the table lacks can be given room to think."""
        if re.search(r"[,\s]", self.model):
            raise InputError(
                f"--backend: {self.model!r} is not one model's name. To compare several, repeat "
                "--backend."
            )
        facts = model_facts(provider, model, self.warn)
        return replace(facts, reasons=True) if presume_thinking and not facts.maker else facts

    def recipe(self, facts: ModelFacts, provider: str) -> ImageRecipe:
        """How photos are sized for this model, within the user's --resolution."""
        recipe = facts.recipe(provider, self.originals)
        return replace(recipe, long_side=min(recipe.long_side, self.resolution or recipe.long_side))

    def options_as(self, model: type[T]) -> T:
        return validated(dict(self.options), model, "--option", from_text=True)


class NoOptions(Struct, forbid_unknown_fields=True):
    """For a route that takes no `--option`."""


class HostedOptions(Struct, forbid_unknown_fields=True):
    model: str | None = None
    """The model behind a deployment's name, an alias or an ARN."""


class Identity(Struct, frozen=True, omit_defaults=True):
    """All that decides a reply apart from the Request. It is hashed into every cache key, so it
    holds no credential, and nothing (such as a timeout) that leaves replies as they are."""

    route: str
    model: str
    images: ImageRecipe
    endpoint: str | None = None
    settings: dict[str, Any] = {}


class RequestChange(NamedTuple):
    """A change in how a backend sends some requests. Older replies to the others still hold."""

    setting: str
    """The key in the Identity's settings that came with it."""
    affects: Callable[[Request], bool]


class Limits(Struct, frozen=True):
    """What a backend can be asked, and how it is best fed."""

    supports: frozenset[str]
    """The optional fields of Params that are honoured. Any other is an error, never dropped."""
    max_tokens: int
    """The default cap on a reply."""
    concurrency: int = 16
    batch_size: int = 1
    order: Literal["given", "photo", "length"] = "given"
    """Questions about one photo hit an engine's caches, and a batch of one length pads least."""
    pinned: bool = False
    """The weights are known exactly, so replies do not age and need no period."""
    free: bool = False
    """Nobody is billed for a call."""
    in_process: bool = False
    """Opening it loads a model, whose own options set how much runs at once."""
    greedy: bool = False
    """Without a temperature, one request always gets the same reply."""
    thinking: frozenset[Thinking] = frozenset()
    """The forms of --thinking that the route can send."""
    without_thinking: frozenset[str] = frozenset()
    """More fields of Params, which are honoured only if the model does not think."""
    billed: bool = False
    """A provider charges for calls, even if its price is unknown."""
    marks_cache: bool = False
    """The provider caches a prompt where a Call says, and nowhere else."""
    former_caps: tuple[int, ...] = (PLAIN_CAP, REASONING_CAP)
    """The default caps of earlier releases, under which replies may be cached."""
    former_images: ImageRecipe | None = None
    """A recipe under which the provider did the shrinking itself, so that replies are as good."""
    change: RequestChange | None = None
    why_unsupported: Callable[[Params], str | None] | None = None
    """Says why the route would not honour these parameters, where only its library can tell."""
    may_ignore_cap: bool = False
    """The server is not the model maker's own, and may write past `max_tokens` or charge more."""
    context_advice: str | None = None
    """For a server of the user's own: how to widen its context window."""


class Receipt(Protocol):
    """Where a provider is writing one request's reply in the background, kept across commands."""

    def get(self) -> str | None: ...

    def set(self, path: str | None) -> None: ...


class Call(Struct, frozen=True):
    """A request with its photos prepared."""

    request: Request
    photos: dict[PhotoRef, EncodedPhoto]
    cached_up_to: tuple[int, ...] = ()
    """The places, among all its parts, up to which other requests will repeat it."""
    receipt: Receipt | None = None

    @property
    def sizes(self) -> list[tuple[int, int]]:
        return [(self.photos[one].width, self.photos[one].height) for one in self.request.images]

    def messages(
        self,
        photo: Callable[[EncodedPhoto], Part],
        text: str = "text",
        *,
        as_lists: bool = False,
        cache_mark: Part = {},  # noqa: B006 (it is only read)
    ) -> list[Part]:
        """The messages in a provider's shape, where `text` is its name for that type of part.

        Only the user's content is a list of parts, unless `as_lists` is set. `cache_mark` is added
        to each part that ends an opening to be cached.
        """
        places = count()

        def part(one: str | PhotoRef) -> Part:
            made = {"type": text, "text": one} if isinstance(one, str) else photo(self.photos[one])
            return made | cache_mark if next(places) in self.cached_up_to else made

        def content(message: Message) -> str | list[Part]:
            parts = [*map(part, message.parts)]
            return parts if as_lists or message.role in ("user", "tool") else message.text

        return [{"role": one.role, "content": content(one)} for one in self.request.messages]


def thinking_switch(params: Params) -> dict[str, bool]:
    """The variable by which open models' chat templates turn thinking on and off."""
    return {} if params.thinking is None else {"enable_thinking": params.thinking == "on"}


def thought_marker_change(model: str) -> tuple[dict[str, Any], RequestChange | None]:
    """The settings and the RequestChange for Gemma 4, whose thoughts need special tokens kept."""
    if not re.search(r"gemma[-_ ]?4(?!b)", model, re.IGNORECASE):
        return {}, None
    change = RequestChange("thought_markers", lambda request: request.params.asks_for_thinking)
    return {change.setting: "kept"}, change


class Backend(Protocol):
    """A way to reach one model. Making one sends nothing and needs no key."""

    identity: Identity
    limits: Limits
    facts: ModelFacts
    libraries: Sequence[str]
    """The distributions whose versions a run records."""

    def open(self) -> None:
        """Check the key or load the weights. Raises InputError, and sends nothing."""

    async def send(self, calls: Sequence[Call]) -> list[Outcome]:
        """Make one attempt at each call. What goes wrong is returned, not raised."""

    async def close(self) -> None: ...
