"""What lets a run grow to millions of requests."""

import tracemalloc
from pathlib import Path

import pytest

import harness
from harness.backends.local.running import in_halves
from harness.core import Reply
from harness.images.library import PhotoLibrary
from harness.runs import journal
from tests.support.command import evaluate
from tests.support.published import BioInteract, Inquire


def test_replies_are_not_held_in_memory(tmp_path):
    def peak(length):
        Path("model.py").write_text(
            "import itertools\nnumbers = itertools.count()\n"
            f"async def answer(photos, prompt): return str(next(numbers)) * {length}"
        )
        result = harness.evaluate("python:model.py:answer", data.task, data=data.root)
        tracemalloc.start()
        opened = journal.Journal(result.run / "journal.jsonl")
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        assert sum(len(reply.text) >= length for reply in opened.replies()) == 62
        return held

    data = BioInteract(tmp_path / "bio")
    assert peak(10_000) < 2 * peak(1)


@pytest.mark.parametrize("strain", ["hashes collide", "held lines spill"])
def test_the_journal_finds_every_reply(data, provider, monkeypatch, strain):
    expected = evaluate(data, "--results", "first").json["metrics"]
    if strain == "hashes collide":
        monkeypatch.setattr(journal, "hash", lambda key: ord(key[0]) % 2, raising=False)
    else:
        monkeypatch.setattr(journal, "_HELD_IN_MEMORY", 1000)
    for cache in ("cache", "empty"):
        assert evaluate(data, "--cache", cache).json["metrics"] == expected
    assert len(provider.asked) == 12


def test_a_photo_is_prepared_once_for_all_its_questions(tmp_path, monkeypatch):
    prepared, prepare = [], PhotoLibrary.prepare
    monkeypatch.setattr(
        PhotoLibrary, "prepare", lambda *given: prepared.append(1) or prepare(*given)
    )
    assert evaluate(BioInteract(tmp_path / "bio")).counts["samples"] == 62
    assert len(prepared) == 10


def test_a_batch_is_halved_until_it_fits_in_memory():
    sizes = []

    def run(calls):
        sizes.append(len(calls))
        if len(calls) > 2 or 7 in calls:
            raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
        return [Reply(str(call)) for call in calls]

    *replies, failure = in_halves(run, list(range(8)))
    assert [reply.text for reply in replies] == list("0123456")
    assert sizes == [8, 4, 2, 2, 4, 2, 2, 1, 1]
    assert (failure.kind, "--option dtype" in failure.message) == ("fatal", True)


def test_a_question_of_megabytes_is_stored(tmp_path):
    Path("model.py").write_text("def answer(photos, prompt): return '50'")
    data = Inquire(tmp_path / "inquire", {"moth " * 300_000: [1, 0]})
    assert evaluate(data, backend="python:model.py:answer").counts["answered"] == 2
