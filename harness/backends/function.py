"""A user's own model: one Python function."""

import asyncio
import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..core import Failure, InputError, Outcome, Reply, Request, clean_text
from ..plugins import load_plugin
from .backend import Call, Identity, Limits, NoOptions, Target
from .failures import described
from .local import as_vector, picture
from .model_facts import ModelFacts


class FunctionBackend:
    """`f(photos, prompt)` returns a reply's text, and `f(photo)` an embedding."""

    def __init__(self, target: Target) -> None:
        where = f"--backend python:{target.model}"
        target.options_as(NoOptions)
        if target.base_url or ":" not in target.model:
            raise InputError(f"{where}: write python:FILE.py:FUNCTION, with no --base-url.")
        plugin = load_plugin(target.model, where)
        if len(plugin.parameters) not in (1, 2):
            raise InputError(
                f"{where}: define it as {plugin.name}(photos, prompt) or {plugin.name}(photo)."
            )
        self._function, self._embeds = plugin.function, len(plugin.parameters) == 1
        self._is_async = inspect.iscoroutinefunction(plugin.function)
        self.facts = ModelFacts()
        self.identity = Identity(
            "python",
            clean_text(Path(target.model).name),
            self.facts.recipe("hf", target.originals),
            settings={"code": plugin.version},
        )
        # A plain function may hold a model that cannot be called from two threads.
        self.limits = Limits(
            frozenset({"vector"} if self._embeds else ()), 1024, 16 if self._is_async else 1
        )

    def open(self) -> None:
        """Its file has been run already."""

    async def send(self, calls: Sequence[Call]) -> list[Outcome]:
        return [await self._ask(call) for call in calls]

    async def close(self) -> None:
        """Nothing is held."""

    async def _ask(self, call: Call) -> Outcome:
        photos = [picture(call.photos[image]) for image in call.request.images]
        if self._embeds and not photos:
            return self._fault("it embeds photos, and this task needs text embedded too")
        given = photos[:1] if self._embeds else [photos, _as_one_text(call.request)]
        try:
            if self._is_async:
                return self._reply(await self._function(*given))
            return self._reply(await asyncio.to_thread(self._function, *given))
        except (ConnectionError, TimeoutError) as error:
            return Failure("transient", described(repr(error)))
        except Exception as error:  # noqa: BLE001 (the user's code runs here)
            return Failure("rejected", described(f"{self.identity.model} raised {error!r}"))

    def _reply(self, returned: Any) -> Outcome:
        if self._embeds:
            return as_vector(returned, None)
        if isinstance(returned, str):
            return Reply(clean_text(returned))
        return self._fault(
            f"it returned {type(returned).__name__}, and must return the reply's text"
        )

    def _fault(self, problem: str) -> Failure:
        return Failure("fatal", f"--backend python:{self.identity.model}: {problem}.")


def _as_one_text(request: Request) -> str:
    """Roles are marked only in a conversation, where they matter."""
    is_conversation = any(message.role == "assistant" for message in request.messages)
    return "\n\n".join(f"{m.role}: " * is_conversation + m.text for m in request.messages)
