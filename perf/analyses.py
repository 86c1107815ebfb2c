"""A fully cached ablation, and `compare`. Usage: python -m perf.analyses"""

import json
import shutil
import sys
import tempfile
from itertools import product
from pathlib import Path

from .measure import both_releases, first_release, measure, print_both
from .stored import MODEL, cache_replies, lay_out, prepare, store_run

PHOTOS, PHOTOS_PER_SPECIES = 500, 4
FACTORS = {
    "persona": ["entomologist", "none"],
    "abstention": ["allowed", "encouraged"],
    "format": ["lines", "json"],
    "explain": ["off", "on"],
}
SCORE_ALL = "import harness, sys; [harness.score(run) for run in sys.argv[1:]]"


def ablation(data, lineages, folders):
    for seed, levels in enumerate(product(*FACTORS.values())):
        cell = prepare(data, "unused", factors=dict(zip(FACTORS, levels, strict=True)))
        cache_replies(cell, lineages, seed, data.parent / "cache")
    command = ["ablate", "--backend", MODEL, "--task", "terraincognita", "--data", data, "--json"]
    command += ["--cache", data.parent / "cache", "--results", "cells", "--max-cost", 0]
    command += [f"--vary={name}={','.join(levels)}" for name, levels in FACTORS.items()]
    old, new = both_releases(
        command, folders, before=lambda folder: shutil.rmtree(folder / "cells", ignore_errors=True)
    )
    assert all(json.loads(run.output)["samples"] == PHOTOS for run in (old, new))
    print_both(f"Ablation, 16 cells of {PHOTOS}", old, new)


def comparisons(data, lineages, folders):
    results = folders[0] / "results"
    runs = [
        store_run(prepare(data, results, period=f"p{seed}"), lineages, seed).name
        for seed in range(50)
    ]
    shutil.copytree(results, folders[1] / "results")
    for folder, environment in zip(folders, (first_release()[0], {}), strict=True):
        measure([sys.executable, "-P", "-c", SCORE_ALL, *runs], folder, environment)
    for count, rounds in ((5, 3), (25, 1), (50, 1)):
        old, new = both_releases(["compare", *runs[:count], "--json"], folders, rounds)
        print_both(f"compare, {count} runs of {PHOTOS}", old, new)


def main():
    with tempfile.TemporaryDirectory() as name:
        data, folders = Path(name, "data"), [Path(name, "old"), Path(name, "new")]
        lineages = lay_out(data, PHOTOS, PHOTOS_PER_SPECIES)
        for folder in folders:
            folder.mkdir()
        ablation(data, lineages, folders)
        comparisons(data, lineages, folders)


if __name__ == "__main__":
    main()
