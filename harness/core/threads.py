"""Run code that may hang, such as a user's, on threads that cannot keep the process alive."""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")
INTERRUPTED_TWICE = threading.Event()
"""Set once the user has asked not to wait for the work in flight, which may still be running."""


def in_daemon_thread(function: Callable[..., T], *arguments: Any) -> Future[T]:
    """Call a function on a thread of its own, which its caller may stop waiting for."""
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(function(*arguments))
        except StopIteration as error:  # A Future cannot carry this one.
            result.set_exception(RuntimeError(repr(error)))
        except BaseException as error:  # noqa: BLE001 (whoever waits for it raises it again)
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return result


def on_background_loop(coroutine: Coroutine[Any, Any, T]) -> Future[T]:
    """Run a user's coroutine on a background event loop that lasts as long as the process.

    An async client that the user creates once is bound to the first loop that it is used on.
    """
    return asyncio.run_coroutine_threadsafe(coroutine, _background_loop(os.getpid()))


@cache
def _background_loop(process: int) -> asyncio.AbstractEventLoop:
    """One loop for each process id, because a forked process does not inherit the loop's thread."""
    loop = asyncio.new_event_loop()

    def run() -> None:
        while True:
            # Keep the loop running. The coroutine's Future still receives the exception.
            with suppress(SystemExit, KeyboardInterrupt):
                loop.run_forever()

    threading.Thread(target=run, name="harness-user-code", daemon=True).start()
    return loop
