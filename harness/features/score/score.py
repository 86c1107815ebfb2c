"""Score a stored run again, perhaps with another checklist or a metric of the user's own."""

from collections.abc import Callable, Sequence
from pathlib import Path

from ...checklists.gbif import name_service
from ...core import InputError, log, user_path
from ...files.writing import cannot_write
from ...plugins import load_plugin, plugin_in_memory
from ...runs.finding import open_run
from ...runs.records import digest_of_answer
from ...runs.resolver_choice import NONE, has_taxonomy_none, opened_resolver, remember_choice
from ...runs.result import Result, result_of
from ...runs.run import Run
from ...scoring.custom import custom_metric, custom_value, meaning_of
from ...storage.names import RunRef, checked_name, give_name

OwnMetric = str | Callable[..., float | None]


def score(
    run: RunRef,
    *,
    name: str | None = None,
    metric: OwnMetric | Sequence[OwnMetric] = (),
    taxonomy: str | Path | None = None,
    fix_spelling: bool = False,
    results: str | Path = "results",
    cache: str | Path = "cache",
) -> Result:
    """Score a run again from its folder alone. `run` is its path, or its name under `results`.

    `taxonomy` is a checklist of synonyms, "none" or "gbif". Without it, the run keeps whichever it
    last used, and any names that still wait for GBIF are looked up.
    `name` is what to call the run from now on. `metric` adds your own, as a function or as
    FILE.py:FUNCTION; its value for each sample is kept with the run.
    """
    stored = open_run(run, results)
    if name is not None:
        give_name(stored.folder, checked_name(name))
    for warning in stored.info.warnings:
        log.warning(warning)
    if taxonomy is None and has_taxonomy_none(stored.folder):
        taxonomy = NONE
    service = name_service(user_path(cache))
    with opened_resolver(
        stored.task, stored.folder, taxonomy, fix_spelling, cache, service
    ) as resolver:
        stored.resolver = resolver
        result = result_of(stored, stored.rescore())
    remember_choice(stored.folder, taxonomy)
    if not metric:
        return result
    metrics = [metric] if isinstance(metric, str) or callable(metric) else metric
    _add_metrics(open_run(run, results), metrics)
    stored = open_run(run, results)
    return result_of(stored, stored.rescore())


def _add_metrics(run: Run, given: Sequence[OwnMetric]) -> None:
    """Compute the user's metrics for every sample, and store the values in the run's folder."""
    added, rows = run.folder.read_added_metrics(), run.with_records(run.replayed())
    for one in given:
        plugin = (
            load_plugin(one, f"--metric {one}") if isinstance(one, str) else plugin_in_memory(one)
        )
        custom_metric(plugin)  # Called only to refuse a wrong signature.
        if plugin.name in run.scores.metrics and plugin.name not in added.meanings:
            raise InputError(f"--metric: the run has a score called {plugin.name}. Rename yours.")
        try:
            added.values[plugin.name] = {row.sample.id: custom_value(plugin, row) for row in rows}
        except Exception as error:  # noqa: BLE001 (the user's code runs here)
            raise InputError(f"--metric: {plugin.name} raised {error!r}. Correct it.") from None
        added.seen[plugin.name] = {row.sample.id: digest_of_answer(row.record) for row in rows}
        added.meanings[plugin.name] = meaning_of(plugin)
    try:
        run.folder.write_json_file("metrics-added.json", added)
    except OSError as error:
        raise cannot_write(run.folder.path, error) from None
