"""The `harness` command. It only parses and prints; `api` is imported when a command runs."""

import click

from .analyse import compare, drift, history, report
from .browse import prompts, runs, tasks
from .cache import cache
from .check import check, init
from .evaluate import evaluate
from .group import Harness
from .judge import judge, validate
from .rank import rank
from .score import score
from .studies import ablate, study


@click.group(
    cls=Harness,
    commands=[
        evaluate,
        check,
        init,
        score,
        judge,
        validate,
        ablate,
        compare,
        study,
        drift,
        history,
        rank,
        report,
        tasks,
        prompts,
        runs,
        cache,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="vlm-harness")
def main() -> None:
    """Prompt and judge vision-language models on biodiversity benchmarks.

    \b
    The main job:
      harness eval --backend gpt-4o --task terraincognita

    \b
    Your own photos, with a spreadsheet or in a folder per class:
      harness eval --backend gpt-4o --data FOLDER

    \b
    Exit codes:
      0  complete
      2  wrong usage or input; nothing was sent
      3  incomplete; the same command carries on
    """
