"""Each tool's export is read as it comes."""

import shutil
import zipfile
from pathlib import Path

import pytest

import harness
from tests.support.command import run
from tests.support.field import FOX, answer, labelled, photos, readings, write_json
from tests.support.layouts import write_photo, write_table
from tests.support.sheets import STATUS, edit, identify, sheet
from tests.support.specimens import SHARED, needs_shared

from . import samples

TICKS = {"Aglais io": 2, "Ixodes ricinus": 1}
RIGHT = {
    samples.inaturalist: {"Aglais io": 1, "Aglais": 1, "Nymphalidae": 1},
    samples.darwin_core: TICKS,
    samples.zipped_darwin_core: TICKS,
    samples.camtrap_dp: {"Anas platyrhynchos; Ardea cinerea": 1, "Vulpes vulpes": 1}
    | {"Aves": 1, "empty": 1, "people": 1},
    samples.coco_camera_traps: {"empty": 1, "zebra": 1, "wildebeest; zebra": 1},
    samples.inat21: {"Quercus robur": 1},
    samples.bold: {"Bombus terrestris": 2, "Bombus": 1},
    samples.wildlife_insights: {"Sus scrofa": 1, "empty": 1},
    samples.timelapse: {"tapir": 1, "ocelot": 1},
    samples.image_folder: {"oak": 2, "ash": 1},
    samples.parquet: {"oak": 1, "ash": 2},
}


@pytest.mark.parametrize("make", RIGHT, ids=lambda make: make.__name__)
def test_an_export_is_read_from_its_folder(make):
    assert readings(make()) == RIGHT[make]


@pytest.mark.parametrize(
    ("make", "file"),
    [
        (samples.darwin_core, "occurrence.txt"),
        (samples.zipped_darwin_core, "0012-download.zip"),
        (samples.camtrap_dp, "observations.csv"),
        (samples.camtrap_dp, "datapackage.json"),
        (samples.coco_camera_traps, "season.json"),
        (samples.parquet, "data/test-00000-of-00001.parquet"),
    ],
)
def test_any_file_of_an_export_stands_for_it(make, file):
    assert readings(make() / file) == RIGHT[make]


@pytest.mark.parametrize(
    ("make", "encoding"),
    [
        (samples.inaturalist, "utf-16"),
        (samples.camtrap_dp, "utf-8-sig"),
        (samples.coco_camera_traps, "utf-16"),
        (samples.darwin_core, "utf-8-sig"),
        (samples.image_folder, "utf-8-sig"),
        (samples.timelapse, "cp1252"),
    ],
)
def test_an_export_that_windows_saved_again_reads_the_same(make, encoding):
    folder = make()
    for file in (f for f in folder.rglob("*.*") if f.suffix.lower() != ".jpg"):
        file.write_text(file.read_text(), encoding=encoding, newline="\r\n")
    assert readings(folder) == RIGHT[make]


@pytest.mark.parametrize(
    "make",
    [samples.inaturalist, samples.camtrap_dp, samples.wildlife_insights, samples.darwin_core],
)
def test_so_do_headings_in_capitals_and_blank_lines(make):
    folder = make()
    for file in [*folder.glob("*.csv"), *folder.glob("*.txt")]:
        header, rest = file.read_text().split("\n", 1)
        file.write_text(f"{header.upper()}\n\n{rest}\n\n")
    assert readings(folder) == RIGHT[make]
    assert harness.check(data=folder)["missing"] == []


def test_an_archive_whose_columns_were_moved_is_refused():
    file = samples.darwin_core() / "occurrence.txt"
    rows = [line.split("\t") for line in file.read_text().splitlines()]
    file.write_text("".join("\t".join([key, *reversed(rest)]) + "\n" for key, *rest in rows))
    run("check", "--data", "dwca").assert_refused("occurrence.txt", "has been moved")


def test_photos_inside_parquet_are_sent_and_scored(provider):
    provider.script = lambda asked: "ash"
    result = harness.evaluate("gpt-4o", data=samples.parquet())
    assert result.metrics["accuracy"].value == 2 / 3
    assert result.counts["failed"] == 0


def test_any_other_table_is_read_with_columns():
    folder = photos("mine", "a.jpg", "b.jpg")
    write_table(
        folder / "t.csv", ["Bild", "Art"], [["a.jpg", "Aglais io"], ["b.jpg", "Pieris napi"]]
    )
    run("check", "--data", "mine").assert_refused("--column file=NAME")
    run("check", "--data", "mine", "--column", "file=Bild").assert_refused(
        "--column scientificName="
    )
    run("check", "--data", "mine", "--column", "file=Bild", "--column", "kind=Art").assert_refused(
        "kind"
    )
    run("check", "--data", "mine", "--column", "file=Bild", "--column", "label=Ort").assert_refused(
        "Ort"
    )
    columns = {"file": "Bild", "scientificName": "Art"}
    assert readings("mine", columns=columns) == {"Aglais io": 1, "Pieris napi": 1}
    assert harness.check(harness.init("mine", columns=columns))["labels"]["species"] == 2


def test_two_tables_that_list_photos_are_a_question():
    folder = labelled("label", ["fox", "deer"])
    shutil.copy(shutil.move(folder / "labels.csv", folder / "may.csv"), folder / "june.csv")
    run("check", "--data", "mine").assert_refused("june.csv, may.csv", "Give the path")


def test_predictions_are_not_taken_for_labels():
    file = write_json(Path("mine/p.json"), {"predictions": [{"filepath": "a.jpg"}]})
    run("check", "--data", file).assert_refused("SpeciesNet", "--replies")


@pytest.mark.parametrize(
    ("make", "file", "words"),
    [
        (samples.darwin_core, "meta.xml", "no Darwin Core Archive"),
        (samples.zipped_darwin_core, "0012-download.zip", "0012-download.zip"),
        (samples.camtrap_dp, "datapackage.json", "not valid JSON"),
        (samples.coco_camera_traps, "season.json", "not valid JSON"),
    ],
)
def test_a_file_that_was_cut_short_is_named(make, file, words):
    path = make() / file
    path.write_bytes(path.read_bytes()[:-30])
    run("check", "--data", path).assert_refused(words)


def test_a_zip_writes_nothing_outside_the_cache():
    folder = samples.zipped_darwin_core()
    with zipfile.ZipFile(folder / "0012-download.zip", "a") as archive:
        archive.writestr("../../../../escaped.txt", "x")
    run("check", "--data", folder)
    assert not [file for file in Path().rglob("escaped.txt") if file.parts[0] != "cache"]
    assert not Path("../escaped.txt").exists()


def stand_ins(name):
    folder = Path(
        shutil.copytree(SHARED / "data/exports" / name, name, copy_function=shutil.copyfile)
    )
    folder.chmod(0o755)
    for number, path in enumerate((folder / "PHOTOS.list").read_text().splitlines()):
        write_photo(folder / path, number)
    return folder


REAL = {
    "inat-export": "Calopteryx maculata=2, Libellula luctuosa, Perithemis tenera, Argia apicalis, "
    "Argia=2, Coenagrionidae",
    "gbif-dwca": "Amblyomma americanum=7",
    "camtrap-dp": "empty, blank=5, people=2, Anas platyrhynchos; Anas strepera=2, Aves, "
    "Anas platyrhynchos; Ardea cinerea, Anas platyrhynchos, Martes foina, Mustela putorius, "
    "Rattus norvegicus, Vulpes vulpes",
    "wildlife-insights": "Tapirus terrestris, Pecari tajacu, Sus scrofa, Leopardus pardalis, "
    "Panthera onca, Cracidae, Rodentia, Aves, Mammalia",
    "timelapse": "anteater, people, jaguar, tapir",
    "bold": "Coelioxys modesta, Coelioxys afra, Coelioxys=4",
    "camtrapr": "EGY, MNE, PBE=3, VTA, blank",
    "cct": "people, empty",
    "inat21": "Ptilotula penicillata, Psaltriparus minimus",
}


@needs_shared
@pytest.mark.parametrize("name", REAL)
def test_a_real_export_gives_its_right_reading(name):
    counts = (one.partition("=") for one in REAL[name].split(", "))
    assert readings(stand_ins(name)) == {read: int(count or 1) for read, _, count in counts}


@needs_shared
def test_real_events_and_occurrences_are_clusters_and_specimens(provider):
    assert harness.check(data=stand_ins("gbif-dwca"))["specimens"] == 4
    records = harness.evaluate(
        "gpt-4o", data=stand_ins("camtrap-dp"), include_people=True
    ).records()
    # A machine labelled the other four.
    assert len(records) == 13
    assert records["cluster"].nunique() == 12


@needs_shared
def test_real_speciesnet_output_is_scored():
    folder = stand_ins("speciesnet")
    write_photo(folder / "test_data/missing.jpg", 7)
    rows = [["african_elephants.jpg", "Loxodonta africana"], ["missing.jpg", "Panthera leo"]]
    write_table(folder / "test_data/labels.csv", ["file", "scientificName"], rows)
    result = harness.score_replies(None, folder / "predictions.json", data=folder / "test_data")
    assert result.counts["failed"] == 1
    assert result.metrics["known/species/accuracy"].value == 1
    assert result.records()["species_confidence"].max() == pytest.approx(0.992, abs=5e-4)


@needs_shared
def test_real_hand_typed_labels():
    folder = Path("typed")
    photos(folder, *(f"{n}.jpg" for n in range(17)), *(f"IMG_{n:04}.JPG" for n in range(1, 23)))
    for table in (SHARED / "data/exports/hand-typed").iterdir():
        shutil.copyfile(table, folder / table.name)
    moths = harness.check(data=folder / "moths.xlsx")["readings"]
    species = [one["read"] for one in moths if one["rank"] == "species"]
    assert species == ["Arctia caja", "Idaea aversata", "Xestia c-nigrum"]
    doubtful = " ".join(one["typed"] for one in moths if one["status"] == "doubtful")
    assert all(mark in doubtful for mark in ("cf.", "?", "agg.", "complex"))
    assert harness.check(data=folder / "common.csv")["labels"] == {"class": 5}
    assert readings(folder / "mixed.csv")["empty"] == 4
    assert not {"unread", "blank"} & readings(folder / "plants.csv").keys()
    assert "unread" not in readings(folder / "sciname.csv")


@needs_shared
@pytest.mark.parametrize("name", REAL)
def test_the_way_from_a_real_export_to_a_corrected_sheet(name, provider):
    folder = stand_ins(name)
    one_class = {"timelapse": "tapir", "camtrapr": "PBE", "cct": "empty"}.get(name)
    provider.script = lambda asked: f"{one_class} (90%)" if one_class else answer(FOX, 90)
    assert run("check", "--data", folder).code in (0, 2)
    flags = [
        "--backend",
        "gpt-4o",
        "--data",
        folder,
        "--set",
        "confidence=stated",
        "--name",
        "trial",
    ]
    assert run("eval", *flags).code == 0
    assert run("threshold", "trial").code == 0
    assert identify("--like", "trial", folder=folder).code == 0
    rows = sheet()
    assert len(rows) == len((folder / "PHOTOS.list").read_text().splitlines())
    assert all(Path(row["link"]).is_file() and row["eventID"] for row in rows)
    heading = "label" if "label" in rows[0] else "scientificName"
    edit(*[{} if row[STATUS] == "held back" else {heading: "Meles meles"} for row in rows])
    assert identify("--like", "trial", folder=folder).code == 0
    assert readings("names.csv").keys() - {"people"} == {"Meles meles"}


@needs_shared
@pytest.mark.slow
def test_the_way_from_the_real_insect_photos_claims_no_false_precision(provider):
    """A model that gives every photo one species, which a label to family shows to be wrong."""
    provider.script = lambda asked: answer(("Lepidoptera", "Erebidae", "Arctia", "Arctia caja"), 99)
    folder = SHARED / "data/photos"
    trial = harness.evaluate("gpt-4o", data=folder, factors={"confidence": "stated"})
    result = harness.identify(folder, like=trial, precision=0.5, out="names.xlsx")
    assert result.rows == 151
    assert result.accepted == {}
