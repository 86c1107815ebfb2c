"""Rate limits are kept to, and waiting for one fails nothing."""

import json
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness.core import stated_rate_limits
from harness.dispatch import rate_limiter
from tests.support.command import eval_arguments, evaluate, run
from tests.support.provider_replies import Http, Says
from tests.support.rate_limit import TokenBucket

CLAUDE = "claude-sonnet-4-6"


def limited_by(bucket, data, charge):
    def script(asked):
        refusal = bucket.take(charge(asked))
        return refusal or Says(data.perfect(asked), headers=bucket.headers(), delay=0.05)

    return script


def with_cap(asked):
    return asked.input_tokens + asked.max_tokens


@pytest.mark.slow
@pytest.mark.parametrize(
    ("backend", "headers", "per_minute", "charge"),
    [
        ("gpt-4o", "openai", 1_200_000, with_cap),
        ("gpt-4o", "openai", 300_000, lambda asked: asked.input_tokens),
        ("gpt-4o", None, 900_000, with_cap),
        (CLAUDE, "anthropic", 150_000, lambda asked: asked.input_tokens),
        ("grok-4", "openai", 6_000_000, with_cap),
    ],
)
def test_a_true_bucket_fails_nothing_and_is_seldom_run_into(
    crowd, provider, backend, headers, per_minute, charge
):
    data, bucket = crowd(76), TokenBucket(per_minute, per_minute / 100, headers=headers)
    provider.script = limited_by(bucket, data, charge)
    done = evaluate(data, "--retries", 0, "--concurrency", 8, backend=backend)
    assert done.code == 0
    assert len(provider.answered) == 76
    # Without headers the pace rests on timing, so only perf.rate_limits holds it to the target.
    assert bucket.refusals < (76 / 5 if headers else 76)
    assert done.json["possible_cost_usd"] == 0


@pytest.mark.slow
def test_an_ablations_cells_keep_one_pace(crowd, provider):
    data, bucket = crowd(20), TokenBucket(1_200_000, 12_000, headers="openai")
    provider.script = limited_by(bucket, data, with_cap)
    flags = ["--vary", "format", "--vary", "explain", "--retries", 0]
    assert run("ablate", *eval_arguments(data, *flags)[1:]).code == 0
    assert len(provider.answered) == 80
    assert bucket.refusals < 80 / 5


@pytest.mark.parametrize("flag", ["--rpm", "--tpm"])
def test_a_stated_limit_spreads_the_calls(data, provider, flag):
    provider.script = lambda asked: Says(data.perfect(asked), "length")
    estimate = evaluate(data, "--dry-run", "--max-tokens", 100).json
    a_call = 1 if flag == "--rpm" else estimate["input_tokens"] // 12 + 100
    assert evaluate(data, flag, 600 * a_call, "--max-tokens", 100).code == 0
    [journal] = Path("results").glob("*/journal.jsonl")
    replies = [json.loads(line)["reply"] for line in journal.read_text().splitlines()]
    left = [reply["time"] - reply["latency_s"] for reply in replies]
    assert max(left) - min(left) > 0.9


def test_a_429_holds_back_every_call_and_uses_no_retry(data, provider):
    refusal = Http(429, "Slow down.", {"retry-after": "0.3"})
    provider.script = lambda asked: refusal if len(provider.asked) < 4 else data.perfect(asked)
    assert evaluate(data, "--retries", 0, "--concurrency", 1).code == 0
    times = [time for time, _ in provider.arrivals]
    assert all(later - earlier >= 0.3 for earlier, later in pairwise(times[:4]))


def test_a_limit_that_never_lifts_stops_the_run(data, provider, monkeypatch):
    monkeypatch.setattr(rate_limiter, "_FIRST_PAUSE", 0.0001)
    provider.script = lambda asked: Http(429, "Slow down.")
    done = evaluate(data)
    assert done.code == 3
    assert done.json["failures"] == {}
    assert "does not lift. HTTP 429: Slow down" in done.json["stopped"]


def test_a_request_larger_than_the_whole_limit_is_not_waited_for(data, provider):
    message = "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 31000."
    provider.script = lambda asked: Http(429, {"error": {"message": message}})
    done = evaluate(data)
    assert len(provider.asked) == 12
    assert done.json["stopped"] is None
    assert "Lower --max-tokens" in done.json["failures"][data.names[0]]


def test_the_estimate_says_how_long_the_run_takes_at_its_limit(data, provider):
    estimate = evaluate(data, "--dry-run").json
    tokens = estimate["input_tokens"] + estimate["output_tokens"]
    assert estimate["minutes"] is None
    assert evaluate(data, "--dry-run", "--rpm", 4).json["minutes"] == 3
    assert evaluate(data, "--dry-run", "--rpm", 4, "--tpm", 100).json["minutes"] == tokens / 100
    assert "about 3.0 minutes" in run(*eval_arguments(data, "--dry-run", "--rpm", 4)).out
    ablation = harness.ablate(
        "gpt-4o", data.task, {"draws": [1, 2]}, data=data.root, rpm=4, dry_run=True
    )
    assert ablation["minutes"] == ablation["requests"] / 4


def test_a_pilot_teaches_the_estimate_the_limit_and_nothing_of_it_is_stored(data, provider):
    headers = {"x-ratelimit-limit-requests": "500", "x-ratelimit-remaining-requests": "499"}
    provider.script = lambda asked: Says(data.perfect(asked), headers=headers)
    pilot = evaluate(data, "--limit", 1)
    assert evaluate(data, "--dry-run").json["minutes"] == 10 / 500
    assert "allowances" not in Path(pilot.json["run"], "journal.jsonl").read_text()
    assert evaluate(data, "--limit", 1, "--rpm", 9).json["run"] == pilot.json["run"]


@given(st.text(max_size=9) | st.floats().map(str), st.text(max_size=9) | st.integers().map(str))
def test_any_headers_give_a_sound_allowance_or_none(limit, left):
    headers = {"x-ratelimit-limit-tokens": limit, "x-ratelimit-remaining-tokens": left}
    assert all(0 <= a.remaining <= a.limit < 1e16 for a in stated_rate_limits(headers))
