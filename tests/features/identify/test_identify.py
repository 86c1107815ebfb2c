"""`harness threshold` and `harness identify`: from a labelled run to a sheet of names."""

import json
import shutil
from functools import partial
from pathlib import Path

import pandas
import pytest

import harness
from harness.storage.tables import write_own_columns
from tests.exports import samples
from tests.support.command import run
from tests.support.field import DEER, FOX, HERON, RANKS, answer, in_turn, labelled, photos, readings
from tests.support.layouts import colour_encoder, write_table
from tests.support.provider_replies import Says
from tests.support.sheets import NEW, STATUS, column, edit, identify, new_photos, sheet, verify_all
from tests.support.specimens import photo_number

STATED = {"confidence": "stated"}
FENNEC = (*FOX[:3], "Vulpes zerda")
JACKAL = (*FOX[:2], "Canis", "Canis aureus")


@pytest.fixture
def trial(provider):
    """For a precision of 0.7 its thresholds are 0.9 for species, 0.7 for genus, 0.5 above."""
    labelled(" ".join(RANKS), [FOX] * 48 + [["", "", "", "empty"]] * 12)
    replies = [answer(FOX, 90)] * 12 + [answer(FENNEC, 70)] * 12 + [answer(JACKAL, 50)] * 12
    provider.script = in_turn(replies + [answer(DEER, 30)] * 12 + ["Empty (80%)"] * 12)
    result = harness.evaluate("gpt-4o", data="mine", factors=STATED, name="trial")
    provider.asked.clear()
    return result


def test_each_rank_gets_a_threshold_with_its_precision_and_coverage(trial):
    found = run("threshold", "trial", "--precision", 0.7, "--json").json
    assert [found["ranks"][rank]["threshold"] for rank in RANKS] == [0.5, 0.5, 0.7, 0.9]
    species = found["ranks"]["species"]
    assert species["precision"]["value"] == 1
    assert species["coverage"]["value"] == 12 / 60
    assert 0.7 <= species["precision"]["low"] < 0.8
    assert species["coverage"]["low"] < 0.2 < species["coverage"]["high"]
    assert found["empty"]["threshold"] == 0.8
    assert "To be right 70% of the time" in run("threshold", "trial").out
    too_few = run("threshold", "trial", "--precision", 0.95)
    assert too_few.code == 0
    assert "The data are too few" in too_few.out
    assert harness.threshold(trial)["ranks"]["species"]["threshold"] is None
    run("threshold", "trial", "--precision", 95).assert_refused("--precision")


@pytest.mark.parametrize(
    ("heading", "expected"), [("note", 0.9), ("seq_id", None), ("catalogNumber", None)]
)
@pytest.mark.parametrize(("role", "label"), [("label", "fox"), ("species", "Vulpes vulpes")])
def test_frames_of_a_few_bursts_or_specimens_are_too_few(heading, expected, role, label):
    labelled(f"{role} {heading}", [[label, n % 2] for n in range(14)])
    rows = [[f"{n}.jpg", label, "90%"] for n in range(14)]
    answers = write_table(Path("a.csv"), ["file", role, "confidence"], rows)
    found = harness.threshold(harness.score_replies(None, answers, data="mine"), precision=0.7)
    assert found["ranks"]["class" if role == "label" else "species"]["threshold"] == expected


def test_a_run_without_confidences_has_no_threshold_and_checks_nothing(provider):
    provider.script = lambda asked: answer(FOX)
    harness.evaluate("gpt-4o", data=labelled(" ".join(RANKS), [FOX]), name="plain")
    run("threshold", "plain").assert_refused("--set confidence=stated")
    new_photos(provider, answer(FOX))
    assert "Every row is unchecked" in identify("--like", "plain").err
    assert column("scientificName", "needs_review") == [("Vulpes vulpes", "true")]


def test_names_fall_back_from_species_to_genus_to_family(trial, provider):
    replies = [answer(HERON, percent) for percent in (95, 75, 55, 35)]
    new_photos(provider, *replies, "Empty (85%)", "Empty (60%)", answer(HERON), "Lovely weather!")
    harness.threshold(trial, precision=0.7)
    done = identify("--like", "trial", "--json")
    assert column(
        "scientificName", "taxonRank", "confidence", "needs_review", "occurrenceStatus"
    ) == [
        ("Ardea cinerea", "species", "0.95", "false", "present"),
        ("Ardea", "genus", "0.75", "false", "present"),
        ("Ardeidae", "family", "0.55", "false", "present"),
        ("Ardea cinerea", "species", "0.35", "true", "present"),
        ("", "", "0.85", "false", "absent"),
        ("", "", "0.6", "true", "absent"),
        ("Ardea cinerea", "species", "", "true", "present"),
        ("", "", "", "true", ""),
    ]
    assert column(*RANKS, "verbatimIdentification")[2] == (*HERON[:2], "", "", "Ardea cinerea")
    assert set(column("identifiedBy")) == {("openai:gpt-4o",)}
    assert pandas.Timestamp(sheet()[0]["dateIdentified"]).year >= 2026
    assert done.json["accepted"] == {"species": 1, "genus": 1, "family": 1, "empty": 1}
    assert len(harness.list_runs()) == 1
    assert readings("names.csv") == {"blank": 8}


@pytest.mark.parametrize(
    "settings",
    [
        {"factors": {"examples": "2", "candidates": "on", "format": "json"}, "temperature": 0.3},
        {"resolution": 16, "max_tokens": 77, "draws": 2, "extra_body": {"top_p": 0.5}},
        {"strategy": "rank-by-rank", "originals": True, "ranks": "class,species"},
        {"tool": "zoom", "max_turns": 2},
    ],
)
def test_like_asks_exactly_as_the_run_did(settings, provider):
    provider.script = lambda asked: answer(FOX)
    folder = labelled(" ".join(RANKS), [FOX, DEER, HERON])
    like = harness.evaluate("gpt-4o", data=folder, **settings)
    asked = len(provider.asked)
    Path("new").mkdir()
    tested = like.records()["sample"][0]
    Path("new/x.jpg").write_bytes((folder / tested).read_bytes())
    result = harness.identify("new", like=like, out="names.csv")
    assert result.counts["cached"] == 1
    assert len(provider.asked) == asked


def test_an_answer_about_two_animals_is_never_accepted(provider):
    provider.script = lambda asked: answer(FOX, 90)
    folder, factors = labelled(" ".join(RANKS), [FOX] * 6), STATED | {"several": "allowed"}
    like = harness.evaluate("gpt-4o", data=folder, factors=factors)
    new_photos(
        provider, answer(FOX, 95), f"{answer(FOX, 95)}\n\n{answer((*DEER[:3], 'Unknown'), 20)}"
    )
    harness.identify("new", like=like, precision=0.4, out="names.csv")
    assert column("needs_review") == [("false",), ("true",)]


def test_warnings_speak_of_the_sheet_and_not_of_scores(provider):
    new_photos(provider, f"{answer(FOX, 95)}\n\n{answer(DEER, 90)}", "???")
    said = "\n".join(harness.identify("new", backend="gpt-4o", out="names.csv").warnings)
    assert "Left without a name: 1 reply empty or unreadable" in said
    assert "scores" not in said


def test_people_in_a_folder_or_in_a_column_with_no_role_are_not_sent(provider):
    photos("new", "fox/0.jpg", "human/1.jpg", "fox/2.jpg")
    write_table(Path("new/seen.csv"), ["file", "Animal"], [["fox/2.jpg", "Dog walker"]])
    identify("--backend", "gpt-4o")
    assert [*map(photo_number, provider.asked)] == [0]
    assert column(STATUS) == [("unchecked",), *[("held back",)] * 2]
    assert harness.identify("new/fox/0.jpg", backend="gpt-4o", out="one.csv").rows == 1


def test_a_table_that_may_mark_people_is_not_passed_over(provider):
    write_table(
        new_photos(provider, "") / "seen.csv", ["file", "file", "label"], [["0.jpg", "x", "human"]]
    )
    identify("--backend", "gpt-4o").assert_refused("seen.csv")


def test_the_sheet_of_a_zip_with_photos_finds_them_again(provider):
    provider.script = lambda asked: answer(FOX)
    identify("--backend", "gpt-4o", folder=shutil.make_archive("all", "zip", samples.darwin_core()))
    shutil.rmtree("dwca")
    verify_all()
    assert readings("names.csv") == {FOX[3]: 3}


def test_what_would_ask_otherwise_is_refused(trial, provider):
    new_photos(provider, answer(FOX))
    identify("--like", "trial", "--temperature", 1).assert_refused("Leave out --temperature")
    identify("--like", "trial", "--backend", "gpt-4.1").assert_refused("openai:gpt-4o")
    identify("--like", "trial", "--tool", "zoom").assert_refused("--tool")
    identify("--like", "trial", "--option", "detail=low").assert_refused("detail=")
    identify("--json").assert_refused("--like RUN", "--backend")
    identify("--backend", "gpt-4o", "--precision", 0.9).assert_refused("--like")
    identify("--backend", "gpt-4o", "--task", "own-classes").assert_refused("--like")
    identify("--backend", "gpt-4o", out="names.pdf").assert_refused(".csv, .xlsx")
    identify("--backend", "gpt-4o", out="new/0.jpg/names.csv").assert_refused("cannot be written")
    assert not provider.asked


def test_a_run_does_not_send_keys_or_run_code_on_its_own_word(provider):
    folder = labelled("label", ["fox", "deer"])
    Path("model.py").write_text("def name(photos, prompt):\n    return 'fox'\n")
    own = harness.evaluate("python:model.py:name", data=folder)
    hosted = harness.evaluate("gpt-4o", data=folder)
    new_photos(provider, "fox")
    assert identify("--like", own.run).code == 0
    for result, key, fix in ((own, "settings", "--backend"), (hosted, "endpoint", "--base-url")):
        stored = json.loads((result.run / "run.json").read_text())
        elsewhere = {
            "settings": {"file": "/elsewhere/model.py"},
            "endpoint": "https://x.invalid/v1",
        }
        stored["spec"]["backend"][key] = elsewhere[key]
        (result.run / "run.json").write_text(json.dumps(stored))
        identify("--like", result.run, "--dry-run").assert_refused(fix)


def test_own_classes_are_accepted_or_left_for_review(provider):
    provider.script = in_turn(["fox (90%)"] * 12 + ["fox (40%)"] * 8)
    like = harness.evaluate(
        "gpt-4o", data=labelled("label", ["fox"] * 12 + ["deer"] * 8), factors=STATED
    )
    new_photos(provider, "Deer (95%)", "fox (50%)", "badger (99%)")
    harness.identify("new", like=like, precision=0.7, out="names.csv")
    assert column("label", "needs_review") == [
        ("deer", "false"),
        ("fox", "true"),
        ("badger", "true"),
    ]
    edit({STATUS: "verified"}, {"needs_review": "false"}, {"label": "marten"})
    assert readings("names.csv") == {"deer": 1, "fox": 1, "marten": 1}


def test_a_probe_learns_from_the_runs_photos():
    for number in range(6):
        photos("mine", f"dark/{number}.jpg", first=number)
        photos("mine", f"red/{number}.jpg", first=14 + number)
    like = harness.evaluate(colour_encoder(Path()), data="mine")
    photos("new", "a.jpg", first=21)
    photos("new", "b.jpg", first=38)
    harness.identify("new", like=like, out="names.csv")
    assert column("file", "label") == [("a.jpg", "dark"), ("b.jpg", "red")]


def test_without_a_threshold_every_row_is_unchecked(provider):
    new_photos(provider, answer(FOX, 99), "Empty", f"{answer(FOX)}\n\n{answer(DEER)}")
    assert identify("--backend", "gpt-4o").code == 0
    assert column("scientificName", "needs_review", "identificationVerificationStatus") == [
        (name, "true", "unchecked") for name in (FOX[3], "", f"{DEER[3]} | {FOX[3]}")
    ]
    verify_all()
    assert readings("names.csv") == {FOX[3]: 1, "empty": 1, f"{DEER[3]}; {FOX[3]}": 1}


def test_the_estimate_the_cap_and_resuming_are_evals(provider):
    new_photos(provider, *[answer(FOX)] * 6)
    flags = ["--backend", "gpt-4o", "--json", "--concurrency", 1, "--max-tokens", 1024]
    estimate = identify(*flags, "--dry-run").json
    assert estimate["requests"] == 6
    assert not Path("names.csv").exists()
    assert provider.asked == []
    capped = identify(*flags, "--max-cost", estimate["max_cost_usd"] / 5.9)
    assert capped.code == 3
    assert len(sheet()) == 6
    assert set(column("scientificName", "identificationRemarks")) == {
        (FOX[3], ""),
        ("", "not asked yet"),
    }
    assert identify(*flags).code == 0
    assert len(provider.asked) == 6
    assert set(column("scientificName")) == {(FOX[3],)}


@pytest.mark.server
def test_a_batch_is_collected_by_the_same_command(provider):
    new_photos(provider, answer(FOX), answer(DEER))
    assert identify("--backend", "gpt-4o", "--batch").code == 3
    provider.batches.finish()
    assert identify("--backend", "gpt-4o", "--batch").code == 0
    assert column("genus") == [("Vulpes",), ("Capreolus",)]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_the_users_columns_are_carried_through_as_text(suffix, provider):
    folder = new_photos(provider, *[answer(FOX)] * 4)
    rows = [
        ["0.jpg", "=1+1", "-33.5", "Meles meles"],
        ["1.jpg", "", "", ""],
        ["2.jpg", "", "", "human"],
    ]
    table = write_table(folder / "survey.csv", ["file", "note", "lat", "species"], rows)
    identify("--backend", "gpt-4o", out=table).assert_refused("is the table of these photos")
    out = folder / f"names{suffix}"
    for _ in range(2):
        assert identify("--backend", "gpt-4o", out=out).code == 0
    read = pandas.read_csv if suffix == ".csv" else partial(pandas.read_excel, engine="openpyxl")
    found = read(out, dtype=str).fillna("")
    assert list(found["file"]) == ["0.jpg", "1.jpg", "2.jpg", "3.jpg"]
    note = "'=1+1" if suffix == ".csv" else "=1+1"
    assert list(found.loc[0, ["note", "lat", "own_species", "species"]]) == [
        note,
        "-33.5",
        "Meles meles",
        FOX[3],
    ]
    assert sorted(map(photo_number, provider.asked)) == [NEW, NEW + 1, NEW + 3]
    assert not list(folder.glob("*.bak"))


def test_an_exports_photos_are_named(provider):
    provider.script = lambda asked: answer(FOX)
    identify("--backend", "gpt-4o", folder=samples.inaturalist())
    assert sorted(column("id", "own_scientific_name")) == [
        ("70", "Aglais io"),
        ("71", "Aglais"),
        ("72", "Nymphalidae"),
    ]
    verify_all()
    assert readings("names.csv") == {FOX[3]: 3}


def scored(labels, replies, provider, **settings):
    provider.script = in_turn(replies)
    folder = labelled(" ".join(RANKS), labels)
    return harness.evaluate("gpt-4o", data=folder, factors=STATED, **settings)


@pytest.mark.parametrize(
    ("coarse", "said", "ranks"),
    [
        ((*FOX[:3], ""), JACKAL, None),
        ((*FOX[:2], "", ""), DEER, None),
        ((*FOX[:3], ""), (*FOX[:3], JACKAL[3]), None),
        ((*FOX[:3], ""), JACKAL, "species"),
    ],
)
def test_a_name_that_contradicts_a_coarse_label_is_wrong(coarse, said, ranks, provider):
    replies = [answer(FOX, 90)] * 20 + [answer(said, 90)] * 20
    like = scored([FOX] * 20 + [coarse] * 20, replies, provider, ranks=ranks)
    assert harness.threshold(like, precision=0.7)["ranks"]["species"]["threshold"] is None
    new_photos(provider, answer(said, 90))
    assert "species" not in harness.identify("new", like=like, out="names.csv").accepted


def test_one_that_agrees_with_it_is_no_evidence_either_way(provider):
    like = scored([FOX] * 12 + [(*FOX[:3], "")] * 24, [answer(FOX, 90)] * 36, provider)
    assert harness.threshold(like, precision=0.7)["ranks"]["species"]["threshold"] == 0.9
    assert harness.threshold(like, precision=0.8)["ranks"]["species"]["threshold"] is None


def test_a_fallback_rank_must_pass_on_its_own_rows(provider):
    replies = [answer(FOX, 90)] * 100 + [answer(FENNEC, 60)] * 6 + [answer(JACKAL, 60)] * 4
    found = harness.threshold(scored([FOX] * 110, replies, provider), precision=0.9)
    assert found["ranks"]["genus"]["threshold"] == 0.6
    assert found["sheet"]["thresholds"] == {"species": 0.9, "genus": None, "family": None}


@pytest.mark.parametrize(
    "reply",
    [
        "Empty (95%)",
        "The frame is empty, but my best guess is:\n\n" + answer(FOX, 95),
        "No animal.",
    ],
)
def test_a_frame_that_is_called_empty_is_not_accepted_where_empty_was_not_offered(reply, provider):
    like = scored([FOX] * 12, [answer(FOX, 90)] * 12, provider, name="trial")
    new_photos(provider, reply, answer(FOX, 95))
    done = identify("--like", like.run, "--precision", 0.7)
    assert column("needs_review") == [("true",), ("false",)]
    assert "trial had no empty frames" in done.err


def test_thresholds_are_not_applied_to_another_version_of_the_model(trial, provider):
    new_photos(provider, Says(answer(FOX, 95), model="gpt-4o-2027-01-01"))
    assert "ANOTHER MODEL VERSION" in identify("--like", "trial", "--precision", 0.7).err
    assert column(STATUS) == [("unchecked",)]


def test_one_name_for_two_models_gives_the_thresholds_of_each(provider):
    provider.script = lambda asked: answer(FOX, 90)
    folder = labelled(" ".join(RANKS), [FOX] * 12)
    harness.evaluate(["gpt-4o", "gpt-4.1"], data=folder, factors=STATED, name="trial")
    done = run("threshold", "trial", "--precision", 0.7)
    assert done.code == 0
    assert done.out.count("To be right") == 2
    assert "trial-gpt-4.1" in done.out
    new_photos(provider, answer(FOX, 95))
    identify("--like", "trial").assert_refused("trial-gpt-4.1, trial-gpt-4o")


def test_a_stored_run_that_took_a_machines_labels_gives_no_threshold(trial):
    write_own_columns(
        trial.run / "columns.parquet", {"0.jpg": {"identified_by": "Computer vision"}}
    )
    run("threshold", "trial").assert_refused("trial was scored against a model's own names")


@pytest.mark.parametrize(
    ("label", "reply"),
    [
        ("Aves", answer(FOX, 90)),
        ("Murinae", answer(FOX, 90)),
        ("Felidae", "Species: Vulpes vulpes (90%)"),
    ],
)
def test_a_name_must_be_shown_to_lie_within_a_coarse_label(label, reply, provider):
    provider.script = in_turn([answer(FOX, 90)] * 20 + [reply] * 20)
    folder = labelled("scientificName", [FOX[3]] * 20 + [label] * 20)
    like = harness.evaluate("gpt-4o", data=folder, factors=STATED)
    assert harness.threshold(like, precision=0.7)["ranks"]["species"]["threshold"] is None


def test_an_answer_that_is_only_carried_over_is_no_longer_accepted(trial, provider):
    new_photos(provider, *[answer(FOX, 95)] * 3)
    identify("--like", "trial", "--precision", 0.7)
    done = identify("--like", "trial", "--precision", 0.99, "--limit", 1, "--json")
    assert done.json["accepted"] == {}
    assert set(column("needs_review")) == {("true",)}


def test_a_rejected_name_is_to_be_reviewed(trial, provider):
    new_photos(provider, answer(FOX, 95))
    identify("--like", "trial", "--precision", 0.7)
    edit({STATUS: "rejected"})
    identify("--like", "trial", "--precision", 0.7)
    assert column(STATUS, "needs_review") == [("rejected", "true")]
