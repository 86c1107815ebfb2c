"""Commands that read runs never harm one, and one bad run does not stop the rest."""

import errno
import json
import os
import shutil
import threading
from functools import partial
from itertools import islice
from pathlib import Path

import pyarrow.parquet
import pytest

import harness
from harness.runs.run import Run
from tests.support.command import eval_arguments, evaluate, finish, fork, run, wait_until
from tests.support.provider_replies import Says


@pytest.fixture
def runs(data):
    return [Path(evaluate(data, backend=name).json["run"]) for name in ("gpt-4o", "gpt-4.1")]


def readers(folder, other):
    return [
        ["history"],
        ["report", "--out", "report.html"],
        ["compare", folder, other],
        ["drift", folder, other],
        ["score", folder],
    ]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.server
@pytest.mark.xdist_group("waiting")
def test_readers_beside_a_running_eval_see_its_replies_and_write_nothing(data, provider):
    other, released = evaluate(data, backend="gpt-4.1").json["run"], threading.Event()

    def script(asked):
        is_early = len(provider.asked) <= 12 + 5
        return Says(data.perfect(asked), until=lambda: is_early or released.is_set())

    provider.script = script
    process = fork(*eval_arguments(data, "--json"))
    wait_until(lambda: len(provider.asked) == 24)
    [folder] = Path("results").glob("*gpt-4o*")
    wait_until(lambda: (folder / "journal.jsonl").read_bytes().count(b"\n") == 5)
    before = contents(folder)
    assert [run(*command).code for command in readers(folder, other)] == [0, 0, 0, 0, 3]
    assert (harness.load_runs([folder])["status"] == "answered").sum() == 5
    assert harness.score(folder).counts["answered"] == 5
    assert contents(folder) == before
    released.set()
    assert finish(process).code == 0
    assert set(harness.history()["status"]) == {"complete"}


def test_scores_of_a_journal_that_grew_meanwhile_do_not_pass_as_current(runs, monkeypatch):
    journal, score = runs[0] / "journal.jsonl", Run.score
    whole = journal.read_bytes()
    journal.write_bytes(b"".join(whole.splitlines(keepends=True)[:5]))
    (runs[0] / "metrics.json").unlink()

    def overtaken(*arguments, **keywords):
        journal.write_bytes(whole)
        return score(*arguments, **keywords)

    with monkeypatch.context() as patch:
        patch.setattr(Run, "score", overtaken)
        harness.history()
    assert set(harness.history()["status"]) == {"complete"}


DAMAGE = {
    "is missing": lambda path: path.unlink(),
    "has been cut short": lambda path: path.write_bytes(path.read_bytes()[:5000]),
    "has lines that cannot be read": lambda path: path.write_bytes(
        b"\0" * 50 + path.read_bytes()[50:]
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_journal_is_named_and_nothing_is_overwritten(data, provider, runs, damage):
    DAMAGE[damage](runs[0] / "journal.jsonl")
    before = contents(runs[0])
    done = [run(*command) for command in readers(*runs)]
    assert [one.code for one in done] == [0, 0, 0, 0, 2 if damage == "is missing" else 3]
    assert all(damage in one.err for one in done[2 if "lines" in damage else 0 :])
    assert harness.compare(*runs)["samples"] == 12
    assert contents(runs[0]) == before
    assert evaluate(data).code == 0
    assert len(provider.asked) == 24
    assert run("score", runs[0]).code == 0


@pytest.mark.parametrize("is_emptied", [False, True])
def test_records_that_are_the_only_copy_are_kept(runs, is_emptied):
    for name in ("journal.jsonl", "metrics.json"):
        (runs[0] / name).unlink()
    if is_emptied:
        (runs[0] / "journal.jsonl").touch()
    before, done = contents(runs[0]), run("history")
    assert done.code == 0
    assert contents(runs[0]) == before
    assert "left out" in done.err
    assert "journal.jsonl" in done.err


@pytest.mark.slow
def test_a_read_only_folder_of_an_older_scorer_is_read_afresh(runs, monkeypatch):
    scores = json.loads((runs[0] / "metrics.json").read_text())
    scores["metrics"]["known/order/f1"]["value"] = 0.125
    (runs[0] / "metrics.json").write_text(json.dumps(scores | {"scorer": 1}))
    (runs[0] / "records.parquet").unlink()
    before, results, mkdir = contents(runs[0]), Path("results").resolve(), Path.mkdir

    def read_only(path, *arguments, **options):  # File modes do not bind root.
        if path.resolve().is_relative_to(results):
            raise OSError(errno.EROFS, os.strerror(errno.EROFS))
        mkdir(path, *arguments, **options)

    monkeypatch.setattr(Path, "mkdir", read_only)
    assert [run(*command).code for command in readers(*runs)] == [0] * 5
    assert set(harness.history(metrics=["known/order/f1"])["value"]) == {1}
    assert len(harness.load_runs()) == 24
    assert len(harness.score(runs[0]).records()) == 12
    assert contents(runs[0]) == before


@pytest.mark.parametrize("command", [["history"], ["report", "--out", "report.md"]])
def test_a_run_that_cannot_be_scored_is_named_and_left_out(runs, command):
    (runs[0] / "samples.parquet").write_text("not Parquet")
    (runs[0] / "metrics.json").unlink()
    done = run(*command)
    assert done.code == 0
    assert f"{runs[0].name} is left out" in done.err
    shown = Path("report.md").read_text() if "report" in command else done.out
    assert "gpt-4.1" in shown
    assert "gpt-4o" not in shown


def without_each_key(document, depth):
    for key, value in document.items():
        yield {name: kept for name, kept in document.items() if name != key}
        if isinstance(value, dict) and depth:
            inner = without_each_key(value, depth - 1)
            yield from (document | {key: v} for v in islice(inner, 3 if key == "metrics" else None))


def spoilings(folder):
    for name in ("run.json", "metrics.json"):
        for lacking in without_each_key(json.loads((folder / name).read_text()), depth=2):
            yield partial((folder / name).write_text, json.dumps(lacking))
    for name in ("samples.parquet", "records.parquet", "photos.parquet"):
        table = pyarrow.parquet.read_table(folder / name)
        for column in table.column_names:
            yield partial(pyarrow.parquet.write_table, table.drop_columns(column), folder / name)


@pytest.mark.slow
def test_run_files_that_lack_a_key_give_no_traceback(runs):
    shutil.copytree(runs[0], "whole")
    codes = set()
    for spoil in list(spoilings(runs[0])):
        for command in (["history"], ["report", "--out", "report.md"], ["score", runs[0]]):
            shutil.copytree("whole", runs[0], dirs_exist_ok=True)
            spoil()
            codes.add(run(*command).code)
    assert codes == {0, 2, 3}
