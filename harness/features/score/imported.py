"""Score answers that were gathered elsewhere, as an ordinary run."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ...catalog.loading import for_submission, with_levels
from ...catalog.task import Task
from ...checklists.gbif import name_service
from ...core import (
    Failure,
    InputError,
    Params,
    Reply,
    canonical_json,
    clean_text,
    counted,
    digest,
    some_of,
    user_path,
)
from ...datasets.dataset import Dataset
from ...datasets.imported import read_replies
from ...pipeline.data import DataReader, require_labels
from ...pipeline.experiment import Experiment, experiment_for
from ...pipeline.job import begin_run, make_spec
from ...pipeline.load import collecting_warnings
from ...pipeline.task import choose_task
from ...runs.resolver_choice import remember_choice, resolver_for_run
from ...runs.result import Result, result_of
from ...runs.run import Run
from ...settings import Frame
from ...storage.folder import RunFolder
from ...storage.info import IMPORTED, DataInfo, RunInfo, RunSpec, new_run
from ...suites.own_data.predictions import holds_predictions, read_predictions

_NO_REPLY = Failure("rejected", "the file of replies has none for it")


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
    settings = {
        "data": data,
        "data_options": data_options,
        "columns": columns,
        "download": download,
        "include_people": include_people,
        "ranks": ranks,
        "taxonomy": taxonomy,
        "fix_spelling": fix_spelling,
        "results": results or None,
        "cache": cache,
    }
    file, reader = user_path(replies), DataReader()
    with collecting_warnings() as notes:
        experiment = experiment_for(None, task, settings)
        loaded = choose_task(experiment, notes.warn)
        if not loaded.manifest.prompt:
            raise InputError(
                f"--replies: {loaded.name} is for encoders, and has no replies to score."
            )
        is_table, root = holds_predictions(file), experiment.data.path or loaded.local_data or "."
        texts = {} if is_table else read_replies(file, Path(root))
        listed = require_labels(reader.list_items(loaded, experiment, notes))
        found = reader.read_samples(listed, notes)
        loaded, dataset = found.task, found.dataset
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
    if unknown := [image for image in texts if image not in ids]:
        notes.warn(
            f"{file}: ignored {counted(len(unknown), 'image')} not in the data: {some_of(unknown)}."
        )
    spec = _imported_spec(
        loaded, dataclasses.replace(found, dataset=dataset).describe(), file, texts
    )
    return _store_and_score(loaded, new_run(spec, notes), dataset, texts, experiment)


def score_submission(
    task: str | Path,
    submission: str | Path,
    *,
    data: str | Path | None = None,
    data_options: Mapping[str, Any] | None = None,
    results: str | Path = "results",
) -> Result:
    """Score a file in a challenge's own format against the labels in `data`. No photo is needed."""
    settings = {"data": data, "data_options": data_options, "results": results or None}
    file, reader = user_path(submission), DataReader()
    with collecting_warnings() as notes:
        experiment = experiment_for(None, task, settings)
        loaded = choose_task(experiment, notes.warn)
        if not (form := loaded.submission):
            raise InputError(f"--submission: {loaded.name} has no such format. Use --replies.")
        loaded = for_submission(loaded)
        listed = reader.list_items(loaded, experiment, notes, submission=file.resolve())
        found = reader.read_samples(listed, notes)
        dataset = found.dataset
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
    if unknown := [id for id in answers if id not in ids]:
        raise InputError(
            f"{file}: {counted(len(unknown), form.key)} not in the truth: {some_of(unknown)}. "
            "Remove those rows, or check --data."
        )
    texts = {id: canonical_json(answer).decode() for id, answer in answers.items()}
    spec = _imported_spec(loaded, found.describe(), file, texts)
    return _store_and_score(loaded, new_run(spec, notes), dataset, texts, experiment)


def _store_and_score(
    task: Task,
    info: RunInfo,
    dataset: Dataset,
    texts: Mapping[str, str | None],
    experiment: Experiment,
) -> Result:
    """Store the answers as the replies of a run, and score that run."""
    scoring, cache = experiment.scoring, experiment.storage.cache
    folder, samples = RunFolder(experiment.storage.results / info.spec.name), dataset.samples
    choice = scoring.taxonomy, scoring.fix_spelling, cache, name_service(cache)
    with resolver_for_run(task, folder, *choice) as resolver, folder.locked():
        journal = folder.read_journal()
        info = begin_run(folder, info, dataset, cache)
        remember_choice(folder, scoring.taxonomy)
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
