"""Find the instruction in a prompt, and write prompt files that replace it."""

import dataclasses
import difflib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import tomli_w
from msgspec.structs import replace

from ...core import digest, validated
from ...files.writing import save_output
from ...pipeline.data import DataReader
from ...pipeline.job import Job
from ...pipeline.load import load_job
from ...prompting.prompt import Prompt, Rewrite
from ...storage.tuning import TuningData
from .leaks import Labels

_SENTENCE = re.compile(r".+?(?:[.?!](?=\s)|$)\s*", re.DOTALL)
_ABOUT_THE_ANSWER = re.compile(
    r"[:{]|\b(?:repl|answer|respon|writ|output|format|json|line|letter|unknown|scientific|yes\b)",
    re.IGNORECASE,
)


def replaced_text(job: Job, labels: Labels) -> str:
    """Give the opening of the job's question, which a new instruction replaces. It may be blank.

    It ends before the first sentence that speaks of the answer, names a label or varies by sample.
    So the answer format stays as it is, and the rewriter never sees a label.
    """
    if rewrite := job.task.prompt.rewrite:
        return rewrite.old
    fields = re.compile("|".join(map(re.escape, job.task.answer.fields)), re.IGNORECASE)
    questions, opening = set(_questions(job)), ""
    for sentence in _SENTENCE.findall(min(questions))[:-1]:
        if _ABOUT_THE_ANSWER.search(sentence) or fields.search(sentence):
            break
        longer = opening + sentence
        if labels.named_in(longer) or not all(one.startswith(longer) for one in questions):
            break
        opening = longer
    return opening.strip()


def instruction_of(job: Job, labels: Labels) -> str:
    """Give the instruction that rewriting starts from: an earlier rewrite, or else the opening."""
    if rewrite := job.task.prompt.rewrite:
        return "" if labels.named_in(rewrite.new) else rewrite.new
    return replaced_text(job, labels)


def with_stand_in_rewrite(job: Job) -> Job:
    """Give the job a new instruction of a usual length, to estimate what a rewrite would cost."""
    text = prompt_text(job, Rewrite("Look closely. " * 50), TuningData())
    task = dataclasses.replace(job.task, prompt=Prompt(job.task.prompt.name, text))
    spec = replace(job.spec, prompt=replace(job.spec.prompt, text=text))
    return dataclasses.replace(job, task=task, spec=spec)


def _questions(job: Job) -> Iterator[str]:
    for sample in job.dataset.samples:
        if not sample.fault:
            yield job.task.first_request(job.spec.params, sample.inputs).messages[-1].text


def prompt_text(job: Job, rewrite: Rewrite | None, tuned_on: TuningData) -> str:
    """Write the job's prompt as a file, with a new instruction and the data that it was chosen on.

    The job's levels become the defaults. One that the user set becomes its factor's only level,
    since a task's own choice would override a default.
    """
    prompt, levels, given = job.task.prompt, job.task.levels, job.experiment.prompt.factors
    front: dict[str, Any] = {k: v for k, v in prompt.front_matter.items() if k != "widens"}
    front["factors"] = {
        name: [levels[name]] if name in given else list(dict.fromkeys([levels[name], *offered]))
        for name, offered in prompt.factors.items()
    }
    if rewrite:
        front["rewrite"] = msgspec.to_builtins(rewrite)
    earlier = validated(prompt.tuned_on, TuningData, prompt.name)
    front["tuned_on"] = msgspec.to_builtins(tuned_on.joined(earlier))
    # Each text is one line of TOML, so none can end the front matter with a line of +++.
    return f"+++\n{tomli_w.dumps(front)}+++\n{prompt.template_text}"


def with_prompt_file(job: Job, path: Path, reader: DataReader) -> Job:
    """Load the job with another prompt file, as `eval --prompt` would, at the same levels."""
    experiment = job.experiment.with_settings({"prompt": str(path), "period": job.spec.period})
    loaded = load_job(experiment, reader)
    if moved := dict(job.task.levels.items() - loaded.task.levels.items()):
        factors = {**experiment.prompt.factors, **moved}
        loaded = load_job(experiment.with_settings({"factors": factors}), reader)
    return loaded


def save_candidate(text: str, folder: Path) -> Path:
    """Save a prompt under a name that follows from its text."""
    path = folder / "prompts" / f"tuned-{digest(text)[:8]}.jinja"
    save_output(path, text.encode(), "--results")
    return path


def prompt_diff(start: Job, chosen: Job) -> str:
    """Show how the messages for one sample differ between two jobs, as a unified diff."""
    before, after = _message_lines(start), _message_lines(chosen)
    return "\n".join(difflib.unified_diff(before, after, "start", "chosen", n=1, lineterm=""))


def _message_lines(job: Job) -> list[str]:
    sample = next(sample for sample in job.dataset.samples if not sample.fault)
    messages = job.task.first_request(job.spec.params, sample.inputs).messages
    return [line for one in messages for line in (f"[{one.role}]", *one.text.splitlines())]
