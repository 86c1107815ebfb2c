"""harness check and harness init"""

import shlex
from typing import Any

import click

import harness

from ..core import counted
from . import flags
from .terminal import WRONG_INPUT, Document, print_conversation, print_either, print_json, say

_FINDINGS = {
    "missing": "Rows without a photo",
    "unlabelled": "Photos without a label, which are left out",
    "unreadable": "Photos that cannot be opened",
    "duplicates": "The same photo under several names",
    "conflicts": "Conflicting labels",
    "in_two_splits": "Specimens in two splits",
}
_MOST_SHOWN = 10


@click.command()
@flags.task
@flags.settings("data", "data_options", "cache")
@flags.as_json
def check(as_json: bool, **given: Any) -> None:
    """Show what would be asked, and find missing and duplicate photos, conflicting lineages and
    specimens in two splits. It exits with 2 if there are any."""
    found = harness.check(**given)
    print_json(found) if as_json else _print_check(found)
    if found["status"] != "ok":
        click.get_current_context().exit(WRONG_INPUT)


@click.command()
@click.argument("folder", required=False)
@click.option("--data", metavar="PATH", help="The same as FOLDER.")
@click.option("--out", metavar="FILE", help="[default: tasks/NAME.toml]")
@flags.as_json
def init(folder: str | None, data: str | None, out: str | None, as_json: bool) -> None:
    """Write a commented task manifest from the table or class folders in FOLDER."""
    file = harness.init(folder or data or ".", out=out)
    task = f"--task {shlex.quote(str(file) if out else file.stem)}"
    steps = f"  harness check {task}\n  harness eval {task} --backend gpt-4o --dry-run"
    print_either(as_json, {"manifest": str(file)}, f"Wrote {file}. Next:\n{steps}")


def _print_check(found: Document) -> None:

    def listed(counts: dict[str, int]) -> str:
        return ", ".join(f"{name} {count:,}" for name, count in counts.items())

    say(f"{found['task']} on {found['data']}", "bold")
    say(f"Would ask about {counted(found['samples'], 'sample')}, the first of them like this:")
    print_conversation(found["messages"], None)
    say(f"\nSpecimens: {found['specimens']:,}\nSplits: {listed(found['splits'])}")
    say(f"Different labels: {listed(found['labels']) or 'not counted for this task'}")
    for kind, title in _FINDINGS.items():
        entries = (
            found[kind].items() if isinstance(found[kind], dict) else [(e,) for e in found[kind]]
        )
        say(f"{title}: {len(entries) or 'none'}", "bold red" if entries else "")
        for entry in list(entries)[:_MOST_SHOWN]:
            say("  " + ": ".join(x if isinstance(x, str) else ", ".join(x) for x in entry))
        if len(entries) > _MOST_SHOWN:
            say("  --json lists them all.", "dim")
