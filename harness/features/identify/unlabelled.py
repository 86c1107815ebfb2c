"""Prepare a run that names photos which have no labels."""

import dataclasses
from pathlib import Path

from msgspec.structs import replace

from ...catalog.choosing import with_levels
from ...catalog.task import Task
from ...core import InputError
from ...datasets.dataset import Listing, LoadContext
from ...pipeline.load import Model, PreparedRun
from ...scoring.named import NAMED_METRIC
from ...settings import Settings
from ...suites.own_data.unlabelled import UNLABELLED
from .thresholds import gives_one_name

USUAL_TASK = "own-taxa"


class UnlabelledRun(PreparedRun):
    """A run of a task's question on new photos. It keeps their `items`, and `account`."""

    def __init__(self, backend: Model, task: str, settings: Settings, sheet: Path) -> None:
        self._sheet = sheet
        super().__init__(backend, task, settings)

    def _load_task(self, name: str) -> Task:
        return for_unlabelled(super()._load_task(name))

    def _with_aids(self, task: Task) -> Task:
        task = super()._with_aids(task)
        if needs := _needs_of_labels(task):
            raise InputError(
                f"{needs}, and these photos have none. Run `harness eval` on labelled ones, and "
                "pass that run with --like."
            )
        return self._for_the_field(task) if task.name == USUAL_TASK and not task.is_probed else task

    def _for_the_field(self, task: Task) -> Task:
        """Nothing is known of the photos, so the prompt allows for anything."""
        settings = self.settings
        wanted = {"persona": "biologist", "empty": "allowed"}
        if task.has_one_reply and not settings["constrain"]:
            wanted |= {"confidence": "stated", "several": "allowed"}
        unchosen = {f: level for f, level in wanted.items() if f not in settings["factors"]}
        return with_levels(task, unchosen, may_widen=not settings["prompt"])

    def _list_items(self, task: Task, context: LoadContext) -> Listing:
        listing = super()._list_items(task, replace(context, sheet=self._sheet))
        self.items, self.account = listing.items, listing.account
        return listing._replace(classes=task.classes)


def for_unlabelled(task: Task) -> Task:
    """The task with its question as it is, and no labels to load or to score."""
    if not gives_one_name(task) or task.strategy.retrieves:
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
    return dataclasses.replace(task, manifest=manifest, added={})


def _needs_of_labels(task: Task) -> str | None:
    switches = task.switches
    if task.marker.by_class:
        return f"{task.name} takes its classes from the labels"
    if task.purpose == "embed":
        return "A probe learns from labels"
    if (task.purpose == "compare" or switches.lists_candidates) and not task.candidates:
        return "Without --candidates, the candidates come from the labels"
    if switches.examples and not task.aids.examples:
        return "Without --examples-from, the examples come from the labels"
    return None
