"""What a scripted model can do, and how each provider would put that on the wire."""

import json
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from .provider_tools import SIGNATURE


@dataclass
class Says:
    text: str | None
    stop: str = "end"
    model: str | None = None
    reasoning_tokens: int = 0
    cached_tokens: int = 0
    written_to_cache: int = 0
    thoughts: str | None = None
    delay: float = 0
    alternatives: dict | None = None
    """The probability of each first token."""
    tokens: list | None = None
    """Each token written, with its probability."""
    until: Callable[[], object] = lambda: True
    """The reply is held until this is true, and then for `delay` seconds."""
    headers: dict = field(default_factory=dict)
    breaks_off: bool = False
    """Its stream ends before the message does."""
    calls: list = ()
    """Each tool's name and its arguments."""

    def numbered_calls(self, asked):
        return [(f"call_{len(asked.results) + at}", *call) for at, call in enumerate(self.calls)]

    def output_tokens(self, asked):
        written = len(re.findall(r"\w{1,4}|[^\w ]", self.text or "")) + self.reasoning_tokens
        return asked.max_tokens if self.stop == "length" else min(written, asked.max_tokens)


@dataclass
class Http:
    status: int
    body: dict | str | bytes = "Something went wrong."
    headers: dict = field(default_factory=dict)


class Cut:
    """The connection drops."""


def _written(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def chat_body(asked, says):
    refused = says.stop == "refusal"
    finish = {"end": "stop", "refusal": "stop", "filter": "content_filter"}.get(
        says.stop, says.stop
    )
    message = {
        "role": "assistant",
        "content": None if refused else says.text,
        "refusal": says.text if refused else None,
    }
    if says.thoughts:
        is_newer = asked.provider in ("openrouter", "ollama")
        message["reasoning" if is_newer else "reasoning_content"] = says.thoughts
    if says.calls:
        finish = "tool_calls"
        message["tool_calls"] = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": _written(given)}}
            for id, name, given in says.numbered_calls(asked)
        ]
    if refused and asked.provider not in ("openai", "azure"):
        finish = "content_filter"
    read, written = asked.input_tokens, says.output_tokens(asked)
    choice = {"index": 0, "message": message, "finish_reason": finish}
    if says.alternatives and asked.body.get("logprobs"):
        top = [{"token": token, "logprob": math.log(p)} for token, p in says.alternatives.items()]
        choice["logprobs"] = {"content": [{**top[0], "top_logprobs": top}]}
    if says.tokens and asked.body.get("logprobs"):
        written_out = [
            {"token": t, "logprob": math.log(p), "top_logprobs": []} for t, p in says.tokens
        ]
        choice["logprobs"] = {"content": written_out}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": says.model or asked.model,
        "choices": [choice],
        "usage": {
            "prompt_tokens": read,
            "completion_tokens": written - says.reasoning_tokens * (asked.provider == "xai"),
            "total_tokens": read + written,
            "prompt_tokens_details": {
                "cached_tokens": says.cached_tokens,
                "cache_write_tokens": says.written_to_cache,
            },
            "completion_tokens_details": {"reasoning_tokens": says.reasoning_tokens},
        },
    }


def responses_body(asked, says):
    part = {"type": "output_text", "text": says.text or ""}
    if says.stop == "refusal":
        part = {"type": "refusal", "refusal": says.text}
    reason = {"length": "max_output_tokens", "filter": "content_filter"}.get(says.stop)
    is_summarised = says.thoughts and "summary" in asked.body.get("reasoning", {})
    summary = [{"type": "summary_text", "text": says.thoughts}] if is_summarised else []
    reasoning = {"type": "reasoning", "summary": summary}
    if "reasoning.encrypted_content" in asked.body.get("include", ()):
        reasoning["encrypted_content"] = SIGNATURE
    calls = [
        {"type": "function_call", "call_id": id, "name": name, "arguments": _written(given)}
        for id, name, given in says.numbered_calls(asked)
    ]
    thought = [] if calls and asked.model.startswith("gpt-4") else [reasoning]
    return {
        "model": says.model or asked.model,
        "status": "failed" if says.stop == "error" else "incomplete" if reason else "completed",
        "error": {"code": "server_error", "message": "Oops."} if says.stop == "error" else None,
        "incomplete_details": reason and {"reason": reason},
        "output": [*thought, *(calls or [{"type": "message", "content": [part]}])],
        "usage": {
            "input_tokens": asked.input_tokens,
            "output_tokens": says.output_tokens(asked),
            "input_tokens_details": {"cached_tokens": says.cached_tokens},
            "output_tokens_details": {"reasoning_tokens": says.reasoning_tokens},
        },
    }


def messages_body(asked, says):
    reason = {"end": "end_turn", "length": "max_tokens", "error": "schema_enforcement_failed"}
    thinking = {
        "type": "thinking",
        "thinking": says.thoughts or "Order: Wrongoptera",
        "signature": SIGNATURE,
    }
    content = (
        [thinking, {"type": "text", "text": says.text or ""}] if says.text or says.calls else []
    )
    content += [
        {"type": "tool_use", "id": id, "name": name, "input": given}
        for id, name, given in says.numbered_calls(asked)
    ]
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": says.model or asked.model,
        "content": content,
        "stop_reason": "tool_use" if says.calls else reason.get(says.stop, "refusal"),
        "usage": {
            "input_tokens": asked.input_tokens - says.cached_tokens - says.written_to_cache,
            "cache_creation_input_tokens": says.written_to_cache,
            "cache_read_input_tokens": says.cached_tokens,
            "output_tokens": says.output_tokens(asked),
            "output_tokens_details": {"thinking_tokens": says.reasoning_tokens},
        },
    }


def message_events(message):
    """The events in which Anthropic streams a message."""
    usage = message["usage"]
    opening = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    yield {"type": "message_start", "message": message | opening}
    for index, block in enumerate(message["content"]):
        kind = block["type"]
        part, blank, whole = kind, {kind: ""}, block.get(kind)
        if kind == "tool_use":
            kind, part, blank, whole = (
                "input_json",
                "partial_json",
                {"input": {}},
                json.dumps(block["input"]),
            )
        yield {"type": "content_block_start", "index": index, "content_block": block | blank}
        for piece in re.findall(r".{1,7}", whole, re.DOTALL):
            delta = {"type": f"{kind}_delta", part: piece}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    written = {name: count for name, count in usage.items() if name.startswith("output")}
    delta = {"stop_reason": message["stop_reason"]}
    yield {"type": "message_delta", "delta": delta, "usage": written | {"input_tokens": None}}
    yield {"type": "message_stop"}


def gemini_body(asked, says):
    reason = {"end": "STOP", "length": "MAX_TOKENS", "error": "MALFORMED_RESPONSE"}
    read, written = asked.input_tokens, says.output_tokens(asked)
    thoughts = [{"text": says.thoughts, "thought": True}] if says.thoughts else []
    calls = [{"functionCall": {"name": name, "args": given}} for name, given in says.calls]
    if calls:
        calls[0]["thoughtSignature"] = SIGNATURE
    content = {"role": "model", "parts": [*thoughts, *(calls or [{"text": says.text or ""}])]}
    return {
        "modelVersion": says.model or asked.model,
        "candidates": [{"content": content, "finishReason": reason.get(says.stop, "SAFETY")}],
        "usageMetadata": {
            "promptTokenCount": read,
            "cachedContentTokenCount": says.cached_tokens,
            "candidatesTokenCount": written - says.reasoning_tokens,
            "thoughtsTokenCount": says.reasoning_tokens,
            "totalTokenCount": read + written,
        },
    }
