"""The Chat Completions format, which OpenAI, vLLM, litellm and many others speak."""

import json
from functools import reduce
from operator import getitem
from typing import Any

from msgspec.structs import replace

from ...core import EncodedPhoto, Outcome, Params, Stop, Usage, clean_text
from ..backend import Call, Part
from ..failures import http_failure, no_answer
from .bodies import MISSHAPEN, given, make_reply, tokens
from .tool_calls import chat_turns, with_chat_calls

_STOPS: dict[str, Stop] = {
    "length": "length",
    "max_tokens": "length",
    "model_length": "length",
    "content_filter": "refusal",
    "refusal": "refusal",
}
_ROUNDING = 0.01
"""How far above 0 a server's arithmetic may put a log-probability."""
_BROKEN_OFF = {
    "error",
    "abort",
    "insufficient_system_resource",
    "malformed_response",
    "other",
    "schema_enforcement_failed",
}


def chat_messages(
    call: Call, detail: str | None = None, cache_mark: Part | None = None
) -> list[dict[str, Any]]:
    def photo(found: EncodedPhoto) -> dict[str, Any]:
        return {"type": "image_url", "image_url": given(url=found.as_data_url(), detail=detail)}

    plain = call.messages(photo, cache_mark=cache_mark or {})
    return list(chat_turns(zip(call.request.messages, plain, strict=True)))


def read_chat(body: dict[str, Any]) -> Outcome:
    if not body.get("choices"):
        return _error_in(body)
    choice, usage = body["choices"][0], chat_usage(body.get("usage"))
    reason = str(choice.get("finish_reason") or "").lower()
    # litellm reports "stop" for several failures, and keeps the provider's own word here.
    native = (choice.get("provider_specific_fields") or {}).get("native_finish_reason") or reason
    if choice.get("error") or {reason, str(native).lower()} & _BROKEN_OFF:
        error = {"error": choice["error"]} if choice.get("error") else ""
        return no_answer(f"The reply broke off ({native})", error)
    message = (choice.get("message") if reason in _STOPS else choice["message"]) or {}
    text = message.get("content") or message.get("refusal") or ""
    thoughts = [message.get("reasoning_content") or message.get("reasoning")]
    if isinstance(text, list):
        thoughts += [part.get("thinking") for part in text]
        text = "".join(part["text"] for part in text if part.get("type") == "text")
    stop = "refusal" if message.get("refusal") else _STOPS.get(reason, "end")
    reply = with_chat_calls(make_reply(text, stop, native, body, usage, thoughts), message)
    return replace(reply, logprobs=_logprobs(choice, 0, "top_logprobs"), tokens=_logprobs(choice))


def effort_of(params: Params) -> str | None:
    """OpenAI's formats have no switch for thinking, only its effort."""
    return params.reasoning_effort or {"off": "none", "on": "medium"}.get(str(params.thinking))


def response_format(params: Params) -> dict[str, Any] | None:
    if not params.schema:
        return None
    schema = {"name": "answer", "strict": True, "schema": params.schema}
    return {"type": "json_schema", "json_schema": schema}


def logprob_fields(params: Params) -> dict[str, Any]:
    if params.logprobs:
        return {"logprobs": True, "top_logprobs": params.logprobs}
    return {"logprobs": True} if params.token_logprobs else {}


def chat_usage(usage: object) -> Usage | None:
    if not (read := tokens(usage, "prompt_tokens")):
        return None
    return Usage(
        input=read,
        # xAI counts reasoning in the total but not in the completion.
        output=max(tokens(usage, "completion_tokens"), tokens(usage, "total_tokens") - read),
        cache_read=tokens(usage, "prompt_tokens_details", "cached_tokens"),
        cache_write=tokens(usage, "prompt_tokens_details", "cache_write_tokens"),
        reasoning=tokens(usage, "completion_tokens_details", "reasoning_tokens"),
    )


def _error_in(body: dict[str, Any]) -> Outcome:
    """OpenRouter puts the status that it meant into the body of a 200."""
    error = body.get("error")
    if isinstance(error, dict) and error.get("code") in range(400, 600):
        return http_failure(error["code"], {}, json.dumps(body))
    return no_answer("The response holds no answer", body)


def _logprobs(choice: dict[str, Any], *path: int | str) -> tuple[tuple[str, float], ...] | None:
    """The tokens and log-probabilities that are listed at this path, if any are."""
    try:
        listed = reduce(getitem, path, choice["logprobs"]["content"])
        found = tuple((clean_text(t["token"]), float(t["logprob"])) for t in listed)
    except MISSHAPEN:
        return None
    if not all(logprob <= _ROUNDING for _, logprob in found):  # Nor is NaN.
        return None
    return tuple((token, max(-1e4, logprob)) for token, logprob in found) or None
