"""Run `harness` as a user would, in this process or in its own."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property, partial

from click.testing import CliRunner

from harness.cli import main

from .forked import Forked, set_limit
from .waiting import PATIENCE
from .waiting import wait_until as wait_until


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @cached_property
    def json(self):
        return json.loads(self.out)

    @property
    def counts(self):
        return {name: count for name, count in self.json["counts"].items() if count}

    def value(self, metric):
        return self.json["metrics"][metric]["value"]

    def assert_refused(self, *words):
        assert self.code == 2
        assert self.out == ""
        assert "Traceback" not in self.err
        for word in words:
            assert word in self.err


def run(*arguments):
    result = CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False)
    return Finished(result.exit_code, result.stdout, result.stderr)


def start(*arguments, under=(), **options):
    """Start the command in a new interpreter, with any options of `subprocess.Popen`."""
    command = [*under, sys.executable, "-m", "harness", *map(str, arguments)]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # A shell makes its background jobs ignore these, and children would inherit that.
    ignored = [
        s
        for s in signal.Signals
        if s.name in ("SIGINT", "SIGHUP") and signal.getsignal(s) == signal.SIG_IGN
    ]
    for number in ignored:
        signal.signal(number, lambda *details: None)
    return subprocess.Popen(command, text=True, **pipes | options)


def fork(*arguments, **options):
    """Start the command more cheaply, for a test that is not about its imports or its exit.

    Each worker that forks first imports the libraries, so such tests are in the group "waiting".
    """
    if sys.platform != "linux":
        return start(*arguments, **options)
    return Forked(list(map(str, arguments)), **options)


def limited(name, most):
    """A `preexec_fn` that holds the command to a resource limit, such as NOFILE."""
    return partial(set_limit, name, most)


def finish(process, timeout=PATIENCE):
    try:
        out, err = process.communicate(timeout=timeout)
    finally:
        process.kill()
    return Finished(process.returncode, out, err)


def read_until(process, words):
    """What a process writes to stderr up to these words. It leaves the rest for `finish`."""
    read = b""
    while words.encode() not in read:
        byte = os.read(process.stderr.fileno(), 1)
        assert byte, f"it ended with {read!r}"
        read += byte
    return read.decode()


def eval_arguments(data, *flags, backend="gpt-4o"):
    return ["eval", "--backend", backend, "--task", data.task, "--data", data.root, *flags]


def evaluate(data, *flags, backend="gpt-4o"):
    return run(*eval_arguments(data, "--json", *flags, backend=backend))
