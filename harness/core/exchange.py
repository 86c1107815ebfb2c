"""What goes to a model and what comes back.

Requests are hashed into cache keys with their defaults left out. A new field therefore needs a
default that means "as before", and no default may change.
"""

from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import astuple

from .images import PhotoRef

Stop = Literal["end", "length", "refusal"]
FailureKind = Literal["transient", "rejected", "fatal", "unasked"]
TOOL_FAILED = "tool failed"
"""The `native_stop` of a tool's result that tells of an exception, which may be a passing one."""


class ToolSpec(Struct, frozen=True):
    """A tool as a model is told of it."""

    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON schema."""


class ToolCall(Struct, frozen=True):
    """A model's wish to use a tool."""

    id: str
    name: str
    arguments: str
    """As the model wrote them, which should be JSON."""


class Message(Struct, frozen=True, omit_defaults=True):
    """One turn of a conversation: a role, and its texts and photos in order."""

    role: Literal["system", "user", "assistant", "tool"]
    parts: tuple[str | PhotoRef, ...]
    calls: tuple[ToolCall, ...] = ()
    """Those that the assistant made, or the one that a tool's message answers."""
    carried: str | None = None
    """That of the Reply which this repeats."""
    is_error: bool = False

    @property
    def text(self) -> str:
        return "\n".join(part for part in self.parts if isinstance(part, str))


class Params(Struct, frozen=True, omit_defaults=True):
    """How a reply is to be decoded. What is None is not sent."""

    max_tokens: int
    temperature: float | None = None
    reasoning_effort: str | None = None
    pattern: str | None = None
    """A regular expression that decoding is held to."""
    logprobs: int | None = None
    """How many alternatives to return for the first token."""
    vector: bool | None = None
    """An embedding is wanted, not text."""
    token_logprobs: bool | None = None
    """The log-probability of every token written is wanted."""
    thinking: str | int | None = None
    """Off, on, or a budget of tokens."""
    schema: dict[str, Any] | None = None
    """A JSON schema that the provider holds the reply to."""
    extra_body: dict[str, Any] | None = None
    """The user's own additions to the request's body."""
    tools: tuple[ToolSpec, ...] | None = None

    @property
    def thinking_budget(self) -> int | None:
        return self.thinking if isinstance(self.thinking, int) else None

    @property
    def is_without_thinking(self) -> bool:
        return self.thinking == "off" or self.reasoning_effort in ("none", "disable")

    @property
    def asks_for_thinking(self) -> bool:
        return bool(self.thinking or self.reasoning_effort) and not self.is_without_thinking

    @property
    def is_constrained(self) -> bool:
        return bool(self.pattern or self.schema)


class Request(Struct, frozen=True, omit_defaults=True):
    """One question to a model. With the backend's identity and the period, it makes a cache key."""

    messages: tuple[Message, ...]
    params: Params
    draw: int = 0
    """Tells repeats of one request apart, so that each is really asked."""
    again: bool = False
    """It is the second asking of a request whose first reply held no answer."""
    to: str | None = None
    """What answers it instead of the model: a tool as NAME@VERSION, or a user's own strategy."""

    @property
    def tool_text(self) -> str:
        """What a model reads besides the messages' own text: its tools, and its calls so far."""
        if not self.params.tools:
            return ""
        earlier = (m.carried or repr(m.calls) for m in self.messages if m.calls)
        return "".join([repr(self.params.tools), *earlier])

    @property
    def images(self) -> list[PhotoRef]:
        return [p for message in self.messages for p in message.parts if isinstance(p, PhotoRef)]

    def is_second_try(self, higher_cap: int | None) -> bool:
        """Whether it asks again, with its run's `higher_cap`, for a reply that was cut off."""
        return self.params.max_tokens == higher_cap


class Usage(Struct, frozen=True, omit_defaults=True, gc=False):
    """Tokens billed. `input` includes the cached ones, and `output` the reasoning."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0


def total_usage(usages: Iterable[Usage | None]) -> Usage | None:
    """The sum of the usages that are known, or None if none is."""
    known = [astuple(usage) for usage in usages if usage]
    return Usage(*map(sum, zip(*known, strict=True))) if known else None


class Allowance(Struct, frozen=True):
    """One of a provider's limits a minute, and what was left of it when a call arrived."""

    unit: str
    """Requests, tokens, input-tokens or output-tokens."""
    limit: float
    remaining: float


class Reply(Struct, frozen=True, omit_defaults=True, gc=False):
    """What a model sent back, and what that cost."""

    text: str
    stop: Stop = "end"
    native_stop: str | None = None
    model: str | None = None
    """The model version that the provider says it served."""
    usage: Usage | None = None
    cost_usd: float | None = None
    """What the reply cost when it was bought; None where the price is unknown. A backend sets it
    only if the provider states its charge."""
    time: float | None = None
    """When it arrived, in seconds since the epoch."""
    logprobs: tuple[tuple[str, float], ...] | None = None
    vector: bytes | None = None
    """Little-endian float32."""
    tokens: tuple[tuple[str, float], ...] | None = None
    thoughts: str | None = None
    """The thinking or its summary. What a model wrote between tags is in the text too."""
    latency_s: float | None = None
    """How long the call that brought it took. None from a batch."""
    allowances: tuple[Allowance, ...] = ()
    """For pacing the next calls. They are not stored."""
    calls: tuple[ToolCall, ...] = ()
    carried: str | None = None
    """With calls: the turn as JSON in the provider's own form, thinking and signatures included,
    which it must be sent back."""
    steps: tuple[str, ...] | None = None
    """For the outcome of a user's strategy: the keys of the calls that it made."""
    decided: str | None = None
    """For a combination of runs: the Answer, as JSON."""

    @property
    def is_shareable(self) -> bool:
        """Whether it holds for other runs too, and so belongs in the cache."""
        return self.steps is None and self.native_stop != TOOL_FAILED


class Failure(Struct, frozen=True, omit_defaults=True):
    """No reply. It is never cached and never treated as an answer.

    A transient one is tried again, a rejected one fails its sample, and a fatal one stops the run.
    """

    kind: FailureKind
    message: str
    retry_after: float | None = None
    throttled: bool = False
    usage: Usage | None = None
    """Tokens that were billed although nothing usable came back."""
    maybe_billed: bool = False
    """The provider may have finished the work without our hearing of it."""
    blocked: bool = False
    """The provider's policy turned this one request away."""
    cause: Literal["rate limit", "timeout", "no answer"] | None = None
    """With "no answer", the model's work came back, but held nothing that can be read."""
    queue_limit: int | None = None
    """A batch did not fit the account's queue of so many tokens; 0 if the size was not said."""
    allowances: tuple[Allowance, ...] = ()
    cost_usd: float | None = None
    """The charge, if the provider states one."""
    status: int | None = None
    """The HTTP status of an error."""

    @property
    def is_bad_request(self) -> bool:
        return self.status in (400, 422)

    def or_refusal(self) -> "Reply | Failure":
        """A block is the model's refusal by another route, and is kept and scored as one."""
        if not self.blocked:
            return self
        usage = self.usage or Usage()
        return Reply("", "refusal", self.message, usage=usage, cost_usd=self.cost_usd)


class Ticket(Struct, frozen=True, omit_defaults=True):
    """A batch of requests. It is stored before it is submitted, and again at each step after."""

    id: str
    keys: tuple[str, ...]
    time: float
    worst_usd: float = 0
    batches: tuple[str, ...] = ()
    """The provider's id for it; several if it has to be told from others by its results."""
    closed: bool = False
    tokens: int = 0
    """The input that is expected of all its requests."""
    queue_limit: int | None = None
    """That of the Failure, if it did not fit the queue."""


UNASKED = Failure("unasked", "not asked yet")

Outcome = Reply | Failure
