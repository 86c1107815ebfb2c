"""A manifest with its names resolved."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ..core import InputError, Inputs, Params, Request, Strategy, Warn, unknown_name, validated
from ..data import Dataset, Loading, build_with_hints, pair_up, read_text, read_toml
from ..prompting import Prompt
from ..strategies import Question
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
        self.answer = part(ANSWERS, "answer format", manifest.answer, where)
        self.metrics = [part(METRICS, "metric", name, where) for name in manifest.metrics]
        self._strategy = part(STRATEGIES, "strategy", manifest.strategy, where)
        self._loader = part(LOADERS, "loader", manifest.data.loader, where)
        self._checked_options(manifest.data.options, where)

    @property
    def local_data(self) -> Path | None:
        return self.file.parent / self.manifest.data.path if self.manifest.data.path else None

    def strategy(self, params: Params) -> Strategy:
        return self._strategy(Question(self.prompt, self.levels, self.answer, params))

    def opening(self, params: Params, inputs: Inputs) -> Request:
        return next(self.strategy(params)(inputs))[0]

    def with_options(self, options: Mapping[str, Any]) -> "Task":
        """The same task with some of its loader's options overridden."""
        given = self._checked_options(options, "--data-option")
        data = replace(self.manifest.data, options=self.manifest.data.options | given)
        return Task(
            self.name, replace(self.manifest, data=data), self.prompt, self.levels, self.file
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
        dataset = build_with_hints(items, loading)
        if self.is_retrieval and self.levels.get("score") != "similarity":
            return replace(dataset, samples=pair_up(dataset.samples))
        return dataset

    @property
    def is_retrieval(self) -> bool:
        return self.manifest.strategy == "relevance"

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
    levels = prompt.levels({**prompt.levels(preset, str(file)), **factors}, "--set")
    return Task(file.stem, manifest, prompt, levels, file)


def load_prompt(name: str, warn: Warn, where: str = "--prompt") -> Prompt:
    file = find_file("prompt", name, where, warn)
    return Prompt(file.stem, read_text(file))
