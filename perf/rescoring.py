"""Rescore stored runs, intervals included. Usage: python -m perf.rescoring [REPLIES...]"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from .measure import both_releases, print_both
from .stored import lay_out, prepare, store_run

PHOTOS_PER_SPECIES = 20


def main():
    for replies in map(int, sys.argv[1:] or (10_000, 100_000)):
        with tempfile.TemporaryDirectory() as name:
            data, folders = Path(name, "data"), [Path(name, "old"), Path(name, "new")]
            lineages = lay_out(data, replies, PHOTOS_PER_SPECIES)
            run = store_run(prepare(data, folders[0] / "results"), lineages)
            shutil.copytree(*folders)
            old, new = both_releases(["score", run.name, "--json"], folders)
        assert json.loads(new.output)["counts"]["answered"] == replies
        print_both(f"{replies:,} replies, {1e6 * new.seconds / replies:.0f} µs each", old, new)


if __name__ == "__main__":
    main()
