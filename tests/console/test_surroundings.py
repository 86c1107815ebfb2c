"""Odd paths, flags, addresses and machines give a message, and no credential is shown."""

import base64
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from tests.support.command import (
    eval_arguments,
    evaluate,
    finish,
    fork,
    limited,
    run,
    start,
    wait_until,
)
from tests.support.provider import KEY
from tests.support.provider_replies import Http, Says

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and limits")
EVAL = "eval --backend gpt-4o --task sample --dry-run"
TAKING_A_PATH = [
    *(f"{EVAL} --{flag} @" for flag in ["data", "results", "cache", "taxonomy", "prompt", "task"]),
    *["eval --backend gpt-4o --data @", "eval --task sample --backend python:@.py:f"],
    *[f"{EVAL} --perturb @.py:f", "check --data @", "init --data @", "study @", "tasks @"],
    *["score @", "score --task sample --replies @", "compare @ @", "history --results @"],
    *["report --out @.html", "runs --results @", "cache import @", "cache export @", "prompts @"],
    *["cache --cache @", "rank --scores @", "judge @ --backend gpt-4o"],
]


@posix_only
@pytest.mark.parametrize("path", ["~nobody-at-all/x", "x" * 300, "x/" * 3000])
def test_a_path_that_cannot_be_is_refused_by_every_command(path):
    codes = {command: run(*command.replace("@", path).split()).code for command in TAKING_A_PATH}
    assert {command for command, code in codes.items() if code != 2} == set()


@pytest.mark.parametrize(
    "flags",
    [
        *(f"--{name} @" for name in ["backend", "period", "base-url", "strategy", "thinking"]),
        *["--backend openai:@", "--reasoning-effort @", "--set @=@"],
        *['--extra-body {"a":"@"}', "--data-option @=@", "--base-url http://localhost/@"],
        *["--task @", "--prompt @", "--perturb @", "--ask-again @", "--probe @"],
    ],
)
def test_a_flag_that_is_not_utf_8_is_refused(flags):
    run(*EVAL.split(), *flags.replace("@", "caf\udce9").split()).assert_refused()


@pytest.mark.parametrize(
    "url",
    [
        "user:hunter22@localhost:9/v1",
        "//user:hunter22@localhost:9/v1",
        "http://user:hun/ter22@localhost:9/v1",
        "http://user:99/hunter22@localhost:9/v1",
        "http://user:hun#ter22@localhost:9/v1",
        "localhost:9/v1?code=hunter22",
    ],
)
def test_the_password_of_a_mistyped_address_is_not_shown(data, url):
    done = evaluate(data, "--base-url", url, "--dry-run")
    done.assert_refused("--base-url", "localhost")
    assert "hun" not in done.err
    assert "ter22" not in done.err


@pytest.mark.server
@pytest.mark.parametrize("backend", ["gpt-4o", "claude-sonnet-4-6"])
def test_a_server_that_quotes_credentials_gets_them_nowhere(data, provider, backend):
    basic = base64.b64encode(b"user:hunter/22").decode()
    quoted = f"Bad Authorization: Basic {basic} (user:hunter/22), or Bearer tok-123."
    provider.authenticate = lambda *arguments: None
    provider.script = lambda asked: Http(401, {"error": {"message": quoted}})
    path = "openai/v1" if backend == "gpt-4o" else "anthropic"
    url = f"{provider.url}/{path}".replace("://", "://user:hunter%2F22@")
    done = evaluate(data, "--base-url", url, backend=backend)
    assert "Bad Authorization: Basic [hidden]" in done.err
    files = [path for name in ("results", "cache") for path in Path(name).rglob("*")]
    written = (done.out + done.err).encode() + b"".join(
        f.read_bytes() for f in files if f.is_file()
    )
    assert not [secret for secret in (basic, "hunter", "tok-123") if secret.encode() in written]


def test_a_key_that_is_quoted_in_a_reply_is_not_stored(data, provider):
    provider.script = lambda asked: f"Invalid key {KEY}"
    journal = Path(evaluate(data).json["run"], "journal.jsonl").read_text()
    assert KEY not in journal
    assert "Invalid key [hidden]" in journal


@pytest.mark.parametrize(("kind", "warns"), [("nfs4", True), ("lustre", True), ("ext4", False)])
def test_a_cache_on_a_network_is_warned_of(data, monkeypatch, kind, warns):
    mounts = [("/", "nfs"), (str(Path.cwd()), kind), (f"{Path.cwd()}/cac", "nfs")]
    listed = [SimpleNamespace(mountpoint=place, fstype=fstype) for place, fstype in mounts]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: listed)
    done = evaluate(data)
    assert done.code == 0
    assert ("network file system" in done.err) == warns


@pytest.mark.server
@pytest.mark.xdist_group("waiting")
@posix_only
def test_more_connections_than_files_may_be_open_are_not_made(crowd, provider):
    data = crowd(200)
    provider.script = lambda asked: Says(
        data.perfect(asked), until=lambda: len(provider.asked) > 62 or asked is provider.asked[0]
    )
    arguments = eval_arguments(data, "--concurrency", 200)
    done = finish(fork(*arguments, preexec_fn=limited("NOFILE", 128)))
    assert done.code == 0
    assert len(provider.asked) == 200
    assert "ulimit -n" in done.err


@pytest.mark.server
@pytest.mark.slow
@posix_only
@pytest.mark.parametrize("closed", ["terminal", "pipe"])
def test_replies_in_flight_are_journalled_when_the_output_is_gone(crowd, provider, closed):
    data, released = crowd(40), threading.Event()
    provider.script = lambda asked: Says(data.perfect(asked), until=released.is_set)
    reader, writer = os.openpty() if closed == "terminal" else os.pipe()
    process = start(*eval_arguments(data, "--concurrency", 8), stdout=writer, stderr=writer)
    os.close(writer)
    wait_until(lambda: len(provider.asked) == 8)
    os.close(reader)
    for number in [signal.SIGHUP] * 2 if closed == "terminal" else [signal.SIGINT]:
        process.send_signal(number)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.5)
    released.set()
    assert finish(process).code == 3
    [journal] = Path("results").glob("*/journal.jsonl")
    assert len(journal.read_text().splitlines()) == len(provider.asked)
