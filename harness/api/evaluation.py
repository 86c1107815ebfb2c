"""Ask a model, keep its replies, and score them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ..backends import Backend, Price, Target, find_price, resolve_backend
from ..catalog import load_task
from ..core import UNASKED, Outcome, Request, Sample, request_keys
from ..dispatch import Cache, Dispatcher, Needs, Progress, Spending, Store
from ..runs import Journal, RunFolder, choose_period, exclusively
from ..strategies import unanswered
from .notes import Notes
from .result import Interrupted, Result
from .scoring import finish_run
from .settings import Settings, read_settings
from .setup import choose_params, load_data, make_spec, new_run


def evaluate(
    backend: str,
    task: str | Path,
    *,
    on_progress: Callable[[Progress], None] | None = None,
    **settings: Any,
) -> Result:
    """Run `task` on `backend`, asking only for replies that are not stored yet.

    `settings` are the flags of `harness eval` with underscores, such as `data`, `limit`, `seed`,
    `prompt`, `base_url`, `concurrency`, `period`, `results` and `cache`. `factors` and `options`
    are dictionaries, for `--set` and `--option`.

    Raises InputError before anything is sent. An incomplete run is returned, not raised: check
    `Result.status`. Ctrl-C raises Interrupted, a KeyboardInterrupt that holds the result so far.
    """
    return Evaluation(backend, str(task), read_settings(settings)).run(on_progress or _ignore)


class Evaluation:
    """A run that has been checked and loaded, with nothing sent or written yet."""

    def __init__(self, backend: str, task: str, settings: Settings) -> None:
        self._settings, self._notes = settings, Notes()
        warn, results = self._notes.warn, Path(settings.results).expanduser()
        self._task = load_task(task, settings.prompt, settings.factors, warn)
        self._backend = resolve_backend(
            Target(backend, warn, settings.timeout, settings.base_url, settings.options)
        )
        params = choose_params(self._task, self._backend, settings)
        self._dataset, data = load_data(self._task, settings, warn)
        spec = make_spec(self._task, self._backend.identity, params, data, settings.period)
        if spec.period is None and not self._backend.limits.pinned:
            spec = replace(spec, period=choose_period(spec, results, warn))
        self._spec, self._folder = spec, RunFolder(results / spec.name)

    def run(self, on_progress: Callable[[Progress], None]) -> Result:
        samples, folder, spec = self._dataset.samples, self._folder, self._spec
        with (
            Cache(Path(self._settings.cache).expanduser()) as cache,
            exclusively(cache.folder / "locks" / spec.name),
            folder.claimed(),
        ):
            journal = folder.read_journal()
            store = Store(journal, cache, spec.model, spec.period)
            needs = self._needs(store)
            to_ask = [sample for sample in samples if needs(sample)]
            if to_ask:
                self._backend.open()
            cached = sum(not sample.fault for sample in samples) - len(to_ask)
            info = folder.begin(replace(new_run(spec, self._notes), cached=cached), samples)
            if not to_ask:
                with folder.writing(journal):
                    return finish_run(folder, info, samples, journal, _nothing_spent(journal))
            dispatcher = Dispatcher(
                self._backend,
                self._dataset.photos,
                store,
                Spending(_price(self._backend)),
                needs,
                self._concurrency(),
                self._settings.retries,
                on_progress,
            )
            with folder.writing(journal):
                dispatcher.run(to_ask)
            info = replace(info, stopped=dispatcher.stop_reason)
            result = finish_run(folder, info, samples, journal, dispatcher.spending.usd)
        if dispatcher.interrupted:
            raise Interrupted(result)
        return result

    def _concurrency(self) -> int:
        limits = self._backend.limits
        return (
            limits.concurrency
            if limits.pinned
            else self._settings.concurrency or limits.concurrency
        )

    def _needs(self, store: Store) -> Needs:
        key_of = request_keys(self._spec.backend, self._spec.period)

        def recall(sample: Sample, request: Request) -> tuple[str, Outcome]:
            key = key_of(request)
            return key, store.recall(key, request) or UNASKED

        return partial(unanswered, self._task.strategy(self._spec.params), recall=recall)


def _price(backend: Backend) -> Price | None:
    return (lambda usage: 0.0) if backend.limits.pinned else find_price(backend.identity)


def _nothing_spent(journal: Journal) -> float | None:
    """Zero, except that an unknown price is never shown as one."""
    return None if any(reply.cost_usd is None for reply in journal.replies.values()) else 0.0


def _ignore(progress: Progress) -> None:
    pass
