"""harness ablate, and the prompt factors that it varies."""

import json
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import harness
from harness.features.ablate import ablate as ablation
from harness.storage import periods
from tests.support.command import eval_arguments, evaluate, run
from tests.support.provider_replies import Http
from tests.support.specimens import KNOWN, lines, photo_number

METRIC = "known/species/accuracy"


def ablate(data, *flags):
    return run("ablate", *eval_arguments(data, *flags)[1:])


def turn_the_quarter(monkeypatch):
    later = periods.quarter_of(datetime.now(UTC).replace(day=15) + timedelta(days=91))
    for module in (periods, ablation):
        monkeypatch.setattr(module, "current_quarter", lambda: later)


def needing_a_persona(data):
    """Without a persona the model gets one photo in two wrong; the format does nothing."""
    return lambda a: data.perfect(a) if a.system or photo_number(a) % 2 else lines(KNOWN[0])


@pytest.fixture
def planted(crowd, provider):
    data = crowd(80)
    provider.script = needing_a_persona(data)
    return data


@pytest.mark.slow
def test_effects_cells_and_the_best_prompt(planted, provider):
    flags = ["--vary", "persona=none,entomologist", "--vary", "format", "--metric", METRIC]
    found = ablate(planted, *flags, "--json").json
    assert found["status"] == "complete"
    assert len(found["runs"]) == 4
    assert len(provider.asked) == 320
    persona, layout = (
        found["effects"][name][METRIC] for name in ("persona=entomologist", "format=json")
    )
    assert persona["value"] == 0.5
    assert layout["value"] == 0
    assert layout["p"] == 1
    assert persona["p"] == pytest.approx(3 / 10_000)
    assert found["interactions"]["persona=entomologist x format=json"][METRIC]["value"] == 0
    assert found["effects"]["format=json"]["known/order/f1"]["p"] is None
    assert sum(cell["cost_usd"] for cell in found["cells"]) == pytest.approx(
        provider.billed(2.5, 10)
    )
    best = found["best"]["openai:gpt-4o"]
    assert best["levels"]["persona"] == "entomologist"
    assert best["held_out"]["clusters"] == 10
    assert evaluate(planted, "--set", "persona=none").json["run"] == found["runs"][0]
    assert "persona=entomologist +0.500" in " ".join(ablate(planted, *flags).out.split())
    assert len(provider.asked) == 320


@pytest.mark.slow
def test_backends_prompt_files_and_resolution_are_factors(crowd, provider):
    data = crowd(8, size=(200, 100))
    Path("short.txt").write_text("Name it.")
    vary = ["--vary", "prompt=taxonomy,short.txt", "--vary", "resolution=full,50"]
    found = ablate(data, "--backend", "claude-sonnet-4-6", *vary, "--json").json
    assert list(found["effects"]) == [
        "backend=claude-sonnet-4-6",
        "prompt=short.txt",
        "resolution=50",
    ]
    sent = {(a.provider, a.text == "Name it.", a.image.size) for a in provider.asked}
    assert len(sent) == 8
    assert {size for *_, size in sent} == {(200, 100), (50, 25)}
    assert len(found["best"]) == 2


@pytest.mark.slow
def test_one_estimate_one_consent_and_one_cap(planted, provider, monkeypatch):
    vary = ["--vary", "abstention", "--json"]
    estimate = ablate(planted, *vary, "--dry-run").json
    assert estimate["requests"] == 240
    assert len(estimate["runs"]) == 3
    ablate(planted, *vary, "--price", "500,0").assert_refused("$25")  # Each cell alone is $14.
    assert not provider.arrivals
    capped = ablate(planted, *vary, "--max-cost", 0.15)
    assert capped.code == 3
    assert capped.json["cost_usd"] == pytest.approx(provider.billed(2.5, 10))
    assert 0.13 < capped.json["cost_usd"] <= 0.15
    turn_the_quarter(monkeypatch)
    assert ablate(planted, *vary).code == 0
    assert len(provider.asked) == 240
    assert provider.billed(2.5, 10) == pytest.approx(estimate["cost_usd"], rel=0.25)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--vary", "resolution=500,full"], ["resolution", "same requests"]),
        (["--vary", "tone", "--prompt", "idle.jinja"], ["tone", "same requests"]),
        (["--vary", "mood"], ["unknown factor 'mood'", "resolution"]),
        (["--vary", "format=json"], ["two or more"]),
        (["--vary", "format=json,xml"], ["'xml'"]),
        (["--vary", "resolution=big,full"], ["'big'"]),
        (["--vary", "format", "--set", "format=json"], ["also set"]),
        (["--vary", "format", "--metric", "known/species/f2"], ["--metric", "known/species/f1"]),
        (["--vary", "context"], ["no place or date column"]),
        (["--vary", "format", "--backend", "claude-sonnet-4-6"], ["ANTHROPIC_API_KEY"]),
    ],
)
def test_what_cannot_work_is_refused_before_any_spending(data, provider, monkeypatch, flags, words):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    Path("idle.jinja").write_text('+++\nfactors = { tone = ["a", "b"] }\n+++\nName it.')
    ablate(data, *flags).assert_refused(*words)
    assert not provider.arrivals


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["lines", "json"])
@pytest.mark.parametrize(("limit", "samples"), [([], 32), (["--limit", 5], 20)])
def test_examples_are_never_of_the_species_under_test(crowd, provider, limit, samples, layout):
    data = crowd(40)
    choice = ["--set", "examples=2", "--set", f"format={layout}"]
    done = evaluate(data, *choice, *limit, backend="claude-sonnet-4-6")
    assert done.counts["samples"] == samples
    lineage_of = {
        (data.root / n).read_bytes(): x for n, x in zip(data.names, data.lineages, strict=True)
    }
    shown = [lineage_of[photo] for photo in provider.asked[0].photos[:2]]
    assert not set(shown) & {lineage_of[asked.photos[2]] for asked in provider.asked}
    solved = provider.asked[0].body["messages"][1]["content"][0]["text"]
    names = [*shown[0][:3], " ".join(shown[0][2:])]
    assert (
        solved == lines(names) if layout == "lines" else list(json.loads(solved).values()) == names
    )


def test_cells_with_examples_are_compared_on_the_samples_that_they_share(crowd):
    assert ablate(crowd(40), "--vary", "examples=0,2", "--json").json["samples"] == 32


def test_the_candidate_list_holds_every_known_species_whatever_the_limit(data, provider):
    evaluate(data, "--set", "candidates=on", "--limit", 2)
    listed = "Apis mellifera, Danaus plexippus, Harmonia axyridis, Manduca sexta."
    assert all(listed in asked.text for asked in provider.asked)


def test_place_and_date_are_sent_only_when_asked_for(data, provider):
    table = data.root / "metadata_known.csv"
    header, *rows = table.read_text().splitlines()
    table.write_text(
        "\n".join([header + ",Locality,eventDate", *(r + ",Gamboa,2026-03-14" for r in rows)])
    )
    evaluate(data)
    assert not any("Gamboa" in asked.text for asked in provider.asked)
    shutil.rmtree("cache")
    evaluate(data, "--set", "context=on")
    told = ["Gamboa" in asked.text and "2026-03-14" in asked.text for asked in provider.asked[12:]]
    assert sum(told) == 8
    assert len(told) == 12


def test_last_quarters_unfinished_run_is_not_mixed_in(data, provider, monkeypatch):
    provider.script = data.perfect_but({0: Http(413)})
    evaluate(data)
    turn_the_quarter(monkeypatch)
    provider.script = lambda asked: lines(KNOWN[0])
    found = ablate(data, "--vary", "persona=entomologist,none", "--json").json
    assert found["effects"]["persona=none"][METRIC]["value"] == 0


@pytest.mark.slow
def test_a_perturbed_score_can_be_the_primary_metric(crowd, provider):
    data, metric = crowd(16), f"perturb/flip/{METRIC}"
    provider.script = needing_a_persona(data)
    flags = ["--vary", "persona=none,entomologist", "--perturb", "flip", "--metric", metric]
    assert (
        ablate(data, *flags, "--json").json["effects"]["persona=entomologist"][metric]["value"]
        == 0.5
    )


def test_all_cells_get_one_prompt_and_a_named_prompt_is_never_replaced(provider):
    asking = ["--backend", "gpt-4o", "--task", "sample"]
    varied = [*asking, "--vary", "persona=naturalist,botanist"]
    assert run("ablate", *varied).code == 0
    assert {one["prompt"] for one in harness.list_runs()} == {"field"}
    for command in (["ablate", *varied], ["eval", *asking, "--set", "persona=botanist"]):
        run(*command, "--prompt", "taxonomy").assert_refused("persona=botanist", "--prompt field")


@pytest.mark.parametrize(
    ("backend", "vary"),
    [
        ("claude-sonnet-4-6", ["thinking=default,off"]),
        ("claude-opus-5-5", ["thinking=default,on"]),
        ("gpt-4o", ["temperature=default,1"]),
        ("gpt-5.4-mini", ["reasoning-effort=default,none"]),
        ("gpt-5.6-sol", ["reasoning-effort=default,medium"]),
        ("gpt-5.6-sol", ["reasoning-effort=low,high", "--vary", "thinking=default,on"]),
        ("gemini-2.5-flash", ["reasoning-effort=none,disable"]),
    ],
)
def test_one_condition_is_not_bought_under_two_names(data, provider, backend, vary):
    flags = ["--backend", backend, "--task", data.task, "--data", data.root, "--vary", *vary]
    run("ablate", *flags, "--dry-run").assert_refused("nothing to measure")


def test_thinking_does_not_also_lift_a_tasks_constraint(provider):
    server = ["--backend", "vllm:Qwen/Qwen3-VL", "--base-url", f"{provider.url}/vllm/v1"]
    assert run("ablate", *server, "--task", "sample", "--vary", "thinking=off,on").code == 0
    assert len(provider.asked) == 18
    assert not any("structured_outputs" in asked.body for asked in provider.asked)


def test_a_tool_does_not_also_change_the_api(provider):
    asking = ["--backend", "gpt-5.6-sol", "--backend", "gpt-4o", "--task", "sample"]
    assert run("ablate", *asking, "--vary", "tool=none,zoom").code == 0
    sent = {(a.body["model"], "tools" in a.body, "messages" in a.body) for a in provider.asked}
    by_responses = {("gpt-5.6-sol", False, False), ("gpt-5.6-sol", True, False)}
    by_chat_completions = {("gpt-4o", False, True), ("gpt-4o", True, True)}
    assert sent == by_responses | by_chat_completions
