"""Load a run's extras: the tools, candidates or strategy that go with the question."""

import dataclasses
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext
from typing import Any

from msgspec.structs import replace

from ..backends.local.fingerprint import Fingerprint
from ..catalog.conflicts import check_parts
from ..catalog.loading import for_own_strategy
from ..catalog.registry import is_own_code
from ..catalog.task import Task
from ..checklists.candidates import Candidates, candidates_among, read_candidates
from ..checklists.index import Checklist
from ..core import InputError, ToolSpec, Warn, require_known, some_of, user_path
from ..datasets.dataset import Item
from ..datasets.hints import FROM_LABELS
from ..plugins import Plugin, load_plugin, plugin_in_memory
from ..runs.documents import as_document
from ..runs.resolver_choice import checklist_file
from ..storage.info import Extras
from ..tools import checklist
from ..tools.tool import Tool, tool_from_function
from ..tools.zoom import ZOOM
from .experiment import Experiment

_DEFAULT_TOOL_TURNS, _DEFAULT_STRATEGY_TURNS = 6, 100
_DEFAULT_EXAMPLES = "4"


def is_own_strategy(strategy: str | Callable[..., str] | None) -> bool:
    """True if --strategy gives a user's function, and not the name of a built-in strategy."""
    return callable(strategy) or (strategy is not None and is_own_code(strategy))


class LoadedExtras:
    """The extras of one run, loaded and checked."""

    def __init__(self, experiment: Experiment, warn: Warn) -> None:
        self._settings, self._warn = experiment.prompt, warn
        if self._settings.retriever and not self._settings.examples_from:
            raise InputError("--retriever picks among other photos. Pass --examples-from PATH.")
        self._fingerprints: list[Fingerprint] = []
        self._indexes = experiment.storage.cache / "taxonomy"
        self._taxonomy = checklist_file(experiment.scoring.taxonomy)
        self.candidates = self._read_candidates()
        self.strategy = self._load_strategy()
        self.tools: dict[str, Tool] = {}
        """The tools whose functions have to be run, by name. Zoom is not among them."""
        self.specs: list[ToolSpec] = []
        """What the model is told of every tool, sorted by name."""
        for given in self._settings.tools:
            self._add_tool(given)

    def applied_to(self, task: Task) -> Task:
        """Give the task these extras, and the prompt levels that they imply."""
        settings, levels = self._settings, dict(task.levels)
        if (settings.candidates or settings.examples_from) and not task.answer.holds_lineage:
            flag = "--candidates" if settings.candidates else "--examples-from"
            raise InputError(f"{flag}: {task.name} asks for no lineage. Leave it out.")
        if settings.min_confidence is not None:
            if task.purpose != "compare":
                raise InputError("--min-confidence is for --probe zero-shot. Leave it out.")
            manifest = replace(task.manifest, min_confidence=settings.min_confidence)
            task = dataclasses.replace(task, manifest=manifest)
        if self._lists_candidates(task):
            levels["candidates"] = "on"
        if settings.examples_from and "examples" in levels and "examples" not in settings.factors:
            levels["examples"] = _DEFAULT_EXAMPLES
        task = dataclasses.replace(task, levels=levels, extras=self.as_stored())
        if settings.examples_from and not task.prompt.defines("answer"):
            raise InputError(
                "--examples-from needs a prompt that can show examples, such as taxonomy."
            )
        if self.strategy and settings.ask_again:
            raise InputError(
                "--ask-again: your own strategy decides when to ask again. Leave it out."
            )
        task = for_own_strategy(task) if self.strategy else task
        check_parts(task)
        self._warn_of_gaps(task)
        return task

    def with_label_candidates(self, task: Task, items: Sequence[Item]) -> Task:
        """Give a zero-shot probe the data's own labels as candidates, if the user gave none."""
        if task.purpose != "compare" or self.candidates or not any(item.target for item in items):
            return task
        self._warn(FROM_LABELS)
        if task.answer.holds_lineage:
            found = candidates_among(item.target for item in items if item.split != "novel")
            extras = replace(task.extras, candidates=as_document(found, dict))
            task = dataclasses.replace(task, extras=extras)
        if not task.texts_to_embed:
            raise InputError("--probe zero-shot: no label has a name. Pass --candidates FILE.")
        return task

    def refresh_fingerprint(self) -> None:
        for fingerprint in self._fingerprints:
            fingerprint.refresh_fingerprint()

    def as_stored(self) -> Extras:
        """The extras as run.json records them."""
        settings, max_turns = self._settings, None
        if self.strategy:
            max_turns = settings.max_turns or _DEFAULT_STRATEGY_TURNS
        elif self.specs:
            max_turns = settings.max_turns or _DEFAULT_TOOL_TURNS
        names = (spec.name for spec in self.specs)
        return Extras(
            tools={name: self.tools[name].version if name in self.tools else "" for name in names},
            max_turns=max_turns,
            strategy=f"{self.strategy.name}@{self.strategy.version}" if self.strategy else None,
            candidates=as_document(self.candidates, dict) if self.candidates else None,
            examples=(settings.retriever or "random") if settings.examples_from else None,
        )

    def _lists_candidates(self, task: Task) -> bool:
        """True if the prompt should list the candidates.

        It should, unless a strategy or probe uses them, or the user has set the factor
        `candidates`.
        """
        is_used = task.strategy.offers_options or task.is_probed
        if not self.candidates or is_used or "candidates" in self._settings.factors:
            return False
        if not ("candidates" in task.levels and task.prompt.uses("candidate_species")):
            self._warn(
                f"The prompt {task.prompt.name} cannot list --candidates. They are only counted."
            )
            return False
        return True

    def _warn_of_gaps(self, task: Task) -> None:
        sees_originals = self.strategy or ZOOM in self.specs
        has_jpeg = any(str(one).startswith("jpeg") for one in self._settings.perturbations)
        if sees_originals and has_jpeg:
            self._warn(
                "--perturb jpeg does less harm to a crop, which is cut from the photo compressed "
                "at full size. Do not set its scores beside those of a plain run."
            )
        if self.candidates and (task.strategy.offers_options or task.purpose == "compare"):
            unplaced = [
                one.lineage[-1] or one.lineage[-2]
                for one in self.candidates.taxa
                if not one.lineage[0]
            ]
            if unplaced := list(filter(None, unplaced)):
                self._warn(
                    f"--candidates gives no order for {some_of(unplaced)}, so it counts as Unknown "
                    "when they are chosen. Add the columns order and family, or pass --taxonomy."
                )

    def _read_candidates(self) -> Candidates | None:
        if not (file := self._settings.candidates):
            return None
        taxonomy = self._taxonomy
        with closing(Checklist(taxonomy, self._indexes)) if taxonomy else nullcontext() as known:
            return read_candidates(user_path(file), known, self._warn)

    def _load_strategy(self) -> Plugin | None:
        given = self._settings.strategy
        if not (given and is_own_strategy(given)):
            return None
        plugin = self._load_function(given, "--strategy")
        if len(plugin.parameters) != 3:
            raise InputError(f"--strategy: define it as {plugin.name}(photos, question, ask).")
        return plugin

    def _add_tool(self, given: str | Callable[..., Any]) -> None:
        if given == ZOOM.name:
            spec = ZOOM
        else:
            tool = self._load_tool(given)
            spec = tool.spec
            self.tools[spec.name] = tool
        shadows_zoom = spec.name == ZOOM.name and spec is not ZOOM
        if shadows_zoom or any(spec.name == other.name for other in self.specs):
            raise InputError(f"--tool: the name {spec.name} is taken. Drop or rename one.")
        self.specs = sorted([*self.specs, spec], key=lambda spec: spec.name)

    def _load_tool(self, given: str | Callable[..., Any]) -> Tool:
        if callable(given) or is_own_code(str(given)):
            plugin = self._load_function(given, "--tool")
            return tool_from_function(plugin.function, plugin.name, plugin.version)
        require_known("--tool", "tool", [str(given)], [ZOOM.name, checklist.NAME])
        if not (self._taxonomy or self.candidates):
            raise InputError(
                "--tool checklist has nothing to look in. Pass --taxonomy or --candidates."
            )
        return checklist.checklist_tool(self._taxonomy, self._indexes, self.candidates)

    def _load_function(self, given: str | Callable[..., Any], flag: str) -> Plugin:
        if isinstance(given, str):
            return load_plugin(given, f"{flag} {given}")
        self._fingerprints.append(fingerprint := Fingerprint(given))
        return plugin_in_memory(given, fingerprint.version)
