"""The `harness` command with one more route, to an engine that answers at once."""

from harness.__main__ import run
from harness.backends import routes
from harness.backends.backend import Identity
from harness.backends.local.running import local_limits
from harness.backends.pricing.model_facts import ModelFacts
from harness.core import ImageRecipe, Reply, Usage


class Instant:
    """It has the limits of vLLM in process."""

    facts = ModelFacts()
    limits = local_limits(frozenset(), 512, concurrency=512, order="photo")
    libraries = ()

    def __init__(self, target):
        self.identity = Identity("instant", target.model, ImageRecipe())

    def open(self):
        pass

    async def send(self, calls):
        lengths = (len(call.request.messages[-1].text) for call in calls)
        return [Reply("Yes" if n % 3 else "No", model="m", usage=Usage(n, 1)) for n in lengths]

    async def close(self):
        pass


if __name__ == "__main__":
    routes._ROUTES["instant"] = Instant
    run()
