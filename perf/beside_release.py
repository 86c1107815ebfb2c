"""The CPU time of compare, errors, bundle and a cached ablation, beside an older release's.

Usage: python -m perf.beside_release OLDER_HARNESS_COMMAND [RACE ...]

Each release makes its own runs from one cache of replies. The two take turns at each command, and
must print the same numbers.
"""

import json
import math
import random
import shutil
import sys
import tempfile
from itertools import product
from pathlib import Path

from harness.storage.folder import run_folders
from harness.storage.tables import write_own_columns

from .measure import HARNESS, measure, median
from .stored import MODEL, cache_replies, lay_out, prepare

FACTORS = {
    "persona": ["entomologist", "none"],
    "abstention": ["allowed", "encouraged"],
    "format": ["lines", "json"],
}


class Race:
    """A data set and a cache, with a working folder for each of two releases."""

    def __init__(self, folder, older, photos, each):
        self.data, self.cache = folder / "data", folder / "cache"
        self.lineages = lay_out(self.data, photos, each)
        self.folders = {older: folder / "older", HARNESS: folder / "this"}
        for own in self.folders.values():
            own.mkdir()
        self.from_cache = ["--backend", MODEL, "--task", "terraincognita", "--data", self.data]
        self.from_cache += ["--cache", self.cache, "--max-cost", 0, "--json"]

    def fill_cache(self, seed, **settings):
        cache_replies(prepare(self.data, "unused", **settings), self.lineages, seed, self.cache)

    def add_run(self, seed, confidence="stated"):
        """Have each release make a run of the same replies. Returns the run's name."""
        name = f"run{seed}"
        self.fill_cache(seed, factors={"confidence": confidence}, period=name)
        options = ["--set", f"confidence={confidence}", "--period", name, "--name", name]
        for command, folder in self.folders.items():
            measure([command, "eval", *self.from_cache, *options], folder)
        return name

    def add_columns(self, levels):
        """Give each run's samples a `site`, which follows their clusters, and a `camera`."""
        for folder in self.folders.values():
            for run in run_folders(folder / "results"):
                rng, sites, columns = random.Random(0), {}, {}
                for sample in run.read_samples():
                    site = sites.setdefault(sample.cluster, rng.randrange(levels))
                    columns[sample.id] = {"site": f"s{site}", "camera": f"c{rng.randrange(levels)}"}
                write_own_columns(run.path / "columns.parquet", columns)

    def cpu_seconds(self, arguments, rounds=1, before=lambda folder: None):
        """The older release's median time for a command, and then this one's."""
        measured = {command: [] for command in self.folders}
        for _, (command, folder) in product(range(rounds), self.folders.items()):
            before(folder)
            measured[command].append(measure([command, *arguments], folder))
        older, this = map(median, measured.values())
        if "--json" in arguments:
            check_same_numbers(json.loads(older.output), json.loads(this.output))
        return older.cpu_seconds, this.cpu_seconds


def check_same_numbers(older, this, path=""):
    """Stop unless each number of the older release's document is in this release's too."""
    if isinstance(older, dict):
        for key in older.keys() & this.keys():
            check_same_numbers(older[key], this[key], f"{path} {key}")
    elif isinstance(older, list) and "warnings" not in path:
        for index, pair in enumerate(zip(older, this, strict=True)):
            check_same_numbers(*pair, f"{path} {index}")
    elif isinstance(older, int | float) and not math.isclose(older, this, abs_tol=1e-9):
        sys.exit(f"The releases differ at{path}: {older} and {this}.")


def print_ratio(title, older, this):
    print(f"{title}: {older:.2f} to {this:.2f} CPU s, {older / this:.1f} times faster", flush=True)


def compare(new_race):
    for each in (1, 4, 20):
        race = new_race(2_000, each)
        seconds = race.cpu_seconds(["compare", race.add_run(0), race.add_run(1), "--json"])
        print_ratio(f"compare, two runs of 2,000 in clusters of {each}", *seconds)


def errors(new_race):
    for photos, levels in ((2_000, 20), (5_000, 100)):
        small, large = (_errors_by(new_race, photos * n, levels * n) for n in (1, 10))
        for column in small:
            older, this = (b / a for a, b in zip(small[column], large[column], strict=True))
            title = f"errors --by {column}, ten times {photos:,} rows and {levels} levels"
            print(f"{title}: {older:.1f} times as long before, {this:.1f} now", flush=True)


def _errors_by(new_race, photos, levels):
    """The times for levels that keep each cluster together, and for levels that split them."""
    race = new_race(photos, 4)
    run, seconds = race.add_run(0, confidence="off"), {}
    race.add_columns(levels)
    for column in ("site", "camera"):
        seconds[column] = race.cpu_seconds(["errors", run, "--by", column, "--json"])
        print_ratio(f"errors --by {column}, {photos:,} rows, {levels:,} levels", *seconds[column])
    return seconds


def bundle(new_race):
    race = new_race(20_000, 4)
    seconds = race.cpu_seconds(["bundle", race.add_run(0), "--out", "bundle.zip"])
    for folder in race.folders.values():
        measure([HARNESS, "verify", "bundle.zip"], folder)
    print_ratio("bundle, a run of 20,000", *seconds)


def ablate(new_race):
    race = new_race(500, 4)
    for seed, levels in enumerate(product(*FACTORS.values())):
        race.fill_cache(seed, factors=dict(zip(FACTORS, levels, strict=True)))
    varied = [f"--vary={name}={','.join(levels)}" for name, levels in FACTORS.items()]
    seconds = race.cpu_seconds(
        ["ablate", *race.from_cache, *varied],
        rounds=7,
        before=lambda folder: shutil.rmtree(folder / "results", ignore_errors=True),
    )
    print_ratio("ablate, 8 cached cells of 500", *seconds)


def main(older, *chosen):
    with tempfile.TemporaryDirectory() as scratch:

        def new_race(photos, each):
            return Race(Path(tempfile.mkdtemp(dir=scratch)), Path(older).absolute(), photos, each)

        for race in (compare, errors, bundle, ablate):
            if race.__name__ in chosen or not chosen:
                race(new_race)


if __name__ == "__main__":
    main(*sys.argv[1:])
