"""Names as taxonomists write them, in labels and in replies alike."""

import json
from pathlib import Path

import pytest

import harness
from tests.support.command import run
from tests.support.layouts import write_photo, write_table

RANKS = ["order", "family", "genus", "species"]


def as_reply(cells):
    text = "\n".join(f"{rank.title()}: {cell}" for rank, cell in cells.items())
    return {rank: field["value"] for rank, field in harness.read_reply(text).items()}


def lay_out(cells):
    write_photo(Path("mine/a.jpg"), 1)
    write_photo(Path("mine/b.jpg"), 2)
    rows = [["a.jpg", *cells.values()], ["b.jpg", *["Apis mellifera"] * len(cells)]]
    write_table(Path("mine/labels.csv"), ["file", *cells], rows)


def labelled_ranks(cells, expected):
    """The ranks at which the row's label is the expected name, and how many have any label."""
    lay_out(cells)
    reply = "\n".join(f"{rank}: {expected.get(rank, 'Unknown')}" for rank in RANKS)
    Path("replies.jsonl").write_text(json.dumps({"image": "a.jpg", "reply": reply}))
    metrics = harness.score_replies("own-taxa", "replies.jsonl", data="mine").metrics
    scored = {rank: metrics[f"known/{rank}/accuracy"] for rank in RANKS}
    return {rank: score.value for rank, score in scored.items() if score.n}


def species(name):
    return {"genus": name.split()[0], "species": name}


ROWS = [
    *[
        ({"species": written}, species(name))
        for written, name in {
            "Citrus × limon": "Citrus limon",
            "Fragaria x ananassa": "Fragaria ananassa",
            "Salix ×capreola": "Salix capreola",
            "×Heucherella tiarelloides": "Heucherella tiarelloides",
            "Mentha × piperita L., nom. cons.": "Mentha piperita",
            "Jarava ichu Ruiz & Pav.": "Jarava ichu",
            "Poa alpina L. subsp. vivipara (L.) Arcang.": "Poa alpina",
            "Œnanthe crocata": "Oenanthe crocata",
            "Isoëtes lacustris": "Isoetes lacustris",
            "Trophon d'orbignyi": "Trophon dorbignyi",
            "Trophon d’orbignyi Carcelles, 1946": "Trophon dorbignyi",
        }.items()
    ],
    *[
        ({"species": name}, species(name))
        for name in (
            "Ipomoea nil",
            "Idaea indeterminata",
            "Tethea or",
            "Zodarion van",
            "Blepharis noli-me-tangere",
            "Polygonia c-album",
            "Aglais io",
            "Pimephales promelas",
            "Aloe vera",
        )
    ],
    ({"genus": "Sus", "species": "scrofa scrofa"}, species("Sus scrofa")),
    ({"species": "Stenoma Janzen364"}, {"genus": "Stenoma"}),
    ({"genus": "Stenoma", "species": "Stenoma Janzen01"}, {"genus": "Stenoma"}),
    ({"species": "Xylophanes porcusDHJ01"}, {"genus": "Xylophanes"}),
    ({"species": "Megaselia BOLD:AAG3266"}, {"genus": "Megaselia"}),
    ({"species": "Taraxacum sect. Ruderalia"}, {"genus": "Taraxacum"}),
    ({"species": "Aster cv. 'Sunor'"}, {"genus": "Aster"}),
    ({"species": "Lepidoptera sp. 4"}, {"order": "Lepidoptera"}),
    ({"genus": "Lepidoptera sp. 4"}, {"order": "Lepidoptera"}),
    ({"species": "Geometridae indet."}, {"family": "Geometridae"}),
    ({"genus": "Noctua", "species": "male"}, {"genus": "Noctua"}),
    *[
        ({"genus": "Noctua", "species": note}, {"genus": "Noctua"})
        for note in ("worn", "juv", "tbc", "faded", "Noctua de Geer")
    ],
    ({"genus": "Aglais", "species": "Io"}, species("Aglais io")),
    ({"genus": "Pimephales sp."}, {"genus": "Pimephales"}),
    ({"order": "Araneae", "species": "Arachnida sp."}, {"order": "Araneae"}),
    ({"genus": "Salix", "species": "Salix alba × S. fragilis"}, {"genus": "Salix"}),
]


@pytest.mark.parametrize(("cells", "expected"), ROWS, ids=lambda row: " ".join(row.values()))
def test_a_name_is_read_alike_in_a_label_and_a_reply(cells, expected):
    assert as_reply(cells) == dict.fromkeys(RANKS) | expected
    assert labelled_ranks(cells, expected) == dict.fromkeys(expected, 1)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Lepidoptera sp. 4", {"order": "Lepidoptera"}),
        ("Araneae", {"order": "Araneae"}),
        ("Geometridae indet.", {"family": "Geometridae"}),
        ("Stenoma Janzen364", {"genus": "Stenoma"}),
        ("Taraxacum sect. Ruderalia", {"genus": "Taraxacum"}),
        ("× Heucherella tiarelloides", species("Heucherella tiarelloides")),
    ],
)
def test_one_column_of_names_at_any_rank(name, expected):
    assert labelled_ranks({"scientificName": name}, expected) == dict.fromkeys(expected, 1)


@pytest.mark.parametrize(
    ("cells", "name"),
    [
        ({"species": "Rubus fruticosus agg."}, "Rubus fruticosus"),
        ({"genus": "Oligia", "species": "strigilis agg."}, "Oligia strigilis"),
    ],
)
def test_an_aggregate_is_an_answer_for_its_species_and_a_label_only_for_its_genus(cells, name):
    assert as_reply(cells) == dict.fromkeys(RANKS) | species(name)
    assert labelled_ranks(cells, species(name)) == {"genus": 1}


@pytest.mark.parametrize("cell", ["Salix alba × S. fragilis", "alba/fragilis"])
def test_a_label_of_two_species_is_reported_as_in_doubt(cell):
    lay_out({"genus": "Salix", "species": cell})
    warned = run("check", "--data", "mine").err
    assert "in doubt, and so scored only at higher ranks: Salix alba" in warned


def test_a_label_that_is_not_understood_is_reported():
    lay_out({"genus": "Salix", "species": "worn"})
    assert "cannot be read as one scientific name and will count as blank: 'worn'" in (
        run("check", "--data", "mine").err
    )
