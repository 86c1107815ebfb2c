"""Choose the decoding parameters. One that the backend cannot honour is refused, never dropped."""

import dataclasses

from ..backends import Backend
from ..catalog import Task, for_encoder
from ..core import InputError, Params
from ..prompting import with_best_score
from ..settings import Settings

_ALTERNATIVES = 20
_FLAGS = {
    "temperature": "--temperature",
    "reasoning_effort": "--reasoning-effort",
    "pattern": "--constrain",
    "logprobs": "--set score=logprobs",
    "token_logprobs": "--set confidence=logprobs",
    "vector": "--set score=similarity",
}


def suited_to(backend: Backend, task: Task, settings: Settings) -> Task:
    """The task as this backend can do it. An encoder is sent no prompt, and a probe answers."""
    manifest, route, supports = task.manifest, backend.identity.route, backend.limits.supports
    if task.strategy.retrieves and not settings["probe"]:
        chosen = [*settings["factors"], *manifest.factors]
        task = dataclasses.replace(
            task, levels=with_best_score(task.prompt, task.levels, chosen, supports)
        )
        if "vector" in supports and not task.switches.by_similarity:
            raise InputError(
                f"--backend {route}: gives embeddings, not text. Use it for a retrieval task, with "
                "score=similarity."
            )
        return task
    if "vector" not in supports:
        if settings["probe"] or not manifest.prompt:
            needs = "--probe" if settings["probe"] else f"The task {task.name}"
            raise InputError(f"{needs} needs embeddings. Use a --backend such as embed:MODEL.")
        return task
    can_probe = manifest.probe or task.answer.has_one_label
    if not (can_probe and (probe := settings["probe"] or manifest.probe)):
        other_fix = ", or pass --probe linear" if can_probe else ""
        raise InputError(
            f"--backend {route}: gives embeddings, not text. Use it for a retrieval "
            f"task{other_fix}."
        )
    if settings["prompt"] or settings["factors"] or settings["strategy"] or settings["draws"]:
        raise InputError(
            f"--backend {route}: is sent no prompt. Leave out --prompt, --set, --strategy and "
            "--draws."
        )
    return for_encoder(task, probe)


def choose_params(task: Task, backend: Backend, settings: Settings) -> Params:
    """The parameters of the run's requests, from the settings and the prompt's switches."""
    supports, switches = backend.limits.supports, task.switches
    constrain = settings["constrain"]
    if constrain is None:
        constrain = task.manifest.constrain and "pattern" in supports
    params = Params(
        max_tokens=settings["max_tokens"]
        or (1 if switches.by_first_token else backend.limits.max_tokens),
        temperature=settings["temperature"],
        reasoning_effort=settings["reasoning_effort"],
        pattern=task.answer.pattern(switches) if constrain else None,
        logprobs=_ALTERNATIVES if switches.by_first_token else None,
        vector=switches.by_similarity or task.is_probed or None,
        token_logprobs=switches.token_confidence or None,
    )
    is_greedy = params.temperature == 0 or (backend.limits.greedy and not params.temperature)
    if task.draws > 1 and is_greedy:
        raise InputError("--draws: every draw would be the same. Pass a --temperature above 0.")
    for name, flag in _FLAGS.items():
        if getattr(params, name) is not None and name not in supports:
            route, model = backend.identity.route, backend.identity.model
            raise InputError(f"{flag}: {route}:{model} does not support it. Leave it out.")
    return params
