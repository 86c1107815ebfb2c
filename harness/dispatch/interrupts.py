"""Run asynchronous work from ordinary code, so that Ctrl-C winds it down instead of dropping it."""

import asyncio
import signal
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from ..core import log

_POLL_SECONDS = 0.2


def run_interruptibly(
    work: Callable[[], Coroutine[Any, Any, None]], wind_down: Callable[[], None], grace: float
) -> bool:
    """Return whether the work was interrupted.

    The loop has a thread of its own. That works inside a notebook's loop, and a KeyboardInterrupt
    can never land in the middle of saving a reply.
    """
    loop = asyncio.new_event_loop()
    task = loop.create_task(work())
    finished = threading.Event()

    def run() -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: loop) as runner:
                runner.run(asyncio.wait([task]))
        finally:
            finished.set()

    def wind_down_then_cancel() -> None:
        wind_down()
        loop.call_later(grace, task.cancel)

    threading.Thread(target=run, name="harness-dispatch").start()
    interrupts = 0
    while True:
        try:
            if finished.wait(_POLL_SECONDS):  # Windows delivers no Ctrl-C to an endless wait.
                break
        except KeyboardInterrupt:
            interrupts += 1
            with suppress(RuntimeError):  # The loop has just closed.
                loop.call_soon_threadsafe(task.cancel if interrupts > 1 else wind_down_then_cancel)
            if interrupts == 1:
                log.warning(f"Waiting up to {grace} s for paid replies. Ctrl-C again to stop now.")
    with suppress(ValueError, TypeError):  # Not the main thread, or not Python's handler.
        signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGTERM))  # Ray drops it on leaving.
    if not task.cancelled() and (error := task.exception()):
        raise error.exceptions[0] if isinstance(error, ExceptionGroup) else error
    return interrupts > 0
