"""From a run's settings to the Params of its requests. What a backend lacks is refused here."""

import json
import re
from collections.abc import Mapping
from typing import Any, NoReturn

from ..backends.backend import Backend
from ..backends.pricing.model_facts import REASONING_CAP, Thinking
from ..catalog.task import Task
from ..core import InputError, Params, unknown_name
from ..parsing.schemas import object_of
from ..settings import Settings

_ALTERNATIVES = 20
_CAPS_BY_EFFORT = {
    "none": 0,
    "minimal": REASONING_CAP,
    "low": REASONING_CAP,
    "medium": 25_000,  # The least that OpenAI advises.
    "high": 32_000,
    "xhigh": 64_000,
    "max": 64_000,
}
_LEAST_BUDGET, _USUAL_BUDGET, _ROOM_TO_ANSWER = 1024, 8192, 4096
_FLAGS = {
    "temperature": "--temperature",
    "reasoning_effort": "--reasoning-effort",
    "schema": "--constrain",
    "extra_body": "--extra-body",
    "logprobs": "--set score=logprobs",
    "token_logprobs": "--set confidence=logprobs",
    "vector": "--set score=similarity",
}
_NOT_EXTRA = {
    r"model|messages|input|contents|system": "the harness writes it",
    r"max_?(completion_|output_?)?tokens|n|candidate_?count": "--max-cost could not be kept",
    r"stream|background": "the reply could not be read",
    r"(api.?)?key|authorization|(access_|auth_)?token|secret|password": "it would be stored",
}


def choose_params(task: Task, backend: Backend, settings: Settings) -> Params:
    """The parameters of the run's requests, from the settings and the prompt's switches."""
    limits, switches = backend.limits, task.switches
    effort, thinking = choose_thinking(backend, settings["reasoning_effort"], settings["thinking"])
    by_pattern = "pattern" in limits.supports
    constrain = settings["constrain"]
    if constrain is None:
        constrain = task.manifest.constrain and by_pattern and not _thinks(backend, thinking)
    cap = 1 if switches.by_first_token else default_cap(backend, effort, thinking)
    params = Params(
        max_tokens=settings["max_tokens"] or cap,
        temperature=settings["temperature"],
        reasoning_effort=effort,
        thinking=thinking,
        pattern=task.answer.pattern(switches) if constrain and by_pattern else None,
        schema=object_of(task.answer.schema(switches)) if constrain and not by_pattern else None,
        extra_body=read_extra_body(settings["extra_body"]),
        logprobs=_ALTERNATIVES if switches.by_first_token else None,
        vector=switches.by_similarity or task.is_probed or None,
        token_logprobs=switches.token_confidence or None,
    )
    _check_supported(params, backend)
    _check_together(params, task, backend, settings)
    return params


def choose_thinking(
    backend: Backend, effort: str | None, thinking: str | int | None
) -> tuple[str | None, str | int | None]:
    """The effort and the thinking to ask for, if the model has them by this route."""
    facts = backend.facts
    if isinstance(thinking, str) and thinking.isdecimal():
        thinking = int(thinking)
    if thinking not in (None, "off", "on") and not isinstance(thinking, int):
        raise InputError(f"--thinking {thinking}: write off, on or a number of tokens.")
    if effort is not None and effort not in _CAPS_BY_EFFORT:
        raise unknown_name("--reasoning-effort", "level", effort, _CAPS_BY_EFFORT)
    if effort and not facts.effort:
        _refuse(backend, "--reasoning-effort", "Pass --thinking." if facts.thinking else "")
    if facts.maker == "anthropic" and effort in ("none", "minimal"):
        _refuse(backend, f"--reasoning-effort {effort}", "Pass low, or --thinking off.")
    offered = facts.thinking & backend.limits.thinking
    if thinking is not None and _kind(thinking) not in offered:
        forms = " or ".join(sorted(offered)).replace("budget", "a number of tokens")
        _refuse(backend, f"--thinking {thinking}", forms and f"It takes {forms}.")
    if effort and thinking is not None and not _go_together(backend, effort, thinking):
        raise InputError(f"--thinking {thinking} and --reasoning-effort {effort} clash. Keep one.")
    if effort and thinking is None and facts.effort_needs_thinking and "on" in offered:
        thinking = "on"
    if thinking == "on" and not facts.adaptive:
        thinking = _USUAL_BUDGET
    return effort, thinking


def default_cap(backend: Backend, effort: str | None, thinking: str | int | None) -> int:
    """The cap on a reply where --max-tokens is not given. It leaves room for the thinking."""
    if isinstance(thinking, int):
        return thinking + _ROOM_TO_ANSWER
    if thinking == "off":
        return backend.limits.max_tokens
    level = effort or ("medium" if thinking == "on" and not backend.limits.in_process else None)
    needed = _CAPS_BY_EFFORT[level] if level else REASONING_CAP if thinking == "on" else 0
    return max(backend.limits.max_tokens, needed)


def _thinks(backend: Backend, thinking: str | int | None) -> bool:
    return backend.facts.reasons if thinking is None else thinking != "off"


def _kind(thinking: str | int) -> Thinking:
    return "budget" if isinstance(thinking, int) else "off" if thinking == "off" else "on"


def _go_together(backend: Backend, effort: str, thinking: str | int) -> bool:
    """Only Claude's effort means something of its own: it governs the answer too."""
    if backend.facts.maker == "anthropic":
        return True
    return (thinking == "off") == (effort == "none") and not isinstance(thinking, int)


def read_extra_body(given: str | Mapping[str, Any] | None) -> dict[str, Any] | None:
    """The object that --extra-body gives, if it holds nothing that would break a run."""
    if given is None:
        return None
    try:
        body = json.loads(given if isinstance(given, str) else json.dumps(dict(given)))
        json.dumps(body, allow_nan=False)
    except (ValueError, TypeError) as error:
        raise InputError(f"--extra-body is not JSON ({error}). Quote it whole.") from None
    if not isinstance(body, dict):
        raise InputError("""--extra-body must be an object, such as '{"top_p": 0.9}'.""")
    generation = body.get("generationConfig")
    for name in [*body, *(generation if isinstance(generation, dict) else ())]:
        for pattern, reason in _NOT_EXTRA.items():
            if re.fullmatch(pattern, name, re.IGNORECASE):
                raise InputError(f"--extra-body cannot hold {name}, since {reason}. Leave it out.")
    return body or None


def _check_supported(params: Params, backend: Backend) -> None:
    supports, limits = backend.limits.supports, backend.limits
    if params.is_without_thinking:
        supports |= limits.without_thinking
    for name, flag in _FLAGS.items():
        if getattr(params, name) is not None and name not in supports:
            can_stop = name in limits.without_thinking and "off" in backend.facts.thinking
            _refuse(backend, flag, "It needs --thinking off." if can_stop else "")


def _check_together(params: Params, task: Task, backend: Backend, settings: Settings) -> None:
    is_greedy = params.temperature == 0 or (backend.limits.greedy and not params.temperature)
    if task.draws > 1 and is_greedy:
        raise InputError("--draws: every draw would be the same. Pass a --temperature above 0.")
    if settings["ask_again"] and backend.limits.greedy and is_greedy:
        raise InputError("--ask-again: the reply would be the same. Pass a --temperature above 0.")
    if (budget := params.thinking_budget) is not None:
        least = _LEAST_BUDGET if backend.facts.maker == "anthropic" else 1
        if not least <= budget < params.max_tokens:
            raise InputError(
                f"--thinking {budget}: it must be at least {least:,}, and below --max-tokens."
            )
    if params.logprobs and params.schema:
        raise InputError(
            "--constrain: JSON has no Yes as its first token. Pass --set score=stated."
        )
    if (
        _thinks(backend, params.thinking)
        and backend.limits.in_process
        and (params.logprobs or params.pattern)
    ):
        needs = "--constrain" if params.pattern else "Scoring by the first token"
        raise InputError(f"{needs} leaves this model no room to think. Pass --thinking off.")


def _refuse(backend: Backend, flag: str, fix: str) -> NoReturn:
    route, model = backend.identity.route, backend.identity.model
    raise InputError(f"{flag}: {route}:{model} does not support it. {fix or 'Leave it out.'}")
