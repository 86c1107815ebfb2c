"""Tools, calls and their results in each of the providers' formats.

A turn that called tools is sent back as the provider wrote it, so that its thinking and signatures
are whole. Only arguments that are no JSON object are replaced, since servers parse the history and
would reject every later turn. The tool's result tells the model what was wrong.
"""

import json
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import msgspec
from msgspec.structs import replace

from ...core import Message, Params, Reply, ToolCall, clean_text
from ..backend import Part

Written = Iterable[tuple[Message, Part]]
"""Each message, beside the form that it would have without tools."""
_OF_A_CHAT_TURN = (
    "tool_calls",
    "reasoning_content",
    "reasoning",
    "reasoning_details",
    "thinking_blocks",
)


def with_calls(reply: Reply, calls: Iterable[tuple[Any, Any, Any]], turn: object) -> Reply:
    """The reply with its calls, each an id, a name and arguments, if it has any and is whole."""
    made = tuple(
        ToolCall(str(id), clean_text(str(name)), clean_text(_as_json(arguments)))
        for id, name, arguments in calls
    )
    return (
        replace(reply, calls=made, carried=json.dumps(turn))
        if made and reply.stop == "end"
        else reply
    )


def _as_json(arguments: object) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _parsable(arguments: object) -> object:
    """The arguments if they are a JSON object, and else an empty one."""
    try:
        msgspec.json.decode(_as_json(arguments), type=dict)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return "{}"
    return arguments


def with_chat_calls(reply: Reply, message: dict[str, Any]) -> Reply:
    calls: list[Part] = [
        {key: value for key, value in call.items() if value is not None and key != "index"}
        | {"id": call.get("id") or f"call_{at}", "type": "function"}
        for at, call in enumerate(message.get("tool_calls") or ())
    ]
    turn = {key: message[key] for key in _OF_A_CHAT_TURN if message.get(key)} | {
        "tool_calls": calls
    }
    each = ((c["id"], c["function"]["name"], c["function"].get("arguments") or "{}") for c in calls)
    return with_calls(reply, each, turn)


def chat_tools(params: Params) -> list[Part] | None:
    tools = (
        {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        for tool in params.tools or ()
    )
    return [{"type": "function", "function": tool} for tool in tools] or None


def chat_turns(written: Written) -> Iterator[Part]:
    """A tool's message holds only text here, so its photos follow as the user's."""
    for are_results, group in groupby(written, lambda pair: pair[0].role == "tool"):
        photos: list[Part] = []
        for message, plain in group:
            if are_results:
                yield {"role": "tool", "tool_call_id": message.calls[0].id, "content": message.text}
                photos += [part for part in plain["content"] if part["type"] != "text"]
            elif message.carried:
                turn = json.loads(message.carried)
                for call in turn["tool_calls"]:
                    call["function"]["arguments"] = _parsable(call["function"].get("arguments"))
                yield plain | {"content": message.text or None} | turn
            else:
                yield plain
        if photos:
            yield {"role": "user", "content": photos}


def responses_tools(params: Params) -> list[Part] | None:
    """Not strict, which would make every argument required."""
    tools = chat_tools(params) or ()
    return [{"type": "function", **tool["function"], "strict": False} for tool in tools] or None


def responses_turns(written: Written) -> Iterator[Part]:
    for message, plain in written:
        if message.role == "tool":
            output = message.text if len(message.parts) == 1 else plain["content"]
            yield {"type": "function_call_output", "call_id": message.calls[0].id, "output": output}
        elif message.carried:
            for item in json.loads(message.carried):
                is_call = item["type"] == "function_call"
                yield item | {"arguments": _parsable(item["arguments"])} if is_call else item
        else:
            yield plain


def messages_tools(params: Params) -> list[Part] | None:
    return [
        {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
        for tool in params.tools or ()
    ] or None


def messages_turns(written: Written) -> Iterator[Part]:
    """All the results of one turn go in one message of the user's."""
    for are_results, group in groupby(written, lambda pair: pair[0].role == "tool"):
        if are_results:
            yield {"role": "user", "content": [_tool_result(*pair) for pair in group]}
            continue
        for message, plain in group:
            yield plain | {"content": _blocks(message.carried)} if message.carried else plain


def _blocks(turn: str) -> list[Part]:
    blocks: list[Part] = json.loads(turn)
    for block in blocks:
        if block["type"] == "tool_use" and not isinstance(block["input"], dict):
            block["input"] = {}
    return blocks


def _tool_result(message: Message, plain: Part) -> Part:
    """A mark for the cache goes on the result, and not on a part within it."""
    content = [{k: v for k, v in part.items() if k != "cache_control"} for part in plain["content"]]
    result: Part = {"type": "tool_result", "tool_use_id": message.calls[0].id, "content": content}
    if message.is_error:
        result["is_error"] = True
    marks = (part["cache_control"] for part in plain["content"] if "cache_control" in part)
    return result | {"cache_control": mark} if (mark := next(marks, None)) else result
