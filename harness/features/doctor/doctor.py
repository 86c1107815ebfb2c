"""Try a backend on one built-in photo, and say which of its features work."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Literal, TypedDict, Unpack

import msgspec
from msgspec.structs import replace

from ...backends.backend import Backend, Call
from ...catalog.loading import built_in
from ...core import (
    Failure,
    InputError,
    Message,
    Outcome,
    Params,
    PhotoRef,
    Reply,
    Request,
    Usage,
    log,
)
from ...dispatch.loop import InterruptibleLoop
from ...images.library import PhotoLibrary
from ...parsing.schemas import object_of, one_of
from ...parsing.unwrapping import thoughts_in
from ...pipeline.backend import choose_backend, find_price
from ...pipeline.experiment import Experiment, experiment_for
from ...pipeline.extra_body import read_extra_body
from ...pipeline.params import choose_thinking
from ...settings import FOR_DOCTOR, Settings, takes_settings

_PHOTO, _PIXELS = "sample/s03.jpg", 512
_SHORT_MAX_TOKENS, _THINKING_MAX_TOKENS = 40, 2048
_NAMING_PROMPT = "Which animal is in this photograph? Answer in a few words."
_THINKING_PROMPT = (
    "How many legs would 17 of this animal and 23 bees have together? Think it through."
)
_CHOICES = ["bear", "bee", "Unknown"]
_SEES_NOTHING = re.compile(r"\b(?:no|see (?:an|any|the)) (?:image|photo)", re.IGNORECASE)


class Check(TypedDict):
    """The result of trying one feature.

    The `status` is `unsupported` if the model or route lacks the feature, and `skipped` if the
    first request failed.
    """

    status: Literal["ok", "failed", "unsupported", "skipped"]
    detail: str


class Diagnosis(TypedDict):
    """What `doctor` found, and what its requests cost.

    `checks` has a Check for each of key, image, thinking, schema, logprobs, usage and price.
    """

    backend: str
    status: Literal["ok", "failed"]
    checks: dict[str, Check]
    cost_usd: float | None


def doctor(backend: str, **settings: Unpack[Settings]) -> Diagnosis:
    """Ask a model about one small photo, up to four times, to see what works on your account.

    It costs about a cent, and nothing is cached or stored. Raises InputError if there is no key.
    """
    if unknown := settings.keys() - FOR_DOCTOR:
        raise InputError(f"doctor takes no {', '.join(sorted(unknown))}. Leave it out.")
    experiment = experiment_for(backend, "sample", {**settings, "resolution": _PIXELS})
    trial = _Trial(choose_backend(experiment, log.warning), experiment)
    if "vector" in trial.backend.limits.supports:
        raise InputError(f"--backend {backend} gives embeddings. Try it on the task sample.")
    trial.backend.open()
    with closing(InterruptibleLoop()) as loop:
        if loop.run(trial.send_requests()):
            raise KeyboardInterrupt
    checks, identity = dict(trial.checks()), trial.backend.identity
    return Diagnosis(
        backend=f"{identity.route}:{identity.model}",
        status="failed" if any(c["status"] == "failed" for c in checks.values()) else "ok",
        checks=checks,
        cost_usd=trial.cost_usd,
    )


takes_settings(doctor, FOR_DOCTOR)


class _Trial:
    """Sends a backend one request for each feature, and checks the outcomes."""

    def __init__(self, backend: Backend, experiment: Experiment) -> None:
        self.backend, self._price = backend, find_price(backend, experiment)
        self._extra_body = read_extra_body(experiment)
        self._outcomes: dict[str, Outcome] = {}

    async def send_requests(self) -> None:
        file: Path = built_in("task") / _PHOTO
        photo = PhotoRef(hashlib.sha256(file.read_bytes()).hexdigest())
        library = PhotoLibrary({photo.sha256: file})
        photos = {photo: library.prepare(photo, self.backend.identity.images)}
        try:
            for feature, text, params in self._requests():
                params = replace(params, extra_body=self._extra_body)
                request = Request((Message("user", (photo, text)),), params)
                [self._outcomes[feature]] = await self.backend.send([Call(request, photos)])
                if isinstance(self._outcomes["image"], Failure):
                    break
        finally:
            await self.backend.close()

    def _requests(self) -> Iterator[tuple[str, str, Params]]:
        """Yield each feature that the backend offers, with the text and parameters that try it."""
        facts, limits = self.backend.facts, self.backend.limits
        offered = facts.thinking & limits.thinking
        can_turn_off = facts.reasons and "off" in offered and bool(facts.maker or limits.in_process)
        is_brief = can_turn_off or not facts.reasons
        plain = Params(
            _SHORT_MAX_TOKENS if is_brief else _THINKING_MAX_TOKENS,
            thinking="off" if can_turn_off else None,
        )
        yield "image", _NAMING_PROMPT, plain
        if "on" in offered:
            has_low_effort = "low" in facts.efforts and "reasoning_effort" in limits.supports
            effort, thinking = choose_thinking(
                self.backend, "low" if has_low_effort else None, "on"
            )
            thinking = thinking if thinking == "on" else facts.min_thinking_budget
            params = Params(_THINKING_MAX_TOKENS, reasoning_effort=effort, thinking=thinking)
            yield "thinking", _THINKING_PROMPT, params
        if "pattern" in limits.supports:
            pattern = rf'\{{"animal": "({"|".join(_CHOICES)})"\}}'
            yield "schema", _NAMING_PROMPT, replace(plain, pattern=pattern)
        elif "schema" in limits.supports:
            yield (
                "schema",
                _NAMING_PROMPT,
                replace(plain, schema=object_of({"animal": one_of(_CHOICES)})),
            )
        if "logprobs" in limits.supports | (limits.without_thinking if can_turn_off else set()):
            yield "logprobs", _NAMING_PROMPT, replace(plain, logprobs=facts.max_logprobs)

    @property
    def cost_usd(self) -> float | None:
        outcomes = self._outcomes.values()
        if not self._price or any(isinstance(one, Reply) and not one.usage for one in outcomes):
            return None
        return sum(self._price(one.usage) for one in outcomes if one.usage)

    def checks(self) -> Iterator[tuple[str, Check]]:
        first = self._outcomes["image"]
        yield "key", _check_key(first)
        for feature, check_reply in _CHECK_OF_FEATURE.items():
            outcome = self._outcomes.get(feature)
            if feature == "thinking" and outcome and self._may_not_think(outcome):
                yield feature, {"status": "unsupported", "detail": "It showed no thinking."}
            elif isinstance(outcome, Reply):
                yield feature, check_reply(outcome)
            elif outcome and (feature != "image" or outcome.kind == "rejected"):
                yield feature, _ok_if(False, outcome.message)
            elif isinstance(first, Failure):
                yield feature, _SKIPPED
            else:
                yield feature, {"status": "unsupported", "detail": "Not by this model and route."}
        yield "usage", _check_usage(first) if isinstance(first, Reply) else _SKIPPED
        yield "price", self._check_price()

    def _may_not_think(self, outcome: Outcome) -> bool:
        """True if an unknown served model showed no thinking, which need not be a fault."""
        if self.backend.facts.maker or self.backend.limits.in_process:
            return False
        if isinstance(outcome, Failure):
            return outcome.kind != "transient"
        return _check_thinking(outcome)["status"] != "ok"

    def _check_price(self) -> Check:
        if self._price is None:
            unknown = _ok_if(False, "Unknown. Pass --price INPUT,OUTPUT.")
            return unknown if self.backend.limits.billed else unknown | {"status": "unsupported"}
        read = self._price(Usage(input=1000, output=0)) * 1000
        written = self._price(Usage(input=0, output=1000)) * 1000
        return _ok_if(True, f"${read:g} in and ${written:g} out per million tokens.")


_SKIPPED: Check = {"status": "skipped", "detail": "The first request failed."}


def _ok_if(works: object, detail: str) -> Check:
    return {"status": "ok" if works else "failed", "detail": detail}


def _check_key(first: Outcome) -> Check:
    if isinstance(first, Failure) and first.kind != "rejected":
        return _ok_if(False, first.message)
    served = first.model if isinstance(first, Reply) else None
    return _ok_if(True, f"Accepted, and served by {served}." if served else "Accepted.")


def _check_image(reply: Reply) -> Check:
    sees = reply.text.strip() and reply.stop != "refusal" and not _SEES_NOTHING.search(reply.text)
    return _ok_if(sees, f"Shown a polar bear, it said {reply.text.strip()[:80]!r}.")


def _check_thinking(reply: Reply) -> Check:
    tokens = reply.usage.reasoning if reply.usage else 0
    is_shown = bool(reply.thoughts or thoughts_in(reply.text))
    if not (tokens or is_shown):
        return _ok_if(False, "It was asked to think, and neither thoughts nor their tokens came.")
    shown = "are shown" if is_shown else "are not shown"
    return _ok_if(True, f"{tokens:,} reasoning tokens. The thoughts {shown}.")


def _check_schema(reply: Reply) -> Check:
    try:
        fits = msgspec.json.decode(reply.text) in [{"animal": choice} for choice in _CHOICES]
    except msgspec.DecodeError:
        fits = False
    return _ok_if(fits, f"It {'kept' if fits else 'did not keep'} to it: {reply.text[:80]!r}.")


def _check_logprobs(reply: Reply) -> Check:
    count = len(reply.logprobs or ())
    return _ok_if(count, f"{count or 'No'} alternatives came for the first token.")


def _check_usage(reply: Reply) -> Check:
    if not (reply.usage and reply.usage.input):
        return _ok_if(False, "No token counts came, so costs would be unknown.")
    return _ok_if(True, f"{reply.usage.input:,} tokens in and {reply.usage.output:,} out.")


_CHECK_OF_FEATURE = {
    "image": _check_image,
    "thinking": _check_thinking,
    "schema": _check_schema,
    "logprobs": _check_logprobs,
}
