"""A manifest with its names resolved."""

import inspect
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import replace

from ..core import (
    TRAIN,
    Categories,
    Dialogue,
    InputError,
    Inputs,
    Params,
    Record,
    Request,
    Warn,
    unknown_name,
    validated,
)
from ..datasets import (
    Dataset,
    Listing,
    LoadContext,
    Loader,
    build_with_hints,
    custom_loader,
    for_probing,
    pair_up,
    with_choices,
    with_distinct_names,
    with_views,
)
from ..files import read_text, read_toml
from ..prompting import Prompt
from ..scoring import Metric, counts_faults, custom_metric, name_metrics
from ..strategies import Question, with_draws
from ..suites.judge.grades import grades_format
from .conflicts import conflicts
from .files import find_file
from .manifest import Manifest
from .own_code import is_own_code, load_own_code, own_code
from .parts import ANSWERS, LOADERS, METRICS, PROBES, READOUTS, STRATEGIES, SUBMISSIONS, part

_NO_PROMPT = Prompt("none", "No prompt is sent.")


class Task:
    def __init__(
        self,
        name: str,
        manifest: Manifest,
        prompt: Prompt,
        levels: dict[str, str],
        file: Path,
        classes: Categories = (),
    ) -> None:
        self.name, self.manifest, self.file = name, manifest, file
        self.prompt = prompt.with_classes([one.names[0] for one in classes if one.names])
        self.levels, self.classes = levels, classes
        where = str(file)
        answers = ANSWERS | {"grades": grades_format(tuple(prompt.criteria))}
        self.answer = part(answers, "answer format", manifest.answer, where)
        if not self.answer.fields:
            raise InputError(
                f"prompt {prompt.name}: a rubric needs [criteria] in its front matter."
            )
        self._strategy = part(STRATEGIES, "strategy", manifest.strategy, where)
        self._readout = manifest.readout and part(READOUTS, "readout", manifest.readout, where)
        self.submission = (
            part(SUBMISSIONS, "submission", manifest.submission, where)
            if manifest.submission
            else None
        )
        for conflict in conflicts(manifest, prompt, levels):
            raise InputError(f"{name}: {conflict}. Change one of the two.")

    @cached_property
    def metrics(self) -> list[Metric]:
        # The paper's rules read one reply, and mean nothing for several or for a letter.
        is_plain = (self.manifest.strategy, self.manifest.draws) == ("single", 1)
        names = [n for n in self.manifest.metrics if is_plain or n != "terraincognita-paper"]
        return [*map(self._metric, names), name_metrics]

    @property
    def fields(self) -> tuple[str, ...]:
        """Of the answers that are scored."""
        if self.is_probed:
            return self.answer.fields if self.manifest.answer == "lineage" else ("class",)
        return (*self.answer.fields, "class") if self._readout else self.answer.fields

    @property
    def kind(self) -> tuple[str, bool]:
        """Only runs of one kind can be paired."""
        answer = "class" if "class" in self.fields else self.manifest.answer
        return answer, self.levels.get("score") == "similarity"

    @property
    def is_probed(self) -> bool:
        return self.manifest.readout in PROBES

    def lower_is_better(self, metric: str) -> bool:
        return metric in self.manifest.lower_is_better or counts_faults(metric)

    def read_out(self, records: Iterator[Record]) -> Iterator[Record]:
        return self._readout(records, self.classes, self.fields) if self._readout else records

    @property
    def local_data(self) -> Path | None:
        return self.file.parent / self.manifest.data.path if self.manifest.data.path else None

    def strategy(self, params: Params) -> Dialogue:
        once = self._strategy(Question(self.prompt, self.levels, self.answer, params))
        return with_draws(once, self.manifest.draws) if self.manifest.draws > 1 else once

    @property
    def most_turns(self) -> int:
        return len(self.answer.fields) if self.manifest.strategy == "rank-by-rank" else 1

    def opening(self, params: Params, inputs: Inputs) -> Request:
        return next(self.strategy(params)(inputs))[0]

    def with_options(self, options: Mapping[str, Any], **ways: Any) -> "Task":
        """The same task with some of its loader's options, or ways of asking, overridden."""
        chosen = {name: value for name, value in ways.items() if value is not None}
        part(STRATEGIES, "strategy", chosen.get("strategy", "single"), "--strategy")
        given = self.checked_options(options, "--data-option")
        data = replace(self.manifest.data, options=self.manifest.data.options | given)
        manifest = replace(self.manifest, data=data, **chosen)
        return Task(self.name, manifest, self.prompt, self.levels, self.file)

    def with_classes(self, classes: Categories) -> "Task":
        return Task(self.name, self.manifest, self.prompt, self.levels, self.file, classes)

    def for_encoder(self, probe: str) -> "Task":
        part(PROBES, "probe", probe, "--probe")
        return self._unprompted(strategy=f"embed-{self.manifest.pool}", readout=probe, draws=1)

    def for_submission(self) -> "Task":
        return self._unprompted(strategy="single", answer="submitted", readout=None, draws=1)

    def list_items(self, context: LoadContext) -> Listing:
        """All that the loader lists, of every split."""
        path = context.path
        if not path.exists():
            raise InputError(f"--data: {path} does not exist. Check the path.")
        try:
            found = self._loader(replace(context, use=self._use), **self.manifest.data.options)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}. Check its permissions.") from None
        listing = found if isinstance(found, Listing) else Listing(found, ())
        if not listing.items:
            raise InputError(f"{path}: no photo has a row of labels. Check the names in the table.")
        warn = context.warn if self._use == "ask" else lambda warning: None
        return Listing(listing.items, with_distinct_names(listing.classes, warn))

    def load(self, context: LoadContext) -> Dataset:
        items, classes = self.list_items(context)
        if self.is_probed:
            items = for_probing(items, context)
        elif not (items := [item for item in items if item.split != TRAIN]):
            raise InputError(f"{context.path}: every photo is for training. Mark some as test.")
        if self.manifest.views:
            items = with_views(items, self.manifest.views)
        if self._use == "score":
            items = [replace(item, photos=()) for item in items]
        if self.manifest.strategy == "multiple-choice":
            items = with_choices(items, context)
        dataset = replace(build_with_hints(items, context), classes=classes)
        if self.is_retrieval and self.levels.get("score") != "similarity":
            return replace(dataset, samples=pair_up(dataset.samples))
        return dataset

    @property
    def is_retrieval(self) -> bool:
        return self.manifest.strategy == "relevance"

    @property
    def _use(self) -> Literal["ask", "embed", "score"]:
        if self.manifest.answer == "submitted":
            return "score"
        return "embed" if self.is_probed else "ask"

    @cached_property
    def _loader(self) -> Loader:
        if is_own_code(name := self.manifest.data.loader):
            return custom_loader(own_code(self.name, name))
        return part(LOADERS, "loader", name, str(self.file))

    def _metric(self, name: str) -> Metric:
        if is_own_code(name):
            return custom_metric(own_code(self.name, name))
        metric = part(METRICS, "metric", name, str(self.file))
        wants_classes = "classes" in inspect.signature(metric).parameters
        return partial(metric, classes=self.classes) if wants_classes else metric

    def _unprompted(self, **changes: Any) -> "Task":
        return Task(self.name, replace(self.manifest, **changes), _NO_PROMPT, {}, self.file)

    def checked_options(self, options: Mapping[str, Any], where: str) -> dict[str, Any]:
        parameters = inspect.signature(self._loader, eval_str=True).parameters.values()
        types = {p.name: p.annotation for p in parameters if p.kind is p.KEYWORD_ONLY}
        for name in options.keys() - types.keys():
            raise unknown_name(where, "key in data.options", name, types)
        return {
            name: validated(value, types[name], f"{where}, {name}", from_text=True)
            for name, value in options.items()
        }


def load_task(name: str, prompt_name: str | None, factors: Mapping[str, str], warn: Warn) -> Task:
    file = find_file("task", name, "--task", warn)
    manifest = validated(read_toml(file), Manifest, str(file))
    preset = manifest.factors
    load_own_code(manifest, file)
    if not (manifest.prompt or manifest.probe):
        raise InputError(f"{file}: the key 'prompt' is missing. Add it.")
    if not manifest.prompt:
        prompt = _NO_PROMPT
    elif prompt_name:
        prompt = load_prompt(prompt_name, warn)
        preset = {f: level for f, level in preset.items() if level in prompt.factors.get(f, [])}
    else:
        beside = file.parent / manifest.prompt
        prompt = load_prompt(str(beside) if beside.is_file() else manifest.prompt, warn, str(file))
    if prompt.answer not in (None, manifest.answer):
        raise InputError(
            f"The prompt {prompt.name} asks for a {prompt.answer}, which the task {file.stem} "
            f"cannot score. Use a prompt like {manifest.prompt}."
        )
    levels = prompt.levels({**prompt.levels(preset, str(file)), **factors}, "--set")
    task = Task(file.stem, manifest, prompt, levels, file)
    task.checked_options(manifest.data.options, str(file))
    _ = task.metrics  # So that a wrong name is refused before any spending.
    return task


def load_prompt(name: str, warn: Warn, where: str = "--prompt") -> Prompt:
    file = find_file("prompt", name, where, warn)
    return Prompt(file.stem, read_text(file))
