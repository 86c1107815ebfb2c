"""Anthropic's Messages API."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from ...core import EncodedPhoto, Outcome, Params, Stop, Usage, public_url
from ..backend import Call, HostedOptions, Identity, Limits, Target
from ..failures import no_answer
from ..pricing.model_facts import ANY_THINKING, ModelFacts
from .anthropic_batches import AnthropicBatches
from .batching import BatchApi
from .sdk import (
    Api,
    SdkBackend,
    SdkClient,
    api_key,
    endpoint,
    given,
    make_reply,
    split_query,
    tokens,
)

CACHE_CONTROL = {"cache_control": {"type": "ephemeral"}}
_STOPS: dict[str, Stop] = {
    "end_turn": "end",
    "stop_sequence": "end",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "pause_turn": "length",
    "refusal": "refusal",
}


class AnthropicBackend(SdkBackend):
    libraries: Sequence[str] = ("anthropic",)

    def __init__(self, target: Target) -> None:
        options = target.options_as(HostedOptions)
        self._target = target
        self._url = endpoint(target.base_url, "ANTHROPIC_BASE_URL", "https://api.anthropic.com")
        self._api = Api("/v1/messages", self._body, _read_message)
        self.facts = facts = target.facts("anthropic", options.model or target.model)
        self.identity = Identity(
            "anthropic", target.model, target.recipe(facts, "anthropic"), public_url(self._url)
        )
        # The current version of the API takes no temperature for any model.
        self.limits = Limits(
            frozenset({"reasoning_effort", "schema", "extra_body"}),
            facts.max_tokens,
            thinking=ANY_THINKING,
            billed=True,
            marks_cache=True,
        )

    def open(self) -> None:
        self._key = api_key("ANTHROPIC_API_KEY")

    def _connect(self) -> SdkClient:
        import anthropic

        timeout, (address, query) = self._target.timeout, split_query(self._url)
        client = anthropic.AsyncAnthropic(
            base_url=address, default_query=query, api_key=self._key, max_retries=0, timeout=timeout
        )
        return SdkClient(anthropic, client, timeout)

    def batches(self) -> BatchApi:
        return AnthropicBatches(self._client, self._api)

    def _body(self, call: Call) -> dict[str, Any]:
        messages, params = call.request.messages, call.request.params
        marked = call.messages(_image_block, as_lists=True, cache_mark=CACHE_CONTROL)
        schema = params.schema and {"type": "json_schema", "schema": params.schema}
        return given(
            model=self._target.model,
            system="\n".join(m.text for m in messages if m.role == "system") or None,
            messages=[m for m in marked if m["role"] != "system"],
            max_tokens=params.max_tokens,
            thinking=claude_thinking(params, self.facts),
            output_config=given(effort=params.reasoning_effort, format=schema) or None,
        )


def claude_thinking(params: Params, facts: ModelFacts) -> dict[str, Any] | None:
    """The `thinking` of a request to Claude. Newer models send a summary only if asked."""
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


def _read_message(body: dict[str, Any]) -> Outcome:
    reason, usage = body["stop_reason"], _usage(body.get("usage"))
    if reason == "schema_enforcement_failed":
        return replace(no_answer(f"The reply broke off ({reason})"), usage=usage)
    blocks = body["content"] or []
    text = "".join(block["text"] for block in blocks if block["type"] == "text")
    thoughts = (block.get("thinking") for block in blocks)
    category = (body.get("stop_details") or {}).get("category")
    native = f"{reason}: {category}" if category else str(reason).lower()
    return make_reply(text, _STOPS.get(reason, "end"), native, body, usage, thoughts)


def _usage(usage: object) -> Usage | None:
    if not usage:
        return None
    read = tokens(usage, "cache_read_input_tokens")
    written = tokens(usage, "cache_creation_input_tokens")
    return Usage(
        input=tokens(usage, "input_tokens") + read + written,
        output=tokens(usage, "output_tokens"),
        cache_read=read,
        cache_write=written,
        reasoning=tokens(usage, "output_tokens_details", "thinking_tokens"),
    )
