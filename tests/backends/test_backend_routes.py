"""What differs between backends: names, keys, parameters and endpoints."""

import sys
from pathlib import Path

import pytest

from tests.support.command import evaluate, run
from tests.support.provider import KEY
from tests.support.provider_replies import Http
from tests.support.recorded_vllm import recorded

pytestmark = pytest.mark.server

VLLM = "vllm:HuggingFaceTB/SmolVLM-256M-Instruct"


@pytest.mark.parametrize(
    ("backend", "variable"),
    [
        ("gpt-4o", "OPENAI_API_KEY"),
        ("claude-sonnet-4-6", "ANTHROPIC_API_KEY"),
        ("gemini-3-flash-preview", "GEMINI_API_KEY"),
    ],
)
def test_a_missing_key_is_refused_and_leaves_no_run(data, provider, monkeypatch, backend, variable):
    monkeypatch.delenv(variable)
    evaluate(data, backend=backend).assert_refused(variable)
    assert not provider.arrivals
    assert run("runs", "--json").json == {"runs": []}


def test_stored_replies_need_no_key(data, monkeypatch):
    evaluate(data)
    monkeypatch.delenv("OPENAI_API_KEY")
    assert evaluate(data).counts["cached"] == 12


@pytest.mark.parametrize(
    ("backend", "flags", "words"),
    [
        ("llava", [], ["--backend", "llava", "ROUTE:MODEL"]),
        ("opnai:gpt-4o", [], ["--backend", "Did you mean 'openai'"]),
        ("litellm:gemini-3", [], ["PROVIDER/MODEL"]),
        ("litellm:nobody/model", [], ["no provider 'nobody'"]),
        ("gpt-4o", ["--base-url", "localhost:8000"], ["--base-url", "http://"]),
        ("claude-sonnet-4-6", ["--temperature", 0], ["--temperature", "anthropic"]),
        ("gpt-4o", ["--ray", "local"], ["--ray", "hf:"]),
        ("gpt-4o", ["--replicas", 2], ["--replicas", "--ray local"]),
        ("gpt-4o", ["--option", "detail=huge"], ["--option", "detail", "high, low, original"]),
    ],
)
def test_what_a_backend_cannot_do_is_refused(data, provider, backend, flags, words):
    evaluate(data, *flags, backend=backend).assert_refused(*words)
    assert not provider.arrivals


def test_a_missing_extra_gives_the_install_command(data, monkeypatch):
    monkeypatch.setitem(sys.modules, "litellm", None)
    evaluate(data, backend="grok-4").assert_refused('pip install ".[litellm]"')


def test_unlisted_and_retiring_models_only_warn(data):
    unlisted, retiring = evaluate(data, backend="gpt-99"), evaluate(data)
    assert unlisted.code == retiring.code == 0
    assert "gpt-99 is not a model that this version knows" in unlisted.err
    assert unlisted.json["cost_usd"] is None
    assert "retired on 2027-01-14" in retiring.err


@pytest.mark.parametrize(
    ("backend", "field", "sent"),
    [
        ("gpt-5.6-sol", "reasoning_effort", "low"),
        ("gpt-5.5-pro", "reasoning", {"effort": "low"}),
        ("claude-opus-4-8", "output_config", {"effort": "low"}),
    ],
)
def test_reasoning_effort_is_sent_in_each_providers_form(data, provider, backend, field, sent):
    assert evaluate(data, "--reasoning-effort", "low", backend=backend).code == 0
    assert provider.asked[0].body[field] == sent


def test_a_temperature_of_zero_is_sent(data, provider):
    evaluate(data, "--temperature", 0)
    assert provider.asked[0].body["temperature"] == 0


def test_a_vllm_server_gets_the_constraint_but_not_the_openai_key(data, provider):
    done = evaluate(data, "--base-url", f"{provider.url}/vllm/v1", "--constrain", backend=VLLM)
    assert done.json["constrained"]
    assert "Order: " in provider.asked[0].body["structured_outputs"]["regex"]
    assert ("vllm", KEY) not in provider.credentials


def test_a_password_in_the_base_url_is_not_stored(data, provider):
    url = provider.url.replace("//", "//me:hunter2hunter2@") + "/vllm/v1"
    done = evaluate(data, "--base-url", url, backend=VLLM)
    assert done.code == 0
    assert "hunter2" not in Path(done.json["run"], "run.json").read_text() + done.out + done.err


@pytest.mark.parametrize(
    ("name", "status", "stops"),
    [
        ("model", 404, True),
        ("context", 400, True),
        ("too-many-images", 400, False),
        ("bad-image", 400, False),
    ],
)
def test_recorded_vllm_errors(data, provider, name, status, stops):
    body = recorded(f"error-{name}")
    provider.script = lambda asked: Http(status, body)
    done = evaluate(data, "--base-url", f"{provider.url}/vllm/v1", "--concurrency", 1, backend=VLLM)
    assert body["error"]["message"][:30] in done.err
    assert len(provider.asked) == (1 if stops else 12)


def test_a_recorded_vllm_response_is_read(data, provider):
    provider.script = lambda asked: Http(200, recorded("response-json-schema"))
    done = evaluate(data, "--base-url", f"{provider.url}/vllm/v1", backend=VLLM)
    assert done.counts == {"samples": 12, "answered": 12}
    assert done.value("known/order/accuracy") == 0
