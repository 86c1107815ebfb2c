"""The reader on published replies, and on the challenges' own lists of names."""

import csv
import json
import re
from pathlib import Path

import pytest

import harness
from tests.support.layouts import write_photo, write_table
from tests.support.specimens import SHARED, needs_shared

from .public_replies import tally


@needs_shared
@pytest.mark.parametrize("file", ["replies", "templates", "names"])
def test_published_replies_and_names(file):
    found = tally(file)
    clear = found.total() - found["set aside"]
    assert found["right"] >= 0.99 * clear > 290
    assert found["wrong"] <= 0.002 * clear


def plant_names():
    file = SHARED / "data/challenges/plantclef/species_names_excerpt.txt"
    return file.read_text(encoding="utf-8").splitlines()


def snake_names():
    names = set()
    for file in (SHARED / "data/challenges/snakeclef").glob("Snake*.csv"):
        with file.open(encoding="utf-8") as table:
            names |= {row["binomial_name"] for row in csv.DictReader(table)}
    return sorted(names)


def without_authors(name):
    """Made by another rule than the reader's: the words in lower case that follow the genus."""
    head = re.match(r"(?:× ?)?\S+ (?:× )?(?:sect\. )?\S+", name)[0]
    below = re.search(r" (?:notho)?(?:subsp|var)\. [a-z-]+", name)
    return head + (below[0] if below else "")


def scored(task, truths, replies):
    """A task's result on one photo for each truth."""
    ids = {name: str(number) for number, name in enumerate(sorted(set().union(*truths)), 1)}
    if task == "plantclef":
        training = Path("data/PlantCLEF2024singleplanttrainingdata.csv")
        write_table(training, ["species", "species_id"], ids.items(), ";")
        rows = [
            (n, f"[{', '.join(ids[name] for name in names)}]") for n, names in enumerate(truths)
        ]
        write_table(Path("data/truth.csv"), ["plot_id", "species_ids"], rows, ";")
    else:
        rows = [(n, name, f"{n}.jpg", ids[name], "XX") for n, [name] in enumerate(truths)]
        header = ["observation_id", "binomial_name", "image_path", "class_id", "code"]
        write_table(Path("data/SnakeCLEF2023-ValMetadata.csv"), header, rows)
        flags = ((id, int(id) % 2) for id in ids.values())
        write_table(Path("data/venomous_status_list.csv"), ["class_id", "MIVS"], flags)
    for number in range(len(truths)):
        write_photo(Path(f"data/{number}.jpg"), number)
    lines = (json.dumps({"image": str(n), "reply": reply}) for n, reply in enumerate(replies))
    Path("replies.jsonl").write_text("\n".join(lines))
    return harness.score_replies(task, "replies.jsonl", data="data")


LISTS = {
    "labelled": lambda names: "\n".join(f"Species: {name}" for name in names),
    "bare": "\n".join,
    "on one line": ", ".join,
    "numbered": lambda names: "\n".join(
        f"{n}. *{name}* (a herb)" for n, name in enumerate(names, 1)
    ),
    "after common names": lambda names: "\n".join(f"- Meadow weed: {name}" for name in names),
    "JSON": lambda names: json.dumps({"species": names}),
    "a JSON list": json.dumps,
}
SPELLINGS = {
    "as listed": str,
    "without authors": without_authors,
    "with x": lambda name: without_authors(name).replace("×", "x"),
    "without the sign": lambda name: without_authors(name).replace("× ", ""),
}


@pytest.mark.slow
@needs_shared
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_perfect_lists_of_real_plants_score_one(spelling):
    names = plant_names()
    truths = [names[start::40] for start in range(40)]
    pairs = [(truth, layout) for layout in LISTS.values() for truth in truths]
    replies = [layout([*map(SPELLINGS[spelling], truth)]) for truth, layout in pairs]
    result = scored("plantclef", [truth for truth, _ in pairs], replies)
    assert len(names) > 1200
    assert result.metrics["f1_samples"].value == 1
    assert not any("No reply can match" in warning for warning in result.warnings)


@pytest.mark.slow
@needs_shared
def test_perfect_replies_on_real_snakes_score_one():
    forms = [
        "{}",
        "*{}*",
        "Species: {}",
        "Species: King Cobra ({})",
        "**Species:** {} (Boie, 1827)",
        "It is a grass snake ({}).",
        '{{"species": "{}"}}',
        "The scales are keeled.\nFinal answer: {}",
    ]
    pairs = [([name], form.format(name)) for name in snake_names() for form in forms]
    result = scored("snakeclef", *zip(*pairs, strict=True))
    assert len(pairs) > 2000
    assert result.metrics["accuracy"].value == 1


def test_every_class_is_reached_by_its_own_name_or_loading_says_so():
    names = [
        "Taraxacum sect. Taraxacum F.H.Wigg.",
        "Festuca ovina L.",
        "Festuca ovina subsp. guestfalica (Boenn.) K.Richt.",
        "Quercus × diegoi F.M.Vázquez, Pinto Gomes, Vinagre & Vila-Viçosa",
    ]
    replies = [f"Species: {name}" for name in [*names, "Unknown"]]
    result = scored("plantclef", [[name] for name in [*names, "Unknown"]], replies)
    assert result.metrics["f1_samples"].value == pytest.approx(4 / 5)
    [warning] = [warning for warning in result.warnings if "No reply can match" in warning]
    assert "1 class" in warning
    assert ": Unknown." in warning
