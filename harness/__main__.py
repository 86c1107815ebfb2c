"""The `harness` process. It tunes the interpreter, which is not for a library to do."""

import ctypes
import gc
import os
import sys
from contextlib import suppress

from .cli import main


def _keep_freed_memory() -> None:
    """glibc would give each photo's buffers back to the system, and fault them in again."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        trim_threshold, mmap_threshold = -1, -3
        mallopt(trim_threshold, 20_000_000)
        mallopt(mmap_threshold, 8_000_000)


def _leave_threads_behind(ending: SystemExit) -> None:
    """After a second Ctrl-C, exit at once. Python would wait for a thread that is stuck."""
    threads = sys.modules.get("harness.core.threads")
    if threads and threads.INTERRUPTED_TWICE.is_set():
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(ending.code if isinstance(ending.code, int) else 1)


def run() -> None:
    # Little here is cyclic, and each collection walks everything that the SDKs have imported.
    gc.set_threshold(100_000, 20, 100)
    # Threads that hash and decode photos need the interpreter only for moments between long calls.
    sys.setswitchinterval(0.0005)
    # Idle BLAS threads otherwise spin on a core after numpy is imported.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    _keep_freed_memory()
    try:
        main()
    except SystemExit as ending:
        _leave_threads_behind(ending)
        raise
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
