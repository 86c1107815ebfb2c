"""Real models on a real local Ray cluster, in a network namespace that has only loopback."""

import json
import os
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

import harness
from tests.support.command import Finished, finish, start, wait_until
from tests.support.isolated import ISOLATED, can_isolate
from tests.support.miniature import save_miniature_encoder
from tests.support.published import Inquire
from tests.support.servers import QUICK_START
from tests.support.specimens import ROOT

pytestmark = [
    pytest.mark.real_model,
    pytest.mark.skipif(not can_isolate(), reason="needs Linux network namespaces"),
]
uses_torch = pytest.mark.xdist_group("model")
"""These tests go to the worker that has imported torch for the other real models."""
needs_no_torch = pytest.mark.xdist_group("ray")
WITH_THE_TESTS = f"{QUICK_START['PYTHONPATH']}{os.pathsep}{ROOT}"
NO_IDLE_WORKERS = {"RAY_enable_worker_prestart": "0", "RAY_prestart_worker_first_driver": "0"}


@pytest.fixture
def on_ray():
    started = []

    def launch(backend, *flags, through=(), **environment):
        own = {"HF_HUB_OFFLINE": "1", "RAY_TMPDIR": folder, "RAY_AUTH_TOKEN": "dummy-token"}
        # By default Ray's workers yield to every other process, and starve on a busy machine.
        own |= {"RAY_worker_niceness": "0"} | NO_IDLE_WORKERS | QUICK_START | environment
        flags = ["--backend", backend, "--ray", "local", "--json", *flags]
        started.append(start("eval", *flags, under=[*ISOLATED, *through], env=os.environ | own))
        return started[-1]

    with tempfile.TemporaryDirectory() as folder:  # Short, since it will hold Unix sockets.
        yield launch
        for process in started:
            process.kill()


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


# A replica's second call waits to be killed, so that the run cannot end before the test has looked.
HOLDING = """
import sys
if any("default_worker.py" in argument for argument in sys.orig_argv):
    import asyncio, pathlib
    to_thread, calls = asyncio.to_thread, []
    async def held(function, *given, **named):
        calls.append(function.__name__)
        if calls.count("generate") > 1 and not pathlib.Path("killed").exists():
            pathlib.Path("held").touch()
            await asyncio.Event().wait()
        return await to_thread(function, *given, **named)
    asyncio.to_thread = held
"""


@uses_torch
def test_a_killed_worker_loses_nothing_and_the_scores_are_those_of_one_process(on_ray, miniature):
    alone = harness.evaluate(miniature, "sample", limit=4, results="alone", cache="own")
    flags = ["--task", "sample", "--limit", 4, "--replicas", 2, "--option", "batch_size=1"]
    flags += ["--option", "gpus=0"]  # The driver then has no need to import torch.
    Path("site").mkdir()
    usual = Path(QUICK_START["PYTHONPATH"], "sitecustomize.py").read_text()
    Path("site/sitecustomize.py").write_text(usual + HOLDING)
    driver = on_ray(miniature, *flags, PYTHONPATH=f"{Path('site').absolute()}{os.pathsep}{ROOT}")
    wait_until(
        lambda: (replies_in("results") and Path("held").exists()) or driver.poll() is not None
    )
    processes = descendants(driver.pid)
    workers = [pid for pid, command in processes.items() if command.startswith("ray::Worker")]
    assert len(workers) == 2
    for unwanted in ("dashboard.py", "monitor.py"):
        assert not any(unwanted in command for command in processes.values())
    Path("killed").touch()
    for worker in workers:
        os.kill(worker, signal.SIGKILL)

    done = finish(driver)
    assert done.code == 0, done.err
    assert done.counts == {"samples": 4, "answered": 4}
    assert "A replica died" in done.err
    assert sorted(replies_in("results")) == sorted(replies_in("alone"))
    assert list(harness.score(done.json["run"]).records().reply) == list(alone.records().reply)
    assert done.json["metrics"] == alone.to_dict()["metrics"]
    wait_until(lambda: not any(Path(f"/proc/{pid}/exe").exists() for pid in processes))


@uses_torch
def test_embeddings_rank_alike_on_a_replica(on_ray, tmp_path):
    encoder = f"embed:{save_miniature_encoder(tmp_path / 'encoder')}"
    data = Inquire(tmp_path / "inquire", {"dark blue": [1, 0, 0, 1], "red": [0, 1, 0]})
    alone = harness.evaluate(encoder, data.task, data=data.root, results="alone", cache="own")
    flags = ["--task", data.task, "--data", data.root, "--option", "gpus=0"]
    done = finish(on_ray(encoder, *flags))
    assert done.json["metrics"] == alone.to_dict()["metrics"]


@needs_no_torch
def test_what_cannot_start_is_refused_and_a_failing_engine_is_restarted(on_ray):
    """The three commands share one cluster, which takes longer to start than they do to run."""
    Path("empty").mkdir()
    many_gpus = ["--option", "gpus=64", "--option", "device=cuda", "--replicas", "2"]
    commands = [["hf:empty", *many_gpus], ["faulty:missing"], ["faulty:unreliable", "--timeout=3"]]
    script = [sys.executable, Path(__file__).with_name("faulty_engine.py"), json.dumps(commands)]
    # The script takes the place of the usual command, in the same isolated network.
    driver = finish(on_ray("unused", through=script, PYTHONPATH=WITH_THE_TESTS))
    assert driver.code == 0, driver.err
    too_large, missing, unreliable = (Finished(*done) for done in driver.json)
    too_large.assert_refused("128 GPUs")
    missing.assert_refused("could not be loaded")
    assert unreliable.code == 0
    assert unreliable.counts["answered"] == 9
    assert "replica died" in unreliable.err
    assert "is silent" in unreliable.err
