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
    on_background_loop,
    some_of,
)
from ...plugins import load_plugin, required_parameters
from ..backend import Call, Identity, Limits, NoOptions, Target
from ..failures import clean_message
from ..pricing.model_facts import ModelFacts
from .fingerprint import Fingerprint
from .running import pil_image, vector_reply


class FunctionBackend:
    """A function as a model: `f(photos, prompt)` returns a reply, and `f(photo)` an embedding."""

    libraries: Sequence[str] = ()

    def __init__(self, target: Target) -> None:
        where = f"--backend python:{target.model}"
        target.options_as(NoOptions)
        if target.base_url or not (target.function or ":" in target.model):
            raise InputError(f"{where}: write python:FILE.py:FUNCTION, with no --base-url.")
        self._fingerprint = None
        if function := target.function:
            self._fingerprint = _fingerprint_of(function, target)
            name, settings = target.model, {"code": self._fingerprint.version}
        else:
            plugin = load_plugin(target.model, where)
            function, name = plugin.function, plugin.name
            # The same code in another folder may load other weights.
            settings = {"file": clean_text(str(plugin.file)), "code": plugin.version}
        if (parameter_count := len(required_parameters(function))) not in (1, 2):
            raise InputError(f"{where}: define it as {name}(photos, prompt) or {name}(photo).")
        self._function, self._embeds = function, parameter_count == 1
        self._timeout = target.timeout
        self._is_async = inspect.iscoroutinefunction(function)
        self.facts = ModelFacts()
        self.identity = Identity(
            "python",
            clean_text(Path(target.model).name),
            target.recipe(self.facts, "hf"),
            settings=settings,
        )
        self.limits = Limits(
            frozenset({"vector"} if self._embeds else ()),
            max_tokens=1024,
            # A synchronous function may hold a model that cannot be called from two threads.
            concurrency=16 if self._is_async else 1,
        )

    def open(self) -> None:
        """Do nothing, since the constructor has already loaded the function."""

    async def send(self, calls: Sequence[Call]) -> list[Outcome]:
        return [await self._ask(call) for call in calls]

    async def close(self) -> None:
        self.refresh_fingerprint()

    def refresh_fingerprint(self) -> None:
        """Accept the side effects of this command's calls, so that they change no cache key."""
        if self._fingerprint:
            self._fingerprint.refresh_fingerprint()

    async def _ask(self, call: Call) -> Outcome:
        photos = [pil_image(call.photos[image]) for image in call.request.images]
        if self._embeds and not photos:
            return self._fatal("it embeds photos, and this task needs text embedded too")
        arguments = photos[:1] if self._embeds else [photos, _as_one_text(call.request)]
        try:
            async with asyncio.timeout(self._timeout) as deadline:
                if self._is_async:
                    future = on_background_loop(self._function(*arguments))
                else:
                    future = in_daemon_thread(self._function, *arguments)
                return self._reply(await asyncio.wrap_future(future))
        except SystemExit as error:
            return self._fatal(clean_message(f"it exited with {error.code!r}"))
        except (ConnectionError, TimeoutError) as error:
            # A thread cannot be stopped, and a second call must not run beside the first.
            if deadline.expired() and not self._is_async:
                return self._fatal("it gave no reply in time. Raise --timeout")
            return Failure("transient", clean_message(repr(error)))
        except Exception as error:  # noqa: BLE001 (the user's code runs here)
            return Failure("rejected", clean_message(f"{self.identity.model} raised {error!r}"))

    def _reply(self, returned: Any) -> Outcome:
        if self._embeds:
            return vector_reply(returned, None)
        if isinstance(returned, str):
            return Reply(clean_text(returned))
        return self._fatal(
            f"it returned {type(returned).__name__}, and must return the reply's text"
        )

    def _fatal(self, problem: str) -> Failure:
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
    """Join a request's messages into one prompt. Roles are named only in a conversation."""
    is_conversation = any(message.role == "assistant" for message in request.messages)
    return "\n\n".join(
        f"{m.role}: {m.text}" if is_conversation else m.text for m in request.messages
    )
