"""Zero-shot, --candidates, examples from a pool, and combined runs."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import harness
from harness.backends import routes
from harness.backends.backend import Identity
from harness.backends.local.running import local_limits, pil_image, vector_reply
from harness.backends.pricing.model_facts import ModelFacts
from harness.core import ImageRecipe
from tests.support.command import eval_arguments, evaluate, run
from tests.support.layouts import write_photo, write_table
from tests.support.provider_replies import Http
from tests.support.rivals import wrong_on
from tests.support.specimens import HEADER, KNOWN, ROOT, lines, photo_number

ACCURACY = "known/species/accuracy"
BINOMIALS = [" ".join(one[2:]) for one in KNOWN]
RANKED = [(*one[:3], name) for one, name in zip(KNOWN, BINOMIALS, strict=True)]


class Encoder:
    """Its logits for the four known species are as `logits` has them for each photo's number."""

    facts, libraries = ModelFacts(), ()
    limits = local_limits(frozenset({"vector"}), max_tokens=1, concurrency=1)
    logits, texts = {}, []

    def __init__(self, target):
        self.identity = Identity("toy", target.model, ImageRecipe())

    def open(self):
        pass

    async def close(self):
        pass

    async def send(self, calls):
        return [vector_reply(self.embed(call), "toy") for call in calls]

    def embed(self, call):
        if not call.photos:
            self.texts.append(text := call.request.messages[0].text)
            return [*(float(name in text) for name in BINOMIALS), 0]
        [photo] = call.photos.values()
        number = round((pil_image(photo).getpixel((0, 0))[0] - 8) / 12)
        cosines = np.array(self.logits.get(number, 20 * np.eye(5)[min(number // 2, 4), :4])) / 100
        return [*cosines, np.sqrt(1 - cosines @ cosines)]


@pytest.fixture
def encoder(monkeypatch):
    monkeypatch.setitem(routes._ROUTES, "toy", Encoder)
    monkeypatch.setattr(Encoder, "logits", {})
    monkeypatch.setattr(Encoder, "texts", [])
    return Encoder


def zero_shot(data, **settings):
    return harness.evaluate("toy:clip", data.task, data=data.root, probe="zero-shot", **settings)


def test_zero_shot_sums_up_the_ranks_and_abstains_below_the_threshold(data, encoder):
    encoder.logits[0] = np.log([0.32, 0.28, 0.39, 0.01])
    result = zero_shot(data)
    first = result.records().iloc[0]
    assert first["order_answer"] == "Lepidoptera"
    assert first["family_status"] == "abstained"
    assert first["order_confidence"] == pytest.approx(0.6, abs=1e-3)
    assert result.counts["samples"] == 12
    assert result.counts["answered"] == 12
    assert len(result.records()) == 12
    assert result.metrics[ACCURACY].value == 7 / 8
    assert result.metrics["abstention/j"].value == 7 / 8
    assert "a photo of Lepidoptera Nymphalidae Danaus plexippus." in encoder.texts
    assert "CANDIDATES FROM THE LABELS" in " ".join(result.warnings)
    bold = zero_shot(data, min_confidence=0)
    assert bold.metrics[ACCURACY].value == 1
    assert len(encoder.texts) == 4
    assert bold.counts["cached"] == 12
    assert bold.records()["species_confidence"][0] == pytest.approx(0.32, abs=1e-3)
    assert harness.score(bold).metrics == bold.metrics
    assert harness.verify(harness.bundle(bold, out="b.zip", anonymous=True))["differences"] == []


def test_zero_shot_stands_on_one_board_with_a_vlm(data, encoder):
    zero_shot(data, limit=2)
    assert len(encoder.texts) == 4  # A trial is offered all the candidates.
    runs = zero_shot(data), harness.evaluate("gpt-4o", data.task, data=data.root)
    assert harness.compare(runs)["differences"][ACCURACY]["value"] == 0
    assert harness.write_table("t.md", runs).read_text().count("Table:") == 1


def test_zero_shot_takes_a_regional_list_or_your_own_classes(data, encoder):
    rows = [("Insecta", *one, "monarch" * (at == 0)) for at, one in enumerate(RANKED[:3])]
    write_table(Path("region.csv"), ["Class", *HEADER[1:], "common name"], rows)
    result = zero_shot(data, candidates="region.csv")
    assert result.metrics[ACCURACY].value == 0.75
    assert result.warnings == []
    text = "a photo of Insecta Lepidoptera Nymphalidae Danaus plexippus with common name monarch."
    assert text in encoder.texts
    Path("bare.txt").write_text("\n".join(BINOMIALS))
    bare = zero_shot(data, candidates="bare.txt")
    assert bare.metrics[ACCURACY].value == 1
    assert bare.metrics["known/order/accuracy"].value == 0
    assert "gives no order" in " ".join(bare.warnings)
    filled = zero_shot(data, candidates="bare.txt", taxonomy="region.csv")
    assert filled.metrics["known/order/accuracy"].value == 0.75
    for number in range(4):
        write_photo(Path("mine", BINOMIALS[number // 2], f"{number}.jpg"), number)
    assert (
        harness.evaluate("toy:clip", data="mine", probe="zero-shot").metrics["accuracy"].value == 1
    )


@pytest.mark.parametrize(
    "content",
    [
        "Danaus plexippus\nManduca sexta\n",
        "\ufeffDanaus plexippus (Linnaeus, 1758)\r\n\r\nManduca_sexta\r\nDanaus plexippus",
        "species\nDanaus plexippus\nManduca sexta\n",
        "Moths of the park\n\nScientific name;seen\nDanaus plexippus;3\nManduca sexta;1\n",
        "Genus\tSpecies\nDanaus\tplexippus\nManduca\tsexta\n",
    ],
)
def test_a_list_feeds_the_prompt_and_answers_outside_it_are_counted(data, provider, content):
    Path("region.csv").write_text(content, encoding="utf-8", newline="")
    done = evaluate(data, "--candidates", "region.csv")
    assert "or none of them: Danaus plexippus, Manduca sexta.\n" in provider.asked[0].text
    assert done.value("candidates/outside_rate") == 0.5
    assert "FROM THE LABELS" not in done.err


def test_candidates_from_the_labels_say_so_and_a_list_feeds_multiple_choice(data, provider):
    provider.script = lambda asked: "A"
    for flags in (["--set", "candidates=on"], ["--strategy", "multiple-choice"]):
        assert "FROM THE LABELS" in " ".join(evaluate(data, *flags).json["warnings"])
    names = [*BINOMIALS[:3], "Bombus lucorum", "Vespa crabro"]
    Path("region.txt").write_text("\n".join(names))
    provider.asked.clear()
    evaluate(data, "--strategy", "multiple-choice", "--candidates", "region.txt")
    offered = {photo_number(asked): asked.text for asked in provider.asked}
    assert all(BINOMIALS[number // 2] in offered[number] for number in range(6))
    assert not any("mellifera" in text or "none of them" in text for text in offered.values())


def test_a_list_is_a_factor_and_a_bad_one_is_refused(data, provider):
    Path("region.txt").write_text(BINOMIALS[0])
    varied = eval_arguments(data, "--vary", "candidates=none,region.txt", "--json")
    assert len(run("ablate", *varied[1:]).json["runs"]) == 2
    Path("empty.txt").write_text("1\n2\n")
    evaluate(data, "--candidates", "empty.txt").assert_refused("no scientific name")
    evaluate(data, "--candidates", "absent.txt").assert_refused("absent.txt")
    evaluate(data, "--min-confidence", 0.5).assert_refused("zero-shot")
    evaluate(data, "--retriever", "embed:x").assert_refused("--examples-from")


@pytest.fixture
def pool():
    """Three photos of each known species, whose red is near that of its test photos."""
    rows = []
    Path("pool").mkdir()
    for number in range(12):
        colour = (14 + 24 * (number // 3), 20 + 12 * (number % 3), 8)
        Image.new("RGB", (32, 24), colour).save(f"pool/{number}.jpg", "PNG")
        rows.append((f"{number}.jpg", *KNOWN[number // 3]))
    write_table(Path("pool/labels.csv"), ["file", *HEADER[1:]], rows)
    Path("red.py").write_text(
        "import math\ndef red(photo):\n    angle = photo.getpixel((0, 0))[0] / 100\n"
        "    return [math.cos(angle), math.sin(angle)]"
    )


def test_examples_from_a_pool_keep_the_test_whole_and_can_be_the_nearest(data, provider, pool):
    provider.script = lambda asked: asked.texts[-2]  # It copies the last example.
    flags = ["--examples-from", "pool", "--set", "examples=2"]
    random = evaluate(data, *flags)
    nearest = evaluate(data, *flags, "--retriever", "python:red.py:red")
    assert random.counts["samples"] == 12
    assert {len(asked.photos) for asked in provider.asked} == {3}
    assert nearest.value(ACCURACY) == 1
    assert nearest.value("examples/species/shared_rate") == 1
    assert random.value("examples/family/shared_rate") < 0.5
    assert evaluate(data, *flags, "--retriever", "python:red.py:red").counts["cached"] == 12
    varied = eval_arguments(data, *flags, "--vary", "retriever=random,python:red.py:red", "--json")
    assert run("ablate", *varied[1:]).json["runs"] == [random.json["run"], nearest.json["run"]]
    assert len(provider.asked) == 24


def test_an_example_is_never_the_same_specimen_or_picture(provider):
    Path("test").mkdir()
    shutil.copy(ROOT / "tasks/sample/s01.jpg", "test/a.jpg")
    write_table(
        Path("test/labels.csv"),
        ["file", "specimen", "species"],
        [("a.jpg", "S1", "Apis mellifera")],
    )
    names = {
        "copy": "S2",
        "small": "S3",
        "its_other_side": "S3",
        "same": "S1",
        "b": "S4",
        "c": "S5",
    }
    for number, name in enumerate(names):
        write_photo(Path(f"pool/{name}.jpg"), ROOT / f"tasks/sample/s0{number + 1}.jpg")
    Image.open("test/a.jpg").reduce(3).save("pool/small.jpg", quality=60)
    rows = [
        (f"{name}.jpg", s, "Bombus lucorum" if len(name) == 1 else "Apis mellifera")
        for name, s in names.items()
    ]
    write_table(Path("pool/labels.csv"), ["file", "specimen", "species"], rows)
    flags = ["eval", "--backend", "gpt-4o", "--data", "test", "--examples-from", "pool"]
    run(*flags).assert_refused("needs 4 examples", "only 2")
    run(*flags, "--set", "examples=2")
    assert provider.asked[0].text.count("Bombus lucorum") == 2
    assert "Apis" not in provider.asked[0].text


MODELS = ["gpt-4o-mini", "gpt-4.1", "gpt-4o"]


def test_a_vote_is_an_ordinary_run_that_costs_what_all_its_voters_did(data, provider):
    provider.script = wrong_on(data, dict(zip(MODELS, ([2, 6], [4, 6], [7]), strict=True)))
    runs = harness.evaluate(MODELS, data.task, data=data.root)
    done = run("combine", *MODELS, "--vote", "--name", "panel", "--json")
    assert done.value(ACCURACY) == 7 / 8
    assert done.json["cost_usd"] == 0
    assert len(provider.asked) == 36
    assert done.json["total_cost_usd"] == pytest.approx(runs.cost_usd)
    assert run("score", "panel", "--json").json["metrics"] == done.json["metrics"]
    assert harness.score("panel").records()["species_confidence"][2] == pytest.approx(2 / 3)
    assert harness.compare("gpt-4o-mini", "panel")["differences"][ACCURACY]["value"] == 1 / 8
    assert harness.verify(harness.bundle("panel", out="b.zip"))["differences"] == []
    harness.write_report(figures="figures")
    assert "panel" in Path("figures/terraincognita-score-and-cost.csv").read_text()


def test_a_cascade_pays_only_for_the_runs_that_a_sample_reaches(data, provider):
    shy = lines((*KNOWN[0][:2], "", ""))
    provider.script = data.perfect_but({0: shy, 1: "?", 2: lines(KNOWN[0])})
    cheap = harness.evaluate("gpt-4o-mini", data.task, data=data.root)
    provider.script = data.perfect_but({3: Http(400), 8: Http(400), 9: "Unknown"})
    dear = harness.evaluate("gpt-4o", data.task, data=data.root)
    both = harness.combine(cheap, dear, cascade=True)
    records = both.records()
    assert both.metrics[ACCURACY].value == 7 / 8
    assert list(both.failures) == [data.names[8]]
    assert records["genus_answer"][9] == "Anarmodia"
    cost = (
        cheap.records()["cost_usd"].drop(8).sum()
        + dear.records()["cost_usd"][[0, 1, 9, 10, 11]].sum()
    )
    assert both.total_cost_usd == pytest.approx(cost)
    run("combine", cheap.run, dear.run).assert_refused("--vote or --cascade")
    run("combine", cheap.run, "--vote").assert_refused("two")
    run("combine", cheap.run, dear.run, "--cascade", "--min-confidence", 0.5).assert_refused(
        "no confidences"
    )


def test_a_vote_is_on_what_was_meant(data, provider):
    write_table(Path("synonyms.csv"), ["name", "accepted"], [("Apis mellifica", "Apis mellifera")])
    said = dict(zip(MODELS, ("cerana", "mellifica", "mellifera"), strict=True))
    provider.script = lambda asked: lines((*KNOWN[3][:3], said[asked.model]))
    runs = harness.evaluate(MODELS, data.task, data=data.root, taxonomy="synonyms.csv")
    voted = harness.combine(runs, vote=True)
    assert set(voted.records()["species_answer"]) == {"Apis mellifera"}
    assert harness.compare(runs[2], voted)["differences"][ACCURACY]["value"] == 0


def test_own_classes_are_combined_across_a_probe_and_vlms(provider, encoder):
    for number in range(4):
        write_photo(Path("mine", BINOMIALS[number // 2], f"{number}.jpg"), number)
    provider.script = lambda asked: BINOMIALS[asked.model == "gpt-4o"]
    probe = harness.evaluate("toy:clip", data="mine", probe="zero-shot")
    vlms = harness.evaluate(["gpt-4o", "gpt-4.1"], data="mine")
    assert harness.combine(vlms, probe, vote=True).metrics["accuracy"].value == 1
    assert harness.combine(probe, vlms[0], cascade=True, min_confidence=0.9).total_cost_usd == 0


def test_candidates_that_lack_a_rank_do_not_pool_their_chances(data, encoder):
    rows = [RANKED[0], *(("", "", *one[2:]) for one in RANKED[1:3])]
    write_table(Path("region.csv"), HEADER[1:], rows)
    encoder.logits[0] = np.log([0.48, 0.27, 0.25, 1e-6])
    records = zero_shot(data, candidates="region.csv", min_confidence=0).records()
    assert records["species_answer"][[0, 2]].tolist() == BINOMIALS[:2]


def test_a_combination_keeps_its_runs_list_and_what_flatters_them(data):
    Path("region.txt").write_text(BINOMIALS[0])
    settings = {"task": data.task, "data": data.root}
    listed = harness.evaluate(MODELS, candidates="region.txt", **settings)
    assert harness.combine(listed, vote=True).metrics["candidates/outside_rate"].value == 0.75
    told = harness.evaluate(MODELS, factors={"candidates": "on"}, **settings)
    assert "FROM THE LABELS" in " ".join(harness.combine(told, vote=True).warnings)
