"""A manifest with its names resolved."""

import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..core import InputError, Params, Strategy, Warn, unknown_name, validated
from ..data import Item, read_text, read_toml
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
        self._check_loader_options()

    @property
    def local_data(self) -> Path | None:
        return self.file.parent / self.manifest.data.path if self.manifest.data.path else None

    def strategy(self, params: Params) -> Strategy:
        return self._strategy(Question(self.prompt, self.levels, self.answer, params))

    def list_items(self, path: Path, warn: Warn) -> Sequence[Item]:
        if not path.exists():
            raise InputError(f"--data: {path} does not exist. Check the path.")
        try:
            items = self._loader(path, warn, **self.manifest.data.options)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}. Check its permissions.") from None
        if not items:
            raise InputError(f"{path}: no photo has a row of labels. Check the names in the table.")
        return items

    def _check_loader_options(self) -> None:
        parameters = inspect.signature(self._loader, eval_str=True).parameters.values()
        types = {p.name: p.annotation for p in parameters if p.kind is p.KEYWORD_ONLY}
        for name, value in self.manifest.data.options.items():
            if name not in types:
                raise unknown_name(str(self.file), "key in data.options", name, types)
            validated(value, types[name], f"{self.file}, data.options.{name}")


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
