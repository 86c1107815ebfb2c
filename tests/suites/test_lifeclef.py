"""The five LifeCLEF challenges: the organisers' vectors, and from photographs to a submission."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.metrics import roc_auc_score

import harness
from harness.core import Reply
from harness.parsing.classes import NAME, SCORES, SPECIES, SPECIES_LIST
from harness.stats.curves import Auroc
from tests.support import layouts
from tests.support.command import evaluate, run
from tests.support.layouts import BIRDS, FUNGI, SNAKES, write_table
from tests.support.provider_replies import Http
from tests.support.specimens import photo_number, vectors


def cases(name):
    return pytest.mark.parametrize("case", vectors(name), ids=lambda case: case["name"])


def submit(task, file="mine.csv", data="data"):
    return run("score", "--task", task, "--data", data, "--submission", file, "--json")


def assert_its_submission_scores_alike(data, done, *metrics):
    again = submit(data.task, done.json["submission"], data.root)
    for metric in metrics:
        assert again.json["metrics"][metric] == done.json["metrics"][metric]


@cases("snakeclef")
def test_snakeclef_vectors(case):
    given, expected, header = case["input"], case["expected"], ["observation_id", "class_id"]
    write_table(Path("data/SnakeCLEF2023-ValMetadata.csv"), header, given["truth"])
    flags = [(id, 1) for id in given["venomous"]]
    write_table(Path("data/venomous_status_list.csv"), ["class_id", "MIVS"], flags)
    write_table(Path("mine.csv"), header, given["submission"])
    done = submit("snakeclef")
    if expected.get("error") == "ValueError":
        done.assert_refused("1 observation_id of the truth missing: 221")
    elif "error" in expected:
        assert done.value("track1") is None
        assert done.value("track2") == 2
        assert "the truth has no venomous snake: track1" in done.err
    else:
        for name in ("track1", "track2", "macro_f1"):
            assert done.value(name) == pytest.approx(expected[name], abs=1e-9)
        missed = 100 * done.value("venomous/taken_for_harmless")
        assert missed == pytest.approx(expected["error_percent"]["v_to_h"], abs=0.005)


@cases("fungiclef")
@pytest.mark.parametrize("key", ["observationID", "observation_id"])
def test_fungiclef_vectors(case, key):
    given = case["input"]
    write_table(Path("data/val.csv"), ["observationID", "class_id"], given["truth"])
    flags = [(id, 1) for id in given["poisonous"]]
    write_table(Path("data/poison_status_list.csv"), ["class_id", "poisonous"], flags)
    write_table(Path("mine.csv"), [key, "class_id"], given["submission"])
    done = submit("fungiclef", data="data/val.csv")
    if "error" in case["expected"]:
        done.assert_refused("missing: 948")
    else:
        found = {name: done.value(name) for name in case["expected"]}
        assert found == pytest.approx(case["expected"], abs=1e-9)


@cases("geolifeclef_sample_f1")
@pytest.mark.parametrize("task", ["plantclef", "geolifeclef"])
def test_sample_f1_vectors(case, task):
    for name, key in (("data/truth.csv", "truth"), ("mine.csv", "predicted")):
        sets = list(enumerate(case["input"][key]))
        if task == "plantclef":
            write_table(Path(name), ["plot_id", "species_ids"], sets, ";")
        else:
            rows = [(id, " ".join(map(str, ids))) for id, ids in sets]
            write_table(Path(name), ["surveyId", "predictions"], rows)
    done = submit(task)
    assert {name: done.value(name) for name in case["expected"]} == pytest.approx(case["expected"])


@cases("birdclef_auc")
def test_birdclef_vectors(case):
    truth, scores = case["input"]["truth"], case["input"]["scores"]
    codes = [f"bird{n}" for n in range(len(truth[0]))]
    rows = [[f"s{n // 2}_{5 + 5 * (n % 2)}", *row] for n, row in enumerate(truth)]
    write_table(Path("data/solution.csv"), ["row_id", *codes], rows)
    # Rows and columns are matched by name, so both are given backwards.
    mine = [[row[0], *said[::-1]] for row, said in zip(rows, scores, strict=True)]
    write_table(Path("mine.csv"), ["row_id", *codes[::-1]], mine[::-1])
    done, expected = submit("birdclef"), case["expected"].get("auc")
    assert done.value("auc") == (expected and pytest.approx(expected))
    assert ("Undefined, since" in done.err) == (expected is None)


@given(st.lists(st.tuples(st.integers(0, 4), st.booleans(), st.integers(0, 3)), min_size=1))
def test_leaving_a_cluster_out_of_an_auc_matches_scikit_learn(rows):
    scores, hits, clusters = map(np.array, zip(*rows, strict=True))
    for cluster, found in enumerate(Auroc(scores, hits, clusters).left_out(4)):
        kept = clusters != cluster
        expected = roc_auc_score(hits[kept], scores[kept]) if len({*hits[kept]}) == 2 else np.nan
        assert found == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([(10, 0), (11, 1), (12, 2), (13, 3), (11, 1)], "11 is repeated, in rows 3 and 6"),
        ([(10, 0), (11, 1), (12, 2), (13, 3), (14, 1)], "not in the truth: 14"),
        ([(10, 0), (11, "Naja naja")], "row 3: class_id is 'Naja naja'"),
        ([(10, "")], "row 2: class_id must be one whole number"),
    ],
)
def test_a_faulty_submission_is_refused(tmp_path, rows, words):
    layouts.snakeclef(tmp_path / "data")
    write_table(Path("mine.csv"), ["observation_id", "class_id"], rows)
    submit("snakeclef").assert_refused(words)


def test_snakes_are_asked_by_observation_and_mapped_to_ids(tmp_path, provider):
    data = layouts.snakeclef(tmp_path / "data")
    said = [
        "Species: Natrix natrix",
        "**Species:** *Bitis arietans*",
        "Species: Boa constrictor",
        SNAKES[3],
    ]
    provider.script = lambda asked: said[int(re.search(r"code C(\d)", asked.text)[1])]
    done = evaluate(data)
    assert [len(asked.photos) for asked in provider.asked] == [2] * 4
    assert (
        Path(done.json["submission"]).read_text()
        == "observation_id,class_id\n10,0\n11,4\n12,-1\n13,3\n"
    )
    assert done.value("track2") == 2 + 5
    assert done.value("unlisted_rate") == 0.25
    assert_its_submission_scores_alike(data, done, "track1", "track2")
    assert (
        "code C" not in run("tasks", "snakeclef", "--data", data.root, "--set", "country=off").out
    )


def test_an_unlabelled_test_set_gets_a_submission_and_no_score(tmp_path, provider):
    data = layouts.snakeclef(tmp_path / "data")
    rows = [(7, "2021/Naja_naja/30.JPG")]
    write_table(
        data.root / "SnakeCLEF2024-TestMetadata.csv", ["observation_id", "image_path"], rows
    )
    provider.script = lambda asked: "Species: Naja naja"
    done = evaluate(data, "--data-option", "split=test")
    assert done.code == 0
    assert done.value("track1") is None
    assert "no scored sample has a label" in done.err
    assert Path(done.json["submission"]).read_text() == "observation_id,class_id\n7,3\n"


def test_an_incomplete_run_writes_no_submission(tmp_path, provider):
    provider.script = lambda asked: Http(413, "too large") if "C1" in asked.text else "Unknown"
    done = evaluate(layouts.snakeclef(tmp_path / "data"))
    assert done.code == 3
    assert done.json["submission"] is None


def test_abstaining_on_a_poisonous_fungus_costs_most_and_the_lowest_cost_is_best(
    tmp_path, provider
):
    data = layouts.fungiclef(tmp_path / "data")

    def script(asked):
        number = photo_number(asked) % 20 // 6
        is_known = photo_number(asked) != 7000 and ("bog" in asked.text or number != 1)
        return f"Species: {FUNGI[number] if is_known else 'Unknown'}"

    provider.script = script
    told, untold = evaluate(data), evaluate(data, "--set", "habitat=off")
    assert "Habitat: bog\nSubstrate: soil" in provider.asked[0].text
    assert [told.value(f"track{n}") for n in (1, 2, 3)] == [0, 0, 0]
    assert [untold.value(f"track{n}") for n in (1, 2, 3)] == [0.25, 25, 25.25]
    assert_its_submission_scores_alike(data, untold, "track3")
    table = harness.write_report("table.md", [untold.json["run"], told.json["run"]]).read_text()
    assert "habitat=on" in table.splitlines()[2]


@pytest.mark.slow
def test_tiles_cover_the_plot_and_their_species_are_joined(tmp_path, provider):
    data, plot = layouts.plantclef(tmp_path / "data"), Image.new("RGB", (4000, 3000), "green")
    plot.paste("red", (2000, 1500, 4000, 3000))
    plot.save(data.root / "PlantCLEF2024test/CBN-PdlC-A1-20130807.jpg")

    def script(asked):
        colour = asked.image.convert("RGB").getpixel((5, 5))
        if colour[0] > 250 > 5 > colour[1]:
            return "Species: Nardus stricta\nSpecies: Quercus robur"
        return "Species: Festuca ovina" if colour[0] + colour[2] < 5 else "None"

    provider.script = script
    whole, tiled = evaluate(data), evaluate(data, "--set", "tiles=2")
    assert len(provider.asked) == 2 + 8
    assert {a.image.size for a in provider.asked[2:] if script(a) != "None"} == {(1024, 768)}
    assert (whole.value("f1_samples"), tiled.value("f1_samples")) == pytest.approx((1 / 3, 1 / 2))
    assert Path(tiled.json["submission"]).read_text().splitlines() == [
        "plot_id;species_ids",
        "CBN-PdlC-A1-20130807;[1363875, 1392608]",
        "RNNB-1-2-20230512;[]",
    ]
    assert_its_submission_scores_alike(data, tiled, "f1_samples", "f1_micro", "f1_macro")


def test_surveys_are_scored_beside_the_commonest_species(tmp_path, provider):
    data = layouts.geolifeclef(tmp_path / "data")
    evaluate(data).assert_refused("only numbers", "classes.csv")
    names = [(30, "Quercus ilex L."), (2, "Pinus halepensis")]
    write_table(data.root / "classes.csv", ["speciesId", "species"], names)
    provider.script = lambda asked: "Species: Quercus ilex\nSpecies: Pinus halepensis"
    done = evaluate(data)
    assert "Latitude: 43.6" in provider.asked[0].text
    assert {photo_number(asked) for asked in provider.asked} == {0, 1}
    assert "inf" not in provider.asked[0].text
    assert done.value("f1_samples") == pytest.approx((4 / 28 + 2 / 27) / 2)
    assert done.value("baseline/f1_samples") == pytest.approx((50 / 51 + 1) / 2)
    assert_its_submission_scores_alike(data, done, "f1_samples", "baseline/f1_samples")
    tested = evaluate(data, "--data-option", "split=test")
    assert Path(tested.json["submission"]).read_text() == "surveyId,predictions\n7654321,2 30\n"


def hear(asked):
    """Read the pitch off the spectrogram, as the prompt describes it."""
    rows = np.asarray(asked.image.convert("L"))[:384, 50:].mean(axis=1)
    kilohertz = round(16 * (1 - rows.argmin() / 384))
    return {8: "Muscicapa dauurica: 90\nHouse Crow: 5", 2: "1. Corvus splendens - 80%"}.get(
        kilohertz, "None"
    )


@pytest.mark.slow
def test_birds_are_heard_in_spectrograms_of_five_seconds(tmp_path, provider):
    data, provider.script = layouts.birdclef(tmp_path / "data"), hear
    assert evaluate(data).counts["answered"] == 4
    assert evaluate(data).value("auc") == 1
    truth = [("soundscape_1_5", 1, 0), ("soundscape_1_10", 0, 1), ("soundscape_1_15", 0, 1)]
    write_table(data.root / "solution.csv", ["row_id", *BIRDS], truth)
    done = evaluate(data)
    assert Path(done.json["submission"]).read_text().splitlines() == [
        "row_id,asbfly,houcro1",
        "soundscape_1_5,0.9,0.05",
        "soundscape_1_10,0,0.8",
        "soundscape_1_15,0,0",
    ]
    assert done.value("auc") == 0.75
    assert_its_submission_scores_alike(data, done, "auc")
    assert harness.write_report("report.html").is_file()


def test_audio_needs_its_extra_and_a_damaged_recording_fails_alone(tmp_path, provider, monkeypatch):
    data, provider.script = layouts.birdclef(tmp_path / "data"), hear
    (data.root / "train_audio/asbfly/XC0.ogg").write_text("not sound")
    assert evaluate(data).counts == {"samples": 3, "answered": 2, "failed": 1}
    monkeypatch.setitem(sys.modules, "soundfile", None)
    evaluate(data).assert_refused('pip install ".[audio]"')


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Corvus splendens: 1", (("Corvus splendens", 0.01),)),
        ("Corvus splendens: 0.9\nhoucro1: 1", (("Corvus splendens", 0.9), ("houcro1", 1))),
        (
            '{"Corvus splendens": 40, "Pavo cristatus": 5}',
            (("Corvus splendens", 0.4), ("Pavo cristatus", 0.05)),
        ),
        ("- **Corvus splendens** (70%)", (("Corvus splendens", 0.7),)),
        ("Crow: 80/100, Iora: 5", (("Crow", 0.8), ("Iora", 0.05))),
        ("None.", ()),
        ("A crow, I think.", None),
    ],
)
def test_scores_are_read(text, expected):
    assert SCORES.read(Reply(text)).fields["scores"].value == expected


@given(st.text())
def test_any_text_is_read_without_an_error(text):
    for form in (NAME, SCORES, SPECIES, SPECIES_LIST):
        [field] = form.read(Reply(text)).fields.values()
        assert (field.value is not None) == (field.status == "answered")


def test_a_submission_is_never_its_own_truth(tmp_path):
    data = layouts.plantclef(tmp_path / "data")
    mine = (data.root / "truth.csv").rename(data.root / "my_solution.csv")
    submit("plantclef", mine).assert_refused("no true labels")


def test_a_second_copy_of_the_table_sends_no_photo_twice(tmp_path, provider):
    data = layouts.snakeclef(tmp_path / "data")
    table = data.root / "SnakeCLEF2023-ValMetadata.csv"
    table.with_stem(f"{table.stem}-cleaned").write_bytes(table.read_bytes())
    evaluate(data)
    assert [len(asked.photos) for asked in provider.asked] == [2] * 4
