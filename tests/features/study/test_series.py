"""A series survives ordinary edits, and its trend is the same wherever it is shown."""

import re
import shutil
import subprocess
from pathlib import Path

import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness.pipeline import load
from harness.storage.period_names import standard_period
from harness.storage.periods import Period
from tests.support.command import evaluate, run
from tests.support.lab import F1, PROMPT, WORSE_PROMPT
from tests.support.provider_replies import Says
from tests.support.published import BioInteract
from tests.support.specimens import photo_number


@given(
    st.integers(2000, 2099),
    st.integers(1, 4),
    st.sampled_from(["", "-", " ", "_", "/", ".", " - ", "\u2013"]),
    st.sampled_from(["{y}{gap}Q{q}", "{y}{gap}q{q}", "Q{q}{gap}{y}", " q{q}{gap}{y} "]),
)
def test_a_quarter_has_one_standard_spelling(year, quarter, gap, form):
    assert standard_period(form.format(y=year, q=quarter, gap=gap)) == f"{year}-Q{quarter}"
    assert standard_period(again := f"{year}-Q{quarter}-again") == again


def test_periods_are_in_order_of_time(lab):
    for period in ("Q1-2026", "Q4-2025", "2025-08", "pilot", "Q1-2099"):
        lab.study(period)
    expected = ["2025-08", "2025-Q4", "2026-Q1", "pilot", "2099-Q1"]
    assert [row["period"] for row in lab.history()] == expected
    assert re.search(" +".join(expected), run("history").out)
    assert lab.findings("2026q1")["changes"][0]["since"] == "2025-Q4"
    assert harness.drift("q4 2025", "2026Q1")["new"] == "2026-Q1"
    assert harness.compare("gpt-4o@Q4-2025", "gpt-4o@2026q1")["samples"] == 24


@pytest.mark.parametrize("deleted", ["nothing", "cache", "results"])
@pytest.mark.parametrize("spelling", ["2026-Q3", "2026q3", "Q3 2026"])
def test_replies_under_another_spelling_of_the_period_still_serve(
    data, provider, monkeypatch, spelling, deleted
):
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(load, "spelled_period", lambda spec, typed, stored: Period(typed))
        assert evaluate(data, "--period", "2026q3").json["period"] == "2026q3"
    shutil.rmtree(deleted, ignore_errors=True)
    assert evaluate(data, "--period", spelling).counts["cached"] == 12
    assert evaluate(data, "--period", spelling, "--limit", 2).counts["cached"] == 4
    assert len(provider.asked) == 12


def test_a_perturbation_more_data_and_other_settings_end_no_series(lab):
    lab.study("2027-Q1")
    lab.write_study(settings='perturb = ["repeat"]')
    lab.study("2027-Q2")
    lab.grow(14)
    lab.study("2027-Q3")
    lab.write_study(settings="temperature = 0.5")
    assert lab.findings("2027-Q4")["changes"][0]["causes"] == ["settings"]
    assert [(row["series"], row["event"]) for row in lab.history()] == [
        ("gpt-4o", event)
        for event in (None, None, "4 samples added", "settings changed (temperature)")
    ]


def test_each_of_two_prompts_keeps_its_series_when_one_is_edited(lab):
    Path("other.jinja").write_text(f"{PROMPT} Look closely.")
    study = Path("study.toml")
    study.write_text(study.read_text().replace('"ours.jinja"', '"ours.jinja", "other.jinja"'))
    lab.study("2027-Q1")
    evaluate(lab.data, "--limit", 2, "--period", "2027-Q2")
    lab.write_prompt(WORSE_PROMPT)
    changes = {one["series"]: one["change"]["value"] for one in lab.findings("2027-Q2")["changes"]}
    assert changes == {"gpt-4o prompt=ours": -0.5, "gpt-4o prompt=other": 0}


def test_a_prompt_that_is_edited_within_a_period_carries_the_series_on(lab):
    lab.grow(16)
    lab.study("2027-Q1")
    lab.study("2027-Q2")
    lab.write_prompt(WORSE_PROMPT)
    [change] = lab.findings("2027-Q2")["changes"]
    assert (change["since"], change["causes"]) == ("2027-Q1", ["prompt"])
    assert change["bridge"]["model"]["value"] == 0


def test_a_study_keeps_its_specimens_when_the_data_grows_under_a_limit(lab, provider):
    def photos(period):
        provider.asked.clear()
        lab.study(period)
        return set(map(photo_number, provider.asked))

    lab.write_study(settings="limit = 5")
    first = photos("2027-Q1")
    lab.grow(30)
    assert photos("2027-Q2") == first
    lab.write_study(settings="limit = 6")
    assert first < photos("2027-Q3")
    assert photos("2027-Q3") == set()
    provider.asked.clear()
    evaluate(lab.data, "--limit", 5)
    assert set(map(photo_number, provider.asked)) != first


def test_a_benchmark_that_fetches_only_the_chosen_photos_keeps_them_too(tmp_path, provider):
    Path("s.toml").write_text(
        'backends = ["gpt-4o"]\ntasks = [{ name = "biointeract", data = "bio", limit = 3 }]'
    )
    data, chosen = BioInteract(tmp_path / "bio", photos_each=6), []
    for period, rows in (("2027-Q1", data.rows[::6]), ("2027-Q2", data.rows)):
        data.rows = rows
        data.save()
        [folder] = harness.run_study("s.toml", period=period)["runs"]
        chosen.append(set(harness.load_runs([folder])["sample"]))
    assert chosen[0] == chosen[1]


@pytest.fixture
def three_quarters(lab):
    """The model never changes, but it knows none of the species that are added."""
    answer = lab.provider.script
    lab.provider.script = lambda asked: (
        Says("Unknown") if photo_number(asked) >= 24 else answer(asked)
    )
    lab.misses["gpt-4o"] = 3
    for period, species in (("2027-Q1", 12), ("2027-Q2", 15), ("2027-Q3", 18)):
        lab.grow(species)
        lab.study(period)
    return lab


def test_the_trend_is_on_the_common_photos_wherever_it_is_shown(three_quarters):
    rows = three_quarters.history()
    assert [row["value"] for row in rows] == pytest.approx([0.75, 0.6, 0.5])
    for row in rows:
        assert [row[f"common_{key}"] for key in ("value", "low", "high", "n")] == pytest.approx(
            [rows[0][key] for key in ("value", "low", "high", "n")]
        )
    interval = f"[{rows[0]['low']:.2f}, {rows[0]['high']:.2f}]"
    shown = {"terminal": run("history").out}
    for name in ("h.md", "h.tex", "h.csv"):
        run("history", "--out", name)
        shown[name] = Path(name).read_text().replace("\\[", "[").replace("\\]", "]")
    table = pandas.read_csv("h.csv").query(f"metric == '{F1}'")
    assert list(table["common_value"]) == [0.75] * 3
    del shown["h.csv"]
    for text in shown.values():
        assert text.count("0.750") == text.count(interval) == 3
        assert "2027-Q2: 6 samples added" in text
        assert len(text.splitlines()) < 20
    assert shown["h.md"].startswith("| Model | n | 2027-Q1 | 2027-Q2 | 2027-Q3 |")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_trend_compiles_with_a_successor_and_its_marks(lab):
    lab.grow(2)
    for month in range(1, 11):
        lab.study(f"2026-{month:02}")
    lab.write_study('{ name = "gpt-4o", successor = "gpt-6-luna" }')
    lab.study("2027-Q2")
    run("history", "--out", "h.tex")
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{h}\end{document}"
    )
    done = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "paper.tex"], capture_output=True, check=False
    )
    assert done.returncode == 0
    assert b"Overfull" not in done.stdout
    assert r"1.000 $\rightarrow$ 1.000 S" in Path("h.tex").read_text()


def test_a_damaged_earlier_run_stops_no_study(lab):
    lab.study("2027-Q1")
    [folder] = lab.findings("2027-Q2")["runs"]
    Path(folder, "samples.parquet").write_text("damaged")
    done = lab.study("2027-Q3", "--json")
    assert (done.code, done.json["changes"][0]["since"]) == (0, "2027-Q1")
    assert "is left out" in done.err


def test_a_past_period_is_not_bought_again_after_an_edit(lab, provider):
    lab.study("2027-Q1")
    lab.write_prompt(WORSE_PROMPT)
    lab.study("2027-Q2")
    lab.study("2027-Q1").assert_refused("changed since", "Restore")
    lab.write_prompt(PROMPT)
    assert lab.study("2027-Q1").code == 0
    assert len(provider.asked) == 48


def test_two_edits_within_a_period_leave_one_series(lab):
    lab.study("2027-Q1")
    for prompt in (f"{PROMPT} Look.", f"{PROMPT} Look again.", WORSE_PROMPT):
        lab.write_prompt(prompt)
        lab.study("2027-Q2")
    rows = lab.history()
    assert {row["series"] for row in rows} == {"gpt-4o"}
    assert [row["common_value"] for row in rows] == [1, None, None, 0.5]


def test_a_damaged_list_of_a_studys_runs_stops_no_command(lab):
    lab.study("2027-Q1")
    next(Path("results/studies").iterdir()).write_text("{")
    assert "Restore or delete it" in run("history").err
    assert lab.findings("2027-Q2")["changes"][0]["since"] == "2027-Q1"


def test_a_job_that_keeps_only_its_results_buys_only_the_new_photos(lab, provider):
    lab.study("2027-Q1")
    shutil.rmtree("cache")
    lab.grow(13)
    lab.study("2027-Q1")
    assert len(provider.asked) == 26
