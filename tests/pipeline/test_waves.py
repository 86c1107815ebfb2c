"""Strategies, functions and local models advance in waves beside a command's other runs."""

import asyncio
import errno
import json
import os
import signal
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from msgspec.structs import replace

import harness
from harness.backends.local.function import FunctionBackend
from harness.storage import folder
from tests.support.command import run
from tests.support.field import DEER, FOX, answer
from tests.support.provider_replies import Http, Says
from tests.support.together import (
    assert_paired,
    calls_by_model,
    deer,
    fox,
    study_beside_a_function,
)
from tests.support.together import mine as mine
from tests.support.waiting import wait_until

SONNET = "claude-sonnet-4-6"


CASCADE = f"""
def cascade(photos, question, ask):
    ask(photos, question)
    return ask(photos, question, backend="{SONNET}", max_tokens=2000)
"""


@pytest.fixture
def cascade():
    Path("mine.py").write_text(CASCADE)
    return "mine.py:cascade"


@pytest.mark.parametrize("order", [1, -1])
def test_a_cascade_shares_its_second_model_with_a_plain_run(provider, cascade, order):
    entries = [f'{{name = "gpt-4o", strategy = "{cascade}"}}', f'"{SONNET}"'][::order]
    Path("study.toml").write_text(
        f'backends = [{", ".join(entries)}]\ntasks = ["own-taxa"]\nsettings.data = "mine"'
    )
    assert harness.run_study("study.toml")["status"] == "complete"
    assert calls_by_model(provider) == {"gpt-4o": 60, SONNET: 60}


def test_and_with_another_command_that_is_asking_it(provider, cascade, caplog):
    def is_waiting():
        return "Another command is asking" in caplog.text

    provider.script = lambda asked: Says(
        answer(FOX), until=lambda: asked.model != SONNET or is_waiting()
    )
    with ThreadPoolExecutor(1) as other_command:
        plain = other_command.submit(harness.evaluate, SONNET, data="mine", limit=5)
        wait_until(lambda: provider.asked)
        assert (
            harness.evaluate("gpt-4o", data="mine", limit=5, strategy=cascade).status == "complete"
        )
        assert plain.result().status == "complete"
    assert calls_by_model(provider) == {"gpt-4o": 10, SONNET: 10}


@pytest.mark.server
def test_a_cascades_second_model_is_batched_too(provider, cascade):
    for status in ("incomplete", "incomplete", "complete"):
        result = harness.evaluate("gpt-4o", data="mine", limit=5, strategy=cascade, batch=True)
        assert result.status == status
        provider.batches.finish()
    assert calls_by_model(provider) == {"gpt-4o": 10, SONNET: 10}
    assert provider.arrivals == []  # Those are the live calls.


def test_a_budget_leaves_a_strategy_paired_with_the_plain_run():
    Path("s.py").write_text(
        "def f(photos, prompt, ask):\n    return ask(photos, ask(photos, 'Hi'))"
    )
    flags = {"data": "mine", "max_tokens": 64}
    vary = {"strategy": ["single", "s.py:f"]}
    budget = harness.ablate("gpt-4o", None, vary, dry_run=True, **flags)["cost_usd"] / 2
    found = harness.ablate("gpt-4o", None, vary, max_cost=budget, **flags)
    assert budget / 2 < found["cost_usd"] <= budget
    assert_paired(found["runs"], loose=4)


def test_a_function_and_a_hosted_model_advance_in_waves_over_the_same_photos(provider, crowd):
    specimens, calls = crowd(160), []

    def model(photos, prompt):
        calls.append(len(provider.asked))
        return answer(FOX)

    harness.evaluate(["gpt-4o", model], specimens.task, data=specimens.root)
    assert Counter(calls) == {4: 4, 8: 4, 16: 8, 32: 16, 64: 32, 96: 32, 144: 48, 160: 16}


def test_consent_counts_the_waves_of_a_strategy_that_are_still_to_come(provider, crowd):
    def dear(photos, question, ask):
        return ask(photos, ask(photos, question), backend="gpt-4.1", price=(1500, 0))

    specimens, quoted = crowd(160), []
    results = harness.evaluate(
        ["gpt-4o", "gpt-4o-mini"],
        specimens.task,
        data=specimens.root,
        strategy=dear,
        confirm=lambda usd: bool(quoted.append(usd)),
    )
    assert len(quoted) == 1
    assert "needs your consent" in results[0].stopped
    assert "gpt-4.1" not in calls_by_model(provider)


@pytest.mark.server
def test_an_expired_batch_is_not_bought_live_in_a_later_wave(provider):
    harness.evaluate("gpt-4o", data="mine", batch=True)
    provider.batches.finish(expire_after=0)
    harness.evaluate(["gpt-4o", fox], data="mine")
    assert provider.arrivals == []


@pytest.mark.server
def test_a_batch_is_collected_whole_beside_a_function(provider):
    harness.evaluate("gpt-4o", data="mine", batch=True)
    provider.batches.finish()
    journal = harness.evaluate(["gpt-4o", fox], data="mine")[0].run / "journal.jsonl"
    lines = [json.loads(line) for line in journal.read_text().splitlines()]
    assert sum(bool(line.get("reply") and line["request"]) for line in lines) == 60


@pytest.mark.server
def test_a_running_batch_is_reserved_before_the_first_wave(provider):
    flags = {"data": "mine", "max_tokens": 64, "limit": 3, "batch": True}
    reserved = harness.estimate("gpt-4o", **flags).max_cost_usd
    harness.evaluate("gpt-4o", **flags)
    file = study_beside_a_function('"gpt-4o"', '"gpt-4.1"', settings="max_tokens = 64")
    assert harness.run_study(file, max_cost=1.01 * reserved)["cost_usd"] == 0
    assert provider.arrivals == []


def test_rejections_in_a_later_wave_do_not_pass_for_a_wrong_setup(provider):
    flagged = Http(400, {"error": {"message": "Invalid prompt: flagged by the usage policy."}})
    provider.script = lambda asked: flagged if 32 < len(provider.asked) <= 40 else answer(FOX)
    result = harness.evaluate(["gpt-4o", fox], data="mine", concurrency=1)[0]
    assert result.stopped is None
    assert len(provider.asked) == 60


def test_a_strategys_later_warnings_and_a_full_disk_reach_its_result(provider, monkeypatch):
    def later(photos, question, ask):
        return ask(photos, ask(photos, question), backend="gpt-4.1")

    result = harness.evaluate("gpt-4o", data="mine", limit=1, strategy=later)
    assert any("gpt-4.1 is due to be retired" in warning for warning in result.warnings)
    write, asked_before = folder.write_samples, len(provider.asked)

    def full_once_paid(*arguments):
        if len(provider.asked) > asked_before:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(*arguments)

    monkeypatch.setattr(folder, "write_samples", full_once_paid)
    assert harness.evaluate("gpt-4o", data="mine", limit=2, strategy=later).status == "complete"


@pytest.fixture
def loads(monkeypatch):
    """Make each function pass for a local model, and list the times that one is loaded."""
    loaded, init = [], FunctionBackend.__init__

    def in_process(backend, target):
        init(backend, target)
        backend.limits = replace(backend.limits, in_process=True)

    monkeypatch.setattr(FunctionBackend, "__init__", in_process)
    monkeypatch.setattr(FunctionBackend, "open", lambda backend: loaded.append(backend))
    return loaded


def test_a_local_model_is_loaded_once_for_every_photo_size(loads):
    def sized(photos, prompt):
        return answer(FOX if max(photos[0].size) == 16 else DEER)

    runs = harness.ablate(sized, None, {"resolution": [16, 24]}, data="mine")["runs"]
    assert len(loads) == 1
    named = [set(harness.score(run).records()["species_answer"]) for run in runs]
    assert named == [{FOX[-1]}, {DEER[-1]}]


def test_two_local_models_of_a_strategy_are_not_swapped_at_every_wave(loads, crowd):
    def both(photos, question, ask):
        return ask(photos, ask(photos, question), backend=deer)

    specimens = crowd(120)
    harness.ablate(fox, specimens.task, {"max_turns": [5, 6]}, data=specimens.root, strategy=both)
    assert len(loads) == 4  # The first wave shows that there are two.


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_while_a_model_unloads_stops_the_command(loads, monkeypatch):
    async def close(backend):
        if len(loads) == 1:
            os.kill(os.getpid(), signal.SIGINT)
            await asyncio.sleep(0.5)

    monkeypatch.setattr(FunctionBackend, "close", close)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(harness.Interrupted):
            harness.evaluate([fox, deer], data="mine", limit=1)
    finally:
        signal.signal(signal.SIGINT, usual)
    assert len(loads) == 1


def test_a_function_can_be_a_level_of_strategy():
    def twice(photos, question, ask):
        return ask(photos, ask(photos, question))

    found = harness.ablate("gpt-4o", None, {"strategy": ["single", twice]}, data="mine", limit=2)
    assert found["effects"]["strategy=twice"]["usage/turns"]["value"] == 1


def test_a_stopped_strategy_says_that_its_scores_are_biased_and_where_it_stopped(cascade):
    flags = ["--strategy", cascade, "--max-cost", 0.06]
    done = run("eval", "--backend", "gpt-4o", "--data", "mine", *flags, "--json")
    assert done.code == 3
    assert "biased until the run is complete" in done.err
    assert f"Asking {done.counts['answered']}/60, spent $0.0" in done.err
