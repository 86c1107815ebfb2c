"""OpenAI's Responses format, for the models that have no Chat Completions."""

from typing import Any
from urllib.parse import quote

from msgspec.structs import replace

from ...core import EncodedPhoto, Outcome, Params, Stop, Usage, ending_of
from ..backend import Call, Part
from ..failures import no_answer
from .bodies import StreamFormat, make_reply, token_count
from .tool_calls import responses_turns, with_calls


def response_input(call: Call, detail: str, cache_mark: Part | None = None) -> list[dict[str, Any]]:
    def photo(found: EncodedPhoto) -> dict[str, Any]:
        return {"type": "input_image", "image_url": found.as_data_url(), "detail": detail}

    plain = call.messages(photo, "input_text", cache_mark=cache_mark or {})
    return list(responses_turns(zip(call.request.messages, plain, strict=True)))


def text_format(params: Params) -> dict[str, Any] | None:
    if not params.schema:
        return None
    return {
        "format": {"type": "json_schema", "name": "answer", "strict": True, "schema": params.schema}
    }


def poll_path(body: dict[str, Any]) -> str | None:
    """The path to poll, if the response is still being written in the background."""
    if body.get("status") in ("queued", "in_progress") and body.get("id"):
        return f"/responses/{quote(str(body['id']), safe='')}"
    return None


_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


def _assemble(events: list[dict[str, Any]]) -> dict[str, Any] | None:
    """The response that the last event holds, or None if the stream ended early."""
    is_complete = events and events[-1].get("type") in _LAST_EVENTS
    return events[-1].get("response") if is_complete else None


RESPONSES_STREAM = StreamFormat({"stream": True}, _assemble, _LAST_EVENTS)


def read_response(body: dict[str, Any]) -> Outcome:
    """Read a response into a Reply, or a Failure if it holds no answer."""
    status, usage = body.get("status"), response_usage(body.get("usage"))
    if status not in ("completed", "incomplete") and (status or not body.get("output")):
        failure = no_answer(f"The response's status is {status}", body)
        code = str((body.get("error") or {}).get("code"))
        about_the_sample = any(word in code for word in ("policy", "image", "prompt"))
        return replace(failure, kind="rejected") if about_the_sample else failure
    parts, thoughts = [], []
    for item in body["output"]:
        if item["type"] == "reasoning" or item.get("phase") == "commentary":
            reasoning = [*(item.get("summary") or ()), *(item.get("content") or ())]
            thoughts += [part.get("text") for part in reasoning]
        elif item["type"] == "message":
            parts += item["content"]
    reason = (body.get("incomplete_details") or {}).get("reason")
    if ending_of(reason) == "broken off":
        return no_answer(f"The reply broke off ({reason})")
    stop: Stop = "length" if status == "incomplete" else "end"
    if ending_of(reason) == "refused" or any(part["type"] == "refusal" for part in parts):
        stop = "refusal"
    text = "".join(part.get("text") or part.get("refusal") or "" for part in parts)
    calls = (item for item in body["output"] if item["type"] == "function_call")
    reply = make_reply(text, stop, reason or status, body, usage, thoughts)
    return with_calls(
        reply, ((c["call_id"], c["name"], c["arguments"]) for c in calls), body["output"]
    )


def response_usage(usage: object) -> Usage | None:
    if not token_count(usage, "input_tokens"):
        return None
    return Usage(
        input=token_count(usage, "input_tokens"),
        output=token_count(usage, "output_tokens"),
        cache_read=token_count(usage, "input_tokens_details", "cached_tokens"),
        cache_write=token_count(usage, "input_tokens_details", "cache_write_tokens"),
        reasoning=token_count(usage, "output_tokens_details", "reasoning_tokens"),
    )
