"""Rescore stored runs, intervals included. Usage: python -m perf.rescoring [REPLIES...]"""

import json
import sys
import tempfile
from pathlib import Path

from .measure import print_measured, timed
from .stored import lay_out, prepare, store_run

PHOTOS_PER_SPECIES = 20


def main():
    for replies in map(int, sys.argv[1:] or (10_000, 100_000)):
        with tempfile.TemporaryDirectory() as name:
            data = Path(name, "data")
            lineages = lay_out(data, replies, PHOTOS_PER_SPECIES)
            run = store_run(prepare(data, Path(name, "results")), lineages)
            found = timed(["score", run.name, "--json"], name)
        assert json.loads(found.output)["counts"]["answered"] == replies
        print_measured(f"{replies:,} replies, {1e6 * found.seconds / replies:.0f} µs each", found)


if __name__ == "__main__":
    main()
