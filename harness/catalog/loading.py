"""Load a Task by name, and apply a command's options to it.

Every function that changes a task checks that its parts still fit together.
"""

import dataclasses
import hashlib
import inspect
import re
from collections.abc import Mapping, Sequence
from functools import cache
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
from ..storage.info import Extras, RunSpec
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
    """Load the task of this name or file, with its prompt's factors at the levels in `factors`.

    `prompt_name` and `ranks` override the manifest's. A built-in prompt that cannot ask for the
    chosen levels or ranks is replaced by its wider version, unless the user named that prompt.
    """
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
    wanted = {**preset, **factors}
    wider = wider_prompt(prompt) if manifest.ranks or not prompt.offers(wanted) else None
    if wider and (manifest.ranks or wider.offers(wanted)):
        if prompt_name:
            missing = [f"{f}={x}" for f, x in factors.items() if not prompt.offers({f: x})]
            raise InputError(
                f"--prompt {prompt.name} cannot ask with {some_of(missing or ['--ranks'])}. "
                f"Pass --prompt {wider.name}, which can, or leave out --prompt."
            )
        prompt = wider
    levels = prompt.levels({**prompt.levels(preset, str(file)), **factors}, "--set")
    task = Task(file.stem, manifest, prompt, levels, file)
    _checked_options(task, manifest.data.options, str(file))
    _require_public_strategy(str(task.file), task.manifest.strategy)
    check_parts(task)
    return task


def _read_ranks(given: Sequence[str], where: str) -> Ranks:
    """Parse ranks that are separated by commas, or given as a range such as kingdom-species."""
    ranks: list[str] = []
    for word in re.findall(r"[^\s,]+", " ".join(given).lower()):
        first, _, last = word.partition("-")
        require_known(where, "rank", [first, last or first], ALL_RANKS)
        start, end = sorted(map(ALL_RANKS.index, [first, last or first]))
        ranks += [first, last, *(r for r in ALL_RANKS[start:end] if r not in OPTIONAL_RANKS)]
    return ranks_among(ranks)


def wider_prompt(prompt: Prompt) -> Prompt | None:
    """Return the built-in prompt that extends this built-in prompt with more levels, if any.

    A released prompt is never edited, because any change to its text would change the cache keys of
    the replies to it. New levels go into a second prompt that declares which one it `widens`.
    """
    prompts = {file.stem: read_text(file) for file in built_in("prompt").glob("*.jinja")}
    if prompts.get(prompt.name) != prompt.text:
        return None
    others = (Prompt(name, text) for name, text in prompts.items() if "widens" in text)
    return next((other for other in others if other.widens == prompt.name), None)


def with_levels(task: Task, wanted: Mapping[str, str], *, may_widen: bool) -> Task:
    """Set those of the wanted levels that the task's prompt offers.

    With `may_widen`, a prompt that lacks some of them is first replaced by its wider version.
    """
    prompt = task.prompt
    if may_widen and not prompt.offers(wanted):
        prompt = wider_prompt(prompt) or prompt
    offered = {factor: level for factor, level in wanted.items() if prompt.offers({factor: level})}
    levels = prompt.levels(task.levels | offered, "--set")
    changed = dataclasses.replace(task, prompt=prompt, levels=levels)
    check_parts(changed)
    return changed


def load_prompt(name: str, warn: Warn, where: str = "--prompt") -> Prompt:
    """Load the prompt of this name or file."""
    file = find_file("prompt", name, where, warn)
    return Prompt(file.stem, read_text(file))


def with_options(task: Task, data_options: Mapping[str, Any], **keys: Any) -> Task:
    """Override some of the task's loader options, and some keys of its manifest."""
    if "strategy" in keys:
        _require_public_strategy("--strategy", keys["strategy"])
    given = _checked_options(task, data_options, "--data-option")
    data = replace(task.manifest.data, options=task.manifest.data.options | given)
    return _with_manifest_keys(task, data=data, **keys)


def _require_public_strategy(where: str, strategy: str) -> None:
    offered = [name for name, one in parts(Strategy).items() if not one.is_internal]
    require_known(where, "strategy", [strategy], offered)


def for_own_strategy(task: Task) -> Task:
    """Adapt the task to be asked by a user's own strategy function."""
    return _with_manifest_keys(task, strategy=OWN.name)


def for_encoder(task: Task, probe: str) -> Task:
    """Adapt the task to an encoder: no prompt is sent, and a probe classifies the embeddings."""
    require_known("--probe", "probe", [probe], [n for n, r in parts(Readout).items() if r.is_probe])
    return _without_prompt(task, strategy=f"embed-{task.manifest.pool}", readout=probe)


def for_submission(task: Task) -> Task:
    """Adapt the task to a submission file, which gives the answers in place of a model."""
    return _without_prompt(task, strategy="single", answer=SUBMITTED.name, readout=None)


def with_own_probe(task: Task) -> Task:
    """Adapt a task that has no prompt to its manifest's probe. Other tasks are unchanged."""
    return task if task.manifest.prompt else for_encoder(task, task.manifest.probe or "")


def _without_prompt(task: Task, **keys: Any) -> Task:
    return _with_manifest_keys(
        dataclasses.replace(task, prompt=NO_PROMPT, levels={}), draws=1, **keys
    )


def _with_manifest_keys(task: Task, **keys: Any) -> Task:
    changed = dataclasses.replace(task, manifest=replace(task.manifest, **keys))
    check_parts(changed)
    return changed


def _checked_options(task: Task, options: Mapping[str, Any], where: str) -> dict[str, Any]:
    """Check options against the loader's keyword-only parameters, and convert their types."""
    parameters = inspect.signature(task.loader.load, eval_str=True).parameters.values()
    types = {p.name: p.annotation for p in parameters if p.kind is p.KEYWORD_ONLY}
    require_known(where, "key in data.options", options, types)
    return {
        name: validated(value, types[name], f"{where}, {name}", from_text=True)
        for name, value in options.items()
    }


def find_file(kind: Kind, name: str, where: str, warn: Warn) -> Path:
    """Find a task or prompt as a path, then in the working directory, then among the built-ins."""
    path = user_path(name)
    local = user_path(Path(f"{kind}s", f"{name}{_SUFFIXES[kind]}"))
    if path.name != name or (path.suffix and not local.is_file()):
        if not path.is_file():
            raise InputError(f"{where}: there is no file {name}. Check the path.")
        return path
    builtin = built_in(kind) / local.name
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
    folders = Path(f"{kind}s"), built_in(kind)
    found = (path for folder in folders for path in folder.glob(f"[!.]*{_SUFFIXES[kind]}"))
    return sorted({path.stem for path in found})


@cache
def built_in(kind: Kind) -> Path:
    """The folder of the built-in tasks or prompts: in the package, or beside it in a checkout."""
    package = Path(str(files(__name__.partition(".")[0])))
    root = package / "_builtin" if (package / "_builtin").is_dir() else package.parent
    return root / f"{kind}s"


def stored_task(folder: RunFolder, spec: RunSpec) -> Task:
    """Rebuild a stored run's task from the manifest and prompt in its run.json."""
    file = folder.path / "run.json"
    prompt = Prompt(spec.prompt.name, spec.prompt.text)
    manifest = validated(spec.manifest, Manifest, str(file))
    task = Task(spec.task, manifest, prompt, spec.prompt.levels, file, spec.data.classes)
    task = dataclasses.replace(
        task, extras=spec.extras or Extras(), added_metrics=folder.read_added_metrics().meanings
    )
    _ = task.shape, task.strategy  # Fail now if this version lacks one of these parts.
    return task
