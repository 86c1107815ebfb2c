"""Several species in one photo."""

import json
import tracemalloc

import numpy as np
import pyarrow
import pytest

import harness
from harness.core import Reply
from harness.parsing.organisms import ORGANISMS
from tests.support.command import evaluate
from tests.support.published import MultiSpecies
from tests.support.scenes import BEE, DAISY, OPOSSUM, RABBIT, SCENES
from tests.support.specimens import lines, photo_number

BOTH = ("Apis mellifera", "Bellis perennis")
AS_OBJECTS = [dict(zip(ORGANISMS.fields, organism, strict=False)) for organism in (BEE, DAISY)]


def listing(*organisms):
    return "\n".join(lines(organism).replace("\n", "; ") for organism in organisms)


@pytest.fixture
def data(tmp_path):
    return MultiSpecies(tmp_path / "data", SCENES)


@pytest.mark.parametrize(
    "text",
    [
        listing(BEE, DAISY),
        listing(BEE, DAISY, BEE),
        f"**Organism 1**\n{lines(BEE)}\n\n**Organism 2**\n{lines(DAISY)}",
        json.dumps(AS_OBJECTS),
        f"```json\n{json.dumps({'organisms': AS_OBJECTS}, indent=1)}\n```",
        "Here are the visible species:\n" + listing(BEE, DAISY),
        listing(BEE) + "\nBellis perennis",
        json.dumps([{"scientific_name": name} for name in BOTH]),
        json.dumps([{"name": name, "family": "Unknown"} for name in BOTH]),
        "| Common name | Scientific name |\n|-|-|\n| Bee | {} |\n| Daisy | {} |".format(*BOTH),
        "Apis mellifera on Bellis perennis",
        json.dumps(BOTH),
        json.dumps({"species": BOTH}),
        "| Order | Family | Genus | Species |\n|-|-|-|-|\n"
        + "\n".join("|".join(o) for o in (BEE, DAISY)),
        "\n".join(", ".join(organism) for organism in (BEE, DAISY)),
        "Apis mellifera\nBellis perennis",
        "Apis mellifera, Bellis perennis",
        "Species: Apis mellifera and Bellis perennis.",
        "Two:\n1. *Apis mellifera* (Western honey bee)\n2. Common daisy (*Bellis perennis*)",
        "- Apis mellifera Linnaeus, 1758\n- Bellis perennis L.",
        "A honey bee (*Apis mellifera*) on a daisy (*Bellis perennis*).",
    ],
)
def test_reading_a_list(text):
    fields = ORGANISMS.read(Reply(text)).fields
    assert fields["species"].value == BOTH
    assert fields["genus"].value == ("Apis", "Bellis")
    assert len(fields["organisms"].value) == 2


@pytest.mark.parametrize(
    ("text", "status", "count"),
    [
        ("Apis mellifera\nBellis sp.\nAphididae", "answered", 3),
        ("Pan troglodytes\nVirginia opossum", "answered", 1),
        (listing(BEE, RABBIT, RABBIT, [None] * 4), "answered", 4),
        ("None.", "answered", 0),
        ("Unknown", "abstained", 0),
        ("A bee and a daisy.", "invalid", 0),
        ("Honey bee, Common daisy", "invalid", 0),
    ],
)
def test_lists_without_binomials(text, status, count):
    field = ORGANISMS.read(Reply(text)).fields["organisms"]
    assert field.status == status
    assert len(field.value or ()) == count


def test_a_run_worked_by_hand(data, provider):
    wasp, bumblebee = (
        ("Hymenoptera", "Vespidae", "Vespa", "crabro"),
        (*BEE[:2], "Bombus", "terrestris"),
    )
    replies = [listing(BEE, wasp, bumblebee), listing(OPOSSUM, (*RABBIT[:3], "floridanus"))]
    provider.script = lambda asked: replies[photo_number(asked)]
    done = evaluate(data)
    assert done.counts["samples"] == 2
    assert len(provider.asked) == 2
    expected = {
        "inat21_multilabel/species/precision": 1 / 3,
        "inat21_multilabel/species/recall": 1 / 2,
        "inat21_multilabel/species/f1": 2 / 5,
        "inat21_multilabel/family/f1": 2 / 4,
        "inat21_multilabel/order/precision": 1,
        "lila_camera_trap/species/f1": 1,  # Nobody knows the rabbit's species to be wrong.
        "all/species/f1": (2 / 5 + 1) / 2,
        "primary/species/recall": 1,
        "secondary/species/recall": 0,
        "all/count/exact": 1 / 2,
        "all/count/absolute_error": 1 / 2,
    }
    assert {name: done.value(name) for name in expected} == pytest.approx(expected)
    assert done.json["metrics"]["primary/species/recall"]["n"] == 1


def test_steering_by_box_and_crop(data, provider):
    data.task = "multispecies-steering"
    provider.script = lambda asked: lines(BEE)
    boxed = evaluate(data)
    assert "Left out 2 organisms with no bbox_px" in boxed.err
    assert boxed.value("primary/species/accuracy") == 1
    assert boxed.value("secondary/species/other_rate") == 1
    red_at_left = [np.asarray(asked.image)[24, 8, 0] > 150 for asked in provider.asked]
    assert sorted(red_at_left) == [False, True]
    evaluate(data, "--set", "pointer=crop")
    assert {asked.image.size for asked in provider.asked[2:]} == {(20, 40), (24, 20)}


def test_steering_by_naming_the_other(data, provider):
    data.task = "multispecies-steering"

    def script(asked):
        [unnamed] = [o for o in SCENES[photo_number(asked)][1] if o[2] not in asked.text]
        return lines(unnamed[:4])

    provider.script = script
    done = evaluate(data, "--set", "pointer=other")
    assert done.counts["answered"] == 4
    assert done.value("all/genus/accuracy") == 1


@pytest.mark.slow
def test_inline_photos_are_streamed(tmp_path):
    rng = np.random.default_rng(0)
    scenes = [("lila_camera_trap", [(*OPOSSUM, None, None)])] * 200
    data = MultiSpecies(tmp_path / "data", scenes, [rng.bytes(500_000) for _ in scenes])
    pool = pyarrow.proxy_memory_pool(original := pyarrow.default_memory_pool())
    pyarrow.set_memory_pool(pool)
    tracemalloc.start()
    try:
        assert harness.estimate("gpt-4o", "multispecies", data=data.root).counts["samples"] == 200
        assert tracemalloc.get_traced_memory()[1] + pool.max_memory() < 60_000_000
    finally:
        tracemalloc.stop()
        pyarrow.set_memory_pool(original)


@pytest.mark.parametrize("task", ["multispecies", "multispecies-steering"])
def test_all_seven_ranks_can_be_scored(task, tmp_path, provider):
    above = ("Animalia", "Arthropoda", "Insecta")
    bee = (*BEE[:4], "primary", [1, 1, 20, 20], *above)
    data = MultiSpecies(tmp_path / "seven", [("inat21_multilabel", [bee])])
    data.task = task
    higher = "Kingdom: Animalia; Phylum: Arthropoda; Class: Arachnida"
    provider.script = lambda asked: f"{higher}; {listing(BEE)}"
    done = evaluate(data, "--ranks", "kingdom-species")
    score = "f1" if task == "multispecies" else "accuracy"
    ranks = ("kingdom", "phylum", "class", "order", "family", "genus", "species")
    assert [done.value(f"all/{rank}/{score}") for rank in ranks] == [1, 1, 0, 1, 1, 1, 1]
    assert "phylum" in str(provider.asked[0].body).lower()
