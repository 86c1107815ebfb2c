"""A real local Ray cluster, in a network namespace that has only loopback."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

import harness
from harness.backends import routes
from tests.support.command import Finished, finish, wait_until
from tests.support.isolated import ISOLATED, can_isolate
from tests.support.miniature import save_miniature_encoder
from tests.support.published import Inquire
from tests.support.servers import QUICK_START
from tests.support.specimens import ROOT

from .engines import Held

pytestmark = pytest.mark.skipif(not can_isolate(), reason="needs Linux network namespaces")
SAMPLE = ["--task", "sample"]
SETTINGS = {
    "PYTHONPATH": f"{QUICK_START['PYTHONPATH']}{os.pathsep}{ROOT}",
    "HF_HUB_OFFLINE": "1",
    "RAY_AUTH_TOKEN": "dummy-token",
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    # By default Ray's workers yield to every other process, and starve on a busy machine.
    "RAY_worker_niceness": "0",
}


@pytest.fixture
def on_ray():
    """Start a process that runs some commands. Each is a list of a backend and its flags."""
    started = []

    def launch(*commands):
        driver = [sys.executable, "-m", "tests.backends.ray.driver"]
        started.append(
            subprocess.Popen(
                [*ISOLATED, *driver, json.dumps([list(map(str, one)) for one in commands])],
                env=os.environ | SETTINGS | {"RAY_TMPDIR": folder},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            )
        )
        return started[-1]

    with tempfile.TemporaryDirectory() as folder:  # Short, since it will hold Unix sockets.
        yield launch
        for process in started:
            process.kill()


def commands_of(driver):
    """Wait for a process of `on_ray`, and give how each of its commands ended."""
    done = finish(driver)
    assert done.code == 0, done.err
    return [Finished(*one) for one in done.json]


def descendants(pid):
    """The command line of every process below this one, by id."""
    found = {}
    for listed in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            for child in map(int, listed.read_text().split()):
                found |= {child: Path(f"/proc/{child}/cmdline").read_text()} | descendants(child)
    return found


def replies_in(results):
    lines = (
        line for p in Path(results).glob("*/journal.jsonl") for line in p.read_text().splitlines()
    )
    return [json.loads(line)["key"] for line in lines if '"reply"' in line]


def assert_same_run(done, alone):
    assert done.code == 0, done.err
    assert done.counts == {"samples": 4, "answered": 4}
    assert sorted(replies_in("results")) == sorted(replies_in("alone"))
    assert alone.records().reply.nunique() == 4
    assert list(harness.score(done.json["run"]).records().reply) == list(alone.records().reply)
    assert done.json["metrics"] == alone.to_dict()["metrics"]


@pytest.mark.xdist_group("ray")
def test_a_killed_worker_loses_nothing_and_the_scores_are_those_of_one_process(on_ray, monkeypatch):
    def workers():
        commands = descendants(driver.pid)
        return [pid for pid, command in commands.items() if command.startswith("ray::Worker")]

    def is_halfway():
        return replies_in("results") and Path("held").exists() and len(workers()) > 1

    driver = on_ray(["held:model", *SAMPLE, "--limit", 4, "--replicas", 2])
    wait_until(lambda: is_halfway() or driver.poll() is not None)
    processes = descendants(driver.pid)
    assert len(workers()) == 2
    for unwanted in ("dashboard.py", "monitor.py"):
        assert not any(unwanted in command for command in processes.values())
    Path("killed").touch()
    for worker in workers():
        os.kill(worker, signal.SIGKILL)

    [done] = commands_of(driver)
    assert "A replica died" in done.err
    monkeypatch.setitem(routes._ROUTES, "held", Held)
    alone = harness.evaluate("held:model", "sample", limit=4, results="alone", cache="own")
    assert_same_run(done, alone)
    wait_until(lambda: not any(Path(f"/proc/{pid}/exe").exists() for pid in processes))


@pytest.mark.real_model
@pytest.mark.xdist_group("model")
def test_real_models_answer_and_rank_alike_on_a_replica(on_ray, miniature, tmp_path):
    encoder = f"embed:{save_miniature_encoder(tmp_path / 'encoder')}"
    data = Inquire(tmp_path / "inquire", {"dark blue": [1, 0, 0, 1], "red": [0, 1, 0]})
    on_cpu = ["--option", "gpus=0"]  # The driver then has no need to import torch.
    driver = on_ray(
        [miniature, *SAMPLE, "--limit", 4, "--option", "batch_size=1", *on_cpu],
        [encoder, "--task", data.task, "--data", data.root, "--results", "ranked", *on_cpu],
    )
    answered, ranked = commands_of(driver)
    alone = harness.evaluate(miniature, "sample", limit=4, results="alone", cache="own")
    assert_same_run(answered, alone)
    alone = harness.evaluate(encoder, data.task, data=data.root, results="alone", cache="own")
    assert ranked.json["metrics"] == alone.to_dict()["metrics"]


@pytest.mark.xdist_group("ray")
def test_what_cannot_start_is_refused_and_a_failing_engine_is_restarted(on_ray):
    Path("empty").mkdir()
    many_gpus = ["--option", "gpus=64", "--option", "device=cuda", "--replicas", "2"]
    driver = on_ray(
        ["hf:empty", *SAMPLE, *many_gpus],
        ["faulty:missing", *SAMPLE],
        ["faulty:unreliable", *SAMPLE, "--timeout=3"],
    )
    too_large, missing, unreliable = commands_of(driver)
    too_large.assert_refused("128 GPUs")
    missing.assert_refused("could not be loaded")
    assert unreliable.code == 0
    assert unreliable.counts["answered"] == 9
    assert "replica died" in unreliable.err
    assert "is silent" in unreliable.err
