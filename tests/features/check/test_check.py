"""`harness check` shows how data was read, and what would bend its scores."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import harness
from harness.taxa.near_misses import near_misses
from harness.taxa.spelling import one_edit_away
from tests.support.command import run
from tests.support.field import labelled
from tests.support.layouts import REAL, write_photo
from tests.support.specimens import made_up_lineages, photo_bytes


def test_it_shows_what_was_typed_and_read_and_on_how_many_photos():
    labelled(
        "scientificName", ["Aglais io (L.)", "Aglais io (L.)", "Oligia cf. latruncula", "empty"]
    )
    done = run("check", "--data", "mine")
    rows = [line.split("  ") for line in done.out.splitlines()]
    rows = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    assert ["Aglais io (L.)", "Aglais io", "species", "2"] in rows
    assert ["Oligia cf. latruncula", "Oligia", "genus", "1"] in [row[:4] for row in rows]
    assert done.code == 0
    assert "scientificName=scientificName" in done.out


def test_a_near_miss_is_named():
    labelled("species", ["Noctua pronuba"] * 3 + ["Noctua pronubba", "Noctua comes"])
    done = run("check", "--data", "mine")
    assert done.code == 2
    assert "Noctua pronubba (1) and Noctua pronuba (3)" in done.out


def test_names_of_different_families_or_both_in_the_checklist_are_none():
    labelled("family genus", [["Sphingidae", "Hyles"], ["Tephritidae", "Hylas"]])
    assert harness.check(data="mine")["near_misses"] == []
    labelled("species", ["Carex flava", "Carex flaca"], "sedges")
    Path("list.txt").write_text("Carex flava\nCarex flaca\n")
    assert harness.check(data="sedges")["status"] == "problems"
    assert harness.check(data="sedges", taxonomy="list.txt")["status"] == "ok"


@given(st.sets(st.text("abc", min_size=5, max_size=6), max_size=12))
def test_near_misses_are_the_pairs_one_edit_apart(names):
    pairs = [(a, b) for a in names for b in names if a < b and b in set(one_edit_away(a))]
    assert near_misses(names) == sorted(pairs)


def test_labels_that_cannot_be_read_are_problems():
    unread = ["???x", "see notes", "3", "same as above", "n/k 12"]
    labelled("genus species", [["Noctua", "pronuba"], *(["", cell] for cell in unread)])
    found = harness.check(data="mine")
    lost = [one for one in found["readings"] if not one["read"]]
    assert found["status"] == "problems"
    assert len(lost) == 5
    assert "see notes" in found["unread"]


def test_names_that_a_checklist_lacks_are_listed_with_their_like():
    labelled("species", ["Noctua pronubba", "Aglais io", "Pieris napi"])
    Path("list.csv").write_text("scientificName\nNoctua pronuba\nAglais io\n")
    lacking = harness.check(data="mine", taxonomy="list.csv")["not_in_checklist"]
    assert lacking == {"Noctua pronubba": ["Noctua pronuba"], "Pieris": [], "Pieris napi": []}


def test_a_resized_copy_in_another_split_is_found():
    folder = labelled(
        "label split", [["moth", "train"], ["bee", "train"], ["moth", "test"], ["bee", "test"]]
    )
    for number in (0, 1, 3):
        write_photo(folder / f"{number}.jpg", REAL[number])
    with Image.open(REAL[0]) as photo:
        photo.reduce(2).save(folder / "2.jpg", quality=60)
    found = harness.check(data="mine")
    assert found["status"] == "problems"
    assert found["copies"] == [["0.jpg", "2.jpg"]]


def test_a_burst_that_is_partly_for_training_is_found():
    labelled(
        "label split event", [["fox", "train", "7"], ["fox", "test", "7"], ["deer", "test", "8"]]
    )
    assert harness.check(data="mine")["in_two_splits"] == {"event 7": ["test", "train"]}


@pytest.mark.parametrize("is_planted", [True, False])
def test_what_gives_away_the_novel_photos_is_named(is_planted):
    rows = []
    for n, lineage in enumerate(made_up_lineages(24)):
        is_novel = n >= 12
        looks_novel = is_novel if is_planted else n % 2
        rows.append(
            [
                lineage[1],
                "novel" if is_novel else "known",
                "AB"[looks_novel],
                2000 + 12 * looks_novel + n % 12,
                f"tag{n}",
            ]
        )
    folder = labelled("family split camera year tag", rows)
    for n in range(12, 24) if is_planted else range(1, 24, 2):
        (folder / f"{n}.jpg").write_bytes(photo_bytes(n, (64, 48)))
    planted = dict.fromkeys(["photo size", "column camera", "column year"], 1)
    assert harness.check(data="mine")["giveaways"] == (planted if is_planted else {})
