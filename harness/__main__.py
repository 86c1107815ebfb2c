"""The `harness` process. It tunes the interpreter, which is not for a library to do."""

import gc
import os
import sys

from .cli import main


def run() -> None:
    # Little here is cyclic, and each collection walks everything that the SDKs have imported.
    gc.set_threshold(100_000, 20, 100)
    # Threads that hash and decode photos need the interpreter only for moments between long calls.
    sys.setswitchinterval(0.0005)
    # Idle BLAS threads otherwise spin on a core after numpy is imported.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
