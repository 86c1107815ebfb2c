"""Every command's JSON and every public function's parameters, as programs rely on them.

fixtures/pinned_output.json was written by commit c3b574e and is never regenerated. Edit a value in
it only for a change that users are meant to see.
"""

import csv
import inspect
import json
import re
from pathlib import Path
from unittest.mock import patch

import pytest

import harness
from tests.support.command import run
from tests.support.field import DEER, FOX, HERON, MALLARD, answer, labelled, photos
from tests.support.fixed_address import at_fixed_address
from tests.support.specimens import ROOT, Specimens, made_up_lineages, photo_bytes, photo_number

PINNED = ROOT / "tests/fixtures/pinned_output.json"
ANIMALS = [FOX, DEER, HERON, MALLARD] * 2
ASK = "--data mine --period 2026-Q3 --set confidence=stated --set explain=on"
VARY = "--backend gpt-4.1 --data mine --period 2026-Q3 --results cells --vary format=lines,json"
JUDGE = "judge first --backend claude-sonnet-4-6 --period 2026-Q3"
COMMANDS = [
    "check --data mine",
    "init mine --out mine.toml",
    "doctor --backend gpt-4.1",
    "tasks",
    "tasks own-taxa --data mine",
    "prompts",
    "prompts taxonomy",
    f"eval --backend gpt-4.1 {ASK} --dry-run",
    f"eval --backend gpt-4.1 --backend claude-sonnet-4-6 {ASK} --dry-run",
    f"eval --backend gpt-4.1 {ASK} --name first",
    f"eval --backend claude-sonnet-4-6 {ASK} --name second",
    f"eval --backend gpt-4.1 --backend claude-sonnet-4-6 {ASK}",
    "score first",
    "score --task own-taxa --data mine --replies replies.jsonl --results scored",
    f"ablate {VARY} --dry-run",
    f"ablate {VARY}",
    "optimize --backend gpt-4.1 --task terraincognita --data insects --period 2026-Q3 "
    "--results searched --cache elsewhere --vary format",
    "compare first second --metric known/species/f1",
    "errors first",
    "errors first second",
    "rank",
    "combine first second --vote",
    "threshold first --precision 0.3",
    "identify new --like first --period 2026-Q3 --out names.csv --dry-run",
    "identify new --like first --period 2026-Q3 --out names.csv",
    "report first second --out report.html --no-thumbnails",
    "table first second --out table.md",
    "bundle first --out runs.zip",
    "verify runs.zip",
    f"{JUDGE} --dry-run",
    JUDGE,
    "validate JUDGED --export form.csv",
    "validate JUDGED --import graded.csv",
    "study study.toml --period 2026-Q3 --dry-run",
    "study study.toml --period 2026-Q3",
    "study study.toml --period 2026-Q4",
    "history --results periods --metric known/species/f1",
    "drift 2026-Q3 2026-Q4 --results periods --metric known/species/f1",
    "runs",
    "cache show",
    "cache export replies-out.jsonl",
    "cache prune --period 2026-Q4 --dry-run",
    "cache prune --period 2026-Q4",
    "cache import replies-out.jsonl",
]
STUDY = """
backends = ["gpt-4.1"]
tasks = [{ name = "own-taxa", data = "mine" }]
settings.results = "periods"
"""


def reply(asked):
    """Each model misnames some photos, with less confidence. The judge passes three in four."""
    number = photo_number(asked)
    if "overreach" in asked.text + (asked.system or ""):
        diagnostic = "yes" if number % 4 else "no"
        return f"diagnostic: {diagnostic}\ninvented: no\nspeculation: no\noverreach: no"
    if number % (3 if asked.provider == "anthropic" else 5) == 1:
        return f"{answer(ANIMALS[(number + 1) % 8], 60)}\nCharacters: {number} spots."
    return f"{answer(ANIMALS[number % 8], 90)}\nCharacters: {number} spots."


def write_inputs():
    # A JPEG's bytes change with the encoder's version, and a bitmap's do not.
    with patch.object(photo_bytes, "__defaults__", ((32, 24), "BMP")):
        labelled("order family genus species", ANIMALS)
        photos("new", "a.jpg", "b.jpg", first=10)
        Specimens(Path("insects"), made_up_lineages(12), [], 1)
    replies = [json.dumps({"image": f"{n}.jpg", "reply": answer(FOX)}) for n in range(len(ANIMALS))]
    Path("replies.jsonl").write_text("\n".join(replies))
    Path("study.toml").write_text(STUDY)


def grade_the_form():
    with Path("form.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    for row in rows[1:]:
        row["diagnostic"] = "yes" if re.search("[1357] spots", row["explanation"]) else "no"
    with Path("graded.csv").open("w", newline="") as file:
        csv.writer(file).writerows([rows[0].keys(), *(row.values() for row in rows)])


def normalised(value):
    """The same JSON without what depends on the clock, the machine or the version."""
    if isinstance(value, dict):
        return {name: normalised(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [normalised(inner) for inner in value]
    if isinstance(value, float):
        return float(f"{value:.6g}") if abs(value) > 1e-12 else 0.0
    if isinstance(value, str):
        value = value.replace(str(Path.cwd()), "<here>").replace(str(ROOT), "<repository>")
        value = re.sub(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.+Z]*", "<time>", value)
        value = value.replace("was due to be retired", "is due to be retired")
        value = re.sub(
            r"(retires|was due to retire) (on .*), so this .* last", r"retires \2", value
        )
        return value.replace(harness.__version__, "<version>")
    return value


def outputs():
    """Run the commands in order, and yield each with its exit code and JSON."""
    write_inputs()
    for command in COMMANDS:
        if "graded.csv" in command:
            grade_the_form()
        judged = str(next(Path("results").glob("judge-*"), ""))
        done = run(*command.replace("JUDGED", judged).split(), "--json")
        assert done.out, f"{command}: {done.err}"
        yield command, {"exit": done.code, "json": normalised(done.json)}


def leaves(value, path=""):
    """Yield each value with its path, so that a failure names what changed."""
    if value and isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, f"{path} > {key}")
    else:
        yield path, value


def parameters(function):
    """The parameters as a `def` would list them, without types or the switch for a dry run."""
    signature = inspect.signature(function)
    kept = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name not in ("estimate_only", "dry_run")
    ]
    return {
        "positional": [str(one) for one in kept if one.kind != one.KEYWORD_ONLY],
        "keywords": sorted(str(one) for one in kept if one.kind == one.KEYWORD_ONLY),
    }


@pytest.fixture(scope="module")
def pinned():
    return json.loads(PINNED.read_text())


@pytest.mark.server
@pytest.mark.slow
def test_every_command_prints_the_pinned_json(provider, pinned):
    provider.script = reply
    with at_fixed_address(provider):
        found = dict(outputs())
    assert dict(leaves(found)) == dict(leaves(pinned["commands"]))


def test_every_command_is_pinned():
    listed = re.findall(r"^  (\w+)  +[A-Z]", run("--help").out, re.MULTILINE)
    assert {command.split()[0] for command in COMMANDS} == set(listed)


def test_public_functions_keep_their_parameters_and_defaults(pinned):
    found = {name: parameters(getattr(harness, name)) for name in pinned["functions"]}
    assert found == pinned["functions"]
