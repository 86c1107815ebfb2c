"""What a program can see of the package: its names, signatures and documents."""

import inspect
import pydoc
import re
import typing
from importlib.metadata import version
from pathlib import Path

import msgspec
import pytest

import harness
from harness.pipeline.experiment import GROUPS, settings_in
from harness.settings import FLAGS
from tests.support.command import run
from tests.support.specimens import Specimens, made_up_lineages

RELEASED = """
    Combination CostEstimate Identification InputError Interrupted Readable Result Results ablate
    bundle check combine compare doctor drift errors estimate evaluate export_cache export_sheet
    history identify import_cache init judge list_prompts list_runs list_tasks load_runs optimize
    prune_cache rank read_reply run_study score score_replies score_submission show_cache
    show_prompt show_task threshold validate_judge verify write_report write_table
"""


NOT_FOR_JUDGES = {
    "data_options",
    "perturb",
    "strategy",
    "views",
    "probe",
    *("tool", "max_turns", "candidates", "examples_from", "retriever", "min_confidence"),
    *("columns", "download", "include_people", "exact_places", "ranks"),
    "taxonomy",
    "fix_spelling",
}


@pytest.mark.parametrize("vary", [{"draws": 3}, {"draws": "13"}, ["persona"]])
def test_levels_that_are_no_list_are_refused(data, vary):
    with pytest.raises(harness.InputError, match="list of levels"):
        harness.ablate("gpt-4o", data.task, vary, data=data.root)


def test_the_public_names_and_the_version():
    assert sorted(harness.__all__) == RELEASED.split()
    assert all(getattr(harness, name).__name__ == name for name in harness.__all__)
    assert harness.__version__ == version("vlm-harness")


@pytest.mark.parametrize("name", ["evaluate", "estimate", "ablate", "optimize", "judge"])
def test_help_shows_every_setting_with_its_type_and_meaning(name):
    function = getattr(harness, name)
    ignored = FLAGS.keys() - inspect.signature(function).parameters.keys()
    assert ignored == (NOT_FOR_JUDGES if name == "judge" else set())
    shown = pydoc.render_doc(function, renderer=pydoc.plaintext)
    assert "draws: int | None = None" in shown
    assert "draws: Ask so many times, and take a vote." in shown


def test_a_setting_has_the_same_bounds_however_it_is_given(data):
    Path("study.toml").write_text(
        'backends = ["gpt-4o"]\ntasks = ["sample"]\nsettings.draws = 1001'
    )
    flags = ["--backend", "gpt-4o", "--task", "sample"]
    run("eval", *flags, "--draws", 1001).assert_refused("--draws", "1000")
    run("ablate", *flags, "--vary", "draws=1,1001").assert_refused("--vary draws", "1000")
    run("study", "study.toml").assert_refused("draws", "1000")
    with pytest.raises(harness.InputError, match=r"draws.*1000"):
        harness.evaluate("gpt-4o", "sample", draws=1001)


@pytest.mark.slow
def test_each_document_has_exactly_its_declared_shape(data, provider):
    def check(function, *arguments, shape=None, **keywords):
        found = function(*arguments, **keywords)
        kind = typing.get_type_hints(function)["return"]
        if (shape := keywords.get("dry_run", shape)) is not None and function is not harness.drift:
            kind = typing.get_args(kind)[shape]
        if typing.get_origin(kind) is harness.Readable:
            [kind] = typing.get_args(kind)
        if function is harness.drift:
            kind = typing.get_args(kind)[shape]
        assert found
        assert msgspec.convert(found, kind) == found  # It would drop a key that is not declared.
        return found

    Path("study.toml").write_text('backends = ["gpt-4o", "gpt-4.1", "x"]\ntasks = ["sample"]')
    provider.script = lambda asked: "Order: Lepidoptera"
    vary = {"persona": ["entomologist", "none"], "format": None}
    for dry in (True, False):
        found = check(harness.ablate, "gpt-4o", data.task, vary, data=data.root, dry_run=dry)
        study = check(harness.run_study, "study.toml", dry_run=dry)
        assert study["errors"]
    harness.evaluate("gpt-4.1", data.task, data=data.root)
    check(harness.compare, *found["runs"][:2])
    check(harness.drift, *found["runs"][:2], shape=0)
    check(harness.errors, found["runs"][0], shape=0)
    check(harness.errors, *found["runs"][:2], shape=1)
    check(harness.verify, harness.bundle(found["runs"], out="runs.zip"))
    check(harness.rank)
    later = harness.evaluate("gpt-4.1", data.task, data=data.root, period="later")
    check(harness.drift, found["period"], later.period, shape=1)
    more = Specimens(Path("more"), made_up_lineages(12), [], 1)
    provider.script = more.perfect
    for dry in (True, False):
        check(harness.optimize, "gpt-4o", more.task, vary, data=more.root, dry_run=dry)
    check(harness.check, "sample")
    check(harness.show_task, "sample")
    check(harness.show_prompt, "taxonomy")
    for listing in (
        harness.list_tasks,
        harness.list_prompts,
        harness.list_runs,
        harness.show_cache,
    ):
        check(listing)


def test_every_setting_is_in_one_group_and_under_its_heading():
    assert sorted(settings_in(*GROUPS.values())) == sorted(FLAGS)
    sections = dict(re.findall(r"^(\w+):\n(.*?)(?=^\w|\Z)", run("eval", "--help").out, re.M | re.S))
    assert "--backend" in sections["Options"]
    assert "--limit N" in sections["Data"]
    assert "--max-cost USD" in sections["Cost"]
    assert len(sections) == len(GROUPS) + 1


def test_a_dry_run_of_evaluate_is_the_estimate(data, provider):
    found = harness.evaluate("gpt-4o", data.task, data=data.root, dry_run=True)
    assert found == harness.estimate("gpt-4o", data.task, data=data.root)
    assert found.requests == 12
    assert not provider.asked
    assert not Path("results").exists()
