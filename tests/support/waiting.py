"""Wait for what must happen, however long the machine takes over it."""

import asyncio
import math
import time

PATIENCE = 900
"""Seconds after which a test is taken to hang. A passing test never waits them out."""
FOREVER = math.inf


def wait_until(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


async def until(condition):
    """For a stand-in model. It gives up before the default --timeout would retry the call."""
    deadline = time.monotonic() + 280
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        await asyncio.sleep(0.005)
