"""An ecologist's own photos and spreadsheets, a task of their own, and a model of their own."""

import re
import shutil
from pathlib import Path

import pandas
import pytest
from PIL import Image

import harness
from harness.catalog import registry
from tests.support.command import run
from tests.support.layouts import REAL, write_photo, write_table
from tests.support.miniature import SMOLVLM, link_coarse_smolvlm
from tests.support.specimens import KNOWN, ROOT, SHARED, lines, needs_shared, photo_number

DARWIN_CORE = [
    "occurrenceID",
    "associatedMedia",
    "class",
    "order",
    "family",
    "scientificName",
    "taxonRank",
]


def ask(*flags, data="mine"):
    return run("eval", "--backend", "gpt-4o", "--data", data, "--json", *flags)


@pytest.fixture
def mine(provider):
    """Four insects, in a folder of photos with a Darwin Core table beside it."""
    rows = [
        [
            f"urn:{n}",
            f"img_{n}.jpg",
            "Insecta",
            order,
            family,
            f"{genus} {epithet} (L., 1758)",
            "species",
        ]
        for n, (order, family, genus, epithet) in enumerate(KNOWN)
    ]
    for n in range(4):
        write_photo(Path(f"mine/photos/IMG_{n}.JPG"), n)
    write_table(Path("mine/field notes.csv"), DARWIN_CORE, rows)
    provider.script = lambda asked: lines(KNOWN[photo_number(asked)])
    return rows


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize("prefix", ["", "dwc:"])
def test_one_command_scores_a_darwin_core_table(mine, suffix, prefix):
    Path("mine/field notes.csv").unlink()
    frame = pandas.DataFrame(mine, columns=[prefix + name for name in DARWIN_CORE])
    getattr(frame, f"to_{suffix.replace('xlsx', 'excel')}")(f"mine/records.{suffix}", index=False)
    done = ask()
    assert done.json["task"] == "own-taxa"
    assert [done.value(f"known/{rank}/accuracy") for rank in ("order", "genus", "species")] == [
        1
    ] * 3


@pytest.mark.parametrize(
    ("name", "rank", "labels"),
    [
        ("Apis mellifera ligustica Spinola, 1806", "subspecies", {"genus": 1, "species": 1}),
        ("Apis Linnaeus, 1758", "genus", {"genus": 1}),
        ("Apis sp.", "", {"genus": 1}),
        ("Spodoptera sp.", "", {"genus": 1}),
        ("Apidae", "", {"family": 1}),
        ("Hymenoptera", "ORDER", {"order": 1}),
    ],
)
def test_a_scientific_name_is_placed_at_its_rank(name, rank, labels):
    write_photo(Path("mine/a.jpg"), 0)
    write_table(
        Path("mine/labels.csv"), ["file", "scientificName", "taxonRank"], [("a", name, rank)]
    )
    assert harness.check(data="mine")["labels"] == labels


def test_one_record_may_list_several_photos_as_links(mine, provider):
    write_photo(Path("mine/photos/side view.jpg"), 0)
    mine[0][1] = (
        "https://photos.invalid/IMG_0.JPG?size=large | https://photos.invalid/side%20view.jpg"
    )
    write_table(Path("mine/field notes.csv"), DARWIN_CORE, mine)
    assert ask("--views", 2).counts == {"samples": 4, "answered": 4}
    assert sorted(len(asked.photos) for asked in provider.asked) == [1, 1, 1, 2]


def test_a_name_that_fits_two_photos_is_refused(mine):
    write_photo(Path("mine/older/IMG_0.JPG"), 9)
    ask().assert_refused("row 2", "older/IMG_0.JPG", "whole path")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("red fox", "red_fox"),
        ("Class: **Red Fox**.\nIt is not a deer.", "red_fox"),
        ("fox", "fox"),
        ("Looking closely:\nthis is a roe deer", "roe deer"),
        ("Roe deer. No antlers.", "roe deer"),
        ("A badger", "-1"),
        ("Not a fox", None),
        ("Either a fox or a roe deer", None),
        ("I cannot identify this.", None),
    ],
)
def test_a_folder_per_class(provider, reply, answer):
    for n, name in enumerate(["fox", "red_fox", "roe deer"]):
        write_photo(Path("mine", name, "1.jpg"), n)
    provider.script = lambda asked: reply
    records = harness.evaluate("gpt-4o", data="mine").records()
    assert "fox\nred fox\nroe deer" in provider.asked[0].text
    assert set(records.class_answer.fillna("")) == {answer or ""}


@pytest.mark.slow
@needs_shared
def test_the_shared_photos_work_as_they_lie(provider):
    assert ask(data=SHARED / "data/photos").counts == {"samples": 151, "answered": 151}


@pytest.mark.parametrize("name", ["upright.heic", "turned.heic", "photo.tiff"])
def test_heic_and_tiff_open_upright(provider, name):
    """Each is 64 by 48 when upright, and red in its top left corner alone."""
    Path("mine/moth").mkdir(parents=True)
    if name.endswith("heic"):
        shutil.copy(ROOT / "tests/fixtures/photos" / name, "mine/moth")
    else:
        picture = Image.new("RGB", (64, 48), "blue")
        picture.paste("red", (0, 0, 32, 24))
        picture.save(f"mine/moth/{name}", compression="tiff_lzw")
    assert ask().code == 0
    sent = provider.asked[0].image.convert("RGB")
    assert sent.size == (64, 48)
    assert [sent.getpixel(at)[0] > 200 for at in ((8, 8), (56, 8), (8, 40))] == [True, False, False]


def test_check_finds_each_kind_of_fault_and_sends_nothing(provider):
    rows = [
        ("a.jpg", "Apidae", "Apis mellifera", "s1", "train"),
        ("b.jpg", "Apidae", "Apis mellifera", "s1", "test"),
        ("c.jpg", "Vespidae", "Apis cerana", "s2", "test"),
        ("copy.jpg", "Apidae", "Bombus terrestris", "s3", "test"),
        ("cut.jpg", "Apidae", "Bombus lucorum", "s3", "test"),
        ("gone.jpg", "Apidae", "Bombus terrestris", "s4", "test"),
    ]
    for name, number in {"a": 0, "b": 1, "c": 2, "copy": 2, "stray": 3}.items():
        write_photo(Path(f"mine/{name}.jpg"), number)
    Path("mine/cut.jpg").write_bytes(REAL[0].read_bytes()[:9000])
    write_table(Path("mine/labels.csv"), ["file", "family", "species", "specimen", "split"], rows)
    done = run("check", "--data", "mine", "--json")
    found = done.json
    assert done.code == 2
    assert found["samples"] == 4
    assert found["splits"] == {"train": 1, "known": 4}
    assert found["missing"] == ["gone.jpg"]
    assert found["unlabelled"] == ["stray.jpg"]
    assert list(found["unreadable"]) == ["cut.jpg"]
    assert found["duplicates"] == [["c.jpg", "copy.jpg"]]
    assert found["conflicts"] == {
        "genus Apis": ["Apidae", "Vespidae"],
        "specimen s3": ["Bombus lucorum", "Bombus terrestris"],
    }
    assert found["in_two_splits"] == {"s1": ["known", "train"]}
    assert "genus Apis: Apidae, Vespidae" in run("check", "--data", "mine").out
    assert not provider.arrivals


def test_check_passes_clean_data_and_shows_the_question(mine):
    done = run("check", "--data", "mine")
    assert done.code == 0
    assert "Would ask about 4 samples" in done.out
    assert "Species:" in done.out


@pytest.mark.parametrize("kind", ["table", "folders"])
def test_init_writes_a_short_manifest_that_scores_alike(mine, provider, kind):
    folder = Path('my "moths" #1')
    if kind == "table":
        shutil.copytree("mine", folder)
    else:
        write_photo(folder / "Danaus plexippus/0.jpg", 0)
        write_photo(folder / "Manduca sexta/1.jpg", 1)
        provider.script = lambda asked: " ".join(KNOWN[photo_number(asked)][2:])
    assert run("init", folder).code == 0
    text = Path("tasks/my-moths-1.toml").read_text()
    assert len(text.splitlines()) <= 30
    assert text.startswith("# Found: ")
    named = run("eval", "--backend", "gpt-4o", "--task", "my-moths-1", "--json")
    assert named.json["metrics"] == ask(data=folder).json["metrics"]
    assert named.value(named.json["headline"][0]) == 1
    run("init", folder).assert_refused("exists already")


def documented(*names):
    """Save the docs' examples whose first line is a comment that names them."""
    page = (ROOT / "docs/own-data.md").read_text()
    for name in names:
        [code] = re.findall(rf"```\w+\n(# {re.escape(name)}\n.*?)```", page, re.DOTALL)
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(code)
    return [len(Path(name).read_text().splitlines()) for name in names]


def test_the_documented_task_runs(provider):
    assert documented("tasks/camera-trap.toml")[0] <= 30
    write_photo(Path("camera-trap/empty/a.jpg"), 0)
    write_photo(Path("camera-trap/red fox/b.jpg"), 1)
    provider.script = lambda asked: "empty"
    assert harness.evaluate("gpt-4o", "camera-trap").metrics["accuracy"].value == 0.5


def test_the_documented_loader_and_metric_run_and_only_from_a_manifest(provider, monkeypatch):
    documented("tasks/moths.toml", "tasks/moths.py")
    write_photo(Path("moths/Manduca_sexta_01.jpg"), 0)
    write_photo(Path("moths/Danaus_plexippus_02.jpg"), 1)
    provider.script = lambda asked: "Species: Manduca quinquemaculata"
    result = harness.evaluate("gpt-4o", "moths")
    assert result.metrics["near_miss"].value == 0.5

    monkeypatch.setattr(registry, "_LOADED", {})
    assert harness.score(result.run).metrics == result.metrics
    monkeypatch.setattr(registry, "_LOADED", {})
    Path("tasks/moths.toml").unlink()
    run("score", result.run).assert_refused("moths.py:near_miss", "tasks/moths.toml")
    assert harness.history().metric.str.contains("near_miss").any()


@pytest.mark.real_model
@pytest.mark.xdist_group("model")
def test_the_documented_model_runs():
    assert documented("my_model.py")[0] <= 10
    Path(SMOLVLM).mkdir(parents=True)  # transformers takes a folder of that name before the hub.
    link_coarse_smolvlm(Path(SMOLVLM))
    result = harness.evaluate("python:my_model.py:answer", "sample", limit=1)
    assert result.status == "complete"
    assert result.records().reply[0].strip()


def test_a_rank_is_not_guessed(mine):
    rows = [
        (f"IMG_{n}", name) for n, name in enumerate(["Pimephales", "Spodoptera", "Apis mellifera"])
    ]
    write_table(Path("mine/field notes.csv"), ["Image name", "scientificName"], rows)
    found = harness.check(data="mine")
    assert found["labels"] == {"genus": 1, "species": 1}
    assert "taxonRank: Pimephales (row 2), Spodoptera (row 3)" in " ".join(found["warnings"])


def test_common_names_are_classes_however_they_are_typed(mine, provider):
    rows = [(f"IMG_{n}", name) for n, name in enumerate(["red fox", "red fox", "Red Fox", "NA"])]
    write_table(Path("mine/field notes.csv"), ["file", "Species"], rows)
    write_table(Path("mine/cameras.csv"), ["camera", "site"], [(1, "wood")])
    provider.script = lambda asked: "Red fox"
    accuracy = ask().json["metrics"]["accuracy"]
    assert accuracy["value"] == 1
    assert accuracy["n"] == 3
    ask("--task", "own-taxa").assert_refused("own-classes")


def test_a_row_is_not_given_a_namesake_from_another_folder(mine):
    mine[0][1], mine[1][1] = "site B/IMG_0.JPG", r"C:\Users\me\DCIM\IMG_1.JPG"
    write_table(Path("mine/field notes.csv"), DARWIN_CORE, mine)
    found = harness.check(data="mine")
    assert found["missing"] == ["site B/IMG_0.JPG"]
    assert found["unlabelled"] == ["photos/IMG_0.JPG"]


def test_folders_outside_the_splits_are_reported():
    for n, folder in enumerate(["Training/fox", "Testing/fox", "val/fox", "badger"]):
        write_photo(Path("mine", folder, "1.jpg"), n)
    write_table(Path("mine/cameras.csv"), ["camera", "site"], [(1, "wood")])
    found = harness.check(data="mine")
    assert found["splits"] == {"test": 1, "train": 1}
    assert found["unlabelled"] == ["badger/1.jpg", "val/fox/1.jpg"]
