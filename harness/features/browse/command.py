"""harness tasks, prompts and runs"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import harness

from ...console import flags
from ...console.terminal import print_conversation, print_json, print_line, print_table
from ...runs.resolver_choice import AS_WRITTEN
from ...runs.summary import as_text
from ...stats.formatting import score_text

if TYPE_CHECKING:
    from .browse import PromptListing, RunListing, TaskListing


@click.command()
@click.argument("name", required=False)
@flags.settings("data", "prompt", "factors")
@flags.as_json
def tasks(name: str | None, as_json: bool, **choices: Any) -> None:
    """List the tasks, or show exactly what a model is sent for the task NAME."""
    if name:
        _print_messages(harness.show_task(name, **choices), as_json)
    else:
        _refuse_choices(choices)
        hint = "`harness tasks NAME` shows what a model is sent."
        _print_list("tasks", harness.list_tasks(), ["name", "prompt", "description"], hint, as_json)


@click.command()
@click.argument("name", required=False)
@flags.settings("factors")
@click.option("--out", metavar="FILE.jinja", help="Write the template of NAME there, to edit.")
@flags.as_json
def prompts(name: str | None, as_json: bool, **choices: Any) -> None:
    """List the prompts and their factors, or show the messages that the prompt NAME renders."""
    if name:
        shown = harness.show_prompt(name, **choices)
        if choices["out"] and not as_json:
            print_line(
                f"Wrote {choices['out']}. Edit it, and pass it to `harness eval` as --prompt."
            )
        else:
            _print_messages(shown, as_json)
    else:
        _refuse_choices(choices)
        hint = "The first level is the default. `harness prompts NAME` shows the text."
        columns = ["name", "factors", "description"]
        _print_list("prompts", harness.list_prompts(), columns, hint, as_json)


@click.command()
@flags.settings("results")
@flags.as_json
def runs(results: str, as_json: bool) -> None:
    """List the stored runs, oldest first, each with its headline score."""
    listed = harness.list_runs(results)
    if as_json or not listed:
        _print_list("runs", listed, [], "", as_json)
        return
    rows = [
        [
            run["name"],
            run["label"] or "",
            f"{run['title']} {score_text(run['score'])}" if run["score"] else "not scored",
            f"n = {run['score']['n']:,}" if run["score"] else "",
            _remarks(run, listed),
        ]
        for run in listed
    ]
    for line in as_text([], rows).splitlines():
        print_line(line)


def _remarks(run: "RunListing", listed: Sequence["RunListing"]) -> str:
    """Say whether a run is partial, and how it differs from the model's other runs on the task."""
    peers = [
        one for one in listed if (one["task"], one["backend"]) == (run["task"], run["backend"])
    ]
    levels = run["levels"].items()
    remarks = [
        f"{f}={level}" for f, level in levels if any(p["levels"].get(f) != level for p in peers)
    ]
    if len({peer["data"] for peer in peers}) > 1:
        remarks.append(f"data={Path(run['data']).name}")
    if run["limit"]:
        remarks.append(f"limit={run['limit']}")
    if run["status"] != "complete":
        remarks.append(run["status"])
    if run["names_as_written"]:
        remarks.append(AS_WRITTEN)
    if run["tuned"]:
        remarks.append("tuned on this data")
    return " ".join(remarks)


def _refuse_choices(choices: dict[str, Any]) -> None:
    if any(choices.values()):
        raise click.UsageError("These flags apply to one entry. Give its NAME.")


def _print_list(
    kind: str,
    entries: Sequence[Mapping[str, object]],
    columns: Sequence[str],
    hint: str,
    as_json: bool,
) -> None:
    if as_json:
        print_json({kind: entries})
    elif entries:
        print_table(columns, ([_cell(entry[column]) for column in columns] for entry in entries))
        print_line(f"\n{hint}", "dim")
    else:
        print_line(f"There are no {kind} here.")


def _print_messages(shown: "TaskListing | PromptListing", as_json: bool) -> None:
    if as_json:
        print_json(shown)
        return
    print_line(f"{shown['name']}: {shown['description']}".rstrip(": "), "bold")
    print_line(" ".join(f"{factor}={level}" for factor, level in shown["levels"].items()))
    sample = shown.get("sample")
    print_conversation(shown["messages"], str(sample) if sample else None)


def _cell(value: object) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{factor}: {_cell(levels)}" for factor, levels in value.items())
    return ", ".join(value) if isinstance(value, list) else str(value or "-")
