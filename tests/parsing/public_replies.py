"""How the reader does on published replies and names. Run as a module, it prints the table."""

import json
import re
from collections import Counter

import harness
from tests.support.specimens import SHARED

NO_ANSWER = ("invalid", "no species", "no invented binomial")
WRONG_LABELS = {711: "chooses D and is labelled C", 712: "chooses D and is labelled B"}
"""By line of replies.jsonl, from 0."""
OUT_OF_SCOPE = {
    "an epithet with digits, or an interim name": r"^\w+ (\S*\d|sp-|new$)",
    "a virus": r"^\w+virus ",
    "an umlaut that the label spells with an e": r"[äåöü]",
    "a placeholder in dashes, underscores or quotes": r"^\w+ ([-_']|\w+-$)",
    "spec, a single letter or an English word for Unknown": r"^\w+ (spec|\w|indeterminate)$",
    "garbled, or a formula that the label keeps whole": r"\ufffd|^\w+ × [A-Z]\w+$| spp\. \w",
}
"""Names whose labels ask for what a taxonomist would not call a species, or spell it otherwise."""


def entries(file):
    text = (SHARED / f"data/replies_public/{file}.jsonl").read_text(encoding="utf-8")
    return [json.loads(line) for line in text.split("\n") if line]


def read(entry):
    kind, text, options = entry["kind"], entry["reply"], entry.get("options")
    if kind == "choice":
        options = options or [f"dummy{letter}" for letter in "vwxyz"]
        return harness.read_reply(text, kind, options=options)["choice"]["value"]
    if kind == "verdict":
        return harness.read_reply(text, kind)["verdict"]["value"]
    if "list" in kind:
        return harness.read_reply(text, "species-list")["species"]["value"] or None
    rank = next((rank for rank in ("order", "genus") if kind.endswith(f"/{rank}")), "species")
    label = f"{rank.title()}: " if kind.startswith("name") else ""
    return harness.read_reply(label + text)[rank]["value"]


def outcome(file, line, entry):
    if file == "replies" and line in WRONG_LABELS:
        return "set aside"
    if file == "names" and any(re.search(form, entry["reply"]) for form in OUT_OF_SCOPE.values()):
        return "set aside"
    expected, found = None if entry["expected"] in NO_ANSWER else entry["expected"], read(entry)
    if found == expected:
        return "right"
    return "unread" if found is None else "wrong"


def tally(file):
    return Counter(outcome(file, line, entry) for line, entry in enumerate(entries(file)))


if __name__ == "__main__":
    for name in ("replies", "templates", "names"):
        print(name, dict(tally(name)))
