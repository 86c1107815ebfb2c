"""Print lists of things, and the messages that a model would be sent."""

from collections.abc import Sequence
from typing import Any

from .terminal import print_json, print_table, say


def print_list(
    kind: str, entries: list[dict[str, Any]], columns: Sequence[str], hint: str, as_json: bool
) -> None:
    if as_json:
        print_json({kind: entries})
    elif entries:
        print_table(columns, ([_cell(entry[column]) for column in columns] for entry in entries))
        say(f"\n{hint}", "dim")
    else:
        say(f"There are no {kind} here.")


def print_messages(shown: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(shown)
        return
    say(f"{shown['name']}: {shown['description']}".rstrip(": "), "bold")
    say(" ".join(f"{factor}={level}" for factor, level in shown["levels"].items()))
    print_conversation(shown["messages"], shown.get("sample"))


def print_conversation(messages: list[dict[str, Any]], sample: str | None) -> None:
    for message in messages:
        say(f"\n--- {message['role']} ---", "dim")
        for part in message["parts"]:
            if "text" in part:
                say(part["text"])
            else:
                say(
                    f"[the pixels of {sample or 'the photo'}; no name, no metadata]",
                    "dim",
                )


def _cell(value: object) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{factor}: {_cell(levels)}" for factor, levels in value.items())
    return ", ".join(value) if isinstance(value, list) else str(value or "-")
