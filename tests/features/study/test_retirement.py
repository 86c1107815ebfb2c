"""A study outlives its models."""

from datetime import date, timedelta
from pathlib import Path

import pytest

import harness
from harness.backends.pricing.model_facts import is_another_model, known_retirement
from tests.support.command import evaluate, run
from tests.support.lab import gone
from tests.support.provider_replies import Http

WITH_SUCCESSOR = '{ name = "gpt-5.2", successor = "gpt-6-luna" }'
TODAY = date.today()


def test_the_last_period_is_announced_with_the_line_that_names_a_successor(lab, provider):
    provider.listed = [{"id": "gpt-4o", "shutdown_date": "2099-02-14"}]
    assert lab.findings("2098-Q3")["notices"] == []
    shown = lab.study("2099-Q1").out
    assert "gpt-4o retires on 2099-02-14, by its provider's own list, so this is its" in shown
    line = shown.partition("among the backends as ")[2].splitlines()[0]
    assert line == '{ name = "gpt-4o", successor = "gpt-6-luna" }'
    lab.write_study(line)
    assert [one["backend"] for one in lab.findings("2099-Q1")["successions"]] == [
        "openai:gpt-6-luna"
    ]


def test_without_a_list_the_built_in_date_is_used(lab):
    [notice] = lab.findings("2027-Q1")["notices"]
    assert "on 2027-01-14, so" in notice


def test_a_successor_is_asked_beside_the_old_model_and_then_carries_on(lab, provider):
    lab.grow(16)
    lab.write_study('"gpt-5.2"', gate="max_drop = 0.05")
    lab.study("2027-Q1")
    lab.write_study(WITH_SUCCESSOR, gate="max_drop = 0.05")
    lab.misses["gpt-6-luna"] = 8
    both = lab.findings("2027-Q2")
    assert [one["backend"] for one in both["changes"]] == ["openai:gpt-5.2"]
    [step] = both["successions"]
    assert (step["change"]["value"], step["samples"]) == (-0.5, 32)
    assert "gpt-6-luna succeeds gpt-5.2. gpt-6-luna is worse" in step["verdict"]

    lab.errors["gpt-5.2"] = gone()
    after = lab.findings("2027-Q3")
    assert (after["retired"], after["status"]) == (["gpt-5.2"], "complete")
    [change] = after["changes"]
    assert (change["backend"], change["change"]["value"]) == ("openai:gpt-6-luna", 0)
    assert not list(Path("results").glob("*gpt-5.2-2027-q3*"))

    assert lab.findings("2027-Q4")["retired"] == ["gpt-5.2"]
    lab.errors.clear()
    assert lab.findings("2027-Q4")["retired"] == []
    lab.write_study('"gpt-6-luna"')
    lab.study("2028-Q1")
    assert {row["series"] for row in lab.history()} == {"gpt-5.2 → gpt-6-luna"}


def test_a_retired_model_without_a_successor_is_called_retired(lab):
    lab.write_study('"gpt-4o", "gpt-5.2"')
    lab.study("2027-Q1")
    lab.errors["gpt-4o"] = gone()
    done = lab.study("2027-Q2")
    assert done.code == 3
    assert "gpt-4o is retired. To continue its series" in done.out
    assert 'successor = "gpt-6-luna"' in done.out
    assert "Repeat" not in done.out + done.err

    lab.write_study('{ name = "gpt-4o", successor = "gpt-6-luna" }')
    [change] = lab.findings("2027-Q2")["changes"]
    assert (change["backend"], change["since"]) == ("openai:gpt-6-luna", "2027-Q1")


@pytest.mark.parametrize("others", [[], ["--backend", "gpt-4.1"]])
def test_eval_calls_a_model_retired_too(lab, others):
    lab.errors["gpt-4o"] = gone("The model `gpt-4o` has been deprecated.")
    done = evaluate(lab.data, *others)
    assert done.code == 3
    assert "gpt-4o is retired" in done.err
    assert "gpt-6-luna" in done.err
    assert "Repeat" not in done.err


@pytest.mark.parametrize(
    "error",
    [Http(404, "<html>No route to the model</html>"), Http(401, {"error": {"message": "Bad key"}})],
    ids=["a proxy's page", "a wrong key"],
)
def test_another_error_is_no_retirement(lab, error):
    lab.write_study(WITH_SUCCESSOR)
    lab.study("2027-Q1")
    lab.errors["gpt-5.2"] = error
    assert lab.findings("2027-Q2", code=3)["retired"] == []


def test_a_mistyped_name_or_a_missing_key_is_no_retirement(lab, monkeypatch):
    lab.write_study('"claude-sonnet-4-6"')
    lab.study("2027-Q1")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    names = ("gpt-5-mimi", "claude-sonnet-4-6")
    lab.write_study(", ".join(f'{{ name = "{n}", successor = "gpt-6-luna" }}' for n in names))
    found = lab.findings("2027-Q2", code=3)
    assert found["retired"] == []
    assert "Check the model's name" in found["results"][0]["stopped"]
    assert "ANTHROPIC_API_KEY" in found["errors"][0]["error"]


@pytest.mark.server
def test_a_model_that_its_provider_lists_as_retired_is_not_asked(lab, provider):
    """Its date alone does not decide, since a retirement may be overdue."""
    past = f"{TODAY - timedelta(days=3)}T00:00:00Z"
    provider.listed = [
        {"id": "claude-haiku-4-5-20251001", "lifecycle": "retired", "retires_at": past},
        {"id": "claude-sonnet-4-6", "lifecycle": "deprecated", "retires_at": past},
    ]
    lab.write_study('{ name = "claude-haiku-4-5", successor = "claude-sonnet-4-6" }')
    found = lab.findings("2027-Q1")
    assert found["retired"] == ["claude-haiku-4-5"]
    assert {asked.model for asked in provider.asked} == {"claude-sonnet-4-6"}
    assert f"claude-sonnet-4-6 was due to retire on {past[:10]}" in found["notices"][1]


def test_another_model_under_the_old_name_is_caught(lab, provider):
    lab.write_study('"gpt-5.2"')
    lab.study("2027-Q1")
    lab.snapshots["gpt-5.2"] = "gpt-6-luna-2026-10-01"
    done = lab.study("2027-Q2", "--json")
    assert "ANOTHER MODEL" in done.err
    assert "gpt-6-luna-2026-10-01 was served in place of gpt-5.2" in done.json["verdict"]
    assert done.json["changes"][0]["new_snapshot"]
    assert "1.000 O" in run("history").out
    lab.write_study(WITH_SUCCESSOR)
    assert lab.findings("2027-Q2")["retired"] == ["gpt-5.2"]
    provider.asked.clear()
    assert lab.findings("2027-Q3")["retired"] == ["gpt-5.2"]
    assert {asked.model for asked in provider.asked} == {"gpt-6-luna"}


@pytest.mark.parametrize(
    ("asked", "served", "is_another"),
    [
        ("gpt-4o", "gpt-4o-2024-08-06", False),
        ("gpt-4o", "gpt-4o-mini-2024-07-18", True),
        ("claude-sonnet-4-0", "claude-sonnet-4-20250514", False),
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0", "claude-haiku-4-5-20251001", False),
        ("claude-sonnet-4.6", "anthropic/claude-4.6-sonnet-20260217", False),
        ("claude-sonnet-4-5", "claude-sonnet-5-5", True),
        ("claude-sonnet-4-20250514", "claude-sonnet-4-6", True),
        ("gemini-2.5-flash", "gemini-3.5-flash-lite", True),
        ("gemini-2.5-pro", "models/gemini-2.5-pro-preview-05-06", False),
        ("gemini-flash-latest", "gemini-3.8-flash", False),
        ("grok-4-fast", "grok-4-fast-reasoning", False),
        ("my-deployment", "gpt-4.1-2025-04-14", False),
    ],
)
def test_a_snapshot_is_told_from_another_model(asked, served, is_another):
    assert is_another_model(asked, served) == is_another


def test_a_built_in_date_is_for_a_whole_name_on_its_route():
    assert known_retirement("openai", "gpt-4o-2024-08-06").date == date(2027, 1, 14)
    assert known_retirement("openai", "gpt-4o-2024-05-13").date == date(2026, 10, 23)
    assert known_retirement("azure", "gpt-4o").date == date(2027, 4, 14)
    assert known_retirement("openai", "gpt-4o-mimi") is None


def test_a_successor_takes_over_the_settings_that_are_not_the_old_models_own(lab, provider):
    entry = 'name = "gpt-4o", max_tokens = 77, price = [900, 0], base_url = "{}/openai/v1"'
    entry = entry.format(provider.url)
    lab.write_study(f'{{ {entry}, successor = "claude-sonnet-4-6" }}', settings="max_cost = 99")
    old, new = harness.run_study("study.toml")["results"]
    assert {(a.provider, a.max_tokens) for a in provider.asked} == {
        ("openai", 77),
        ("anthropic", 77),
    }
    assert old["cost_usd"] > 20 * new["cost_usd"]


@pytest.mark.parametrize("successor", ['"openai:gpt-4o"', '["a", "b"]', "{ max_tokens = 5 }"])
def test_a_wrong_successor_is_refused(lab, successor):
    lab.write_study(f'{{ name = "gpt-4o", successor = {successor} }}')
    lab.study("2027-Q1").assert_refused("study.toml")


def test_a_model_that_is_listed_with_a_later_date_is_only_out_of_reach(lab, provider):
    lab.write_study(WITH_SUCCESSOR)
    lab.study("2027-Q1")
    provider.listed = [{"id": "gpt-5.2", "shutdown_date": "2099-01-01"}]
    lab.errors["gpt-5.2"] = gone()
    assert lab.findings("2027-Q2", code=3)["retired"] == []


def test_a_dry_run_gives_the_line_too(lab):
    assert 'successor = "gpt-6-luna"' in lab.study("2027-Q1", "--dry-run").err


def test_a_retirement_in_the_middle_of_a_run_does_not_shrink_the_trend(lab, provider):
    lab.write_study(WITH_SUCCESSOR, settings="concurrency = 1")
    lab.study("2027-Q1")
    answer, calls = provider.script, iter(range(99))
    provider.script = lambda a: gone() if a.model == "gpt-5.2" and next(calls) > 4 else answer(a)
    assert lab.findings("2027-Q2")["retired"] == ["gpt-5.2"]
    assert sorted(row["common_n"] for row in lab.history()) == [0, 24, 24, 24]


def test_an_edited_setting_is_not_blamed_on_the_successor(lab):
    lab.study("2027-Q1")
    lab.errors["gpt-4o"] = gone()
    lab.write_study('{ name = "gpt-4o", successor = "gpt-6-luna" }', settings="resolution = 16")
    assert lab.findings("2027-Q2")["changes"][0]["causes"] == ["model", "settings"]


def test_a_chain_of_successors_may_be_named_in_any_order(lab):
    lab.write_study(f'"gpt-4o", {WITH_SUCCESSOR}')
    lab.study("2027-Q1")
    lab.write_study(f'{{ name = "gpt-4o", successor = "gpt-5.2" }}, {WITH_SUCCESSOR}')
    [trend] = lab.findings("2027-Q2")["trends"]
    assert set(trend["lines"]) == {"gpt-4o → gpt-5.2 → gpt-6-luna", "gpt-5.2 → gpt-6-luna"}


def test_a_successor_that_is_served_under_the_old_name_fails_no_gate(lab):
    lab.write_study(WITH_SUCCESSOR, gate="max_drop = 0.05")
    lab.misses["gpt-6-luna"] = 8
    lab.study("2027-Q1")
    lab.snapshots["gpt-5.2"], lab.misses["gpt-5.2"] = "gpt-6-luna", 8
    assert "The model that was served is worse" in lab.findings("2027-Q2")["changes"][0]["verdict"]


def test_the_page_and_history_tell_of_a_quarter_with_only_a_retirement(lab):
    lab.study("2027-Q1")
    lab.errors["gpt-4o"] = gone()
    assert lab.findings("2027-Q2", code=3)["verdict"] == "2027-Q2: gpt-4o is retired."
    assert "2027-Q2: gpt-4o is retired." in run("history").out
    run("report", "--out", "report.html")
    assert "<h1>2027-Q2: gpt-4o is retired.</h1>" in Path("report.html").read_text()


def test_a_successor_of_several_prompts_is_named_with_each(lab):
    lab.write_study(WITH_SUCCESSOR)
    study = Path("study.toml")
    study.write_text(study.read_text().replace('"ours.jinja"', '"ours.jinja", "taxonomy"'))
    names = [one["name"] for one in lab.findings("2027-Q1")["successions"]]
    assert names == ["gpt-6-luna prompt=ours", "gpt-6-luna prompt=taxonomy"]
