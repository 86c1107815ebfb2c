"""What is in the field: camera cards, empty frames, bursts, several species, people and places."""

import re
from pathlib import Path

import pytest

import harness
from tests.exports import samples
from tests.support.command import run
from tests.support.field import (
    DEER,
    FOX,
    HERON,
    MALLARD,
    answer,
    in_turn,
    labelled,
    photos,
    readings,
)
from tests.support.layouts import colour_encoder, write_table

LINEAGE = "order family genus species"


def evaluate(*flags, data="mine"):
    return run("eval", "--backend", "gpt-4o", "--data", data, "--json", *flags)


def told(provider):
    return "\n".join(str(asked.body) for asked in provider.asked)


@pytest.mark.parametrize("top", ["card", "card/DCIM"])
def test_a_camera_card_has_no_classes(top, provider):
    photos("card", "DCIM/100RECNX/a.jpg", "DCIM/101RECNX/b.jpg")
    evaluate(data=top).assert_refused("has no labels", "harness identify")
    assert not provider.asked


def test_nor_have_sites_with_a_card_each():
    photos("mine", "Oakwood/DCIM/100RECNX/a.jpg", "Riverside/DCIM/100RECNX/a.jpg")
    evaluate().assert_refused("has no labels")


def test_stations_are_not_classes():
    photos("mine", "StationA/PBE/x.JPG", "StationA/VTA/x.JPG", "StationB/PBE/x.JPG")
    assert readings("mine") == {"PBE": 2, "VTA": 1}


def test_two_levels_that_could_be_classes_are_a_question():
    photos("mine", "Oakwood/fox/x.jpg", "Oakwood/deer/x.jpg", "Fenside/fox/x.jpg")
    evaluate().assert_refused(
        "--column label=folder1 (Fenside, Oakwood)", "label=folder2 (deer, fox)"
    )
    assert readings("mine", columns={"label": "folder2"}) == {"fox": 2, "deer": 1}


def test_common_names_under_species_are_classes(provider):
    names = ["Wild boar", "Pine marten", "Plains zebra"]
    labelled("species", names)
    provider.script = in_turn(names)
    assert evaluate().value("f1") == 1


def test_a_photo_of_another_station_does_not_take_a_rows_label():
    rows = [["IMG_0001.JPG", "StationA", "fox"], ["IMG_0002.JPG", "StationB", "deer"]]
    write_table(Path("mine/t.csv"), ["File", "RelativePath", "label"], rows)
    photos("mine", "StationB/IMG_0001.JPG", "StationB/IMG_0002.JPG")
    found = harness.check(data="mine")
    assert found["missing"] == ["StationA/IMG_0001.JPG"]
    assert found["unlabelled"] == ["StationB/IMG_0001.JPG"]


@pytest.mark.parametrize("others", [["999"], ["999", "998"]])
def test_nor_does_another_links_photo(others):
    rows = [[f"{samples.SERVER}/photos/{n}/medium.jpg", "fox"] for n in ("111", "5")]
    write_table(Path("mine/t.csv"), ["image_url", "label"], rows)
    photos("mine", *(f"photos/{n}/medium.jpg" for n in ["5", *others]))
    found = harness.check(data="mine")
    assert found["samples"] == 1
    assert found["missing"] == [rows[0][0]]


def test_false_alarms_and_missed_animals_are_scored(provider):
    labelled(
        "scientificName",
        ["Vulpes vulpes", "Capreolus capreolus", "blank", "Empty", "false trigger"],
    )
    provider.script = in_turn([answer(FOX), answer(DEER), *[answer(FOX)] * 3])
    done = evaluate()
    assert done.value("empty/false_alarm_rate") == 1
    assert done.value("empty/missed_rate") == 0
    assert done.value("known/species/f1") < 0.75
    assert "just the word Empty" in told(provider)
    provider.script = in_turn([answer(FOX), "Empty.", "Empty", "There is no animal here.", "empty"])
    done = evaluate("--period", "next")
    assert done.value("empty/false_alarm_rate") == 0
    assert done.value("empty/missed_rate") == 0.5
    records = harness.score(done.json["run"]).records()
    assert list(records["outcome"]) == ["right", "wrong", "right", "right", "right"]
    assert list(records["species_label"][2:]) == ["empty"] * 3


def test_a_rank_that_no_organism_is_labelled_at_is_not_scored_on_the_empty_frames(provider):
    labelled("scientificName", ["Vulpes vulpes", "empty"])
    provider.script = in_turn([answer(("Diptera", "Muscidae", *FOX[2:])), "Empty"])
    done = evaluate()
    assert [done.value(f"known/{rank}/f1") for rank in ("order", "family", "genus")] == [
        None,
        None,
        1,
    ]


def test_among_classes_too(provider):
    labelled("label", ["fox", "deer", "blank", "blank", "empty"])
    provider.script = in_turn(["fox", "deer", "fox", "fox", "blank"])
    assert evaluate().value("empty/false_alarm_rate") == 2 / 3


@pytest.mark.parametrize("in_one_cell", [True, False])
def test_a_frame_may_hold_several_species(in_one_cell, provider):
    rows = [["0.jpg", HERON[3]], ["0.jpg", MALLARD[3]], ["1.jpg", HERON[3]]]
    rows = [["0.jpg", f"{HERON[3]}; {MALLARD[3]}"], rows[2]] if in_one_cell else rows
    write_table(photos("mine", "0.jpg", "1.jpg") / "labels.csv", ["file", "scientificName"], rows)
    provider.script = in_turn([f"{answer(MALLARD)}\n\n{answer(HERON)}", answer(HERON)])
    assert evaluate().value("known/species/f1") == 1
    provider.script = lambda asked: answer(HERON)
    done = evaluate("--period", "next")
    assert done.value("known/species/f1") == 0.5
    assert done.value("known/species/accuracy") == 0.5


def test_or_several_classes(provider):
    labelled("label", ["fox; deer", "fox", "deer"])
    provider.script = in_turn(["deer\nfox", "fox", "deer"])
    assert harness.check(data="mine")["labels"] == {"class": 2}
    assert evaluate().value("f1") == 1


@pytest.mark.parametrize("column", ["seq_id", "eventID"])
def test_a_burst_is_one_cluster(column, provider):
    labelled(f"label {column}", [[["fox", "deer"][n // 20], f"b{n // 20}"] for n in range(40)])
    provider.script = lambda asked: "fox"
    accuracy = evaluate().json["metrics"]["accuracy"]
    assert accuracy["n"] == 40
    assert accuracy["clusters"] == 2
    assert accuracy["low"] < 0.1 < 0.9 < accuracy["high"]


def test_catalogue_numbers_are_each_museums_own():
    rows = [
        ["Aglais io", *ids] for ids in [("1001", "NHM"), ("1001", "MNHN"), *[("s.n.", "NHM")] * 2]
    ]
    labelled("scientificName catalogNumber institutionCode", rows)
    assert harness.check(data="mine")["specimens"] == 4


@pytest.mark.parametrize(
    "person", ["human", "Homo sapiens", "Human-Camera Trapper", "Vulpes vulpes; Homo sapiens"]
)
def test_people_are_sent_only_on_the_users_word(person, provider):
    labelled("scientificName", ["Vulpes vulpes", person])
    assert "--include-people" in evaluate().err
    assert len(provider.asked) == 1
    assert evaluate("--include-people").counts["samples"] == 2


def test_a_storage_address_is_no_place(provider):
    folder = samples.wildlife_insights()
    evaluate("--set", "context=on", data=folder).assert_refused("no place or date")
    assert not provider.asked


@pytest.mark.parametrize(
    "mark", [("informationWithheld", "sensitive"), ("coordinates_obscured", "true")]
)
def test_a_withheld_place_is_no_finer_than_the_country(mark, provider):
    rows = [
        ["Aglais io", "Orchid Hollow", "51.23", "Estonia", mark[1]],
        ["Aglais io", "Town Park", "58.9", "Estonia", ""],
    ]
    labelled(f"scientificName locality decimalLatitude country {mark[0]}", rows)
    done = evaluate("--set", "context=on")
    assert "Estonia" in told(provider)
    assert "Town Park" in told(provider)
    harness.write_report("report.html", done.json["run"])
    kept = (
        told(provider)
        + Path("report.html").read_text()
        + harness.score(done.json["run"]).records().to_csv()
    )
    assert "Orchid Hollow" not in kept
    assert ",51.23" not in kept
    evaluate("--set", "context=on", "--exact-places")
    assert "Orchid Hollow" in told(provider)


@pytest.mark.parametrize(
    ("lineages", "persona"),
    [
        ([("Fagales", "Fagaceae", "Quercus", "robur")], "botanist"),
        ([("Agaricales", "Amanitaceae", "Amanita", "muscaria")], "(mycologist|biologist)"),
        ([("Fagales", "Fagaceae", "Quercus", "robur"), FOX], "biologist"),
    ],
)
def test_the_prompt_suits_plants_and_fungi(lineages, persona):
    labelled(LINEAGE, lineages)
    shown = str(harness.check(data="mine")["messages"])
    assert re.search(persona, shown)
    assert "animal" not in shown


def test_a_list_of_species_is_a_checklist(provider):
    labelled(LINEAGE, [FOX, DEER])
    Path("list.txt").write_text("Vulpes vulpes\nMeles meles\n")
    provider.script = in_turn([answer(FOX), answer(DEER)])
    done = evaluate("--taxonomy", "list.txt")
    assert [done.value(f"names/{rank}/absent_rate") for rank in ("family", "species")] == [
        None,
        0.5,
    ]


def test_a_bare_genus_beside_its_binomials_is_a_genus():
    labelled("scientificName", ["Noctua pronuba", "Noctua"])
    found = harness.check(data="mine")
    assert [(one["read"], one["rank"]) for one in found["readings"]] == [
        ("Noctua", "genus"),
        ("Noctua pronuba", "species"),
    ]
    assert not found["warnings"]


def test_a_task_chooses_its_ranks(provider):
    labelled("scientificName", ["Aves", "Mammalia", "Vulpes vulpes"])
    assert "--ranks class,order,family,genus,species" in evaluate("--dry-run").err
    replies = ["Class: Aves\nSpecies: Unknown", "Class: Aves\nSpecies: Unknown"]
    provider.script = in_turn([*replies, "Class: Mammalia\nSpecies: Vulpes vulpes"])
    done = evaluate("--ranks", "class,species")
    assert done.value("known/class/accuracy") == 0.5
    assert done.value("known/species/accuracy") == 1
    assert "known/genus/f1" not in done.json["metrics"]
    evaluate("--ranks", "class,clade").assert_refused("clade", "tribe")


def test_subfamily_and_tribe_are_ranks(provider):
    labelled("family subfamily tribe", [["Nymphalidae", "Satyrinae", "Satyrini"]])
    provider.script = lambda asked: "Family: Nymphalidae\nSubfamily: Satyrinae\nTribe: Morphini"
    done = evaluate("--ranks", "family,subfamily,tribe")
    assert [done.value(f"known/{rank}/f1") for rank in ("family", "subfamily", "tribe")] == [
        1,
        1,
        0,
    ]


def test_the_usual_ranks_are_the_same_run_however_they_are_chosen(provider):
    labelled(LINEAGE, [FOX])
    assert evaluate().json["run"] == evaluate("--ranks", "order-species").json["run"]
    assert len(provider.asked) == 1


@pytest.mark.parametrize(
    ("ending", "said"),
    [
        ("Other animals:\nNone", "Vulpes"),
        ("Nothing, apart from the fox, is visible.", "Vulpes"),
        ("Empty (2%)", "Vulpes"),
        ("Wait, that is a stump.\n\n**Empty** (90%)", "empty"),
    ],
)
def test_only_a_last_word_of_empty_overrules_a_lineage(ending, said, provider):
    labelled("scientificName", ["empty", "Vulpes vulpes"])
    provider.script = lambda asked: f"{answer(FOX)}\n\n{ending}"
    assert set(harness.evaluate("gpt-4o", data="mine").records()["genus_answer"]) == {said}


def test_rank_by_rank_a_later_none_leaves_the_names_above(provider):
    labelled(LINEAGE, [FOX])
    replies = iter([*answer(FOX).splitlines()[:3], "Species: None"])
    provider.script = lambda asked: next(replies)
    done = evaluate("--strategy", "rank-by-rank", "--set", "empty=allowed")
    assert done.value("known/genus/f1") == 1
    assert done.value("known/species/abstain_rate") == 1


def test_a_probe_learns_neither_from_its_burst_nor_from_its_specimens_other_bursts():
    labelled("label organismID eventID", [[["a", "b"][n // 4], n // 4, n // 2] for n in range(8)])
    result = harness.evaluate(colour_encoder(Path()), data="mine", probe="neighbours")
    assert result.metrics["accuracy"].value == 0


def test_events_of_one_photo_each_leave_the_species_as_the_cluster(provider):
    labelled("scientificName eventID", [[[FOX, DEER][n % 2][3], n] for n in range(6)])
    assert evaluate().json["metrics"]["known/species/f1"]["clusters"] == 2


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["black/a", "white/a", "black and white/a"], {"black", "white", "black and white"}),
        (["sp1/dorsal/a", "sp1/lateral/a", "sp2/dorsal/a"], {"sp1", "sp2"}),
        (["fox/male/a", "fox/female/a", "deer/male/a"], {"fox", "deer"}),
        (["male/a", "female/a"], {"male", "female"}),
    ],
)
def test_folders_that_are_plainly_the_classes_whatever_else_lies_about(paths, expected):
    folder = photos("mine", *(f"{path}.jpg" for path in paths))
    (folder / "old.zip").write_bytes(b"PK")
    write_table(folder / paths[0].partition("/")[0] / "metadata.csv", ["site"], [["x"]])
    assert readings("mine").keys() == expected


def test_a_table_comes_before_boxes_that_lie_beside_it():
    folder = samples.coco_camera_traps()
    write_table(folder / "names.csv", ["file", "species"], [["S1/B01/IMG_0001.JPG", FOX[3]]])
    assert readings(folder) == {FOX[3]: 1}
    assert "season.json" in run("check", "--data", folder).err


def test_a_photo_is_not_taken_from_another_deployment():
    folder = samples.wildlife_insights()
    (folder / "north").rename(folder / "west")
    (folder / "south/1.JPG").rename(folder / "1.JPG")
    (folder / "images.csv").write_text(
        (folder / "images.csv").read_text().replace("north,1", "north,2")
    )
    (folder / "west/1.JPG").rename(folder / "west/2.JPG")
    assert readings(folder) == {"empty": 1}


def test_columns_of_boxes_observers_and_ticks_mean_what_people_mean(provider):
    header = "kingdom scientificName folder person people image_url"
    link = f"{samples.SERVER}/a.jpg?token=secret"
    labelled(
        header,
        [["Animal", FOX[3], "Box 3", "2", "", link], ["Animal", FOX[3], "Box 3", "1", "x", ""]],
    )
    found = harness.check(data="mine")
    assert found["samples"] == 1
    assert found["people"] == ["1.jpg"]
    assert "naming animals" in str(found["messages"])
    assert "secret" not in harness.evaluate("gpt-4o", data="mine").records().to_csv()
