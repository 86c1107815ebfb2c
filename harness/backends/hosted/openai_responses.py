"""OpenAI's Responses format, for the models that have no Chat Completions."""

from typing import Any

from msgspec.structs import replace

from ...core import EncodedPhoto, Outcome, Params, Stop, Usage
from ..backend import Call, Part
from ..failures import no_answer
from .sdk import make_reply, tokens


def response_input(call: Call, detail: str, cache_mark: Part | None = None) -> list[dict[str, Any]]:
    def photo(found: EncodedPhoto) -> dict[str, Any]:
        return {"type": "input_image", "image_url": found.as_data_url(), "detail": detail}

    return call.messages(photo, "input_text", cache_mark=cache_mark or {})


def text_format(params: Params) -> dict[str, Any] | None:
    if not params.schema:
        return None
    return {
        "format": {"type": "json_schema", "name": "answer", "strict": True, "schema": params.schema}
    }


def read_response(body: dict[str, Any]) -> Outcome:
    status, usage = body.get("status"), _usage(body.get("usage"))
    if status not in ("completed", "incomplete"):
        failure = replace(no_answer(f"The response's status is {status}", body), usage=usage)
        code = str((body.get("error") or {}).get("code"))
        about_the_sample = any(word in code for word in ("policy", "image", "prompt"))
        return replace(failure, kind="rejected") if about_the_sample else failure
    parts, thoughts = [], []
    for item in body["output"]:
        if item["type"] == "reasoning" or item.get("phase") == "commentary":
            aside = [*(item.get("summary") or ()), *(item.get("content") or ())]
            thoughts += [part.get("text") for part in aside]
        elif item["type"] == "message":
            parts += item["content"]
    reason = (body.get("incomplete_details") or {}).get("reason")
    stop: Stop = "end" if status == "completed" else "length"
    if reason == "content_filter" or any(part["type"] == "refusal" for part in parts):
        stop = "refusal"
    text = "".join(part.get("text") or part.get("refusal") or "" for part in parts)
    return make_reply(text, stop, reason or status, body, usage, thoughts)


def _usage(usage: object) -> Usage | None:
    if not tokens(usage, "input_tokens"):
        return None
    return Usage(
        input=tokens(usage, "input_tokens"),
        output=tokens(usage, "output_tokens"),
        cache_read=tokens(usage, "input_tokens_details", "cached_tokens"),
        cache_write=tokens(usage, "input_tokens_details", "cache_write_tokens"),
        reasoning=tokens(usage, "output_tokens_details", "reasoning_tokens"),
    )
