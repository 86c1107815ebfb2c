"""A provider that limits, fails, times out and runs out of money."""

import random
import time
from collections import Counter
from email.utils import formatdate

import pytest

import harness
from tests.support.command import eval_arguments, evaluate, run
from tests.support.deadlines import Deadlines
from tests.support.provider_replies import Cut, Http, Says
from tests.support.specimens import photo_number
from tests.support.waiting import FOREVER

GEMINI = "gemini-3-flash-preview"


def error(status, headers=None, message="No.", **details):
    return Http(status, {"error": {"message": message, **details}}, headers or {})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("backend", "samples"),
    [pytest.param("gpt-4o", 600, marks=pytest.mark.server), ("claude-sonnet-4-6", 2000)],
)
def test_many_samples_are_each_answered_once_through_30_percent_faults(
    crowd, provider, backend, samples, monkeypatch
):
    data, rng, deadlines = crowd(samples), random.Random(3), Deadlines(monkeypatch)
    faults = [error(429), error(500), error(503), error(529), Cut, "hang"]
    hangs = Counter()

    def script(asked):
        action = rng.choice(faults) if rng.random() < 0.3 else data.perfect(asked)
        if action != "hang":
            return action
        hangs[photo_number(asked)] += 1  # A fourth would be the last try.
        return deadlines.outlast(asked) if hangs[photo_number(asked)] < 3 else error(500)

    provider.script = script
    done = evaluate(data, "--concurrency", 64, backend=backend)
    assert done.code == 0
    assert done.counts == {"samples": samples, "answered": samples}
    assert done.value("known/species/f1") == 1
    answers = Counter(photo_number(asked) for asked, says in provider.answered if not says.delay)
    assert answers == Counter(range(samples))
    assert len(provider.asked) > 1.3 * samples


@pytest.mark.server
@pytest.mark.slow
@pytest.mark.parametrize(
    ("backend", "fault"),
    [
        ("gpt-4o", lambda: error(429, {"retry-after": "1"}, "Tokens. Limit: 0.5M")),
        ("gpt-4o", lambda: error(503, {"retry-after": "1.0"})),
        ("gpt-4o", lambda: error(429, {"retry-after-ms": "1000", "retry-after": "4000"})),
        ("gpt-4o", lambda: error(429, {"x-ratelimit-reset": "1"})),
        ("gpt-4o", lambda: error(402, {"retry-after": "1"})),
        ("gpt-4o", lambda: error(400, {"retry-after": "1", "x-should-retry": "true"})),
        (
            "claude-sonnet-4-6",
            lambda: error(529, {"retry-after": formatdate(time.time() + 2.1, usegmt=True)}),
        ),
        (GEMINI, lambda: error(429, details=[{"retryDelay": "1s"}, {"quotaId": "PerMinute"}])),
        ("grok-4", lambda: error(429, {"retry-after": "1"})),
    ],
)
def test_a_requested_wait_is_honoured_in_every_form(data, provider, backend, fault):
    times = []

    def script(asked):
        if photo_number(asked) == 0:
            times.append(time.monotonic())
            if len(times) == 1:
                return fault()
        return data.perfect(asked)

    provider.script = script
    assert evaluate(data, backend=backend).code == 0
    assert times[1] - times[0] >= 1


@pytest.mark.server
def test_a_wait_of_hours_stops_the_run_instead(data, provider):
    provider.script = lambda asked: error(429, {"retry-after": "7200"})
    done = evaluate(data, "--concurrency", 1)
    assert done.code == 3
    assert len(provider.asked) == 1
    assert "wait of 7,200 s" in done.err


@pytest.mark.server
def test_a_server_may_forbid_a_retry(data, provider):
    provider.script = data.perfect_but({0: error(500, {"x-should-retry": "false"})})
    assert evaluate(data).counts["failed"] == 1
    assert len(provider.asked) == 12


@pytest.mark.slow
def test_concurrency_backs_off_under_a_rate_limit_and_recovers(crowd, provider):
    data, rejected = crowd(500), []

    def script(asked):
        if len(provider.answered) < 100 and provider.in_flight > 4:
            rejected.append(asked)
            return error(429)
        if len(provider.answered) < 100:
            return Says(data.perfect(asked), until=lambda: rejected, delay=0.05)
        if 300 <= len(provider.answered) < 332:  # Enough replies have come to win every slot back.
            return Says(data.perfect(asked), until=lambda: len(provider.answered) >= 332, delay=0.3)
        return data.perfect(asked)

    provider.script = script
    assert evaluate(data, "--concurrency", 32).code == 0
    assert 0 < len(rejected) < 80  # At a fixed 32 there are several hundred.
    assert max(in_flight for _, in_flight in provider.arrivals[-250:]) == 32
    assert max(in_flight for _, in_flight in provider.arrivals) == 32


MONEY, KEY, MODEL, FLAGS = "out of credit", "Check the API key", "model's name", "flags"


@pytest.mark.server
@pytest.mark.slow
@pytest.mark.parametrize(
    ("backend", "fault", "cause"),
    [
        ("gpt-4o", error(429, type="insufficient_quota"), MONEY),
        ("gpt-4o", error(429, code="credit_balance_exhausted"), MONEY),
        ("gpt-4o", error(429, code="billing_not_active"), MONEY),
        ("gpt-4o", error(429, code="project_spend_limit_exceeded"), MONEY),
        ("gpt-4o", error(402), MONEY),
        ("gpt-4o", error(200, code=402), MONEY),
        (
            "claude-sonnet-4-6",
            error(429, details={"error_code": "enforced_spend_limit_reached"}),
            MONEY,
        ),
        (
            "claude-sonnet-4-6",
            error(429, details={"error_code": "contract_spend_limit_reached"}),
            MONEY,
        ),
        ("claude-sonnet-4-6", error(402, type="billing_error"), MONEY),
        (
            "claude-sonnet-4-6",
            error(400, message="You have reached your specified API usage limits."),
            MONEY,
        ),
        ("claude-sonnet-4-6", error(400, message="Your credit balance is too low."), MONEY),
        (GEMINI, error(429, details=[{"quotaId": "GenerateRequestsPerDayPerProject"}]), MONEY),
        (GEMINI, error(429, message="Quota exceeded for metric: requests, limit: 0"), MONEY),
        ("grok-4", error(403, message="Your team has used all available credits."), MONEY),
        ("gpt-4o", error(401), KEY),
        ("claude-sonnet-4-6", error(403), KEY),
        (GEMINI, error(400, message="API key not valid."), "Check the key"),
        ("claude-sonnet-4-6", error(404, type="not_found_error"), MODEL),
        ("gpt-4o", error(400, code="unsupported_parameter"), FLAGS),
    ],
)
def test_a_fault_of_the_account_or_set_up_stops_the_run_at_once(
    data, provider, backend, fault, cause
):
    provider.script = lambda asked: fault if len(provider.asked) > 3 else data.perfect(asked)
    stopped = evaluate(data, "--concurrency", 1, backend=backend)
    assert stopped.code == 3
    assert stopped.counts["answered"] == 3
    assert len(provider.asked) == 4
    assert cause in stopped.json["stopped"]
    assert cause in stopped.err
    provider.script = data.perfect
    assert evaluate(data, backend=backend).code == 0
    assert len(provider.answered) == 12


@pytest.mark.server
@pytest.mark.parametrize(
    ("flags", "most_calls"),
    [(["--concurrency", 1], 4), (["--concurrency", 8], 40), (["--rpm", 600], 20)],
)
def test_a_run_whose_every_request_is_rejected_stops_early(crowd, provider, flags, most_calls):
    data = crowd(80)
    provider.script = lambda asked: error(400, message="The prompt is not allowed.")
    stopped = evaluate(data, *flags)
    assert "Every request to gpt-4o is rejected alike" in stopped.json["stopped"]
    assert "The prompt is not allowed" in stopped.json["stopped"]
    assert 4 <= len(provider.asked) <= most_calls


def test_photos_that_are_all_rejected_stop_a_run_until_it_is_repeated(crowd, provider):
    data, no_photos = crowd(40), error(400, message="At most 0 image(s) may be provided.")

    def reject_the_first_30_photos(asked):
        in_order_of_arrival = list(dict.fromkeys(map(photo_number, provider.asked)))
        is_rejected = photo_number(asked) in in_order_of_arrival[:30]
        return no_photos if is_rejected else data.perfect(asked)

    provider.script = reject_the_first_30_photos
    assert "At most 0 image(s)" in evaluate(data, "--concurrency", 1).json["stopped"]
    assert len(provider.asked) == 24
    repeated = evaluate(data, "--concurrency", 1)
    assert repeated.counts == {"samples": 40, "answered": 10, "failed": 30}


def test_rejections_that_overtake_the_first_reply_do_not_stop_the_run(crowd, provider):
    data = crowd(40)

    def script(asked):
        if len(provider.asked) == 1:
            return Says(data.perfect(asked), until=lambda: len(provider.asked) > 5)
        if len(provider.asked) <= 5:
            return error(400, message="The prompt is not allowed.")
        return data.perfect(asked)

    provider.script = script
    done = evaluate(data, "--concurrency", 2)
    assert done.json["stopped"] is None
    assert done.counts == {"samples": 40, "answered": 36, "failed": 4}


@pytest.mark.server
def test_a_model_that_does_not_exist_is_named(data, provider):
    done = evaluate(data, "--concurrency", 1, backend="gpt-4o-typo")
    assert done.code == 3
    assert len(provider.arrivals) == 1
    assert "`gpt-4o-typo` does not exist" in done.err


@pytest.mark.server
@pytest.mark.parametrize(
    "fault",
    [
        error(413),
        error(400, message="It does not support image format webp."),
        error(403, message="Flagged by moderation."),
        error(400, code="bio_policy"),
    ],
)
def test_a_fault_of_one_sample_does_not(data, provider, fault):
    provider.script = data.perfect_but({2: fault})
    done = evaluate(data)
    assert done.counts["answered"] == 11
    assert done.json["stopped"] is None
    assert len(provider.asked) == 12


def test_an_outage_stops_the_run_before_every_sample_has_used_its_retries(crowd, provider):
    data = crowd(400)
    provider.script = lambda asked: error(503)
    done = evaluate(data, "--retries", 1, "--concurrency", 2)
    assert "not answering" in done.json["stopped"]
    assert len(provider.asked) < 100


def test_an_error_in_a_callback_loses_no_call_in_flight(data, provider):
    raised = []

    def on_progress(progress):
        if progress.done:
            raised.append(progress)
            raise ZeroDivisionError

    def script(asked):
        if photo_number(asked) == 0:
            return Says(data.perfect(asked), until=lambda: len(provider.asked) == 12)
        return Says(data.perfect(asked), until=lambda: raised, delay=photo_number(asked) / 50)

    provider.script = script
    with pytest.raises(ZeroDivisionError):
        harness.evaluate("gpt-4o", "terraincognita", data=data.root, on_progress=on_progress)
    assert evaluate(data).code == 0
    assert len(provider.asked) == 12


def test_replies_from_two_model_versions_are_flagged_wherever_the_run_is_shown(data, provider):
    provider.script = lambda asked: Says(data.perfect(asked), model=f"v{photo_number(asked) // 9}")
    first = evaluate(data)
    assert first.json["served_models"] == {"v0": 9, "v1": 3}
    assert any("v0 (9), v1 (3)" in warning for warning in first.json["warnings"])
    for shown in (run(*eval_arguments(data)), run("score", first.json["run"])):
        assert "MIXED" in shown.out
        assert "MIXED" in shown.err


def test_a_non_answer_that_is_billed_is_not_bought_over_and_over(data, provider):
    provider.script = data.perfect_but({0: Says("Order: Lepi", "error")})
    done = evaluate(data)
    assert len(provider.asked) == 11 + 3
    assert done.json["cost_usd"] == pytest.approx(provider.billed(2.5, 10))


@pytest.mark.server
def test_timeouts_name_the_flag_and_the_money_at_stake(data, provider):
    provider.script = data.perfect_but({0: error(413)})
    evaluate(data)  # The others are now cached, so that the timeout cannot catch one of them.
    provider.script = lambda asked: Says("late", delay=FOREVER)
    done = evaluate(data, "--timeout", 0.3, "--retries", 0)
    assert "--timeout" in done.json["failures"][data.names[0]]
    assert "1 call ended with no word" in done.err


def test_an_unfamiliar_stop_reason_is_never_scored_in_silence(data, provider):
    provider.script = data.perfect_but(
        {0: Says("Order: Lepi", "MAX_TOKENS"), 1: Says("Unknown", "gave_up")}
    )
    done = evaluate(data)
    assert done.counts["truncated"] == 1
    assert "unfamiliar stop reason (gave_up)" in done.err


@pytest.mark.server
@pytest.mark.parametrize("count", ["NaN", "Infinity", "1" + "0" * 30, '"many"'])
def test_nonsense_in_the_usage_costs_no_reply(data, provider, count):
    choice = '{"message": {"content": "Unknown"}, "finish_reason": "stop"}'
    usage = f'{{"prompt_tokens": 9, "total_tokens": {count}}}'
    provider.script = lambda asked: Http(200, f'{{"choices": [{choice}], "usage": {usage}}}')
    assert evaluate(data).counts["answered"] == 12
    assert len(provider.asked) == 12
