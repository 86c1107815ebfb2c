"""Anthropic's Messages API."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from ...core import EncodedPhoto, Outcome, Params, Usage, ending_of, public_url, stop_of
from ..backend import Call, HostedOptions, Identity, Limits, Target
from ..failures import no_answer
from ..pricing.model_facts import ANY_THINKING, ModelFacts, Retirement
from .access import api_key, endpoint
from .anthropic_batches import AnthropicBatches
from .batching import BatchApi
from .bodies import Api, StreamFormat, json_or_text, make_reply, merged, token_count, without_none
from .model_list import retirement_in_list
from .sdk import SdkBackend, SdkClient
from .tool_calls import messages_tools, messages_turns, with_calls

CACHE_CONTROL = {"cache_control": {"type": "ephemeral"}}
_MAX_UNSTREAMED_TOKENS = 21_333
"""Above this token limit the SDK requires streaming, as a call may take over ten minutes."""


class AnthropicBackend(SdkBackend):
    libraries: Sequence[str] = ("anthropic",)

    def __init__(self, target: Target) -> None:
        options = target.options_as(HostedOptions)
        self._target = target
        self._url = endpoint(target.base_url, "ANTHROPIC_BASE_URL", "https://api.anthropic.com")
        self._api = Api("/v1/messages", self._body, _read_message, _usage, _stream_fields, _STREAM)
        self.facts = facts = target.facts("anthropic", options.model or target.model)
        self.identity = Identity(
            "anthropic", target.model, target.recipe(facts, "anthropic"), public_url(self._url)
        )
        # The current version of the API takes no temperature for any model.
        self.limits = Limits(
            frozenset({"reasoning_effort", "schema", "extra_body", "tools"}),
            facts.max_tokens,
            thinking=ANY_THINKING,
            adapts=True,
            billed=True,
            uses_cache_breakpoints=True,
            may_ignore_max_tokens=bool(target.base_urls),
        )

    def open(self) -> None:
        self._key = api_key("ANTHROPIC_API_KEY")

    def _connect(self) -> SdkClient:
        import anthropic

        make = anthropic.AsyncAnthropic
        return SdkClient(anthropic, make, self._url, self._target, api_key=self._key)

    def batches(self) -> BatchApi:
        return AnthropicBatches(self._client, self._api)

    async def listed_retirement(self) -> Retirement | None:
        every_model = {"limit": 1000, "lifecycle": ["active", "deprecated", "retired"]}
        return await retirement_in_list(self._client, "/v1/models", self._target.model, every_model)

    def _body(self, call: Call) -> dict[str, Any]:
        messages, params = call.request.messages, call.request.params
        marked = call.messages(_image_block, as_lists=True, cache_mark=CACHE_CONTROL)
        turns = messages_turns(zip(messages, marked, strict=True))
        schema = params.schema and {"type": "json_schema", "schema": params.schema}
        return without_none(
            model=self._target.model,
            system="\n".join(m.text for m in messages if m.role == "system") or None,
            messages=[m for m in turns if m["role"] != "system"],
            tools=messages_tools(params),
            max_tokens=params.max_tokens,
            thinking=claude_thinking(params, self.facts),
            output_config=without_none(effort=params.reasoning_effort, format=schema) or None,
        )


def claude_thinking(params: Params, facts: ModelFacts) -> dict[str, Any] | None:
    """The `thinking` field of a request. Newer models summarise their thoughts only if asked."""
    if params.thinking is None:
        return None
    if params.thinking == "off":
        return {"type": "disabled"}
    if params.thinking == "on" and facts.adaptive:
        return {"type": "adaptive", "display": "summarized"}
    return {"type": "enabled", "budget_tokens": params.thinking_budget}


def _image_block(photo: EncodedPhoto) -> dict[str, Any]:
    source = {"type": "base64", "media_type": photo.media_type, "data": photo.as_base64()}
    return {"type": "image", "source": source}


def _stream_fields(call: Call) -> dict[str, Any]:
    return {"stream": True} if call.request.params.max_tokens > _MAX_UNSTREAMED_TOKENS else {}


def _assemble(events: list[dict[str, Any]]) -> dict[str, Any] | None:
    """Build the message from a stream's events. Returns None if the stream ended early."""
    message: dict[str, Any] = {}
    blocks: dict[int, dict[str, Any]] = {}
    pieces: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
    for event in events:
        kind, delta = event.get("type"), event.get("delta") or {}
        if kind == "message_start":
            message = event["message"]
        elif kind == "content_block_start":
            blocks[event["index"]] = event["content_block"]
        elif kind == "content_block_delta":
            for field in delta.keys() & {"text", "thinking", "signature", "partial_json"}:
                pieces[event["index"], field].append(delta[field])
        elif kind == "message_delta":
            message = merged(message, delta | {"usage": without_none(**event.get("usage") or {})})
    has_stop_event = events and events[-1].get("type") == "message_stop"
    if not (message.get("stop_reason") or has_stop_event):
        return None
    for (index, field), texts in pieces.items():
        blocks[index][field] = (blocks[index].get(field) or "") + "".join(texts)
    for block in blocks.values():
        if arguments := block.pop("partial_json", None):
            block["input"] = json_or_text(arguments.encode())
    return message | {"content": list(blocks.values())}


_STREAM = StreamFormat({"stream": True}, _assemble, ("message_stop",))


def _read_message(body: dict[str, Any]) -> Outcome:
    reason, usage = body.get("stop_reason") or "", _usage(body.get("usage"))
    if ending_of(reason) == "broken off":
        return no_answer(f"The reply broke off ({reason})")
    blocks = body["content"] or []
    text = "".join(block["text"] for block in blocks if block["type"] == "text")
    if not (text or reason):
        return no_answer("The response holds no answer", body)
    thoughts = (block.get("thinking") for block in blocks)
    category = (body.get("stop_details") or {}).get("category")
    native = f"{reason}: {category}" if category else str(reason).lower()
    calls = ((b["id"], b["name"], b["input"]) for b in blocks if b["type"] == "tool_use")
    reply = make_reply(text, stop_of(reason), native, body, usage, thoughts)
    # The API may return an empty text block, but rejects one in a request.
    return with_calls(reply, calls, [block for block in blocks if block.get("text") != ""])


def _usage(usage: object) -> Usage | None:
    if not usage:
        return None
    read = token_count(usage, "cache_read_input_tokens")
    written = token_count(usage, "cache_creation_input_tokens")
    return Usage(
        input=token_count(usage, "input_tokens") + read + written,
        output=token_count(usage, "output_tokens"),
        cache_read=read,
        cache_write=written,
        reasoning=token_count(usage, "output_tokens_details", "thinking_tokens"),
    )
