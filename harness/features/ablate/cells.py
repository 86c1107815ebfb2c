"""From the factors to vary to one checked run for each cell."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import combinations, product
from math import prod
from typing import Any

from msgspec.structs import replace

from ...catalog.choosing import load_task
from ...core import InputError, Params, Sample, log, require_known
from ...datasets.hashes import PhotoHashes
from ...images.sources import PhotoError
from ...pipeline.experiment import read_settings
from ...pipeline.load import Model, PreparedRun
from ...pipeline.params import thinks
from ...settings import FLAGS, Settings, chosen_ranks, is_list_of_texts, kinds_of

MAX_CELLS = 256
_SWITCHES = {"on": True, "off": False, "true": True, "false": False}

Factors = dict[str, list[str]]
Backends = Mapping[str, tuple[Model, str | Sequence[str] | None]]
"""By name: each backend, and its `base_url`."""


def choose_factors(
    backends: Sequence[str], task: str, vary: Mapping[str, Sequence[Any] | None], settings: Settings
) -> tuple[Factors, set[str]]:
    """The levels of each factor, and which of the factors are the prompt's and not settings.

    Several backends make one more factor. A factor given no levels takes them all.
    """
    if not isinstance(vary, Mapping) or any(isinstance(v, str | int) for v in vary.values()):
        raise InputError('vary: give each factor a list of levels, as {"draws": [1, 3]}.')
    first_prompt = settings["prompt"] or next(iter(vary.get("prompt") or ()), None)
    prompt = load_task(
        task, first_prompt, settings["factors"], log.warning, chosen_ranks(settings)
    ).prompt
    declared = prompt.factors
    variable = [name for name, flag in FLAGS.items() if flag.varies]
    unknown = [name for name in vary if _setting(name) not in variable]
    require_known("--vary", "factor", unknown, [*declared, *variable])
    factors = {"backend": list(backends)} if len(backends) > 1 else {}
    of_prompt = set()
    for name, given in vary.items():
        levels = [str(level) for level in given or declared.get(name, [])]
        prompt_has_levels = levels and set(levels) <= set(declared.get(name, ()))
        if _setting(name) not in variable or prompt_has_levels:
            of_prompt.add(name)
        if name in of_prompt:
            is_set = name in settings["factors"]
        else:
            is_set = _is_given(_setting(name), settings)
        if is_set or name in factors:
            raise InputError(f"--vary {name}: it is also set to one level. Drop one of the two.")
        factors[name] = levels
    for name, levels in factors.items():
        if len(set(levels)) < max(2, len(levels)):
            raise InputError(f"--vary {name}: give two or more different levels, as {name}=A,B.")
    if not vary or (cells := prod(map(len, factors.values()))) > MAX_CELLS:
        size = f"{cells:,} cells, and the limit is {MAX_CELLS}" if vary else "no factor"
        raise InputError(f"--vary: that makes {size}. Choose between one and a few factors.")
    return factors, of_prompt


def _is_given(name: str, settings: Settings) -> bool:
    value, default = settings.get(name), FLAGS[name].default
    return bool(value) if default == [] else value is not default


def _setting(factor: str) -> str:
    """A setting may be spelt as its flag is."""
    return factor.replace("-", "_")


def prepare_cells(
    factors: Factors, of_prompt: set[str], backends: Backends, task: str, settings: Settings
) -> list[PreparedRun]:
    """A prepared run for each combination of levels. Two that would send the same are refused."""
    cells = [dict(zip(factors, levels, strict=True)) for levels in product(*factors.values())]
    usual = next(iter(backends))
    names = [usual if "backend" in of_prompt else cell.get("backend", usual) for cell in cells]
    models = [backends[name][0] for name in names]
    each = [
        _settings_of(cell, of_prompt, {**settings, "base_url": backends[name][1]})
        for cell, name in zip(cells, names, strict=True)
    ]
    if "prompt" in of_prompt or "prompt" not in factors:
        each = _with_one_prompt(task, each)
    prepare = partial(PreparedRun, hashes=PhotoHashes())
    prepared_runs = [prepare(model, task, own) for model, own in zip(models, each, strict=True)]
    if kept := next((run for run in prepared_runs if run.keeps_persona), None):
        persona = {"persona": kept.task.levels["persona"]}  # Or the cells would differ in it.
        each = [read_settings({**own, "factors": {**persona, **own["factors"]}}) for own in each]
        prepared_runs = [prepare(model, task, own) for model, own in zip(models, each, strict=True)]
    if _constraint_follows_a_factor(prepared_runs):
        free = [read_settings({**own, "constrain": bool(own["constrain"])}) for own in each]
        prepared_runs = [prepare(model, task, own) for model, own in zip(models, free, strict=True)]
    prepared_runs = [_with_one_api(run, prepared_runs, task) for run in prepared_runs]
    for prepared in prepared_runs:
        prepared.is_cell = True
    for (a, first), (b, second) in combinations(zip(cells, prepared_runs, strict=True), 2):
        differing = [name for name in factors if a[name] != b[name]]
        if len(differing) == 1 and _ask_alike(first, second):
            [name] = differing
            fix = ", or make the prompt use it" if name in of_prompt else ""
            raise InputError(
                f"--vary {name}: the levels {a[name]} and {b[name]} send the same requests, so "
                f"there is nothing to measure. Drop one{fix}."
            )
    return prepared_runs


def _with_one_prompt(task: str, each: list[Settings]) -> list[Settings]:
    """If some levels need a wider prompt, give it to all, or its wording would count as theirs."""
    prompts = [
        load_task(task, own["prompt"], own["factors"], log.warning, chosen_ranks(own)).prompt
        for own in each
    ]
    if len({prompt.name for prompt in prompts}) == 1:
        return each
    wider = next(prompt.name for prompt in prompts if prompt.widens)
    return [read_settings({**own, "prompt": wider}) for own in each]


def _constraint_follows_a_factor(runs: Sequence[PreparedRun]) -> bool:
    """Whether thinking or a tool lifts a task's own `constrain` in only some of a model's cells."""
    unasked = [run.spec for run in runs if run.settings["constrain"] is None]
    held = {spec.model for spec in unasked if spec.params.is_constrained}
    return any(spec.model in held and not spec.params.is_constrained for spec in unasked)


def _with_one_api(run: PreparedRun, runs: Sequence[PreparedRun], task: str) -> PreparedRun:
    """If a tool takes some of a model's cells to the Responses API, take the others there too."""
    apis = {_api_of(other) for other in runs if other.spec.model == run.spec.model}
    if _api_of(run) != "chat" or "responses" not in apis or "api" in run.settings["options"]:
        return run
    options = {**run.settings["options"], "api": "responses"}
    settings = read_settings({**run.settings, "options": options})
    return PreparedRun(run.model, task, settings, run.hashes)


def _api_of(run: PreparedRun) -> str | None:
    return run.backend.identity.settings.get("api")


def _ask_alike(first: PreparedRun, second: PreparedRun) -> bool:
    if first.spec.model != second.spec.model or first.task.draws != second.task.draws:
        return False
    if first.spec.own_cap != second.spec.own_cap:
        return False
    if first.spec.aids != second.spec.aids or first.task.is_probed:
        return first.spec.name == second.spec.name
    theirs = {sample.id: sample for sample in second.dataset.samples}
    shared = (sample for sample in first.dataset.samples if sample.id in theirs)
    return all(_as_sent(first, s) == _as_sent(second, theirs[s.id]) for s in shared)


def _as_sent(prepared: PreparedRun, sample: Sample) -> object:
    request = prepared.task.opening(_condition(prepared), sample.inputs)
    recipe = prepared.backend.identity.images
    try:
        return request, [prepared.dataset.photos.size(image, recipe) for image in request.images]
    except PhotoError:
        return None


def _condition(prepared: PreparedRun) -> Params:
    """A run's parameters, with one spelling for each way that the model can be made to think."""
    params, facts = prepared.spec.params, prepared.backend.facts
    if not (facts.maker or prepared.backend.limits.in_process):
        return params  # Nothing is known of its defaults.
    if not prepared.settings["max_tokens"]:  # The default cap only follows the thinking.
        params = replace(params, max_tokens=prepared.backend.limits.max_tokens)
    if params.temperature == 1 and facts.maker:  # It is every maker's default.
        params = replace(params, temperature=None)
    if not thinks(params, facts):
        effort = params.reasoning_effort if facts.effort_governs_answer else None
        return replace(
            params, thinking="off", reasoning_effort=None if effort == "none" else effort
        )
    effort = params.reasoning_effort or ("medium" if facts.maker == "openai" else None)
    return replace(params, thinking=params.thinking_budget or "on", reasoning_effort=effort)


def _settings_of(cell: dict[str, str], of_prompt: set[str], settings: Settings) -> Settings:
    changed: dict[str, Any] = {**settings, "factors": dict(settings["factors"])}
    for name, level in cell.items():
        if name in of_prompt:
            changed["factors"][name] = level
        elif name != "backend" and level != FLAGS[setting := _setting(name)].unset:
            where = f"--vary {name}, level {level!r}"
            value: Any = _SWITCHES.get(level.lower(), level) if bool in kinds_of(setting) else level
            if is_list_of_texts(kinds_of(setting)[0]):
                value = level.split("+")
            changed[setting] = read_settings({setting: value}, where, from_text=True).get(setting)
    return read_settings(changed)
