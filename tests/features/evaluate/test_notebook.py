"""A function as a backend, a DataFrame as labels, and a Result as a run."""

import asyncio
import importlib
import os
import sys
from functools import partial
from pathlib import Path

import pandas
import pytest

import harness
from tests.support.rivals import Survey
from tests.support.specimens import KNOWN, lines

ACCURACY = "known/species/accuracy"


def saying(lineage):
    return lambda photos, prompt: lines(lineage)


def ask(backend, data, **settings):
    return harness.evaluate(backend, data.task, data=data.root, **settings)


def test_a_function_is_a_backend_and_is_not_asked_twice(data):
    calls = []

    def monarch(photos, prompt):
        calls.append(photos[0].size)
        return lines(KNOWN[0])

    first, again = ask(monarch, data), ask(monarch, data)
    assert first.backend == "python:monarch"
    assert first.metrics[ACCURACY].value == 0.25
    assert again.run == first.run
    assert calls == [(32, 24)] * 12


def test_functions_that_differ_only_in_what_they_read_share_no_replies(data):
    settings = {"lineage": KNOWN[0]}

    def configured(photos, prompt):
        return lines(settings["lineage"])

    async def later(photos, prompt, lineage):
        await asyncio.sleep(0)
        return lines(lineage)

    def said(function):
        return set(ask(function, data).records()["genus_answer"])

    assert [said(saying(lineage)) for lineage in KNOWN[:2]] == [{"Danaus"}, {"Manduca"}]
    assert [said(partial(later, lineage=one)) for one in KNOWN[:2]] == [{"Danaus"}, {"Manduca"}]
    assert said(configured) == {"Danaus"}
    settings["lineage"] = KNOWN[3]
    assert said(configured) == {"Apis"}


def test_a_change_to_a_helper_or_a_setting_that_a_function_names_is_seen(data, monkeypatch):
    Path("helper.py").write_text("GENUS = 'Apis'\ndef line(): return f'Genus: {GENUS}'")
    monkeypatch.syspath_prepend(Path.cwd())
    helper, choices = importlib.import_module("helper"), [["Apis"], ["Bombus"]]
    monkeypatch.delitem(sys.modules, "helper")

    def said(function):
        return ask(function, data, limit=1).records()["genus_answer"][0]

    def from_environment(photos, prompt):
        return f"Genus: {os.environ['GENUS']}"

    def by_attribute(photos, prompt):
        return f"Genus: {by_attribute.genus}"

    def by_choice(photos, prompt, chosen):
        return f"Genus: {chosen[0]}" if choices else ""

    for at, genus in enumerate(["Apis", "Bombus"]):
        helper.GENUS = by_attribute.genus = genus
        monkeypatch.setenv("GENUS", genus)
        functions = [lambda photos, prompt: helper.line(), from_environment, by_attribute]
        functions.append(partial(by_choice, chosen=choices[at]))
        assert [*map(said, functions)] == [genus] * 4


def test_functions_that_share_a_tally_keep_their_replies(data):
    calls = []
    both = [lambda photos, prompt, one=one: calls.append(1) or lines(one) for one in KNOWN[:2]]
    for _ in range(2):
        ask(both, data, name="mine")
    assert len(calls) == 24
    assert [one["label"] for one in harness.list_runs()] == ["mine-lambda-1", "mine-lambda-2"]


def test_objects_that_cannot_be_looked_into_are_told_apart_and_warned_of(data):
    class Model:
        def __init__(self, lineage):
            self.lineage = lineage

        def __call__(self, photos, prompt):
            return lines(self.lineage)

    model = Model(KNOWN[0])
    first, second = ask([model, Model(KNOWN[1])], data)
    assert first.run != second.run
    assert ask(model, data).run == first.run
    assert "only until Python restarts" in " ".join(first.warnings)


@pytest.mark.parametrize("wrong", [3, None, [], lambda: ""])
def test_what_is_no_backend_is_refused(data, wrong):
    with pytest.raises(harness.InputError, match="backend"):
        ask(wrong, data)


def test_a_result_goes_wherever_a_run_does(data):
    both = ask(["gpt-4o", saying(KNOWN[0])], data)
    good, poor = both
    assert harness.compare(good, poor)["differences"][ACCURACY]["value"] == -0.75
    assert harness.compare(both) == harness.compare(good, poor)
    assert harness.drift(good, poor)["anchor"] == 12
    assert harness.score(good).metrics == good.metrics
    assert len(harness.load_runs(good)) == 12
    assert len(harness.errors(both)["runs"]) == 2
    assert "gpt-4o" in harness.write_table("t.md", both).read_text()
    assert harness.verify(harness.bundle(good, out="b.zip"))["status"] == "reproduced"
    assert harness.rank(good, poor)["models"][0]["model"] == "openai:gpt-4o"
    assert os.fspath(good) == str(good.run)


def test_a_result_shows_as_a_short_table_and_gives_a_frame(data):
    result = ask("gpt-4o", data, name="<b>")
    assert len(repr(result).splitlines()) <= 12
    assert "Species F1" in repr(result)
    assert "&lt;b&gt; scores 1.000" in result._repr_html_()
    assert "<td>Abstention J</td>" in result._repr_html_()
    frame = result.metrics_frame()
    assert list(frame.index) == list(result.metrics)
    assert frame.loc["known/order/f1", ["title", "value", "n"]].tolist() == ["Order F1", 1, 8]
    assert "share the best" in ask(["gpt-4o", "gpt-4.1"], data)._repr_html_()


def test_a_frame_gives_the_same_run_as_its_table(provider):
    survey = Survey(4, depth=lambda n: n / 2)
    provider.script = survey.perfect
    frame = pandas.read_csv(survey.root / "labels.csv")
    frame["file"] = [survey.root / name for name in frame["file"]]
    from_file = harness.evaluate("gpt-4o", data=survey.root)
    for given in (frame, frame.set_index("file"), frame.sample(frac=1, random_state=0)):
        assert harness.evaluate("gpt-4o", data=given).run == from_file.run
    assert len(provider.asked) == 8
    part = harness.evaluate("gpt-4o", data=frame[frame["depth"] > 2])
    assert part.records()["depth"].tolist() == [2.5, 3, 3.5]
    assert part.warnings == from_file.warnings


def test_a_frame_whose_photos_are_elsewhere_is_refused():
    frame = pandas.DataFrame({"file": ["a.jpg"], "species": ["Apis mellifera"]})
    with pytest.raises(harness.InputError, match=f"working folder, {Path.cwd()}"):
        harness.evaluate("gpt-4o", data=frame)
    with pytest.raises(harness.InputError, match="no rows"):
        harness.evaluate("gpt-4o", data=frame[:0])
