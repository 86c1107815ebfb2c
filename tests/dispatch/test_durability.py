"""Nothing that has arrived is lost, and the same command carries on."""

import errno
import json
import os
import shutil
import signal
import sqlite3
import sys
import threading
import time
from pathlib import Path

import pytest

from harness.dispatch.cache import Cache
from harness.storage import periods
from harness.storage.journal import Journal
from tests.support.command import (
    eval_arguments,
    evaluate,
    finish,
    fork,
    limited,
    read_until,
    run,
    start,
    wait_until,
)
from tests.support.provider_replies import Http, Says
from tests.support.waiting import FOREVER

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and limits")

PHOTOS, IN_FLIGHT = 60, 8


@pytest.fixture
def slow(crowd, provider):
    """A run that lasts most of a second."""
    data = crowd(PHOTOS)
    provider.script = lambda asked: Says(data.perfect(asked), delay=0.1)
    return data


@pytest.fixture
def many(crowd, provider):
    """A run that writes much, and often."""
    data = crowd(200)
    provider.script = lambda asked: Says(data.perfect(asked), delay=0.03)
    return data


def hanging_after(calls, data, provider):
    return lambda asked: Says(
        data.perfect(asked), delay=FOREVER if len(provider.asked) > calls else 0
    )


def start_eval(data, *flags, launch=fork, **options):
    return launch(*eval_arguments(data, "--json", "--concurrency", IN_FLIGHT, *flags), **options)


def assert_carries_on(data, provider, paid_twice):
    done = evaluate(data)
    assert done.code == 0
    assert done.counts["answered"] == len(data.names)
    assert done.value("known/species/f1") == 1
    assert len(provider.answered) <= len(data.names) + paid_twice
    return done


@pytest.mark.server
@pytest.mark.slow
@posix_only
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", None)])
def test_an_interrupt_lets_calls_in_flight_land_and_prints_the_scores(slow, provider, number):
    heard = threading.Event()

    def script(asked):
        if len(provider.answered) < 20:
            return slow.perfect(asked)
        return Says(slow.perfect(asked), until=heard.is_set)

    provider.script = script
    process = start_eval(slow)
    wait_until(lambda: len(provider.answered) > 20)
    process.send_signal(number)
    warned = read_until(process, "Ctrl-C again")
    heard.set()
    stopped = finish(process)
    assert stopped.code == 3
    assert stopped.json["stopped"] == "Interrupted."
    assert 20 < stopped.counts["answered"] == len(provider.answered) < PHOTOS
    assert "Traceback" not in warned + stopped.err
    assert_carries_on(slow, provider, paid_twice=0)


@pytest.mark.server
@pytest.mark.slow
@posix_only
def test_a_second_interrupt_gives_up_on_calls_that_hang(slow, provider):
    provider.script = hanging_after(20, slow, provider)
    process = start_eval(slow)
    wait_until(lambda: len(provider.asked) == 20 + IN_FLIGHT)
    process.send_signal(signal.SIGINT)
    read_until(process, "Ctrl-C again")
    process.send_signal(signal.SIGINT)
    stopped = finish(process)
    assert stopped.code == 3
    assert stopped.counts["answered"] == 20
    assert f"Gave up on {IN_FLIGHT} calls" in stopped.err


@pytest.mark.server
@pytest.mark.slow
@posix_only
def test_kill_9_again_and_again_costs_only_the_calls_in_flight(slow, provider):
    # With no valid key, a kill that was meant for the start costs nothing if it comes late.
    unbilled = {"launch": start, "env": os.environ | {"OPENAI_API_KEY": "wrong"}}
    moments = [
        (lambda: Path("cache").exists(), unbilled),
        (lambda: any(Path("results").glob("*/*.parquet*")), unbilled),
        (lambda: len(provider.answered) > 10, {}),
        (lambda: len(provider.answered) > 36, {}),
        (lambda: len(provider.answered) >= PHOTOS, {}),
    ]
    for moment, options in moments:
        process = start_eval(slow, **options)
        wait_until(moment)
        process.kill()
        finish(process)
    assert_carries_on(slow, provider, paid_twice=3 * IN_FLIGHT)


@pytest.mark.slow
@pytest.mark.parametrize("lose_cache", [False, True])
def test_a_torn_journal_line_costs_at_most_its_own_reply(slow, provider, lose_cache):
    journal = Path(evaluate(slow).json["run"], "journal.jsonl")
    journal.write_bytes(journal.read_bytes()[:-300])
    if lose_cache:
        shutil.rmtree("cache")
    assert run("score", journal.parent, "--json").counts["answered"] == PHOTOS - 1
    assert_carries_on(slow, provider, paid_twice=lose_cache)
    assert run("score", journal.parent).code == 0


@pytest.mark.server
@pytest.mark.slow
@posix_only
def test_files_that_cannot_grow_stop_the_run_and_corrupt_nothing(many, provider):
    stopped = finish(start_eval(many, preexec_fn=limited("FSIZE", 400_000)))
    assert stopped.code == 3
    assert stopped.counts["answered"] == len(provider.answered)
    assert "Make room on the disk" in stopped.json["stopped"]
    assert "Traceback" not in stopped.err
    assert_carries_on(many, provider, paid_twice=0)


@pytest.mark.slow
def test_a_full_disk_takes_the_calls_in_flight_in_the_space_set_aside(many, provider):
    write = Journal._write

    def is_full():
        return len(provider.answered) > 50

    def journal_write(self, file, line):
        if is_full() and any(Path("results").glob("*/.reserve")):
            write(self, file, line[:40])
            self._has_partial_line = True
            raise OSError(errno.ENOSPC, "No space left on device")
        write(self, file, line)

    def cache_write(*args, **options):
        raise sqlite3.OperationalError("database or disk is full")

    def script(asked):
        if is_full():
            disk.setattr(Cache, "add", cache_write)
        return Says(many.perfect(asked), delay=0.03)

    provider.script = script
    with pytest.MonkeyPatch.context() as disk:
        disk.setattr(Journal, "_write", journal_write)
        stopped = evaluate(many)
    assert stopped.code == 3
    assert "Make room on the disk" in stopped.err
    provider.script = many.perfect
    assert_carries_on(many, provider, paid_twice=0)


@pytest.mark.server
@pytest.mark.slow
@pytest.mark.parametrize("other", [[], ["--results", "theirs"], ["--limit", 12]])
def test_two_commands_sharing_a_cache_pay_once(slow, provider, other):
    processes = [start_eval(slow), start_eval(slow, *other)]
    assert [finish(process).code for process in processes] == [0, 0]
    assert len(provider.answered) == PHOTOS


@pytest.mark.server
@pytest.mark.slow
def test_two_models_fill_one_cache_at_the_same_time(many, provider):
    processes = [start_eval(many), start_eval(many, "--backend", "claude-sonnet-4-6")]
    assert [finish(process).code for process in processes] == [0, 0]
    assert [group["replies"] for group in run("cache", "--json").json["cache"]] == [200, 200]


@pytest.fixture
def in_quarter(monkeypatch):
    def move(quarter, days_later=0):
        now = time.time() + days_later * 86_400
        monkeypatch.setattr(periods, "current_quarter", lambda: quarter)
        monkeypatch.setattr(periods, "time", type("Clock", (), {"time": lambda: now}))

    return move


@pytest.mark.server
@pytest.mark.slow
@posix_only
def test_a_killed_run_carries_on_across_the_turn_of_a_quarter(slow, provider, in_quarter):
    provider.script = hanging_after(30, slow, provider)
    process = start_eval(slow)
    wait_until(lambda: len(provider.answered) > 30)
    process.kill()
    finish(process)
    provider.script = slow.perfect
    began = json.loads(next(Path("results").glob("*/run.json")).read_text())["spec"]["period"]
    in_quarter("2099-Q1", days_later=6)
    done = assert_carries_on(slow, provider, paid_twice=IN_FLIGHT)
    assert done.json["period"] == began
    assert "--period 2099-Q1" in done.err


def test_a_finished_run_is_asked_afresh_next_quarter(data, provider, in_quarter):
    in_quarter("2098-Q4")
    evaluate(data)
    in_quarter("2099-Q1", days_later=2)
    again = evaluate(data)
    assert again.json["period"] == "2099-Q1"
    assert len(provider.asked) == 24
    assert "--period 2098-Q4" in again.err


@pytest.mark.parametrize(("days_later", "period"), [(2, "2098-Q4"), (90, "2099-Q1")])
def test_a_photo_that_always_fails_does_not_hide_drift(
    data, provider, in_quarter, days_later, period
):
    provider.script = data.perfect_but({0: Http(413)})
    in_quarter("2098-Q4")
    evaluate(data)
    in_quarter("2099-Q1", days_later)
    assert evaluate(data).json["period"] == period
