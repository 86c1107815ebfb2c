"""A manifest with its names resolved."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ..core import InputError, Inputs, Params, Request, Strategy, Warn, unknown_name, validated
from ..data import (
    Dataset,
    Loading,
    build_with_hints,
    pair_up,
    read_text,
    read_toml,
    with_choices,
    with_views,
)
from ..parsing import grades_format
from ..prompting import Prompt
from ..scoring import name_metrics
from ..strategies import Question, with_draws
from .files import find_file
from .manifest import Manifest
from .parts import ANSWERS, LOADERS, METRICS, STRATEGIES, part


class Task:
    def __init__(
        self, name: str, manifest: Manifest, prompt: Prompt, levels: dict[str, str], file: Path
    ) -> None:
        self.name, self.manifest, self.file = name, manifest, file
        self.prompt, self.levels = prompt, levels
        where = str(file)
        answers = ANSWERS | {"grades": grades_format(tuple(prompt.criteria))}
        self.answer = part(answers, "answer format", manifest.answer, where)
        if not self.answer.fields:
            raise InputError(
                f"prompt {prompt.name}: a rubric needs [criteria] in its front matter."
            )
        # The paper's rules read one reply, and mean nothing for several or for a letter.
        is_plain = (manifest.strategy, manifest.draws) == ("single", 1)
        names = [name for name in manifest.metrics if is_plain or name != "terraincognita-paper"]
        self.metrics = [*(part(METRICS, "metric", name, where) for name in names), name_metrics]
        self._strategy = part(STRATEGIES, "strategy", manifest.strategy, where)
        self._loader = part(LOADERS, "loader", manifest.data.loader, where)
        self._checked_options(manifest.data.options, where)
        self._check_way_of_asking()

    @property
    def local_data(self) -> Path | None:
        return self.file.parent / self.manifest.data.path if self.manifest.data.path else None

    def strategy(self, params: Params) -> Strategy:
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
        given = self._checked_options(options, "--data-option")
        data = replace(self.manifest.data, options=self.manifest.data.options | given)
        return Task(
            self.name,
            replace(self.manifest, data=data, **chosen),
            self.prompt,
            self.levels,
            self.file,
        )

    def load(self, loading: Loading) -> Dataset:
        path = loading.path
        if not path.exists():
            raise InputError(f"--data: {path} does not exist. Check the path.")
        try:
            items = self._loader(loading, **self.manifest.data.options)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}. Check its permissions.") from None
        if not items:
            raise InputError(f"{path}: no photo has a row of labels. Check the names in the table.")
        if self.manifest.views:
            items = with_views(items, self.manifest.views)
        if self.manifest.strategy == "multiple-choice":
            items = with_choices(items, loading)
        dataset = build_with_hints(items, loading)
        if self.is_retrieval and self.levels.get("score") != "similarity":
            return replace(dataset, samples=pair_up(dataset.samples))
        return dataset

    @property
    def is_retrieval(self) -> bool:
        return self.manifest.strategy == "relevance"

    def _check_way_of_asking(self) -> None:
        manifest, levels = self.manifest, self.levels
        strategy, confident = manifest.strategy, levels.get("confidence", "off") != "off"
        variable = {"rank-by-rank": "rank", "multiple-choice": "options"}.get(strategy)
        conflicts = {
            f"--strategy {strategy} does not suit this task's answers": (
                variable and manifest.answer != "lineage"
            )
            or (strategy == "relevance") != (manifest.answer == "likelihood"),
            f"--strategy {strategy} needs a prompt that uses the variable `{variable}`": variable
            and not self.prompt.uses(variable),
            "--draws needs an answer that can be voted on": manifest.draws > 1
            and manifest.answer not in ("lineage", "verdict", "grades"),
            "--set confidence suits neither --draws nor multiple choice": confident
            and (manifest.draws > 1 or strategy == "multiple-choice"),
            f"--strategy {strategy} cannot show examples": variable
            and levels.get("examples", "0") != "0",
        }
        for conflict in (conflict for conflict, holds in conflicts.items() if holds):
            raise InputError(f"{self.name}: {conflict}. Change one of the two.")

    def _checked_options(self, options: Mapping[str, Any], where: str) -> dict[str, Any]:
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
    if prompt_name:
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
    return Task(file.stem, manifest, prompt, levels, file)


def load_prompt(name: str, warn: Warn, where: str = "--prompt") -> Prompt:
    file = find_file("prompt", name, where, warn)
    return Prompt(file.stem, read_text(file))
