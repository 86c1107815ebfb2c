"""Let one command at a time work on a run, so that two never pay for the same replies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..core import log
from ..files import cannot_write


@contextmanager
def exclusively(path: Path) -> Iterator[None]:
    """The system frees the lock when its process ends, however it ends."""
    from filelock import FileLock, Timeout

    lock = FileLock(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            log.warning("Another command is asking the same questions. Waiting for its replies.")
            lock.acquire()
    except OSError as error:
        raise cannot_write(path.parent, error) from None
    try:
        yield
    finally:
        lock.release()
