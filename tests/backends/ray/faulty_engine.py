"""Run `harness eval` several times on one local Ray cluster, with a backend that fails.

The first argument is a JSON list with each command's backend and flags, and later arguments are
ignored. It prints a JSON list with each command's exit code, output and error output.
"""

import asyncio
import json
import sys
from pathlib import Path

from harness.backends import routes
from harness.backends.backend import Identity
from harness.backends.local.running import local_limits
from harness.backends.pricing.model_facts import ModelFacts
from harness.backends.ray.cluster import connected
from harness.core import Failure, ImageRecipe, InputError, Reply


class Faulty:
    """The model `missing` cannot be loaded. Any other dies once, and then hangs once."""

    facts, gpus, has_died, libraries = ModelFacts(), 0, False, ()
    limits = local_limits(frozenset(), 9, concurrency=2)

    def __init__(self, target):
        self.identity = Identity("faulty", target.model, ImageRecipe(), settings={"revision": ""})

    def open(self):
        if self.identity.model == "missing":
            raise InputError("The model could not be loaded.")

    async def close(self):
        pass

    async def send(self, calls):
        if is_first_time("died"):
            self.has_died = True
            return [Failure("fatal", "The engine stopped.")]
        if not self.has_died and is_first_time("hung"):
            await asyncio.sleep(600)
        return [Reply("Unknown")]


def is_first_time(event):
    """A file remembers the event, since the replica's process does not survive it."""
    is_first = not Path(event).exists()
    Path(event).touch()
    return is_first


if __name__ == "__main__":
    from tests.support.command import run

    routes._ROUTES["faulty"] = Faulty
    usual = ["eval", "--task", "sample", "--ray", "local", "--json", "--backend"]
    with connected("local", cpus=2):
        finished = [run(*usual, *command) for command in json.loads(sys.argv[1])]
    print(json.dumps([[done.code, done.out, done.err] for done in finished]))
