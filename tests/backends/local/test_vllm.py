"""vLLM in process and as several servers, on a real server's recorded responses."""

import json
import os
import socket
from itertools import groupby
from pathlib import Path

import pytest

import harness
from tests.support.command import evaluate
from tests.support.loopback import serving
from tests.support.provider import Provider
from tests.support.provider_replies import Cut, Http, Says
from tests.support.published import BioInteract, Inquire
from tests.support.recorded_vllm import RecordedVllm, recorded
from tests.support.waiting import until

SERVED = "vllm:HuggingFaceTB/SmolVLM-256M-Instruct"
LOCAL = "vllm:model"


@pytest.fixture
def vllm(monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    Path("model").mkdir()
    Path("model/config.json").write_text("{}")
    return RecordedVllm(monkeypatch)


def options(*pairs):
    return [flag for pair in pairs for flag in ("--option", pair)]


def journalled():
    return sum(path.read_text().count('"reply"') for path in Path().glob("results/*/journal.jsonl"))


def test_the_engine_gets_its_options_and_the_constraint(data, vllm):
    given = ["tensor-parallel-size=2", "enforce_eager=True", 'mm_processor_kwargs={"size": 3}']
    done = evaluate(data, "--constrain", *options(*given), backend=LOCAL)
    assert done.counts == {"samples": 12, "answered": 12}
    assert done.json["period"] is None
    [started] = vllm.started
    assert started.tensor_parallel_size == 2
    assert started.enforce_eager is True
    assert started.mm_processor_kwargs == {"size": 3}
    assert started.revision is None
    assert "Order: " in vllm.asked[0].sampling.structured_outputs.regex
    assert vllm.asked[0].sampling.temperature == 0
    assert vllm.asked[0].sampling.skip_special_tokens is False
    assert os.environ["VLLM_NO_USAGE_STATS"] == "1"
    assert evaluate(data, "--constrain", *options(*given), backend=LOCAL).counts["cached"] == 12
    assert len(vllm.started) == 1


def test_first_token_logprobs_match_the_servers(tmp_path, vllm, provider):
    data = Inquire(tmp_path / "inquire", {"a moth": [1, 0]})
    provider.script = lambda asked: Http(200, recorded("response-logprobs"))
    here = harness.evaluate(LOCAL, data.task, data=data.root)
    there = harness.evaluate(SERVED, data.task, data=data.root, base_url=f"{provider.url}/vllm/v1")
    chances = [list(result.records().verdict_confidence) for result in (here, there)]
    assert chances[0] == chances[1] == pytest.approx([0.4378] * 2, abs=1e-4)
    assert vllm.asked[0].sampling.logprobs == 20


def test_questions_about_one_photo_go_together_and_photo_first(tmp_path, vllm):
    data = BioInteract(tmp_path / "bio")
    assert evaluate(data, "--perturb", "paraphrase", "--perturb", "flip", backend=LOCAL).code == 0
    assert {tuple(part["type"] for part in a.parts) for a in vllm.asked} == {("image_pil", "text")}
    photos = [asked.parts[0]["uuid"] for asked in vllm.asked]
    assert len(set(photos)) >= 10
    assert len(list(groupby(photos))) <= 20 < len(photos) / 10


@pytest.mark.parametrize("flags", [[], ["--strategy", "rank-by-rank"], ["--perturb", "flip"]])
def test_the_queue_is_kept_full_and_replies_are_journalled_as_they_finish(crowd, vllm, flags):
    async def script(asked):
        await until(lambda: vllm.most_in_flight == 8)
        if asked is vllm.asked[0]:
            await until(lambda: journalled() >= 39)
        return await vllm.default(asked)

    vllm.script = script
    assert evaluate(crowd(40), *flags, *options("max_num_seqs=4"), backend=LOCAL).code == 0
    assert vllm.most_in_flight == 8


def test_each_draw_has_its_own_seed(data, vllm):
    evaluate(data, "--draws", 3, "--temperature", 0.7, backend=LOCAL)
    assert len({asked.sampling.seed for asked in vllm.asked}) == 36


@pytest.mark.slow
def test_the_identity_covers_what_changes_replies_and_nothing_else(data, vllm):
    def is_cached(*pairs):
        done = evaluate(data, *options(*pairs), backend=LOCAL)
        assert done.code == 0
        return "cached" in done.counts

    assert not is_cached()
    assert is_cached("tensor_parallel_size=4", "max_model_len=999", "enforce_eager=true")
    assert not is_cached("quantization=fp8")
    assert not is_cached('mm_processor_kwargs={"max_pixels": 1000}')
    for template in ("{{ a }}", "{{ b }}"):
        Path("chat.jinja").write_text(template)
        assert not is_cached("chat_template=chat.jinja")
        assert vllm.asked[-1].chat.chat_template == template
    for name in ("model.safetensors", "chat_template.json", "preprocessor_config.json"):
        Path("model", name).write_text("changed")
        assert not is_cached()


@pytest.mark.parametrize("fault", ["prompt", "reply"])
def test_what_does_not_fit_the_context_fails_alone(data, vllm, fault):
    async def script(asked):
        output = await vllm.default(asked)
        if asked.id == "3" and fault == "prompt":
            raise ValueError("The prompt (length 3000) is longer than the maximum model length.")
        if asked.id == "3":
            output.outputs[0].finish_reason = "length"
        return output

    vllm.script = script
    done = evaluate(data, backend=LOCAL)
    assert done.code == 3
    assert done.counts["answered"] == 11
    assert done.counts["failed"] == 1
    assert "Raise --option max_model_len" in done.err
    assert evaluate(data, *options("max_model_len=4096"), backend=LOCAL).counts["cached"] == 11


def test_an_engine_that_dies_keeps_what_it_finished_and_says_what_to_change(data, vllm):
    async def script(asked):
        if int(asked.id) < 5:
            return await vllm.default(asked)
        vllm.errored = True
        raise RuntimeError("EngineCore encountered an issue.")

    vllm.script = script
    done = evaluate(data, backend=LOCAL)
    assert done.code == 3
    assert done.counts["answered"] == 5
    assert "gpu_memory_utilization" in done.json["stopped"]


def test_no_gpu_and_no_memory_say_what_to_change(data, vllm):
    vllm.start_error = RuntimeError("Engine core initialization failed. See root cause above.")
    evaluate(data, backend=LOCAL).assert_refused("max_model_len", "tensor_parallel_size")
    vllm.platform.device_type = ""
    evaluate(data, backend=LOCAL).assert_refused("no GPU", "hf:model", "--base-url")


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("max_model_length=9", "Did you mean 'max_model_len'"),
        ("tensor_parallel_size=two", "tensor_parallel_size"),
        ("mm_processor_kwargs={size:3}", "is not JSON"),
        ("chat_template=gone.jinja", "chat_template"),
        ("hf_token=hf_0123456789", "HF_TOKEN"),
    ],
)
def test_a_bad_option_is_refused(data, vllm, option, words):
    evaluate(data, *options(option), backend=LOCAL).assert_refused(words)


def test_without_the_package_the_extra_is_named(data, monkeypatch):
    monkeypatch.setattr("harness.backends.local.running.find_spec", lambda name: None)
    evaluate(data, backend=LOCAL).assert_refused('pip install ".[vllm]"')


@pytest.fixture
def second():
    server = Provider()
    with serving(server.routes()) as server.url:
        yield server


def urls(*servers):
    return [flag for server in servers for flag in ("--base-url", f"{server.url}/vllm/v1")]


def test_the_least_busy_server_gets_the_work(crowd, provider, second):
    data = crowd(80)
    provider.script = lambda asked: Says(data.perfect(asked), until=lambda: second.asked)
    second.script = lambda asked: Says(
        data.perfect(asked), until=lambda: len(provider.asked) + len(second.asked) >= 80
    )
    done = evaluate(data, *urls(provider, second), "--concurrency", 4, backend=SERVED)
    assert done.value("known/species/accuracy") == 1
    assert len(provider.asked) + len(second.asked) == 80
    assert 0 < len(second.asked) < 20
    assert max(in_flight for _, in_flight in second.arrivals) <= 2


def test_a_server_that_dies_loses_nothing(crowd, provider, second):
    data = crowd(80)
    second.script = lambda asked: data.perfect(asked) if len(second.asked) < 6 else Cut
    provider.script = lambda asked: Says(data.perfect(asked), until=lambda: len(second.asked) >= 6)
    done = evaluate(data, *urls(second, provider), "--concurrency", 4, backend=SERVED)
    assert done.code == 0
    assert done.value("known/species/accuracy") == 1
    assert len(second.answered) == 5
    assert len(provider.answered) == 75
    assert len(second.asked) < 20


def test_a_server_that_never_came_up_is_named_and_passed_over(crowd, provider):
    data = crowd(40)
    provider.script = lambda asked: Says(data.perfect(asked), delay=0.1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dead = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        done = evaluate(
            data, "--base-url", dead, *urls(provider), "--concurrency", 2, backend=SERVED
        )
    assert done.code == 0
    assert f"{dead} is down" in done.err


def test_adding_or_moving_servers_keeps_the_replies(data, provider, second):
    evaluate(data, *urls(provider), backend=SERVED)
    assert evaluate(data, *urls(provider, second), backend=SERVED).counts["cached"] == 12
    evaluate(data, *urls(provider), *options("name=lab"), backend=SERVED)
    moved = evaluate(data, *urls(second), *options("name=lab"), backend=SERVED)
    assert moved.counts["cached"] == 12
    assert second.asked == []
    spec = json.loads(Path(moved.json["run"], "run.json").read_text())["spec"]
    assert spec["backend"]["endpoint"] == "lab"


def test_a_server_with_another_model_is_named_and_retired(crowd, provider, second):
    second.script = lambda asked: Http(404, recorded("error-model"))
    done = evaluate(crowd(40), *urls(second, provider), backend=SERVED)
    assert done.code == 0
    assert len(provider.answered) == 40
    assert f"{second.url}/vllm/v1 is out of use" in done.err


@pytest.mark.slow
def test_a_photos_questions_mostly_go_to_one_server(tmp_path, provider, second):
    def arrived():
        return len(provider.asked) + len(second.asked)

    def script(asked):
        """Servers with a queue: each call waits until 24 of the 372 have come after it."""
        turn = min(arrived() + 24, 372)
        return Says("Yes", until=lambda: arrived() >= turn)

    provider.script = second.script = script
    data = BioInteract(tmp_path / "bio", photos_each=12)
    assert evaluate(data, *urls(provider, second), backend=SERVED).code == 0
    here, there = ({asked.photos[0] for asked in server.asked} for server in (provider, second))
    assert min(len(here), len(there)) > 15
    assert len(here & there) < 30


def test_an_ablation_loads_its_engine_once(data, vllm):
    found = harness.ablate(LOCAL, data.task, {"format": None}, data=data.root)
    assert found["status"] == "complete"
    assert len(vllm.started) == 1
    assert vllm.is_shut_down


def test_an_engine_is_shut_down_if_the_run_cannot_begin(data, vllm):
    evaluate(data, "--price", "1e9,1e9", backend=LOCAL).assert_refused("consent")
    assert vllm.is_shut_down
