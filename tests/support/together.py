"""Data and checks for the tests of commands that make several runs."""

from collections import Counter
from pathlib import Path

import pytest

import harness
from tests.support.field import DEER, FOX, RANKS, answer, labelled

MODELS = ["gpt-4o", "gpt-4.1"]


FOUR_CELLS = {"format": ["lines", "json"], "explain": ["off", "on"]}


@pytest.fixture(autouse=True)
def mine(provider):
    """Thirty specimens of two photos each. The foxes come first."""
    provider.script = lambda asked: answer(FOX)
    rows = [[*(FOX if n < 30 else DEER), n // 2] for n in range(60)]
    return labelled(f"{' '.join(RANKS)} catalogNumber", rows)


def answered(path):
    records = harness.score(path).records()
    return set(records["sample"][records["status"] != "failed"])


def assert_paired(paths, loose=2):
    """All but `loose` photos are answered in every run or in none, and both species are there."""
    each = [answered(path) for path in paths]
    shared = set.intersection(*each)
    assert 8 <= len(shared) < 60
    assert len(set.union(*each) - shared) <= loose
    numbers = [int(name.removesuffix(".jpg")) for name in shared]
    assert min(numbers) < 30 <= max(numbers)
    return Counter(number // 2 for number in numbers)


def calls_by_model(provider):
    return Counter(asked.model for asked in provider.asked)


def fox(photos, prompt):
    return answer(FOX)


def deer(photos, prompt):
    return answer(DEER)


def study_beside_a_function(*entries, settings=""):
    """A function among hosted models makes them all advance in waves."""
    Path("model.py").write_text("def name(photos, prompt):\n    return 'Unknown'\n")
    backends = ", ".join([*entries, '{name = "python:model.py:name", price = [0, 0]}'])
    Path("study.toml").write_text(
        f'backends = [{backends}]\ntasks = ["own-taxa"]\n[settings]\ndata = "mine"\n{settings}'
    )
    return "study.toml"
