"""Run `python -m harness` in a process that is forked with the libraries already imported.

Importing them takes most of a short command's time. The command line and the console are
imported afresh, since they must see the new process's stdout and stderr.
"""

import atexit
import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection

LIBRARIES = [
    *("openai", "httpcore2", "genai_prices.data", "tenacity", "aiolimiter"),
    *("numpy", "scipy.special", "pyarrow.parquet", "nanoarrow", "PIL.ImageDraw", "msgspec"),
    *("click", "rich.progress", "jinja2", "diskcache", "filelock", "psutil"),
    *("harness.pipeline.load", "harness.pipeline.dispatcher", "harness.images.pixels"),
]
"""Imported once, by the process from which every command is forked."""


class Forked:
    """The part of `subprocess.Popen` that the tests use, with no input and both outputs piped."""

    def __init__(self, arguments):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(LIBRARIES)
        readers, writers = zip(os.pipe(), os.pipe(), strict=True)
        self.stdout, self.stderr = map(os.fdopen, readers)
        with Connection(writers[0]) as out, Connection(writers[1]) as err:
            self._process = context.Process(
                target=_run_harness, args=(arguments, dict(os.environ), out, err)
            )
            self._process.start()
        atexit.register(self.kill)  # Otherwise pytest would wait for what a failed test has left.

    @property
    def returncode(self):
        return self._process.exitcode

    def send_signal(self, number):
        if self.returncode is None:
            os.kill(self._process.pid, number)

    def kill(self):
        self._process.kill()

    def communicate(self, timeout):
        with self.stdout, self.stderr, ThreadPoolExecutor() as threads:
            out, err = threads.submit(self.stdout.read), threads.submit(self.stderr.read)
            self._process.join(timeout)
            if self.returncode is None:
                self.kill()
                raise subprocess.TimeoutExpired("harness", timeout)
            return out.result(), err.result()


def _run_harness(arguments, environment, out, err):
    os.environ.clear()
    os.environ.update(environment)
    os.dup2(out.fileno(), 1)
    os.dup2(err.fileno(), 2)
    sys.stdout, sys.stderr = os.fdopen(1, "w"), os.fdopen(2, "w", buffering=1)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.path.insert(0, os.getcwd())  # noqa: PTH109
    sys.argv[1:] = arguments
    runpy.run_module("harness", run_name="__main__", alter_sys=True)
