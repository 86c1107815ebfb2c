"""Replicas of a local backend, as Ray actors. Ray places and restarts them.

Photos travel with their calls and replies come back to the driver, so workers need no shared disk.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Protocol, runtime_checkable

import msgspec

from ...core import InputError, Outcome, counted, missing_extra, validated
from ..backend import Backend, Call, Target
from ..pool import Pool
from .cluster import connected
from .replica import Replica, Worker, replica_lost

_RESTARTS = 5
_SECONDS_BEFORE_WARNING = 60


@runtime_checkable
class _Replicable(Backend, Protocol):
    gpus: int


class _Reserved(msgspec.Struct):
    """The resources that Ray reserves for each replica."""

    gpus: Annotated[float, msgspec.Meta(ge=0)] | None = None
    cpus: Annotated[int, msgspec.Meta(ge=1)] | None = None


class RayBackend:
    def __init__(
        self, make: Callable[[Target], Backend], target: Target, address: str, count: int | None
    ) -> None:
        if not find_spec("ray"):
            raise missing_extra("ray", "--ray", ImportError("no ray"))
        reserved = validated(dict(target.options), _Reserved, "--option", from_text=True)
        options = {k: v for k, v in target.options.items() if k not in _Reserved.__struct_fields__}
        device = None
        if reserved.gpus == 0:
            device = "cpu"
        elif address != "local":  # The driver's own hardware says nothing about the cluster's.
            device = "cuda"
        backend = make(replace(target, options=options, device=device))
        if not isinstance(backend, _Replicable):
            raise InputError(
                "--ray spreads hf:, embed: and vllm: without --base-url. Leave it out."
            )
        self._backend, self._address, self._count, self._warn = backend, address, count, target.warn
        self._gpus = backend.gpus if reserved.gpus is None else reserved.gpus
        self._target, self._cpus = target, reserved.cpus
        self._pool: Pool | None = None
        self.identity, self.limits, self.facts = backend.identity, backend.limits, backend.facts
        self.libraries = backend.libraries

    def open(self) -> None:
        cores = os.cpu_count() or 1
        with ExitStack() as stack:
            wanted = (self._count or 1) * (self._cpus or 1)
            ray = stack.enter_context(connected(self._address, max(cores, wanted)))
            count = self._replica_count(ray.cluster_resources())
            calls_per_replica = self._backend.limits.concurrency
            actor = ray.remote(Worker).options(
                num_gpus=self._gpus,
                num_cpus=self._cpus or (max(1, cores // count) if self._address == "local" else 1),
                max_concurrency=calls_per_replica,
                max_restarts=_RESTARTS,
            )
            is_folder = Path(self.identity.model).is_dir()
            actors = [actor.remote(self._backend, is_folder) for _ in range(count)]
            for started in actors:
                stack.callback(ray.kill, started)
            self._replicas = [
                Replica(f"Replica {number}", started, ray, self._target)
                for number, started in enumerate(actors, 1)
            ]
            self._await_first(ray)
            self.limits = msgspec.structs.replace(
                self.limits, concurrency=count * calls_per_replica
            )
            self._cluster = stack.pop_all()

    async def send(self, calls: Sequence[Call]) -> list[Outcome]:
        self._pool = self._pool or Pool(self._replicas, self._warn, wait_for_members=True)
        return await self._pool.send(calls)

    async def close(self) -> None:
        with self._cluster:
            if self._pool:
                await self._pool.close()
            self._pool = None

    def _replica_count(self, resources: dict[str, float]) -> int:
        """The number of replicas to start: --replicas, or else as many as the GPUs hold."""
        present = resources.get("GPU", 0)
        count = self._count or (max(1, int(present / self._gpus)) if self._gpus else 1)
        if count * self._gpus > present:
            shortage = (
                f"--ray: {counted(count, 'replica')} would take {count * self._gpus:g} GPUs, and "
                f"the cluster has {present:g}. Lower --replicas, or pass --option gpus=0 for CPUs."
            )
            if self._address == "local":
                raise InputError(shortage)
            self._warn(f"{shortage} Until then, the others wait for the cluster to grow.")
        return count

    def _await_first(self, ray: Any) -> None:
        """Wait for one replica to load, so that a bad model is refused before the run begins."""
        loading = [replica.load() for replica in self._replicas]
        while not (ready := ray.wait(loading, timeout=_SECONDS_BEFORE_WARNING)[0]):
            self._warn("Waiting for Ray to place a replica and load its model. See `ray status`.")
        try:
            failure = ray.get(ready[0])
        except ray.exceptions.RayError as error:
            failure = replica_lost(error)
        if failure:
            raise InputError(failure.message)
