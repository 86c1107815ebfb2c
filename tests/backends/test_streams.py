"""Streamed replies: whole, broken off, and from servers that send no other kind."""

import asyncio
import json
from pathlib import Path

import pytest
from aiohttp import web

from tests.support.command import evaluate
from tests.support.loopback import serving
from tests.support.provider import KEY
from tests.support.provider_replies import message_events
from tests.support.specimens import KNOWN, Specimens, lines

pytestmark = pytest.mark.server

ACCURACY = "known/species/accuracy"
RIGHT = lines(KNOWN[0])
ERROR = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}


def claude_events(text=RIGHT):
    content, usage = [{"type": "text", "text": text}], {"input_tokens": 9, "output_tokens": 9}
    return list(message_events({"content": content, "stop_reason": "end_turn", "usage": usage}))


def chat_events(text=RIGHT):
    def chunk(delta, reason=None):
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return {"id": "1", "object": "chat.completion.chunk", "model": "m", "choices": [choice]}

    pieces = [chunk({"content": text[at : at + 7]}) for at in range(0, len(text), 7)]
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    thought = chunk({"role": "assistant", "reasoning_content": "Order: Diptera"})
    return [
        thought,
        *pieces,
        chunk({}, "stop"),
        chunk({}) | {"choices": [], "usage": usage},
        "[DONE]",
    ]


def response_events():
    output = [{"type": "message", "content": [{"type": "output_text", "text": RIGHT}]}]
    usage = {"input_tokens": 100, "output_tokens": 10}
    response = {"status": "completed", "output": output, "usage": usage}
    return [{"type": "response.created"}, {"type": "response.completed", "response": response}]


ROUTES = {
    "claude": (claude_events, "claude-sonnet-4-6", ["--max-tokens", 30_000]),
    "chat": (chat_events, "openai:qwen3-vl-thinking", []),
}


@pytest.fixture
def ask(tmp_path):
    """Ask about one photo. Each call gets the next of `streams`, and the last is repeated."""
    data = Specimens(tmp_path / "data", KNOWN[:1], [], 1)

    def ask(streams, backend, flags, then="end"):
        calls = []

        async def handle(request):
            if not (await request.json()).get("stream"):
                problem = "This model only support stream mode, please enable the stream parameter."
                return web.json_response({"error": {"message": problem}}, status=400)
            calls.append(request)
            response = web.StreamResponse(headers={"content-type": "text/event-stream"})
            await response.prepare(request)
            for event in streams[min(len(calls), len(streams)) - 1]:
                written = event if isinstance(event, str) else json.dumps(event)
                await response.write(f"data: {written}\n\n".encode())
            await asyncio.sleep({"end": 0, "cut": 0.1, "silence": 900}[then])
            if then == "cut":
                request.transport.abort()
            return response

        with serving([web.post("/{path:.*}", handle)]) as url:
            return evaluate(data, "--base-url", url, *flags, backend=backend), len(calls)

    return ask


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("then", ["end", "cut", "silence"])
def test_a_whole_stream_is_kept_whatever_follows(ask, route, then):
    events, backend, flags = ROUTES[route]
    done, calls = ask([events()], backend, flags, then)
    assert done.value(ACCURACY) == 1
    assert calls == 1


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("fault", [ERROR, '{"type": "content_block_del'])
def test_a_stream_with_an_error_or_an_unreadable_event_is_tried_again(ask, route, fault):
    events, backend, flags = ROUTES[route]
    broken = events()
    broken[-6] = fault
    done, calls = ask([broken, events()], backend, flags)
    assert done.value(ACCURACY) == 1
    assert calls == 2


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("then", ["end", "cut", pytest.param("silence", marks=pytest.mark.slow)])
def test_a_stream_that_stops_in_mid_text_gets_three_tries(ask, route, then):
    events, backend, flags = ROUTES[route]
    timeout = ["--timeout", 2] if then == "silence" else []
    done, calls = ask([events()[:6]], backend, [*flags, *timeout], then)
    assert done.code == 3
    assert done.counts["failed"] == 1
    assert calls == 3


@pytest.mark.parametrize(
    ("backend", "events", "flags"),
    [
        ("openai:qwen3-vl-thinking", chat_events, []),
        ("vllm:qwen3-vl-thinking", chat_events, []),
        ("litellm:openai/qwen3-vl-thinking", chat_events, []),
        ("openai:qwen3-vl-thinking", response_events, ["--option", "api=responses"]),
    ],
)
def test_a_server_that_only_streams_is_streamed_from(ask, backend, events, flags):
    done, calls = ask([events()], backend, [*flags, "--price", "1000,10000"])
    assert done.value(ACCURACY) == 1
    assert calls == 1
    assert done.json["cost_usd"] == pytest.approx(0.2)


@pytest.mark.parametrize("backend", ["litellm:openai/qwen3-vl-thinking"])
def test_litellms_stream_that_ends_early_is_no_answer(ask, backend):
    done, calls = ask([chat_events()[:6]], backend, [])
    assert done.counts["failed"] == 1
    assert calls == 3


@pytest.mark.parametrize("route", ROUTES)
def test_a_key_that_a_stream_quotes_in_pieces_is_masked(ask, route):
    events, backend, flags = ROUTES[route]
    done, _ = ask([events(f"{RIGHT}\nYour key is {KEY}")], backend, flags)
    assert done.value(ACCURACY) == 1
    stored = [file for folder in ("results", "cache") for file in Path(folder).rglob("*.*")]
    assert [file for file in stored if file.is_file() and KEY.encode() in file.read_bytes()] == []


@pytest.mark.parametrize(
    "events",
    [
        [*chat_events()[:-1], ERROR],
        [*chat_events()[:-1], "DONE"],
        [*chat_events()[:-3], *chat_events()[-2:]],
    ],
)
def test_a_chat_stream_that_has_its_usage_is_whole_however_it_is_closed(ask, events):
    done, calls = ask([events], "openai:qwen3-vl-thinking", [])
    assert done.value(ACCURACY) == 1
    assert calls == 1
