"""harness eval"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import click

from . import flags

_POSITIVE = click.IntRange(min=1)
_QUESTIONS = [
    flags.task,
    flags.data,
    flags.data_options,
    flags.prompt,
    click.option(
        "--perturb",
        metavar="NAME[:SEVERITY]",
        multiple=True,
        help="Ask again with a change: flip, rotation, crop, blur, jpeg, low-resolution, "
        "greyscale, low-light, paraphrase, option-order, no-image, wrong-image or "
        "FILE.py:FUNCTION. Repeatable.",
    ),
    click.option("--strategy", metavar="NAME", help="single, rank-by-rank or multiple-choice."),
    click.option("--probe", metavar="NAME", help="For embed:, linear, neighbours or open-set."),
    click.option(
        "--views", type=_POSITIVE, metavar="N", help="Send N photos of a specimen together."
    ),
    flags.taxonomy,
    flags.fix_spelling,
]
_MODEL = [
    flags.factors,
    click.option(
        "--draws", type=click.IntRange(1, 1000), metavar="K", help="Ask K times, and take a vote."
    ),
    click.option("--limit", type=_POSITIVE, metavar="N", help="Ask about N whole specimens only."),
    click.option("--seed", type=int, metavar="N", help="For --limit and --perturb.  [default: 0]"),
    flags.dry_run,
    flags.max_cost,
    flags.price,
    click.option(
        "--batch", is_flag=True, help="Use the Batch API at half price. Repeat to collect."
    ),
    click.option(
        "--abandon-batches", is_flag=True, help="Ask again for batches that cannot be fetched."
    ),
    click.option(
        "--max-tokens", type=_POSITIVE, metavar="N", help="Cap on each reply, reasoning included."
    ),
    click.option(
        "--temperature", type=click.FloatRange(0, 2), metavar="T", help="Not sent unless given."
    ),
    click.option("--reasoning-effort", metavar="LEVEL", help="Not sent unless given."),
    click.option(
        "--constrain/--no-constrain",
        default=None,
        help="Hold decoding to the answer format (hf, vllm).",
    ),
    flags.period,
    click.option(
        "--resolution",
        type=click.IntRange(min=16),
        metavar="PIXELS",
        help="Shrink photos to this long side.",
    ),
    click.option(
        "--originals", is_flag=True, help="Send photos at full size where they are accepted."
    ),
    click.option(
        "--base-url", metavar="URL", multiple=True, help="The server to ask. Repeatable for vllm:."
    ),
    click.option(
        "--ray", metavar="ADDRESS|local", help="Spread a vllm:, hf: or embed: model over Ray."
    ),
    click.option(
        "--replicas",
        type=click.IntRange(1, 1000),
        metavar="N",
        help="Copies of the model under --ray.  [default: as the GPUs allow]",
    ),
    flags.options,
    click.option(
        "--concurrency",
        type=click.IntRange(1, 1000),
        metavar="N",
        help="Most calls at once.  [default: 16]",
    ),
    click.option(
        "--timeout",
        type=click.FloatRange(0, 86_400, min_open=True),
        metavar="SECONDS",
        help="For one call.  [default: 300]",
    ),
    click.option(
        "--retries", type=click.IntRange(min=0), metavar="N", help="For one call.  [default: 14]"
    ),
    flags.results,
    flags.cache,
    flags.as_json,
]


def model_flags(command: Callable[..., None]) -> Callable[..., None]:
    """The flags of every command that calls a model."""
    return reduce(lambda wrapped, flag: flag(wrapped), reversed(_MODEL), command)


def asking_flags(command: Callable[..., None]) -> Callable[..., None]:
    """The flags that eval and ablate share."""
    return reduce(lambda wrapped, flag: flag(wrapped), reversed(_QUESTIONS), model_flags(command))


@click.command("eval", short_help="Ask a model and score its replies.")
@click.option(
    "--backend",
    required=True,
    metavar="MODEL",
    help="gpt-4o, claude-sonnet-4-6, or ROUTE:MODEL (openai, anthropic, litellm, vllm, hf, "
    "embed), or python:FILE.py:FUNCTION.",
)
@asking_flags
def evaluate(backend: str, task: str | None, dry_run: bool, as_json: bool, **settings: Any) -> None:
    """Ask a model about every sample of a task, and score its replies.

    Replies are stored as they arrive. The same command again asks only for what is missing.
    """
    from ..api import evaluate as evaluation
    from .progress import confirm, print_estimate
    from .results import ask_and_conclude
    from .terminal import print_json

    if dry_run:
        (print_json if as_json else print_estimate)(
            evaluation.estimate(backend, task, **settings).to_dict()
        )
    else:
        ask_and_conclude(
            lambda show: evaluation.evaluate(
                backend, task, on_progress=show, confirm=confirm, **settings
            ),
            as_json,
        )
