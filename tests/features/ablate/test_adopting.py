"""What becomes of an ablation's findings: each model's effects, the winner, names and notebooks."""

import shlex
import tomllib
from pathlib import Path

import pytest

import harness
from tests.support.command import eval_arguments, evaluate, run
from tests.support.searching import Searching
from tests.support.specimens import KNOWN, lines, photo_number

F1 = "known/species/f1"
PERSONA = ("--vary", "persona=entomologist,none")


@pytest.fixture
def lab(provider):
    return Searching(provider)


def ablate(lab, *flags):
    return run("ablate", *eval_arguments(lab.data, *flags)[1:])


def test_a_level_that_helps_one_model_and_hurts_another_is_said_to(lab):
    lab.is_good = lambda asked: ("JSON" in asked.text) == (asked.model == "gpt-4o")
    flags = ["--backend", "gpt-4.1", "--vary", "format"]
    by_backend = ablate(lab, *flags, "--json").json["effects_by_backend"]
    helped, hurt = (one["format=json"][F1] for one in by_backend.values())
    assert helped["low"] > 0 > hurt["high"]
    headline = "The effect of format=json on Species F1 differs between the models: +0.750 for"
    assert ablate(lab, *flags).out.startswith(headline)
    run("report", "--out", "page.html")
    assert headline in Path("page.html").read_text()


def test_the_winner_is_adopted_by_a_command_keywords_or_a_study_entry(lab, provider):
    flags = [*PERSONA, "--vary", "resolution=16,full"]
    lab.is_good = lambda asked: not asked.system and asked.image.width == 16
    best = ablate(lab, *flags, "--json").json["best"]["openai:gpt-4o"]
    assert best["command"] in ablate(lab, *flags).out
    calls = len(provider.asked)
    assert run(*shlex.split(best["command"])[1:], "--json").value(F1) == 1
    assert harness.evaluate("gpt-4o", lab.data.task, **best["settings"]).metrics[F1].value == 1
    study = (
        f'backends = [{best["study_entry"]}]\ntasks = [{{name="terraincognita",data="insects"}}]'
    )
    Path("study.toml").write_text(study)
    assert tomllib.loads(study)["backends"][0]["resolution"] == 16
    assert run("study", "study.toml").code == 0
    assert len(provider.asked) == calls


def test_a_winner_is_confirmed_on_species_that_played_no_part(lab, provider):
    ablate(lab, *PERSONA, "--limit", 15)
    confirmed = evaluate(lab.data, "--set", "persona=none", "--limit", 15, "--seed", 1).json
    assert "TUNED ON THIS DATA" in confirmed["notice"]
    assert "whose clusters played no part, Species F1 is 1.000" in confirmed["notice"]
    assert evaluate(lab.data, "--limit", 15, "--seed", 1).json["notice"] is None


def test_a_named_ablation_has_its_own_tables(lab, provider):
    ablate(lab, "--vary", "format", "--max-cost", 0.0001)
    ablate(lab, "--vary", "explain")
    ablate(lab, *PERSONA, "--name", "personas")
    assert run("table", "personas", "--out", "one.md").code == 0
    table = Path("one.md").read_text()
    assert "persona=none" in table
    assert "explain" not in table
    assert "other half" in table
    assert table.count("tuned on this data") == 1
    assert "| Held-out gain | Cost |" in table
    assert table.count("| \\$0.") == 2
    run("table", "--show", "effects", "--out", "all.md")
    assert "n = 0" not in Path("all.md").read_text()
    assert ablate(lab, *PERSONA, "--json").json["name"] == "personas"


def test_results_read_well_in_a_notebook(lab, provider):
    vary = {"persona": ["entomologist", "none"], "format": None}
    found = harness.ablate("gpt-4o", lab.data.task, vary, data="insects")
    assert repr(found).startswith("Species F1 is clearly changed by persona=none")
    assert max(len(repr(found)), len(found._repr_html_())) < 2000
    assert found["best"]["gpt-4o"] is found["best"]["openai:gpt-4o"]
    frame = found.frame().set_index(["contrast", "metric"])
    assert frame.value["persona=none", F1] == pytest.approx(0.75)
    replies = harness.load_runs()
    assert replies.groupby(["persona", "format"]).size().tolist() == [44] * 4

    provider.script = lambda a: lab.data.perfect(a) if photo_number(a) % 2 else lines(KNOWN[0])
    later = harness.evaluate("gpt-4o", lab.data.task, data="insects", period="later")
    drift = harness.drift(found["runs"][0], later)
    assert len(repr(drift)) < 2000
    assert F1 in set(drift.frame().metric)
