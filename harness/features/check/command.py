"""harness check and harness init"""

import shlex
from typing import TYPE_CHECKING, Any

import click

import harness

from ...console import flags
from ...console.terminal import (
    WRONG_INPUT,
    print_conversation,
    print_json,
    print_json_or_text,
    print_line,
    print_table,
)
from ...core import counted

if TYPE_CHECKING:
    from .check import DataCheck

_FINDINGS = {
    "missing": "Rows without a photo",
    "unlabelled": "Photos without a label, which are left out",
    "unreadable": "Photos that cannot be opened",
    "duplicates": "The same photo under several names",
    "conflicts": "Conflicting labels",
    "in_two_splits": "Specimens in two splits",
}
_RARER_FINDINGS = {
    "people": "Photos labelled as people, which are not sent",
    "unread": "Labels that cannot be read",
    "near_misses": "Names that are one letter from another",
    "not_in_checklist": "Names that the checklist lacks",
    "copies": "The same picture in two splits, resized or saved anew",
    "giveaways": "What alone gives away which photos are novel",
}
"""The kinds of finding whose title is printed only if there are any."""
_MAX_FINDINGS, _MAX_READINGS = 10, 40


@click.command()
@flags.task
@flags.settings("data", "data_options", *flags.OWN_DATA, "taxonomy", "cache")
@flags.as_json
def check(as_json: bool, **given: Any) -> None:
    """Show how the data is read and what would be asked, and find problems in the data.

    It finds missing and duplicate photos, unreadable, misspelt and conflicting labels, and leakage
    between splits. It exits with 2 if there are any.
    """
    found = harness.check(**given)
    if as_json:
        print_json(found)
    else:
        _print_check(found)
    if found["status"] != "ok":
        click.get_current_context().exit(WRONG_INPUT)


@click.command()
@click.argument("folder", required=False)
@click.option("--data", metavar="PATH", help="The same as FOLDER.")
@click.option("--out", metavar="FILE", help="[default: tasks/NAME.toml]")
@flags.settings("columns")
@flags.as_json
def init(
    folder: str | None, data: str | None, out: str | None, columns: dict[str, str], as_json: bool
) -> None:
    """Write a commented task manifest from the table or class folders in FOLDER."""
    file = harness.init(folder or data or ".", out=out, columns=columns)
    task = f"--task {shlex.quote(str(file) if out else file.stem)}"
    steps = f"  harness check {task}\n  harness eval {task} --backend gpt-6-luna --dry-run"
    print_json_or_text(as_json, {"manifest": str(file)}, f"Wrote {file}. Next:\n{steps}")


def _print_check(found: "DataCheck") -> None:
    def listed(counts: dict[str, int]) -> str:
        return ", ".join(f"{name} {count:,}" for name, count in counts.items())

    print_line(f"{found['task']} on {found['data']}", "bold")
    print_line(
        f"Would ask about {counted(found['samples'], 'sample')}, the first of them like this:"
    )
    print_conversation(found["messages"], None)
    print_line(f"\nSpecimens: {found['specimens']:,}\nSplits: {listed(found['splits'])}")
    print_line(f"Different labels: {listed(found['labels']) or 'not counted for this task'}")
    _print_readings(found)
    for kind, title in (_FINDINGS | _RARER_FINDINGS).items():
        lines = _finding_lines(kind, found.get(kind))
        if not lines and kind in _RARER_FINDINGS:
            continue
        print_line(f"{title}: {len(lines) or 'none'}", "bold red" if lines else "")
        for line in lines[:_MAX_FINDINGS]:
            print_line(f"  {line}")
        if len(lines) > _MAX_FINDINGS:
            print_line("  --json lists them all.", "dim")


def _print_readings(found: "DataCheck") -> None:
    """Print how each label was read, starting with those that were not read as typed."""
    if not found["format"]:
        return
    roles = ", ".join(f"{role}={heading}" for role, heading in found["columns"].items())
    print_line(f"\nRead as {found['format']}, with the columns {roles}\n")
    readings = sorted(
        found["readings"], key=lambda one: (one["status"] == "read", one["typed"] == one["read"])
    )
    print_table(
        ["typed", "read", "rank", "photos", ""],
        (
            [
                one["typed"],
                one["read"],
                one["rank"] or "",
                f"{one['photos']:,}",
                "" if one["status"] == "read" else one["status"],
            ]
            for one in readings[:_MAX_READINGS]
        ),
    )
    if len(readings) > _MAX_READINGS:
        print_line(f"--json lists all {len(readings):,}.", "dim")
    print_line()


def _finding_lines(kind: str, findings: Any) -> list[str]:
    if kind == "near_misses":
        return [
            "{name} ({photos:,}) and {near} ({near_photos:,})".format(**one) for one in findings
        ]
    if kind == "giveaways":
        return [f"{cue}: AUC {auc:.2f}" for cue, auc in findings.items()]
    if kind == "not_in_checklist":
        return [
            f"{name}, near {', '.join(near)}" if near else name for name, near in findings.items()
        ]
    if isinstance(findings, dict):
        return [f"{name}: {_text(about)}" for name, about in findings.items()]
    return [*map(_text, findings)]


def _text(names: str | list[str]) -> str:
    return names if isinstance(names, str) else ", ".join(names)
