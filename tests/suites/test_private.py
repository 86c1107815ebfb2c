"""What is marked as people, as private or as a withheld place stays on the user's machine."""

import io
import zipfile
from pathlib import Path

import pandas
import pytest

import harness
from tests.exports import samples
from tests.support.command import run
from tests.support.field import FOX, answer, labelled, photos, write_json
from tests.support.layouts import write_table
from tests.support.sheets import STATUS, column, edit, identify, new_photos
from tests.support.specimens import photo_number


@pytest.fixture(autouse=True)
def always_a_fox(provider):
    provider.script = lambda asked: answer(FOX)


def sent(provider):
    return sorted({*map(photo_number, provider.asked)})


@pytest.mark.parametrize(
    ("heading", "unmarked", "marked"),
    [
        ("img_people", "false", "true"),
        ("n_humans", "0", "2"),
        ("hasPerson", "FALSCH", "WAHR"),
        ("person", "0", "3"),
        ("person_conf", "0.01", "0.93"),
        ("filePublic", "true", "false"),
        ("private", "", "x"),
        ("notes", "no people here", "a child stands behind it"),
        ("people_nearby", "false", "true"),
        ("Anzahl_Menschen", "0", "1"),
        ("access", "open", "private"),
        ("reviewed_label", "fox", "HumanActivity"),
        ("observer_notes", "checked by a human", "man walking his dog past the camera"),
        ("Art", "Fuchs", "Mensch"),
        ("Species2", "", "Homo sapiens"),
        *(("tags", "man orchid", x) for x in ("person with dog", "child", "Man + dog", "2 hikers")),
    ],
)
@pytest.mark.parametrize("command", ["eval", "identify"])
def test_a_mark_in_any_column_holds_a_photo_back(heading, unmarked, marked, command, provider):
    labelled(f"scientificName {heading}", [[FOX[3], unmarked], [FOX[3], marked]])
    flags = ["--data", "mine"] if command == "eval" else ["mine", "--out", "names.csv"]
    assert "held back 1 photo" in run(command, *flags, "--backend", "gpt-4o").err
    assert sent(provider) == [0]
    run(command, *flags, "--backend", "gpt-4o", "--include-people")
    assert sent(provider) == [0, 1]


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("classificationMethod", "human"),
        ("basisOfRecord", "Human observation"),
        ("recordedBy", "Walker"),
        ("host", "Homo sapiens"),
        ("human_verified", "true"),
        ("human_footprint", "12"),
        ("dist_to_human_settlement_m", "340"),
        ("contact_person", "Ann"),
        ("geoprivacy", "private"),
        ("name", "Aus bus Smith & Walker, 2005"),
        ("img_publicity", "false"),
        ("name", "Human botfly"),
        ("name", "Children's python"),
        ("name", "Masked hunter"),
        ("name", "Agrotis munda Walker, 1857"),
    ],
)
def test_what_only_looks_like_one_does_not(heading, cell):
    assert (
        harness.check(data=labelled(f"label {heading}", [["fox", cell], ["deer", ""]]))["people"]
        == []
    )


@pytest.mark.parametrize("label", ["person with dog", "child", "Hunter", "fox and woman"])
def test_nor_is_a_class_of_people_sent(label):
    assert harness.check(data=labelled("label", ["fox", "deer", label]))["people"] == ["2.jpg"]


@pytest.mark.parametrize("folder", ["card/human", "card/People/cam1", "card/human/0.jpg"])
def test_a_folder_of_people_is_refused_however_it_is_given(folder, provider):
    photos("card", "human/0.jpg", "People/cam1/1.jpg")
    identify(folder=folder).assert_refused("--include-people")
    assert not provider.asked


@pytest.mark.parametrize(
    ("table", "header", "row", "given"),
    [
        ("survey/labels.csv", ["file", "label"], ["A/1.jpg", "human"], "survey/A"),
        (
            "survey/t.csv",
            ["File", "RelativePath", "img_people"],
            ["1.jpg", "A", "true"],
            "survey/A",
        ),
        ("survey/t.csv", ["photo", "label"], ["D:\\cards\\A\\1.JPG", "human"], "survey/A"),
        ("survey/A/t.csv", ["Foto", "Art"], ["1.jpg", "human"], "survey/A"),
        ("survey/A/t.csv", ["Pfad", "Art"], ["E:\\DCIM\\100RECNX\\1.JPG", "human"], "survey/A"),
        ("survey/A/t.csv", None, ["1.jpg", "human"], "survey/A"),
        ("survey/A/t.csv", ["file", "label"], ["1", "hiker"], "survey"),
    ],
)
def test_a_table_nearby_holds_back_the_photo_that_it_means(table, header, row, given, provider):
    photos("survey", "A/0.jpg", "A/1.jpg", "B/1.jpg")
    write_table(Path(table), header, [row])
    assert Path(table).name in identify(folder=given).err
    assert sent(provider) == ([0, 2] if given == "survey" else [0])


def test_a_damaged_table_among_the_photos_is_refused(provider):
    (photos("survey", "A/0.jpg") / "A/seen.xlsx").write_bytes(b"PK\x03\x04 cut short")
    identify(folder="survey").assert_refused("seen.xlsx", "may mark some as people")
    assert not provider.asked


def test_another_stations_namesake_is_not_held_back(provider):
    photos("survey", "A/1.jpg", "B/1.jpg")
    write_table(Path("survey/t.csv"), ["file", "station", "label"], [["1.jpg", "B", "human"]])
    identify(folder="survey/A")
    assert sent(provider) == [0]


def test_an_export_above_the_photos_is_read_for_marks(provider):
    identify(folder=samples.camtrap_dp() / "media")
    assert sent(provider) == [0, 1, 3, 4]


def test_so_is_a_classifiers_output(provider):
    found = {
        "filepath": "card/1.jpg",
        "prediction": "id;mammalia;primates;hominidae;homo;sapiens;human",
    }
    write_json(photos("card", "0.jpg", "1.jpg") / "predictions.json", {"predictions": [found]})
    identify(folder="card")
    assert sent(provider) == [0]


@pytest.mark.parametrize("first", ["new/names.csv", "names.csv", "sheets/deep/names.csv"])
def test_a_row_corrected_to_a_person_is_not_sent_to_a_second_provider(first, provider):
    new_photos(provider, answer(FOX), answer(FOX))
    identify(out=first)
    edit({"scientificName": "Homo sapiens"}, file=first)
    provider.asked.clear()
    for _ in range(2):
        identify("--backend", "gpt-4.1", out=first if "deep" in first else "second.csv")
    assert sent(provider) == [101]
    identify(out=first)
    assert column("scientificName", STATUS, file=first)[0] == ("Homo sapiens", "verified")


@pytest.mark.parametrize(("listed", "key"), [("images", "file"), ("predictions", "filepath")])
def test_a_person_that_a_detector_has_found_is_a_mark(listed, key, provider):
    found = [{key: f"{n}.jpg", "detections": [{"category": "2", "conf": n}]} for n in range(2)]
    write_json(photos("card", "0.jpg", "1.jpg") / "found.json", {listed: found})
    identify(folder="card")
    assert sent(provider) == [0]


def test_paths_that_are_marks_and_paths_that_are_not(provider):
    names = ["fox.jpg", "human_reviewed/1.jpg", "human_002.jpg", "PRIVATE - do not share/3.jpg"]
    identify(folder=photos("team/Hunter/card", *names))
    assert sent(provider) == [0, 1]


def test_a_held_back_row_stays_marked_when_it_is_corrected(provider):
    labelled("scientificName Flag", [[FOX[3], ""], [FOX[3], "y"]])
    for _ in range(2):
        identify("--backend", "gpt-4o", "--column", "people=Flag", folder="mine")
        edit({STATUS: "verified"}, {"scientificName": "Canis familiaris"})
        assert harness.check(data="names.csv")["people"] == ["1.jpg"]


def test_a_withheld_record_keeps_only_what_is_known_to_be_safe(provider):
    header = "scientificName sensitive OSGB N Breite station eventID contact country sex"
    secret = ["SP4608", "208123", "51.7712", "Orchid Hollow", "Hollow-1", "ada@example.org"]
    labelled(header, [[FOX[3], "true", *secret, "Estonia", "male"]] * 2)
    identify(folder="mine")
    result = harness.evaluate("gpt-4o", data="mine", factors={"context": "on"})
    harness.bundle(result, out="all.zip", anonymous=False)
    written = Path("names.csv").read_text() + all_text("all.zip")
    assert [word for word in secret if word in written] == []
    assert column("country", "sex") == [("Estonia", "male")] * 2
    identify("--backend", "gpt-4o", "--exact-places", folder="mine")
    assert column("OSGB")[0] == ("SP4608",)
    identify(folder="mine")
    assert column("OSGB")[0] == ("",)


def all_text(bundle):
    with zipfile.ZipFile(bundle) as packed:
        files = {name: packed.read(name) for name in packed.namelist()}
    return "\n".join(
        pandas.read_parquet(io.BytesIO(data)).to_csv()
        if name.endswith(".parquet")
        else data.decode()
        for name, data in files.items()
    )


def test_a_default_bundle_holds_no_coordinates_address_or_path(tmp_path):
    rows = [[FOX[3], f"58.38{n}, 26.72{n}", "58.3801", "ada@example.org"] for n in range(3)]
    labelled("scientificName locality latitude email", rows)
    Path("list.txt").write_text("Vulpes vulpes\n")
    result = harness.evaluate(
        "gpt-4o",
        data=tmp_path / "mine",
        factors={"context": "on"},
        taxonomy=tmp_path / "list.txt",
        extra_body={"user": "bo@example.org"},
    )
    text = all_text(harness.bundle(result, out="runs.zip"))
    assert [word for word in ("58.38", "@example.org", str(tmp_path)) if word in text] == []
    assert harness.verify("runs.zip")["status"] == "reproduced"
    assert "58.3801" in all_text(harness.bundle(result, out="runs.zip", anonymous=False))
