"""List tasks, prompts and runs, and show what a model would be sent."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NotRequired, TypedDict

from ...catalog.loading import available, load_prompt, load_task, stored_task, with_own_probe
from ...catalog.task import Task
from ...core import InputError, Inputs, Message, Notes, Params, PhotoRef, log, user_path
from ...files.writing import save_output
from ...pipeline.data import load_data
from ...pipeline.experiment import experiment_for
from ...prompting.prompt import Prompt
from ...runs.documents import D, Score, score_document
from ...storage.folder import RunFolder, run_folders
from ...storage.names import name_of
from ...storage.scores import RunStatus
from ...storage.tuning import tuned_ids


class ShownMessage(TypedDict):
    """A message whose parts each hold a `text`, or the digest of a `photo`."""

    role: str
    parts: list[dict[str, str | None]]


class TaskListing(TypedDict):
    """A task. `show_task` adds the `messages` that it sends for one `sample`."""

    name: str
    description: str
    file: str
    prompt: str
    levels: dict[str, str]
    sample: NotRequired[str | None]
    messages: NotRequired[list[ShownMessage]]


class PromptListing(TypedDict):
    """A prompt. `show_prompt` adds the `messages` that it renders at some `levels`."""

    name: str
    description: str
    factors: dict[str, list[str]]
    levels: NotRequired[dict[str, str]]
    messages: NotRequired[list[ShownMessage]]


class RunListing(TypedDict):
    """A stored run, with what it asked and its latest primary `score`.

    `run` is the path of its folder, `name` is the folder's name, and `label` is the name that you
    gave the run. `tuned` is true if its prompt was chosen on some of its data.
    """

    run: str
    name: str
    label: str | None
    status: RunStatus
    task: str
    backend: str
    period: str | None
    data: str
    limit: int | None
    prompt: str
    levels: dict[str, str]
    created: str
    metric: str | None
    title: str | None
    score: Score | None
    names_as_written: bool
    tuned: bool


def list_tasks() -> list[TaskListing]:
    """List the built-in tasks and those in ./tasks."""
    return _describe_each(
        available("task"), lambda name: _describe_task(load_task(name, None, {}, log.warning))
    )


def list_prompts() -> list[PromptListing]:
    """List the built-in prompts and those in ./prompts. A factor's default level comes first."""
    return _describe_each(
        available("prompt"), lambda name: _describe_prompt(load_prompt(name, log.warning))
    )


def list_runs(results: str | Path = "results") -> list[RunListing]:
    """List the runs under `results`, oldest first."""
    runs = _describe_each(run_folders(user_path(results)), _describe_run)
    return sorted(runs, key=lambda run: run["created"])


def show_task(
    task: str | Path,
    *,
    data: str | Path | None = None,
    prompt: str | Path | None = None,
    factors: Mapping[str, str] | None = None,
) -> TaskListing:
    """Describe a task, with the first messages that it sends for its first sample.

    If the task's data is not at hand, the messages are those of the prompt's own example.
    """
    loaded = load_task(str(task), prompt, factors or {}, log.warning)
    loaded = with_own_probe(loaded)
    inputs, sample = _example_inputs(loaded.prompt), None
    if data or loaded.local_data:
        with TemporaryDirectory() as cache:
            settings = {"data": data or None, "prompt": prompt, "factors": factors}
            experiment = experiment_for(None, task, settings | {"cache": cache, "limit": 1})
            read = load_data(loaded, experiment, Notes())
        loaded, first = read.task, read.dataset.samples[0]
        inputs, sample = first.inputs, first.id
    params = Params(max_tokens=0, vector=loaded.switches.by_similarity or None)
    request = loaded.first_request(params, inputs)
    return _describe_task(loaded) | {"sample": sample, "messages": shown_messages(request.messages)}


def show_prompt(
    prompt: str | Path, *, factors: Mapping[str, str] | None = None, out: str | Path | None = None
) -> PromptListing:
    """Describe a prompt, with the messages that it renders at the levels in `factors`.

    With `out`, the prompt's template is also written to that new file, for you to edit.
    """
    loaded = load_prompt(str(prompt), log.warning)
    if out:
        if user_path(out).exists():
            raise InputError(f"--out {out} exists already. Choose another name.")
        save_output(user_path(out), loaded.text.encode())
    levels = loaded.levels(factors or {}, "--set")
    messages = shown_messages(loaded.render(levels, _example_inputs(loaded)))
    return _describe_prompt(loaded) | {"levels": levels, "messages": messages}


def _example_inputs(prompt: Prompt) -> Inputs:
    return Inputs((PhotoRef(""),), prompt.example)


def _describe_each(things: Iterable[Any], describe: Callable[[Any], D]) -> list[D]:
    """Describe each thing. A broken one gets a warning, and does not hide the others."""
    listed = []
    for thing in things:
        try:
            listed.append(describe(thing))
        except InputError as error:
            log.warning(str(error))
    return listed


def _describe_task(task: Task) -> TaskListing:
    return TaskListing(
        name=task.name,
        description=task.manifest.description,
        file=str(task.file),
        prompt=task.prompt.name,
        levels=task.levels,
    )


def _describe_prompt(prompt: Prompt) -> PromptListing:
    return PromptListing(name=prompt.name, description=prompt.description, factors=prompt.factors)


def _describe_run(folder: RunFolder) -> RunListing:
    info, scores = folder.read_info(), folder.last_scores()
    metric = title = scores.headline[0] if scores else None
    estimate = scores.metrics.get(scores.headline[0]) if scores else None
    with suppress(InputError):  # Its task may need code that is not here.
        title = metric and stored_task(folder, info.spec).explain(metric).title
    return RunListing(
        run=str(folder.path),
        name=folder.path.name,
        label=name_of(folder),
        status="complete" if info.status == "complete" else "incomplete",
        task=info.spec.task,
        backend=info.spec.model,
        period=info.spec.period,
        data=info.spec.data.source,
        limit=info.spec.data.limit,
        prompt=info.spec.prompt.name,
        levels=info.spec.prompt.levels,
        created=info.created,
        metric=metric,
        title=title,
        score=score_document(estimate) if estimate else None,
        names_as_written=bool(scores and scores.names_as_written),
        tuned=bool(tuned_ids(folder)),
    )


def shown_messages(messages: Iterable[Message]) -> list[ShownMessage]:
    """Convert messages to the form that `--json` prints."""

    def part(content: str | PhotoRef) -> dict[str, str | None]:
        return {"text": content} if isinstance(content, str) else {"photo": content.sha256 or None}

    return [{"role": m.role, "parts": [part(content) for content in m.parts]} for m in messages]
