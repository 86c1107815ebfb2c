"""A model given as a Python function."""

from pathlib import Path

import pytest

import harness

from .support.command import evaluate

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
