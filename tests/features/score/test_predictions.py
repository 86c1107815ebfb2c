"""`score --replies` sets a colleague or a classifier beside the models."""

from pathlib import Path

import pandas
import pytest

import harness
from tests.support.command import run
from tests.support.field import DEER, FOX, HERON, RANKS, answer, labelled, write_json
from tests.support.layouts import write_table


@pytest.fixture
def mine():
    return labelled(" ".join(RANKS), [FOX, DEER, HERON, ["", "", "", "empty"]])


def score(file):
    return run("score", "--data", "mine", "--replies", file, "--json")


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_a_colleagues_names_are_scored_at_every_rank(suffix, mine, provider):
    rows = [
        ["0.jpg", "Vulpes vulpes L."],
        ["1.JPG", "Vulpes vulpes"],
        ["2.jpg", "Ardeidae"],
        ["3.jpg", "blank"],
    ]
    frame = pandas.DataFrame(rows, columns=["Photo", "Scientific name"])
    (frame.to_csv if suffix == ".csv" else frame.to_excel)(f"anna{suffix}", index=False)
    done = score(f"anna{suffix}")
    assert [done.value(f"known/{rank}/accuracy") for rank in RANKS] == [0.75, 0.75, 0.5, 0.5]
    assert "took the higher ranks that 3 names lacked" in done.err
    provider.script = lambda asked: answer(FOX)
    assert run("compare", harness.evaluate("gpt-4o", data=mine).run, done.json["run"]).code == 0


def predicted(*labels):
    each = [
        {
            "filepath": f"/home/anna/mine/{n}.jpg",
            "prediction": f"uuid;{label}",
            "prediction_score": 0.9 - n / 10,
        }
        if label
        else {"filepath": f"/home/anna/mine/{n}.jpg", "failures": ["CLASSIFIER"]}
        for n, label in enumerate(labels)
    ]
    return write_json(Path("speciesnet.json"), {"predictions": each})


def test_speciesnets_output_is_scored_with_its_confidence(mine):
    fox = "mammalia;carnivora;canidae;vulpes;vulpes;red fox"
    done = score(predicted(fox, None, ";;;;;animal", ";;;;;blank"))
    assert done.code == 3
    assert done.counts["failed"] == 1
    records = harness.score(done.json["run"]).records()
    assert list(records["outcome"]) == ["right", "failed", "left open", "right"]
    assert list(records["species_confidence"].dropna()) == pytest.approx([0.9, 0.6])


def test_among_classes_either_of_its_names_counts():
    labelled("label", ["Red Fox", "Ardea cinerea", "empty", "badger"])
    fox, heron = (
        "mammalia;carnivora;canidae;vulpes;vulpes;red fox",
        "aves;x;ardeidae;ardea;cinerea;grey heron",
    )
    assert score(predicted(fox, heron, ";;;;;blank", fox)).value("accuracy") == 0.75


def test_a_table_may_hold_whole_replies(mine):
    write_table(
        Path("r.csv"), ["image", "reply"], [["0.jpg", answer(FOX)], ["1.jpg", answer(DEER)]]
    )
    assert score("r.csv").value("known/species/accuracy") == 1


def test_a_table_with_no_answers_or_other_photos_is_refused(mine):
    score(write_table(Path("r.csv"), ["file", "notes"], [["0.jpg", "x"]])).assert_refused(
        "scientificName"
    )
    score(write_table(Path("r.csv"), ["file", "label"], [["9.jpg", "x"]])).assert_refused(
        "none of its"
    )


def test_speciesnets_newer_layout_gives_the_first_classified_detection(mine):
    def detection(label):
        return {"category": "1", "processed_classification": {"class": f"id;{label}", "score": 0.8}}

    fox, dog = (
        f"mammalia;carnivora;canidae;{n}" for n in ("vulpes;vulpes;fox", "canis;familiaris;dog")
    )
    each = [
        {"filepath": "0.jpg", "detections": [{"category": "1"}, detection(fox), detection(dog)]},
        {"filepath": "1.jpg", "detections": [], "failures": ["DETECTOR"]},
        {"filepath": "2.jpg", "detections": [detection(fox)]},
        {"filepath": "3.jpg", "detections": []},
    ]
    records = harness.score(
        score(write_json(Path("p.json"), {"predictions": each})).json["run"]
    ).records()
    assert list(records["outcome"]) == ["right", "failed", "wrong", "right"]
    only_boxes = [{"filepath": "0.jpg", "detections": [{"category": "1"}]}]
    score(write_json(Path("p.json"), {"predictions": only_boxes})).assert_refused("no final names")


@pytest.mark.parametrize("stray", ["#DIV/0!", "sure", "#N/A"])
def test_one_confidence_that_is_no_number_costs_only_itself(stray, mine):
    rows = [[f"{n}.jpg", FOX[3], figure] for n, figure in enumerate(["0,9", stray, "40%"])]
    done = score(write_table(Path("r.csv"), ["file", "species", "confidence"], rows))
    figures = harness.score(done.json["run"]).records()["species_confidence"]
    assert list(figures.dropna()) == pytest.approx([0.9, 0.4])


def test_confidences_on_a_scale_of_their_own_are_refused(mine):
    rows = [[f"{n}.jpg", FOX[3], n + 3] for n in range(3)]
    score(write_table(Path("r.csv"), ["file", "species", "confidence"], rows)).assert_refused(
        "0 to 1"
    )


@pytest.mark.parametrize("name", ["r.json", "r.txt"])
def test_replies_may_be_one_json_array(name, mine):
    replies = [{"image": f"{n}.jpg", "reply": answer(FOX)} for n in range(2)]
    assert score(write_json(Path(name), replies)).value("known/species/accuracy") == 0.5
