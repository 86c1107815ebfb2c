"""Confidence, and abstention measured without it."""

import json
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.calibration import calibration_curve

import harness
from harness.core import Reply
from harness.parsing.confidence import with_stated_confidence
from harness.parsing.lineage_format import LINEAGE
from harness.stats import curves
from harness.stats.permutations import Permutations
from tests.support.command import evaluate
from tests.support.provider_replies import Says
from tests.support.replies_file import score_texts
from tests.support.specimens import KNOWN, NOVEL, Specimens, lines, made_up_lineages, photo_number

ROW = st.tuples(st.integers(0, 20).map(lambda n: n / 20), st.booleans(), st.integers(0, 2))
ROWS = st.lists(ROW, min_size=2, max_size=40).filter(
    lambda rows: len({row[1] for row in rows}) == 2
)
CURVES = [
    curves.Auroc,
    curves.AveragePrecision,
    curves.FalsePositivesAt95,
    curves.AreaUnderRisk,
    curves.CalibrationError,
]


def columns(rows):
    return [np.array(column) for column in zip(*rows, strict=True)]


@given(ROWS)
def test_curves_match_scikit_learn(rows):
    scores, hits, clusters = columns(rows)
    false, true, _ = metrics.roc_curve(hits, scores, drop_intermediate=False)
    accuracy, confidence = calibration_curve(hits, scores, n_bins=10)
    sizes = np.bincount(np.searchsorted(np.linspace(0, 1, 11)[1:-1], scores))
    expected = [
        metrics.roc_auc_score(hits, scores),
        metrics.average_precision_score(hits, scores),
        false[true >= 0.95][0],
        np.mean([1 - hits[scores >= score].mean() for score in scores]),
        np.average(np.abs(accuracy - confidence), weights=sizes[sizes > 0]),
    ]
    assert [curve(scores, hits, clusters).value() for curve in CURVES] == pytest.approx(expected)


def random_arm(rng, samples, levels):
    """Confidences, hits and one of eight clusters: a large one, small ones and an empty one."""
    clusters = rng.choice(8, samples, p=[0.4, 0.1, 0.1, 0, 0.1, 0.1, 0.1, 0.1])
    return rng.integers(0, levels + 1, samples) / levels, rng.random(samples) < 0.6, clusters


@pytest.mark.parametrize("curve", CURVES)
def test_leaving_out_and_swapping_clusters_match_scoring_afresh(curve):
    rng = np.random.default_rng(0)
    for samples, levels in product([0, 1, 2, 5, 30, 90], [1, 5, 10**6]):
        ours, theirs = random_arm(rng, samples, levels), random_arm(rng, samples // 2, levels)
        without = [curve(*(x[ours[2] != cluster] for x in ours)).value() for cluster in range(8)]
        assert curve(*ours).left_out(8) == pytest.approx(without, abs=1e-13, nan_ok=True)

        exchanged = rng.integers(0, 2, (8, 3), np.int8)
        both = [np.concatenate(columns) for columns in zip(ours, theirs, strict=True)]
        stays = (np.arange(len(both[2])) < samples) != exchanged[both[2]].T
        afresh = [
            [curve(*(x[own] for x in both)).value() for own in arm] for arm in (stays, ~stays)
        ]
        found = curve(*ours).permuted(curve(*theirs), Permutations(exchanged))
        np.testing.assert_allclose(np.broadcast_to(found, (2, 3)), afresh, atol=1e-13)


@pytest.mark.parametrize(
    "text",
    [
        "Order: Diptera (99)\nGenus: Musca (70,5%)\nSpecies: M. domestica [0.05]\n"
        "Family: Muscidae\n"
        "Characters: 80% grey, as in the genus Musca and the species M. domestica.",
        "Order: Diptera (99%)\nFamily: Muscidae\nGenus: Musca (70.5 %)\n"
        "Species: Musca domestica (5%)",
        "**Order:** Diptera - 99%; Family: Muscidae; Genus: *Musca* (0.705); "
        "Species: domestica (confidence: 5)",
        '{"order": "Diptera (99%)", "family": "Muscidae", '
        '"genus": {"name": "Musca", "confidence": 0.705}, '
        '"species": "M. domestica (5%)"}',
    ],
)
def test_reading_stated_confidence(text):
    answer = with_stated_confidence(LINEAGE.read(Reply(text)), Reply(text))
    assert [field.confidence for field in answer.fields.values()] == [0.99, None, 0.705, 0.05]


@pytest.mark.slow
def test_a_calibrated_model_that_doubts_novel_species(tmp_path, provider):
    lineages = made_up_lineages(40)
    data = Specimens(tmp_path / "d", lineages[:20], [(*x[:3], "") for x in lineages[20:]], 5)

    def script(asked):
        number = photo_number(asked)
        is_right, sure = number < 100 and number % 5, 80 if number < 100 else 30
        names = [*data.lineages[number][:3], data.lineages[number][3] if is_right else "falsa"]
        return lines([f"{name} ({sure}%)" for name in names])

    provider.script = script
    done = evaluate(data, "--set", "confidence=stated")
    expected = {
        "novelty/auroc": 1,
        "novelty/aupr": 1,
        "novelty/fpr95": 0,
        "confidence/species/ece": 0,
        "confidence/species/aurc": 0.2,
        "confidence/order/ece": (0.2 + 0.7) / 2,
        "abstention/j": 0,
        "threshold/j": 1,
        "threshold/known_accuracy": 0.8,
    }
    assert {name: done.value(name) for name in expected} == pytest.approx(expected)
    assert done.json["curves"]["threshold"] == 0.8
    assert done.json["metrics"]["threshold/j"]["clusters"] == 20
    assert done.json["curves"]["species"] == {
        "coverage": [1],
        "risk": [0.2],
        "confidence": [pytest.approx(0.8)],
        "accuracy": [0.8],
    }
    harness.write_report("report.html")
    assert ">Reliability<" in (tmp_path / "report.html").read_text()


def test_confidence_from_token_probabilities(tmp_path, provider):
    data = Specimens(tmp_path / "d", KNOWN[:1], [], 1)
    tokens = [
        ("Order:", 0.1),
        (" Lepi", 0.5),
        ("doptera", 0.8),
        ("\nGenus: ", 0.1),
        ("Danaus", 0.3),
    ]
    tokens += [("\nSpecies:", 0.1), (" Danaus", 0.9), (" plexippus", 0.5), (".", 0.1)]
    provider.script = lambda asked: Says("".join(token for token, _ in tokens), tokens=tokens)
    result = harness.score(evaluate(data, "--set", "confidence=logprobs").json["run"])
    found = json.loads(result.records().filter(like="_confidence").to_json(orient="values"))
    assert found == [pytest.approx([0.4, None, 0.3, 0.45])]


def test_a_reply_without_its_figure_is_reported(data):
    done = evaluate(data, "--set", "confidence=stated")
    assert "confidence scores: 12 replies without one" in done.err
    assert "novelty/auroc" not in done.json["metrics"]


def test_depth_hierarchy_and_first_errors_worked_by_hand(tmp_path):
    data = Specimens(tmp_path / "d", KNOWN, NOVEL, photos_each=1)
    answers = [KNOWN[0], (*KNOWN[1][:2], "", ""), (*KNOWN[2][:2], "Adalia", "bipunctata"), KNOWN[0]]
    done = score_texts(
        data, map(lines, [*answers, (*NOVEL[0][:3], "inventa"), (NOVEL[1][0], "", "", "")])
    )
    expected = {
        "commitment/over": 1 / 2,
        "commitment/needless_abstention": 2 / 6,
        "hierarchy/known/depth": 14 / 16,
        "hierarchy/known/precision": 8 / 14,
        "hierarchy/known/recall": 8 / 16,
        "hierarchy/novel/precision": 1,
        "hierarchy/novel/recall": 4 / 5,
        "first_error/known/order": 1 / 4,
        "first_error/known/genus": 1 / 4,
        "first_error/known/species": 0,
        "first_error/known/none": 2 / 4,
    }
    assert {name: done.value(name) for name in expected} == pytest.approx(expected)
    records = harness.score(done.json["run"]).records().query("split == 'known'")
    true, said = (
        [
            f"{r}:{n}"
            for r in LINEAGE.fields
            for n in records[f"{r}_{c}"].fillna("").str.split().str[-1]
        ]
        for c in ("label", "answer")
    )
    named = sorted({*true, *(name for name in said if not name.endswith(":nan"))})
    found = metrics.precision_recall_fscore_support(
        true, said, labels=named, average="micro", zero_division=0
    )
    assert found[:2] == pytest.approx((8 / 14, 8 / 16))
