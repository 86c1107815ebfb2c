"""BioInteract with a model that answers at once, so that only the driver is timed.

Usage: python -m perf.scale [REQUESTS...]
"""

import json
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

from tests.support.published import BioInteract
from tests.support.specimens import made_up_lineages

from .measure import measure, print_measured

QUESTIONS, PHOTOS_PER_TRIPLET = 7, 17  # As in the real data: 256,758 rows, some 15,000 triplets.
HARNESS = [sys.executable, Path(__file__).with_name("instant.py")]


def lay_out(folder, requests):
    count = round(requests / QUESTIONS / PHOTOS_PER_TRIPLET)
    names = [lineage[-1] for lineage in made_up_lineages(count + 1)]
    triplets = [(source, "visitsFlowersOf", target) for source, target in pairwise(names)]
    return BioInteract(folder / "data", triplets, PHOTOS_PER_TRIPLET)


def main():
    for requests in map(int, sys.argv[1:] or (18_000, 180_000)):
        with tempfile.TemporaryDirectory() as name:
            data = lay_out(Path(name), requests)
            flags = ["eval", "--backend", "instant:model", "--json"]
            flags += ["--task", data.task, "--data", data.root]
            first, again = (measure([*HARNESS, *flags], name) for _ in range(2))
            asked, resumed = (json.loads(run.output) for run in (first, again))
            count = len(data.rows) * QUESTIONS
            with Path(name, asked["run"], "journal.jsonl").open("rb") as journal:
                assert sum(1 for _ in journal) == count
        assert (asked["counts"]["cached"], resumed["counts"]["cached"]) == (0, count)
        assert asked["metrics"] == resumed["metrics"]
        print_measured(f"{count:,} requests, {count / first.seconds:,.0f} a second", first)
        print(f"  resuming: {again.seconds:.1f} s, {again.megabytes:,.0f} MB", flush=True)


if __name__ == "__main__":
    main()
