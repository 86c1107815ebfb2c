"""Time whole processes."""

import io
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import NamedTuple

HARNESS = Path(sys.executable).with_name("harness")

FIRST_RELEASE = "0ece9d7"


class Measured(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str


def measure(command, folder, environment=None):
    environment = os.environ | {"HARNESS_NAMES_URL": "off"} | (environment or {})
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    # Linux counts a parent's memory in its child's peak, so a bare interpreter does the starting.
    starter = [sys.executable, "-S", Path(__file__).with_name("peak_memory.py")]
    with tempfile.NamedTemporaryFile("r") as peak:
        done = subprocess.run(
            [*starter, peak.name, *map(str, command)],
            cwd=folder,
            env=environment,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            sys.exit(f"{command} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        seconds, cpu_seconds, kilobytes = map(float, peak.read().split())
    return Measured(seconds, cpu_seconds, kilobytes / 1000, done.stdout)


def first_release():
    """The environment in which `python -P` imports the first release instead, and its folder."""
    root = Path(__file__).parents[1]
    if not (folder := root / ".tools" / FIRST_RELEASE).exists():
        archive = subprocess.check_output(["git", "archive", FIRST_RELEASE], cwd=root)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
    return {"PYTHONPATH": str(folder)}, folder


def both_releases(arguments, folders, rounds=3, before=lambda folder: None):
    """Medians of one command, by the first release and by this one in turn, each in its folder."""
    command, environments = [sys.executable, "-P", "-m", "harness"], (first_release()[0], {})

    def once(folder, environment):
        before(folder)
        return measure([*command, *arguments], folder, environment)

    times = [list(map(once, folders, environments)) for _ in range(rounds)]
    return [median(runs) for runs in zip(*times, strict=True)]


def print_both(title, old, new):
    print(
        f"{title}: {new.seconds:.2f} s, {new.cpu_seconds:.2f} CPU s, {new.megabytes:.0f} MB | "
        f"{FIRST_RELEASE} {old.seconds:.2f} s, {old.cpu_seconds:.2f} CPU s, {old.megabytes:.0f} MB "
        f"| {old.seconds / new.seconds:.1f} times faster, {old.cpu_seconds / new.cpu_seconds:.1f} "
        "by CPU",
        flush=True,
    )


def median(runs):
    """The median time, with the highest memory."""
    seconds = statistics.median(run.seconds for run in runs)
    cpu_seconds = statistics.median(run.cpu_seconds for run in runs)
    return Measured(seconds, cpu_seconds, max(run.megabytes for run in runs), runs[-1].output)
