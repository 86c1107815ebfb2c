"""How fast calls go to servers of every kind, over minutes of simulated time."""

import math
import random
from itertools import count

import pytest

from harness.dispatch.concurrency import MAX_ADAPTED, AdaptiveConcurrency
from harness.dispatch.rate_limiter import Account, RateLimiter
from tests.support.simulation import TOKENS, Server, lognormal, simulate


def limiters(models=1, first=16, timeout=300):
    account = Account({})
    return [
        RateLimiter(account, AdaptiveConcurrency(first, MAX_ADAPTED, timeout))
        for _ in range(models)
    ]


def seconds_for(calls, server, models=1, **settings):
    return simulate(*((one, server, calls // models) for one in limiters(models, **settings)))


@pytest.mark.parametrize("first", [4, 16])
def test_a_server_without_limits_takes_little_longer_than_its_slowest_reply(first):
    server = Server(lognormal(most=10))
    assert seconds_for(800, server, first=first) < 17
    assert server.most_in_flight <= MAX_ADAPTED


def test_a_limit_in_the_headers_is_used_at_once():
    stated, unstated = (Server(lambda: 2, 9_000_000, headers=on) for on in (True, False))
    assert seconds_for(400, stated) < 6 < 8 < seconds_for(400, unstated)


@pytest.mark.parametrize(
    ("seconds", "sigma", "slots", "first", "timeout"),
    [
        (1, 0, 4, 4, 3),
        (1, 0.7, 4, 16, 10),
        (20, 0.7, 4, 4, 300),
        (40, 0.3, 1, 2, 300),
        (1, 0.3, 64, 16, 300),
    ],
)
def test_a_server_that_queues_is_kept_busy_and_nothing_times_out(
    seconds, sigma, slots, first, timeout
):
    server, calls = Server(lognormal(seconds, sigma, 3 * seconds), slots=slots), 25 * slots
    taken = seconds_for(calls, server, first=first, timeout=timeout)
    assert max(server.delays) < timeout
    assert server.most_in_flight <= 8 * slots
    assert taken < 1.5 * calls * seconds / slots


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("headers", [False, True])
def test_neither_a_freak_reply_nor_generous_headers_flood_a_queue(headers, seed):
    usual, numbers = lognormal(5, most=25, seed=seed), count()
    server = Server(
        lambda: 0.05 if next(numbers) == 2 else usual(), 9_000_000, headers=headers, slots=4
    )
    seconds_for(150, server, first=4)
    assert max(server.delays) < 300 / 2


def test_one_early_429_with_a_long_wait_does_not_slow_the_rest():
    numbers = count()
    server = Server(lognormal(), refuses=lambda s: next(numbers) == 2, retry_after=lambda wait: 60)
    assert seconds_for(800, server) < 60 + 2 * seconds_for(800, Server(lognormal()))


@pytest.mark.parametrize("models", [1, 4])
@pytest.mark.parametrize("headers", [True, False])
@pytest.mark.parametrize(("per_minute", "calls"), [(30_000, 76), (450_000, 700)])
def test_a_true_bucket_is_used_up_with_few_429s(per_minute, calls, headers, models):
    server = Server(lognormal(), per_minute, headers=headers)
    seconds_for(calls, server, models)
    assert server.share_used > 0.95
    assert server.refusals < calls / 5


@pytest.mark.parametrize(("per_second", "burst"), [(2, 2), (8, 2), (20, 5)])
def test_a_tiny_burst_with_rounded_waits_is_three_quarters_used(per_second, burst):
    server = Server(lognormal(), 60 * per_second * TOKENS, burst, retry_after=math.ceil)
    seconds_for(40 * per_second, server)
    assert server.share_used > 0.75
    assert server.refusals < 40 * per_second / 5


@pytest.mark.parametrize("headers", [True, False])
def test_one_models_limit_does_not_hold_back_another(headers):
    low, high = (Server(lambda: 1, limit, headers=headers) for limit in (30_000, 450_000))
    simulate(*zip(limiters(2), (low, high), (40, 400), strict=True))
    assert high.ended < 10 < 25 < low.ended


def test_a_limit_on_calls_at_once_is_found():
    server = Server(lognormal(), refuses=lambda s: s.in_flight >= 5, retry_after=lambda wait: None)
    assert seconds_for(100, server) < 1.5 * 100 * 2.55 / 5
    assert server.refusals < 100 / 3


@pytest.mark.parametrize("seed", range(3))
def test_stray_429s_leave_a_run_quicker_than_16_calls_at_once(seed):
    rng = random.Random(seed)
    server = Server(lognormal(), refuses=lambda s: rng.random() < 0.02)
    assert seconds_for(600, server) < 600 * 2.55 / 16
