"""docs/commands.md, from what each command prints for --help."""

import inspect

import click

from harness.cli import main

from .markdown import in_code, table

OPENING = """\
# Command reference

`make reference` writes this page from each command's `--help`.

A `RUN` is a run folder's path, or [its name or model](runs.md#runs) under `--results`. In Python,
flags are keywords with underscores, except that `--set`, `--option`, `--column` and `--data-option`
are the dictionaries `factors`, `options`, `columns` and `data_options`.

| Exit code | Meaning | In Python |
| --- | --- | --- |
| 0 | The work is complete. | `result.status == "complete"` |
| 2 | The usage or input is wrong, and nothing was sent. | `InputError` |
| 3 | The work is incomplete, and the same command carries on. | `result.status == "incomplete"`, \
or `Interrupted` after Ctrl-C |
| 4 | A study is complete, but its [gate](studies.md#a-gate) failed. | \
`not outcome["gate"]["passed"]` |

With `--json`, a command prints what its [Python function](python.md) returns, as one JSON document
on standard output. Progress and warnings go to standard error. `eval`, `score` and `judge` print a
`Result`, or `Results` for `eval` with several backends. `combine` prints a `Combination`,
`identify` an `Identification`, and a dry run a `CostEstimate`. `ablate`, `optimize`, `study`,
`drift`, and `judge` with several runs, print the dictionary that Python gives as a `Readable`.
"""

FUNCTIONS = {
    "eval": ["evaluate", "estimate"],
    "score": ["score", "score_replies", "score_submission", "read_reply"],
    "study": ["run_study"],
    "validate": ["export_sheet", "validate_judge"],
    "history": ["history", "load_runs"],
    "report": ["write_report"],
    "table": ["write_table"],
    "tasks": ["list_tasks", "show_task"],
    "prompts": ["list_prompts", "show_prompt"],
    "runs": ["list_runs"],
    "cache": ["show_cache"],
    "cache show": ["show_cache"],
    "cache prune": ["prune_cache"],
    "cache export": ["export_cache"],
    "cache import": ["import_cache"],
}
"""The Python functions of each command that has none of its own name."""


class Sections(click.HelpFormatter):
    """Keeps the rows that --help lists, by the heading that they stand under."""

    def __init__(self):
        super().__init__()
        self.rows = {}

    def write_heading(self, heading):
        self.heading = heading

    def write_dl(self, rows, *layout, **more_layout):
        rows = [(term.strip(), " ".join(text.split())) for term, text in rows]
        self.rows[self.heading] = [row for row in rows if "--help" not in row[0]]


def reference():
    root = click.Context(main, info_name="harness")
    groups = {heading: rows for heading, rows in sections(root).items() if heading != "Options"}
    eval_flags = [row for rows in sections(context_of("eval", root)).values() for row in rows]
    entries = [OPENING]
    for heading, commands in groups.items():
        entries.append(f"## {heading}\n")
        for name, _ in commands:
            entries += command_entry(context_of(name, root), [] if name == "eval" else eval_flags)
    return "\n".join(entries)


def context_of(name, parent):
    _, command, _ = parent.command.resolve_command(parent, [name])
    return click.Context(command, info_name=name, parent=parent)


def sections(context):
    formatter = Sections()
    context.command.format_help(context, formatter)
    return formatter.rows


def command_entry(context, eval_flags):
    """A command and its subcommands. The flags that it shares with `eval` are only named."""
    command, name = context.command, context.command_path.removeprefix("harness ")
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
    functions = ", ".join(f"[`{one}`](python.md#{one})" for one in FUNCTIONS.get(name, [name]))
    entry = [
        f"### `harness {name}`\n\n```text\n{usage}\n```\n",
        inspect.cleandoc(command.help).replace("\b\n", "") + "\n",
        f"In Python: {functions}.\n",
    ]
    listed, shared = sections(context), []
    subcommands = listed.pop("Commands", [])
    for heading, rows in listed.items():
        shared += [flag.split()[0] for flag, text in rows if (flag, text) in eval_flags]
        if own := [[f"`{flag}`", text] for flag, text in rows if (flag, text) not in eval_flags]:
            entry.append(table([heading, "Meaning"], own))
    if shared:
        entry.append(f"These flags are as for [`eval`](#harness-eval): {in_code(shared)}.\n")
    for subcommand, _ in subcommands:
        entry += command_entry(context_of(subcommand, context), eval_flags)
    return entry
