"""Caches and run folders that a release wrote must open in every later one.

Each folder under fixtures/formats was written by that format's release and is never regenerated.
"""

import json
import re
import shutil
from pathlib import Path

import pytest

import harness
from harness.storage.folder import RunFolder
from harness.storage.tuning import mark_tuned, tuned_ids
from tests.support.command import run
from tests.support.field import readings
from tests.support.sheets import verify_all

FORMATS = Path(__file__).parents[1] / "fixtures/formats"


@pytest.fixture
def stored(tmp_path):
    shutil.copytree(FORMATS / "1", tmp_path, dirs_exist_ok=True)
    return json.loads(Path("commands.json").read_text())


@pytest.mark.parametrize(("results", "runs"), [("results", 3), ("studies", 4), ("classes", 3)])
def test_stored_runs_score_as_they_did(stored, results, runs):
    """The studies hold an ablation, a batch scored with a checklist, and a validated judge.

    The classes hold a challenge's run, a submission and a probe.
    """
    folders = [path.parent for path in Path(results).glob("*/run.json")]
    assert len(folders) == runs
    for folder in folders:
        before = json.loads((folder / "metrics.json").read_text())
        after = run("score", folder, "--json").json
        assert after["counts"] == before["counts"]
        for name, estimate in before["metrics"].items():
            if re.fullmatch(r"(.*/)?hierarchy/\w+/(precision|recall)", name):
                estimate["n"] //= 2  # The first scorer counted each of their samples twice.
            assert {key: after["metrics"][name][key] for key in estimate} == pytest.approx(estimate)


def test_a_stored_cache_still_answers_the_same_commands(stored, monkeypatch):
    shutil.rmtree("results")
    # With no key, a cache miss is refused instead of being sent to the fixture's old address.
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    for command in (command for command in stored if command["arguments"][0] == "eval"):
        for name, value in command["environment"].items():
            monkeypatch.setenv(name, value)
        done = run(*command["arguments"], "--json")
        assert done.code == 0
        assert done.counts["cached"] == done.counts["samples"]


def test_a_stored_ablation_is_still_reported(stored):
    assert run("report", "--results", "studies", "--out", "report.html").code == 0
    assert "Ablation effects" in Path("report.html").read_text()


def test_an_exported_cache_is_still_imported(stored):
    shutil.rmtree("cache")
    assert run("cache", "import", "exported.jsonl").code == 0
    assert [group["replies"] for group in harness.show_cache()] == [4]


def test_a_run_from_a_newer_release_is_refused_by_name(stored):
    file = next(Path("results").glob("*/run.json"))
    file.write_text('{"format": 999}')
    run("score", file.parent).assert_refused("newer vlm-harness")


def assert_scored_as_before(folders):
    for folder in folders:
        before = json.loads((folder / "metrics.json").read_text())
        after = run("score", folder, "--json").json
        assert after["counts"] == before["counts"]
        for name, estimate in before["metrics"].items():
            assert after["metrics"][name] == pytest.approx(estimate)


def test_runs_with_extras_score_as_they_did_without_their_code(tmp_path):
    """Format 2: a run with tools and a list, a strategy's with an added metric, and their vote.

    They lack photos.parquet, which holds a machine's paths and has not changed since format 1.
    """
    shutil.copytree(FORMATS / "2", tmp_path, dirs_exist_ok=True)
    folders = [path.parent for path in Path("results").glob("*/run.json")]
    assert [json.loads((one / "run.json").read_text())["format"] for one in folders] == [2] * 3
    assert_scored_as_before(folders)


def test_runs_on_field_data_score_as_they_did_and_keep_their_threshold(tmp_path):
    """Format 3: a run at other ranks with empty photos and several species, and one of identify."""
    shutil.copytree(FORMATS / "3", tmp_path, dirs_exist_ok=True)
    folders = sorted(path.parent for path in Path("results").rglob("run.json"))
    assert [json.loads((one / "run.json").read_text())["format"] for one in folders] == [3] * 2
    assert_scored_as_before(folders)
    found = harness.threshold("trial")
    assert found["target"] == 0.3
    assert found["ranks"]["species"]["threshold"] == 0.9
    assert readings("names.csv") == {"blank": 1}  # Nobody has reviewed it.
    verify_all()
    assert readings("names.csv") == {"Vulpes vulpes": 1}


def test_runs_with_second_tries_and_matched_names_score_as_they_did(tmp_path):
    """Format 4: a run with the user's own --max-tokens and --taxonomy none.

    Beside it is the same command's default run, with a second try and GBIF's matches.
    """
    shutil.copytree(FORMATS / "4", tmp_path, dirs_exist_ok=True)
    folders = [path.parent for path in Path("results").glob("*/run.json")]
    assert sorted(json.loads((one / "run.json").read_text())["format"] for one in folders) == [1, 4]
    assert_scored_as_before(folders)
    assert sorted(run["score"]["value"] for run in harness.list_runs()) == [0, 1]


def test_a_stored_study_still_has_its_successor_and_its_gate():
    """The fixture has the study's records, and only those files of its runs that hold replies."""
    shutil.copytree(FORMATS.with_name("studies") / "1", "results")
    shown = run("history").out
    assert re.search(r"gpt-4o → gpt-6-luna +4 +1\.000 +0\.500 S", shown)
    assert "gpt-4o is retired" in shown
    run("report", "--out", "report.html")
    assert "The gate passed" in Path("report.html").read_text()


def test_a_stored_search_still_has_its_verdict_and_marks_its_choice():
    """The fixture has the search's file, its held-out runs, its choice and a run of that."""
    shutil.copytree(FORMATS.with_name("searches") / "1", "results")
    assert run("report", "--out", "report.html").code == 0
    page = Path("report.html").read_text()
    assert "A clear gain: rewrite 1 takes Species F1 from 0.333 to 1.000 on 12 held-out" in page
    assert "tuned on this data" in page
    [tuned] = Path("results").glob("*/tuned.json")
    info, samples = (folder := RunFolder(tuned.parent)).read_info(), folder.read_samples()
    marked = tuned_ids(folder)
    tuned.unlink()
    mark_tuned(folder, info.spec, samples, [])
    assert tuned_ids(folder) == marked != set()
