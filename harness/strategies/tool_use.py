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

_MOST_CALLS_A_TURN = 10


def using_tools(
    dialogue: Dialogue, versions: Mapping[str, str], max_turns: int, fields: Sequence[str]
) -> Dialogue:
    """The dialogue, in which each request may take up to `max_turns` replies of the model's.

    `versions` has each tool by name. A tool's result is asked for as a reply is, and so is stored.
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
    """The model's last reply, which still has calls if the turns ran out."""
    shown = [m for m in request.messages if any(isinstance(p, PhotoRef) for p in m.parts)]
    photos = [part for part in shown[-1].parts if isinstance(part, PhotoRef)] if shown else []
    [reply] = yield [request]
    if not reply.calls:  # Either it needs no tool, or the server did not parse its call.
        return replace(reply, text=with_calls_tagged(reply.text, versions))
    for _ in range(max_turns - 1):
        if not reply.calls:
            break
        said = (reply.text,) if reply.text else ()
        added = [Message("assistant", said, reply.calls, reply.carried)]
        for number, call in enumerate(reply.calls):
            if number >= _MOST_CALLS_A_TURN:
                result = _told(call, bad_call(f"Make at most {_MOST_CALLS_A_TURN} calls at once."))
            else:
                result = yield from _result_of(call, versions, photos)
            added.append(result)
        request = replace(request, messages=(*request.messages, *added))
        [reply] = yield [request]
    return reply


def _result_of(
    call: ToolCall, versions: Mapping[str, str], photos: Sequence[PhotoRef]
) -> Generator[list[Request], list[Reply], Message]:
    if call.name not in versions:
        return _told(call, bad_call(f"There is no tool {call.name}. Use {', '.join(versions)}."))
    if call.name == ZOOM.name:
        if isinstance(crop := zoomed(photos, call.arguments), str):
            return _told(call, bad_call(crop))
        return Message("tool", ("The crop follows.", crop), (call,))
    arguments = (Message("user", (call.arguments,)),)
    [result] = yield [Request(arguments, Params(0), to=f"{call.name}@{versions[call.name]}")]
    return _told(call, result)


def _told(call: ToolCall, result: Reply) -> Message:
    return Message("tool", (result.text,), (call,), is_error=bool(result.native_stop))
