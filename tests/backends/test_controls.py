"""Thinking, schemas, extra fields, prompt caching, asking again, and the doctor."""

import json
import shutil
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import pytest

import harness
from tests.support.command import eval_arguments, evaluate, run
from tests.support.every_task import lay_out
from tests.support.provider_replies import Http, Says
from tests.support.published import TRIPLETS, BioInteract
from tests.support.specimens import KNOWN, Specimens, lines, photo_bytes, photo_number

ADAPTIVE = {"type": "adaptive", "display": "summarized"}
BEDROCK_HAIKU = "bedrock:us.anthropic.claude-haiku-4-5-20251001-v1:0"
OPENROUTER = "openrouter:anthropic/claude-sonnet-4.6"


def within(body, path):
    for key in path.split("."):
        body = body[key]
    return body


@pytest.mark.server
@pytest.mark.parametrize(
    ("backend", "flags", "path", "sent", "cap"),
    [
        ("claude-sonnet-4-6", "--reasoning-effort low", "thinking", ADAPTIVE, 8192),
        ("claude-opus-4-8", "--reasoning-effort high", "thinking", ADAPTIVE, 32_000),
        (
            "claude-opus-4-8",
            "--reasoning-effort low --thinking off",
            "thinking.type",
            "disabled",
            8192,
        ),
        ("claude-sonnet-4-6", "--thinking 2000", "thinking.budget_tokens", 2000, 6096),
        ("claude-haiku-4-5", "--thinking on", "thinking.budget_tokens", 8192, 12_288),
        (
            BEDROCK_HAIKU,
            "--thinking 4096",
            "additionalModelRequestFields.thinking.budget_tokens",
            4096,
            8192,
        ),
        ("gpt-5.6-sol", "--thinking off", "reasoning_effort", "none", 8192),
        ("gpt-5.6-sol", "--thinking on", "reasoning_effort", "medium", 25_000),
        ("gpt-5.6-sol", "--reasoning-effort xhigh", "reasoning_effort", "xhigh", 64_000),
        ("gpt-5.5-pro", "--thinking on", "reasoning.summary", "auto", 25_000),
        (
            "gemini-2.5-flash",
            "--thinking 500",
            "generationConfig.thinkingConfig.thinkingBudget",
            500,
            4596,
        ),
        (
            "gemini-2.5-flash",
            "--thinking off",
            "generationConfig.thinkingConfig.thinkingBudget",
            0,
            8192,
        ),
        (OPENROUTER, "--thinking 2000", "reasoning", {"max_tokens": 2000}, 6096),
        (
            OPENROUTER,
            "--reasoning-effort low",
            "reasoning",
            {"effort": "low", "enabled": True},
            8192,
        ),
        ("ollama:qwen3-vl:8b", "--thinking off", "reasoning_effort", "none", 8192),
    ],
)
def test_thinking_is_sent_in_each_routes_form(data, provider, backend, flags, path, sent, cap):
    assert evaluate(data, *flags.split(), "--limit", 1, backend=backend).code == 0
    asked = provider.asked[0]
    assert within(asked.body, path) == sent
    assert asked.max_tokens == cap


def test_a_vllm_server_is_told_through_its_template(data, provider):
    backend, url = "vllm:HuggingFaceTB/SmolVLM-256M-Instruct", f"{provider.url}/vllm/v1"
    evaluate(data, "--base-url", url, "--thinking", "off", backend=backend)
    assert provider.asked[0].body["chat_template_kwargs"] == {"enable_thinking": False}


@pytest.mark.parametrize(
    ("backend", "flags", "words"),
    [
        ("gpt-4o", ["--thinking", "on"], "does not support it"),
        ("gpt-4o", ["--reasoning-effort", "low"], "does not support it"),
        ("gpt-5.6-sol", ["--thinking", 2000], "It takes off or on"),
        ("gpt-5.6-sol", ["--thinking", "maybe"], "off, on or a number"),
        ("gpt-5.6-sol", ["--reasoning-effort", "hihg"], "Did you mean 'high'"),
        ("gpt-5.6-sol", ["--reasoning-effort", "high", "--thinking", "off"], "clash"),
        ("gpt-5.6-sol", ["--set", "confidence=logprobs"], "It needs --thinking off"),
        ("claude-opus-5-5", ["--thinking", "off"], "It takes on"),
        ("claude-opus-4-8", ["--thinking", 2000], "It takes off or on"),
        ("claude-haiku-4-5", ["--reasoning-effort", "low"], "Pass --thinking"),
        (BEDROCK_HAIKU, ["--reasoning-effort", "high"], "Pass --thinking"),
        ("claude-haiku-4-5", ["--thinking", 500], "at least 1,024"),
        ("claude-haiku-4-5", ["--thinking", 2000, "--max-tokens", 2000], "below --max-tokens"),
        ("gpt-4o,gpt-5.4", [], "not one model's name"),
        ("gpt-4o", ["--extra-body", "{seed: 1}"], "not JSON"),
        ("gpt-4o", ["--extra-body", "[1]"], "must be an object"),
        ("gpt-4o", ["--extra-body", '{"n": 5}'], "--max-cost"),
        ("gpt-4o", ["--extra-body", '{"api_key": "hunter2"}'], "would be stored"),
        ("gpt-4o", ["--extra-body", '{"a": [{"X-Api-Key": "hunter2"}]}'], "would be stored"),
        ("gpt-4o", ["--extra-body", '{"generation_config": {"candidate_count": 2}}'], "--max-cost"),
        ("gpt-4o", ["--extra-body", '{"service_tier": "priority"}'], "--price"),
        ("gpt-4o", ["--temperature", 0, "--extra-body", '{"temperature": 1}'], "overrule"),
        (
            OPENROUTER,
            ["--thinking", "off", "--extra-body", '{"reasoning": {"effort": "low"}}'],
            "overrule",
        ),
        ("grok-4", ["--reasoning-effort", "low"], "does not support it"),
        ("gpt-6-astra", ["--reasoning-effort", "none"], "It takes low, medium"),
        ("bedrock:us.anthropic.claude-opus-4-8", ["--temperature", 0], "does not support it"),
        ("gpt-4o", ["--ask-again", "wrong"], "refused, truncated, invalid"),
    ],
)
def test_a_control_that_cannot_work_is_refused_even_in_a_dry_run(data, backend, flags, words):
    evaluate(data, *flags, "--dry-run", backend=backend).assert_refused(words)


def test_replies_bought_without_thinking_are_not_reused_for_an_effort(data, provider):
    for thinking in (["--thinking", "off"], []):
        evaluate(data, "--reasoning-effort", "low", *thinking, backend="claude-opus-4-8")
    assert len(provider.asked) == 24


@pytest.mark.server
@pytest.mark.parametrize("backend", ["claude-sonnet-4-6", "gpt-5.5-pro", "gemini-3-flash-preview"])
def test_thoughts_their_tokens_and_the_latency_are_recorded(data, provider, backend):
    provider.script = lambda a: Says(
        data.perfect(a), thoughts="Scales.", reasoning_tokens=7, delay=0.02
    )
    harness.evaluate(backend, data.task, data=data.root, thinking="on")
    shutil.rmtree("results")
    records = harness.evaluate(backend, data.task, data=data.root, thinking="on").records()
    assert set(records["thoughts"]) == {"Scales."}
    assert set(records["reasoning_tokens"]) == {7}
    assert (records["latency_s"] >= 0.02).all()
    assert len(provider.asked) == 12


@pytest.mark.parametrize("thought", ["<think>\nScales.\n</think>\n", "Scales.</think>"])
def test_thoughts_between_tags_are_recorded_too(data, provider, thought):
    provider.script = lambda asked: thought + data.perfect(asked)
    result = harness.evaluate("ollama:qwen3-vl:8b", data.task, data=data.root)
    assert set(result.records()["thoughts"]) == {"Scales."}
    assert result.metrics["known/species/f1"].value == 1


def test_a_thoughts_first_token_is_never_scored():
    flags = ["--backend", "ollama:qwen3-vl:8b", "--thinking", "on", "--dry-run"]
    run("eval", *lay_out("inquire-rerank"), *flags).assert_refused("--thinking off")


def test_an_answer_that_comes_only_as_thoughts_has_its_cause_named(data, provider):
    provider.script = lambda asked: Says(None, thoughts=data.perfect(asked))
    done = evaluate(data, backend="ollama:qwen3-vl:8b")
    assert "12 replies of those with only thoughts" in done.err


@pytest.mark.parametrize("flags", [["--reasoning-effort", "none"], ["--thinking", "off"]])
def test_log_probabilities_are_sent_without_thinking(data, provider, flags):
    assert evaluate(data, *flags, "--set", "confidence=logprobs", backend="gpt-5.6-sol").code == 0
    assert provider.asked[0].body["logprobs"] is True


def schema_in(body):
    if isinstance(body, dict) and body.get("type") == "object":
        return body
    inner = body.values() if isinstance(body, dict) else ()
    return next(filter(None, map(schema_in, inner)), None)


def instance_of(schema, name):
    if schema["type"] == "object":
        above = (
            {"order": "Poales", "family": "Poaceae", "genus": "Poa"} if name != "Unknown" else {}
        )
        fields = schema["properties"].items()
        return {key: instance_of(inner, above.get(key, name)) for key, inner in fields}
    if schema["type"] == "array":
        return [instance_of(schema["items"], name)]
    return 80 if schema["type"] == "integer" else schema.get("enum", [name])[-1]


@pytest.mark.parametrize(
    "backend",
    [
        "gpt-4o",
        "gpt-5.5-pro",
        "claude-sonnet-4-6",
        "gemini-3-flash-preview",
        "grok-4",
        OPENROUTER,
        "azure:gpt-4o",
        "ollama:qwen3-vl:8b",
    ],
)
def test_a_hosted_model_is_held_to_a_schema(data, provider, backend):
    def script(asked):
        names = (name or "Unknown" for name in data.lineages[photo_number(asked)])
        return json.dumps(dict(zip(schema_in(asked.body)["properties"], names, strict=True)))

    provider.script = script
    done = evaluate(data, "--constrain", backend=backend)
    assert done.json["constrained"] is True
    assert done.value("known/species/f1") == 1
    assert done.value("novel/species/abstain_rate") == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Unknown", "Poa alpina"])
@pytest.mark.parametrize(
    ("task", "flags"),
    [
        ("terraincognita", "--set explain=on --set confidence=stated"),
        ("terraincognita", "--strategy rank-by-rank"),
        ("terraincognita", "--strategy multiple-choice"),
        ("biointeract", ""),
        ("inquire-rerank", "--set score=stated"),
        ("multispecies", ""),
        ("own-classes", ""),
        ("snakeclef", ""),
        ("plantclef", ""),
        ("birdclef", ""),
    ],
)
def test_whatever_fits_a_formats_schema_is_read(provider, task, flags, name):
    data = lay_out(task)
    provider.script = lambda asked: json.dumps(instance_of(schema_in(asked.body), name))
    done = run("eval", "--backend", "gpt-4o", *data, "--constrain", *flags.split(), "--json")
    assert done.counts["answered"] == done.counts["samples"]


def test_a_manifests_constraint_leaves_hosted_models_alone(provider):
    assert not harness.evaluate("gpt-4o", "sample", limit=1).constrained
    assert "response_format" not in provider.asked[0].body


def test_extra_fields_are_sent_stored_and_part_of_the_key(data, provider):
    done = evaluate(data, "--extra-body", '{"seed": 1, "top_p": 0.5}')
    assert provider.asked[0].body["seed"] == 1
    assert provider.asked[0].body["top_p"] == 0.5
    assert '"top_p"' in Path(done.json["run"], "run.json").read_text()
    again = harness.evaluate(
        "gpt-4o", data.task, data=data.root, extra_body={"top_p": 0.5, "seed": 1}
    )
    assert str(again.run) == done.json["run"]
    assert again.counts["cached"] == 12
    assert "cached" not in evaluate(data, "--extra-body", '{"seed": 2, "top_p": 0.5}').counts
    assert run("history").code == run("report", "--out", "report.html").code == 0


@pytest.mark.parametrize(
    ("backend", "field", "extra", "ours"),
    [
        (OPENROUTER, "provider", {"only": ["anthropic"]}, "require_parameters"),
        ("gemini-3-flash-preview", "generationConfig", {"seed": 1}, "max_output_tokens"),
    ],
)
def test_extra_fields_join_an_object_that_the_harness_sends(
    data, provider, backend, field, extra, ours
):
    evaluate(data, "--thinking", "on", "--extra-body", json.dumps({field: extra}), backend=backend)
    for asked in provider.asked:
        assert extra.items() <= asked.body[field].items()
        assert ours in asked.body[field]
    assert len(provider.asked) == 12


@pytest.mark.server
@pytest.mark.parametrize(
    ("backend", "vary", "field"),
    [
        ("gpt-5.6-sol", "reasoning-effort=low,high", "reasoning_effort"),
        ("claude-sonnet-4-6", "thinking=default,on", "thinking"),
        ("gpt-4o", "temperature=0,1", "temperature"),
        ("gpt-4o", "constrain=off,on", "response_format"),
    ],
)
def test_a_control_is_an_ablation_factor(data, provider, backend, vary, field):
    arguments = eval_arguments(data, "--vary", vary, "--json", backend=backend)[1:]
    name, _, levels = vary.partition("=")
    assert list(run("ablate", *arguments).json["effects"]) == [f"{name}={levels.split(',')[1]}"]
    assert list(Counter(str(asked.body.get(field)) for asked in provider.asked).values()) == [
        12,
        12,
    ]


def cut_below(cap, data, photos):
    def script(asked):
        is_cut = photo_number(asked) in photos and asked.max_tokens < cap
        return Says(data.perfect(asked), "length" if is_cut else "end")

    return script


def test_the_token_cap_is_an_ablation_factor(data, provider):
    provider.script = cut_below(100, data, range(8))
    vary = {"max_tokens": [200, 50]}
    found = harness.ablate("gpt-4o", data.task, vary, data=data.root)
    assert found["effects"]["max_tokens=50"]["known/species/f1"]["value"] == -1
    assert len(provider.asked) == 12 + 8


@pytest.mark.parametrize("lost", [None, "results", "cache/caps"])
def test_raising_the_cap_buys_only_what_was_cut_off(data, provider, lost):
    provider.script = cut_below(100, data, {0, 5})
    assert evaluate(data, "--max-tokens", 60).counts["truncated"] == 2
    if lost:
        shutil.rmtree(lost)
    assert evaluate(data, "--max-tokens", 200, "--dry-run").json["requests"] == 2
    done = evaluate(data, "--max-tokens", 200)
    assert done.counts == {"samples": 12, "answered": 12, "cached": 10}
    assert len(provider.asked) == 14
    assert run("score", done.json["run"], "--json").json["metrics"] == done.json["metrics"]


@pytest.mark.server
def test_a_batch_under_a_lower_cap_is_awaited_and_not_bought_again(data, provider):
    provider.script = cut_below(100, data, {0})
    evaluate(data, "--batch", "--max-tokens", 60)
    flags = ["--batch", "--max-tokens", 200]
    dry = evaluate(data, *flags, "--dry-run").json
    assert dry["requests"] == 0
    assert dry["pending"] == 12
    for _ in range(2):
        assert evaluate(data, *flags).code == 3
        provider.batches.finish()
    assert evaluate(data, *flags).counts["answered"] == 12
    assert len(provider.asked) == 13


def test_an_efforts_larger_default_cap_keeps_the_replies_of_the_old_one(data, provider):
    flags = ["--reasoning-effort", "high"]
    evaluate(data, *flags, "--max-tokens", 8192, backend="gpt-5.6-sol")
    for folder in ("results", "cache/caps"):
        shutil.rmtree(folder)
    assert evaluate(data, *flags, backend="gpt-5.6-sol").counts["cached"] == 12


def test_asking_again_buys_only_those_replies_and_marks_the_run(data, provider):
    poor = {
        0: Says("No.", "refusal"),
        1: "I can't help with that.",
        2: "Lovely!",
        3: Says("O", "length"),
    }
    provider.script = data.perfect_but(poor)
    first = evaluate(data)
    provider.script = data.perfect
    flags = ["--ask-again", "refused", "--ask-again", "invalid"]
    assert evaluate(data, *flags, "--dry-run").json["requests"] == 3
    done = evaluate(data, *flags)
    assert done.counts == {"samples": 12, "answered": 11, "truncated": 1, "cached": 9}
    assert done.json["asked_again"] == ["invalid", "refused"]
    assert "ASKED AGAIN" in done.err
    assert "Lovely!" in harness.score(done.json["run"]).records()["reply"][2]
    assert evaluate(data, *flags).counts["cached"] == 12
    assert evaluate(data).json["metrics"] == first.json["metrics"]
    assert len(provider.asked) == 16  # With the second try of the reply that was cut off.
    assert "ask_again" in run("compare", first.json["run"], done.json["run"]).out


def test_asking_again_goes_on_from_the_turn_that_failed(data, provider):
    def answer(asked):
        return lines(data.lineages[photo_number(asked)]).split("\n")[len(asked.texts) // 2]

    def refuses_one_family(asked):
        is_it = (photo_number(asked), len(asked.texts)) == (0, 3)
        return Says("No.", "refusal") if is_it else answer(asked)

    provider.script = refuses_one_family
    evaluate(data, "--strategy", "rank-by-rank")
    provider.script, before = answer, len(provider.asked)
    done = evaluate(data, "--strategy", "rank-by-rank", "--ask-again", "refused")
    assert done.value("known/species/accuracy") == 1
    assert len(provider.asked) - before == 3
    assert "Not scored" not in done.err


def test_another_seed_says_that_it_shares_its_replies(data):
    assert "shares its replies" not in evaluate(data, "--temperature", 1, "--seed", 1).err
    done = evaluate(data, "--temperature", 1, "--seed", 2)
    assert "shares its replies with that of --seed 1" in done.err
    assert "new --period" in done.err


@pytest.fixture
def large(tmp_path, provider):
    data = Specimens(tmp_path / "large", KNOWN, [], 2, size=(1280, 960))
    provider.script = data.perfect
    return data


@pytest.mark.parametrize("backend", ["claude-sonnet-4-6", "gpt-5.6-sol", OPENROUTER])
@pytest.mark.parametrize(
    ("flags", "writes"),
    [(["--draws", 4], 4), (["--strategy", "rank-by-rank"], 12), ([], 0)],
)
def test_what_is_sent_again_is_written_to_the_cache_once(provider, backend, flags, writes):
    large = Specimens(Path("large"), KNOWN[:2], [], 2, size=(1280, 960))
    provider.script = lambda a: Says(large.perfect(a), delay=0.01)
    if backend == "gpt-5.6-sol":
        flags = [*flags, "--option", "mark_cache=true"]
    expected = evaluate(large, *flags, "--dry-run", backend=backend).json["cost_usd"]
    done = evaluate(large, *flags, backend=backend)
    said = [says for _, says in provider.answered]
    assert sum(says.written_to_cache > 0 for says in said) == writes
    assert sum(says.cached_tokens > 0 for says in said) == len(said) - 4
    assert expected == pytest.approx(done.json["cost_usd"], rel=0.3)
    if backend == "gpt-5.6-sol":
        assert provider.asked[0].body["prompt_cache_options"] == {"mode": "explicit"}


@pytest.mark.server
def test_questions_on_one_photo_share_it_under_the_same_keys(provider):
    with patch.object(photo_bytes, "__defaults__", ((1280, 960), "JPEG")):
        data = BioInteract(Path("b"), TRIPLETS[:1], photos_each=3)
    provider.script = lambda asked: Says("Yes", delay=0.01)
    expected = evaluate(data, "--dry-run", backend="claude-sonnet-4-6").json["cost_usd"]
    spent = evaluate(data, backend="claude-sonnet-4-6").json["cost_usd"]
    assert sum(says.written_to_cache > 0 for _, says in provider.answered) == 3
    assert spent < 0.4 * provider.billed(3, 15)
    assert expected == pytest.approx(spent, rel=0.1)
    shutil.rmtree("results")
    # A batch marks nothing, and finds the same replies.
    assert evaluate(data, "--batch", backend="claude-sonnet-4-6").counts["cached"] == 21


def test_shared_examples_are_cached_and_each_photo_is_not(large, provider):
    provider.script = lambda asked: Says("Unknown", delay=0.01)
    evaluate(large, "--set", "examples=2", backend="claude-sonnet-4-6")
    written = [says.written_to_cache > 0 for _, says in provider.answered]
    assert sum(written) == 1
    assert len(written) > 2


def test_a_gateway_that_writes_every_prompt_is_estimated_so(large):
    direct, through = (
        harness.estimate(
            "gpt-5.6-sol", large.task, data=large.root, price=[1, 0], base_url=url
        ).cost_usd
        for url in ("https://api.openai.com/v1", "http://127.0.0.1:9/v1")
    )
    assert through == pytest.approx(1.25 * direct)


def healthy(asked):
    if schema_in(asked.body):
        return '{"animal": "bear"}'
    thinks = "legs" in asked.text
    return Says("A polar bear.", reasoning_tokens=9 * thinks, alternatives={"A": 0.9})


@pytest.mark.parametrize(
    ("backend", "unsupported"),
    [
        ("gpt-4o", {"thinking"}),
        ("gpt-5.6-sol", set()),
        ("claude-haiku-4-5", {"logprobs"}),
        ("claude-opus-5-5", {"logprobs"}),
        ("gemini-3-flash-preview", {"logprobs"}),
    ],
)
def test_the_doctor_tries_each_feature_for_about_a_cent(provider, backend, unsupported):
    provider.script = healthy
    done = run("doctor", "--backend", backend, "--json")
    features = ["key", "image", "thinking", "schema", "logprobs", "usage", "price"]
    assert {name: check["status"] for name, check in done.json["checks"].items()} == {
        name: "unsupported" if name in unsupported else "ok" for name in features
    }
    assert done.code == 0
    assert 0 < done.json["cost_usd"] < 0.015
    assert not list(Path().iterdir())


def test_the_doctor_does_not_fail_an_unknown_model_for_not_thinking(provider):
    assert harness.doctor("ollama:qwen3-vl:8b")["checks"]["thinking"]["status"] == "unsupported"


@pytest.mark.server
def test_the_doctor_names_what_fails(provider, monkeypatch):
    provider.script = lambda asked: Http(
        200, {"choices": [{"message": {"content": "I see no image."}}]}
    )
    found = harness.doctor("gpt-5.6-sol")
    failed = {name for name, check in found["checks"].items() if check["status"] == "failed"}
    assert failed == {"image", "thinking", "schema", "logprobs", "usage"}
    assert found["cost_usd"] is None
    monkeypatch.setenv("OPENAI_API_KEY", "sk-wrong-0123456789")
    done = run("doctor", "--backend", "gpt-4o")
    assert done.code == 3
    assert "Incorrect API key" in done.out
    assert "skipped" in done.out
    assert "sk-wrong" not in done.out
    monkeypatch.delenv("OPENAI_API_KEY")
    run("doctor", "--backend", "gpt-4o").assert_refused("OPENAI_API_KEY")
