"""How often a threshold holds on new data, beside the best-looking cut."""

import numpy as np

from harness.stats.thresholds import choose_threshold, thresholds_with_fallback
from tests.support.surveys import (
    RANKS,
    SHEETS,
    SURVEYS,
    many_more,
    precisions_of_sheet,
    survey,
    three_ranks,
)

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
    for name, kind in SHEETS.items():
        rng = np.random.default_rng(1)
        new = three_ranks(rng, 200_000)
        surveys = [three_ranks(rng, 1500, **kind) for _ in range(ROUNDS // 2)]
        each = [
            precisions_of_sheet(new, thresholds_with_fallback(ranks, 0.9)[0]) for ranks in surveys
        ]
        for rank in RANKS[::-1]:
            held = [found[rank] >= 0.9 for found in each if rank in found]
            print(f"a sheet, {name}, 0.9, {rank}: {len(held)} given, {sum(held)} held")


if __name__ == "__main__":
    main()
