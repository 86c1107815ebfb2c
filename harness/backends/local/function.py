"""A user's own model: one Python function."""

import asyncio
import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ...core import (
    Failure,
    InputError,
    Outcome,
    Reply,
    Request,
    clean_text,
    in_daemon_thread,
    on_lasting_loop,
    some_of,
)
from ...plugins import load_plugin, required_parameters
from ..backend import Call, Identity, Limits, NoOptions, Target
from ..failures import described
from ..pricing.model_facts import ModelFacts
from .fingerprint import Fingerprint
from .running import as_vector, picture


class FunctionBackend:
    """`f(photos, prompt)` returns a reply's text, and `f(photo)` an embedding."""

    libraries: Sequence[str] = ()

    def __init__(self, target: Target) -> None:
        where = f"--backend python:{target.model}"
        target.options_as(NoOptions)
        if target.base_url or not (target.function or ":" in target.model):
            raise InputError(f"{where}: write python:FILE.py:FUNCTION, with no --base-url.")
        self._fingerprint = None
        if function := target.function:
            self._fingerprint = _fingerprint_of(function, target)
            name, known_by = target.model, {"code": self._fingerprint.version}
        else:
            plugin = load_plugin(target.model, where)
            function, name = plugin.function, plugin.name
            # The same code in another folder may load other weights.
            known_by = {"file": clean_text(str(plugin.file)), "code": plugin.version}
        if (takes := len(required_parameters(function))) not in (1, 2):
            raise InputError(f"{where}: define it as {name}(photos, prompt) or {name}(photo).")
        self._function, self._embeds = function, takes == 1
        self._timeout = target.timeout
        self._is_async = inspect.iscoroutinefunction(function)
        self.facts = ModelFacts()
        self.identity = Identity(
            "python",
            clean_text(Path(target.model).name),
            target.recipe(self.facts, "hf"),
            settings=known_by,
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
        self.forgive_changes()

    def forgive_changes(self) -> None:
        """What a command's own functions did to their surroundings makes no new model."""
        if self._fingerprint:
            self._fingerprint.forgive_changes()

    async def _ask(self, call: Call) -> Outcome:
        photos = [picture(call.photos[image]) for image in call.request.images]
        if self._embeds and not photos:
            return self._fault("it embeds photos, and this task needs text embedded too")
        given = photos[:1] if self._embeds else [photos, _as_one_text(call.request)]
        try:
            async with asyncio.timeout(self._timeout) as deadline:
                if self._is_async:
                    asking = on_lasting_loop(self._function(*given))
                else:
                    asking = in_daemon_thread(self._function, *given)
                return self._reply(await asyncio.wrap_future(asking))
        except SystemExit as error:
            return self._fault(described(f"it exited with {error.code!r}"))
        except (ConnectionError, TimeoutError) as error:
            if deadline.expired() and not self._is_async:  # It still runs, so none can follow it.
                return self._fault("it gave no reply in time. Raise --timeout")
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


def _fingerprint_of(function: Callable[..., Any], target: Target) -> Fingerprint:
    fingerprint = Fingerprint(function)
    if fingerprint.opaque:
        target.warn(
            f"{target.model} uses objects whose contents cannot be seen "
            f"({some_of(sorted(fingerprint.opaque))}). Its replies are reused only until Python "
            "restarts, and if you change such an object in place, pass a new period. For a lasting "
            "cache, put the function in a file and give it as python:FILE.py:FUNCTION."
        )
    return fingerprint


def _as_one_text(request: Request) -> str:
    """Roles are marked only in a conversation, where they matter."""
    is_conversation = any(message.role == "assistant" for message in request.messages)
    return "\n\n".join(
        f"{m.role}: {m.text}" if is_conversation else m.text for m in request.messages
    )
