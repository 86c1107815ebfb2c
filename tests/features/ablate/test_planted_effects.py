"""The analyses recover what a simulation plants, and nothing else."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from harness.features.ablate.factorial import Factorial
from harness.stats.contrasts import Contrast, Effect, holm
from harness.stats.permutations import Permutations, seeded_permutations
from harness.stats.statistics import Kappa, MacroF1, Share
from tests.support.simulated import simulated_arm, simulated_samples, was_right

FACTORS = {"a": ["0", "1"], "b": ["0", "1"]}
SAMPLES = simulated_samples(60)


def accuracy(sheet):
    return {"accuracy": sheet.share(was_right)}


def factorial(rng, a=0.0, b=0.0, both=0.0):
    cells = itertools.product((0, 1), repeat=2)
    arms = [simulated_arm(rng, SAMPLES, 0.35 + a * x + b * y + both * x * y) for x, y in cells]
    return Factorial(FACTORS, arms, [accuracy])


def effects(rng, **planted):
    return {
        name: e["accuracy"] for name, e in factorial(rng, **planted).effects(["accuracy"]).items()
    }


@pytest.mark.slow
def test_a_planted_effect_and_interaction_are_found_where_they_are():
    rng = np.random.default_rng(1)
    runs = [effects(rng, a=0.1, both=0.3) for _ in range(40)]
    for name, truth in {"a=1": 0.25, "b=1": 0.15, "a=1 x b=1": 0.3}.items():
        assert np.mean([run[name].value for run in runs]) == pytest.approx(truth, abs=0.03)
        assert np.mean([run[name].low < truth < run[name].high for run in runs]) >= 0.85
    assert all(run["a=1"].p < 0.05 for run in runs)


@pytest.mark.slow
def test_under_the_null_one_ablation_in_twenty_reports_anything():
    rng = np.random.default_rng(2)
    alarms = [min(e.p for e in effects(rng).values()) < 0.05 for _ in range(300)]
    assert 0.02 <= np.mean(alarms) <= 0.08


@pytest.mark.slow
def test_under_the_null_one_comparison_of_f1_in_twenty_is_significant():
    rng, truth = np.random.default_rng(3), np.repeat(np.arange(30), 4)

    def arm():
        right = rng.random(120) < np.repeat(rng.uniform(0.1, 0.9, 30), 4)
        return MacroF1(truth, np.where(right, truth, rng.integers(-1, 30, 120)), truth)

    p_values = [Contrast([(1, arm(), arm())]).effect(test=True).p for _ in range(300)]
    assert 0.02 <= np.mean(np.less(p_values, 0.05)) <= 0.08


@pytest.mark.slow
def test_the_detectable_effect_is_found_four_times_in_five():
    rng = np.random.default_rng(4)
    detectable = np.mean([effects(rng)["a=1"].detectable for _ in range(10)])
    found = [
        factorial(rng, a=detectable).effects([])["a=1"]["accuracy"].low > 0 for _ in range(200)
    ]
    assert 0.7 <= np.mean(found) <= 0.9


@pytest.mark.slow
def test_the_best_prompt_is_reported_without_the_winners_curse():
    rng = np.random.default_rng(5)
    picks = [(grid := factorial(rng)).best(grid.cells, "accuracy", seed=0) for _ in range(80)]
    assert np.mean([pick["picked_on"] for pick in picks]) > 0.39
    assert np.mean([pick["held_out"].value for pick in picks]) == pytest.approx(0.35, abs=0.02)
    grid = factorial(rng, a=0.3, b=-0.25)
    assert grid.best(grid.cells, "accuracy", seed=0)["levels"] == {"a": "1", "b": "0"}


def test_the_p_value_matches_an_exact_permutation_test():
    first, second = np.random.default_rng(6).random((2, 12))
    exact = stats.permutation_test(
        (first, second), lambda a, b: np.mean(a - b), permutation_type="samples"
    )
    found = Contrast([(1, Share(first, np.arange(12)), Share(second, np.arange(12)))]).effect(
        test=True
    )
    assert found.p == pytest.approx(exact.pvalue, abs=0.015)


ROW = st.tuples(st.integers(0, 3), st.integers(0, 5), st.integers(0, 5), st.integers(0, 2))


@given(st.lists(ROW, min_size=1, max_size=15), st.lists(st.booleans(), min_size=3, max_size=3))
def test_swapping_clusters_matches_scoring_the_swapped_answers(rows, swap):
    truth, ours, theirs, clusters = np.array(rows).T
    swapped = np.array(swap)[clusters]
    mixed = [np.where(swapped, theirs, ours), np.where(swapped, ours, theirs)]
    for score in (
        lambda said: MacroF1(truth, said - 1, clusters),
        lambda said: MacroF1(truth, said, clusters, count_predicted=True),
        lambda said: Kappa(truth, said, clusters),
        lambda said: Share(truth == said, clusters),
    ):
        found = np.ravel(score(ours).permuted(score(theirs), Permutations(np.int8([swap]).T)))
        assert found == pytest.approx([score(said).value() for said in mixed])


@pytest.mark.parametrize("classes", [2, 30, 400])
def test_swapping_is_right_whether_a_class_is_in_one_cluster_or_many(classes):
    rng = np.random.default_rng(classes)
    truth, clusters = rng.integers(0, classes, 120), rng.integers(0, 40, 120)
    guesses = rng.integers(-1, classes + 2, (2, 120))
    ours, theirs = np.where(rng.random((2, 120)) < 0.5, truth, guesses)
    exchanged = rng.integers(0, 2, (40, 4), np.int8)
    swapped = exchanged[clusters].T
    mixed = np.where(swapped, theirs, ours), np.where(swapped, ours, theirs)
    for score in (
        lambda said: MacroF1(truth, said, clusters),
        lambda said: MacroF1(truth, said, clusters, count_predicted=True),
        lambda said: Kappa(truth, said, clusters),
        lambda said: Share(truth == said, clusters),
    ):
        found = score(ours).permuted(score(theirs), Permutations(exchanged))
        afresh = [[score(said).value() for said in arm] for arm in mixed]
        np.testing.assert_allclose(found, afresh, atol=1e-13)


def test_the_permutations_are_those_that_published_p_values_rest_on():
    rng = np.random.default_rng(0)
    drawn = np.concatenate([rng.integers(0, 2, (1111, 21), np.int8) for _ in range(9)])
    assert (seeded_permutations(21).moved(np.eye(21), np.arange(21)) == drawn.T).all()


def test_holm():
    corrected = holm([Effect(0, p=p) for p in (0.04, None, 0.01, 0.03, 0.9)])
    assert [effect.p for effect in corrected] == pytest.approx([0.09, None, 0.04, 0.09, 0.9])
