"""Ranking photos for a query."""

import itertools
import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness.core import Reply
from harness.parsing.yes_no import LIKELIHOOD, yes_probability
from harness.stats.ranking import Ranking, consistency
from harness.strategies import relevance as pairs
from tests.support.command import evaluate, run
from tests.support.provider_replies import Http, Says
from tests.support.published import TRIPLETS, BioInteract, Inquire
from tests.support.specimens import ROOT, photo_number, vectors

VLLM = "vllm:HuggingFaceTB/SmolVLM-256M-Instruct"


def each_case(name):
    return pytest.mark.parametrize("case", vectors(name), ids=lambda case: case["name"])


def close(expected):
    return pytest.approx(math.nan if expected is None else expected, abs=1e-9, nan_ok=True)


def chance_of_yes(p):
    return Says(
        "Yes" if p > 0.5 else "No", "length", alternatives={"Yes": p / 2, "No": (1 - p) / 2}
    )


@each_case("biointeract_retrieval")
def test_biointeract_vectors(case):
    given, expected = case["input"], case["expected"]["per_query"]
    rankings = [
        Ranking(scores, [label == query for label in given["image_labels"]])
        for query, scores in zip(given["queries"], given["scores"], strict=True)
    ]
    assert [r.average_precision(given["ap_k"]) for r in rankings] == close(expected["ap"])
    assert [r.reciprocal_rank() for r in rankings] == close(expected["rr"])
    assert [r.hit_rate(given["recall_k"]) for r in rankings] == close(expected["recall"])


@each_case("biointeract_consistency")
def test_consistency_vectors(case):
    lists = [
        np.array([-ids.index(image) if image in ids else np.nan for image in range(100)])
        for ids in case["input"]["rankings"].values()
    ]
    expected = [close(case["expected"][name]) for name in ("mean", "std", "min")]
    assert list(consistency(lists, case["input"]["k"])) == expected


@each_case("inquire_metrics")
def test_inquire_vectors(case):
    given, expected = case["input"], case["expected"]
    ranking = Ranking(given["scores"], given["relevant"], given["total_relevant"])
    assert ranking.threshold_average_precision() == close(expected["ap"])
    assert ranking.ndcg() == close(expected["ndcg"])
    if "mrr" in expected:
        assert ranking.reciprocal_rank() == close(expected["mrr"])


@each_case("inquire_yes_no_score")
def test_yes_probability_vectors(case):
    alternatives = [(top["token"], top["logprob"]) for top in case["input"]["top_logprobs"] or []]
    assert (yes_probability(alternatives) or 0) == close(case["expected"]["score"])


@given(st.lists(st.tuples(st.integers(0, 2), st.booleans()), min_size=1, max_size=5))
def test_a_tie_scores_the_mean_over_all_its_orders(items):
    def scores(ranking):
        return [
            ranking.average_precision(3),
            ranking.reciprocal_rank(),
            ranking.hit_rate(2),
            ranking.ndcg(),
        ]

    tied, relevant = np.array(items).T
    orders = itertools.permutations(range(len(items)))
    broken = [scores(Ranking(tied + np.array(order) / 10, relevant)) for order in orders]
    assert scores(Ranking(tied, relevant)) == pytest.approx(np.mean(broken, axis=0).tolist())


@pytest.mark.parametrize(
    ("text", "chance"),
    [
        *[(text, 0.85) for text in ("85", " 85.", "85%", "0.85", "**85**", "85/100", "Score: 85")],
        ('{"confidence": 85}', 0.85),
        ("Yes, 85%", 0.85),
        ("No (confidence: 85%)", 0.15),
        ("I see 2 bees.\nThe probability is 85.", 0.85),
        *[
            (text, 0.85)
            for text in ("I'd say 85.", "Likelihood (0-100): 85", "85 The bee is visible")
        ],
        *[(text, 0.85) for text in ("Score (0, 100): 85", "On a scale of 0 to 100: about 85%.")],
        ("Yes, about 30% likely", 0.3),
        ("No, I'd put it at 20.", 0.2),
        ("Yes. Confidence: 8 out of 10", 0.8),
        ("1", 0.01),
        ("Yes", 1),
        *[(text, None) for text in ("", "150", "-5", "70-80", "There are 3 bees here", "Likely")],
    ],
)
def test_reading_a_stated_figure(text, chance):
    assert LIKELIHOOD.read(Reply(text)).fields["verdict"].confidence == pytest.approx(chance)


@pytest.fixture
def inquire(tmp_path):
    return Inquire(tmp_path / "data", {"A bee asleep": [1, 1, 0, 0, 0], "A moth": [1, 0, 0, 0]})


@pytest.mark.parametrize("backend", ["gpt-4o", "claude-sonnet-4-6"])
def test_inquire_end_to_end_by_logprobs_and_by_stated_figure(tmp_path, provider, backend):
    case = next(case for case in vectors("inquire_metrics") if case["name"] == "unsorted")
    data = Inquire(tmp_path / "data", {"A bee asleep": case["input"]["relevant"]})

    def script(asked):
        p = case["input"]["scores"][photo_number(asked)]
        return chance_of_yes(p) if asked.body.get("logprobs") else f"{100 * p:.1f}%"

    provider.script = script
    done = evaluate(data, backend=backend)
    assert done.counts == {"samples": 10, "answered": 10}
    assert ("Yes or No" in provider.asked[0].text) == (backend == "gpt-4o")
    for name in ("ap", "ndcg", "mrr"):
        assert done.value(name) == done.value(f"behavior/{name}") == close(case["expected"][name])
    assert run("score", done.json["run"], "--json").json["metrics"] == done.json["metrics"]


def test_always_yes_does_not_inherit_the_first_stage_order(inquire, provider):
    provider.script = lambda asked: "Yes"
    done = evaluate(inquire, "--set", "score=stated")
    assert done.value("ap") == close((2 / 5 + 1 / 4) / 2)
    first_hit = [0.4 + 0.3 / 2 + 0.2 / 3 + 0.1 / 4, (1 + 1 / 2 + 1 / 3 + 1 / 4) / 4]
    assert done.value("mrr") == close(sum(first_hit) / 2)


def test_inquire_reads_one_split_and_limits_by_query(inquire, provider):
    assert evaluate(inquire, "--data-option", "split=validation").counts["samples"] == 1
    assert evaluate(inquire, "--limit", 1).counts["samples"] in (4, 5)


def test_a_server_that_ignores_logprobs_is_not_scored_in_silence(inquire, provider):
    provider.script = lambda asked: "Yes"
    done = evaluate(inquire)
    assert done.counts["invalid"] == 9
    assert "--set score=stated" in done.err
    evaluate(inquire, "--set", "score=logprobs", backend="claude-sonnet-4-6").assert_refused(
        "logprobs"
    )


def test_recorded_vllm_logprobs(inquire, provider):
    body = json.loads((ROOT / "tests/fixtures/vllm/vllm-response-logprobs.json").read_text())
    provider.script = lambda asked: Http(200, body)
    done = evaluate(inquire, "--base-url", f"{provider.url}/vllm/v1", backend=VLLM)
    chances = harness.score(done.json["run"]).records().verdict_confidence
    assert list(chances) == pytest.approx([1 / (1 + math.exp(0.25))] * 9)


@pytest.fixture
def pool(tmp_path):
    data = BioInteract(tmp_path / "data", TRIPLETS[:3], photos_each=2)
    data.task = "biointeract-retrieval"
    return data


@pytest.mark.slow
@pytest.mark.parametrize(("model", "preference"), [("is_true", 1), ("names_match", 0.5)])
def test_only_direction_tells_a_seeing_model_from_one_that_matches_names(
    pool, provider, model, preference
):
    provider.script = lambda asked: chance_of_yes(0.9 if getattr(pool, model)(asked) else 0.1)
    done = evaluate(pool)
    assert done.counts["samples"] == 3 * (5 * 6 + 2 * 2)
    assert done.value("active/ap") == done.value("hit_rate") == done.value("consistency/mean") == 1
    assert done.value("direction/preference") == preference


def test_a_vaguer_query_has_more_relevant_photos(tmp_path, provider):
    data = BioInteract(
        tmp_path / "data", [("Vespa", "eats", prey) for prey in ("Apis", "Musca")], 2
    )
    data.task = "biointeract-retrieval"
    provider.script = lambda asked: chance_of_yes(0.5)
    done = evaluate(data, "--data-option", "photos_per_query=1")
    assert done.value("source/ap") == 1
    assert done.value("active/ap") == 0.75
    assert done.value("target/mrr") == 0.75


def test_too_many_pairs_are_refused(pool, monkeypatch):
    monkeypatch.setattr(pairs, "MAX_PAIRS", 50)
    evaluate(pool).assert_refused("90 requests", "--limit", "embed:")


def test_a_symmetric_relation_fits_its_photos_either_way_round(tmp_path, provider):
    data = BioInteract(
        tmp_path / "data", [("Aa", "interactsWith", "Bb"), ("Bb", "interactsWith", "Aa")], 1
    )
    data.task = "biointeract-retrieval"
    provider.script = lambda asked: chance_of_yes(0.5)
    assert evaluate(data).value("ap") == 1
