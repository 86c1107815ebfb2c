"""Let the model call tools before each of a dialogue's replies."""

from collections.abc import Generator, Mapping, Sequence

from msgspec.structs import replace

from ..core import (
    OUT_OF_TURNS,
    Answer,
    Dialogue,
    Field,
    Inputs,
    Message,
    Params,
    PhotoRef,
    Reply,
    Request,
    ToolCall,
    Turns,
)
from ..parsing.tool_calls import with_calls_tagged
from ..tools.tool import bad_call
from ..tools.zoom import ZOOM, zoomed

_MAX_CALLS_PER_TURN = 10


def using_tools(
    dialogue: Dialogue, versions: Mapping[str, str], max_turns: int, fields: Sequence[str]
) -> Dialogue:
    """Wrap a dialogue so that the model may call tools, for up to `max_turns` replies a request.

    `versions` maps each tool's name to its version. A tool's result is obtained by yielding a
    Request, so that it is stored and replayed like a model's reply.
    """

    def with_tools(inputs: Inputs) -> Turns:
        turns = dialogue(inputs)
        try:
            requests = next(turns)
            while True:
                replies = []
                for request in requests:
                    reply = yield from _until_answered(request, versions, max_turns)
                    if reply.calls:
                        return Answer(dict.fromkeys(fields, Field("truncated")), OUT_OF_TURNS)
                    replies.append(reply)
                requests = turns.send(replies)
        except StopIteration as finished:
            answer: Answer = finished.value
            return answer

    return with_tools


def _until_answered(
    request: Request, versions: Mapping[str, str], max_turns: int
) -> Generator[list[Request], list[Reply], Reply]:
    """Run the model's tool calls until it answers, and return its last reply.

    That reply still has calls if the turns ran out.
    """
    shown = [m for m in request.messages if any(isinstance(p, PhotoRef) for p in m.parts)]
    photos = [part for part in shown[-1].parts if isinstance(part, PhotoRef)] if shown else []
    [reply] = yield [request]
    if not reply.calls:  # The model needs no tool, or the server did not parse its call.
        return replace(reply, text=with_calls_tagged(reply.text, versions))
    for _ in range(max_turns - 1):
        if not reply.calls:
            break
        text_parts = (reply.text,) if reply.text else ()
        added = [Message("assistant", text_parts, reply.calls, reply.provider_turn)]
        for number, call in enumerate(reply.calls):
            if number >= _MAX_CALLS_PER_TURN:
                result = _tool_message(
                    call, bad_call(f"Make at most {_MAX_CALLS_PER_TURN} calls at once.")
                )
            else:
                result = yield from _result_of(call, versions, photos)
            added.append(result)
        request = replace(request, messages=(*request.messages, *added))
        [reply] = yield [request]
    return reply


def _result_of(
    call: ToolCall, versions: Mapping[str, str], photos: Sequence[PhotoRef]
) -> Generator[list[Request], list[Reply], Message]:
    """The tool message that answers one call."""
    if call.name not in versions:
        return _tool_message(
            call, bad_call(f"There is no tool {call.name}. Use {', '.join(versions)}.")
        )
    if call.name == ZOOM.name:
        if isinstance(crop := zoomed(photos, call.arguments), str):
            return _tool_message(call, bad_call(crop))
        return Message("tool", ("The crop follows.", crop), (call,))
    arguments = (Message("user", (call.arguments,)),)
    [result] = yield [Request(arguments, Params(0), to=f"{call.name}@{versions[call.name]}")]
    return _tool_message(call, result)


def _tool_message(call: ToolCall, result: Reply) -> Message:
    return Message("tool", (result.text,), (call,), is_error=bool(result.native_stop))
