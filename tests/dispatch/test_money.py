"""Estimates, caps, consent and prices."""

import os
import random
import time
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import pytest

import harness
from harness.backends.backend import Identity
from harness.backends.pricing import prices
from harness.backends.pricing.model_facts import ModelFacts
from harness.core import ImageRecipe, Usage
from harness.images.library import PhotoLibrary
from tests.support.command import eval_arguments, evaluate, finish, fork, run
from tests.support.provider_replies import Cut, Says
from tests.support.specimens import KNOWN, Specimens, photo_bytes, photo_number

DEAR = ["--price", "20000,0"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "backend",
    [
        "gpt-4o",
        "gpt-4o-mini",
        "gpt-5.6-sol",
        "claude-sonnet-4-6",
        "claude-opus-4-8",
        "gemini-3-flash-preview",
    ],
)
@pytest.mark.parametrize("size", [(64, 48), (700, 500), (2400, 3000)])
def test_the_expected_cost_is_within_a_quarter_of_the_bill(tmp_path, provider, backend, size):
    data = Specimens(tmp_path / "data", KNOWN[:1], [], size=size)
    provider.script = data.perfect
    expected = evaluate(data, "--dry-run", backend=backend).json
    assert not provider.arrivals
    spent = evaluate(data, backend=backend).json["cost_usd"]
    assert expected["cost_usd"] == pytest.approx(spent, rel=0.25)
    billed = sum(asked.input_tokens for asked in provider.asked)
    assert expected["input_tokens"] == pytest.approx(billed, rel=0.15)
    assert spent < expected["max_cost_usd"]


def test_a_dry_run_needs_no_key_writes_nothing_and_counts_cache_hits(data, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delenv("OPENAI_API_KEY")
        assert evaluate(data, "--dry-run").json["requests"] == 12
    assert [path.name for path in Path().iterdir()] == ["data"]
    evaluate(data, "--limit", 2)
    (data.root / "Known/1/extra.jpg").write_bytes(b"junk")
    shown = run(*eval_arguments(data, "--dry-run"))
    assert shown.code == 0
    for line in (
        "Cache hits: 4",
        "Requests: 8",
        "13 (1 with",
        "Expected cost: $0.0",
        "case cost: $0.7",
    ):
        assert line in " ".join(shown.out.split())
    assert len(run("runs", "--json").json["runs"]) == 1


def test_a_pilot_teaches_the_estimate_how_much_a_model_reasons(data, provider):
    provider.script = lambda asked: Says(data.perfect(asked), reasoning_tokens=2000)
    assert "may reason" in evaluate(data, "--dry-run", backend="gpt-5.6-sol").err
    evaluate(data, "--limit", 2, backend="gpt-5.6-sol")
    expected = harness.estimate("gpt-5.6-sol", "terraincognita", data=data.root).cost_usd
    assert expected == pytest.approx(
        evaluate(data, backend="gpt-5.6-sol").json["cost_usd"], rel=0.05
    )


@pytest.mark.slow
@pytest.mark.parametrize("cap", [0, 0.02, 0.2])
@pytest.mark.parametrize("stop", ["end", "length"])
def test_the_cap_is_never_passed_and_the_same_command_carries_on(crowd, provider, cap, stop):
    data = crowd(200)
    provider.script = lambda asked: Says(data.perfect(asked), stop, delay=0.01)
    flags = ["--max-cost", cap, "--concurrency", 64, "--max-tokens", 1024]
    first = evaluate(data, *flags)
    assert first.code == 3
    assert first.json["cost_usd"] == pytest.approx(provider.billed(2.5, 10))
    assert cap - 0.013 < first.json["cost_usd"] <= cap
    assert "--max-cost" in first.json["stopped"]
    asked = len(provider.asked)
    assert evaluate(data, *flags).json["counts"]["cached"] == asked


def test_calls_that_may_have_been_billed_unheard_count_against_the_cap(crowd, provider):
    data, rng = crowd(200), random.Random(0)
    provider.script = lambda asked: Cut if rng.random() < 0.5 else Says("x", "length")
    evaluate(data, "--max-cost", 0.3)
    assert sum(2.5 * asked.input_tokens + 10 * 1024 for asked in provider.asked) / 1e6 <= 0.3


def test_a_dear_run_needs_consent_or_a_cap(data, provider):
    evaluate(data, *DEAR).assert_refused("$25", "--max-cost")
    with pytest.raises(harness.InputError, match="consent"):
        harness.evaluate("gpt-4o", "terraincognita", data=data.root, price=(20_000, 0))
    assert not provider.arrivals
    assert evaluate(data, *DEAR, "--max-cost", 500).code == 0
    assert evaluate(data, *DEAR).json["cost_usd"] == 0


@pytest.mark.server
@pytest.mark.slow
@pytest.mark.parametrize(("typed", "code", "asked"), [(b"y\n", 0, 12), (b"\n", 2, 0)])
def test_consent_is_asked_for_at_a_terminal(data, provider, typed, code, asked):
    keyboard, terminal = pytest.importorskip("pty").openpty()
    os.write(keyboard, typed)
    done = finish(fork(*eval_arguments(data, *DEAR, "--json"), stdin=terminal))
    os.close(keyboard), os.close(terminal)
    assert "Go on?" in done.err
    assert done.code == code
    assert len(provider.asked) == asked


def test_an_unknown_price_is_never_zero_and_can_be_given(data, provider):
    def ask(*flags):
        return evaluate(data, *flags, backend="claude-sonnet-9")

    estimate = ask("--dry-run").json
    assert estimate["cost_usd"] is estimate["max_cost_usd"] is None
    ask("--max-cost", 5).assert_refused("--max-cost", "--price")
    ask("--price", "3").assert_refused("--price", "per million tokens")
    assert ask("--price", "3,15", "--period", "a").json["cost_usd"] == pytest.approx(
        provider.billed(3, 15)
    )
    assert ask().json["cost_usd"] is ask().json["cost_usd"] is None
    assert "Spent: unknown" in run(*eval_arguments(data, backend="claude-sonnet-9")).out


@pytest.mark.parametrize(
    ("backend", "flags", "read", "written", "cached"),
    [
        ("gpt-4o", [], 2.5, 10, 1.25),
        ("gpt-5.5-pro", ["--price", "7,11,2"], 7, 11, 2),
        ("claude-sonnet-4-6", [], 3, 15, 0.3),
        ("gemini-3-flash-preview", [], 0.5, 3, 0.05),
        ("grok-4", [], 3, 15, 0.75),
    ],
)
def test_reasoning_and_cached_tokens_are_priced(
    data, provider, backend, flags, read, written, cached
):
    provider.script = lambda asked: Says("Unknown", reasoning_tokens=300, cached_tokens=50)
    spent = evaluate(data, *flags, backend=backend).json["cost_usd"]
    assert spent == pytest.approx(provider.billed(read, written) - 12 * 50 * (read - cached) / 1e6)


@pytest.mark.slow
def test_originals_are_sent_on_request_and_estimated_at_the_size_the_model_sees(crowd, provider):
    data = crowd(4, size=(2400, 1800))
    shrunk = evaluate(data, "--dry-run").json
    assert evaluate(data, "--dry-run", "--originals").json["input_tokens"] == shrunk["input_tokens"]
    evaluate(data, "--originals")
    assert {a.photos[0] for a in provider.asked} == {photo_bytes(n, (2400, 1800)) for n in range(4)}
    assert evaluate(data).json["counts"]["cached"] == 0


def test_low_detail_is_estimated_at_its_flat_rate(crowd):
    data = crowd(4, size=(1024, 768))
    high, low = (
        evaluate(data, "--dry-run", "--option", f"detail={d}").json for d in ("high", "low")
    )
    assert high["input_tokens"] - low["input_tokens"] == 4 * (765 - 85)


def test_a_run_that_the_cap_cuts_short_is_spread_over_the_table(crowd, provider):
    data = crowd(40)
    flags = ["--perturb", "flip", "--price", "1000,0", "--concurrency", 1]
    plain_usd = evaluate(data, *flags[2:], "--dry-run").json["cost_usd"]
    stopped = evaluate(data, *flags, "--max-cost", plain_usd / 2)
    answered = harness.score(stopped.json["run"]).records().query("status == 'answered'")
    assert 10 < len(answered) < 30
    assert answered["variant"].isna().all()
    species = {photo_number(asked) // 4 for asked in provider.asked}
    assert max(species) - min(species) > len(species)
    assert evaluate(data, *flags, "--max-cost", 4 * plain_usd).code == 0
    assert len(provider.asked) == 3 * 40  # Each photo plain, flipped and repeated.


def test_a_cap_buys_the_same_photos_however_long_each_takes_to_encode(crowd, provider, monkeypatch):
    data, prepare, delays = crowd(40), PhotoLibrary.prepare, iter([0.2])
    flags = ["--price", "1000,0", "--max-cost", 4]
    evaluate(data, *flags, "--period", "quick")
    bought = set(map(photo_number, provider.asked))
    assert 5 < len(bought) < 20
    provider.asked.clear()

    def first_is_slow(*arguments):
        time.sleep(next(delays, 0))
        return prepare(*arguments)

    monkeypatch.setattr(PhotoLibrary, "prepare", first_is_slow)
    evaluate(data, *flags, "--period", "slow")
    assert set(map(photo_number, provider.asked)) == bought


def test_a_cap_too_small_for_one_call_must_be_raised(data, provider):
    assert "Raise --max-cost" in evaluate(data, "--max-cost", 0.001).err
    assert not provider.asked
    used_up = evaluate(data, "--max-cost", 0.005, "--max-tokens", 100)
    assert 0 < used_up.counts["answered"] < 12
    assert "Raise --max-cost" not in used_up.err


def test_a_list_price_is_the_one_at_the_time_of_the_call(monkeypatch):
    """OpenAI cut o3's price for a million input tokens from $10 to $2 on 2025-06-10."""
    price = prices.list_price(Identity("openai", "o3", ImageRecipe()), ModelFacts())
    for day, usd in ((9, 10), (11, 2)):
        now = datetime(2025, 6, day, tzinfo=UTC)
        monkeypatch.setattr(prices, "time", SimpleNamespace(time=now.timestamp))
        assert price(Usage(input=1_000_000)) == usd
