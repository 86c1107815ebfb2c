"""The Chat Completions format, which OpenAI, vLLM, litellm and many others speak."""

import json
from collections import defaultdict
from collections.abc import Callable
from functools import reduce
from operator import getitem
from typing import Any

from msgspec.structs import replace

from ...core import EncodedPhoto, Outcome, Params, Usage, clean_text, ending_of, stop_of
from ..backend import Call, Part
from ..failures import http_failure, no_answer
from ..pricing.model_facts import ModelFacts
from .bodies import MALFORMED_ERRORS, Api, StreamFormat, make_reply, token_count, without_none
from .streams import DONE
from .tool_calls import chat_turns, with_chat_calls

_ROUNDING = 0.01
"""How far above 0 a server's arithmetic may put a log-probability."""


def chat_messages(
    call: Call, detail: str | None = None, cache_mark: Part | None = None
) -> list[dict[str, Any]]:
    def photo(found: EncodedPhoto) -> dict[str, Any]:
        return {
            "type": "image_url",
            "image_url": without_none(url=found.as_data_url(), detail=detail),
        }

    plain = call.messages(photo, cache_mark=cache_mark or {})
    return list(chat_turns(zip(call.request.messages, plain, strict=True)))


def read_chat(body: dict[str, Any]) -> Outcome:
    """Read a Chat Completions response into a Reply, or a Failure if it holds no answer."""
    if not body.get("choices"):
        return _error_in(body)
    choice, usage = body["choices"][0], chat_usage(body.get("usage"))
    reason = str(choice.get("finish_reason") or "").lower()
    # litellm reports "stop" for several failures, and keeps the provider's own word here.
    native = (choice.get("provider_specific_fields") or {}).get("native_finish_reason") or reason
    stop = stop_of(reason)
    if stop == "end":
        stop = stop_of(str(native))
    if choice.get("error") or "broken off" in (ending_of(reason), ending_of(str(native))):
        error = {"error": choice["error"]} if choice.get("error") else ""
        return no_answer(f"The reply broke off ({native})", error)
    # A refused or truncated choice may lack a message, but a finished one must have it.
    message = (choice["message"] if stop == "end" else choice.get("message")) or {}
    text = message.get("content") or message.get("refusal") or ""
    thoughts = [message.get("reasoning_content") or message.get("reasoning")]
    if isinstance(text, list):
        thoughts += [part.get("thinking") for part in text]
        text = "".join(part["text"] for part in text if part.get("type") == "text")
    stop = "refusal" if message.get("refusal") else stop
    reply = with_chat_calls(make_reply(text, stop, native, body, usage, thoughts), message)
    return replace(reply, logprobs=_logprobs(choice, 0, "top_logprobs"), tokens=_logprobs(choice))


def _assemble(chunks: list[dict[str, Any]]) -> dict[str, Any] | None:
    """Build the response from a stream's chunks. Returns None if the stream ended early."""
    body: dict[str, Any] = {}
    finish_reason = None
    pieces: defaultdict[str, list[str]] = defaultdict(list)
    calls: dict[int, dict[str, Any]] = {}
    logprobs: list[object] = []
    for chunk in chunks:
        body |= without_none(model=chunk.get("model"), usage=chunk.get("usage"))
        for choice in chunk.get("choices") or ():
            delta = choice.get("delta") or {}
            finish_reason = choice.get("finish_reason") or finish_reason
            logprobs += (choice.get("logprobs") or {}).get("content") or ()
            for field in ("content", "refusal", "reasoning_content", "reasoning"):
                pieces[field].append(delta.get(field) or "")
            for part in delta.get("tool_calls") or ():
                _add_to_call(calls, part)
    is_done = chunks and chunks[-1].get("type") == DONE and body.get("usage")
    if not (finish_reason or is_done):
        return None
    message = {field: "".join(texts) for field, texts in pieces.items()}
    assembled = {
        "message": message | {"tool_calls": list(calls.values())},
        "finish_reason": finish_reason,
        "logprobs": {"content": logprobs},
    }
    return body | {"choices": [assembled]}


def _add_to_call(calls: dict[int, dict[str, Any]], part: dict[str, Any]) -> None:
    """Add a streamed fragment to the tool call that it belongs to."""
    call = calls.setdefault(part.get("index") or 0, {"function": {"name": "", "arguments": ""}})
    call["id"] = call.get("id") or part.get("id")
    function = part.get("function") or {}
    call["function"]["name"] = function.get("name") or call["function"]["name"]
    call["function"]["arguments"] += function.get("arguments") or ""


CHAT_STREAM = StreamFormat(
    {"stream": True, "stream_options": {"include_usage": True}}, _assemble, (DONE,)
)


def chat_api(body: Callable[[Call], dict[str, Any]], **others: Any) -> Api:
    """The Chat Completions endpoint, for a route that writes its requests with `body`."""
    api = Api(
        "/chat/completions",
        body,
        read_chat,
        chat_usage,
        stream=CHAT_STREAM,
        optional_fields=("store", "service_tier", "stream_options"),
    )
    return replace(api, **others)


def effort_of(params: Params) -> str | None:
    """The reasoning effort to send. OpenAI's formats switch thinking on and off by the effort."""
    return params.reasoning_effort or {"off": "none", "on": "medium"}.get(str(params.thinking))


def response_format(params: Params) -> dict[str, Any] | None:
    if not params.schema:
        return None
    schema = {"name": "answer", "strict": True, "schema": params.schema}
    return {"type": "json_schema", "json_schema": schema}


def logprob_fields(params: Params, facts: ModelFacts) -> dict[str, Any]:
    if params.logprobs:
        return {"logprobs": True, "top_logprobs": min(params.logprobs, facts.max_logprobs)}
    return {"logprobs": True} if params.token_logprobs else {}


def chat_usage(usage: object) -> Usage | None:
    if not (input_tokens := token_count(usage, "prompt_tokens")):
        return None
    return Usage(
        input=input_tokens,
        # xAI counts reasoning in the total but not in the completion.
        output=max(
            token_count(usage, "completion_tokens"),
            token_count(usage, "total_tokens") - input_tokens,
        ),
        cache_read=token_count(usage, "prompt_tokens_details", "cached_tokens"),
        cache_write=token_count(usage, "prompt_tokens_details", "cache_write_tokens"),
        reasoning=token_count(usage, "completion_tokens_details", "reasoning_tokens"),
    )


def _error_in(body: dict[str, Any]) -> Outcome:
    """The Failure for a response with no choices.

    OpenRouter sends errors with status 200, and puts the real status in the body.
    """
    error = body.get("error")
    if isinstance(error, dict) and error.get("code") in range(400, 600):
        return http_failure(error["code"], {}, json.dumps(body))
    return no_answer("The response holds no answer", body)


def _logprobs(choice: dict[str, Any], *path: int | str) -> tuple[tuple[str, float], ...] | None:
    """The tokens and log-probabilities that are listed at this path, if any are."""
    try:
        listed = reduce(getitem, path, choice["logprobs"]["content"])
        found = tuple((clean_text(t["token"]), float(t["logprob"])) for t in listed)
    except MALFORMED_ERRORS:
        return None
    if not all(logprob <= _ROUNDING for _, logprob in found):  # NaN fails this test too.
        return None
    return tuple((token, max(-1e4, logprob)) for token, logprob in found) or None
