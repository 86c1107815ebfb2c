"""How often a threshold holds on new data, beside the best-looking cut."""

import numpy as np

from harness.stats.thresholds import choose_threshold, with_fallback
from tests.support.surveys import SURVEYS, many_more, precision_of_sheet, survey, three_ranks

TARGETS, ROUNDS = (0.9, 0.95), 1000


def best_looking(calls, target):
    order = np.argsort(-calls.confidence)
    so_far = np.cumsum(calls.right[order]) / np.arange(1, len(order) + 1)
    is_a_cut = np.diff(calls.confidence[order], append=-1) < 0
    return min(calls.confidence[order][is_a_cut & (so_far >= target)], default=None)


def main():
    for name, kind in SURVEYS.items():
        rng = np.random.default_rng(1)
        new = many_more(rng, kind, 200_000)
        surveys = [survey(rng, **kind) for _ in range(ROUNDS)]
        for target in TARGETS:
            for choose in (choose_threshold, best_looking):
                cuts = [cut for calls in surveys if (cut := choose(calls, target)) is not None]
                held = sum(new.right[new.confidence >= cut].mean() >= target for cut in cuts)
                print(f"{name}, {target}, {choose.__name__}: {len(cuts)} given, {held} held")
    rng = np.random.default_rng(1)
    new, surveys = three_ranks(rng, 200_000), [three_ranks(rng, 800) for _ in range(ROUNDS)]
    for target in TARGETS:
        own = ([(calls, choose_threshold(calls, target)) for calls in ranks] for ranks in surveys)
        each = [cuts for ranks in own if any(cuts := with_fallback(ranks, target)[0])]
        held = sum(precision_of_sheet(new, cuts) >= target for cuts in each)
        print(f"a sheet with fallback, {target}: {len(each)} given, {held} held")


if __name__ == "__main__":
    main()
