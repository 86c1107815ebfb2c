"""Turn a run's settings into the Params of its requests, and refuse what the backend lacks."""

from collections.abc import Sequence
from typing import NoReturn

from ..backends.backend import Backend
from ..backends.pricing.model_facts import EFFORTS, REASONING_MAX_TOKENS, ModelFacts, Thinking
from ..catalog.task import Task
from ..core import InputError, Params, ToolSpec, unknown_name
from ..parsing.schemas import object_of
from .experiment import Experiment
from .extra_body import read_extra_body

_TOP_LOGPROBS = 20
_MAX_TOKENS_BY_EFFORT = {
    "minimal": REASONING_MAX_TOKENS,
    "low": REASONING_MAX_TOKENS,
    "medium": 25_000,  # The least that OpenAI advises.
    "high": 32_000,
    "xhigh": 64_000,
    "max": 64_000,
}
_DEFAULT_THINKING_BUDGET, _ROOM_TO_ANSWER = 8192, 4096
_FLAGS = {
    "temperature": "--temperature",
    "reasoning_effort": "--reasoning-effort",
    "schema": "--constrain",
    "extra_body": "--extra-body",
    "tools": "--tool",
    "logprobs": "--set score=logprobs",
    "token_logprobs": "--set confidence=logprobs",
    "vector": "--set score=similarity",
}


def choose_params(
    task: Task, backend: Backend, experiment: Experiment, tools: Sequence[ToolSpec] = ()
) -> Params:
    """Choose the parameters of a run's requests, from the settings and the prompt's switches."""
    limits, switches = backend.limits, task.switches
    effort, thinking = choose_thinking(
        backend, experiment.decoding.reasoning_effort, experiment.decoding.thinking
    )
    by_pattern = "pattern" in limits.supports
    constrain = experiment.decoding.constrain
    if constrain is None:
        constrain = (
            task.manifest.constrain and by_pattern and thinking in (None, "off") and not tools
        )
    default_limit = 1 if switches.by_first_token else default_max_tokens(backend, effort, thinking)
    params = Params(
        max_tokens=experiment.decoding.max_tokens or default_limit,
        temperature=experiment.decoding.temperature,
        reasoning_effort=effort,
        thinking=thinking,
        pattern=task.answer.pattern(switches) if constrain and by_pattern else None,
        schema=object_of(task.answer.schema(switches)) if constrain and not by_pattern else None,
        extra_body=read_extra_body(experiment),
        logprobs=_TOP_LOGPROBS if switches.by_first_token else None,
        vector=switches.by_similarity or task.is_probed or None,
        token_logprobs=switches.token_confidence or None,
        tools=tuple(tools) or None,
    )
    _check_supported(params, backend)
    _check_combinations(params, task, backend, experiment)
    if limits.why_unsupported and (reason := limits.why_unsupported(params)):
        raise InputError(f"{backend.identity.route}:{backend.identity.model}: {reason}")
    return params


def choose_thinking(
    backend: Backend, effort: str | None, thinking: str | int | None
) -> tuple[str | None, str | int | None]:
    """Choose the reasoning effort and thinking to ask for, and refuse what the backend lacks."""
    facts = backend.facts
    if isinstance(thinking, str) and thinking.isdecimal():
        thinking = int(thinking)
    if thinking not in (None, "off", "on") and not isinstance(thinking, int):
        raise InputError(f"--thinking {thinking}: write off, on or a number of tokens.")
    if effort is not None and effort not in facts.efforts:
        if effort not in EFFORTS:
            raise unknown_name("--reasoning-effort", "level", effort, EFFORTS)
        fix = ""
        if facts.efforts:
            fix = f"It takes {', '.join(facts.efforts)}."
        elif len(facts.thinking) > 1:
            fix = "Pass --thinking."
        _refuse(backend, f"--reasoning-effort {effort}", fix)
    offered = facts.thinking & backend.limits.thinking
    if thinking is not None and _thinking_kind(thinking) not in offered:
        forms = " or ".join(sorted(offered)).replace("budget", "a number of tokens")
        _refuse(backend, f"--thinking {thinking}", f"It takes {forms}." if forms else "")
    if effort and thinking is not None and not _are_compatible(backend, effort, thinking):
        raise InputError(f"--thinking {thinking} and --reasoning-effort {effort} clash. Keep one.")
    if effort and thinking is None and facts.effort_needs_thinking and "on" in offered:
        thinking = "on"
    if thinking == "on" and not facts.adaptive:
        thinking = _DEFAULT_THINKING_BUDGET
    return effort, thinking


def default_max_tokens(backend: Backend, effort: str | None, thinking: str | int | None) -> int:
    """The token limit to use if --max-tokens is not given. It leaves room for the thinking."""
    if isinstance(thinking, int):
        return thinking + _ROOM_TO_ANSWER
    if thinking == "off":
        return backend.limits.max_tokens
    needed = 0
    if effort:
        needed = _MAX_TOKENS_BY_EFFORT.get(effort, 0)
    elif thinking == "on":
        needed = (
            REASONING_MAX_TOKENS if backend.limits.in_process else _MAX_TOKENS_BY_EFFORT["medium"]
        )
    return max(backend.limits.max_tokens, needed)


def second_try_max_tokens_for(params: Params, experiment: Experiment) -> int | None:
    """The token limit for the second try of a reply that the default limit cut off.

    Gives None if replies get no second try, as when the user has set --max-tokens.
    """
    if experiment.decoding.max_tokens or params.logprobs or params.vector:
        return None
    limit = params.max_tokens
    return min(8 * limit, max(2 * limit, _MAX_TOKENS_BY_EFFORT["high"]))


def _thinking_kind(thinking: str | int) -> Thinking:
    if isinstance(thinking, int):
        return "budget"
    return "off" if thinking == "off" else "on"


def _are_compatible(backend: Backend, effort: str, thinking: str | int) -> bool:
    if backend.facts.effort_governs_answer:
        return True
    return (thinking == "off") == (effort == "none") and not isinstance(thinking, int)


def _check_supported(params: Params, backend: Backend) -> None:
    supports, limits = backend.limits.supports, backend.limits
    if not backend.facts.temperature:
        supports -= {"temperature"}
    if params.is_without_thinking:
        supports |= limits.without_thinking
    for name, flag in _FLAGS.items():
        if getattr(params, name) is not None and name not in supports:
            can_stop = name in limits.without_thinking and "off" in backend.facts.thinking
            _refuse(backend, flag, "It needs --thinking off." if can_stop else "")
    facts = backend.facts
    if (
        facts.temperature_needs_no_thinking
        and params.temperature not in (None, 1)
        and thinks(params, facts)
    ):
        fix = "It needs --thinking off." if "off" in facts.thinking else ""
        _refuse(backend, "--temperature", fix)


def thinks(params: Params, facts: ModelFacts) -> bool:
    """Whether the model may think under these parameters."""
    if params.is_without_thinking:
        return False
    return params.asks_for_thinking or (facts.reasons and facts.thinks_by_default)


def _check_combinations(
    params: Params, task: Task, backend: Backend, experiment: Experiment
) -> None:
    """Refuse settings that the backend supports one by one, but that do not work together."""
    is_greedy = params.temperature == 0 or (backend.limits.greedy and not params.temperature)
    if task.draws > 1 and is_greedy:
        raise InputError("--draws: every draw would be the same. Pass a --temperature above 0.")
    if experiment.prompt.ask_again and backend.limits.greedy and is_greedy:
        raise InputError("--ask-again: the reply would be the same. Pass a --temperature above 0.")
    if (budget := params.thinking_budget) is not None:
        least = backend.facts.min_thinking_budget
        if not least <= budget < params.max_tokens:
            raise InputError(
                f"--thinking {budget}: it must be at least {least:,}, and below --max-tokens."
            )
    if params.tools and params.pattern:
        raise InputError("--constrain leaves this model no way to call a --tool. Keep one.")
    if params.logprobs and params.schema:
        raise InputError(
            "--constrain: JSON has no Yes as its first token. Pass --set score=stated."
        )
    in_process = backend.limits.in_process
    thinks_by_default = in_process and backend.facts.reasons and not params.is_without_thinking
    if params.logprobs and (params.asks_for_thinking or thinks_by_default):
        raise InputError(
            "Scoring by the first token leaves this model no room to think. Pass --thinking off."
        )
    if params.pattern and params.asks_for_thinking and in_process:
        raise InputError("--constrain leaves this model no room to think. Pass --thinking off.")


def _refuse(backend: Backend, flag: str, fix: str) -> NoReturn:
    route, model = backend.identity.route, backend.identity.model
    raise InputError(f"{flag}: {route}:{model} does not support it. {fix or 'Leave it out.'}")
