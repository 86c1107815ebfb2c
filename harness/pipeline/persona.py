"""Keep the persona that replies were paid for with, where the labels do not show their kingdom."""

from itertools import islice

from ..backends.backend import Backend
from ..catalog.task import Task
from ..core import Notes, Params, request_keys
from ..dispatch.cache import Cache
from ..dispatch.fallback_keys import fallback_keys
from ..storage.period_names import standard_period
from ..storage.periods import current_quarter, previous_quarter
from .data import TaskData, fit_prompt
from .experiment import Experiment

_MOST_TRIED = 50


def task_with_cached_persona(
    original: Task,
    data: TaskData,
    backend: Backend,
    params: Params,
    experiment: Experiment,
    warnings: Notes,
) -> Task | None:
    """Give the task with its `original` persona, if the cache holds replies only to that prompt.

    Labels that are bare binomials get a general persona, since they may be plants. They may also
    be animals, and then replies to the task's own persona are right and must not be bought again.
    Last quarter's replies count too, so that a quarterly run goes on asking the same question.
    """
    listing, persona = data.listing, original.levels.get("persona")
    if not listing.report.may_be_animals or data.task.levels.get("persona") == persona:
        return None
    if not experiment.storage.cache.is_dir():
        return None
    levels = {factor: level for factor, level in listing.levels.items() if factor != "persona"}
    kept = fit_prompt(original, listing._replace(levels=levels), experiment, lambda message: None)
    kept = kept.with_classes(listing.classes)
    usable = (sample for sample in data.dataset.samples if sample.is_tested and not sample.fault)
    samples = list(islice(usable, _MOST_TRIED))

    def is_cached(task: Task, cache: Cache) -> bool:
        requests = [task.first_request(params, sample.inputs) for sample in samples]
        keys: list[str] = []
        typed = experiment.storage.period
        standard = typed and standard_period(typed)
        for period in {typed, standard, None, current_quarter(), previous_quarter()}:
            keys += map(request_keys(backend.identity, period), requests)
            fallbacks = fallback_keys(backend, [period], (), None)
            keys += [fallback.key for request in requests for fallback in fallbacks(request)]
        return any(key in cache for key in keys)

    with Cache(experiment.storage.cache) as cache:
        if not is_cached(kept, cache) or is_cached(data.task, cache):
            return None
    warnings.warn(
        f"Asking as a {persona}, as for the replies in the cache. If the photos are not all "
        "of animals, pass --set persona=biologist."
    )
    return kept
