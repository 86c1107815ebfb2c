"""Without --concurrency, the calls in flight rise, and that costs nothing else."""

import _thread
import heapq
import signal
import time
from collections import Counter

import pytest

import harness
from harness.backends.hosted.openai import OpenAIBackend
from harness.dispatch import call_scheduler, sender
from harness.images.library import PhotoLibrary
from tests.support.command import evaluate
from tests.support.provider_replies import Http, Says

OTHER = "--backend=gpt-4.1"


def answered_by(provider):
    return Counter(asked.body["model"] for asked, _ in provider.answered)


@pytest.mark.parametrize("flags", [[], ["--max-cost", 1000]])
def test_the_calls_in_flight_rise(crowd, provider, flags):
    data = crowd(120)
    provider.script = lambda asked: Says(data.perfect(asked), delay=0.3)
    assert evaluate(data, *flags).counts["answered"] == len(provider.asked) == 120
    assert provider.most_in_flight > 32


def test_large_photos_stop_the_rise(crowd, provider, monkeypatch):
    data = crowd(80)
    photo_bytes = (data.root / data.names[0]).stat().st_size
    monkeypatch.setattr(call_scheduler, "_PHOTO_BYTES_IN_FLIGHT", 20 * photo_bytes)
    provider.script = lambda asked: Says(data.perfect(asked), delay=0.3)
    assert evaluate(data).code == 0
    assert provider.most_in_flight <= 21


def test_a_budget_holds_while_two_models_rise_at_different_speeds(crowd, provider):
    data, delays = crowd(120), {"gpt-4o": 0.1, "gpt-4.1": 0}
    provider.script = lambda asked: Says(data.perfect(asked), delay=delays[asked.body["model"]])
    assert evaluate(data, OTHER, "--price", "1000,0", "--max-cost", 50).code == 3
    assert 40 < provider.billed(1000, 0) <= 50
    assert abs(answered_by(provider)["gpt-4o"] - answered_by(provider)["gpt-4.1"]) <= 4


@pytest.mark.parametrize("status", [401, 404])
def test_a_bad_key_or_model_is_found_before_a_flood(crowd, provider, status):
    data = crowd(200)
    provider.script = lambda asked: Http(status, "No.")
    assert evaluate(data, OTHER).code == 3
    assert len(provider.asked) <= 4


def test_a_server_with_four_slots_gets_no_flood_and_nothing_twice(crowd, provider):
    data, free_at = crowd(80), [0.0] * 4

    def script(asked):
        done_at = max(heapq.heappop(free_at), time.monotonic()) + 0.1
        heapq.heappush(free_at, done_at)
        return Says(data.perfect(asked), delay=done_at - time.monotonic())

    provider.script = script
    done = evaluate(data, backend="ollama:qwen3-vl:8b")
    assert done.code == 0, done.err
    assert done.counts["answered"] == len(provider.asked) == 80
    assert 4 <= provider.most_in_flight <= 40


@pytest.mark.parametrize("flags", [[], ["--concurrency", 8], ["--max-cost", 1000]])
def test_a_slow_model_holds_back_no_other_and_shares_its_photos(
    crowd, provider, monkeypatch, flags
):
    data, prepared, prepare = crowd(120), [], PhotoLibrary.prepare
    monkeypatch.setattr(
        PhotoLibrary, "prepare", lambda *given: prepared.append(1) or prepare(*given)
    )
    quick = []

    def script(asked):
        if asked.body["model"] == "gpt-4o":
            return Says(data.perfect(asked), until=lambda: len(quick) == 120)
        quick.append(asked)
        return data.perfect(asked)

    provider.script = script
    assert evaluate(data, OTHER, *flags).code == 0
    assert answered_by(provider) == {"gpt-4o": 120, "gpt-4.1": 120}
    assert len(prepared) == 120


def test_concurrency_is_a_ceiling_for_each_provider(crowd, provider):
    data = crowd(24)
    provider.script = lambda asked: Says(data.perfect(asked), delay=0.1)
    assert evaluate(data, OTHER, "--concurrency", 6).code == 0
    assert provider.most_in_flight == 6


def test_an_error_in_one_run_leaves_its_slot_to_the_others(data, provider, monkeypatch):
    send, errors = OpenAIBackend.send, [RuntimeError("A fault in the backend.")]

    async def faulty(backend, calls):
        if errors:
            raise errors.pop()
        return await send(backend, calls)

    monkeypatch.setattr(OpenAIBackend, "send", faulty)
    with pytest.raises(RuntimeError, match="A fault"):
        harness.ablate("gpt-4o", data.task, {"draws": [1, 2]}, data=data.root, concurrency=1)
    assert len(provider.answered) >= 12


def test_a_cheap_model_does_not_go_on_alone_once_the_budget_stops_another(crowd, provider):
    data = crowd(120)
    assert evaluate(data, "--backend=gpt-4.1-mini", "--max-cost", 0.05).code == 3
    answers = answered_by(provider)
    assert 0 < answers["gpt-4o"] <= answers["gpt-4.1-mini"] <= answers["gpt-4o"] + 4


def test_ctrl_c_waits_while_replies_keep_coming(data, provider, monkeypatch):
    """The last reply comes long after the grace, but soon after the reply before it."""
    monkeypatch.setattr(sender, "_GRACE", 0.5)
    # A shell makes its background jobs ignore Ctrl-C.
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def script(asked):
        if len(provider.asked) == 12:
            _thread.interrupt_main()
        return Says(data.perfect(asked), delay=0.1 * len(provider.asked))

    provider.script = script
    done = evaluate(data)
    assert done.counts["answered"] == 12
    assert "Waiting for paid replies" in done.err
