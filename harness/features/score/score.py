"""Score without asking: a stored run, or replies that were gathered elsewhere."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ...catalog.choosing import for_submission, load_task, with_levels, with_options
from ...catalog.task import Task
from ...checklists.gbif import name_service
from ...core import (
    Failure,
    InputError,
    Notes,
    Params,
    Reply,
    canonical_json,
    clean_text,
    counted,
    digest,
    log,
    some_of,
    user_path,
)
from ...datasets.dataset import Dataset
from ...datasets.gathered import read_replies
from ...files.writing import cannot_write
from ...pipeline.data import (
    describe_data,
    find_data,
    fitted_to,
    list_items,
    load_samples,
    require_labels,
    task_for,
)
from ...pipeline.experiment import read_settings
from ...pipeline.load import begin_run, make_spec
from ...plugins import load_plugin, plugin_in_memory
from ...runs.finding import open_run
from ...runs.records import digest_of_answer
from ...runs.resolver_choice import (
    NONE,
    has_taxonomy_none,
    opened_resolver,
    remember_choice,
    resolver_for_run,
)
from ...runs.result import Result, result_of
from ...runs.run import Run
from ...scoring.custom import custom_metric, meaning_of, own_value
from ...settings import Frame, Settings, chosen_ranks, data_path
from ...storage.folder import RunFolder
from ...storage.info import IMPORTED, DataInfo, RunInfo, RunSpec, new_run
from ...storage.names import RunRef, checked_name, give_name
from ...suites.own_data.predictions import holds_predictions, read_predictions

OwnMetric = str | Callable[..., float | None]
_NO_REPLY = Failure("rejected", "the file of replies has none for it")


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
    _add_metrics(
        open_run(run, results), [metric] if isinstance(metric, str) or callable(metric) else metric
    )
    stored = open_run(run, results)
    return result_of(stored, stored.rescore())


def _add_metrics(run: Run, given: Sequence[OwnMetric]) -> None:
    added, rows = run.folder.read_added_metrics(), run.with_records(run.replayed())
    for one in given:
        plugin = (
            load_plugin(one, f"--metric {one}") if isinstance(one, str) else plugin_in_memory(one)
        )
        custom_metric(plugin)  # It refuses a wrong signature.
        if plugin.name in run.scores.metrics and plugin.name not in added.meanings:
            raise InputError(f"--metric: the run has a score called {plugin.name}. Rename yours.")
        try:
            added.values[plugin.name] = {row.sample.id: own_value(plugin, row) for row in rows}
        except Exception as error:  # noqa: BLE001 (the user's code runs here)
            raise InputError(f"--metric: {plugin.name} raised {error!r}. Correct it.") from None
        added.seen[plugin.name] = {row.sample.id: digest_of_answer(row.record) for row in rows}
        added.meanings[plugin.name] = meaning_of(plugin)
    try:
        run.folder.write_extra("metrics-added.json", added)
    except OSError as error:
        raise cannot_write(run.folder.path, error) from None


def score_replies(
    task: str | Path | None,
    replies: str | Path,
    *,
    data: str | Path | Frame | None = None,
    data_options: Mapping[str, Any] | None = None,
    columns: Mapping[str, str] | None = None,
    download: bool = False,
    include_people: bool = False,
    ranks: str | Sequence[str] | None = None,
    taxonomy: str | Path | None = None,
    fix_spelling: bool = False,
    results: str | Path = "results",
    cache: str | Path = "cache",
) -> Result:
    """Score answers that were gathered elsewhere. With None for a task, `data` is your own photos.

    `replies` is JSON Lines of {"image": path within `data`, "reply": text or null}, a table of
    photos and names, or SpeciesNet's output. They become a run folder like any other. A null or
    absent reply counts as failed.
    """
    notes, file = Notes(), user_path(replies)
    settings = read_settings(
        {"data": data, "data_options": data_options, "columns": columns, "download": download}
        | {"include_people": include_people, "ranks": ranks}
        | {"results": results or None, "cache": cache}
        | {"taxonomy": taxonomy, "fix_spelling": fix_spelling}
    )
    with notes.taking_input_warnings():
        loaded = load_task(task_for(task, settings), None, {}, notes.warn, chosen_ranks(settings))
        loaded = with_options(loaded, settings["data_options"])
        if not loaded.manifest.prompt:
            raise InputError(
                f"--replies: {loaded.name} is for encoders, and has no replies to score."
            )
        is_table, root = holds_predictions(file), data_path(settings) or loaded.local_data or "."
        texts = {} if is_table else read_replies(file, Path(root))
        found = find_data(loaded, settings, notes.warn)
        listing = require_labels(list_items(loaded, found.context), found.context.path)
        loaded = fitted_to(listing, loaded, settings, notes.warn)
        dataset = load_samples(loaded, found.context, listing)
        if is_table:
            texts, levels = read_predictions(file, dataset, found.context)
            loaded = with_levels(loaded, levels, may_widen=True)
    samples = [replace(sample, fault=None) for sample in dataset.samples]
    dataset = replace(dataset, samples=samples)
    ids = {sample.id for sample in samples}
    if not ids & texts.keys():
        raise InputError(
            f"{file}: none of its images is in the data. Paths are relative to --data, "
            f"like {samples[0].id}."
        )
    if strays := [image for image in texts if image not in ids]:
        notes.warn(
            f"{file}: ignored {counted(len(strays), 'image')} not in the data: {some_of(strays)}."
        )
    spec = _imported_spec(loaded, describe_data(dataset, found), file, texts)
    return _as_run(loaded, new_run(spec, notes), dataset, texts, settings)


def score_submission(
    task: str | Path,
    submission: str | Path,
    *,
    data: str | Path | None = None,
    data_options: Mapping[str, Any] | None = None,
    results: str | Path = "results",
) -> Result:
    """Score a file in a challenge's own format against the labels in `data`. No photo is needed."""
    notes, file = Notes(), user_path(submission)
    settings = read_settings(
        {"data": data, "data_options": data_options, "results": results or None}
    )
    with notes.taking_input_warnings():
        loaded = with_options(load_task(str(task), None, {}, notes.warn), settings["data_options"])
        if not (form := loaded.submission):
            raise InputError(f"--submission: {loaded.name} has no such format. Use --replies.")
        loaded = for_submission(loaded)
        found = find_data(loaded, settings, notes.warn)
        dataset = load_samples(loaded, replace(found.context, submitted=file.resolve()))
        answers = form.read(file, dataset.classes)
    if not any(sample.target for sample in dataset.samples):
        raise InputError(
            f"--data: {found.source} holds no true labels for these samples. Add them."
        )
    ids = dict.fromkeys(sample.id for sample in dataset.samples)
    if missing := [id for id in ids if id not in answers]:
        raise InputError(
            f"{file}: {counted(len(missing), form.key)} of the truth missing: {some_of(missing)}. "
            "Give each a row, or check that --data is the split that the file answers."
        )
    if strays := [id for id in answers if id not in ids]:
        raise InputError(
            f"{file}: {counted(len(strays), form.key)} not in the truth: {some_of(strays)}. Remove "
            "those rows, or check --data."
        )
    texts = {id: canonical_json(answer).decode() for id, answer in answers.items()}
    spec = _imported_spec(loaded, describe_data(dataset, found), file, texts)
    return _as_run(loaded, new_run(spec, notes), dataset, texts, settings)


def _as_run(
    task: Task,
    info: RunInfo,
    dataset: Dataset,
    texts: Mapping[str, str | None],
    settings: Settings,
) -> Result:
    folder = RunFolder(user_path(settings["results"]) / info.spec.name)
    samples, service = dataset.samples, name_service(user_path(settings["cache"]))
    with resolver_for_run(task, folder, settings, service) as resolver, folder.claimed():
        journal = folder.read_journal()
        info = begin_run(folder, info, dataset, user_path(settings["cache"]))
        remember_choice(folder, settings["taxonomy"])
        for sample in samples:
            if (text := texts.get(sample.id)) is None:
                journal.add_failure(sample.id, _NO_REPLY)
            elif not journal.reply(sample.id):
                journal.add_reply(sample.id, Reply(text), request=None)
        with folder.writing(journal):
            run = Run(folder, info, samples, journal)
            run.resolver = resolver
            return result_of(run, run.finish())


def _imported_spec(
    task: Task, data: DataInfo, file: Path, texts: Mapping[str, str | None]
) -> RunSpec:
    identity = {"route": IMPORTED, "model": clean_text(file.stem), "digest": digest(texts)}
    return make_spec(task, identity, Params(max_tokens=0), data, period=None)
