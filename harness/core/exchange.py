"""The requests that go to a model, and the replies and failures that come back.

Requests are hashed into cache keys with their defaults left out. A new field therefore needs a
default that means "as before", and no default may change.
"""

from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import astuple

from .images import PhotoRef

Stop = Literal["end", "length", "refusal"]
FailureKind = Literal["transient", "rejected", "fatal", "unasked"]
TOOL_FAILED = "tool failed"
"""The `native_stop` of a tool's result if the tool raised an exception, which may be transient."""


class ToolSpec(Struct, frozen=True):
    """A tool's definition, as it is sent to a model."""

    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON schema."""


class ToolCall(Struct, frozen=True):
    """A model's request to call a tool."""

    id: str
    name: str
    arguments: str
    """The arguments as the model wrote them. They should be JSON, but may not be."""


class Message(Struct, frozen=True, omit_defaults=True):
    """One turn of a conversation: a role, and its texts and photos in order."""

    role: Literal["system", "user", "assistant", "tool"]
    parts: tuple[str | PhotoRef, ...]
    calls: tuple[ToolCall, ...] = ()
    """The tool calls that an assistant message makes, or the one that a tool message answers."""
    provider_turn: str | None = field(default=None, name="carried")
    """The assistant's turn in the provider's own JSON, sent back unchanged."""
    is_error: bool = False

    @property
    def text(self) -> str:
        return "\n".join(part for part in self.parts if isinstance(part, str))


class Params(Struct, frozen=True, omit_defaults=True):
    """The decoding parameters of a request. Those that are None are not sent."""

    max_tokens: int
    temperature: float | None = None
    reasoning_effort: str | None = None
    pattern: str | None = None
    """A regular expression that constrains decoding."""
    logprobs: int | None = None
    """How many alternatives to return for the first token."""
    vector: bool | None = None
    """True to ask for an embedding instead of text."""
    token_logprobs: bool | None = None
    """True to ask for the log-probability of every generated token."""
    thinking: str | int | None = None
    """Whether the model may think first: "off", "on", or a budget of tokens."""
    schema: dict[str, Any] | None = None
    """A JSON schema that the provider makes the reply follow."""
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
    """The number of this repeat of the request. Each repeat has its own cache key."""
    again: bool = False
    """True if this request is a retry, because the first reply held no answer."""
    to: str | None = None
    """The recipient, if it is not the model: a tool as NAME@VERSION, or a user's own strategy."""

    @property
    def tool_text(self) -> str:
        """The input besides the messages' text: the tool definitions, and the calls made so far."""
        if not self.params.tools:
            return ""
        earlier = (m.provider_turn or repr(m.calls) for m in self.messages if m.calls)
        return "".join([repr(self.params.tools), *earlier])

    @property
    def images(self) -> list[PhotoRef]:
        return [p for message in self.messages for p in message.parts if isinstance(p, PhotoRef)]

    def is_second_try(self, retry_max_tokens: int | None) -> bool:
        """Whether this request retries a truncated reply, with the run's higher token limit."""
        return self.params.max_tokens == retry_max_tokens


class Usage(Struct, frozen=True, omit_defaults=True, gc=False):
    """The tokens billed. `input` includes cached tokens, and `output` includes reasoning tokens."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0


def total_usage(usages: Iterable[Usage | None]) -> Usage | None:
    """The sum of the usages that are known, or None if none is."""
    known = [astuple(usage) for usage in usages if usage]
    return Usage(*map(sum, zip(*known, strict=True))) if known else None


class StatedRateLimit(Struct, frozen=True):
    """One of a provider's per-minute rate limits, and how much of it remained at a call."""

    unit: str
    """One of "requests", "tokens", "input-tokens" and "output-tokens"."""
    limit: float
    remaining: float


class Reply(Struct, frozen=True, omit_defaults=True, gc=False):
    """What a model sent back, and what that cost."""

    text: str
    stop: Stop = "end"
    native_stop: str | None = None
    """The stop reason in the provider's own words."""
    model: str | None = None
    """The model version that the provider says it served."""
    usage: Usage | None = None
    cost_usd: float | None = None
    """What the reply cost when it was bought; None where the price is unknown. A backend sets it
    only if the provider states its charge."""
    time: float | None = None
    """When the reply arrived, in seconds since the epoch."""
    logprobs: tuple[tuple[str, float], ...] | None = None
    """The likeliest first tokens, with their log-probabilities."""
    vector: bytes | None = None
    """An embedding, as little-endian float32."""
    tokens: tuple[tuple[str, float], ...] | None = None
    """Every generated token, with its log-probability."""
    thoughts: str | None = None
    """The model's thinking, or a summary of it. Thinking written between tags is also in `text`."""
    latency_s: float | None = None
    """How long the call took, or None if the reply came from a batch."""
    rate_limits: tuple[StatedRateLimit, ...] = field(default=(), name="allowances")
    """The rate limits that the provider stated with this reply. They are not stored."""
    calls: tuple[ToolCall, ...] = ()
    provider_turn: str | None = field(default=None, name="carried")
    """If the reply calls tools: the assistant's turn in the provider's own JSON.

    It includes thinking and signatures, and the provider needs it back unchanged.
    """
    steps: tuple[str, ...] | None = None
    """If this is the result of a user's strategy: the cache keys of the strategy's requests."""
    decided: str | None = None
    """If this is the result of combining runs: the combined Answer, as JSON."""

    @property
    def is_shareable(self) -> bool:
        """Whether other runs may reuse this reply, so that it belongs in the cache."""
        return self.steps is None and self.native_stop != TOOL_FAILED


class Failure(Struct, frozen=True, omit_defaults=True):
    """A request that got no reply. A failure is never cached and never treated as an answer.

    A transient failure is retried, a rejected one fails its sample, and a fatal one stops the run.
    """

    kind: FailureKind
    message: str
    retry_after: float | None = None
    throttled: bool = False
    usage: Usage | None = None
    """Tokens that were billed although nothing usable came back."""
    maybe_billed: bool = False
    """True if the provider may have finished and billed the request, though no response arrived."""
    blocked: bool = False
    """True if the provider's content policy blocked this request."""
    cause: Literal["rate limit", "timeout", "no answer"] | None = None
    """The cause, if known. "no answer" means a response that held nothing readable."""
    queue_limit: int | None = None
    """The provider's queue limit in tokens, if a batch exceeded it; 0 if it was not stated."""
    rate_limits: tuple[StatedRateLimit, ...] = field(default=(), name="allowances")
    cost_usd: float | None = None
    """The charge, if the provider states one."""
    status: int | None = None
    """The HTTP status of an error."""

    @property
    def is_bad_request(self) -> bool:
        return self.status in (400, 422)

    def or_refusal(self) -> "Reply | Failure":
        """Give this failure, or a refusal if the content policy blocked the request.

        A refusal is a reply, and so is cached and scored.
        """
        if not self.blocked:
            return self
        usage = self.usage or Usage()
        return Reply("", "refusal", self.message, usage=usage, cost_usd=self.cost_usd)


class Ticket(Struct, frozen=True, omit_defaults=True):
    """The stored state of a batch, which is saved before submission and after each step."""

    id: str
    keys: tuple[str, ...]
    time: float
    worst_usd: float = 0
    batches: tuple[str, ...] = ()
    """The provider's id for the batch, or several candidates until results show which it is."""
    closed: bool = False
    tokens: int = 0
    """The estimated input tokens of all the batch's requests."""
    queue_limit: int | None = None
    """The provider's queue limit, if the batch was rejected for exceeding it."""


UNASKED = Failure("unasked", "not asked yet")

Outcome = Reply | Failure
