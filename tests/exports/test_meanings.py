"""A label means what its format says: missing values, doubt, absence, rivals and domestic forms."""

import re
from pathlib import Path

import pytest

import harness
from tests.support.command import run
from tests.support.field import DEER, FOX, answer, in_turn, labelled, photos, readings
from tests.support.layouts import write_table

from . import samples

WOLF, DOG = "Canis lupus", "Canis familiaris"
OBSERVATION = (
    "mediaID observationLevel observationType scientificName classificationMethod classifiedBy"
)


def camtrap(*observations):
    """The sample package, with these observations. Those of an event span its first two photos."""
    folder, span = samples.camtrap_dp(), ["d", "2026-05-01T08:00:00Z", "2026-05-01T08:01:00Z"]
    header = ["deploymentID", "eventStart", "eventEnd", *OBSERVATION.split()]
    write_table(
        folder / "observations.csv", header, [span + one.split(",") for one in observations]
    )
    return {name: count for name, count in readings(folder).items() if name != "blank"}


def test_a_persons_observation_overrules_a_machines():
    rivals = [f"m0,media,animal,{WOLF},machine,x", "m0,media,blank,,machine,x"]
    assert camtrap(*rivals, f"m0,media,animal,{FOX[3]},human,A", rivals[0].replace("m0", "m1")) == {
        FOX[3]: 1
    }


def test_one_persons_observations_are_a_set_and_two_peoples_are_rivals():
    seen = [("m0", WOLF, "A"), ("m0", FOX[3], "A"), ("m1", WOLF, "A"), ("m1", "Canis aureus", "B")]
    seen += [("m2", WOLF, "A"), ("m2", FOX[3], "B"), ("m3", WOLF, "A"), ("m3", WOLF, "B")]
    found = camtrap(*(f"{id},media,animal,{name},human,{by}" for id, name, by in seen))
    assert found == {f"{WOLF}; {FOX[3]}": 1, "Canis": 1, "": 1, WOLF: 1}


def test_na_is_a_missing_value():
    seen = ["m2,media,blank,NA,NA,NA", "m3,media,vehicle,NaN,nan,", f"NA,event,animal,{FOX[3]},,"]
    assert camtrap(*seen) == {"empty": 2, FOX[3]: 2}


def test_every_frame_of_an_event_with_people_is_held_back():
    seen = [",event,human,,human,A", f"m0,media,animal,{DOG},human,A", f"m2,media,animal,{DOG},,"]
    assert camtrap(*seen) == {"people": 2, DOG: 1}


@pytest.mark.parametrize(
    ("heading", "author"),
    [
        ("identified_by", "Computer vision"),
        ("classifiedBy", "SpeciesNet 4"),
        ("classificationMethod", "machine"),
        ("determiner", "TrapTagger AI"),
        ("identifiedBy", "ollama:llava"),
    ],
)
def test_a_machines_label_counts_only_once_it_is_verified(heading, author):
    rows = [[FOX[3], "Ai Claude", ""], [WOLF, author, ""], [DEER[3], author, "yes"]]
    found = harness.check(data=labelled(f"scientificName {heading} verified", rows))
    assert found["samples"] == 2
    assert found["unlabelled"] == ["1.jpg"]


@pytest.mark.parametrize("status", ["absent", "ABSENT", "notDetected"])
def test_an_absence_is_left_out(status):
    rows = [[FOX[3], "present"], ["Lutra lutra", status]]
    found = harness.check(data=labelled("scientificName occurrenceStatus", rows))
    assert found["samples"] == 1
    assert "as rejected: 1.jpg" in str(found["warnings"])


def test_a_complex_is_scored_at_genus():
    rows = [[n, "", "Bombus lucorum", species] for n, species in enumerate(["", "Bombus lucorum"])]
    rows.append([2, "", "Mentha × piperita", ""])
    write_table(
        Path("inat/o.csv"), ["id", "image_url", "scientific_name", "taxon_species_name"], rows
    )
    right = {"Bombus": 1, "Bombus lucorum": 1, "Mentha piperita": 1}
    assert readings(photos("inat", "0.jpg", "1.jpg", "2.jpg")) == right
    assert readings(labelled("scientificName taxonRank", [["Bombus lucorum", "complex"]])) == {
        "Bombus": 1
    }


def test_an_archive_has_the_standards_defaults():
    folder = samples.darwin_core()
    meta = re.sub(
        r' fields(TerminatedBy|EnclosedBy)="[^"]*"', "", (folder / "meta.xml").read_text()
    )
    (folder / "meta.xml").write_text(
        meta.replace('terms/species"', 'terms/species" default="Aglais io"')
    )
    for file in folder.glob("*.txt"):
        rows = [line.split("\t") for line in file.read_text().replace("Aglais io", "").splitlines()]
        write_table(file, rows[0], rows[1:])
    assert readings(folder) == {"Aglais io": 2, "Ixodes ricinus": 1}


def test_todays_bold_table_finds_its_photos_by_either_id():
    header = ["processid", "sampleid", "genus", "species", "collection_date_start"]
    rows = [
        ["AB1-20", "S_1", "Bombus", "Bombus terrestris", ""],
        ["AB10-20", "S_10", "Apis", "", ""],
    ]
    write_table(Path("bold/result.tsv"), header, rows, "\t")
    photos("bold", "AB1-20.jpg", "ab1-20_lateral.jpg", "S_10+1147.jpg")
    assert readings("bold") == {"Bombus terrestris": 2, "Apis": 1}
    assert harness.check(data="bold")["specimens"] == 2


@pytest.mark.parametrize(
    "header",
    [
        "Species Species2",
        "species_1 species_2",
        "label second_species",
        "img_species img_species2",
        "species species.1",
        "species_a species_b",
    ],
)
def test_a_second_species_is_read(header, provider):
    labelled(header, [["badger", "fox"], ["badger", "none"], ["fox", ""]])
    assert readings("mine") == {"badger; fox": 1, "badger": 1, "fox": 1}
    provider.script = in_turn(["badger", "badger", "fox"])
    assert harness.evaluate("gpt-4o", data="mine").metrics["f1"].value < 1


def test_so_is_a_second_scientific_name_and_one_that_cannot_be_read_spoils_the_label():
    labelled("scientificName Species2", [[FOX[3], WOLF], [FOX[3], "red deer"], [FOX[3], "NA"]])
    assert readings("mine") == {f"{WOLF}; {FOX[3]}": 1, "unread": 1, FOX[3]: 1}


@pytest.mark.parametrize(
    ("header", "rows", "role"),
    [
        ("category species", [["mammal", "fox"], ["bird", "robin"]], "label"),
        ("label common_name", [["1", "fox"], ["2", "robin"]], "label"),
        ("my_species her_species", [["badger", "fox"], ["robin", "robin"]], "label"),
        ("scientificName corrected_name", [[WOLF, FOX[3]], [DEER[3], DEER[3]]], "scientificName"),
        ("species scientificName", [[WOLF, FOX[3]], [DEER[3], DEER[3]]], "scientificName"),
    ],
)
def test_two_columns_that_could_be_the_label_are_refused(header, rows, role, provider):
    labelled(header, rows)
    flags = [f"--column {role}={heading}" for heading in header.split()]
    run("eval", "--backend", "gpt-4o", "--data", "mine").assert_refused(*flags)
    assert not provider.asked
    assert readings("mine", columns={role: header.split()[1]}) == {row[1]: 1 for row in rows}


def test_two_columns_that_say_the_same_are_not():
    rows = [["Red fox", FOX[3]], ["Aglais io", "Inachis io (L., 1758)"], [DEER[3], "Capreolus"]]
    assert readings(labelled("species scientificName", rows)) == {
        FOX[3]: 1,
        "Aglais io": 1,
        DEER[3]: 1,
    }


def test_labels_in_two_formats_must_agree():
    folder = labelled("label", ["fox", "deer"])
    write_table(
        folder / "labels.tsv", ["file", "label"], [["0.jpg", "fox"], ["1.jpg", "deer"]], "\t"
    )
    assert readings(folder) == {"fox": 1, "deer": 1}
    write_table(
        folder / "labels.tsv", ["file", "label"], [["0.jpg", "fox"], ["1.jpg", "elk"]], "\t"
    )
    run("check", "--data", folder).assert_refused("labels.csv and labels.tsv, which differ")


def test_a_guess_or_a_rejected_label_is_not_sure():
    rows = [
        ["possibly Lutra lutra", "", ""],
        ["Martes foina", "uncertain", ""],
        [WOLF, "", "rejected"],
    ]
    labelled("scientificName identificationQualifier verified", rows)
    assert readings("mine") == {"Lutra": 1, "Martes": 1, "blank": 1}
    labelled("label", ["fox", "badger", "fox?", "probably fox", "fox or badger"], "classes")
    assert readings("classes") == {"fox": 1, "badger": 1, "blank": 3}


def test_rows_that_are_left_out_do_not_change_the_question(provider):
    rows = [[FOX[3], "A"], ["empty", "A"]]
    harness.evaluate("gpt-4o", data=labelled("scientificName identifiedBy", rows))
    labelled("scientificName identifiedBy", [rows[0], ["empty", "Computer vision"]])
    assert harness.evaluate("gpt-4o", data="mine").counts["cached"] == 1


def test_unknown_is_no_class():
    labelled("label", ["fox", "deer", "unknown", "Unidentified", "?", "don't know", "unknown bird"])
    assert readings("mine") == {"fox": 1, "deer": 1, "unknown bird": 1, "blank": 4}


@pytest.mark.parametrize(
    "reply",
    [
        "Genus: Canis\nSpecies: Canis lupus familiaris",
        "Genus: Canis\nSpecies: C. lupus f. familiaris",
        "Genus: Canis\nSpecies: lupus familiaris",
        "This is a dog, Canis lupus familiaris, on a lead.",
        "Species: Canis familiaris",
        "Species: Canis lupus (domestic)",
        "Species: Domestic Dog (Canis lupus familiaris)",
    ],
)
@pytest.mark.parametrize("checklist", [None, "sunk.csv"])
def test_a_dog_is_no_wolf(reply, checklist, provider):
    write_table(Path("sunk.csv"), ["name", "accepted"], [[DOG, WOLF]])
    labelled("scientificName", ["Canis lupus familiaris", WOLF, DOG])
    provider.script = in_turn([reply, reply, f"Species: {WOLF}"])
    records = harness.evaluate("gpt-4o", data="mine", taxonomy=checklist).records()
    assert list(records["outcome"]) == ["right", "wrong", "wrong"]


def test_a_domestic_form_is_read_from_whichever_column_has_it():
    rows = [[WOLF, "Canis lupus familiaris L.", ""], ["Felis silvestris", "", "catus"]]
    rows += [["Mus musculus", "", "domesticus"], ["", "Cairina moschata domestica", ""]]
    found = readings(labelled("species scientificName infraspecificEpithet", rows))
    assert found.keys() == {DOG, "Felis catus", "Mus musculus", "Cairina moschata domestica"}


def test_labels_that_do_not_show_animals_are_asked_about_as_organisms():
    labelled("scientificName", ["Liparis loeselii", "Welwitschia mirabilis", "empty"])
    shown = str(harness.check(data="mine")["messages"])
    assert "biologist" in shown
    assert "animal" not in shown


def test_but_replies_that_were_paid_for_as_a_naturalist_are_not_bought_again(provider):
    provider.script = lambda asked: answer(FOX)
    labelled("scientificName", [FOX[3], DEER[3]])
    harness.evaluate("gpt-4o", data="mine", factors={"persona": "naturalist"}, results="earlier")
    result = harness.evaluate("gpt-4o", data="mine")
    assert result.counts["cached"] == 2
    assert "persona=biologist" in str(result.warnings)
    harness.ablate("gpt-4o", "own-taxa", data="mine", vary={"format": ["lines", "json"]})
    assert ["naturalist" in str(asked.body) for asked in provider.asked] == [True] * 4


@pytest.mark.parametrize(
    ("term", "mark"), [("description", "A hiker on the path"), ("accessRights", "restricted")]
)
def test_a_mark_in_a_darwin_core_archives_table_of_photos_holds_that_photo_back(term, mark):
    folder = samples.darwin_core()
    field = f'<field index="3" term="http://purl.org/dc/terms/{term}"/>'
    meta = (folder / "meta.xml").read_text()
    (folder / "meta.xml").write_text(meta.replace("</extension>", f"{field}</extension>"))
    rows = (folder / "multimedia.txt").read_text().splitlines()
    cells = [term, mark, "", "open", ""]
    lines = (f"{row}\t{cell}\n" for row, cell in zip(rows, cells, strict=True))
    (folder / "multimedia.txt").write_text("".join(lines))
    assert readings(folder) == {"Aglais io": 1, "Ixodes ricinus": 1, "people": 1}
