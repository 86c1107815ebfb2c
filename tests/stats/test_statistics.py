"""Scores against scikit-learn and brute force, and intervals against simulation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import f1_score

from harness.scoring.abstention import _harmonic_mean
from harness.stats.intervals import t_quantile
from harness.stats.statistics import Combined, Difference, MacroF1, Share
from tests.support.clustered import ROWS, simulate


@given(ROWS)
def test_macro_f1_matches_scikit_learn(rows):
    truth, predicted, clusters = rows
    expected = f1_score(truth, predicted, labels=np.unique(truth), average="macro")
    assert MacroF1(truth, predicted, clusters).value() == pytest.approx(expected)
    named = np.abs(predicted)
    assert MacroF1(truth, named, clusters, count_predicted=True).value() == pytest.approx(
        f1_score(truth, named, average="macro")
    )


@given(ROWS, st.booleans())
def test_leaving_a_cluster_out_matches_scoring_without_it(rows, count_predicted):
    for score in (
        lambda t, p, c: MacroF1(t, p, c, count_predicted=count_predicted),
        lambda t, p, c: Share(t == p, c),
    ):
        expected = [score(*rows[:, rows[2] != cluster]).value() for cluster in range(4)]
        assert score(*rows).left_out(4) == pytest.approx(expected, nan_ok=True)


@given(ROWS)
def test_an_interval_holds_its_score_and_stays_in_range(rows):
    estimate = MacroF1(*rows).estimate()
    if estimate.clusters == 1:
        assert estimate.low is estimate.high is None
    else:
        assert 0 <= estimate.low <= estimate.value <= estimate.high <= 1
        assert estimate.low < estimate.high


def test_the_t_quantile_matches_scipy():
    for freedom in [*range(1, 100), 1000, 10**6]:
        assert t_quantile(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), abs=1e-7)


def test_the_interval_of_a_worked_example():
    # Ten clusters, four right: V = 0.4 * 0.6 / 9, so n = 9; t with 9 degrees of freedom is 2.262.
    estimate = Share([1] * 4 + [0] * 6, np.arange(10)).estimate()
    assert (estimate.low, estimate.high) == pytest.approx((0.1390, 0.7335), abs=1e-4)
    perfect = Share([1] * 100, np.arange(100) % 10).estimate()
    assert (perfect.low, perfect.high) == pytest.approx((10 / (10 + 2.2622**2), 1), abs=1e-4)


def f1_with(classes):
    def score(rng, skill):
        right, cluster = simulate(rng, skill)
        of_species = np.arange(100) if classes == 100 else rng.integers(0, classes, 100)
        truth, guess = of_species[cluster], rng.integers(-1, classes, 100)[cluster]
        return MacroF1(truth, np.where(right, truth, guess), cluster)

    return score


def rate(rng, skill, first_cluster=0):
    return Share(*simulate(rng, skill, first_cluster=first_cluster))


SCORES = {
    "species f1": f1_with(100),
    "family f1": f1_with(25),
    "order f1": f1_with(5),
    "accuracy or abstention rate": rate,
    "j": lambda rng, skill: Difference(rate(rng, skill + 1), rate(rng, skill, 100)),
    "h": lambda rng, skill: Combined(_harmonic_mean, rate(rng, skill), rate(rng, skill + 1, 100)),
}


@pytest.mark.slow
@pytest.mark.parametrize("skill", [-5, 0, 4])
@pytest.mark.parametrize("score", SCORES.values(), ids=SCORES)
def test_95_percent_intervals_cover_the_expected_score(score, skill):
    rng = np.random.default_rng(2026)
    estimates = [score(rng, skill).estimate() for _ in range(600)]
    expected = np.mean([estimate.value for estimate in estimates])
    coverage = np.mean([estimate.low <= expected <= estimate.high for estimate in estimates])
    assert coverage >= 0.93
    if skill == 0:  # Away from 0 and 1, coverage must not come from being needlessly wide.
        assert coverage <= 0.99
