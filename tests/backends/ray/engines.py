"""Engines that fail or wait on cue. They load at once, where a real one first imports torch."""

import asyncio
import zlib
from pathlib import Path

from harness.backends.backend import Identity
from harness.backends.local.running import local_limits
from harness.backends.pricing.model_facts import ModelFacts
from harness.core import Failure, ImageRecipe, InputError, Reply


class Engine:
    """The model `missing` cannot be loaded. Any other gives each photo a name of its own."""

    facts, gpus, has_died, libraries = ModelFacts(), 0, False, ()
    limits = local_limits(frozenset(), 9, concurrency=2)

    def __init__(self, target):
        self.identity = Identity("stand-in", target.model, ImageRecipe(), settings={"revision": ""})

    def open(self):
        if self.identity.model == "missing":
            raise InputError("The model could not be loaded.")

    async def close(self):
        pass

    async def send(self, calls):
        [call] = calls
        number = zlib.crc32(b"".join(photo.data for photo in call.photos.values()))
        order = ("Carnivora", "Hymenoptera", "Lepidoptera")[number % 3]
        return [Reply(f"Order: {order}\nPhoto {number}")]


class Faulty(Engine):
    """It dies once, and then hangs once."""

    async def send(self, calls):
        if is_first_time("died"):
            self.has_died = True
            return [Failure("fatal", "The engine stopped.")]
        if not self.has_died and is_first_time("hung"):
            await asyncio.sleep(600)
        return await super().send(calls)


class Held(Engine):
    """Until the file `killed` exists, each replica answers one call and holds the others."""

    has_answered = False

    async def send(self, calls):
        if self.has_answered and not Path("killed").exists():
            Path("held").touch()
            await asyncio.Event().wait()
        self.has_answered = True
        return await super().send(calls)


ROUTES = {"faulty": Faulty, "held": Held}


def is_first_time(event):
    """A file remembers the event, since the replica's process does not survive it."""
    is_first = not Path(event).exists()
    Path(event).touch()
    return is_first
