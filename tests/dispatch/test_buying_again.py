"""Whatever may have been billed is bought only a few times, and is accounted for."""

import json
import shutil
import sqlite3
import time
from collections import Counter
from pathlib import Path

import pytest

import harness
from harness.backends.hosted import sizes
from harness.dispatch.cache import Cache
from tests.support.command import eval_arguments, evaluate, finish, fork, run, wait_until
from tests.support.deadlines import Deadlines
from tests.support.provider_replies import Cut, Http, Says, chat_body, messages_body
from tests.support.specimens import ROOT, photo_number
from tests.support.waiting import FOREVER

pytestmark = pytest.mark.server

CLAUDE = "claude-sonnet-4-6"
LONG = ["--max-tokens", 30_000]


def tries(provider):
    return Counter(map(photo_number, provider.asked))


@pytest.mark.parametrize("fault", ["hangs", Http(504), Http(408)])
def test_a_call_that_times_out_is_tried_four_times(data, provider, monkeypatch, fault):
    deadlines = Deadlines(monkeypatch)

    def script(asked):
        if photo_number(asked):
            return data.perfect(asked)
        return deadlines.outlast(asked) if fault == "hangs" else fault

    provider.script = script
    worst = evaluate(data, "--dry-run", "--max-tokens", 1024).json["max_cost_usd"] / 12
    done = evaluate(data)
    assert done.code == 3
    assert done.counts["failed"] == 1
    assert tries(provider)[0] == 4
    assert done.json["possible_cost_usd"] == pytest.approx(4 * worst)
    assert any("4 calls ended with no word" in warning for warning in done.json["warnings"])


def test_a_run_whose_calls_all_time_out_stops_early_and_shows_what_is_at_stake(crowd, provider):
    data = crowd(60)
    provider.script = lambda asked: Says("late", delay=FOREVER)
    done = run(*eval_arguments(data, "--timeout", 0.2))
    assert done.code == 3
    assert len(provider.asked) <= 32
    assert "Most calls time out" in done.err
    assert "Raise --timeout" in done.err
    assert "Spent: $0.00, and possibly up to $0." in done.out


def test_a_possible_cost_at_an_unknown_price_is_unknown(data, provider):
    provider.script = data.perfect_but({0: Cut})
    done = evaluate(data, "--retries", 0, backend="claude-sonnet-9")
    assert done.json["possible_cost_usd"] is None
    provider.script = data.perfect
    assert evaluate(data, backend="claude-sonnet-9").json["possible_cost_usd"] == 0


@pytest.mark.parametrize(
    ("backend", "body", "cost"),
    [
        ("gpt-4o", {"choices": [{"index": 0}], "usage": {"prompt_tokens": 1000}}, 0.0025),
        ("gpt-4o", {"choices": [], "usage": {"prompt_tokens": 1000}}, 0.0025),
        ("gpt-4o", {"choices": []}, None),
        ("gpt-4o", '{"choices": [{"message": {"content": "Order: Lepi', None),
        (CLAUDE, {"type": "message", "usage": {"input_tokens": 1000}}, 0.003),
        (CLAUDE, {"content": [], "usage": {"input_tokens": 1000}}, 0.003),
    ],
)
def test_a_success_with_no_answer_is_bought_three_times_and_counted(
    data, provider, backend, body, cost
):
    provider.script = data.perfect_but({0: Http(200, body)})
    done = evaluate(data, backend=backend)
    assert done.counts["failed"] == 1
    assert tries(provider)[0] == 3
    answers = provider.billed(*{"gpt-4o": (2.5, 10), CLAUDE: (3, 15)}[backend])
    assert done.json["cost_usd"] == pytest.approx(answers + 3 * (cost or 0))
    assert (done.json["possible_cost_usd"] > 0) == (cost is None)


@pytest.mark.parametrize(("backend", "write"), [("gpt-4o", chat_body), (CLAUDE, messages_body)])
@pytest.mark.parametrize(
    ("whole", "spoilt"),
    [(b'_reason"', b'_unknown"'), (b"Order", b"\xff\\nOrder"), (b"\\n", b"\n")],
)
def test_what_can_be_read_of_a_response_is_kept(data, provider, backend, write, whole, spoilt):
    def script(asked):
        body = json.dumps(write(asked, Says(data.perfect(asked)))).encode()
        return Http(200, body.replace(whole, spoilt))

    provider.script = script
    done = evaluate(data, backend=backend)
    assert done.value("known/species/f1") == 1
    assert len(provider.asked) == 12
    assert done.json["cost_usd"] > 0
    assert "unfamiliar" not in done.err


def test_a_reply_without_its_usage_leaves_the_others_cost_known(data, provider):
    provider.script = data.perfect_but({0: Http(200, {"choices": [{"message": {"content": "x"}}]})})
    worst = evaluate(data, "--dry-run", "--max-tokens", 1024).json["max_cost_usd"] / 12
    done = evaluate(data).json
    assert done["cost_usd"] == pytest.approx(provider.billed(2.5, 10))
    assert done["possible_cost_usd"] == pytest.approx(worst)


@pytest.mark.parametrize("logprob", ["1e999", "NaN", "1" + "0" * 400, "5000"])
def test_a_log_probability_that_is_none_costs_no_reply(data, provider, logprob):
    def script(asked):
        says = Says(data.perfect(asked), tokens=[(data.perfect(asked), 1)])
        body = json.dumps(chat_body(asked, says))
        assert '"logprob": 0.0' in body
        return Http(200, body.replace('"logprob": 0.0', f'"logprob": {logprob}'))

    provider.script = script
    done = evaluate(data, "--set", "confidence=logprobs")
    assert done.code == 0
    assert done.counts["answered"] == 12
    assert len(provider.asked) == 12
    assert "12 replies without one" in done.err


@pytest.mark.parametrize("status", [200, 500])
def test_a_response_past_the_limit_is_refused_unread(data, provider, monkeypatch, status):
    monkeypatch.setattr(sizes, "MOST_FOR_A_REPLY", 1_000_000)
    provider.script = data.perfect_but({0: Http(status, "x" * 1_000_001)})
    done = evaluate(data)
    assert done.code == 3
    assert tries(provider)[0] == 1
    assert "over the limit of 1 MB" in done.json["failures"][data.names[0]]


def test_so_is_a_stream_that_does_not_state_its_length(data, provider, monkeypatch):
    monkeypatch.setattr(sizes, "MOST_FOR_A_REPLY", 1_000_000)
    provider.script = data.perfect_but({0: Says("x" * 100_000)})
    done = evaluate(data, *LONG, backend=CLAUDE)
    assert "over the limit of 1 MB" in done.json["failures"][data.names[0]]


def test_a_line_past_the_limit_is_not_imported():
    with Path("export.jsonl").open("wb") as file:
        file.write(b'{"key": "')
        file.truncate(5_000_000_000)
    run("cache", "import", "export.jsonl").assert_refused("line 1", "100 MB")


def test_a_long_cap_is_streamed_and_read_as_a_whole_reply_is(data, provider):
    provider.script = lambda asked: Says(data.perfect(asked), thoughts="Wings.", reasoning_tokens=9)
    done = evaluate(data, *LONG, backend=CLAUDE)
    assert all(asked.body["stream"] for asked in provider.asked)
    assert done.json["cost_usd"] == pytest.approx(provider.billed(3, 15))
    whole = evaluate(data, "--period", "other", backend=CLAUDE)
    assert "stream" not in provider.asked[-1].body
    records = [
        harness.load_runs([one.json["run"]])[["reply", "thoughts", "reasoning_tokens", "cost_usd"]]
        for one in (done, whole)
    ]
    assert records[0].equals(records[1])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("backend", "flags"), [(CLAUDE, LONG), ("gpt-5.5-pro", ["--option", "background=true"])]
)
def test_thinking_outlasts_the_timeout_while_the_provider_shows_life(
    data, provider, backend, flags
):
    def script(asked):
        end = time.monotonic() + 3
        return Says(data.perfect(asked), until=lambda: time.monotonic() > end)

    provider.script = script
    done = evaluate(data, "--limit", 1, "--timeout", 2, *flags, backend=backend)
    assert done.code == 0
    assert min(harness.load_runs()["latency_s"]) > 3


@pytest.mark.slow
@pytest.mark.parametrize(("has_expired", "bought"), [(False, 2), (True, 4)])
def test_a_background_reply_outlives_a_killed_command(data, provider, has_expired, bought):
    flags = ["--limit", 1, "--option", "background=true"]
    provider.polls_fail = lambda: True
    process = fork(*eval_arguments(data, *flags, backend="gpt-5.5-pro"))
    wait_until(lambda: any(j.read_text().count("receipt") == 2 for j in Path().rglob("*.jsonl")))
    process.kill()
    finish(process)
    provider.polls_fail = lambda: False
    if has_expired:
        provider.in_background.clear()
    assert evaluate(data, *flags, backend="gpt-5.5-pro").code == 0
    assert len(provider.asked) == bought


def test_a_background_reply_that_failed_is_asked_anew(data, provider):
    provider.script = lambda asked: Says("Unknown", "end" if provider.asked[2:] else "error")
    done = evaluate(data, "--limit", 1, "--option", "background=true", backend="gpt-5.5-pro")
    assert done.code == 0
    assert len(provider.asked) == 4


def test_a_stream_that_breaks_off_is_no_reply(data, provider):
    provider.script = data.perfect_but({0: Says("Order: Lepidoptera and so on", breaks_off=True)})
    done = evaluate(data, *LONG, backend=CLAUDE)
    assert done.counts["failed"] == 1
    assert tries(provider)[0] == 3
    assert done.json["possible_cost_usd"] > 0


def test_a_lost_cache_is_mended_from_the_journal(data, provider):
    evaluate(data, "--limit", 3)
    shutil.rmtree("cache")
    assert evaluate(data, "--limit", 3).counts["cached"] == 6
    assert evaluate(data).counts["cached"] == 6
    assert len(provider.asked) == 12


def test_a_cache_that_was_full_is_said_and_then_mended(data, provider):
    def full(*args, **options):
        raise sqlite3.OperationalError("database or disk is full")

    provider.script = lambda asked: Says(data.perfect(asked), until=lambda: len(provider.asked) > 5)
    with pytest.MonkeyPatch.context() as disk:
        disk.setattr(Cache, "add", full)
        for _ in range(2):
            done = evaluate(data, "--limit", 3)
            assert done.code == 0
            assert "disk is full" in done.err
    evaluate(data, "--limit", 3)
    assert evaluate(data).code == 0
    assert len(provider.asked) == 12


@pytest.mark.slow
def test_one_prompt_under_two_names_is_paid_for_once(crowd, provider):
    data = crowd(40)
    provider.script = lambda asked: Says(data.perfect(asked), delay=0.1)
    files = [shutil.copy(ROOT / "prompts/taxonomy.jinja", f"{n}.jinja") for n in "ab"]
    flags = ["--concurrency", 2, "--prompt"]
    processes = [fork(*eval_arguments(data, *flags, file)) for file in files]
    assert [finish(process).code for process in processes] == [0, 0]
    assert len(provider.asked) == 40


@pytest.mark.parametrize("cap", [0.03, 0.12])
def test_under_a_cap_begun_dialogues_are_finished_first(crowd, provider, cap):
    data = crowd(60)
    done = evaluate(data, "--strategy", "rank-by-rank", "--max-cost", cap)
    assert done.code == 3
    assert done.json["cost_usd"] <= cap
    assert len(tries(provider)) - 1 <= done.counts["answered"] > 0


@pytest.mark.parametrize("backend", ["gpt-4o", CLAUDE])
class TestBatches:
    @pytest.fixture
    def batch(self, data, backend):
        return lambda *flags: evaluate(data, "--batch", *flags, backend=backend)

    @pytest.mark.parametrize("share", [0, 0.01, 0.3, 0.999])
    def test_results_that_are_cut_short_are_fetched_again(self, provider, batch, share):
        batch()
        provider.batches.finish()
        provider.batches.downloads = [share]
        assert batch().code == 0
        assert len(provider.batches.submitted) == 12
        assert not provider.batches.downloads

    def test_results_that_never_arrive_whole_are_kept_in_part_and_awaited(self, provider, batch):
        batch()
        provider.batches.finish()
        provider.batches.downloads = [0.55] * 2
        partly = batch("--retries", 1)
        assert partly.code == 3
        assert partly.counts["answered"] == 6
        assert "cut short" in partly.err
        done = batch()
        assert done.code == 0
        assert len(provider.batches.submitted) == 12
        assert done.json["cost_usd"] == pytest.approx(partly.json["cost_usd"], rel=0.2)

    def test_a_garbled_result_alone_is_bought_again_and_counted(self, provider, batch):
        batch()
        provider.batches.finish()
        provider.batches.in_transit = lambda lines: b"\xef\xbb\xbf" + lines[:-9] + b"\n"
        done = batch()
        assert done.counts["answered"] == 11
        assert len(provider.batches.submitted) == 13
        assert done.json["possible_cost_usd"] > 0

    def test_a_download_that_trickles_is_bounded(self, provider, batch):
        batch()
        provider.batches.finish()
        provider.batches.downloads = ["trickles"]
        stopped = batch("--timeout", 0.5, "--retries", 0)
        assert stopped.code == 3
        assert len(provider.batches.submitted) == 12
        assert "--timeout" in stopped.err

    def test_a_billed_non_answer_is_given_up_as_it_is_live(self, data, provider, batch):
        provider.script = data.perfect_but({0: Says("Order: Lepi", "error")})
        for _ in range(4):
            done = batch()
            provider.batches.finish()
        assert tries(provider)[0] == 3
        assert done.counts["failed"] == 1
        assert done.json["stopped"] is None

    def test_a_batch_that_is_given_up_may_have_been_billed(self, provider, batch):
        worst = batch("--dry-run", "--max-tokens", 1024).json["max_cost_usd"]
        batch()
        provider.batches.all.clear()
        assert batch("--abandon-batches").json["possible_cost_usd"] == pytest.approx(worst)


@pytest.mark.parametrize("refuses_at_once", [False, True])
def test_a_batch_too_large_for_the_queue_is_split_and_sent_as_room_frees(
    crowd, provider, refuses_at_once
):
    data, service = crowd(40), provider.batches
    service.queue_limit = evaluate(data, "--dry-run").json["input_tokens"] // 3
    service.refuses_at_once = refuses_at_once
    for _ in range(3):  # Nothing is added while the queue is full.
        waiting = evaluate(data, "--batch")
    assert "as the account's queue gets room" in waiting.err
    assert len(service.all) == 2 - refuses_at_once
    codes = []
    for _ in range(4):
        service.finish()
        codes.append(evaluate(data, "--batch").code)
    assert codes[-1] == 0
    assert len(provider.answered) == 40
