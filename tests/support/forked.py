"""Run `python -m harness` in a process that is forked with the libraries already imported.

Importing them takes most of a short command's time. The command line and the console are
imported afresh, since they must see the new process's stdout and stderr.
"""

import atexit
import gc
import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection

LIBRARIES = [
    *("openai", "anthropic", "httpcore2", "genai_prices.data", "tenacity", "aiolimiter"),
    *("numpy", "scipy.special", "pyarrow.parquet", "nanoarrow", "PIL.ImageDraw", "msgspec"),
    *("click", "rich.progress", "jinja2", "diskcache", "filelock", "psutil"),
    *("harness.pipeline.load", "harness.pipeline.dispatcher", "harness.images.pixels"),
]
"""Imported once, by the process from which every command is forked."""


class Forked:
    """The part of `subprocess.Popen` that the tests use.

    `stdin` and `stderr` take file descriptors. By default there is no input and outputs are piped.
    """

    def __init__(self, arguments, *, stdin=None, stderr=None, env=None, preexec_fn=None):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(LIBRARIES)
        readers, writers = zip(os.pipe(), os.pipe(), strict=True)
        self.stdout, self.stderr = map(os.fdopen, readers)
        streams = [Connection(n) for n in (os.open(os.devnull, os.O_RDONLY), *writers)]
        for number, given in ((0, stdin), (2, stderr)):
            if given is not None:
                os.dup2(given, streams[number].fileno(), inheritable=False)
        with streams[0], streams[1], streams[2]:
            self._process = context.Process(
                target=_run_harness, args=(arguments, dict(env or os.environ), streams, preexec_fn)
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


def set_limit(name, most):
    """Set one of this process's resource limits, such as NOFILE."""
    import resource

    resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (most, most))


def _run_harness(arguments, environment, streams, preexec_fn):
    gc.freeze()  # A collection would copy every page that the libraries' objects are on.
    os.environ.clear()
    os.environ.update(environment)
    for number, stream in enumerate(streams):
        os.dup2(stream.fileno(), number)
    if preexec_fn:
        preexec_fn()
    sys.stdin = os.fdopen(0)
    encoding = environment.get("PYTHONIOENCODING")
    sys.stdout = os.fdopen(1, "w", encoding=encoding)
    sys.stderr = os.fdopen(2, "w", buffering=1, encoding=encoding)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.path.insert(0, os.getcwd())  # noqa: PTH109
    sys.argv[1:] = arguments
    runpy.run_module("harness", run_name="__main__", alter_sys=True)
