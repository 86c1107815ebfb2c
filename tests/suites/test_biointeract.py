"""Yes or no on seven wordings of an interaction."""

import csv
import json
import random
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.core import Reply
from harness.parsing.yes_no import YES_NO
from tests.support.command import evaluate, run
from tests.support.published import BioInteract, statement
from tests.support.specimens import SHARED, made_up_lineages, needs_shared


def yes_if(test):
    return lambda asked: "Yes" if test(asked) else "No"


@pytest.fixture
def data(tmp_path, provider):
    data = BioInteract(tmp_path / "data")
    provider.script = yes_if(data.is_true)
    return data


def statements(provider):
    return {statement(asked) for asked in provider.asked}


def test_the_seven_wordings_and_those_that_are_never_reversed(data, provider):
    assert evaluate(data).counts["samples"] == 2 * (3 * 7 + 2 * 5)
    said = statements(provider)
    assert {s for s in said if "Vespa" in s or s.startswith("Apis mellifera is")} == {
        "Vespa crabro eats Apis mellifera.",
        "Apis mellifera is eaten by Vespa crabro.",
        "Vespa crabro eats another organism.",
        "Apis mellifera is eaten by another organism.",
        "Vespa crabro and Apis mellifera appear together.",
        "Apis mellifera eats Vespa crabro.",
        "Vespa crabro is eaten by Apis mellifera.",
    }
    assert "The flowers of Bellis are visited by another organism." in said


def test_common_names_fall_back_on_scientific_ones(data, provider):
    evaluate(data, "--set", "names=common")
    said = statements(provider)
    assert {"European hornet eats honey bee.", "Honey bee visits the flowers of Bellis."} <= said


def test_a_perfect_model(data):
    metrics = evaluate(data).json["metrics"]
    assert metrics.pop("yes_rate")["value"] == 25 / 31
    assert metrics.pop("relation/interactsWith/pair_accuracy")["value"] is None
    assert {estimate["value"] for estimate in metrics.values()} == {1}
    assert [metrics["direction/pair_accuracy"][key] for key in ("n", "clusters")] == [12, 3]


@pytest.mark.slow
@pytest.mark.parametrize(("model", "yes_rate"), [("always yes", 1), ("always no", 0), ("names", 1)])
def test_models_that_ignore_direction_score_zero(data, provider, model, yes_rate):
    tests = {"always yes": lambda _: True, "always no": lambda _: False, "names": data.names_match}
    provider.script = yes_if(tests[model])
    done = evaluate(data)
    zeros = ["direction/pair_accuracy", "direction/yes_gap", "paraphrase/kappa"]
    assert [done.value(name) for name in zeros] == [0, 0, 0]
    assert done.value("yes_rate") == done.value("active/accuracy") == yes_rate
    assert done.value("reverse/accuracy") == 1 - yes_rate
    assert done.value("paraphrase/both_correct") == (10 if yes_rate else 6) / 16


@pytest.mark.slow
def test_a_fair_coin_scores_a_quarter(tmp_path, provider):
    taxa = [genus for _, _, genus, _ in made_up_lineages(320)[::2]]
    data = BioInteract(tmp_path / "many", [(taxon, "eats", "Bellis") for taxon in taxa], 1)
    provider.script = yes_if(lambda a: random.Random(a.text + str(a.photos)).random() < 0.5)
    metrics = evaluate(data).json["metrics"]
    theory = {
        "direction/pair_accuracy": 0.25,
        "paraphrase/both_correct": 0.25,
        "paraphrase/kappa": 0,
    }
    for name, expected in theory.items():
        assert metrics[name]["low"] < expected < metrics[name]["high"] < expected + 0.25


@pytest.mark.slow
def test_the_controls_expose_a_model_that_goes_by_language_alone(data, provider):
    provider.script = yes_if(lambda asked: bool(asked.photos) and data.is_true(asked))
    sighted = evaluate(data, "--perturb", "no-image", "--perturb", "wrong-image")
    assert sighted.json["perturbations"] == ["no-image", "wrong-image"]
    assert sighted.value("direction/pair_accuracy") == 1
    for control in ("no-image", "wrong-image"):
        assert sighted.value(f"perturb/{control}/change/direction/pair_accuracy") == -1
    plausible = {statement(asked) for asked, says in provider.answered if says.text == "Yes"}
    provider.script = yes_if(lambda asked: statement(asked) in plausible)
    blind = evaluate(data, "--perturb", "no-image", "--period", "again")
    assert blind.value("perturb/no-image/direction/pair_accuracy") == 1


def test_the_benchmark_subset_is_the_default(data):
    (data.root / "BioInteract-benchmark").mkdir()
    with (data.root / "BioInteract-benchmark/BioInteract100.csv").open("w", newline="") as table:
        header = ("sourceTaxonName", "interactionTypeName", "targetTaxonName")
        csv.writer(table, delimiter=";").writerows(
            [header, ("vespa crabro", "Eats", "Apis mellifera"), ("Aa", "eats", "Bb")]
        )
    subset = evaluate(data)
    assert subset.counts["samples"] == 14
    assert "no row shows Aa eats Bb" in subset.err
    assert evaluate(data, "--data-option", "subset=all").counts["samples"] == 62
    evaluate(data, "--data-option", "subset=some").assert_refused("--data-option", "benchmark")


def test_the_authors_other_column_names_and_a_csv(data):
    clean = evaluate(data, "--set", "names=common")
    shutil.rmtree(data.root / "BioInteract")
    names = {"imageURL": "identifier", "sourceVernacularName": "vernacularName_x"}
    with (data.root / "rows.csv").open("w", newline="") as table:
        header = [names.get(name, name) for name in data.rows[0]]
        csv.writer(table).writerows([header, *(row.values() for row in data.rows * 2)])
    assert evaluate(data, "--set", "names=common").json["run"] == clean.json["run"]


def test_limit_keeps_all_of_a_photos_questions(data, provider):
    evaluate(data, "--limit", 3)
    assert len({asked.photos[0] for asked in provider.asked}) == 3
    assert len(provider.asked) >= 12


def test_a_user_adds_a_relation(data, provider):
    data.rows[0]["interactionTypeName"] = "perchingOn"
    data.save()
    assert "perchingOn. Add them in a relations.csv" in evaluate(data).err
    relations = data.root / "relations.csv"
    relations.write_text(
        "relation,active,passive\nperchingOn,{source} sits on {target},{target} bears\n"
    )
    evaluate(data).assert_refused("relations.csv, row 2", "{source}")
    relations.write_text(relations.read_text().replace("bears", "bears {source}"))
    assert evaluate(data).json["metrics"]["relation/perchingOn/pair_accuracy"]["n"] == 2
    assert "Vespa crabro bears Apis mellifera." in statements(provider)


def test_it_rescores_and_shows_its_question(data):
    done = evaluate(data)
    shutil.rmtree("cache")
    assert run("score", done.json["run"], "--json").json["metrics"] == done.json["metrics"]
    assert "Statement: Vespa crabro eats" in run("tasks", "biointeract").out


def verdict(text):
    field = YES_NO.read(Reply(text)).fields["verdict"]
    return field.value or field.status


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[(text, "yes") for text in (" Yes.", "YES", "**Yes**", "Answer: yes", '{"answer": true}')],
        ("Yes, it does. There is no doubt, and no other insect.", "yes"),
        ("The wasp holds a bee. So, yes, the statement is true.", "yes"),
        ("Based on the image, yes.", "yes"),
        ("<think>No, wait.</think>\nYes - a hornet is feeding.", "yes"),
        ("No the bee is not eating.", "no"),
        ('No insect is being eaten, so the answer is "No".', "no"),
        ("No. No, it is not.", "no"),
        *[
            (text, "invalid")
            for text in ("", "Maybe", "Yes and no.", "Yes/No", "Yes or No", "Not sure")
        ],
        *[(text, "no") for text in ("The answer is **no** because", "\\boxed{No}", "Response: No")],
        *[(text, "yes") for text in ("Yes 🐝", '{"verdict":"Yes"}', 'Yes. {"note":"bee"}')],
        ("I can't say yes.", "invalid"),
        ("It is impossible to answer yes, given the blur.", "invalid"),
        ("Yes. Wait, actually no.", "no"),
        ("Yes, if it is Apis; otherwise no.", "invalid"),
        ("No idea.", "invalid"),
        ("No way to tell from this photo.", "invalid"),
        ("Yes. Actually, on a closer look, the answer is no.", "no"),
        ("The eyes of the noctuid are visible.", "invalid"),
        ("I can't help with that.", "refused"),
    ],
)
def test_reading_yes_and_no(text, expected):
    assert verdict(text) == expected


@given(
    st.lists(st.sampled_from(["Yes", "No", "no", "eyes", ",", ".", "\n", "**", "so"])).map(" ".join)
)
def test_swapping_yes_and_no_swaps_the_verdict(text):
    swapped = " ".join({"Yes": "No", "No": "Yes", "no": "yes"}.get(w, w) for w in text.split(" "))
    assert verdict(swapped) == {"yes": "no", "no": "yes"}.get(verdict(text), "invalid")


@needs_shared
def test_real_yes_and_no_replies():
    entries = map(json.loads, Path(SHARED, "data/replies/replies.jsonl").read_text().splitlines())
    replies = [entry["reply"].strip() for entry in entries if entry["task"] == "yes_no"]
    for reply in replies:
        words = [word.strip(".,*").lower() for word in reply.split()]
        if words[0] in ("yes", "no"):
            assert verdict(reply) == words[0], reply
        elif "yes" in words:
            assert verdict(reply) == "yes", reply
        else:
            assert verdict(reply) in ("invalid", "refused"), reply
    assert len(replies) == 76
