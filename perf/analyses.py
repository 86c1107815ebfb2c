"""`compare` of many runs. Usage: python -m perf.analyses"""

import sys
import tempfile
from pathlib import Path

from .measure import measure, print_measured, timed
from .stored import lay_out, prepare, store_run

PHOTOS, PHOTOS_PER_SPECIES = 500, 4
SCORE_ALL = "import harness, sys; [harness.score(run) for run in sys.argv[1:]]"


def main():
    with tempfile.TemporaryDirectory() as folder:
        data, results = Path(folder, "data"), Path(folder, "results")
        lineages = lay_out(data, PHOTOS, PHOTOS_PER_SPECIES)
        runs = [
            store_run(prepare(data, results, period=f"p{seed}"), lineages, seed).name
            for seed in range(50)
        ]
        measure([sys.executable, "-P", "-c", SCORE_ALL, *runs], folder)
        for count, rounds in ((5, 3), (25, 1), (50, 1)):
            found = timed(["compare", *runs[:count], "--json"], folder, rounds)
            print_measured(f"compare, {count} runs of {PHOTOS}", found)


if __name__ == "__main__":
    main()
