"""Judges' grades of several runs, beside the judged models' scores."""

import shutil
from pathlib import Path

import pandas
import pytest

import harness
from tests.support.command import evaluate, run
from tests.support.explaining import JUDGE, Explaining
from tests.support.papers import assert_fits_an_article, table
from tests.support.prepared import preparing
from tests.support.provider_replies import Says
from tests.support.specimens import photo_number


@pytest.fixture
def explaining(provider):
    return Explaining(provider)


@pytest.fixture(scope="module")
def explained_runs(request):
    with preparing(request) as (folder, provider):
        Explaining(provider).evaluate()
    return folder / "results"


@pytest.fixture
def explained(explaining, explained_runs):
    shutil.copytree(explained_runs, "results")
    return explaining


def rates(grades):
    return {one["model"]: one["criteria"]["diagnostic"]["value"] for one in grades}


def test_several_runs_are_judged_under_one_estimate_and_one_budget(explained, provider):
    command = ["judge", "G", "C", "--backend", JUDGE, "--json"]
    assert run(*command, "--dry-run").json["requests"] == 32
    capped = run(*command, "--max-cost", 0.03)
    assert capped.code == 3
    assert capped.json["cost_usd"] <= 0.03
    assert ["incomplete" in one["caveats"] for one in capped.json["grades"]] == [True, True]
    done = run(*command)
    assert (done.code, len(provider.asked)) == (0, 32)
    assert rates(done.json["grades"]) == {"G": 0.75, "C": 0.5}
    caveats = [one["caveats"] for one in done.json["grades"]]
    assert caveats == [["unvalidated"], ["unvalidated", "same family"]]
    printed = " ".join(run(*command[:-1]).out.split())
    assert "same family as the model may favour it" in printed
    assert "Replies with no explanation were graded too: 4 of C's 16." in printed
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
    assert "NO EXPLANATION: 4 of the 16 graded replies hold only names." in of_c


@pytest.mark.parametrize("named", ["G C J-G J-C", "G C", "J-G J-C", ""])
def test_a_table_has_the_grades_under_the_judged_models_name(explained, named):
    run("judge", "G", "C", "--backend", JUDGE, "--name", "J")
    lines = table("t.md", *named.split()).splitlines()
    assert (
        "| Model | Judge | n | Species F1 | diagnostic | invented | speculation | overreach |"
        in lines
    )
    [g, c] = [line for line in lines if "(unvalidated" in line]
    assert g.startswith(f"| G | {JUDGE} (unvalidated) | 16 | 1.000 ")
    assert "| 0.750 " in g
    assert c.startswith(f"| C | {JUDGE} (unvalidated, same family) | 16 | 0.500 ")
    table("t.csv", *named.split())
    rows = pandas.read_csv("t.csv").query("metric == 'judge/diagnostic/rate'")
    assert dict(zip(rows["model"], rows["value"], strict=True)) == {"G": 0.75, "C": 0.5}
    assert list(rows["caveats"]) == ["judge: unvalidated", "judge: unvalidated, judge: same family"]


def test_each_judge_of_several_runs_takes_one_name(explained):
    names = ["--name", "A", "--name", "B"]
    assert run("judge", "G", "C", "--backend", JUDGE, "--backend", "gpt-4.1", *names).code == 0
    for name, backend in (("A-C", JUDGE), ("B-G", "gpt-4.1")):
        assert run("score", name, "--json").json["backend"].endswith(backend)
    assert len(harness.judge(["G"], JUDGE)["grades"]) == 1


def test_the_reports_csv_has_the_grades_and_history_has_no_trend_of_them(explained):
    run("judge", "G", "C", "--backend", JUDGE)
    run("report", "--out", "r.csv")
    rows = pandas.read_csv("r.csv").query("metric == 'judge/diagnostic/rate'")
    assert list(rows["value"]) == [0.75, 0.5]
    printed = run("history").out
    assert "Species F1" in printed
    assert "diagnostic" not in printed


def test_a_judges_own_caveats_stand_beside_its_grades(explained, provider):
    run("judge", "C", "--backend", JUDGE)
    grade = provider.script
    provider.script = lambda asked: Says(
        grade(asked) if photo_number(asked) % 2 else "Hard to say.", model="gpt-4o-2024-08-06"
    )
    run("judge", "C", "--backend", "gpt-4.1-mini")
    provider.script = grade
    run("judge", "C", "--backend", "gpt-4.1", "--limit", 3)
    written = table()
    assert "| C | gpt-4.1-mini (unvalidated, another model served, many unread) | 8 |" in written
    assert "| C | gpt-4.1 limit=3 (unvalidated, partial) | 3 |" in written
    assert "graded too: 4 of C's 16." in written


def test_a_checked_judges_kappa_and_corrected_rate_stand_under_its_grades(explained):
    run("judge", "G", "--backend", JUDGE, "--name", "J")
    run("validate", "J", "--export", "form.csv")
    form = pandas.read_csv("form.csv", dtype=str)
    cites_spots = form["explanation"].str.contains("seven spots", na=False)
    form.loc[1:, "diagnostic"] = cites_spots.map({True: "no", False: "yes"})
    form.to_csv("graded.csv", index=False)
    assert run("validate", "J", "--import", "graded.csv").code == 0
    assert "| kappa with people |  |  | -0.600" in table()
    table("t.csv")
    scores = pandas.read_csv("t.csv").dropna(subset="judge").set_index("metric")["value"]
    assert scores["validation/diagnostic/corrected_rate"] == pytest.approx(0.25)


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


def test_consent_to_a_studys_models_does_not_cover_its_judges(explaining):
    write_study(judges=f'{{ name = "{JUDGE}", price = [4000, 4000] }}')
    Path("study.toml").write_text(Path("study.toml").read_text() + "price = [4000, 4000]\n")
    asked = []
    outcome = harness.run_study(
        "study.toml", confirm=lambda usd: asked.append(usd) or not asked[1:]
    )
    assert len(asked) == 2
    assert asked[1] > outcome["cost_usd"]
    assert (outcome["grades"], len(outcome["errors"])) == ([], 2)
    assert len(harness.run_study("study.toml", confirm=lambda usd: True)["grades"]) == 2


def test_a_judge_is_not_billed_at_the_price_of_the_studys_models(explaining):
    write_study(factors='factors = { explain = "on" }\nprice = [0, 0]')
    costs = [one["cost_usd"] for one in run("study", "study.toml", "--json").json["results"]]
    assert [cost > 0 for cost in costs] == [False, False, True, True]


@pytest.mark.parametrize(
    ("study", "words"),
    [
        ({"factors": ""}, ["nothing to grade", 'explain = "on"']),
        ({"judges": '{ rubric = "x" }'}, ["judges", "no name"]),
        ({"judges": f'{{ name = "{JUDGE}", note = "n.csv" }}'}, ["Did you mean 'notes'"]),
        ({"judges": f'{{ name = "{JUDGE}", notes = "n.csv" }}'}, ["n.csv", "not exist"]),
        ({"judges": f'{{ name = "{JUDGE}", rubric = "lost.jinja" }}'}, ["lost.jinja"]),
        ({"judges": '"nowhere:model"'}, ["nowhere"]),
        ({"judges": f'{{ name = "{JUDGE}", notes = "other.csv" }}'}, ["other.csv", "taxon"]),
    ],
    ids=range(7),
)
def test_a_wrong_judge_is_refused_before_anything_is_spent(explaining, provider, study, words):
    write_study(**study)
    Path("other.csv").write_text("a,b\n1,2\n")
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
        ("Order: Diptera\nFamily: Muscidae - a plumose arista", True),
        ("Species: Musca domestica (four dark stripes)", True),
        ("Order: Diptera\nSpecies: Musca domestica\nConfidence: 90%", False),
    ],
    ids=range(8),
)
def test_a_reply_is_unexplained_if_it_holds_only_names(explaining, provider, reply, is_explained):
    judging, provider.script = provider.script, lambda asked: reply
    evaluate(explaining.data, "--set", "explain=on", "--limit", 1, "--name", "G")
    provider.script = judging
    notice = run("judge", "G", "--backend", JUDGE, "--json").json["notice"]
    assert ("NO EXPLANATION" not in notice) == is_explained
