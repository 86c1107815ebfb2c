"""Keep the persona that replies were paid for with, where the labels do not show their kingdom."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from ..backends.backend import Backend
from ..catalog.task import Task
from ..core import Params, Sample, request_keys
from ..dispatch.cache import Cache
from ..dispatch.fallback_keys import earlier_keys
from ..storage.periods import current_quarter, previous_quarter

_MOST_TRIED = 50


def is_cached_only_with_former_prompt(
    former: Task,
    usual: Task,
    samples: Sequence[Sample],
    backend: Backend,
    params: Params,
    period: str | None,
    folder: Path,
) -> bool:
    """Whether the cache answers these samples with the former prompt, and not with the usual.

    Last quarter's count too, so that a quarterly run goes on asking the same question.
    """
    if not folder.is_dir():
        return False
    tried = list(islice((s for s in samples if s.is_tested and not s.fault), _MOST_TRIED))
    periods = {period, None, current_quarter(), previous_quarter()}

    def is_cached(task: Task, cache: Cache) -> bool:
        requests = [task.opening(params, sample.inputs) for sample in tried]
        keys = set()
        for one in periods:
            keys |= {*map(request_keys(backend.identity, one), requests)}
            earlier = earlier_keys(backend, one, (), None)
            keys |= {found.key for request in requests for found in earlier(request)}
        return bool(keys.difference(cache.lacking(iter(keys))))

    with Cache(folder) as cache:
        return is_cached(former, cache) and not is_cached(usual, cache)
