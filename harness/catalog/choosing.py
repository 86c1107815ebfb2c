"""Make a Task from a name, and change it as a command asks. Each step checks that its parts fit."""

import dataclasses
import hashlib
import inspect
import re
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import replace

from ..core import InputError, Warn, require_known, some_of, unknown_name, user_path, validated
from ..files.text import read_text, read_toml
from ..parsing.classes import SUBMITTED
from ..prompting.prompt import Prompt
from ..readouts.readout import Readout
from ..storage.folder import RunFolder
from ..storage.info import Aids, RunSpec
from ..strategies.decided import OWN
from ..strategies.strategy import Strategy
from ..taxa.ranks import ALL_RANKS, OPTIONAL_RANKS, RANKS, Ranks, ranks_among
from .conflicts import check_parts
from .manifest import Manifest
from .registry import load_own_code, parts
from .task import NO_PROMPT, Task

Kind = Literal["task", "prompt"]
_SUFFIXES = {"task": ".toml", "prompt": ".jinja"}


def load_task(
    name: str,
    prompt_name: str | Path | None,
    factors: Mapping[str, str],
    warn: Warn,
    ranks: Sequence[str] = (),
) -> Task:
    """The task of this name or file, perhaps with another prompt or ranks, at these levels."""
    file = find_file("task", name, "--task", warn)
    manifest = validated(read_toml(file), Manifest, str(file))
    chosen = _read_ranks(ranks, "--ranks") or _read_ranks(manifest.ranks or (), str(file))
    manifest = replace(manifest, ranks=list(chosen) if chosen not in ((), RANKS) else None)
    preset = manifest.factors
    load_own_code(manifest, file)
    if not (manifest.prompt or manifest.probe):
        raise InputError(f"{file}: the key 'prompt' is missing. Add it.")
    if not manifest.prompt:
        prompt = NO_PROMPT
    elif prompt_name:
        prompt = load_prompt(str(prompt_name), warn)
        preset = {f: level for f, level in preset.items() if level in prompt.factors.get(f, [])}
    else:
        beside = file.parent / manifest.prompt
        prompt = load_prompt(str(beside) if beside.is_file() else manifest.prompt, warn, str(file))
    if prompt.answer not in (None, manifest.answer):
        raise InputError(
            f"The prompt {prompt.name} asks for a {prompt.answer}, which the task {file.stem} "
            f"cannot score. Use a prompt like {manifest.prompt}."
        )
    if manifest.ranks or not prompt.offers({**preset, **factors}):
        wider = wider_prompt(prompt)
        if wider and (manifest.ranks or wider.offers({**preset, **factors})):
            if prompt_name:
                lacking = [f"{f}={x}" for f, x in factors.items() if not prompt.offers({f: x})]
                raise InputError(
                    f"--prompt {prompt.name} cannot ask with {some_of(lacking or ['--ranks'])}. "
                    f"Pass --prompt {wider.name}, which can, or leave out --prompt."
                )
            prompt = wider
    levels = prompt.levels({**prompt.levels(preset, str(file)), **factors}, "--set")
    task = Task(file.stem, manifest, prompt, levels, file)
    _checked_options(task, manifest.data.options, str(file))
    _require_offered(str(task.file), task.manifest.strategy)
    check_parts(task)
    return task


def _read_ranks(given: Sequence[str], where: str) -> Ranks:
    """Ranks as people type them: with commas between, or a range such as kingdom-species."""
    ranks: list[str] = []
    for word in re.findall(r"[^\s,]+", " ".join(given).lower()):
        first, _, last = word.partition("-")
        require_known(where, "rank", [first, last or first], ALL_RANKS)
        start, end = sorted(map(ALL_RANKS.index, [first, last or first]))
        ranks += [first, last, *(r for r in ALL_RANKS[start:end] if r not in OPTIONAL_RANKS)]
    return ranks_among(ranks)


def wider_prompt(prompt: Prompt) -> Prompt | None:
    """The built-in prompt that can ask more than this built-in one, if there is any.

    The narrow ones never change, since one changed space would void the replies to them.
    """
    prompts = {file.stem: read_text(file) for file in built_in("prompt").glob("*.jinja")}
    if prompts.get(prompt.name) != prompt.text:
        return None
    others = (Prompt(name, text) for name, text in prompts.items() if "widens" in text)
    return next((other for other in others if other.widens == prompt.name), None)


def with_levels(task: Task, wanted: Mapping[str, str], *, may_widen: bool) -> Task:
    """The task at those of the levels that its prompt has, or else with a wider prompt that has."""
    prompt = task.prompt
    if may_widen and not prompt.offers(wanted):
        prompt = wider_prompt(prompt) or prompt
    offered = {factor: level for factor, level in wanted.items() if prompt.offers({factor: level})}
    levels = prompt.levels(task.levels | offered, "--set")
    check_parts(changed := dataclasses.replace(task, prompt=prompt, levels=levels))
    return changed


def load_prompt(name: str, warn: Warn, where: str = "--prompt") -> Prompt:
    """The prompt of this name or file."""
    file = find_file("prompt", name, where, warn)
    return Prompt(file.stem, read_text(file))


def with_options(task: Task, data_options: Mapping[str, Any], **keys: Any) -> Task:
    """The task with some of its loader's options, and some keys of its manifest, overridden."""
    if "strategy" in keys:
        _require_offered("--strategy", keys["strategy"])
    given = _checked_options(task, data_options, "--data-option")
    data = replace(task.manifest.data, options=task.manifest.data.options | given)
    return _changed(task, data=data, **keys)


def _require_offered(where: str, strategy: str) -> None:
    offered = [name for name, one in parts(Strategy).items() if not one.is_internal]
    require_known(where, "strategy", [strategy], offered)


def for_own_strategy(task: Task) -> Task:
    """The task with a user's function in the place of its strategy."""
    return _changed(task, strategy=OWN.name)


def for_encoder(task: Task, probe: str) -> Task:
    """The task with no prompt: its photos are embedded, and this probe answers."""
    require_known("--probe", "probe", [probe], [n for n, r in parts(Readout).items() if r.is_probe])
    return _unprompted(task, strategy=f"embed-{task.manifest.pool}", readout=probe)


def for_submission(task: Task) -> Task:
    """The task with no prompt: its answers come from a file."""
    return _unprompted(task, strategy="single", answer=SUBMITTED.name, readout=None)


def with_own_probe(task: Task) -> Task:
    """The task as it would run by default: with its probe, if it has no prompt."""
    return task if task.manifest.prompt else for_encoder(task, task.manifest.probe or "")


def _unprompted(task: Task, **keys: Any) -> Task:
    return _changed(dataclasses.replace(task, prompt=NO_PROMPT, levels={}), draws=1, **keys)


def _changed(task: Task, **keys: Any) -> Task:
    changed = dataclasses.replace(task, manifest=replace(task.manifest, **keys))
    check_parts(changed)
    return changed


def _checked_options(task: Task, options: Mapping[str, Any], where: str) -> dict[str, Any]:
    parameters = inspect.signature(task.loader.load, eval_str=True).parameters.values()
    types = {p.name: p.annotation for p in parameters if p.kind is p.KEYWORD_ONLY}
    require_known(where, "key in data.options", options, types)
    return {
        name: validated(value, types[name], f"{where}, {name}", from_text=True)
        for name, value in options.items()
    }


def find_file(kind: Kind, name: str, where: str, warn: Warn) -> Path:
    """Look a name up: as a path, then in the working directory, then among the built-ins."""
    path = user_path(name)
    local, builtin = (user_path(folder / f"{name}{_SUFFIXES[kind]}") for folder in _folders(kind))
    if path.name != name or (path.suffix and not local.is_file()):
        if not path.is_file():
            raise InputError(f"{where}: there is no file {name}. Check the path.")
        return path
    if local.is_file():
        if builtin.is_file() and (content := local.read_bytes()) != builtin.read_bytes():
            fingerprint = hashlib.sha256(content).hexdigest()[:12]
            warn(f"{local} (SHA-256 {fingerprint}) overrides the built-in {kind} {name}.")
        return local
    if builtin.is_file():
        return builtin
    raise unknown_name(where, kind, name, available(kind))


def available(kind: Kind) -> list[str]:
    """The names of the built-in tasks or prompts, and of those in the working directory."""
    found = (path for folder in _folders(kind) for path in folder.glob(f"[!.]*{_SUFFIXES[kind]}"))
    return sorted({path.stem for path in found})


def _folders(kind: Kind) -> tuple[Path, Path]:
    return Path(f"{kind}s"), built_in(kind)


def built_in(kind: Kind) -> Path:
    """The folder of the built-in tasks or prompts: in the package, or beside it in a checkout."""
    package = Path(str(files(__name__.partition(".")[0])))
    root = package / "_builtin" if (package / "_builtin").is_dir() else package.parent
    return root / f"{kind}s"


def stored_task(folder: RunFolder, spec: RunSpec) -> Task:
    """The task as the run had it, from the manifest and prompt in its own run.json."""
    file = folder.path / "run.json"
    prompt = Prompt(spec.prompt.name, spec.prompt.text)
    manifest = validated(spec.manifest, Manifest, str(file))
    task = Task(spec.task, manifest, prompt, spec.prompt.levels, file, spec.data.classes)
    task = dataclasses.replace(
        task, aids=spec.aids or Aids(), added=folder.read_added_metrics().meanings
    )
    _ = task.shape, task.strategy  # So that a part which this version lacks is named at once.
    return task
