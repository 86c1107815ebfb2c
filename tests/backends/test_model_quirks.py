"""A control means what its name says on each model and route, or is refused in the dry run."""

import json
from pathlib import Path

import pytest

import harness
from harness.backends.hosted import vllm_server
from harness.core import request_keys
from tests.support.command import evaluate, run
from tests.support.every_task import lay_out
from tests.support.provider_replies import Says

ARN = "bedrock:arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/abc"
OPUS = ["--option", "model=claude-opus-5-5"]


@pytest.mark.parametrize("backend", ["gpt-5.4-mini", "gpt-6-luna", "azure:gpt-6-luna"])
def test_scoring_by_the_first_token_on_a_reasoning_model(provider, backend):
    provider.script = lambda asked: Says("Yes, it does.", alternatives={"Yes": 0.8, "No": 0.2})
    flags = ["--backend", backend, "--set", "score=logprobs", "--thinking", "off", "--json"]
    done = run("eval", *lay_out("inquire-rerank"), *flags)
    assert done.code == 0
    assert done.counts["answered"] == done.counts["samples"]
    assert {(a.body["top_logprobs"], a.max_tokens) for a in provider.asked} == {(5, 16)}


@pytest.mark.parametrize(
    ("backend", "flags", "words"),
    [
        ("gpt-5.6-sol", "--reasoning-effort high --temperature 0.5", "--thinking off"),
        ("gpt-5.6-sol", "--temperature 0", "--thinking off"),
        ("gpt-5.4-mini", "--thinking on --temperature 0", "--thinking off"),
        ("gpt-5.6-sol", "--reasoning-effort minimal", "none, low"),
        ("gemini-3.1-pro-preview", "--reasoning-effort max", "low, medium, high"),
        ("gemini-3.1-pro-preview", "--reasoning-effort minimal", "low, medium, high"),
        ("gemini-3.8-flash", "--reasoning-effort none", "low, medium, high"),
        ("gemini-3.8-flash", "--temperature 0", "--temperature"),
        ("vertex:gemini-3-flash-preview", "--reasoning-effort none", "minimal, low"),
        ("gemini-3-flash-preview", "--reasoning-effort disable", "--reasoning-effort"),
        ("litellm:anthropic/claude-sonnet-4-6", "--reasoning-effort minimal", "none, low"),
        ("bedrock:us.anthropic.claude-opus-5-5", "--reasoning-effort none", "low, medium"),
        ("bedrock:us.meta.llama4-scout-17b-instruct-v1:0", "--constrain", "no schema"),
        (ARN, "--constrain", "--option model="),
        (ARN, "--reasoning-effort low", "--option model="),
    ],
)
def test_a_control_that_a_model_lacks_is_refused_in_the_dry_run(data, backend, flags, words):
    evaluate(data, *flags.split(), "--dry-run", backend=backend).assert_refused(words)


@pytest.mark.parametrize(
    ("backend", "flags"),
    [
        ("gpt-5.6-sol", "--thinking off --temperature 0.5"),
        ("gpt-5.6-sol", "--temperature 1"),
        ("gpt-5.4-mini", "--temperature 0"),
        ("gemini-3-flash-preview", "--reasoning-effort minimal --temperature 0"),
        ("gemini-4-neon", "--reasoning-effort xhigh"),
    ],
)
def test_a_control_that_a_model_has_passes(data, backend, flags):
    assert evaluate(data, *flags.split(), "--dry-run", backend=backend).code == 0


@pytest.mark.parametrize("backend", [ARN])
def test_the_model_behind_an_arn_decides_what_is_sent(data, provider, backend):
    assert evaluate(data, *OPUS, "--reasoning-effort", "low", backend=backend).code == 0
    sent = json.dumps(provider.asked[-1].body)
    assert '"effort": "low"' in sent
    assert "budget_tokens" not in sent
    assert evaluate(data, *OPUS, "--constrain", backend=backend).code == 0
    assert "textFormat" in provider.asked[-1].body["outputConfig"]


@pytest.mark.parametrize("backend", [ARN])
def test_an_arns_plain_replies_are_kept_from_before_its_model_was_passed_on(data, backend):
    evaluate(data, "--option", "model=claude-opus-5-5", backend=backend)
    [folder] = [Path(one["run"]) for one in harness.list_runs()]
    spec = json.loads((folder / "run.json").read_text())["spec"]
    del spec["backend"]["settings"]
    key_of = request_keys(spec["backend"], spec["period"])
    with Path("old.jsonl").open("w") as export:
        for line in map(json.loads, (folder / "journal.jsonl").read_text().splitlines()):
            for controls in ({}, {"reasoning_effort": "low"}):
                request = line["request"] | {"params": line["request"]["params"] | controls}
                entry = {"format": 1, "backend": "any", "period": None, "reply": line["reply"]}
                print(json.dumps(entry | {"key": key_of(request)}), file=export)
    assert run("cache", "import", "old.jsonl", "--cache", "old").code == 0
    flags = [*OPUS, "--cache", "old", "--results", "anew", "--dry-run"]
    assert evaluate(data, *flags, backend=backend).json["requests"] == 0
    assert (
        evaluate(data, *flags, "--reasoning-effort", "low", backend=backend).json["requests"] == 12
    )


def test_vllm_keeps_the_markers_of_gemmas_thoughts(data, provider, monkeypatch):
    def script(asked):
        if not asked.body.get("chat_template_kwargs"):
            return data.perfect(asked)
        opens, closes = (
            ("<|channel>", "<channel|>")
            if keeps and asked.body["skip_special_tokens"] is False
            else ("", "")
        )
        return f"{opens}thought\nSpecies: Musca domestica\n{closes}{data.perfect(asked)}"

    def ask(*flags):
        return evaluate(
            data,
            "--base-url",
            f"{provider.url}/vllm/v1",
            *flags,
            backend="vllm:google/gemma-4-E4B-it",
        )

    provider.script, keeps = script, False
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(vllm_server, "thought_marker_change", lambda model: ({}, None))
        ask()
        assert ask("--thinking", "on").value("known/species/accuracy") == 0
    keeps = True
    assert ask().counts["cached"] == 12
    assert ask("--thinking", "on").value("known/species/accuracy") == 1


@pytest.mark.parametrize("route", ["vllm", "openai"])
@pytest.mark.parametrize("model", ["Qwen/Qwen3-VL-8B-Thinking", "Qwen/Qwen3.5-9B"])
def test_an_open_model_that_thinks_has_room_to_on_a_server(data, provider, route, model):
    evaluate(data, "--base-url", f"{provider.url}/vllm/v1", backend=f"{route}:{model}")
    assert {asked.max_tokens for asked in provider.asked} == {8192}


@pytest.mark.parametrize("backend", ["gpt-4o", "litellm:openai/gpt-5.2"])
def test_openai_is_told_not_to_store_the_photos(data, provider, backend):
    evaluate(data, backend=backend)
    assert {asked.body["store"] for asked in provider.asked} == {False}


@pytest.mark.parametrize(
    "backend", ["openrouter:openai/gpt-4o", "litellm:openrouter/openai/gpt-4o"]
)
def test_openrouter_is_told_to_pick_no_host_that_keeps_them(data, provider, backend):
    for own, policy in (({"only": ["openai"]}, "deny"), ({"data_collection": "allow"}, "allow")):
        evaluate(data, "--extra-body", json.dumps({"provider": own}), backend=backend)
        assert provider.asked[-1].body["provider"] == own | {"data_collection": policy}
    evaluate(data, backend=backend)
    assert provider.asked[-1].body["provider"] == {"data_collection": "deny"}
