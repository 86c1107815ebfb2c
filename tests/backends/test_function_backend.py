"""A model given as a Python function."""

import asyncio
import importlib
import sys
from pathlib import Path

import pytest

import harness
from tests.support.command import evaluate

BACKEND = "python:model.py:answer"


def define(body, signature="def answer(photos, prompt)"):
    Path("model.py").write_text(f"calls = []\n{signature}:\n    {body}\n")


@pytest.mark.parametrize("keyword", ["def", "async def"])
def test_it_is_given_the_photos_and_the_prompt(data, keyword):
    define("return f'{[p.size for p in photos]} {prompt}'", f"{keyword} answer(photos, prompt)")
    [reply] = set(harness.evaluate(BACKEND, data.task, data=data.root, views=2).records().reply)
    assert reply.startswith("[(32, 24), (32, 24)] ")
    assert "Species" in reply


def test_replies_are_kept_until_the_code_changes(data):
    define("return print('thinking') or 'Unknown'")
    assert [evaluate(data, backend=BACKEND).json["counts"]["cached"] for _ in range(2)] == [0, 12]
    define("return 'Order: Diptera'")
    assert evaluate(data, backend=BACKEND).json["counts"]["cached"] == 0


@pytest.mark.parametrize(("error", "answered"), [("ValueError", 11), ("ConnectionError", 12)])
def test_an_error_fails_one_sample_unless_it_is_worth_a_retry(data, error, answered):
    define(f"calls.append(1)\n    if len(calls) == 3: raise {error}('no')\n    return 'Unknown'")
    assert evaluate(data, backend=BACKEND).counts["answered"] == answered


def test_a_wrong_definition_says_what_is_expected(data):
    define("return None")
    assert "must return the reply's text" in evaluate(data, backend=BACKEND).json["stopped"]
    define("pass", "def answer()")
    evaluate(data, backend=BACKEND).assert_refused("answer(photos, prompt)")
    evaluate(data, backend="python:model.py:other").assert_refused("no function other")
    evaluate(data, backend="python:gone.py:answer").assert_refused("gone.py cannot be loaded")


def test_a_change_to_the_named_file_or_its_folder_is_another_model(data, monkeypatch, tmp_path):
    Path("replying.py").write_text("def always(text):\n    return lambda photos, prompt: text\n")
    monkeypatch.syspath_prepend(tmp_path)
    for folder, text in (("a", "Unknown"), ("b", "Unknown"), ("a", "Order: Diptera")):
        Path(folder).mkdir(exist_ok=True)
        Path(folder, "m.py").write_text(f"from replying import always\nask = always({text!r})\n")
        assert evaluate(data, backend=f"python:{folder}/m.py:ask").counts == {
            "samples": 12,
            "answered": 12,
        }


@pytest.mark.parametrize(
    ("body", "flags", "words"),
    [
        ("raise SystemExit('no weights')", [], "no weights"),
        ("__import__('threading').Event().wait()", ["--timeout", 0.2], "--timeout"),
    ],
)
def test_a_function_that_exits_or_hangs_stops_the_run(data, body, flags, words):
    define(body)
    done = evaluate(data, *flags, backend=BACKEND)
    assert done.code == 3
    assert words in done.json["stopped"]


@pytest.mark.parametrize("imported_first", [False, True])
def test_a_module_that_is_edited_runs_as_edited(data, monkeypatch, tmp_path, imported_first):
    def write(order):
        Path("edited.py").write_text(f"def model(photos, prompt):\n    return 'Order: {order}'\n")

    def said():
        return set(
            harness.evaluate("python:edited:model", data.task, data=data.root).records().reply
        )

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "edited", raising=False)
    write("Diptera")
    if imported_first:
        importlib.import_module("edited")
    else:
        assert said() == {"Order: Diptera"}
    write("Odonata")
    assert said() == {"Order: Odonata"}


def test_an_async_function_keeps_its_client_from_run_to_run(data):
    """A client's connections belong to the event loop that first used them."""
    loops = []

    async def model(photos, prompt):
        loops.append(asyncio.get_running_loop())
        loops[0].call_soon(int)
        return "Order: Lepidoptera"

    for period in "ab":
        assert (
            harness.evaluate(model, data.task, data=data.root, period=period).status == "complete"
        )
    assert len(loops) == 24
    assert len(set(loops)) == 1
