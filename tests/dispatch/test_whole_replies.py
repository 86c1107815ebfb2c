"""Only a whole reply is scored, and one that arrived whole is never bought again."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

import harness
from tests.support.command import evaluate, run
from tests.support.provider_replies import Http, Says, chat_body, gemini_body
from tests.support.specimens import ROOT, photo_number

ACCURACY = "known/species/accuracy"
HALF = "Order: Lepidoptera\nFamily: Nymph"


def wordy(data, needs=2000):
    """A model that is always right, and needs so many tokens for every other photo."""

    def script(asked):
        is_cut = photo_number(asked) % 2 and asked.max_tokens < needs
        return Says(HALF, "length") if is_cut else data.perfect(asked)

    return script


def caps(provider):
    return Counter(asked.max_tokens for asked in provider.asked)


@pytest.mark.parametrize(
    ("backend", "asked"),
    [
        ("gpt-4o", {1024: 12, 8192: 6}),
        ("claude-sonnet-4-6", {1024: 12, 8192: 6}),
        ("gpt-5.6-sol", {8192: 12, 32_000: 6}),
    ],
)
def test_a_reply_cut_off_by_the_default_cap_is_asked_for_again(data, provider, backend, asked):
    provider.script = wordy(data, max(asked))
    worst = evaluate(data, "--dry-run", backend=backend).json["max_cost_usd"]
    done = evaluate(data, backend=backend)
    assert done.code == 0
    assert done.value(ACCURACY) == 1
    assert done.value("paper/known/family/f1") == 1
    assert done.json["cost_usd"] <= worst
    records = harness.score(done.json["run"]).records()
    assert records["cost_usd"].sum() == pytest.approx(done.json["cost_usd"])
    assert not records["reply"].str.contains(f"{HALF}\n").any()
    again = evaluate(data, "--results", "again", backend=backend)
    assert again.json["metrics"] == done.json["metrics"]
    assert caps(provider) == asked


def test_under_the_users_own_cap_or_cut_off_twice_it_is_truncated(data, provider):
    provider.script = wordy(data, needs=10**6)
    assert evaluate(data, "--max-tokens", 1024).counts["truncated"] == 6
    assert caps(provider) == {1024: 12}
    for _ in range(2):
        done = evaluate(data)
        assert done.code == 0
        assert done.counts["truncated"] == 6
    assert caps(provider) == {1024: 12, 8192: 6}
    assert "cut off at 8,192 tokens" in done.err


def test_a_second_try_that_the_cap_has_no_room_for_leaves_the_run_incomplete(data, provider):
    provider.script = wordy(data)
    done = evaluate(data, "--max-cost", 0.09)
    assert done.code == 3
    assert done.json["counts"]["truncated"] == 0
    assert provider.billed(2.5, 10) <= 0.09
    assert evaluate(data).value(ACCURACY) == 1
    assert caps(provider) == {1024: 12, 8192: 6}


@pytest.mark.parametrize("flags", [["--max-tokens", 4000], ["--max-tokens", 16_000], []])
def test_a_whole_reply_under_another_cap_is_not_bought_again(data, provider, flags):
    provider.script = wordy(data)
    evaluate(data, "--max-tokens", 1024)
    evaluate(data, *flags)
    assert (
        evaluate(data).value(ACCURACY)
        == evaluate(data, "--max-tokens", 16_000).value(ACCURACY)
        == 1
    )
    assert len(provider.asked) == 18


def test_a_model_that_cannot_write_more_keeps_its_first_reply(data, provider):
    too_large = Http(400, {"error": {"message": "max_tokens is too large", "param": "max_tokens"}})
    provider.script = lambda asked: too_large if asked.max_tokens > 4096 else wordy(data)(asked)
    for _ in range(2):
        done = evaluate(data)
        assert done.code == 0
        assert done.counts["truncated"] == 6


@pytest.mark.server
@pytest.mark.parametrize("flags", [["--strategy", "rank-by-rank"], ["--tool", "zoom"], ["--batch"]])
def test_every_way_of_asking_gets_the_second_try(data, provider, flags):
    provider.script = wordy(data)
    for _ in range(3):
        done = evaluate(data, *flags)
        provider.batches.finish()
    assert done.code == 0
    assert done.value(ACCURACY) == 1
    assert "Not scored" not in done.err
    assert run("bundle", done.json["run"], "--anonymous", "--out", "b.zip").code == 0
    assert run("verify", "b.zip").code == 0


def test_the_first_releases_cut_off_reply_is_all_that_its_command_would_buy(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "tests/fixtures/formats/1", tmp_path, dirs_exist_ok=True)
    command = json.loads(Path("commands.json").read_text())[0]
    monkeypatch.setenv("OPENAI_BASE_URL", command["environment"]["OPENAI_BASE_URL"])
    assert run(*command["arguments"], "--dry-run", "--json").json["requests"] == 1


def ending_with(reason, text):
    return lambda asked: Http(200, chat_body(asked, Says(text, reason)))


@pytest.mark.parametrize("reason", ["network_error", "server_error", "TIMEOUT", "who_knows"])
def test_a_reply_that_broke_off_is_asked_for_again(data, provider, reason):
    def script(asked):
        return ending_with(reason, HALF)(asked) if len(provider.asked) == 1 else data.perfect(asked)

    provider.script = script
    done = evaluate(data)
    assert done.value(ACCURACY) == 1
    assert done.value("known/family/accuracy") == 1
    assert len(provider.asked) == 13


@pytest.mark.parametrize(
    ("reason", "status", "calls"),
    [
        ("model_context_window_exceeded", "truncated", 1),
        ("sensitive", "refused", 1),
        ("who_knows", "truncated", 2),
        ("network_error", "failed", 3),
    ],
)
def test_a_reply_that_never_comes_whole_is_not_scored_as_an_answer(
    data, provider, reason, status, calls
):
    broken = ending_with(reason, HALF)
    provider.script = lambda asked: data.perfect(asked) if photo_number(asked) else broken(asked)
    assert evaluate(data).counts == {"samples": 12, "answered": 11, status: 1}
    assert len(provider.asked) == 11 + calls


def test_a_readable_reply_with_an_unknown_ending_is_bought_once(data, provider):
    provider.script = lambda asked: ending_with("who_knows", data.perfect(asked))(asked)
    assert evaluate(data).value(ACCURACY) == 1
    assert len(provider.asked) == 12


@pytest.mark.parametrize(
    ("reason", "status", "calls"), [("network_error", "failed", 1), ("sensitive", "refused", 0)]
)
def test_a_stored_reply_that_was_taken_for_whole_is_read_again(
    data, provider, reason, status, calls
):
    folder = Path(evaluate(data).json["run"])
    journal = (folder / "journal.jsonl").read_text()
    (folder / "journal.jsonl").write_text(journal.replace('"stop"', f'"{reason}"', 1))
    assert harness.score(folder).counts[status] == 1
    assert evaluate(data).code == 0
    assert len(provider.asked) == 12 + calls


@pytest.mark.parametrize(
    ("backend", "advice"),
    [
        ("ollama:qwen3-vl:8b", "OLLAMA_CONTEXT_LENGTH"),
        ("vllm:Qwen/Qwen3-VL", "--max-model-len"),
        ("openai:Qwen/Qwen3-VL", "a larger one"),
    ],
)
def test_a_reply_that_filled_the_servers_context_is_not_cached(data, provider, backend, advice):
    def script(asked):
        body = chat_body(asked, Says(HALF, "length"))
        return Http(200, body | {"usage": {"prompt_tokens": 4066, "completion_tokens": 30}})

    provider.script = script
    flags = [] if backend.startswith("ollama") else ["--base-url", f"{provider.url}/vllm/v1"]
    done = evaluate(data, *flags, backend=backend)
    assert done.code == 3
    assert done.counts["failed"] == 12
    assert advice in done.err
    provider.script = data.perfect
    assert evaluate(data, *flags, backend=backend).value(ACCURACY) == 1


@pytest.mark.parametrize("backend", ["gemini-3-flash-preview"])
def test_geminis_empty_malformed_call_gets_three_tries(data, provider, backend):
    def script(asked):
        body = gemini_body(asked, Says(""))
        body["candidates"] = [
            {"content": {"role": "model"}, "finishReason": "MALFORMED_FUNCTION_CALL"}
        ]
        return data.perfect(asked) if photo_number(asked) else Http(200, body)

    provider.script = script
    assert evaluate(data, backend=backend).counts["failed"] == 1
    assert len(provider.asked) == 14


def test_a_paid_server_that_stops_short_of_the_cap_is_not_asked_on_every_repeat(data, provider):
    def script(asked):
        usage = {"prompt_tokens": 100, "completion_tokens": min(asked.max_tokens, 4096)}
        return Http(200, chat_body(asked, Says(HALF, "length")) | {"usage": usage})

    provider.script = script
    flags = ["--base-url", f"{provider.url}/vllm/v1", "--price", "1,2"]
    for _ in range(2):
        assert evaluate(data, *flags, backend="openai:Qwen/Qwen3-VL").counts["truncated"] == 12
    assert len(provider.asked) == 24


def test_the_users_own_cap_is_another_run_than_the_same_default(data, provider):
    provider.script = wordy(data)
    default, own = evaluate(data), evaluate(data, "--max-tokens", 1024)
    values = [harness.score(done.json["run"]).metrics[ACCURACY].value for done in (default, own)]
    assert values == [1, 0.5]
    assert len(provider.asked) == 18
