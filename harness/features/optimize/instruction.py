"""Find the instruction in a prompt, and write prompt files that replace it."""

import difflib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import tomli_w

from ...core import InputError, digest, validated
from ...files.writing import save_output
from ...pipeline.data import DataReader
from ...pipeline.job import Job
from ...pipeline.load import load_job
from ...prompting.prompt import Rewrite
from ...storage.tuning import TuningData
from .leaks import Labels


def instruction_of(job: Job, labels: Labels) -> Rewrite:
    """Give the instruction that rewriting starts from as `new`, and what it stands for as `old`.

    It is the question's first paragraph, since the later ones hold the answer format. If there is
    no such paragraph that all samples share, or it names a label, then it is blank: a new
    instruction goes before the question, and replaces nothing.
    """
    if rewrite := job.task.prompt.rewrite:
        return Rewrite("" if labels.named_in(rewrite.new) else rewrite.new, rewrite.old)
    parts = {question.partition("\n\n")[:2] for question in _questions(job)}
    first, has_more = next(iter(parts))
    if len(parts) == 1 and has_more and job.task.strategy.asks_once and not labels.named_in(first):
        return Rewrite(first, first)
    return Rewrite("")


def require_instruction(job: Job) -> None:
    """Refuse a job whose question a new instruction would not reach."""
    task = job.task
    has_own_wording = any(sample.inputs.text for sample in job.dataset.samples)
    if task.is_probed or task.switches.by_similarity or task.extras.strategy or has_own_wording:
        raise InputError(
            "--rewriter: this run's questions do not come from a prompt file, so there is no "
            "instruction to rewrite. Use --vary, or a task and strategy that send the prompt."
        )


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
