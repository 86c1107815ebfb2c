"""The command against `transformers serve` with SmolVLM, and through a LiteLLM proxy."""

import json
from pathlib import Path

import pytest

import harness
from tests.support.command import evaluate, run
from tests.support.loopback import serving
from tests.support.miniature import link_coarse_smolvlm
from tests.support.provider import KEY, Provider
from tests.support.provider_replies import Http, Says
from tests.support.servers import TRANSFORMERS_SERVE, server
from tests.support.specimens import ROOT, Specimens

LITELLM = ROOT / ".tools/proxy/bin/litellm"
pytestmark = [pytest.mark.real_model, pytest.mark.xdist_group("servers")]


@pytest.fixture(scope="module")
def smolvlm(tmp_path_factory):
    folder = link_coarse_smolvlm(tmp_path_factory.mktemp("smolvlm"))
    command = [*TRANSFORMERS_SERVE, folder, "--device", "cpu", "--dtype", "float32"]
    with server(command, tmp_path_factory.mktemp("served") / "log") as url:
        yield str(folder), f"{url}/v1"


@pytest.fixture(scope="module")
def proxy(tmp_path_factory, smolvlm):
    """Its address, and the stand-in that is behind every model but SmolVLM."""
    if not LITELLM.exists():
        pytest.skip("needs the LiteLLM proxy that `make test` installs")
    folder, upstream = tmp_path_factory.mktemp("proxy"), Provider()
    with serving(upstream.routes()) as url:
        models = {
            "smolvlm": (f"hosted_vllm/{smolvlm[0]}", smolvlm[1]),
            "gpt-4o": ("openai/gpt-4o", f"{url}/openai/v1"),
            "claude-sonnet-4-6": ("anthropic/claude-sonnet-4-6", f"{url}/anthropic"),
        }
        config = {
            "model_list": [
                {
                    "model_name": name,
                    "litellm_params": {"model": model, "api_base": base, "api_key": KEY},
                }
                for name, (model, base) in models.items()
            ],
            "general_settings": {"master_key": KEY},
            "router_settings": {"num_retries": 0, "disable_cooldowns": True},
        }
        (folder / "config.yaml").write_text(json.dumps(config))
        with server([LITELLM, "--config", "config.yaml"], folder / "log") as address:
            yield address, upstream


def ask_for_the_animal(backend, url, *flags):
    Path("animal.jinja").write_text("Which animal is this? Answer in two words.")
    settings = ["--prompt", "animal.jinja", "--limit", 2, "--max-tokens", 8, "--concurrency", 1]
    done = run(
        "eval",
        "--backend",
        backend,
        "--base-url",
        url,
        "--task",
        "sample",
        *settings,
        *flags,
        "--json",
    )
    assert done.code == 0, done.err
    records = harness.score(done.json["run"]).records()
    assert records["reply"].nunique() == 2, "the model does not seem to see the photos"
    assert records["output_tokens"].between(1, 8).all()
    assert (records["input_tokens"] > 32).all()  # The photo is 16 tokens, and the text about 20.


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_transformers_serve(smolvlm, api):
    model, url = smolvlm
    ask_for_the_animal(f"openai:{model}", url, "--option", f"api={api}")


def test_the_doctor_tells_what_a_real_server_ignores(smolvlm):
    model, url = smolvlm
    checks = harness.doctor(f"openai:{model}", base_url=url, extra_body={"temperature": 0})[
        "checks"
    ]
    assert [checks[name]["status"] for name in ("key", "image", "usage")] == ["ok"] * 3
    assert "bear" in checks["image"]["detail"].lower().partition("it said")[2]
    assert [checks[name]["status"] for name in ("thinking", "schema")] == ["unsupported", "failed"]


def test_a_real_model_in_anthropics_format(proxy):
    ask_for_the_animal("anthropic:smolvlm", proxy[0])


@pytest.mark.parametrize("backend", ["claude-sonnet-4-6", "openai:claude-sonnet-4-6"])
def test_thoughts_and_schemas_pass_through_a_gateway(proxy, tmp_path, backend):
    (url, upstream), data = proxy, Specimens(tmp_path / "data")
    upstream.script = lambda asked: Says(data.perfect(asked), thoughts="Scales.")
    done = evaluate(
        data, "--base-url", url, "--reasoning-effort", "low", "--constrain", backend=backend
    )
    assert done.value("known/species/f1") == 1, done.err
    assert set(harness.score(done.json["run"]).records()["thoughts"]) == {"Scales."}
    assert upstream.asked[-1].body["thinking"]["type"] == "adaptive"
    assert not upstream.broken_rules


@pytest.mark.parametrize(
    ("error", "counts", "words"),
    [
        (
            Http(400, {"error": {"message": "Blocked.", "code": "content_policy_violation"}}),
            {"refused": 1},
            "",
        ),
        (
            Http(400, {"error": {"message": "Could not process image."}}),
            {"failed": 1},
            "process image",
        ),
        (
            Http(
                429,
                {
                    "error": {
                        "message": "You exceeded your current quota.",
                        "type": "insufficient_quota",
                    }
                },
            ),
            {},
            "out of credit",
        ),
    ],
)
def test_a_gateways_errors(proxy, tmp_path, error, counts, words):
    (url, upstream), data = proxy, Specimens(tmp_path / "data")
    upstream.script = data.perfect_but({0: error})
    done = evaluate(data, "--base-url", url, "--retries", 1)
    assert counts.items() <= done.counts.items()
    assert words in done.err


def test_a_gateways_own_errors_stop_the_run(proxy, tmp_path, monkeypatch):
    (url, upstream), data = proxy, Specimens(tmp_path / "data")
    upstream.asked.clear()
    assert (
        "Invalid model name" in evaluate(data, "--base-url", url, backend="gpt-4.1").json["stopped"]
    )
    monkeypatch.setenv("OPENAI_API_KEY", "sk-wrong-0123456789")
    assert evaluate(data, "--base-url", url, "--retries", 1, "--concurrency", 1).json["stopped"]
    assert not upstream.asked
