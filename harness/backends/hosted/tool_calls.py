"""Tool definitions, calls and results in each API's format.

The prefix of a function names the API: `chat_` is Chat Completions, `responses_` is OpenAI's
Responses and `messages_` is Anthropic's Messages.

A turn that called tools is sent back as the provider wrote it, so that its thinking and signatures
stay intact. Only arguments that are not a JSON object are replaced, since servers parse the history
and would reject every later turn. The tool's result tells the model what was wrong.
"""

import json
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import msgspec
from msgspec.structs import replace

from ...core import Message, Params, Reply, ToolCall, clean_text
from ..backend import Part

MessagePairs = Iterable[tuple[Message, Part]]
"""Each Message, paired with the JSON that it would have in a request without tools."""
_CHAT_TURN_FIELDS = (
    "tool_calls",
    "reasoning_content",
    "reasoning",
    "reasoning_details",
    "thinking_blocks",
)


def with_calls(reply: Reply, calls: Iterable[tuple[Any, Any, Any]], turn: object) -> Reply:
    """Attach tool calls, each an id, a name and arguments, and the provider's JSON of the turn.

    A reply that was cut off or refused keeps no calls.
    """
    tool_calls = tuple(
        ToolCall(str(id), clean_text(str(name)), clean_text(_as_json(arguments)))
        for id, name, arguments in calls
    )
    if not tool_calls or reply.stop != "end":
        return reply
    return replace(reply, calls=tool_calls, provider_turn=json.dumps(turn))


def _as_json(arguments: object) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _parsable(arguments: object) -> object:
    """The arguments if they are a JSON object, or else an empty object."""
    try:
        msgspec.json.decode(_as_json(arguments), type=dict)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return "{}"
    return arguments


def with_chat_calls(reply: Reply, message: dict[str, Any]) -> Reply:
    """Attach the tool calls of a Chat Completions message to its reply."""
    calls: list[Part] = [
        {key: value for key, value in call.items() if value is not None and key != "index"}
        | {"id": call.get("id") or f"call_{at}", "type": "function"}
        for at, call in enumerate(message.get("tool_calls") or ())
    ]
    turn = {key: message[key] for key in _CHAT_TURN_FIELDS if message.get(key)}
    turn["tool_calls"] = calls
    each = ((c["id"], c["function"]["name"], c["function"].get("arguments") or "{}") for c in calls)
    return with_calls(reply, each, turn)


def chat_tools(params: Params) -> list[Part] | None:
    tools = (
        {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        for tool in params.tools or ()
    )
    return [{"type": "function", "function": tool} for tool in tools] or None


def chat_turns(pairs: MessagePairs) -> Iterator[Part]:
    """The messages to send.

    A tool message holds only text, so its photos follow in a user message.
    """
    for are_results, group in groupby(pairs, lambda pair: pair[0].role == "tool"):
        photos: list[Part] = []
        for message, plain in group:
            if are_results:
                yield {"role": "tool", "tool_call_id": message.calls[0].id, "content": message.text}
                photos += [part for part in plain["content"] if part["type"] != "text"]
            elif message.provider_turn:
                turn = json.loads(message.provider_turn)
                for call in turn["tool_calls"]:
                    call["function"]["arguments"] = _parsable(call["function"].get("arguments"))
                yield plain | {"content": message.text or None} | turn
            else:
                yield plain
        if photos:
            yield {"role": "user", "content": photos}


def responses_tools(params: Params) -> list[Part] | None:
    """The tool definitions. Strict mode is off, since it would make every argument required."""
    tools = chat_tools(params) or ()
    return [{"type": "function", **tool["function"], "strict": False} for tool in tools] or None


def responses_turns(pairs: MessagePairs) -> Iterator[Part]:
    for message, plain in pairs:
        if message.role == "tool":
            output = message.text if len(message.parts) == 1 else plain["content"]
            yield {"type": "function_call_output", "call_id": message.calls[0].id, "output": output}
        elif message.provider_turn:
            for item in json.loads(message.provider_turn):
                is_call = item["type"] == "function_call"
                yield item | {"arguments": _parsable(item["arguments"])} if is_call else item
        else:
            yield plain


def messages_tools(params: Params) -> list[Part] | None:
    return [
        {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
        for tool in params.tools or ()
    ] or None


def messages_turns(pairs: MessagePairs) -> Iterator[Part]:
    """The messages to send. All the tool results of one turn go in one user message."""
    for are_results, group in groupby(pairs, lambda pair: pair[0].role == "tool"):
        if are_results:
            yield {"role": "user", "content": [_tool_result(*pair) for pair in group]}
            continue
        for message, plain in group:
            yield (
                plain | {"content": _blocks(message.provider_turn)}
                if message.provider_turn
                else plain
            )


def _blocks(turn: str) -> list[Part]:
    blocks: list[Part] = json.loads(turn)
    for block in blocks:
        if block["type"] == "tool_use" and not isinstance(block["input"], dict):
            block["input"] = {}
    return blocks


def _tool_result(message: Message, plain: Part) -> Part:
    """A tool_result block. A cache breakpoint must be on the block, not on a part inside it."""
    content = [{k: v for k, v in part.items() if k != "cache_control"} for part in plain["content"]]
    result: Part = {"type": "tool_result", "tool_use_id": message.calls[0].id, "content": content}
    if message.is_error:
        result["is_error"] = True
    marks = (part["cache_control"] for part in plain["content"] if "cache_control" in part)
    if mark := next(marks, None):
        result["cache_control"] = mark
    return result
