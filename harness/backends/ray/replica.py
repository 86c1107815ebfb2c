"""One replica: the Ray actor that holds a model, and the driver's handle on it."""

import asyncio
import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...core import Failure, InputError, Outcome
from ..backend import Backend, Call, Target
from ..failures import clean_message
from ..local.weights import pinned_revision


class Worker:
    """The Ray actor. It loads its model on first use, and therefore again after a restart."""

    def __init__(self, backend: Backend, is_folder: bool) -> None:
        self._backend, self._is_folder, self._is_open = backend, is_folder, False

    async def load(self) -> Failure | None:
        try:
            if not self._is_open:
                self._check_folder()
                self._backend.open()
        except InputError as error:
            return Failure("fatal", str(error))
        self._is_open = True
        return None

    async def send(self, calls: Sequence[Call]) -> list[Outcome]:
        if failure := await self.load():
            return [failure] * len(calls)
        outcomes = await self._backend.send(calls)
        if getattr(self._backend, "has_died", False):  # vLLM's engine is a process of its own.
            await self._backend.close()
            os._exit(1)  # Ray then restarts the actor, and with it the engine.
        return outcomes

    def _check_folder(self) -> None:
        """Check that this node's copy of a model folder is identical to the driver's."""
        model, revision = self._backend.identity.model, self._backend.identity.settings["revision"]
        if not self._is_folder:
            return
        if not Path(model).is_dir() or pinned_revision(model, None) != revision:
            raise InputError(
                f"A node's copy of {model} is missing or differs from the driver's. Copy it to "
                "every node, and give its absolute path."
            )


class Replica:
    """The driver's handle on one Worker, and a member of the Pool."""

    def __init__(self, name: str, actor: Any, ray: Any, target: Target) -> None:
        self.name, self._actor, self._ray, self._target = name, actor, ray, target
        self._last_reply_time = 0.0

    def load(self) -> Any:
        """Start loading the model. Ray holds the call until the actor is placed or restarted."""
        return self._actor.load.options(max_task_retries=-1).remote()

    async def send(self, calls: Sequence[Call]) -> list[Outcome]:
        errors = self._ray.exceptions
        try:
            return await self._await_reply(asyncio.ensure_future(self._actor.send.remote(calls)))
        except errors.RayTaskError as error:
            return [Failure("fatal", clean_message(f"A replica raised {error.cause!r}"))] * len(
                calls
            )
        except errors.RayError:
            self._target.warn("A replica died. Ray restarts it, and its requests are asked again.")
            return [Failure("transient", "Its replica died.")] * len(calls)

    async def wait_until_up(self) -> Failure | None:
        try:
            failure: Failure | None = await self.load()
        except self._ray.exceptions.RayError as error:
            return replica_lost(error)
        return failure

    async def _await_reply(self, reply: asyncio.Future[list[Outcome]]) -> list[Outcome]:
        """Wait for a reply, and restart the actor if it answers no call at all within --timeout.

        One slow call proves nothing, since it may be waiting in a full queue.
        """
        timeout = self._target.timeout
        while not (await asyncio.wait([reply], timeout=timeout))[0]:
            if time.monotonic() - self._last_reply_time >= timeout:
                self._last_reply_time = time.monotonic()
                self._target.warn("A replica is silent. If it is only slow, raise --timeout.")
                self._ray.kill(self._actor, no_restart=False)
        self._last_reply_time = time.monotonic()
        return reply.result()


def replica_lost(error: Exception) -> Failure:
    """The Failure for a replica that Ray has given up on."""
    return Failure(
        "fatal",
        f"Ray could not keep a replica running ({clean_message(str(error)[-400:])}). Check that "
        "every node has the memory for the model, and the same packages as this one.",
    )
