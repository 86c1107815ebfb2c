"""Tasks and prompts as files, and the commands that show them."""

import itertools
from pathlib import Path

import pytest

import harness
from tests.support.command import evaluate, run
from tests.support.specimens import ROOT

MANIFEST = (ROOT / "tasks/terraincognita.toml").read_text()


def test_the_built_ins_are_listed():
    assert {"sample", "terraincognita"} <= {
        task["name"] for task in run("tasks", "--json").json["tasks"]
    }
    assert "abstention: allowed, encouraged, forbidden" in run("prompts").out


def test_what_is_shown_is_what_is_sent(data, provider):
    choice = ["--set", "format=json", "--set", "explain=on"]
    evaluate(data, *choice)
    for command in (["tasks", "terraincognita"], ["prompts", "taxonomy"]):
        system, user = run(*command, *choice, "--json").json["messages"]
        assert system["parts"] == [{"text": provider.asked[0].system}]
        assert user["parts"] == [{"photo": None}, {"text": provider.asked[0].text}]
        assert provider.asked[0].text in run(*command, *choice).out


def test_every_combination_of_levels_asks_differently():
    factors = {
        "persona": ["entomologist", "none", "naturalist"],
        "abstention": ["allowed", "encouraged", "forbidden"],
        "format": ["lines", "json"],
        "explain": ["off", "on"],
    }
    assert factors.items() <= harness.show_prompt("taxonomy")["factors"].items()
    rendered = {
        str(harness.show_prompt("taxonomy", factors=dict(zip(factors, c, strict=True)))["messages"])
        for c in itertools.product(*factors.values())
    }
    assert len(rendered) == 36
    assert not any("reasoning" in text for text in rendered)


def test_the_sample_runs_on_a_hosted_model_and_says_what_it_is(provider):
    done = run("eval", "--backend", "gpt-4o", "--task", "sample")
    assert done.code == 0
    assert "9 samples, 9 answered" in done.out
    assert "only proves that the set-up works" in done.out
    assert "naturalist" in provider.asked[0].system


def test_a_plain_text_file_is_a_prompt(data, provider):
    Path("mine.txt").write_text("Name it,\r\nplease.", "utf-16")
    assert evaluate(data, "--prompt", "mine.txt").code == 0
    assert provider.asked[0].system == ""
    assert provider.asked[0].text == "Name it,\nplease."


def test_an_override_in_the_working_directory_is_announced_and_recorded(data):
    Path("prompts").mkdir()
    Path("prompts/taxonomy.jinja").write_text("Name it.")
    done = evaluate(data)
    assert "overrides the built-in prompt taxonomy" in done.err
    Path("prompts/taxonomy.jinja").unlink()
    assert "overrides the built-in" in run("score", done.json["run"]).err


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--task", "terraincognito"], ["--task", "Did you mean 'terraincognita'"]),
        (["--task", "gone.toml"], ["--task", "no file gone.toml"]),
        (["--prompt", "haiku"], ["--prompt", "taxonomy"]),
        (["--prompt", "interaction"], ["asks for a verdict", "taxonomy"]),
        (["--set", "mood=calm"], ["--set", "unknown factor 'mood'", "persona"]),
        (["--set", "format=xml"], ["--set", "'xml'", "lines, json"]),
        (["--set", "format"], ["--set", "FACTOR=LEVEL"]),
        (["--limit", 0], ["--limit"]),
    ],
)
def test_unknown_names_are_refused(data, provider, flags, words):
    evaluate(data, *flags).assert_refused(*words)
    assert not provider.arrivals


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        ("promt = 'x'\n" + MANIFEST, ["unknown key 'promt'", "Did you mean 'prompt'"]),
        (MANIFEST + "revison = 'x'", ["unknown key 'data.revison'", "data.revision"]),
        (MANIFEST + "options = { depth = 3 }", ["data.options", "depth"]),
        (MANIFEST + "[factors]\nmood = 'calm'", ["unknown factor 'mood'"]),
        (MANIFEST.replace('"ranks"', '"rank"'), ["unknown metric 'rank'"]),
        (MANIFEST.replace('answer = "lineage"', ""), ["'answer' is missing"]),
        ("version = 'one'\n" + MANIFEST, ["'version'", "int"]),
        ("prompt = taxonomy", ["not valid TOML", "line 1"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_wrong_manifest_is_refused(data, provider, manifest, words):
    Path("mine.toml").write_text(manifest)
    evaluate(data, "--task", "mine.toml").assert_refused("mine.toml", *words)
    assert not provider.arrivals


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ("Is it {{ species }}?", ["'species' is undefined"]),
        ("+++\ndescription = 'x'\n+++\n{% if %}", ["line 4"]),
        ("+++\nfactor = 1\n+++\nName it.", ["unknown key 'factor'"]),
        ("+++\nName it.", ["closing +++"]),
        ("{{ ''.__class__.__mro__ }}", ["unsafe"]),
        ("{# nothing #}", ["renders no text"]),
    ],
)
def test_a_wrong_prompt_is_refused(data, provider, template, words):
    Path("mine.jinja").write_text(template)
    evaluate(data, "--prompt", "mine.jinja").assert_refused("prompt mine", *words)
    assert not provider.arrivals
