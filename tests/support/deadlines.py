"""Time out the calls that a test chooses, and no others."""

import asyncio
import json
from contextvars import ContextVar

import httpx2

from .provider_replies import Says
from .waiting import FOREVER


class Deadlines:
    """A --timeout that is short enough to wait for also cuts off good calls on a busy machine.

    So the flag stays long, and the deadline of a call that hangs is brought forward.
    """

    def __init__(self, monkeypatch):
        self._by_body = {}
        self._current = ContextVar("deadline")
        timeout, send = asyncio.timeout, httpx2.AsyncClient.send

        def noted_timeout(seconds):
            deadline = timeout(seconds)
            self._current.set((asyncio.get_running_loop(), deadline))
            return deadline

        async def noted_send(client, request, **options):
            self._by_body[_key(json.loads(request.content))] = self._current.get()
            return await send(client, request, **options)

        monkeypatch.setattr(asyncio, "timeout", noted_timeout)
        monkeypatch.setattr(httpx2.AsyncClient, "send", noted_send)

    def outlast(self, asked):
        """A script's answer that never comes."""
        # Without a server, the script runs in the task that made the call.
        loop, deadline = self._current.get(None) or self._by_body[_key(asked.body)]
        loop.call_soon_threadsafe(deadline.reschedule, loop.time())
        return Says("late", delay=FOREVER)


def _key(body):
    return json.dumps(body, sort_keys=True)
