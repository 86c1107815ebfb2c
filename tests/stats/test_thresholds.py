"""A threshold holds on new data, which the best-looking cut does not."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.stats.thresholds import (
    RatedAnswers,
    choose_threshold,
    effective_size,
    fewest_needed,
    precision_of,
    reweighted,
    thresholds_with_fallback,
)
from tests.support.surveys import (
    SHEETS,
    SURVEYS,
    many_more,
    precisions_of_sheet,
    survey,
    three_ranks,
)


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
@pytest.mark.parametrize("name", SHEETS)
def test_so_it_does_for_the_rows_that_a_sheet_accepts_at_each_rank(name):
    rng, held, held_by_own = np.random.default_rng(0), [], []
    new = three_ranks(rng, 100_000)
    for _ in range(20):
        ranks = three_ranks(rng, 1500, **SHEETS[name])
        cuts, own = (
            thresholds_with_fallback(ranks, 0.9)[0],
            [choose_threshold(reweighted(c), 0.9) for c in ranks],
        )
        held += [share >= 0.9 for share in precisions_of_sheet(new, cuts).values()]
        held_by_own.append(min(precisions_of_sheet(new, own).values()) >= 0.9)
    assert len(held) > 20
    assert np.mean(held_by_own) < 0.5 < 0.9 <= np.mean(held)


@pytest.mark.parametrize("target", [0.5, 0.9, 0.95])
def test_the_fewest_that_can_show_a_precision(target):
    def all_right(count):
        return RatedAnswers(np.ones(count), np.ones(count), np.arange(count), np.arange(count))

    assert choose_threshold(all_right(fewest_needed(target)), target) == 1
    assert choose_threshold(all_right(fewest_needed(target) - 1), target) is None


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans()), max_size=40), st.integers(2, 4))
def test_more_frames_of_the_same_bursts_change_nothing(answers, frames):
    confidence, right = np.array(answers, float).reshape(-1, 2).T
    once = RatedAnswers(confidence, right, np.arange(len(right)), np.arange(len(right)))
    threshold = choose_threshold(once, 0.4)
    assert (
        choose_threshold(RatedAnswers(*(np.repeat(one, frames) for one in once)), 0.4) == threshold
    )
    assert threshold is None or precision_of(once.accepted_at(threshold)).low >= 0.4


@given(st.lists(st.tuples(st.integers(0, 5), st.sampled_from([0, 1, np.nan])), max_size=60))
def test_unchecked_answers_add_weight_and_no_evidence(answers):
    confidence, right = np.array(answers, float).reshape(-1, 2).T
    calls = RatedAnswers(confidence, right, np.arange(len(right)), np.arange(len(right)))
    checked, found = calls.accepted_at(0), reweighted(calls)
    assert set(found.sampling_units) == set(checked.sampling_units)
    assert effective_size(found.sampling_units) <= len(checked.right) + 1e-9
    assert len(found.right) == sum(confidence >= min(checked.confidence, default=np.inf))
