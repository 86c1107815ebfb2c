"""A fully cached ablation, and `compare`. Usage: python -m perf.analyses"""

import json
import shutil
import sys
import tempfile
from itertools import product
from pathlib import Path

from .measure import measure, print_measured, timed
from .stored import MODEL, cache_replies, lay_out, prepare, store_run

PHOTOS, PHOTOS_PER_SPECIES = 500, 4
FACTORS = {
    "persona": ["entomologist", "none"],
    "abstention": ["allowed", "encouraged"],
    "format": ["lines", "json"],
    "explain": ["off", "on"],
}
SCORE_ALL = "import harness, sys; [harness.score(run) for run in sys.argv[1:]]"


def ablation(data, lineages, folder):
    for seed, levels in enumerate(product(*FACTORS.values())):
        cell = prepare(data, "unused", factors=dict(zip(FACTORS, levels, strict=True)))
        cache_replies(cell, lineages, seed, data.parent / "cache")
    command = ["ablate", "--backend", MODEL, "--task", "terraincognita", "--data", data, "--json"]
    command += ["--cache", data.parent / "cache", "--results", "cells", "--max-cost", 0]
    command += [f"--vary={name}={','.join(levels)}" for name, levels in FACTORS.items()]
    found = timed(
        command, folder, before=lambda: shutil.rmtree(folder / "cells", ignore_errors=True)
    )
    assert json.loads(found.output)["samples"] == PHOTOS
    print_measured(f"Ablation, 16 cells of {PHOTOS}", found)


def comparisons(data, lineages, folder):
    results = folder / "results"
    runs = [
        store_run(prepare(data, results, period=f"p{seed}"), lineages, seed).name
        for seed in range(50)
    ]
    measure([sys.executable, "-P", "-c", SCORE_ALL, *runs], folder)
    for count, rounds in ((5, 3), (25, 1), (50, 1)):
        found = timed(["compare", *runs[:count], "--json"], folder, rounds)
        print_measured(f"compare, {count} runs of {PHOTOS}", found)


def main():
    with tempfile.TemporaryDirectory() as name:
        data = Path(name, "data")
        lineages = lay_out(data, PHOTOS, PHOTOS_PER_SPECIES)
        ablation(data, lineages, Path(name))
        comparisons(data, lineages, Path(name))


if __name__ == "__main__":
    main()
