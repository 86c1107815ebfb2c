"""`harness cache`, and what the cache will never do."""

import json
import pickle
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import diskcache
import pytest

from tests.support.command import evaluate, run


@pytest.fixture
def filled(data):
    evaluate(data, "--period", "spring")
    evaluate(data, "--period", "autumn")
    evaluate(data, "--period", "spring", backend="claude-sonnet-4-6")
    return data


def held(*flags):
    return [
        (g["backend"], g["period"], g["replies"])
        for g in run("cache", *flags, "--json").json["cache"]
    ]


def test_show(filled, provider):
    assert (
        held()
        == held("show")
        == [
            ("anthropic:claude-sonnet-4-6", "spring", 12),
            ("openai:gpt-4o", "autumn", 12),
            ("openai:gpt-4o", "spring", 12),
        ]
    )
    assert "$0.01" in run("cache").out
    assert held("--cache", "nowhere") == held("--cache", "nowhere", "show") == []
    assert not Path("nowhere").exists()


def test_prune_removes_only_what_is_named_and_runs_keep_their_replies(filled, provider):
    run("cache", "prune").assert_refused("--backend, --period or --before")
    run("cache", "prune", "--period", "spring", "--dry-run")
    run("cache", "prune", "--before", "2020-01-01")
    assert len(held()) == 3
    run("cache", "prune", "--period", "spring", "--backend", "gpt-4o")
    assert [period for _, period, _ in held()] == ["spring", "autumn"]
    run("cache", "prune", "--before", "2999-01-01")
    assert held() == []
    assert evaluate(filled, "--period", "spring").code == 0
    assert len(provider.asked) == 36


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_export_answers_the_same_commands_elsewhere(filled, provider, encoding):
    assert run("cache", "export", "out.jsonl", "--period", "spring", "--json").json == {
        "exported": 24
    }
    run("cache", "export", "out.jsonl").assert_refused("exists already")
    Path("out.jsonl").write_text(Path("out.jsonl").read_text(), encoding, newline="\r\n")
    for new in (24, 0):
        assert run("cache", "import", "out.jsonl", "--cache", "theirs", "--json").json == {
            "imported": new
        }
    again = evaluate(filled, "--period", "spring", "--cache", "theirs", "--results", "their-runs")
    assert again.counts["cached"] == 12
    assert again.value("known/species/f1") == 1


def test_imported_replies_are_mentioned_only_until_they_are_pruned(filled):
    run("cache", "export", "out.jsonl")
    run("cache", "import", "out.jsonl", "--cache", "theirs")
    flags = ["--period", "winter", "--cache", "theirs", "--dry-run"]
    run("cache", "prune", "--period", "spring", "--cache", "theirs")
    assert "holds imported replies" in evaluate(filled, *flags).err
    run("cache", "prune", "--period", "autumn", "--cache", "theirs")
    assert "holds imported replies" not in evaluate(filled, *flags).err


def test_prune_keeps_a_reply_whose_age_is_unknown(filled):
    run("cache", "export", "out.jsonl")
    entries = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    del entries[0]["reply"]["time"]
    Path("out.jsonl").write_text("\n".join(map(json.dumps, entries)))
    run("cache", "import", "out.jsonl", "--cache", "theirs")
    run("cache", "prune", "--before", "2999-01-01", "--cache", "theirs")
    assert [replies for *_, replies in held("--cache", "theirs")] == [1]


def test_a_damaged_export_changes_nothing(filled):
    run("cache", "export", "out.jsonl")
    Path("out.jsonl").write_text(Path("out.jsonl").read_text()[:-20])
    run("cache", "import", "out.jsonl", "--cache", "theirs").assert_refused("out.jsonl, line 36")
    run("cache", "import", "gone.jsonl").assert_refused("gone.jsonl")
    assert held("--cache", "theirs") == []


def test_nothing_is_evicted_whatever_the_database_was_told(data):
    diskcache.Cache("cache/replies", size_limit=1, cull_limit=10).close()
    evaluate(data)
    assert held()[0][2] == 12


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


def test_a_pickle_in_the_cache_is_never_loaded(data, provider):
    evaluate(data)
    shutil.rmtree("results")
    trap = pickle.dumps(Trap())
    with closing(sqlite3.connect("cache/replies/cache.db")) as database, database:
        database.execute("UPDATE Cache SET mode = 4, value = ? WHERE rowid = 1", [trap])
        database.execute("UPDATE Cache SET raw = 0, key = ? WHERE rowid = 2", [trap])
    assert held()[0][2] == 10
    assert evaluate(data).code == 0
    assert len(provider.asked) == 14
    assert not Path("sprung").exists()


def test_a_damaged_cache_is_refused_with_the_fix(data, provider):
    evaluate(data)
    Path("cache/replies/cache.db").write_bytes(b"not a database" * 100)
    evaluate(data).assert_refused("--cache", "move it aside")
    shutil.rmtree("cache")
    assert evaluate(data).code == 0
    assert len(provider.asked) == 12
