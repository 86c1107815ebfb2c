"""A threshold holds on new data, which the best-looking cut does not."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.stats.thresholds import (
    Calls,
    choose_threshold,
    fewest_needed,
    precision_of,
    with_fallback,
)
from tests.support.surveys import SURVEYS, many_more, precision_of_sheet, survey, three_ranks


@pytest.mark.slow
@pytest.mark.parametrize("name", SURVEYS)
def test_the_target_holds_on_new_data_nine_times_in_ten(name):
    rng, held, target = np.random.default_rng(0), [], 0.9
    new = many_more(rng, SURVEYS[name], 100_000)
    for _ in range(40):
        if (threshold := choose_threshold(survey(rng, **SURVEYS[name]), target)) is not None:
            held.append(new.right[new.confidence >= threshold].mean() >= target)
    assert len(held) >= 20
    assert np.mean(held) >= 0.9


@pytest.mark.slow
def test_so_it_does_for_a_whole_sheet_where_each_ranks_own_threshold_would_not():
    rng, held, held_by_own = np.random.default_rng(0), [], []
    new = three_ranks(rng, 100_000)
    for _ in range(12):
        ranks = three_ranks(rng, 1500)
        own = [choose_threshold(calls, 0.9) for calls in ranks]
        cuts, _ = with_fallback(list(zip(ranks, own, strict=True)), 0.9)
        held.append(precision_of_sheet(new, cuts) >= 0.9)
        held_by_own.append(precision_of_sheet(new, own) >= 0.9)
    assert np.mean(held_by_own) < 0.5 < 0.9 <= np.mean(held)


@pytest.mark.parametrize("target", [0.5, 0.9, 0.95])
def test_the_fewest_that_can_show_a_precision(target):
    def all_right(count):
        return Calls(np.ones(count), np.ones(count), np.arange(count), np.arange(count))

    assert choose_threshold(all_right(fewest_needed(target)), target) == 1
    assert choose_threshold(all_right(fewest_needed(target) - 1), target) is None


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans()), max_size=40), st.integers(2, 4))
def test_more_frames_of_the_same_bursts_change_nothing(answers, frames):
    confidence, right = np.array(answers, float).reshape(-1, 2).T
    once = Calls(confidence, right, np.arange(len(right)), np.arange(len(right)))
    threshold = choose_threshold(once, 0.4)
    assert choose_threshold(Calls(*(np.repeat(one, frames) for one in once)), 0.4) == threshold
    assert threshold is None or precision_of(once.accepted_at(threshold)).low >= 0.4
