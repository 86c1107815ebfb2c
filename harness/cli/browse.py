"""harness tasks, prompts and runs"""

from typing import Any

import click

from . import flags


@click.command(short_help="List tasks, or show what one sends.")
@click.argument("name", required=False)
@flags.settings("data", "prompt", "factors")
@flags.as_json
def tasks(name: str | None, as_json: bool, **choices: Any) -> None:
    """List the tasks, or show exactly what a model is sent for the task NAME."""
    from ..api import browse
    from .listings import print_list, print_messages

    if name:
        print_messages(browse.show_task(name, **choices), as_json)
    else:
        _need_no_choices(choices)
        hint = "`harness tasks NAME` shows what a model is sent."
        print_list("tasks", browse.list_tasks(), ["name", "prompt", "description"], hint, as_json)


@click.command(short_help="List prompts, or show one's text.")
@click.argument("name", required=False)
@flags.settings("factors")
@flags.as_json
def prompts(name: str | None, as_json: bool, **choices: Any) -> None:
    """List the prompts and their factors, or show the messages that the prompt NAME renders."""
    from ..api import browse
    from .listings import print_list, print_messages

    if name:
        print_messages(browse.show_prompt(name, **choices), as_json)
    else:
        _need_no_choices(choices)
        hint = "The first level is the default. `harness prompts NAME` shows the text."
        print_list(
            "prompts", browse.list_prompts(), ["name", "factors", "description"], hint, as_json
        )


@click.command(short_help="List stored runs.")
@flags.settings("results")
@flags.as_json
def runs(results: str, as_json: bool) -> None:
    """List the stored runs, oldest first."""
    from ..api import browse
    from .listings import print_list

    hint = "`harness score NAME` shows a run's scores."
    columns = ["name", "status", "data", "limit", "levels"]
    print_list("runs", browse.list_runs(results), columns, hint, as_json)


def _need_no_choices(choices: dict[str, Any]) -> None:
    if any(choices.values()):
        raise click.UsageError("These flags apply to one entry. Give its NAME.")
