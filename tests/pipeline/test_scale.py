"""What lets a run grow to millions of requests."""

import tracemalloc
from pathlib import Path

import pytest

import harness
from harness.backends.local.running import run_in_halves
from harness.core import Reply
from harness.images.library import PhotoLibrary
from harness.storage import journal
from tests.support.command import evaluate
from tests.support.published import BioInteract, Inquire


@pytest.mark.slow
@pytest.mark.parametrize("task", ["terraincognita", "biointeract"])
def test_replies_are_not_held_in_memory(crowd, tmp_path, task):
    """TerraIncognita's paper scores read the reply itself, and BioInteract's do not."""

    def ask(length, **settings):
        # This character takes four bytes, so a reply has its size in a quarter of the text to read.
        Path("model.py").write_text(
            "import itertools\nnumbers = itertools.count()\ndef answer(photos, prompt):\n"
            f"    thought = str(next(numbers)) + chr(0x1F41D) * {length}\n"
            "    return f'<think>{thought}</think>\\nYes\\nOrder: Diptera'"
        )
        return harness.evaluate("python:model.py:answer", task, data=data.root, **settings)

    def peak(length):
        tracemalloc.start()
        try:
            result = ask(length)
            held = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert result.counts["answered"] == result.counts["samples"] >= 400
        assert result.records()["reply"].str.len().min() > length
        return held

    data = crowd(400) if task == "terraincognita" else BioInteract(tmp_path / "bio", photos_each=13)
    ask(1, limit=4)  # The first run also imports, which is slow while memory is traced.
    reply_bytes = 60_000
    assert peak(reply_bytes // 4) - peak(2) < 400 * reply_bytes / 3


def test_the_journal_finds_every_reply_when_held_lines_spill(data, provider, monkeypatch):
    expected = evaluate(data, "--results", "first").json["metrics"]
    monkeypatch.setattr(journal, "_HELD_IN_MEMORY", 1000)
    for cache in ("cache", "empty"):
        assert evaluate(data, "--cache", cache).json["metrics"] == expected
    assert len(provider.asked) == 12


def test_a_photo_is_prepared_once_for_all_its_questions(tmp_path, monkeypatch, provider):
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

    *replies, failure = run_in_halves(run, list(range(8)))
    assert [reply.text for reply in replies] == list("0123456")
    assert sizes == [8, 4, 2, 2, 4, 2, 2, 1, 1]
    assert failure.kind == "fatal"
    assert "--option dtype" in failure.message


def test_a_question_of_megabytes_is_stored(tmp_path):
    Path("model.py").write_text("def answer(photos, prompt): return '50'")
    data = Inquire(tmp_path / "inquire", {"moth " * 300_000: [1, 0]})
    assert evaluate(data, backend="python:model.py:answer").counts["answered"] == 2
