"""The main job as a user meets it: the terminal, the JSON, the run folder and the functions."""

import asyncio
import json
import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import harness
from tests.support.command import eval_arguments, evaluate, finish, fork, run
from tests.support.provider_replies import Http, Says
from tests.support.specimens import ROOT, lay_out_shared_photos, lines, needs_shared


def test_the_json_holds_what_the_contract_promises(data, provider):
    done = evaluate(data)
    assert done.code == 0
    assert done.json["status"] == "complete"
    zeros = dict.fromkeys(["invalid", "refused", "truncated", "failed", "cached"], 0)
    assert done.json["counts"] == {"samples": 12, "answered": 12} | zeros
    ranks = [
        f"{s}/{r}" for s in ("known", "novel") for r in ("order", "family", "genus", "species")
    ]
    names = [f"{rank}/{score}" for rank in ranks for score in ("f1", "accuracy", "abstain_rate")]
    names += [f"paper/{rank}/f1" for rank in ranks] + ["abstention/j", "abstention/h"]
    names += [f"paper/discovery/{part}" for part in ("known", "novel", "f1")]
    assert all({"value", "low", "high", "n"} <= done.json["metrics"][name].keys() for name in names)
    assert done.json["cost_usd"] == pytest.approx(provider.billed(2.5, 10))


def test_the_same_command_again_costs_nothing(data, provider):
    first, again = evaluate(data), evaluate(data)
    assert again.json == first.json | {
        "cost_usd": 0,
        "counts": first.json["counts"] | {"cached": 12},
    }
    assert len(provider.asked) == 12


@pytest.mark.parametrize(
    "change",
    [
        ["--period", "next"],
        ["--set", "persona=none"],
        ["--max-tokens", 99],
    ],
)
def test_whatever_could_change_a_reply_asks_again(data, provider, change):
    assert evaluate(data).json["run"] != evaluate(data, *change).json["run"]
    assert len(provider.asked) == 24


def test_another_model_is_asked_again(data, provider):
    assert evaluate(data).json["run"] != evaluate(data, backend="gpt-4.1").json["run"]
    assert len(provider.asked) == 24


def test_what_cannot_change_a_reply_does_not(data, provider, monkeypatch):
    first = evaluate(data)
    monkeypatch.setenv("OPENAI_API_KEY", "another-key")
    data.root = data.root.rename("moved")
    again = evaluate(data, "--timeout", 9, "--concurrency", 2, "--backend", "openai:gpt-4o")
    assert again.json["run"] == first.json["run"]
    assert len(provider.arrivals) == 12


def test_calls_are_concurrent_up_to_the_ceiling(data, provider):
    provider.script = lambda asked: Says(
        data.perfect(asked), until=lambda: provider.most_in_flight >= 5, delay=0.3
    )
    evaluate(data, "--concurrency", 5)
    assert max(in_flight for _, in_flight in provider.arrivals) == 5


def test_the_table_fits_a_terminal_and_names_the_run(data):
    out = run(*eval_arguments(data)).out
    assert re.search(r"Species F1 +1\.000 +~\[0\.28, 1\.00\] +8 +known/species/f1", out)
    assert "12 samples, 12 answered, 0 invalid, 0 refused, 0 truncated, 0 failed, 0 cached" in out
    assert Path(re.search(r"Run: (\S+)", out)[1], "run.json").is_file()
    assert max(len(line.rstrip()) for line in out.splitlines() if "[" in line) <= 80


@pytest.mark.server
@pytest.mark.xdist_group("waiting")
def test_a_terminal_gets_a_progress_bar_and_the_json_stays_clean(data):
    pty = pytest.importorskip("pty")
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "PYTHONIOENCODING": "utf-8"}
    process = fork(*eval_arguments(data, "--json"), stderr=terminal, env=environment)
    os.close(terminal)
    written = b""
    with suppress(OSError):  # Linux raises when the process has closed the terminal.
        while more := os.read(screen, 4096):
            written += more
    os.close(screen)
    done, shown = finish(process), written.decode()
    assert done.counts["answered"] == 12
    assert re.search(r"━.*12/12.*spent \$0\.0", shown)


def test_text_from_a_server_stays_text_in_the_terminal(data, provider):
    hostile = "[red]x[/blue]\x1b[2J"
    provider.script = data.perfect_but({0: Http(400, hostile), 1: Says("Unknown", model=hostile)})
    done = run(*eval_arguments(data))
    for stream in (done.out, done.err):
        assert "[red]x[/blue]\\x1b[2J" in stream
        assert "\x1b" not in stream


def test_the_run_folder_records_how_to_repeat_it(data, provider):
    folder = Path(evaluate(data, "--limit", 3, "--seed", 7, "--set", "explain=on").json["run"])
    files = {
        "run.json",
        "journal.jsonl",
        "samples.parquet",
        "photos.parquet",
        "records.parquet",
        "metrics.json",
    }
    assert {path.name for path in folder.iterdir()} == files
    info = json.loads((folder / "run.json").read_text())
    spec = info["spec"]
    assert info["format"] == 4
    assert info["status"] == "complete"
    assert {"vlm-harness", "openai", "pillow", "python"} <= info["versions"].keys()
    assert spec["data"]["limit"] == 3
    assert spec["data"]["seed"] == 7
    assert spec["prompt"]["levels"]["explain"] == "on"
    assert "{% if explain" in spec["prompt"]["text"]
    assert re.fullmatch(r"\d{4}-Q[1-4]", spec["period"])
    line = json.loads((folder / "journal.jsonl").read_text().splitlines()[0])
    assert line["request"]["messages"][1]["parts"][1] == provider.asked[0].text
    assert line["sent"][0]["width"] == 32
    assert line["sent"][0]["media_type"] == "image/jpeg"


def test_runs_are_listed_and_found_by_name(data):
    name = Path(evaluate(data, "--period", "../x").json["run"]).name
    assert [(r["name"], r["status"]) for r in run("runs", "--json").json["runs"]] == [
        (name, "complete")
    ]
    assert run("score", name).code == 0
    run("score", name[:-1]).assert_refused(f"Did you mean {name!r}")
    run("score").assert_refused("RUN")


def test_the_functions_work_inside_a_notebooks_event_loop(data):
    async def cell():
        return harness.evaluate(
            "gpt-4o", "terraincognita", data=data.root, factors={"explain": "on"}
        )

    result = asyncio.run(cell())
    assert result.metrics["known/genus/f1"].value == 1
    assert result.records().set_index("sample").genus_answer[data.names[0]] == "Danaus"
    with pytest.raises(harness.InputError, match="Did you mean 'limit'"):
        harness.evaluate("gpt-4o", "sample", limt=3)


def test_every_public_name_is_there_and_documented():
    manual = (ROOT / "docs/commands.md").read_text()
    for name in dir(harness):
        assert getattr(harness, name).__name__ == name
        assert name in manual


def modules_loaded_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "harness", *map(str, arguments)]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return set(re.findall(r"\| +(\w+)$", report, re.MULTILINE))


@pytest.mark.slow
@pytest.mark.server
def test_heavy_libraries_load_only_when_needed(data):
    assert {"click", "numpy", "rich"} & modules_loaded_by("--help") == {"click"}
    heavy = {"openai", "anthropic", "litellm", "torch", "pandas", "PIL", "genai_prices"}
    assert heavy & modules_loaded_by(*eval_arguments(data)) == {"openai", "PIL", "genai_prices"}
    assert heavy & modules_loaded_by(*eval_arguments(data)) == set()


@pytest.mark.slow
@needs_shared
@pytest.mark.parametrize("backend", ["gpt-4o", "claude-sonnet-4-6"])
def test_the_main_job_on_real_photographs(tmp_path, provider, backend):
    provider.script = lambda asked: lines(("Hymenoptera", "Apidae", "Unknown", "Unknown"))
    result = harness.evaluate(backend, "terraincognita", data=lay_out_shared_photos(tmp_path / "d"))
    assert result.status == "complete"
    assert result.counts["answered"] == 151
    assert len(provider.asked) == 151
    known = result.records().query("split == 'known'")
    assert result.metrics["known/family/accuracy"].value == (known.family_label == "Apidae").mean()
    assert result.metrics["known/species/f1"].n == 64
    assert result.metrics["novel/family/f1"].n == 85
