"""Choose the task that an Experiment names, and fit it to the backend."""

import dataclasses

from ..backends.backend import Backend
from ..catalog.loading import for_encoder, load_task, with_options
from ..catalog.task import Task
from ..core import InputError, Warn
from ..prompting.switches import with_best_score_level
from .experiment import Experiment
from .extras import is_own_strategy


def choose_task(experiment: Experiment, warn: Warn) -> Task:
    """Read the task's manifest and prompt, with the changes that the settings make to them."""
    data, prompt = experiment.data, experiment.prompt
    task = load_task(experiment.task, prompt.template, prompt.factors, warn, data.ranks)
    strategy = None if is_own_strategy(prompt.strategy) else prompt.strategy
    keys = {"strategy": strategy, "draws": prompt.draws, "views": prompt.views}
    return with_options(task, data.options, **{key: value for key, value in keys.items() if value})


def fit_to_backend(task: Task, backend: Backend, experiment: Experiment) -> Task:
    """Give the task as this backend can do it. An encoder gets no prompt, and a probe answers."""
    manifest, settings = task.manifest, experiment.prompt
    supports, route = backend.limits.supports, backend.identity.route
    is_encoder = "vector" in supports
    gives_no_text = f"--backend {route}: gives embeddings, not text. Use it for a retrieval task"
    if task.strategy.retrieves and not settings.probe:
        chosen = [*settings.factors, *manifest.factors]
        levels = with_best_score_level(task.prompt, task.levels, chosen, supports)
        task = dataclasses.replace(task, levels=levels)
        if is_encoder and not task.switches.by_similarity:
            raise InputError(f"{gives_no_text}, with score=similarity.")
        return task
    if not is_encoder:
        if settings.probe or not manifest.prompt:
            needs = "--probe" if settings.probe else f"The task {task.name}"
            raise InputError(f"{needs} needs embeddings. Use a --backend such as embed:MODEL.")
        return task
    if not (manifest.probe or task.answer.has_one_label):
        raise InputError(f"{gives_no_text}.")
    if not (probe := settings.probe or manifest.probe):
        raise InputError(f"{gives_no_text}, or pass --probe linear.")
    if settings.template or settings.factors or settings.strategy or settings.draws:
        raise InputError(
            f"--backend {route}: is sent no prompt. Leave out --prompt, --set, --strategy and "
            "--draws."
        )
    return for_encoder(task, probe)
