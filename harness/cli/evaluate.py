"""harness eval"""

from functools import partial
from typing import Any

import click

import harness

from ..settings import FLAGS
from . import flags
from .results import ask_and_conclude, print_estimate
from .terminal import print_json


@click.command("eval")
@click.option(
    "--backend",
    required=True,
    metavar="MODEL",
    help="gpt-4o, claude-sonnet-4-6, or ROUTE:MODEL (openai, anthropic, azure, bedrock, vertex, "
    "openrouter, ollama, litellm, vllm, hf, embed), or python:FILE.py:FUNCTION.",
)
@flags.task
@flags.settings(*FLAGS)
@flags.dry_run
@flags.as_json
def evaluate(backend: str, task: str | None, dry_run: bool, as_json: bool, **settings: Any) -> None:
    """Ask a model about every sample of a task, and score its replies.

    Replies are stored as they arrive. The same command again asks only for what is missing.
    """
    if dry_run:
        estimate = harness.estimate(backend, task, **settings).to_dict()
        (print_json if as_json else print_estimate)(estimate)
    else:
        ask_and_conclude(partial(harness.evaluate, backend, task, **settings), as_json)
