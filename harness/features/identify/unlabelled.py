"""Load a Job that names photos which have no labels."""

import dataclasses
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ...catalog.loading import with_levels
from ...catalog.task import Task
from ...core import InputError, Notes
from ...datasets.dataset import Listing
from ...pipeline.backend import choose_backend
from ...pipeline.data import DataReader, ListedData
from ...pipeline.examples import with_pool_examples
from ...pipeline.experiment import Experiment
from ...pipeline.extras import LoadedExtras
from ...pipeline.job import Job
from ...pipeline.load import collecting_warnings, make_job
from ...pipeline.params import choose_params
from ...pipeline.task import choose_task, fit_to_backend
from ...scoring.named import NAMED_METRIC
from ...suites.own_data.unlabelled import UNLABELLED
from .thresholds import asks_for_one_name

USUAL_TASK = "own-taxa"


class NewPhotos(NamedTuple):
    """The Job that names some photos, and the listing from which their sheet is written."""

    job: Job
    listing: Listing


def load_unlabelled(experiment: Experiment, sheet: Path) -> NewPhotos:
    """Load a task's question for new photos, with no labelled run to go by."""
    with collecting_warnings() as warnings:
        extras = LoadedExtras(experiment, warnings.warn)
        task = for_unlabelled(choose_task(experiment, warnings.warn))
        backend = choose_backend(experiment, warnings.warn)
        task = extras.applied_to(fit_to_backend(task, backend, experiment))
        if reason := _why_labels_are_needed(task):
            raise InputError(
                f"{reason}, and these photos have none. Run `harness eval` on labelled ones, and "
                "pass that run with --like."
            )
        if task.name == USUAL_TASK and not task.is_probed:
            task = _for_any_photo(task, experiment)
        params, reader = choose_params(task, backend, experiment, extras.specs), DataReader()
        listed = list_new_photos(reader, task, experiment, warnings, sheet)
        data = with_pool_examples(reader.read_samples(listed, warnings), experiment, warnings)
        job = make_job(experiment, backend, extras, data, params, warnings)
    return NewPhotos(job, listed.listing)


def list_new_photos(
    reader: DataReader, task: Task, experiment: Experiment, warnings: Notes, sheet: Path
) -> ListedData:
    """List the photos. They have no classes of their own, so the task keeps those it has."""
    listed = reader.list_items(task, experiment, warnings, sheet=sheet)
    listing = listed.listing._replace(classes=task.classes)
    return dataclasses.replace(listed, task=task, listing=listing)


def _for_any_photo(task: Task, experiment: Experiment) -> Task:
    """Nothing is known of the photos, so let the prompt allow for anything that they may show."""
    settings = experiment.prompt
    wanted = {"persona": "biologist", "empty": "allowed"}
    if task.has_one_reply and not experiment.decoding.constrain:
        wanted |= {"confidence": "stated", "several": "allowed"}
    unchosen = {factor: level for factor, level in wanted.items() if factor not in settings.factors}
    return with_levels(task, unchosen, may_widen=not settings.template)


def for_unlabelled(task: Task) -> Task:
    """Keep the task's question, and take away its labels and its scores."""
    if not asks_for_one_name(task) or task.strategy.retrieves:
        raise InputError(f"{task.name} asks for no lineage or class, so it cannot name photos.")
    if task.strategy.offers_options:
        raise InputError(
            f"--strategy {task.strategy.name} builds its options from the labels, so it cannot "
            "name new photos. Use another."
        )
    manifest = replace(
        task.manifest,
        data=type(task.manifest.data)(UNLABELLED.name),
        metrics=[NAMED_METRIC.name],
        headline=list(NAMED_METRIC.terms),
        submission=None,
        notice=None,
    )
    return dataclasses.replace(task, manifest=manifest, added_metrics={})


def _why_labels_are_needed(task: Task) -> str | None:
    switches = task.switches
    if task.marker.by_class:
        return f"{task.name} takes its classes from the labels"
    if task.purpose == "embed":
        return "A probe learns from labels"
    if (task.purpose == "compare" or switches.lists_candidates) and not task.candidates:
        return "Without --candidates, the candidates come from the labels"
    if switches.examples and not task.extras.examples:
        return "Without --examples-from, the examples come from the labels"
    return None
