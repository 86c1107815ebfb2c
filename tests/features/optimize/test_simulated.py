"""The race's schedule, and the honesty of its verdict in simulation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.features.optimize.race import race, rounds_of, samples_asked
from harness.features.optimize.split import halves_of
from tests.support.simulated import simulated_samples
from tests.support.simulated_search import EQUAL, SPREAD, answers_of, f1, f1_of_each, simulate


@pytest.mark.slow
@pytest.mark.parametrize("accuracies", [EQUAL, SPREAD], ids=["equal", "spread"])
def test_the_held_out_intervals_cover_and_equal_prompts_seldom_show_a_gain(accuracies):
    rates = simulate(accuracies, 2000)
    assert 0.93 <= rates.score_covered <= 0.97
    assert 0.93 <= rates.gain_covered <= 0.97
    assert rates.gain_claimed <= 0.05 if accuracies is EQUAL else rates.gain_claimed > 0.5


def test_the_quick_f1_of_the_simulation_equals_macro_f1():
    answers, species = answers_of(np.random.default_rng(0), SPREAD), [3, 8, 21, 40, 59]
    expected = [f1(one, species).value() for one in answers]
    assert f1_of_each(answers, species) == pytest.approx(expected)


@given(st.integers(6, 200), st.integers(1, 6))
def test_sixteen_cells_and_the_verdict_take_at_most_a_quarter_of_the_grid(half, photos):
    rounds = rounds_of(16, dict.fromkeys(range(half), photos))
    assert [one.cells for one in rounds] == [16, 8, 4, 2]
    assert samples_asked(rounds) + 2 * half * photos <= 16 * 2 * half * photos / 4


@given(
    st.lists(st.integers(0, 5), min_size=2, max_size=40), st.lists(st.integers(1, 9), min_size=1)
)
def test_without_noise_the_earliest_of_the_best_cells_wins(merits, sizes):
    cells, clusters = range(len(merits)), dict(enumerate(sizes))
    *_, last = race(cells, clusters, lambda running, _: [merits[cell] for cell in running])
    assert last[0] == merits.index(max(merits))
    assert len(last) == 2


@given(st.integers(0, 59), st.integers(0, 9))
def test_a_species_fewer_moves_at_most_one_other_across_the_halves(gone, seed):
    samples = simulated_samples(60, 1)
    before, after = halves_of(samples, seed), halves_of(samples[:gone] + samples[gone + 1 :], seed)
    assert len(before.held_out) == len(before.choosing) == 30
    assert len(after.held_out - before.held_out) <= 1
