"""Label tables as people save them, and the folders that they describe."""

import csv
import io
import shutil

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import harness
from harness.files.tables import read_table
from harness.files.text import MAX_FILE_BYTES
from tests.support.command import evaluate, run
from tests.support.specimens import HEADER, KNOWN, Specimens, made_up_lineages, photo_bytes


def each_row(change):
    return lambda text: "\n".join(change(row) for row in text.splitlines())


SAVED_AS = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "sep line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "utf-16 without bom": lambda text: text.encode("utf-16-le"),
    "windows-1252": lambda text: each_row(lambda row: row + ",Müller")(text).encode("cp1252"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "title rows": lambda text: "Moths of 2026, Panama\n\n,,,,\n" + text,
    "blank rows": lambda text: text.replace("\n", "\n\n,,,,\n"),
    "header case": lambda text: text.replace(
        ",".join(HEADER), " FOLDER, order ,family,GENUS,Species"
    ),
    "padded cells": lambda text: text.replace(",", "\xa0, "),
    "floats": each_row(lambda row: row.replace(",", ".0,", row[0].isdigit())),
    "leading zeros": each_row(lambda row: "00" * row[0].isdigit() + row),
    "extra columns": each_row(lambda row: f'x,{row},"a, b\nc"'),
    "reordered": each_row(lambda row: ",".join(reversed(row.split(",")))),
    "exponents": each_row(lambda row: row.replace(",", "E+00,", row[0].isdigit())),
    "repeated as a binomial": lambda text: (
        text + "1,Lepidoptera,Nymphalidae,Danaus,Danaus plexippus" * ("Danaus" in text)
    ),
    "commas in a long note": each_row(lambda row: f'{row},"a\nb, c, d, e, f, g"'),
    "pasted twice": lambda text: text + text,
}


@pytest.mark.slow
@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_a_table_saved_another_way_gives_the_same_run(data, save):
    clean = evaluate(data)
    for table in data.root.glob("*.csv"):
        saved = save(table.read_text())
        table.write_bytes(saved if isinstance(saved, bytes) else saved.encode())
    again = evaluate(data)
    assert again.code == 0
    assert again.json["run"] == clean.json["run"]
    named = [warning for warning in again.json["warnings"] if "read as Windows-1252" in warning]
    assert len(named) == (2 if save is SAVED_AS["windows-1252"] else 0)
    assert again.json["warnings"] == clean.json["warnings"] + named


def test_a_workbook_with_a_cover_sheet_and_merged_cells(data):
    clean = evaluate(data)
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("labels")
    for row in [["Known insects"], [], HEADER, *((n, *k) for n, k in enumerate(KNOWN, 1))]:
        sheet.append(row)
    sheet.merge_cells("B4:B5")
    book.save(data.root / "metadata_known.xlsx")
    (data.root / "metadata_known.csv").unlink()
    assert evaluate(data).json["run"] == clean.json["run"]


def test_hidden_files_are_ignored_in_silence(data):
    clean = evaluate(data)
    for name in ("1/._secretname0.jpg", ".DS_Store", "1/Thumbs.db", ".thumbnails/a.jpg"):
        (data.root / "Known" / name).parent.mkdir(exist_ok=True)
        (data.root / "Known" / name).write_bytes(b"junk")
    again = evaluate(data)
    assert again.json["run"] == clean.json["run"]
    assert again.json["warnings"] == clean.json["warnings"]


def test_rows_without_photos_and_photos_without_rows_are_reported(data):
    shutil.move(data.root / "Known/4", data.root / "Known/40")
    done = evaluate(data)
    assert done.counts["samples"] == 10
    assert "1 row without photos: folder 4" in done.err
    assert "2 photos without a row: Known/40/secretname0.jpg" in done.err


def test_labels_that_are_not_one_name_are_reported(data):
    table = data.root / "metadata_known.csv"
    table.write_text(table.read_text().replace("Apidae", "Apidae/Halictidae"))
    done = evaluate(data)
    assert "'Apidae/Halictidae' (row 5)" in done.err
    assert done.json["metrics"]["known/family/f1"]["n"] == 6
    table.write_text(table.read_text().replace("sexta", "Manduca").replace("Danaus", "Danainae"))
    done = evaluate(data)
    assert "'Manduca' (row 3)" in done.err
    assert "wrong column: Danainae as genus (row 2)" in done.err


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            lambda t: t + "2,Diptera,Muscidae,Musca,domestica\n",
            ["rows 3 and 6 contradict", "folder 2"],
        ),
        (lambda t: t + ",Diptera,Muscidae,Musca,domestica\n", ["row 6", "folder is blank"]),
        (lambda t: t.replace("Genus", "Gattung"), ["no column is called genus", "Gattung"]),
        (each_row(lambda row: row + ",genus"), ["two columns called genus"]),
        (lambda t: t.replace("sexta", "sexta Linnaeus, 1763"), ["row 3", "6 cells", "quotes"]),
        (lambda t: t.replace("Manduca", '"Manduca'), ["row 3", "quote"]),
        (lambda t: "", ["no column is called folder"]),
        (lambda t: "PK\x03\x04 damaged", ["cannot be opened"]),
        (lambda t: t + "\0", ["not text"]),
    ],
)
def test_a_table_that_cannot_be_trusted_is_refused(data, provider, change, words):
    table = data.root / "metadata_known.csv"
    table.write_text(change(table.read_text()))
    evaluate(data).assert_refused("metadata_known.csv", *words)
    assert not provider.arrivals


def test_a_table_beyond_the_limit_is_refused_unread(data):
    with (data.root / "metadata_known.csv").open("ab") as table:
        table.truncate(MAX_FILE_BYTES + 1)
    evaluate(data).assert_refused("metadata_known.csv", "limit is 500 MB")


def test_the_wrong_folder_is_refused_with_the_right_layout(data):
    arguments = ["eval", "--backend", "gpt-4o", "--task", "terraincognita", "--data"]
    run(*arguments, data.root / "Known").assert_refused("Known/, Novel/, metadata_known.csv")
    run(*arguments, "nowhere").assert_refused("--data", "nowhere does not exist")
    (data.root / "metadata_novel.csv").unlink()
    run(*arguments, data.root).assert_refused("metadata_novel.csv is missing")


@pytest.mark.slow
def test_limit_takes_a_seeded_subset_of_whole_specimens_from_both_splits(tmp_path, provider):
    lineages = made_up_lineages(30)
    data = Specimens(tmp_path / "many", lineages[:20], lineages[20:], photos_each=3)

    def taken(limit, seed):
        result = harness.evaluate(
            "gpt-4o", "terraincognita", data=data.root, limit=limit, seed=seed
        )
        return result.records()["sample"].str.rpartition("/")[0].value_counts().to_dict()

    six = taken(6, seed=1)
    assert list(six.values()) == [3] * 6
    assert sum(name.startswith("Novel") for name in six) == 2
    assert six == taken(6, seed=1) != taken(6, seed=2)
    assert six.keys() < taken(9, seed=1).keys()
    assert {name[:5] for name in taken(2, seed=1)} == {"Known", "Novel"}


def test_the_same_reader_serves_a_table_of_files(tmp_path, provider):
    (tmp_path / "mine/bees").mkdir(parents=True)
    for number, name in enumerate(["bees/a.jpg", "b.JPG"]):
        (tmp_path / "mine" / name).write_bytes(photo_bytes(number))
    rows = "Mine\nFile;Order;Family;Genus;Species\nbees\\a.jpg;Hymenoptera;Apidae;Apis;mellifera\n"
    (tmp_path / "mine/labels.csv").write_text(rows + "b.JPG;Diptera;Muscidae;;\n", "utf-16")
    done = run("eval", "--backend", "gpt-4o", "--task", "sample", "--data", "mine", "--json")
    assert [done.json["metrics"][f"{split}/order/f1"]["n"] for split in ("known", "novel")] == [
        1,
        1,
    ]


CELLS = st.text("abcé,;\"'|", min_size=1, max_size=8)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    rows=st.lists(st.tuples(CELLS, CELLS), max_size=5),
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_whatever_a_csv_writer_saves_reads_back(tmp_path, rows, delimiter, encoding):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("file", "name"), *rows])
    (tmp_path / "table.csv").write_bytes(text.getvalue().encode(encoding))
    read = read_table(tmp_path / "table.csv", ["file", "name"])
    assert [tuple(row.cells.values()) for row in read] == rows
