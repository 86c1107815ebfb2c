"""The sheet of identifications: what it lists, how it is corrected, and repeating `identify`."""

import shutil
import struct
from datetime import UTC, datetime, timedelta
from pathlib import Path

import openpyxl
import pandas
import pytest

import harness
from harness.runs.finding import open_run
from harness.taxa.lineage import read_labels
from tests.support.command import run
from tests.support.field import DEER, FOX, RANKS, answer, in_turn, labelled, photos, readings
from tests.support.layouts import write_table
from tests.support.sheets import (
    NEW,
    STATUS,
    column,
    edit,
    identify,
    new_photos,
    sheet,
    timed_photo,
    verify_all,
)
from tests.support.specimens import ROOT, SHARED, needs_shared

FENNEC = (*FOX[:3], "Vulpes zerda")
BADGER = (None, None, "Meles", "Meles meles")
DAWN = datetime(2026, 5, 1, 4, 30)
CORRECTIONS = [
    ({STATUS: "verified"}, FOX),
    ({"needs_review": "FALSE"}, FOX),
    ({"scientificName": "meles meles"}, BADGER),
    ({"scientificName": "Meles"}, (None, None, "Meles", None)),
    ({"scientificName": "Buteo sp."}, (None, None, "Buteo", None)),
    ({"scientificName": "Vulpes cf. zerda"}, (*FOX[:3], None)),
    ({"scientificName": "Canis lupus familiaris"}, (None, None, "Canis", "Canis familiaris")),
    ({"family": "Felidae"}, (FOX[0], "Felidae", None, None)),
    ({"scientificName": "Meles meles"}, (None, None, "Meles", "Meles meles")),
    ({"scientificName": "Vulpes zerda"}, FENNEC),
    ({"scientificName": "Canidae"}, (*FOX[:2], None, None)),
    ({"species": "Vulpes zerda"}, FENNEC),
    ({"species": ""}, (*FOX[:3], None)),
    (dict(zip(RANKS, DEER, strict=True)), DEER),
    ({"genus": "Capreolus"}, (None, None, "Capreolus", None)),
    ({"genus": DEER[2], "species": DEER[3]}, (None, None, *DEER[2:])),
    ({"scientificName": "empty"}, ("empty",) * 4),
    ({"species": "empty"}, ("empty",) * 4),
    ({"occurrenceStatus": "absent"}, ("empty",) * 4),
    ({"species": "meles meles"}, BADGER),
    ({"species": "zerda"}, FENNEC),
    ({"scientificName": "Procyon lotor"}, (None, None, "Procyon", "Procyon lotor")),
    ({"species": "Martes foina/martes"}, (None, None, "Martes", None)),
    ({"scientificName": "Buteo buteo"}, (None, None, "Buteo", "Buteo buteo")),
]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize(
    "without", [[], ["previousIdentifications"], ["previousIdentifications", "written_as"]]
)
def test_corrections_are_labels_and_outlast_repeats(suffix, without, provider):
    file, count = f"names{suffix}", len(CORRECTIONS)
    provider.script = lambda asked: answer(FOX, 80)
    photos("new", *(f"{n:02}.jpg" for n in range(count)), first=NEW)
    identify(out=file)
    corrections = CORRECTIONS[:]
    if "written_as" in without:  # Then nothing shows what the higher ranks were.
        corrections[7] = corrections[13] = CORRECTIONS[0]
    edit(*(fix for fix, _ in corrections), without=without, file=file)
    saved = Path(file).read_bytes()

    def assert_are_labels():
        samples = open_run(harness.evaluate("gpt-4o", data=file), "results").samples
        found = [tuple(read_labels(sample.target).values()) for sample in samples]
        assert found == [right for _, right in corrections]

    assert_are_labels()
    photos("new", "99.jpg", first=NEW + 99)
    assert f"Kept {count} edited rows" in identify(out=file).err
    assert Path(f"{file}.1.bak").read_bytes() == saved
    rows = sheet(file)
    assert [row[STATUS] for row in rows] == ["verified"] * count + ["unchecked"]
    assert column(*RANKS, file=file)[:count] == [
        tuple("" if name in (None, "empty") else name for name in right) for _, right in corrections
    ]
    assert [row["identifiedBy"] for row in rows[:3]] == ["openai:gpt-4o"] * 2 + ["reviewer"]
    assert_are_labels()
    identify(out=file)
    assert sheet(file) == rows


def test_a_row_can_be_corrected_twice_and_keeps_its_author_and_notes(provider):
    new_photos(provider, answer(FOX, 80), answer(FOX, 80))
    identify()
    notes = {"identificationRemarks": "ear tag", "my count": "2"}
    edit({"scientificName": "Meles meles", "identifiedBy": "A. N. Other"}, notes)
    identify()
    edit({"scientificName": "Martes martes"})
    identify("--backend", "gpt-4.1")
    assert column("genus", "identifiedBy", "confidence", "identificationRemarks", "my count") == [
        ("Martes", "A. N. Other", "", "", ""),
        ("Vulpes", "openai:gpt-4.1", "0.8", "ear tag", "2"),
    ]
    assert column("verbatimIdentification")[0] == (FOX[3],)


def test_the_trials_labels_fill_in_the_ranks_above_a_correction(provider):
    provider.script = lambda asked: answer(FOX)
    like = harness.evaluate("gpt-4o", data=labelled(" ".join(RANKS), [FOX, DEER]))
    new_photos(provider, answer(FOX))
    identify("--like", like.run)
    edit({"scientificName": DEER[3]})
    identify("--like", like.run)
    assert column(*RANKS) == [DEER]


@pytest.mark.parametrize(
    "typed",
    ["Badger", "Bird", "Muntjac", "Impala", "Roe deer", "pine marten", "stoat", "Zorro rojo"],
)
@pytest.mark.parametrize("heading", ["scientificName", "species", "genus"])
def test_a_common_name_is_refused_with_its_row(typed, heading, provider):
    new_photos(provider, answer(FOX), answer(FOX), answer(FOX))
    Path("new/2.jpg").rename("later.jpg")
    identify()
    edit({}, {heading: typed})
    Path("later.jpg").rename("new/2.jpg")
    saved = Path("names.csv").read_bytes()
    run("check", "--data", "names.csv").assert_refused("row 3", typed[1:])
    identify().assert_refused("row 3", typed[1:])
    assert len(provider.asked) == 2
    assert Path("names.csv").read_bytes() == saved


def test_rows_that_nobody_has_reviewed_are_no_labels(provider):
    new_photos(provider, *[answer(FOX, 90)] * 3)
    identify()
    provider.asked.clear()
    evaluate = ["eval", "--backend", "gpt-4.1", "--data", "names.csv", "--json"]
    run(*evaluate).assert_refused("no label that a person has given or checked")
    edit({STATUS: "verified"}, {STATUS: "unsure", "needs_review": "false"})
    assert run(*evaluate).counts["samples"] == 1
    assert len(provider.asked) == 1
    identify()
    assert column(STATUS) == [("verified",), ("unsure",), ("unchecked",)]


def test_but_they_are_answers_that_can_be_scored(provider):
    provider.script = lambda asked: answer(FOX, 90)
    folder = labelled(" ".join(RANKS), [FOX, DEER])
    identify(folder=folder)
    result = harness.score_replies(None, "names.csv", data=folder)
    assert result.metrics["known/species/accuracy"].value == 0.5


def test_a_first_format_row_below_the_threshold_can_be_verified(provider):
    shutil.copytree(ROOT / "tests/fixtures/formats/3/new", "new")
    shutil.copyfile(ROOT / "tests/fixtures/formats/3/names.csv", "names.csv")
    blank = ["class", "species", "scientificName", "taxonRank", "previousIdentifications"]
    edit(dict.fromkeys(blank, "") | {STATUS: "verified", "needs_review": "false"})
    assert readings("names.csv") == {FOX[3]: 1}
    provider.script = lambda asked: answer(DEER)
    identify()
    assert column("scientificName", "genus", STATUS) == [(FOX[3], "Vulpes", "verified")]


def test_work_on_other_photos_is_neither_overwritten_nor_applied(provider):
    new_photos(provider, answer(FOX), answer(FOX))
    identify()
    edit({"scientificName": "Meles meles"})
    provider.script = lambda asked: answer(DEER)
    identify(folder=photos("other", "0.jpg")).assert_refused("other photos")
    Path("new").rename("moved")
    identify(folder="moved")
    assert column("genus", "link")[0] == ("Meles", "moved/0.jpg")
    photos("moved", "0.jpg", first=7)
    identify(folder="moved").assert_refused("0.jpg")
    assert len(provider.asked) == 2


def test_an_edited_row_stays_when_its_photo_is_not_asked_about(provider):
    new_photos(provider, *[answer(FOX)] * 3)
    identify()
    edit({"scientificName": "Meles meles"})
    Path("new/0.jpg").unlink()
    identify("--backend", "gpt-4o", "--limit", 1)
    assert sorted(column("file", "genus")) == [
        ("0.jpg", "Meles"),
        ("1.jpg", "Vulpes"),
        ("2.jpg", "Vulpes"),
    ]


def test_filling_in_or_respelling_higher_ranks_changes_no_name(provider):
    new_photos(provider, answer(FOX), answer(FOX), answer(DEER), "Empty")
    identify()
    edit({"scientificName": "Meles meles"})
    identify()
    kingdom = {"kingdom": "Animalia"}
    badger = kingdom | {"order": "Carnivora", "family": "Mustelidae"}
    edit(badger, kingdom | {"genus": "VULPES"}, kingdom | {"order": "Cetartiodactyla"}, kingdom)
    for _ in range(2):
        identify()
        assert column("kingdom", "order", "scientificName", STATUS) == [
            ("Animalia", "Carnivora", "Meles meles", "verified"),
            ("Animalia", "Carnivora", FOX[3], "unchecked"),
            ("Animalia", "Cetartiodactyla", DEER[3], "unchecked"),
            ("Animalia", "", "", "unchecked"),
        ]
    assert readings("names.csv") == {"Meles meles": 1, "blank": 3}


def test_what_a_person_typed_stays_and_the_rest_follows_the_table(provider):
    new_photos(provider, *[answer(FOX)] * 3)
    header = ["file", "station", "timestamp", "note"]
    write_table(
        Path("new/t.csv"), header, [[f"{n}.jpg", "A", f"25/05/2026 1{n}:00", "x"] for n in range(3)]
    )
    identify()
    edit({"note": "mine", "label": "keep"}, {"note": "", "eventID": sheet()[0]["eventID"]})
    write_table(
        Path("new/t.csv"), header, [[f"{n}.jpg", "B", f"26/05/2026 1{n}:00", "x"] for n in range(3)]
    )
    for _ in range(2):
        identify()
        assert column("station", "eventDate", "eventID", "note", "label") == [
            ("B", "2026-05-26T10:00:00", "B at 2026-05-26T10:00:00", "mine", "keep"),
            ("B", "2026-05-26T11:00:00", "A at 2026-05-25T10:00:00", "", ""),
            ("B", "2026-05-26T12:00:00", "B at 2026-05-26T12:00:00", "x", ""),
        ]


def test_a_new_card_with_the_old_names_inherits_nothing(provider):
    provider.script = in_turn([answer(FOX), "I cannot tell."])
    timed_photo("new/0.jpg", 0, DAWN)
    identify()
    timed_photo("new/0.jpg", 1, DAWN + timedelta(days=60))
    identify()
    assert column("scientificName", "eventDate") == [("", "2026-06-30T04:30:00")]
    edit({"identificationRemarks": "ear tag"})
    timed_photo("new/0.jpg", 0, DAWN)
    identify().assert_refused("now a different photo")


def test_a_correction_follows_its_photo_into_another_folder(provider):
    new_photos(provider, answer(FOX), answer(FOX))
    identify()
    edit({"scientificName": "Meles meles"})
    Path("new/badger").mkdir()
    Path("new/0.jpg").rename("new/badger/first.jpg")
    identify()
    assert column("file", "genus") == [("1.jpg", "Vulpes"), ("badger/first.jpg", "Meles")]


def test_a_doubt_in_a_column_of_its_own_counts(provider):
    new_photos(provider, answer(FOX))
    identify()
    edit({STATUS: "verified", "identificationQualifier": "cf."})
    identify()
    assert readings("names.csv") == {"Vulpes": 1}


def test_a_tentative_or_contradictory_correction_is_no_label(provider):
    new_photos(provider, answer(FOX), answer(FOX))
    identify()
    edit({"scientificName": "Meles meles", STATUS: "unverified"}, {STATUS: "verified"})
    identify()
    assert column("scientificName", STATUS)[0] == ("Meles meles", "unverified")
    assert readings("names.csv") == {"blank": 1, FOX[3]: 1}
    edit({"species": "Lutra lutra"})
    identify().assert_refused("row 2", "Meles meles", "Lutra lutra")


def test_a_sheet_with_fewer_columns_is_still_one_or_is_left_alone(provider):
    new_photos(provider, answer(FOX), answer(FOX))
    identify()
    edit({"scientificName": "Meles meles"}, without=["needs_review", "photo_folder", "written_as"])
    identify()
    assert column("genus") == [("Meles",), ("Vulpes",)]
    kept = ["file", "scientificName", "confidence", "needs_review", STATUS]
    pandas.DataFrame(sheet())[kept].to_csv("new/labels.csv", index=False)
    assert readings("new") == {"Meles meles": 1, "blank": 1}
    write_table(Path("names.csv"), ["file", "scientificName"], [["0.jpg", "Meles meles"]])
    identify().assert_refused("Choose another name")


def movie(time):
    seconds = int((time - datetime(1904, 1, 1)).total_seconds())
    header = struct.pack(">I4sII", 108, b"mvhd", 0, seconds).ljust(108, b"\0")
    frames = struct.pack(">I4s", 70_008, b"mdat") + bytes(70_000)
    return struct.pack(">I4s8x", 16, b"ftyp") + frames + struct.pack(">I4s", 116, b"moov") + header


def test_every_file_has_a_row_with_its_time_its_event_and_a_link(provider):
    provider.script = lambda asked: answer(FOX)
    for number, (folder, minutes) in enumerate(
        [("100RECNX", 0), ("101RECNX", 1), ("101RECNX", 90)]
    ):
        timed_photo(f"card/DCIM/{folder}/{number} #.JPG", number, DAWN + timedelta(minutes=minutes))
    Path("card/DCIM/101RECNX/3.MP4").write_bytes(movie(DAWN + timedelta(minutes=91)))
    Path("card/DCIM/101RECNX/4.AVI").write_bytes(b"RIFF....AVI IDIT....Fri May 01 09:00:00 2026\n")
    Path("card/DCIM/101RECNX/5.CR2").write_bytes(b"II*\0")
    assert identify(folder="card", out="out/names.xlsx").code == 0
    rows = sheet("out/names.xlsx")
    times = ["04:30", "04:31", "06:00", "06:01", "09:00"]
    assert [row["eventDate"] for row in rows] == [*(f"2026-05-01T{t}:00" for t in times), ""]
    assert list(pandas.factorize(pandas.Series([row["eventID"] for row in rows]))[0]) == [
        0,
        0,
        1,
        1,
        2,
        3,
    ]
    assert [row["genus"] for row in rows] == ["Vulpes"] * 3 + [""] * 3
    assert all(Path("out", row["link"]).is_file() and row["needs_review"] == "true" for row in rows)
    cell = openpyxl.load_workbook("out/names.xlsx").active.cell(2, [*rows[0]].index("link") + 1)
    assert cell.hyperlink.target.replace("\\", "/") == "../card/DCIM/100RECNX/0%20%23.JPG"
    verify_all("out/names.xlsx")
    found = harness.check(data="out/names.xlsx")
    assert found["samples"] == 3
    assert found["missing"] == []


@needs_shared
def test_real_photos_have_their_capture_times(provider):
    provider.script = lambda asked: answer(FOX)
    identify(folder=SHARED / "data/photos_original")
    assert sum(bool(time) for (time,) in column("eventDate")) == 5


@pytest.mark.parametrize(
    ("said", "name"),
    [
        ("Canis lupus familiaris", "Canis familiaris"),
        ("Felis silvestris catus", "Felis catus"),
        ("Sus scrofa domesticus", "Sus domesticus"),
        ("Vulpes cf. vulpes", "Vulpes vulpes"),
        ("Vulpes vulpes crucigera", "Vulpes vulpes"),
    ],
)
def test_verbatim_is_verbatim(said, name, provider):
    new_photos(provider, answer((*FOX[:2], said.split()[0], said), 80))
    identify()
    assert column("scientificName", "verbatimIdentification", "confidence") == [(name, said, "0.8")]


def as_german_excel(frame, file):
    frame = frame.replace({"true": "WAHR", "false": "FALSCH"})
    frame["confidence"] = frame["confidence"].str.replace(".", ",")
    for heading in ("eventDate", "dateIdentified"):
        frame[heading] = pandas.to_datetime(frame[heading]).dt.strftime("%d.%m.%Y %H:%M")
    frame[::-1].to_csv(file, sep=";", index=False, encoding="cp1252", lineterminator="\r\n")


def as_unicode_text(frame, file):
    frame["eventDate"] = pandas.to_datetime(frame["eventDate"]).dt.strftime("%m/%d/%Y %I:%M %p")
    frame = frame[frame.columns[::-1]].rename(columns=str.upper)
    frame.to_csv(file, sep="\t", index=False, encoding="utf-16")


@pytest.mark.parametrize("save", [as_german_excel, as_unicode_text])
def test_however_a_spreadsheet_saves_it(save, provider):
    provider.script = in_turn([answer(FOX, 85)] * 4)
    for number in range(4):
        timed_photo(f"new/{number}.jpg", number, DAWN + timedelta(hours=number, seconds=7))
    write_table(Path("new/seen.csv"), ["file", "tag"], [["0.jpg", "007"], ["1.jpg", "1.5"]])
    identify()
    edit({"scientificName": "Meles meles"}, {"needs_review": "false"}, {STATUS: "verified"})
    frame = pandas.DataFrame(sheet())
    right = readings("names.csv")
    identify()
    rows = sheet()
    save(frame.replace({"007": "7"}), "names.csv")
    assert readings("names.csv") == right == {"Meles meles": 1, FOX[3]: 2, "blank": 1}
    identify()
    assert sheet() == rows
    assert rows[0]["dateIdentified"] >= f"{datetime.now(UTC) - timedelta(days=1):%Y-%m-%d}"


def test_a_corrected_sheet_of_the_second_format_opens_whole(provider):
    shutil.copytree(ROOT / "tests/fixtures/sheets/2", ".", dirs_exist_ok=True)
    right = {"Meles meles": 1, "Lutra lutra": 1, FOX[3]: 1, "blank": 1}
    assert readings("names.csv") == right
    provider.script = lambda asked: answer(DEER)
    identify()
    assert column("scientificName", "station", "identificationRemarks") == [
        ("Meles meles", "A", ""),
        ("Lutra lutra", "A", ""),
        (FOX[3], "by the weir", ""),
        (DEER[3], "A", "ear tag"),
    ]
