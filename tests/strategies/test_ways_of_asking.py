"""Rank by rank, draws with a vote, multiple choice, and several photos at once."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest

import harness
from tests.support.command import eval_arguments, evaluate, run
from tests.support.provider_replies import Says
from tests.support.specimens import (
    KNOWN,
    ROOT,
    SHARED,
    Specimens,
    lines,
    made_up_lineages,
    needs_shared,
    photo_number,
)

RANKS = ["order", "family", "genus", "species"]


def stepwise(data, form="{rank}: {name}"):
    def script(asked):
        rank = re.search(r"name of the (\w+) of", asked.texts[-1])[1]
        return form.format(
            rank=rank, name=data.lineages[photo_number(asked)][RANKS.index(rank)] or "Unknown"
        )

    return script


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["gpt-4o", "claude-sonnet-4-6", "gpt-5.5-pro"])
@pytest.mark.parametrize("form", ["{rank}: {name}", "**{name}**.", "{name}\nCharacters: wings"])
def test_rank_by_rank_stops_at_the_first_unknown(data, provider, backend, form):
    provider.script = stepwise(data, form)
    done = evaluate(data, "--strategy", "rank-by-rank", backend=backend)
    assert done.value("known/species/f1") == done.value("abstention/h") == 1
    assert Counter(Counter(map(photo_number, provider.asked)).values()) == {4: 10, 3: 2}
    last = max(provider.asked, key=lambda asked: len(asked.texts))
    assert len(last.photos) == 1
    assert len(last.texts) == 7
    assert "paper/known/order/f1" not in done.json["metrics"]
    assert run("score", done.json["run"], "--json").json["metrics"] == done.json["metrics"]


@pytest.mark.server
@pytest.mark.slow
def test_rank_by_rank_is_estimated_whole_and_takes_four_batches(data, provider):
    provider.script, flags = stepwise(data), ["--strategy", "rank-by-rank", "--batch"]
    expected = evaluate(data, *flags, "--dry-run").json["cost_usd"]
    for _ in range(4):
        assert evaluate(data, *flags).code == 3
        provider.batches.finish()
    assert evaluate(data, *flags).value("known/species/f1") == 1
    assert expected == pytest.approx(provider.billed(2.5, 10) / 2, rel=0.25)


def test_a_refusal_in_a_later_turn_is_no_abstention(data, provider):
    script = stepwise(data)
    provider.script = lambda a: Says("No.", "refusal") if len(a.texts) > 3 else script(a)
    done = evaluate(data, "--strategy", "rank-by-rank")
    assert done.value("known/family/f1") == 1
    assert done.value("known/species/abstain_rate") == 0


def test_draws_vote_from_order_downwards_and_give_the_confidence(tmp_path, provider):
    data = Specimens(tmp_path / "one", KNOWN[:1], [], photos_each=1)
    # Apis has the most votes for genus, but only among draws that lost the vote for order.
    gilippus = (*KNOWN[0][:3], "gilippus")
    replies = iter(
        [
            KNOWN[0],
            KNOWN[3],
            KNOWN[3],
            KNOWN[3],
            KNOWN[3],
            KNOWN[0],
            gilippus,
            KNOWN[1],
            KNOWN[1],
            None,
        ]
    )
    provider.script = lambda asked: lines(x) if (x := next(replies)) else "Hmm."
    evaluate(data)
    done = evaluate(data, "--draws", 10)
    [record] = harness.score(done.json["run"]).records().to_dict("records")
    assert record["species_answer"] == "Danaus plexippus"
    assert len(provider.asked) == 10
    assert [record[f"{rank}_confidence"] for rank in RANKS] == [0.5, 0.3, 0.3, 0.2]


def options(asked):
    return dict(re.findall(r"^([A-Z])\) (.*)", asked.text, re.MULTILINE))


@pytest.mark.slow
def test_multiple_choice_offers_siblings_and_unknown(tmp_path, provider):
    lineages = made_up_lineages(48)
    lineages = [
        ("Diptera", f"F{genus.lower()[:3]}idae", genus, epithet) for *_, genus, epithet in lineages
    ]
    data = Specimens(tmp_path / "d", lineages[:44], [(*x[:2], "", "") for x in lineages[44:]], 1)

    def script(asked):
        letters = {name: letter for letter, name in options(asked).items()}
        return letters.get(" ".join(data.lineages[photo_number(asked)][2:]), letters["Unknown"])

    provider.script = script
    done = evaluate(data, "--strategy", "multiple-choice", "--perturb", "option-order")
    assert done.value("known/family/f1") == done.value("abstention/j") == 1
    assert done.value("perturb/option-order/species/flip_rate") == 0
    for asked in provider.asked:
        *species, unknown = options(asked).values()
        assert len(set(species)) == 4
        assert unknown == "Unknown"
        if genus := data.lineages[photo_number(asked)][2]:
            assert sum(name.startswith(genus) for name in species) == 2
    assert set(map(script, provider.asked)) == set("ABCDE")


def chosen(text, options):
    return harness.read_reply(text, "choice", options=options)["choice"]["value"]


@pytest.mark.parametrize(
    ("text", "place"),
    [
        *[
            (text, 1)
            for text in ("B", "**B**", "(B)", "B) Apis cerana", "Answer: B.", "apis cerana")
        ],
        ("B. It is too small for Apis mellifera, so Apis cerana.", 1),
        *[(text, 1) for text in ("b", "It's B.", "B The wings are dark.", "B. it has dark wings")],
        ("B\nUnlike Apis mellifera it is small. The sex is unknown.", 1),
        ("The answer is B because it is small", 1),
        ("I cannot tell. It is not Apis mellifera.", None),
        ("Unknown", 2),
        *[(text, None) for text in ("", "A bee.", "A or B", "A) Apis cerana", "Z", "A. dorsata")],
    ],
)
def test_reading_a_choice(text, place):
    assert chosen(text, ["Apis mellifera", "Apis cerana", "Unknown"]) == (place and "ABC"[place])


@needs_shared
def test_real_multiple_choice_replies():
    entries = map(json.loads, (SHARED / "data/replies/replies.jsonl").read_text().splitlines())
    lettered = [
        e["reply"]
        for e in entries
        if "option_letter" in e["forms"] and e["task"] == "multiple_choice"
    ]
    for reply in lettered:
        assert chosen(reply, ["w1", "w2", "w3", "w4"]) == re.search(r"\b[A-D]\b", reply)[0]
    assert len(lettered) == 45


def test_views_send_a_specimens_photos_together_by_flag_or_manifest(crowd, provider):
    data = crowd(16)
    Path("mine.toml").write_text("views = 3\n" + (ROOT / "tasks/terraincognita.toml").read_text())
    done = evaluate(data, "--task", "mine.toml")
    assert done.counts["samples"] == 4
    assert done.value("known/species/f1") == 1
    assert [len(set(asked.photos)) for asked in provider.asked] == [3] * 4
    assert evaluate(data, "--views", 3).counts["cached"] == 4


@pytest.mark.slow
def test_ways_of_asking_are_ablation_factors(crowd, provider):
    data = crowd(40)
    script = stepwise(data)
    provider.script = lambda a: (
        script(a)
        if "Which organism" not in a.text
        else data.perfect(a)
        if len(a.photos) > 1
        else lines(KNOWN[0])
    )
    vary = ["--vary", "strategy=single,rank-by-rank", "--vary", "views=1,2", "--vary", "draws=1,2"]
    found = run("ablate", *eval_arguments(data, *vary, "--json")[1:]).json
    effects = {name: by["known/species/f1"]["value"] for name, by in found["effects"].items()}
    assert effects == {"strategy=rank-by-rank": 0.5, "views=2": 0.5, "draws=2": 0}


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--strategy", "ranked"], ["--strategy", "rank-by-rank"]),
        (["--strategy", "relevance"], ["does not suit"]),
        (["--strategy", "rank-by-rank", "--prompt", "plain.txt"], ["variable `rank`"]),
        (["--draws", 3, "--temperature", 0], ["--temperature above 0"]),
        (["--draws", 3, "--set", "confidence=stated"], ["suits neither --draws"]),
        (
            ["--set", "confidence=logprobs", "--backend", "claude-sonnet-4-6"],
            ["confidence=logprobs"],
        ),
    ],
)
def test_what_cannot_work_is_refused(data, provider, flags, words):
    Path("plain.txt").write_text("Name each rank.")
    evaluate(data, *flags).assert_refused(*words)
    assert not provider.arrivals
