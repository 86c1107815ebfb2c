"""A released command keeps its request keys and its run's name.

One changed space in a built-in prompt would void every reply that users have paid for. A value in
fixtures/pinned.json is therefore never changed. A new case adds its own.
"""

import hashlib
import json
from pathlib import Path

import pandas
import pytest

import harness
from tests.support.command import run
from tests.support.every_task import LAYOUTS, lay_out
from tests.support.provider_replies import Says
from tests.support.specimens import KNOWN, ROOT, lines

PINNED = json.loads((ROOT / "tests/fixtures/pinned.json").read_text())
PROBE = "--backend python:encoder.py:colour"
REWORDED = "--perturb paraphrase --perturb option-order"
VARIANTS = {
    "biointeract": ["", f"--set names=common --limit 3 {REWORDED}"],
    "biointeract-retrieval": ["--limit 2", f"--set score=stated --limit 2 {REWORDED}"],
    "birdclef": ["", REWORDED],
    "fungiclef": ["", f"--set checklist=on --set habitat=off {REWORDED}"],
    "geolifeclef": ["", "--set metadata=off --perturb paraphrase"],
    "inquire-rerank": ["", f"--constrain {REWORDED}"],
    "multispecies": ["", f"--constrain {REWORDED}"],
    "multispecies-steering": ["", "--set pointer=crop", f"--set pointer=other {REWORDED}"],
    "own-classes": ["", f"--set abstention=allowed --constrain {REWORDED}", PROBE],
    "own-taxa": ["", "--set context=on --set examples=2", PROBE],
    "plantclef": ["", "--set tiles=2 --constrain --perturb paraphrase"],
    "snakeclef": ["", f"--set checklist=on --set country=off --views 1 --constrain {REWORDED}"],
    "terraincognita": [
        "",
        REWORDED,
        "--perturb blur --perturb crop:3 --perturb wrong-image --perturb no-image --limit 3",
        "--set persona=none --set abstention=encouraged --set explain=on --constrain",
        "--set abstention=forbidden --set format=json --set confidence=stated --constrain",
        "--set format=json --set examples=2 --set candidates=on --limit 4 --seed 1",
        "--set confidence=logprobs --views 2 --resolution 16 --max-tokens 99",
        "--strategy rank-by-rank --constrain --perturb paraphrase",
        "--strategy rank-by-rank --draws 2 --temperature 0.5",
        f"--strategy multiple-choice --constrain {REWORDED}",
    ],
    "wildvision-fungiclef": ["", PROBE],
    "wildvision-iwildcam": ["", PROBE],
} | {f"wildvision-{name}": [PROBE] for name in ("beluga", "fishnet", "kabr", "mammalnet")}
CASES = [f"{task} {flags}".strip() for task in LAYOUTS for flags in VARIANTS.get(task, [""])]
ABLATIONS = [
    "--vary persona=entomologist,none",
    "--vary draws=1,2 --temperature 1 --limit 3 --seed 2 --max-cost 5 --price 1,2 --timeout 99",
    "--vary resolution=16,full --set explain=on --perturb flip --max-tokens 50 --concurrency 2",
]
# The address and the file's place are part of a key, so these stand in for them.
SERVER = "--backend vllm:HuggingFaceTB/SmolVLM-256M-Instruct --option name=pinned"
ENCODER = """__file__ = "/pinned/encoder.py"
def colour(photo):
    return [*photo.convert("RGB").getpixel((0, 0)), 100, 200]
"""


def model(asked):
    """Readable whatever the task, and different from photo to photo."""
    number = int(hashlib.sha256(b"".join(asked.photos[:1])).hexdigest(), 16)
    if "Grade that text" in asked.text:
        return "diagnostic: yes\ninvented: no\nspeculation: no\noverreach: yes"
    if "Statement" in asked.text or "Description" in asked.text:
        chance = (1 + number % 9) / 10
        text = f"{100 * chance:.0f}" if "number" in asked.text else ["Yes", "No"][number % 2]
        return Says(text, alternatives={"Yes": chance, "No": 1 - chance})
    if "letter of your choice" in asked.text:
        return "ABCDE"[number % 5]
    if "dark moth" in asked.text:
        return ["Dark moth", "It is a red beetle."][number % 2]
    if "spectrogram" in asked.text:
        return f"Corvus splendens: {number % 100}"
    species = {"snake": "Vipera berus", "fungus": "Boletus edulis", "plot": "Poa alpina"}
    for subject, name in species.items():
        if subject in asked.text:
            return f"Species: {name}"
    # A later turn quotes the reply, so it must not depend on how the photo was encoded.
    is_quoted = len(asked.texts) > 1 or "Characters" in asked.text or "Family:" not in asked.text
    return lines(KNOWN[0 if is_quoted else number % 4])


def ask(provider, case, command="eval"):
    task, *flags = case.split()
    provider.script = model
    Path("encoder.py").write_text(ENCODER)
    common = ["--period", "2026-Q4", "--json"]
    if "--backend" not in flags:
        common += [*SERVER.split(), "--base-url", f"{provider.url}/vllm/v1"]
    if task == "judge":
        explained = run("eval", *lay_out("terraincognita"), "--set", "explain=on", *common)
        return run("judge", explained.json["run"], *common)
    return run(command, *lay_out(task), *flags, *common)


def pin_of(done):
    records = pandas.read_parquet(Path(done.json["run"], "records.parquet"))
    keys = sorted({key for listed in records["keys"] for key in listed.split()})
    return {
        "run": Path(done.json["run"]).name,
        "requests": len(keys),
        "keys": hashlib.sha256(" ".join(keys).encode()).hexdigest(),
    }


def test_every_built_in_task_is_pinned():
    assert list(LAYOUTS) == [task["name"] for task in harness.list_tasks()]


@pytest.mark.parametrize("case", CASES)
def test_a_command_sends_what_it_always_has(provider, case):
    done = ask(provider, case)
    assert done.code == 0, done.err
    assert pin_of(done) == PINNED["runs"][case]
    # These runs are of every task, so they also show that every score is explained.
    result = harness.score(done.json["run"])
    assert result.metrics_frame().query("meaning == ''").index.tolist() == []
    assert result.metrics_frame()["title"].is_unique
    assert len(result.records()) == result.counts["samples"]


@pytest.mark.parametrize("flags", ABLATIONS)
def test_an_ablation_keeps_its_name(provider, flags):
    # The server's address is part of the name, so the cache answers in its place.
    assert ask(provider, f"terraincognita {flags}", "ablate").code == 0
    elsewhere = [*SERVER.split(), "--base-url", "http://127.0.0.1:1/v1", "--results", "again"]
    data = ["--task", "terraincognita", "--data", "terraincognita", "--period", "2026-Q4"]
    assert run("ablate", *data, *flags.split(), *elsewhere, "--retries", "0").code == 0
    assert [file.name for file in Path("again/ablations").iterdir()] == [PINNED["ablations"][flags]]
