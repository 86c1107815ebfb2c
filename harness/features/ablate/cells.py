"""Turn the factors that a user varies into one Job for each cell of the factorial."""

import dataclasses
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

from msgspec.structs import replace

from ...catalog.loading import load_task
from ...core import InputError, Params, Request, Sample, log, require_known
from ...images.sources import PhotoError
from ...pipeline.data import DataReader
from ...pipeline.experiment import Experiment
from ...pipeline.job import Job
from ...pipeline.load import load_job, with_own_prices
from ...pipeline.params import thinks
from ...pipeline.parse_settings import parse_settings
from ...plugins import function_name
from ...prompting.prompt import Prompt
from ...settings import FLAGS, Settings, is_list_of_texts, kinds_of
from .design import Cell, Factors, count_cells, factors_in_a_fraction

MAX_CELLS = 256
_SWITCHES = {"on": True, "off": False, "true": True, "false": False}


def choose_factors(
    backends: Sequence[str],
    experiment: Experiment,
    vary: Mapping[str, Sequence[Any] | None],
    settings: Settings,
    *,
    fraction: bool = False,
) -> tuple[Factors, set[str]]:
    """Give the levels of each factor, and name the factors that are the prompt's, not settings.

    Several backends make one more factor. A factor that is given no levels takes all it has.
    """
    if not isinstance(vary, Mapping) or any(isinstance(v, str | int) for v in vary.values()):
        raise InputError('vary: give each factor a list of levels, as {"draws": [1, 3]}.')
    template = experiment.prompt.template or next(iter(vary.get("prompt") or ()), None)
    declared = _prompt_of(experiment.with_settings({"prompt": template})).factors
    variable = [name for name, flag in FLAGS.items() if flag.varies]
    unknown = [name for name in vary if _setting(name) not in variable]
    require_known("--vary", "factor", unknown, [*declared, *variable])
    factors = {"backend": list(backends)} if len(backends) > 1 else {}
    of_prompt = set()
    for name, given in vary.items():
        levels = [_name_of(level) for level in given or declared.get(name, [])]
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
    if not vary:
        raise InputError("--vary: that makes no factor. Choose between one and a few factors.")
    if (cells := count_cells(factors, fraction=fraction)) > MAX_CELLS:
        has_fraction = factors_in_a_fraction(factors) and not fraction
        fix = "Vary fewer, or give `ablate` --fraction." if has_fraction else "Vary fewer."
        raise InputError(f"--vary: that makes {cells:,} cells, and the limit is {MAX_CELLS}. {fix}")
    return factors, of_prompt


def _name_of(level: object) -> str:
    return function_name(level) if callable(level) else str(level)


def functions_in(vary: Mapping[str, Sequence[Any] | None]) -> dict[str, Any]:
    """The levels that are functions, such as a strategy of the user's own, by their names."""
    levels = (level for given in vary.values() for level in given or ())
    return {_name_of(level): level for level in levels if callable(level)}


def _is_given(name: str, settings: Settings) -> bool:
    value, default = settings.get(name), FLAGS[name].default
    return bool(value) if default == [] else value is not default


def _setting(factor: str) -> str:
    """Name the setting that a factor stands for. The factor may be spelt with dashes."""
    return factor.replace("-", "_")


def load_cells(
    cells: Sequence[Cell],
    of_prompt: set[str],
    functions: Mapping[str, Any],
    by_backend: Mapping[str, Experiment],
    reader: DataReader,
) -> list[Job]:
    """Load a Job for each cell, such that the jobs differ only in the factors."""
    experiments, first_backend = [], next(iter(by_backend))
    for cell in cells:
        backend = first_backend if "backend" in of_prompt else cell.get("backend", first_backend)
        experiments.append(_at_levels(by_backend[backend], cell, of_prompt, functions))
    if "prompt" in of_prompt or "prompt" not in cells[0]:
        experiments = _with_one_prompt(experiments)
    jobs = [load_job(experiment, reader) for experiment in experiments]
    for harmonise in (_with_one_persona, _with_one_constraint, _with_one_api):
        jobs = [
            job if experiment == job.experiment else load_job(experiment, reader)
            for job, experiment in zip(jobs, harmonise(jobs), strict=True)
        ]
    _refuse_equal_cells(cells, jobs, of_prompt)
    return [dataclasses.replace(job, is_ablation_cell=True) for job in with_own_prices(jobs)]


def _at_levels(
    experiment: Experiment, cell: Cell, of_prompt: set[str], functions: Mapping[str, Any]
) -> Experiment:
    changed: dict[str, Any] = {"factors": dict(experiment.prompt.factors)}
    for name, level in cell.items():
        if name in of_prompt:
            changed["factors"][name] = level
        elif name != "backend" and level != FLAGS[setting := _setting(name)].unset:
            value: Any = level
            if level in functions:
                value = functions[level]
            elif bool in kinds_of(setting):
                value = _SWITCHES.get(level.lower(), level)
            elif is_list_of_texts(kinds_of(setting)[0]):
                value = level.split("+")
            where = f"--vary {name}, level {level!r}"
            changed[setting] = parse_settings({setting: value}, where, from_text=True).get(setting)
    return experiment.with_settings(changed)


def _prompt_of(experiment: Experiment) -> Prompt:
    settings, ranks = experiment.prompt, experiment.data.ranks
    return load_task(
        experiment.task, settings.template, settings.factors, log.warning, ranks
    ).prompt


def _with_one_prompt(experiments: list[Experiment]) -> list[Experiment]:
    """If some levels need a wider prompt, give it to all, or its wording would count as theirs."""
    prompts = [_prompt_of(experiment) for experiment in experiments]
    if len({prompt.name for prompt in prompts}) == 1:
        return experiments
    wider = next(prompt.name for prompt in prompts if prompt.widens)
    return [experiment.with_settings({"prompt": wider}) for experiment in experiments]


def _with_one_persona(jobs: Sequence[Job]) -> list[Experiment]:
    """If one cell keeps the persona of its cached replies, give that persona to all."""
    experiments = [job.experiment for job in jobs]
    if not (keeper := next((job for job in jobs if job.keeps_persona), None)):
        return experiments
    persona = {"persona": keeper.task.levels["persona"]}
    return [
        one.with_settings({"factors": {**persona, **one.prompt.factors}}) for one in experiments
    ]


def _with_one_constraint(jobs: Sequence[Job]) -> list[Experiment]:
    """If thinking or a tool lifts the task's own `constrain` in some cells, lift it in all."""
    experiments = [job.experiment for job in jobs]
    by_default = [job.spec for job in jobs if job.experiment.decoding.constrain is None]
    constrained = {spec.model for spec in by_default if spec.params.is_constrained}
    if not any(spec.model in constrained and not spec.params.is_constrained for spec in by_default):
        return experiments
    return [one.with_settings({"constrain": bool(one.decoding.constrain)}) for one in experiments]


def _with_one_api(jobs: Sequence[Job]) -> list[Experiment]:
    """If a tool takes some of a model's cells to the Responses API, take the others there too."""
    on_responses = {job.spec.model for job in jobs if _api_of(job) == "responses"}
    experiments = []
    for job in jobs:
        experiment, options = job.experiment, job.experiment.connection.options
        if job.spec.model in on_responses and _api_of(job) == "chat" and "api" not in options:
            experiment = experiment.with_settings({"options": {**options, "api": "responses"}})
        experiments.append(experiment)
    return experiments


def _api_of(job: Job) -> str | None:
    return job.backend.identity.settings.get("api")


def _refuse_equal_cells(cells: Sequence[Cell], jobs: Sequence[Job], of_prompt: set[str]) -> None:
    for (a, first), (b, second) in combinations(zip(cells, jobs, strict=True), 2):
        differing = [name for name in a if a[name] != b[name]]
        if len(differing) == 1 and _ask_alike(first, second):
            [name] = differing
            fix = ", or make the prompt use it" if name in of_prompt else ""
            raise InputError(
                f"--vary {name}: the levels {a[name]} and {b[name]} send the same requests, so "
                f"there is nothing to measure. Drop one{fix}."
            )


def _ask_alike(first: Job, second: Job) -> bool:
    """True if two cells would send requests that mean the same to the model."""
    if first.spec.model != second.spec.model or first.task.draws != second.task.draws:
        return False
    if first.spec.sets_default_max_tokens != second.spec.sets_default_max_tokens:
        return False
    if first.spec.extras != second.spec.extras or first.task.is_probed:
        return first.spec.name == second.spec.name
    theirs = {sample.id: sample for sample in second.dataset.samples}
    shared = (sample for sample in first.dataset.samples if sample.id in theirs)
    return all(_send_alike((first, one), (second, theirs[one.id])) for one in shared)


def _send_alike(*two: tuple[Job, Sample]) -> bool:
    """True if two cells would send the same request for a sample, with photos of the same size."""
    ours, theirs = (job.task.first_request(_canonical_params(job), s.inputs) for job, s in two)
    if ours != theirs:
        return False
    our_sizes, their_sizes = (_photo_sizes(job, ours) for job, _ in two)
    return our_sizes == their_sizes


def _photo_sizes(job: Job, request: Request) -> list[tuple[int, int]] | None:
    recipe = job.backend.identity.images
    try:
        return [job.dataset.photos.size(image, recipe) for image in request.images]
    except PhotoError:
        return None


def _canonical_params(job: Job) -> Params:
    """A run's parameters, with one spelling for each way that the model can be made to think."""
    params, facts = job.spec.params, job.backend.facts
    if not (facts.maker or job.backend.limits.in_process):
        return params  # Nothing is known of its defaults.
    if not job.experiment.decoding.max_tokens:  # The default limit follows the thinking.
        params = replace(params, max_tokens=job.backend.limits.max_tokens)
    if params.temperature == 1 and facts.maker:  # It is every maker's default.
        params = replace(params, temperature=None)
    if not thinks(params, facts):
        effort = params.reasoning_effort if facts.effort_governs_answer else None
        return replace(
            params, thinking="off", reasoning_effort=None if effort == "none" else effort
        )
    effort = params.reasoning_effort or ("medium" if facts.maker == "openai" else None)
    return replace(params, thinking=params.thinking_budget or "on", reasoning_effort=effort)
