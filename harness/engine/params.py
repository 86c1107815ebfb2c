"""Choose the decoding parameters. One that the backend cannot honour is refused, never dropped."""

from ..backends import Backend
from ..catalog import Task
from ..core import InputError, Params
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
    """An encoder is sent no prompt, and a probe turns its embeddings into answers."""
    manifest, route = task.manifest, backend.identity.route
    if "vector" not in backend.limits.supports:
        if settings.probe or not manifest.prompt:
            needs = "--probe" if settings.probe else f"The task {task.name}"
            raise InputError(f"{needs} needs embeddings. Use a --backend such as embed:MODEL.")
        return task
    if task.is_retrieval and not settings.probe:
        return task
    can_probe = manifest.probe or manifest.answer in ("lineage", "name", "species")
    if not (can_probe and (probe := settings.probe or manifest.probe)):
        fix = "Use it for a retrieval task" + ", or pass --probe linear" * bool(can_probe)
        raise InputError(f"--backend {route}: gives embeddings, not text. {fix}.")
    if settings.prompt or settings.factors or settings.strategy or settings.draws:
        raise InputError(
            f"--backend {route}: is sent no prompt. Leave out --prompt, --set, --strategy and "
            "--draws."
        )
    return task.for_encoder(probe)


def choose_params(task: Task, backend: Backend, settings: Settings) -> Params:
    """For retrieval, this also settles the prompt's `score` level."""
    supports, route = backend.limits.supports, backend.identity.route
    score = _choose_score(task, supports, settings) if task.is_retrieval else None
    if "vector" in supports and task.is_retrieval and score != "similarity":
        raise InputError(
            f"--backend {route}: gives embeddings, not text. Use it for a retrieval task, with "
            "score=similarity."
        )
    constrain = settings.constrain
    if constrain is None:
        constrain = task.manifest.constrain and "pattern" in supports
    params = Params(
        settings.max_tokens or (1 if score == "logprobs" else backend.limits.max_tokens),
        settings.temperature,
        settings.reasoning_effort,
        task.answer.pattern(task.levels) if constrain else None,
        _ALTERNATIVES if score == "logprobs" else None,
        score == "similarity" or task.is_probed or None,
        task.levels.get("confidence") == "logprobs" or None,
    )
    is_greedy = params.temperature == 0 or (backend.limits.greedy and not params.temperature)
    if task.manifest.draws > 1 and is_greedy:
        raise InputError("--draws: every draw would be the same. Pass a --temperature above 0.")
    for name, flag in _FLAGS.items():
        if getattr(params, name) is not None and name not in supports:
            model = backend.identity.model
            raise InputError(f"{flag}: {route}:{model} does not support it. Leave it out.")
    return params


def _choose_score(task: Task, supports: frozenset[str], settings: Settings) -> str:
    if "score" not in settings.factors and "score" not in task.manifest.factors:
        offered = "logprobs" in supports and "logprobs" in task.prompt.factors.get("score", [])
        best = "logprobs" if offered else task.levels.get("score", "stated")
        task.levels["score"] = "similarity" if "vector" in supports else best
    return task.levels["score"]
