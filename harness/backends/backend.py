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
from .pricing.model_facts import (
    DEFAULT_MAX_TOKENS,
    REASONING_MAX_TOKENS,
    ModelFacts,
    Thinking,
    model_facts,
)

T = TypeVar("T")
Part = dict[str, Any]
"""One part of a message, such as a text or a photo, in a provider's JSON."""
DEFAULT_TIMEOUT = 300
USUAL_CALLS, FEW_CALLS = 16, 4
"""The calls in flight at first: usually, and at a server that may be the user's own."""
_SLOW_TOKENS_PER_SECOND = 15


def default_timeout(params: Params) -> float:
    """The seconds that a call may take by default, which let a slow model reach `max_tokens`."""
    return max(DEFAULT_TIMEOUT, params.max_tokens / _SLOW_TOKENS_PER_SECOND)


@dataclass(frozen=True)
class Target:
    """The model that the user asked for, and how to reach it."""

    model: str
    warn: Warn
    user_timeout: float | None
    """The --timeout in seconds, or None if the user gave none."""
    base_urls: Sequence[str] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    originals: bool = False
    """Whether to send photos at their full size, as far as the provider accepts it."""
    resolution: int | None = None
    device: str | None = None
    """The default device of a local model. If None, the best on this machine is chosen."""
    has_temperature: bool = False
    """Whether the run asks for a temperature above 0."""
    uses_tools: bool = False
    function: Callable[..., Any] | None = None
    """The model itself, if the caller passed a Python function instead of a name."""

    @property
    def timeout(self) -> float:
        return self.user_timeout or DEFAULT_TIMEOUT

    def timeout_for(self, params: Params) -> float:
        """The seconds that a call may take."""
        return self.user_timeout or default_timeout(params)

    @property
    def base_url(self) -> str | None:
        if len(self.base_urls) > 1:
            self.warn("--base-url: only vllm: spreads work over several. Using the last.")
        return self.base_urls[-1] if self.base_urls else None

    def facts(self, provider: str, model: str, *, presume_thinking: bool = False) -> ModelFacts:
        """Look up a hosted model.

        With `presume_thinking`, an unknown model counts as a reasoning model, so that it gets the
        higher token limit.
        """
        if re.search(r"[,\s]", self.model):
            raise InputError(
                f"--backend: {self.model!r} is not one model's name. To compare several, repeat "
                "--backend."
            )
        facts = model_facts(provider, model, self.warn)
        if presume_thinking and not facts.maker:
            return replace(facts, reasons=True)
        return facts

    def recipe(self, facts: ModelFacts, provider: str) -> ImageRecipe:
        """How photos are sized for this model, within the user's --resolution."""
        recipe = facts.recipe(provider, self.originals)
        return replace(recipe, long_side=min(recipe.long_side, self.resolution or recipe.long_side))

    def options_as(self, model: type[T]) -> T:
        """Validate the --option values against a Struct, and return the Struct."""
        return validated(dict(self.options), model, "--option", from_text=True)


class NoOptions(Struct, forbid_unknown_fields=True):
    """The options of a route that takes no `--option`."""


class HostedOptions(Struct, forbid_unknown_fields=True):
    model: str | None = None
    """The model behind a deployment's name, an alias or an ARN."""


class Identity(Struct, frozen=True, omit_defaults=True):
    """Everything besides the Request that decides a reply.

    The identity is hashed into every cache key. It must hold no credential, and no setting that
    leaves replies unchanged, such as a timeout.
    """

    route: str
    model: str
    images: ImageRecipe
    endpoint: str | None = None
    settings: dict[str, Any] = {}


class RequestChange(NamedTuple):
    """A change, made in some release, in how a backend sends some of its requests.

    The change added a setting to the Identity, and so altered every cache key. A reply cached
    without that setting is still valid if the change does not affect its request.
    """

    setting: str
    """The key that the change added to `Identity.settings`."""
    affects: Callable[[Request], bool]


class Limits(Struct, frozen=True):
    """What a backend supports, and how requests are best sent to it."""

    supports: frozenset[str]
    """The optional fields of Params that the backend honours. Any other field is refused."""
    max_tokens: int
    """The default token limit of a reply."""
    concurrency: int = USUAL_CALLS
    """How many calls are in flight at first."""
    adapts: bool = False
    """More calls may be in flight if the server keeps up with them."""
    batch_size: int = 1
    order: Literal["given", "photo", "length"] = "given"
    """The best order for requests. Grouping by photo lets an engine reuse its caches, and grouping
    by length needs the least padding."""
    pinned: bool = False
    """The weights are known exactly, so replies do not age and need no period."""
    free: bool = False
    """Nobody is billed for a call."""
    in_process: bool = False
    """Opening the backend loads a model, whose own options set how much runs at once."""
    greedy: bool = False
    """Without a temperature, one request always gets the same reply."""
    thinking: frozenset[Thinking] = frozenset()
    """The forms of --thinking that the route can send."""
    without_thinking: frozenset[str] = frozenset()
    """Further fields of Params, which are honoured only if the model does not think."""
    billed: bool = False
    """A provider charges for calls, even if its price is unknown."""
    uses_cache_breakpoints: bool = False
    """The provider caches a prompt only up to the breakpoints that a Call marks."""
    former_max_tokens: tuple[int, ...] = (DEFAULT_MAX_TOKENS, REASONING_MAX_TOKENS)
    """The default token limits of earlier releases, under which replies may be cached."""
    former_images: ImageRecipe | None = None
    """The image recipe of an earlier release. The provider shrank those larger photos itself, so
    the replies cached under that recipe are still valid."""
    change: RequestChange | None = None
    why_unsupported: Callable[[Params], str | None] | None = None
    """Returns why the route would not honour some Params, if only its library can tell."""
    may_ignore_max_tokens: bool = False
    """The server is not the model maker's own, and may write past `max_tokens` or charge more."""
    context_advice: str | None = None
    """How to enlarge the context window, if the server is the user's own."""


class Receipt(Protocol):
    """The path at which to poll for a reply that the provider is writing in the background.

    The path is stored, so that a later command can fetch the reply without paying again.
    """

    def get(self) -> str | None: ...

    def set(self, path: str | None) -> None: ...


class Call(Struct, frozen=True):
    """A request with its photos prepared."""

    request: Request
    photos: dict[PhotoRef, EncodedPhoto]
    cache_breakpoints: tuple[int, ...] = ()
    """The positions of the parts that end a prefix shared with other requests. Positions count the
    parts of all the messages."""
    receipt: Receipt | None = None

    @property
    def sizes(self) -> list[tuple[int, int]]:
        """The width and height of each photo, in the request's order."""
        return [(self.photos[one].width, self.photos[one].height) for one in self.request.images]

    def messages(
        self,
        photo: Callable[[EncodedPhoto], Part],
        text: str = "text",
        *,
        as_lists: bool = False,
        cache_mark: Part = {},  # noqa: B006 (it is only read)
    ) -> list[Part]:
        """Build the messages in a provider's format.

        `photo` builds an image part, and `text` is the provider's type name for a text part. Only
        user and tool messages hold a list of parts, unless `as_lists` is set. The fields of
        `cache_mark` are added to each part that ends a shared prefix.
        """
        positions = count()

        def part(one: str | PhotoRef) -> Part:
            built = {"type": text, "text": one} if isinstance(one, str) else photo(self.photos[one])
            return built | cache_mark if next(positions) in self.cache_breakpoints else built

        def content(message: Message) -> str | list[Part]:
            parts = [*map(part, message.parts)]
            return parts if as_lists or message.role in ("user", "tool") else message.text

        return [{"role": one.role, "content": content(one)} for one in self.request.messages]


def thinking_switch(params: Params) -> dict[str, bool]:
    """The chat template variable that turns an open model's thinking on or off."""
    return {} if params.thinking is None else {"enable_thinking": params.thinking == "on"}


def thought_marker_change(model: str) -> tuple[dict[str, Any], RequestChange | None]:
    """The identity settings and the RequestChange for Gemma 4. Other models get neither.

    Gemma 4 marks its thoughts with special tokens, which earlier releases dropped from replies.
    """
    if not re.search(r"gemma[-_ ]?4(?!b)", model, re.IGNORECASE):
        return {}, None
    change = RequestChange("thought_markers", lambda request: request.params.asks_for_thinking)
    return {change.setting: "kept"}, change


class Backend(Protocol):
    """A way to reach one model. Constructing a backend sends nothing and needs no API key."""

    identity: Identity
    limits: Limits
    facts: ModelFacts
    libraries: Sequence[str]
    """The packages whose versions a run records."""

    def open(self) -> None:
        """Check the API key or load the weights, and send nothing. Raises InputError."""

    async def send(self, calls: Sequence[Call]) -> list[Outcome]:
        """Make one attempt at each call. An error is returned as a Failure, not raised."""

    async def close(self) -> None: ...
