"""Time whole processes."""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

HARNESS = Path(sys.executable).with_name("harness")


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


def timed(arguments, folder, rounds=3, before=lambda: None):
    """The median of several rounds of one harness command."""
    runs = []
    for _ in range(rounds):
        before()
        runs.append(measure([HARNESS, *arguments], folder))
    return median(runs)


def print_measured(title, run):
    print(
        f"{title}: {run.seconds:.2f} s, {run.cpu_seconds:.2f} CPU s, {run.megabytes:.0f} MB",
        flush=True,
    )


def median(runs):
    """The median time, with the highest memory."""
    seconds = statistics.median(run.seconds for run in runs)
    cpu_seconds = statistics.median(run.cpu_seconds for run in runs)
    return Measured(seconds, cpu_seconds, max(run.megabytes for run in runs), runs[-1].output)
