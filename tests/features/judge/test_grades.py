"""Judges' grades of several runs, beside the judged models' scores."""

from pathlib import Path

import pandas
import pytest

import harness
from tests.support.command import evaluate, run
from tests.support.explaining import JUDGE, Explaining
from tests.support.papers import assert_fits_an_article, table


@pytest.fixture
def explaining(provider):
    return Explaining(provider)


@pytest.fixture
def explained(explaining, provider):
    explaining.evaluate()
    provider.asked.clear()
    return explaining


def rates(grades):
    return {one["model"]: one["criteria"]["diagnostic"]["value"] for one in grades}


def test_several_runs_are_judged_under_one_estimate_and_one_budget(explained, provider):
    command = ["judge", "G", "C", "--backend", JUDGE, "--json"]
    assert run(*command, "--dry-run").json["requests"] == 32
    capped = run(*command, "--max-cost", 0.03)
    assert capped.code == 3
    assert capped.json["cost_usd"] <= 0.03
    assert all("incomplete" in one["marks"] for one in capped.json["grades"])
    done = run(*command)
    assert (done.code, len(provider.asked)) == (0, 32)
    assert rates(done.json["grades"]) == {"G": 0.75, "C": 0.5}
    marks = [one["marks"] for one in done.json["grades"]]
    assert marks == [["unvalidated"], ["unvalidated", "same family"]]
    printed = " ".join(run(*command[:-1]).out.split())
    assert "same family as the model may favour it" in printed
    assert "Replies with no explanation were graded too: 4 of C." in printed
    assert len(harness.judge(["G", "C"], JUDGE).frame()) == 8


def test_a_run_that_cannot_be_judged_is_refused_before_any_is_paid_for(explained, provider):
    evaluate(explained.data, "--name", "silent")
    provider.asked.clear()
    run("judge", "G", "silent", "--backend", JUDGE).assert_refused("explain=on")
    assert not provider.asked


def test_the_summary_credits_the_judged_model_and_gives_its_doubts(explained):
    of_g, of_c = (" ".join(run("judge", name, "--backend", JUDGE).out.split()) for name in "GC")
    assert of_g.startswith(f"Judged by {JUDGE}, G scores 0.750")
    assert "SAME FAMILY" not in of_g
    assert "NO EXPLANATION" not in of_g
    assert f"SAME FAMILY: {JUDGE} may favour the explanations of C." in of_c
    assert "NO EXPLANATION is in 4 of the 16 graded replies." in of_c


@pytest.mark.parametrize("named", ["G C J1 J2", "G C", "J1 J2", ""])
def test_a_table_has_the_grades_under_the_judged_models_name(explained, named):
    run("judge", "G", "C", "--backend", JUDGE, "--name", "J1", "--name", "J2")
    lines = table("t.md", *named.split()).splitlines()
    assert (
        "| Model | Judge | n | Species F1 | diagnostic | invented | speculation | overreach |"
        in lines
    )
    [g, c] = [line for line in lines if "(unvalidated" in line]
    assert g.startswith("| G | J1 (unvalidated) | 16 | 1.000 ")
    assert "| 0.750 " in g
    assert c.startswith("| C | J2 (unvalidated, same family) | 16 | 0.500 ")
    table("t.csv", *named.split())
    rows = pandas.read_csv("t.csv").query("metric == 'judge/diagnostic/rate'")
    assert dict(zip(rows["model"], rows["value"], strict=True)) == {"G": 0.75, "C": 0.5}


@pytest.mark.slow
def test_the_grades_fit_an_article(explained):
    run("judge", "G", "C", "--backend", JUDGE, "--backend", "gpt-4.1")
    latex = table("t.tex")
    assert latex.count("(unvalidated") >= 4
    assert_fits_an_article(latex)


def write_study(judges=f'"{JUDGE}"', factors='factors = { explain = "on" }'):
    Path("study.toml").write_text(
        'backends = ["gpt-4o", "claude-haiku-4-5"]\n'
        'tasks = [{ name = "terraincognita", data = "insects" }]\n'
        f"judges = [{judges}]\n[settings]\n{factors}\n"
    )


def test_a_study_has_its_explanations_judged_in_each_period(explaining, provider):
    write_study()
    estimate = run("study", "study.toml", "--dry-run", "--json")
    assert estimate.json["requests"] == 64
    assert "rough guess" in estimate.err
    for period, asked in (("2027-Q1", 64), ("2027-Q1", 64), ("2027-Q2", 128)):
        done = run("study", "study.toml", "--period", period, "--json")
        assert (done.code, len(provider.asked)) == (0, asked)
        assert rates(done.json["grades"]) == {"gpt-4o": 0.75, "claude-haiku-4-5": 0.5}
    assert len(done.json["changes"]) == 2
    assert "Judged explanations" in run("study", "study.toml", "--period", "2027-Q2").out
    assert table().count("Table: Judged explanations") == 2


def test_a_studys_cap_covers_its_judges(explaining, provider):
    write_study(judges="")
    of_models = run("study", "study.toml", "--period", "before", "--json").json["cost_usd"]
    write_study()
    cap = of_models + 0.04
    capped = run("study", "study.toml", "--max-cost", cap, "--json")
    assert capped.code == 3
    assert of_models < capped.json["cost_usd"] <= cap
    assert run("study", "study.toml").code == 0
    assert len(provider.asked) == 32 + 64


@pytest.mark.parametrize(
    ("study", "words"),
    [
        ({"factors": ""}, ["nothing to grade", 'explain = "on"']),
        ({"judges": '{ rubric = "x" }'}, ["judges", "no name"]),
        ({"judges": f'{{ name = "{JUDGE}", note = "n.csv" }}'}, ["Did you mean 'notes'"]),
        ({"judges": f'{{ name = "{JUDGE}", notes = "n.csv" }}'}, ["n.csv", "not exist"]),
        ({"judges": f'{{ name = "{JUDGE}", rubric = "lost.jinja" }}'}, ["lost.jinja"]),
        ({"judges": '"nowhere:model"'}, ["nowhere"]),
    ],
    ids=range(6),
)
def test_a_wrong_judge_is_refused_before_anything_is_spent(explaining, provider, study, words):
    write_study(**study)
    run("study", "study.toml").assert_refused(*words)
    assert not provider.asked


@pytest.mark.parametrize(
    ("reply", "is_explained"),
    [
        ("**Order:** Diptera\n**Species:** Unknown\nCharacters: none", False),
        ('```json\n{"order": "Diptera", "genus": "Musca", "characters": ""}\n```', False),
        ('{"order": "Diptera", "characters": "Halteres."}', True),
        ("Order: Diptera, since it has halteres", True),
        ("Order: Diptera\n触角が短い", True),
    ],
    ids=range(5),
)
def test_a_reply_is_unexplained_if_it_holds_only_names(explaining, provider, reply, is_explained):
    judging, provider.script = provider.script, lambda asked: reply
    evaluate(explaining.data, "--set", "explain=on", "--limit", 1, "--name", "G")
    provider.script = judging
    notice = run("judge", "G", "--backend", JUDGE, "--json").json["notice"]
    assert ("NO EXPLANATION" not in notice) == is_explained
