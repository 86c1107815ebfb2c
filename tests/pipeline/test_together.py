"""The runs of one command are asked together, over the same specimens, under one cap."""

import signal
import sys
import tempfile
import threading
import weakref
from collections import Counter
from pathlib import Path

import pytest

import harness
from harness.dispatch.backend_queue import BackendQueue
from harness.dispatch.sender import Sender
from harness.pipeline import data
from harness.pipeline.dispatcher import Dispatcher
from harness.pipeline.experiment import experiments_for
from harness.pipeline.load import load
from tests.support.command import finish, fork, limited, read_until, run
from tests.support.field import FOX, answer
from tests.support.loopback import serving
from tests.support.provider import Provider
from tests.support.provider_replies import Http, Says
from tests.support.together import (
    FOUR_CELLS,
    MODELS,
    assert_paired,
    calls_by_model,
    fox,
    study_beside_a_function,
)
from tests.support.together import mine as mine
from tests.support.waiting import wait_until


def test_a_cap_buys_whole_specimens_in_every_cell():
    flags = {"data": "mine", "max_tokens": 64}
    cap = harness.ablate("gpt-4o", None, FOUR_CELLS, dry_run=True, **flags)["cost_usd"] / 2
    found = harness.ablate("gpt-4o", None, FOUR_CELLS, max_cost=cap, **flags)
    assert found["status"] == "incomplete"
    assert cap / 2 < found["cost_usd"] <= cap
    photos_by_specimen = assert_paired(found["runs"])
    assert list(photos_by_specimen.values()).count(1) <= 1


def test_and_in_every_run_of_a_study():
    Path("study.toml").write_text(
        f'backends = {MODELS}\ntasks = ["own-taxa"]\n[settings]\ndata = "mine"\nmax_tokens = 64'
    )
    cap = harness.run_study("study.toml", dry_run=True)["cost_usd"] / 2
    found = harness.run_study("study.toml", max_cost=cap)
    assert found["cost_usd"] <= cap
    assert_paired(found["runs"])


@pytest.mark.server
def test_and_in_every_batch(provider):
    flags = {"data": "mine", "max_tokens": 64, "batch": True}
    cap = harness.estimate(MODELS, **flags)["max_cost_usd"] / 2
    harness.evaluate(MODELS, max_cost=cap, **flags)
    provider.batches.finish()
    assert_paired([result.run for result in harness.evaluate(MODELS, max_cost=1e-9, **flags)])


def test_an_empty_account_leaves_the_cells_paired(provider):
    no_credit = Http(429, {"error": {"type": "insufficient_quota", "message": "No credit."}})
    provider.script = lambda asked: answer(FOX) if len(provider.asked) <= 80 else no_credit
    assert_paired(
        harness.ablate("gpt-4o", None, FOUR_CELLS, data="mine", concurrency=1)["runs"], loose=8
    )


@pytest.mark.server
@pytest.mark.xdist_group("waiting")
@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_so_does_ctrl_c_and_the_same_command_buys_only_the_rest(provider):
    heard = threading.Event()
    provider.script = lambda asked: Says(
        answer(FOX), until=lambda: len(provider.asked) < 80 or heard.is_set()
    )
    command = ["ablate", "--backend", "gpt-4o", "--data", "mine", "--json", "--concurrency", 2]
    command += ["--vary", "format", "--vary", "explain"]
    process = fork(*command)
    wait_until(lambda: len(provider.asked) >= 80)
    process.send_signal(signal.SIGINT)
    read_until(process, "Ctrl-C again")
    heard.set()
    stopped = finish(process)
    assert stopped.code == 3
    assert len(stopped.json["runs"]) == 4
    assert stopped.json["cost_usd"] == pytest.approx(provider.billed(2.5, 10))
    assert_paired(stopped.json["runs"], loose=8)
    assert run(*command).code == 0
    assert len(provider.asked) == 4 * 60


def test_a_long_dialogue_keeps_up_with_a_short_one(provider):
    no_credit = Http(429, {"error": {"type": "insufficient_quota", "message": "No credit."}})
    provider.script = lambda asked: answer(FOX) if len(provider.asked) <= 100 else no_credit
    vary = {"strategy": ["single", "rank-by-rank"]}
    assert_paired(harness.ablate("gpt-4o", None, vary, data="mine", concurrency=1)["runs"], loose=8)


@pytest.mark.server
@pytest.mark.xdist_group("waiting")
@pytest.mark.skipif(sys.platform == "win32", reason="needs ulimit")
def test_the_models_share_the_limit_on_open_files(provider):
    provider.script = lambda asked: Says(answer(FOX), delay=0.5)
    few_files = limited("NOFILE", 100)
    models = [f"--backend={model}" for model in (*MODELS, "gpt-4o-mini", "gpt-4.1-mini")]
    flags = ["--data", "mine", "--limit", 15, "--concurrency", 64]
    done = finish(fork("eval", *models, *flags, preexec_fn=few_files))
    assert done.code == 0
    assert "ulimit -n" in done.err
    levels = ",".join(str(n / 20) for n in range(20))
    many = ["ablate", models[0], "--data", "mine", "--vary", f"temperature={levels}"]
    finish(fork(*many, preexec_fn=few_files)).assert_refused("20 runs", "ulimit -n")


def test_no_conclusion_comes_from_too_little_data():
    flags = ["--backend", "gpt-4o", "--data", "mine", "--vary", "format", "--max-cost", 1e-6]
    done = run("ablate", *flags)
    assert done.code == 3
    assert "too few" in done.out
    assert "clearly changes" not in done.out


@pytest.mark.server
def test_a_running_batch_is_reserved_before_another_run_spends():
    flags = {"data": "mine", "max_tokens": 64}
    cap = 1.1 * harness.estimate("gpt-4o", batch=True, **flags).max_cost_usd
    harness.evaluate("gpt-4o", batch=True, max_cost=cap, **flags)
    assert harness.evaluate(MODELS[::-1], max_cost=cap, **flags).cost_usd <= cap / 10


def test_the_models_are_in_flight_together(provider):
    def models_heard():
        return {asked.model for asked in provider.asked}

    provider.script = lambda asked: Says(answer(FOX), until=lambda: len(models_heard()) == 2)
    assert harness.evaluate(MODELS, data="mine", limit=2, timeout=20).status == "complete"


def test_one_models_cells_share_its_concurrency(provider):
    provider.script = lambda asked: Says(answer(FOX), delay=0.05)
    harness.ablate("gpt-4o", None, FOUR_CELLS, data="mine", limit=3, concurrency=2)
    assert max(in_flight for _, in_flight in provider.arrivals) <= 2


def test_a_function_can_be_ablated():
    found = harness.ablate(lambda photos, prompt: answer(FOX), None, FOUR_CELLS, data="mine")
    assert found["samples"] == 60


@pytest.mark.server
@pytest.mark.parametrize("batch", [False, True])
def test_a_reply_under_a_low_cap_serves_the_higher_one(batch, provider):
    for _ in range(3):
        harness.ablate(
            "gpt-4o", None, {"max_tokens": [256, 128]}, data="mine", limit=5, batch=batch
        )
        provider.batches.finish()
    assert len(provider.asked) == 10


@pytest.mark.server
def test_a_live_run_neither_repeats_a_batch_nor_loses_its_share_to_one(provider):
    Path("study.toml").write_text(
        'backends = ["gpt-4.1", "gpt-4o", {name = "gpt-4o", batch = true, seed = 1}]\n'
        'tasks = ["own-taxa"]\n[settings]\ndata = "mine"\nmax_tokens = 64'
    )
    cap = harness.run_study("study.toml", dry_run=True)["cost_usd"] / 2
    harness.run_study("study.toml", max_cost=cap)
    provider.batches.finish()
    assert_paired(harness.run_study("study.toml", max_cost=1e-9)["runs"])
    assert max(Counter(str(asked.body) for asked in provider.asked).values()) == 1


def test_consent_for_a_strategy_comes_before_anything_is_paid(provider):
    Path("s.py").write_text("def f(photos, prompt, ask):\n    return ask(photos, 'Say: ' + prompt)")
    flags = {"data": "mine", "limit": 4, "price": (4500, 0)}
    assert harness.estimate("gpt-4o", **flags).cost_usd < 25
    with pytest.raises(harness.InputError, match="consent"):
        harness.ablate("gpt-4o", None, {"strategy": ["single", "s.py:f"]}, **flags)
    assert not provider.asked


def test_a_fault_in_one_run_leaves_the_others_scored(monkeypatch):
    prepare = BackendQueue.prepare

    def faulty(job, request):
        if job.backend.identity.model == "gpt-4.1":
            raise RuntimeError("a fault")
        return prepare(job, request)

    monkeypatch.setattr(BackendQueue, "prepare", faulty)
    with pytest.raises(RuntimeError):
        harness.evaluate(MODELS, data="mine", limit=2)
    assert list(Path("results").glob("*gpt-4o*/metrics.json"))


def test_a_stated_limit_holds_for_all_of_a_providers_models(provider):
    harness.evaluate([*MODELS, "gpt-4o-mini"], data="mine", limit=2, rpm=600)
    times = [time for time, _ in provider.arrivals]
    assert max(times) - min(times) > 0.7  # Eleven gaps of a tenth of a second, and not three.


@pytest.mark.server
@pytest.mark.parametrize("batch", [False, True])
def test_a_request_that_two_runs_need_is_bought_once(batch, provider):
    Path("study.toml").write_text(
        'backends = ["gpt-4o"]\ntasks = ["own-taxa", {name = "own-taxa", perturb = ["blur"]}]\n'
        f'[settings]\ndata = "mine"\nlimit = 5\nbatch = {str(batch).lower()}'
    )
    harness.run_study("study.toml")
    provider.batches.finish()
    found = harness.run_study("study.toml")
    assert found["status"] == "complete"
    assert len(provider.asked) == found["results"][1]["counts"]["samples"] > 10


def test_a_fatal_failure_stops_only_its_own_model(provider):
    provider.script = lambda asked: Http(401) if asked.model == "gpt-4o" else answer(FOX)
    results = harness.evaluate(MODELS, data="mine")
    assert [result.status for result in results] == ["incomplete", "complete"]


def test_ctrl_c_between_two_backends_still_gives_the_json(monkeypatch, provider):
    Path("model.py").write_text("def name(photos, prompt):\n    return 'Order: Carnivora'\n")
    real, calls = Sender.send, []

    def interrupted_before_the_second(*given):
        if calls:
            raise KeyboardInterrupt
        calls.append(given)
        return real(*given)

    monkeypatch.setattr(Sender, "send", interrupted_before_the_second)
    backends = ["--backend", "gpt-4o", "--backend", "python:model.py:name"]
    done = run("eval", *backends, "--data", "mine", "--json")
    assert done.code == 3
    assert done.json["runs"][0]["counts"]["answered"] == len(provider.asked) == 4


@pytest.mark.server
def test_backends_and_servers_are_paired_in_order(provider):
    second = Provider()
    second.script = provider.script
    with serving(second.routes()) as second.url:
        urls = [f"{provider.url}/openai/v1", f"{second.url}/openai/v1"]
        harness.evaluate(MODELS, data="mine", limit=1, base_url=urls)
        with pytest.raises(harness.InputError, match="one for each --backend"):
            harness.evaluate([*MODELS, "gpt-4o-mini"], data="mine", base_url=urls)
    assert {asked.model for asked in provider.asked} == {"gpt-4o"}
    assert {asked.model for asked in second.asked} == {"gpt-4.1"}


def test_a_strategy_keeps_no_decoded_photo_for_later():
    alive = []

    def strategy(photos, prompt, ask):
        alive.append(weakref.ref(photos[0]))
        return ask(photos, prompt)

    kept = []

    def noting(photos, prompt, ask):
        kept.append(sum(one() is not None for one in alive))
        return strategy(photos, prompt, ask)

    harness.estimate("gpt-4o", data="mine", strategy=noting)
    assert len(kept) == 60
    assert max(kept) <= 1


def test_the_cells_of_an_ablation_read_their_data_once(monkeypatch):
    Path("mine/unlisted.jpg").write_bytes(Path("mine/0.jpg").read_bytes() + b"other")
    reads = []
    for step in ("_list_items", "_build_dataset"):
        real = getattr(data, step)
        monkeypatch.setattr(data, step, lambda *a, real=real: reads.append(real) or real(*a))
    vary = {"format": None, "persona": ["entomologist", "none"]}
    found = harness.ablate(MODELS, None, vary, data="mine", limit=2)
    assert len(reads) == 2
    for path in found["runs"]:
        assert "unlisted.jpg" in " ".join(harness.score(path).warnings)


def test_a_dispatcher_asks_a_few_samples_at_a_time_under_one_budget(provider):
    jobs = load(experiments_for(MODELS, None, {"data": "mine", "max_cost": 5}))
    samples = jobs[0].dataset.samples
    foxes = {sample.id for sample in samples if sample.cluster == samples[0].cluster}
    with Dispatcher(Path("cache"), max_cost=5) as dispatcher:
        runs = dispatcher.ask(jobs, only=foxes)
        assert calls_by_model(provider) == dict.fromkeys(MODELS, 30)
        assert [one.score(only=foxes).scores.status for one in runs] == ["complete"] * 2
        with pytest.raises(ValueError, match="only some samples"):
            runs[0].save(runs[0].score(only=foxes))
        assert not list(Path("results").glob("*/metrics.json"))
        dispatcher.ask(jobs[:1])
        assert dispatcher.total_spending.usd > 0
        assert dispatcher.samples_done == 90
        results = dispatcher.finish()
    assert calls_by_model(provider) == {"gpt-4o": 60, "gpt-4.1": 30}
    assert [result.status for result in results] == ["complete", "incomplete"]


def test_a_model_with_no_price_does_not_end_a_study_that_has_a_budget():
    file = study_beside_a_function('"gpt-4o"', '"openai:made-up"')
    found = harness.run_study(file, max_cost=5)
    assert [error["backend"] for error in found["errors"]] == ["openai:made-up"]
    assert [result["status"] for result in found["results"]] == ["complete"] * 2


def test_scores_are_saved_without_a_folder_for_temporary_files(monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", "/dev/null/none")
    files = {path.name for path in harness.evaluate("gpt-4o", data="mine", limit=1).run.iterdir()}
    assert {"metrics.json", "records.parquet"} <= files
    assert not [name for name in files if name.startswith(".")]


def test_the_price_of_an_unknown_model_does_not_replace_a_list_price(provider):
    results = harness.evaluate([fox, "gpt-4o"], data="mine", max_cost=0.03, price=(0, 0))
    assert results[0].cost_usd == 0
    assert 0 < results.cost_usd <= 0.03
    assert results.cost_usd == pytest.approx(provider.billed(2.5, 10))
    both_known = harness.estimate(MODELS, data="mine", price=(0, 0))
    assert both_known["cost_usd"] == 0


def test_a_budget_that_one_models_first_call_cannot_fit_is_refused(provider):
    with pytest.raises(harness.InputError, match="one call to openai:gpt-4o can cost up to"):
        harness.evaluate(["gpt-4o-mini", "gpt-4o"], data="mine", max_cost=0.005)
    assert not provider.asked
