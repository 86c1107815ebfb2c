"""Several backends in one command, what the terminal leads with, and runs' names."""

import json
from pathlib import Path

import pytest

from tests.support.command import eval_arguments, evaluate, run
from tests.support.provider_replies import Http
from tests.support.rivals import MODELS, backend_flags, wrong_on

OTHERS = backend_flags(MODELS[1:])


def test_every_backend_runs_and_the_command_ends_with_a_comparison(crowd, provider):
    data = crowd(80)
    provider.script = wrong_on(data, {"gpt-4.1": [0], "claude-sonnet-4-6": range(0, 80, 2)})
    found = evaluate(data, *OTHERS).json
    assert [one["backend"].partition(":")[2] for one in found["runs"]] == MODELS
    assert found["cost_usd"] == pytest.approx(sum(one["cost_usd"] for one in found["runs"]))
    assert found["runs"][0].keys() == evaluate(data).json.keys()
    [board] = found["comparison"]
    assert [row["standing"] for row in board["runs"]] == ["best", "tied", "behind"]
    paired = run("compare", "gpt-4o", "claude-sonnet-4-6", "--json").json["differences"]
    assert board["runs"][2]["difference"]["low"] == paired["known/species/f1"]["low"]
    first, *rest = run(*eval_arguments(data, *OTHERS)).out.splitlines()
    assert first.startswith(
        "gpt-4o has the best Species F1, 1.000, clearly ahead of claude-sonnet-4-6; gpt-4.1 is not "
        "distinguishable from it (-0.007 ["
    )
    assert len(rest) < 30
    assert len(provider.asked) == 240


def test_several_backends_share_one_estimate_and_one_cap(data, provider):
    estimate = evaluate(data, *OTHERS, "--dry-run").json
    assert estimate["requests"] == 36
    assert len(estimate["runs"]) == 3
    assert provider.asked == []
    assert estimate["cost_usd"] == pytest.approx(sum(e["cost_usd"] for e in estimate["runs"]))
    done = evaluate(data, *OTHERS, "--max-cost", 0.02, "--max-tokens", 60)
    assert done.code == 3
    assert done.json["status"] == "incomplete"
    assert 0 < done.json["cost_usd"] <= 0.02
    assert [row["standing"] for row in done.json["comparison"][0]["runs"]][-1] == "partial"
    assert evaluate(data, *OTHERS, "--max-tokens", 60).code == 0
    assert len(provider.asked) == 36


def test_a_missing_key_is_found_before_any_model_is_paid(data, provider, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    evaluate(data, *OTHERS).assert_refused("ANTHROPIC_API_KEY")
    assert not provider.asked


def test_one_model_that_fails_stops_no_other(data, provider):
    provider.script = lambda asked: Http(401) if asked.model == "gpt-4o" else data.perfect(asked)
    done = evaluate(data, *OTHERS)
    assert done.code == 3
    assert [one["status"] for one in done.json["runs"]] == ["incomplete", "complete", "complete"]


def test_a_study_ends_with_a_comparison(data):
    study = f'backends = {json.dumps(MODELS)}\ntasks = [{{name = "{data.task}", data = "data"}}]'
    Path("study.toml").write_text(study)
    assert "share the best Species F1, 1.000." in run("study", "study.toml").out


def test_the_terminal_leads_with_the_verdict_and_one_small_table(data):
    out = run(*eval_arguments(data)).out
    assert out.splitlines()[:3] == [
        "gpt-4o scores 1.000 ~[0.28, 1.00] on Species F1, from 8 of 12 samples.",
        "It gives the right order for 100% of known photos, and the right species for 100%.",
        "It says Unknown for 100% of novel species' photos, and 0% of known.",
    ]
    names = [f"known/{rank}/f1" for rank in ("order", "family", "genus", "species")]
    defined = [name for name, e in evaluate(data).json["metrics"].items() if e["value"] is not None]
    assert [name for name in defined if name in out.split()] == [*names, "abstention/j"]
    everything = run("score", "gpt-4o", "--all-metrics").out
    assert set(defined) <= set(everything.split())
    assert "Invented species: The share of novel photos that are given a species." in everything


def test_runs_are_named_listed_and_found_by_name(data, provider):
    plain = evaluate(data).json["run"]
    assert evaluate(data, "--name", "base line").json["run"] == plain
    evaluate(data, "--set", "persona=none", "--name", "../bare")
    assert run("score", "../bare", "--json").code == 0
    assert run("compare", "base line", "../bare", "--json").json["baseline"] == plain
    first, second = run("runs").out.splitlines()
    assert first.split()[1:6] == ["base", "line", "Species", "F1", "1.000"]
    assert second.endswith("persona=none")
    run("score", "gpt-4o").assert_refused("could be", f"{Path(plain).name} (base line)")
    run("score", "baseline").assert_refused("Did you mean 'base line'")
    evaluate(data, "--name", "a\nb").assert_refused("--name")
    assert len(provider.asked) == 24


def test_a_name_is_one_runs_in_each_period(data):
    old = evaluate(data, "--name", "main", "--period", "Q1").json["run"]
    evaluate(data, "--name", "main", "--period", "Q2", "--limit", 2)
    moved = evaluate(data, "--name", "main", "--period", "Q2")
    assert "now means this run" in moved.err
    found = run("drift", "main@Q1", "main@Q2", "--json").json
    assert found["old"] == old
    assert found["new"] == moved.json["run"]
    run("score", "main").assert_refused("NAME@")
    assert "Name: first" in run("score", old, "--name", "first").out


def test_several_backends_take_a_name_each_or_one_for_all(data):
    evaluate(data, *OTHERS, "--name", "a", "--name", "b").assert_refused("--name", "each")
    evaluate(data, *OTHERS, "--name", "v2")
    labels = {one["label"] for one in run("runs", "--json").json["runs"]}
    assert labels == {f"v2-{model}" for model in MODELS}


def test_an_edited_journal_does_not_change_a_score_in_silence(data):
    journal = Path(evaluate(data).json["run"], "journal.jsonl")
    assert "CHANGED" not in run("score", journal.parent).err
    journal.write_text(journal.read_text().replace("mellifera", "ligustica"))
    done = run("score", journal.parent, "--json")
    said = "have been edited: known/species/f1 was 1.000 and is 0.750"
    assert said in done.err
    assert said in " ".join(done.json["warnings"])


@pytest.mark.server
def test_imported_replies_that_miss_say_why(data, provider):
    evaluate(data, "--period", "Q1")
    run("cache", "export", "shared.jsonl")
    run("cache", "import", "shared.jsonl", "--cache", "theirs")
    theirs = ["--cache", "theirs", "--results", "again", "--dry-run"]
    assert "Pass --period Q1" in evaluate(data, *theirs).err
    elsewhere = evaluate(data, *theirs, "--period", "Q1", "--base-url", f"{provider.url}/other")
    assert "at another address" in elsewhere.err
    assert "imported" not in evaluate(data, *theirs, "--period", "Q1").err
    assert "imported" not in evaluate(data, *theirs, backend="gpt-4.1").err
