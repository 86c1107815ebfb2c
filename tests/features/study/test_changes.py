"""A study says what changed and why, and its gate stops a clear drop."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import harness
from harness.features.study.findings import fails_gate
from harness.stats.contrasts import Contrast, Effect, holm
from harness.stats.statistics import MacroF1
from harness.storage.studies import Gate
from tests.support.command import evaluate, run
from tests.support.lab import F1, WORSE_PROMPT
from tests.support.provider_replies import Http
from tests.support.specimens import KNOWN, photo_number


def only_change(found):
    [change] = found["changes"]
    return change


def test_a_moved_alias_and_its_drop_lead_the_output(lab):
    lab.grow(16)
    lab.write_study('"gpt-4.1", "gpt-4o"')
    lab.snapshots["gpt-4o"] = "gpt-4o-2024-08-06"
    first = lab.findings("2027-Q1")
    assert (first["changes"], first["gate"], first["retired"]) == ([], None, [])
    lab.snapshots["gpt-4o"], lab.misses["gpt-4o"] = "gpt-4o-2024-11-20", 8
    moved, same = lab.findings("2027-Q2")["changes"]
    assert [moved[key] for key in ("backend", "task", "metric", "since", "new_snapshot")] == [
        *("openai:gpt-4o", "terraincognita", F1, "2027-Q1", True)
    ]
    assert moved["change"]["low"] < moved["change"]["value"] == -0.5 < moved["change"]["high"] < 0
    assert (moved["causes"], same["new_snapshot"], same["change"]["value"]) == (["model"], False, 0)
    shown = lab.study("2027-Q2").out
    assert shown.startswith(
        "2027-Q2: gpt-4o has a new snapshot. gpt-4o (Species F1 -0.500) is clearly worse."
    )
    lead = "New snapshot gpt-4o-2024-11-20 (was gpt-4o-2024-08-06). The model regressed"
    assert f"What changed in 2027-Q2\ngpt-4o, 2027-Q1 to 2027-Q2. {lead}" in shown
    assert run("drift", "2027-Q1", "2027-Q2").out.startswith(f"gpt-4o. {lead}")


def test_p_is_corrected_across_the_series(lab):
    """Seven species that all improve have p = 0.016 alone."""
    lab.write_study('"gpt-4o", "gpt-4.1", "gpt-4o-mini", "gpt-4.1-mini"')
    lab.misses["gpt-4o"] = 7
    lab.study("2027-Q1")
    lab.misses.clear()
    in_study = lab.findings("2027-Q2")["changes"][0]
    alone = harness.drift("gpt-4o@2027-Q1", "gpt-4o@2027-Q2")
    assert alone["changes"][F1]["model"]["p"] == pytest.approx(0.016, abs=0.003)
    assert in_study["change"]["p"] == 4 * alone["changes"][F1]["model"]["p"]
    assert in_study["verdict"].startswith("No clear change")
    together = harness.drift("2027-Q1", "2027-Q2")["drifts"][0]
    assert together["changes"][F1]["model"] == in_study["change"]


def test_an_edited_prompt_is_announced_first_and_named_as_the_cause(lab, provider):
    lab.study("2027-Q1")
    lab.write_prompt(WORSE_PROMPT)
    assert "prompt changed (its wording)" in lab.study("2027-Q2", "--dry-run").err
    assert len(provider.asked) == 24
    done = lab.study("2027-Q2", "--json")
    assert done.err.index("bridge = true") < done.err.index("Asking")
    assert only_change(done.json)["causes"] == ["prompt"]
    drift = run("drift", "gpt-4o@2027-Q1", "gpt-4o@2027-Q2").out
    assert "The change of prompt made the score worse" in drift
    assert "The model regressed" not in drift
    assert [(row["series"], row["event"]) for row in lab.history()] == [
        *(("gpt-4o", None), ("gpt-4o", "prompt changed (its wording)"))
    ]


@pytest.mark.parametrize("bridge", [False, True])
def test_only_a_bridge_tells_a_new_snapshot_from_a_new_prompt(lab, provider, bridge):
    lab.grow(16)
    lab.write_study(top=f"bridge = {json.dumps(bridge)}")
    lab.study("2027-Q1")
    lab.write_prompt(WORSE_PROMPT)
    lab.snapshots["gpt-4o"] = "gpt-4o-2024-11-20"
    found = lab.findings("2027-Q2")
    change = only_change(found)
    assert len(provider.asked) == (96 if bridge else 64)
    assert [len(board["runs"]) for board in found["comparison"]] == [1]
    if not bridge:
        assert change["causes"] == ["model", "prompt"]
        assert (
            "any of the changes of the model and the prompt may be the cause" in change["verdict"]
        )
        return
    assert change["causes"] == ["prompt"]
    assert [share["value"] for share in change["bridge"].values()] == [0, -0.5]
    lab.study("2027-Q2")
    assert only_change(lab.findings("2027-Q3"))["change"]["value"] == 0
    assert len(provider.asked) == 128
    assert {row["series"] for row in lab.history()} == {"gpt-4o"}


def test_missing_replies_are_named_as_the_cause(lab, provider):
    lab.misses["gpt-4o"] = 3
    lab.study("2027-Q1")
    answer = provider.script
    provider.script = lambda asked: Http(413) if photo_number(asked) < 6 else answer(asked)
    change = only_change(lab.findings("2027-Q2", code=3))
    assert change["change"]["value"] == 0
    assert change["other_causes"] == {"missing replies": pytest.approx(0.25)}
    assert "missing replies +0.250" in harness.drift("2027-Q1", "2027-Q2")["drifts"][0]["verdict"]

    provider.script = answer
    assert only_change(lab.findings("2027-Q3"))["since"] == "2027-Q1"
    assert harness.drift("2027-Q2", "2027-Q3")["drifts"][0]["other_causes"] == {
        "missing replies": pytest.approx(-0.25)
    }


def test_data_labels_and_the_scorer_are_each_named(lab):
    lab.misses["gpt-4o"] = 1
    [folder] = lab.findings("2027-Q1")["runs"]
    file = Path(folder, "metrics.json")
    stored = json.loads(file.read_text())
    stored["metrics"][F1]["value"] -= 0.1
    file.write_text(json.dumps(stored | {"scorer": 0}))
    lab.grow(15)
    lab.provider.script = lambda asked, answer=lab.provider.script: (
        "Unknown" if photo_number(asked) >= 24 else answer(asked)
    )
    table = Path("insects/metadata_known.csv")
    table.write_text(table.read_text().replace(",".join(lab.data.lineages[0]), ",".join(KNOWN[0])))
    change = only_change(lab.findings("2027-Q2"))
    assert change["change"]["value"] == 0
    assert change["other_causes"] == pytest.approx({"labels": 1 / 12, "scorer": 0.1, "data": -0.2})


@pytest.mark.parametrize(
    ("gate", "misses", "code"),
    [
        ("max_drop = 0.05", 6, 4),
        ("max_drop = 0.5", 6, 0),
        ("max_drop = 0.05", 3, 0),
        ('max_drop = 0.05\nmetric = "known/species/abstain_rate"', 6, 0),
    ],
    ids=["large and clear", "not larger", "not clear", "another metric"],
)
def test_the_gate_fails_on_a_drop_that_is_both_large_and_clear(lab, gate, misses, code):
    lab.write_study(gate=gate)
    assert lab.findings("2027-Q1")["gate"]["passed"]
    lab.misses["gpt-4o"] = misses
    found = lab.findings("2027-Q2", code=code)
    assert found["gate"]["passed"] == (code == 0)
    assert found["gate"]["failures"] == (found["changes"] if code else [])


def test_a_rise_fails_the_gate_where_lower_is_better_and_incomplete_comes_first(lab, provider):
    lab.write_study(gate='max_drop = 0.05\nmetric = "known/species/abstain_rate"')
    lab.study("2027-Q1")
    provider.script = lambda asked: "Unknown" if photo_number(asked) else Http(413)
    assert not lab.findings("2027-Q2", code=3)["gate"]["passed"]
    provider.script = lambda asked: "Unknown"
    done = lab.study("2027-Q2")
    assert done.code == 4
    assert done.out.splitlines()[-1].startswith("The gate failed: gpt-4o on terraincognita")
    provider.script = lab.data.perfect
    assert lab.study("2027-Q3").code == 0


@pytest.mark.parametrize(
    ("gate", "words"),
    [
        ('metric = "known/species/f1"', ["max_drop", "missing"]),
        ("max_drop = -0.05", ["max_drop"]),
        ("max_drop = 5", ["max_drop", "0.05"]),
        ("max_drops = 0.05", ["Did you mean 'max_drop'"]),
        ('max_drop = 0.05\nmetric = "known/specie/f1"', ["Did you mean 'known/species/f1'"]),
    ],
    ids=range(5),
)
def test_a_wrong_gate_is_refused_before_anything_is_spent(lab, provider, gate, words):
    lab.write_study(gate=gate)
    lab.study("2027-Q1").assert_refused("study.toml", "[gate]", *words)
    assert not provider.arrivals


def simulated_gate_fails(rng, models, drop):
    """Two periods of 100 species with two photos each. The first model's F1 falls by `drop`."""
    truth, pairs = np.arange(100).repeat(2), []

    def score(chances):
        answers = np.where(rng.random(200) < chances.repeat(2), truth, rng.integers(0, 100, 200))
        return MacroF1(truth, answers, truth, list(range(100)))

    for model in range(models):
        chances = rng.beta(1.4, 0.6, 100)
        later = chances * (1 - drop / 0.7) if model == 0 else chances
        pairs.append((score(later), score(chances)))
    return gate_fails(Gate(max_drop=0.05), pairs)


def gate_fails(gate, pairs):
    """Whether a gate fails on these (after, before) scores, with as few tests as can tell.

    Only a large drop can fail. The other changes matter only through Holm's correction, so they are
    tested only if a large drop fails without the correction and passes with the strictest one.
    """

    @cache
    def tested(after, before):
        return Contrast([(1, after, before)]).effect(test=True)

    def any_fails(changes):
        return any(fails_gate(gate, -change.value, change) for change in changes)

    large = [tested(a, b) for a, b in pairs if b.value() - a.value() > gate.max_drop]
    if not any_fails(large):
        return False
    at_strictest = holm(large + [Effect(0, p=1)] * (len(pairs) - len(large)))
    return any_fails(at_strictest) or any_fails(holm([tested(*pair) for pair in pairs]))


@pytest.mark.slow
def test_the_gate_seldom_fails_by_chance_and_seldom_misses_a_drop():
    """perf/gate.py runs whole studies in the same way, which takes minutes."""
    rng = np.random.default_rng(0)
    assert sum(simulated_gate_fails(rng, 7, drop=0) for _ in range(300)) <= 300 / 20
    assert sum(simulated_gate_fails(rng, 7, drop=0.2) for _ in range(100)) >= 90


@pytest.mark.parametrize("flags", [["--limit", 3], []], ids=["a trial", "a whole run"])
def test_an_eval_between_two_quarters_hides_no_drop(lab, flags):
    lab.write_study(gate="max_drop = 0.05")
    lab.study("2027-Q1")
    lab.misses["gpt-4o"] = 6
    evaluate(lab.data, "--prompt", "ours.jinja", "--period", "2027-02", *flags)
    found = lab.findings("2027-Q2", code=4)
    assert (only_change(found)["since"], only_change(found)["samples"]) == ("2027-Q1", 24)
    [line] = found["trends"][0]["lines"].values()
    assert [point["score"]["n"] for point in line] == [24] * (2 if flags else 3)


def test_an_eval_does_not_take_over_when_the_prompt_is_edited(lab):
    lab.write_study(top="bridge = true")
    lab.study("2027-Q1")
    evaluate(lab.data, "--period", "2027-02")
    lab.write_prompt(WORSE_PROMPT)
    change = only_change(lab.findings("2027-Q2"))
    assert (change["since"], change["bridge"]["prompt"]["value"]) == ("2027-Q1", -0.5)


def test_two_studies_in_one_folder_each_keep_their_gate(lab):
    lab.write_study(settings='perturb = ["repeat"]', gate="max_drop = 0.05")
    Path("study.toml").rename("other.toml")
    lab.write_study(gate="max_drop = 0.05")
    for period, misses, code in (("2027-Q1", 0, 0), ("2027-Q2", 6, 4)):
        lab.misses["gpt-4o"] = misses
        files = ("study.toml", "other.toml", "study.toml")
        assert [run("study", file, "--period", period).code for file in files] == [code] * 3


def test_a_study_carries_on_the_runs_of_eval_and_survives_being_renamed(lab):
    evaluate(lab.data, "--prompt", "ours.jinja", "--period", "2026-Q4")
    assert only_change(lab.findings("2027-Q1"))["since"] == "2026-Q4"
    Path("study.toml").rename("renamed.toml")
    assert only_change(harness.run_study("renamed.toml", period="2027-Q2"))["since"] == "2027-Q1"
    assert {row["series"] for row in lab.history()} == {"gpt-4o"}


def test_what_was_not_tested_is_said(lab):
    lab.write_study('"gpt-4o", "gpt-4.1", "gpt-5.2"', gate="max_drop = 0.05")
    first = lab.findings("2027-Q1")
    assert "gate" not in first["verdict"]
    Path(first["runs"][2], "run.json").write_text("damaged")
    lab.errors["gpt-4o"] = Http(401)
    found = lab.findings("2027-Q2", code=3)
    assert found["untested"] == ["gpt-4o has no replies", "gpt-5.2 has no earlier period"]
    assert found["verdict"].endswith("has no earlier period. The gate passed on the rest.")
    assert found["gate"]["tested"] == 1
    assert any("missing or damaged" in notice for notice in found["notices"])


def test_a_bridge_still_gives_the_prompts_share_if_a_setting_changed_too(lab):
    lab.grow(16)
    lab.write_study(top="bridge = true")
    lab.study("2027-Q1")
    lab.write_prompt(WORSE_PROMPT)
    lab.write_study(top="bridge = true", settings="temperature = 0.5")
    lab.misses["gpt-4o"] = 7
    change = only_change(lab.findings("2027-Q2"))
    assert change["causes"] == ["settings", "prompt"]
    assert "splits the change: settings -0.438" in change["verdict"]


def test_a_report_on_some_of_a_studys_runs_does_not_say_that_its_gate_passed(lab):
    lab.write_study('"gpt-4o", "gpt-4.1"', gate="max_drop = 0.05")
    lab.study("2027-Q1")
    lab.misses["gpt-4o"] = 8
    assert lab.study("2027-Q2").code == 4
    run("report", "gpt-4.1@2027-Q1", "gpt-4.1@2027-Q2", "--out", "some.html")
    assert "<h1>2027-Q2: 1 series shows no clear change.</h1>" in Path("some.html").read_text()


def test_the_verdict_names_a_regression_that_a_better_prompt_hides(lab, provider):
    lab.grow(16)
    lab.write_study(top="bridge = true")
    lab.study("2027-Q1")
    lab.write_prompt("Name it with care.")
    lab.misses["gpt-4o"], answer = 8, provider.script
    provider.script = lambda asked: (lab.data.perfect if "care" in asked.text else answer)(asked)
    verdict = lab.findings("2027-Q2")["verdict"]
    assert "With the old prompt, gpt-4o clearly changed (Species F1 -0.500)" in verdict


def test_the_verdict_on_a_period_that_was_cut_short_begins_with_that(lab):
    lab.study("2027-Q1")
    verdict = lab.findings("2027-Q2", "--max-cost", 0.015, code=3)["verdict"]
    assert verdict.startswith("2027-Q2: Many replies of gpt-4o are missing.")
    lab.study("2027-Q3")
    assert "will come from today's models" in lab.study("2027-Q2").err
