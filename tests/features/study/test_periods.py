"""compare, drift, study and history."""

import json
import os
import re
import shutil
from pathlib import Path

import pandas
import pytest

import harness
from tests.support.command import evaluate, run
from tests.support.guides import blocks, run_commands
from tests.support.provider_replies import Http, Says
from tests.support.specimens import KNOWN, lines, photo_bytes, photo_number

ACCURACY = "known/species/accuracy"
TERMS = ("labels", "removals", "model", "additions")


def wrong_on(data, numbers, model="v1"):
    def script(asked):
        number = photo_number(asked)
        right = number not in numbers and number < len(data.lineages)
        return Says(data.perfect(asked) if right else lines(KNOWN[0]), model=model)

    return script


def test_compare_tests_the_paired_difference_and_lists_what_else_differs(crowd, provider):
    data = crowd(48)
    first = evaluate(data).json["run"]
    provider.script = wrong_on(data, range(40))
    (data.root / data.names[-1]).write_bytes(photo_bytes(500))
    second = evaluate(data, "--set", "persona=none").json["run"]
    found = run("compare", first, second, "--json").json
    difference = found["differences"][ACCURACY]
    assert found["samples"] == 47
    assert difference["value"] == pytest.approx(-40 / 47)
    assert difference["low"] < difference["value"] < difference["high"] < 0
    assert difference["p"] == pytest.approx(2 / 2**10, abs=0.001)
    assert found["differs"].keys() == {"persona", "served models", "data"}
    assert "persona: entomologist -> none" in run("compare", first, second).out
    three = harness.compare(first, second, first)["comparisons"]
    assert [c["differences"][ACCURACY]["p"] for c in three] == [2 * difference["p"], 1]


def test_runs_that_share_nothing_are_refused(data, provider):
    provider.script = lambda asked: "Unknown"
    ours = evaluate(data).json["run"]
    other = run("eval", "--backend", "gpt-4o", "--task", "sample", "--json").json["run"]
    run("compare", ours, other).assert_refused("share no answered sample")
    run("drift", ours, other).assert_refused("share no answered photo")
    run("compare", ours).assert_refused("two runs")


@pytest.fixture
def quarters(crowd, provider):
    """Ten species, the first of which the model gets wrong. Returns the data, and a function that
    runs the second quarter and gives the drift."""
    data = crowd(40)
    provider.script = wrong_on(data, range(4))
    old = evaluate(data, "--period", "Q1").json["run"]

    def drift(*flags):
        return run("drift", old, evaluate(data, "--period", "Q2").json["run"], *flags)

    return data, drift


def relabel(data, provider):
    table = data.root / "metadata_known.csv"
    table.write_text(table.read_text().replace(",".join(data.lineages[0]), ",".join(KNOWN[0])))


def remove(data, provider):
    shutil.rmtree(data.root / "Known/2")


def worsen(data, provider):
    provider.script = wrong_on(data, [*range(4), *range(32, 40)], model="v2")


def add(data, provider):
    for number in range(100, 105):
        (data.root / f"Known/3/new{number}.jpg").write_bytes(photo_bytes(number))


PLANTS = {
    "labels": (relabel, 0.1),
    "removals": (remove, 32 / 36 - 0.9),
    "model": (worsen, -0.2),
    "additions": (add, -0.1),
}


@pytest.mark.slow
@pytest.mark.parametrize("term", TERMS)
def test_each_drift_term_is_right_when_only_it_is_planted(quarters, provider, term):
    (data, drift), (plant, size) = quarters, PLANTS[term]
    plant(data, provider)
    changes = drift("--json").json["changes"][ACCURACY]
    expected = dict.fromkeys(TERMS, 0) | {term: size, "total": size}
    assert {name: change["value"] for name, change in changes.items()} == pytest.approx(expected)
    assert changes[term]["low"] < size < changes[term]["high"]


@pytest.mark.slow
def test_the_terms_sum_to_the_total_and_the_specimens_are_named(quarters, provider):
    data, drift = quarters
    for plant, _ in PLANTS.values():
        plant(data, provider)
    found = drift("--json").json
    for changes in (c for c in found["changes"].values() if c["total"]["value"] is not None):
        assert sum(changes[term]["value"] for term in TERMS) == pytest.approx(
            changes["total"]["value"]
        )
    assert [list(served) for served in found["served_models"].values()] == [["v1"], ["v2"]]
    assert [found["samples"][kind] for kind in ("relabelled", "removed")] == [
        data.names[:4],
        data.names[4:8],
    ]
    assert {change["sample"] for change in found["samples"]["changed"]} == set(data.names[32:])
    assert f"{data.names[32]}: order was {data.lineages[32][0]}, is Lepidoptera" in drift().out


def test_a_species_that_stops_being_novel_is_a_label_change(data):
    old = evaluate(data, "--period", "Q1").json["run"]
    shutil.move(data.root / "Novel/1", data.root / "Known/9")
    with (data.root / "metadata_known.csv").open("a") as table:
        table.write("9,Lepidoptera,Crambidae,Anarmodia,nova\n")
    found = harness.drift(old, evaluate(data, "--period", "Q2").json["run"])
    assert found["anchor"] == 12
    assert found["samples"]["removed"] == []
    assert [found["changes"][ACCURACY][term]["value"] for term in TERMS] == pytest.approx(
        [-0.2, 0, 0, 0]
    )


@pytest.mark.slow
def test_a_change_of_scorer_goes_to_the_labels_term(quarters):
    [file] = Path("results").glob("*/metrics.json")
    stored = json.loads(file.read_text())
    stored["metrics"][ACCURACY]["value"] = 0.5
    file.write_text(json.dumps(stored | {"scorer": 0}))
    run("history")  # Which scores it again.
    changes = quarters[1]("--json").json["changes"][ACCURACY]
    assert changes["labels"]["value"] == changes["total"]["value"] == pytest.approx(0.4)


STUDY = """
backends = ["gpt-4o-retired", "grok-4", "gpt-4o", { name = "claude-sonnet-4-6", max_tokens = 77 }]
tasks = [{ name = "terraincognita", data = "../data" }]
prompts = ["taxonomy", "short.txt"]
"""


@pytest.fixture
def study(data, monkeypatch):
    Path("lab").mkdir()
    Path("lab/short.txt").write_text("Name it.")
    Path("lab/study.toml").write_text(STUDY)
    monkeypatch.delenv("XAI_API_KEY")
    return lambda *flags: run("study", "lab/study.toml", *flags)


@pytest.mark.xdist_group("litellm")
def test_one_failing_model_stops_no_other_and_a_new_period_asks_afresh(study, provider):
    assert study("--dry-run", "--json").json["requests"] == 8 * 12
    done = study("--period", "Q1", "--json")
    assert done.code == 3
    assert len(provider.asked) == 4 * 12
    assert [r["status"] for r in done.json["results"]] == ["incomplete"] * 2 + ["complete"] * 4
    assert ["XAI_API_KEY" in error["error"] for error in done.json["errors"]] == [True, True]
    assert all(folder.startswith(f"lab{os.sep}results") for folder in done.json["runs"])
    assert {a.max_tokens for a in provider.asked if a.provider == "anthropic"} == {77}
    assert "does not exist" in study("--period", "Q1").out
    assert len(provider.asked) == 4 * 12
    study("--period", "Q2")
    assert len(provider.asked) == 8 * 12


@pytest.mark.xdist_group("litellm")
def test_a_study_has_one_cap_and_never_waits_for_an_answer(study, provider):
    Path("lab/study.toml").write_text(STUDY + "[settings]\nprice = [5000, 0]\n")
    study().assert_refused("--max-cost")
    study("--max-cost", 12)
    assert 10 < provider.billed(5000, 0) <= 12


def test_a_study_takes_a_taxonomy_that_is_no_file(study):
    lines = ['backends = ["gpt-4o"]', 'tasks = [{ name = "terraincognita", data = "../data" }]']
    Path("lab/study.toml").write_text("\n".join([*lines, "[settings]", 'taxonomy = "none"']))
    assert study().code == 0


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (STUDY + "backend = 1", ["Did you mean 'backends'"]),
        (STUDY.replace("max_tokens", "max_token"), ["Did you mean 'max_tokens'"]),
        (STUDY.replace("max_tokens", "max_cost"), ["[settings]"]),
        (STUDY.replace("../data", "gone"), ["nothing in the study can run", "gone"]),
    ],
    ids=range(4),
)
def test_a_wrong_study_file_is_refused(study, provider, text, words):
    Path("lab/study.toml").write_text(text)
    study().assert_refused("study.toml", *words)
    assert not provider.arrivals


@pytest.mark.slow
def test_history_and_records_as_tables_and_frames(data, provider):
    evaluate(data, "--period", "Q1")
    provider.script = wrong_on(data, [6, 7], model="=cmd|calc")
    evaluate(data, "--period", "Q2")
    provider.script = data.perfect_but({0: Http(413)})
    evaluate(data, "--period", "Q2", backend="claude-sonnet-4-6")
    shown = run("history", "--task", "terraincognita", "--metric", ACCURACY).out
    assert re.search(r"gpt-4o +8 +1\.000 +0\.750 N", shown)
    assert re.search(r"claude-sonnet-4-6 +7 +– +1\.000 I", shown)
    frame = harness.history()
    assert list(frame.query("metric == @ACCURACY").value) == [1, 0.75, 1]
    for name in ("h.csv", "h.parquet"):
        run("history", "--out", name)
    assert pandas.read_parquet("h.parquet").equals(frame)
    assert "'=cmd|calc" in set(pandas.read_csv("h.csv").served_models)
    assert len(run("history", "--json").json["history"]) == len(frame)
    records = harness.load_runs()
    assert list(records.groupby(["backend", "period"]).size()) == [12, 12, 12]
    run("history", "--task", "sampel").assert_refused("terraincognita")


@pytest.mark.slow
def test_the_guides_commands_run(crowd):
    crowd(24).root.rename("insects")
    Path("study.toml").write_text(blocks("studies.md", "toml")[0])
    assert len(run_commands("studies.md")) >= 7
    exec(blocks("studies.md", "python")[0], {})
    assert "Across periods" in Path("report.html").read_text()


def test_drift_says_when_the_data_changed_the_question_or_a_call_failed(data, provider):
    old = evaluate(data, "--set", "candidates=on", "--period", "Q1").json["run"]
    shutil.rmtree(data.root / "Known/4")
    provider.script = data.perfect_but({0: Http(413)})
    found = harness.drift(
        old, evaluate(data, "--set", "candidates=on", "--period", "Q2").json["run"]
    )
    assert any("changed the question for 9 samples" in warning for warning in found["warnings"])
    assert found["samples"]["unanswered"] == data.names[:1]
    assert found["samples"]["removed"] == data.names[6:8]


@pytest.mark.server
def test_a_study_points_at_a_batch_left_in_an_earlier_period(data):
    Path("s.toml").write_text('backends = ["gpt-4o"]\ntasks = ["sample"]\nsettings.batch = true')
    run("study", "s.toml", "--period", "Q1")
    assert "with --period Q1 too" in run("study", "s.toml", "--period", "Q2").err


def test_drift_between_two_periods_tells_a_fix_from_a_regression(crowd, provider):
    data = crowd(48)
    provider.script = wrong_on(data, range(40, 44))
    evaluate(data, "--backend", "gpt-4.1", "--backend", "gpt-4o-mini", "--period", "Q1")
    provider.script = wrong_on(data, range(40))
    evaluate(data, "--period", "Q2")
    provider.script = data.perfect
    evaluate(data, "--period", "Q2", backend="gpt-4.1")
    done = run("drift", "Q1", "Q2", "--json")
    by_model = {"gpt-4o" in one["new"]: one for one in done.json["drifts"]}
    worse, same = by_model[True], by_model[False]
    assert worse["verdict"].startswith("The model regressed: Species F1 -0.750")
    assert same["verdict"].startswith("New snapshot gpt-4.1 (was v1). No clear change")
    assert worse["samples"]["fixed"] == data.names[40:44]
    assert worse["samples"]["regressed"] == sorted(data.names[:40], key=data.names.index)
    assert {change["kind"] for change in same["samples"]["changed"]} == {"fix"}
    assert "gpt-4o-mini" in done.err
    assert "The model improved" in run("drift", "gpt-4o@Q2", "gpt-4o@Q1").out
    assert "(a regression)" in run("drift", "Q1", "Q2").out
    run("drift", "Q1", "Q3").assert_refused("period 'Q3'", "Q1, Q2")
