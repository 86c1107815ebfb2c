"""Any answer format, strategy and metric together either work, or are refused with nothing sent."""

from itertools import product
from pathlib import Path

import pytest

import harness
from harness.catalog.registry import parts
from harness.parsing.format import AnswerFormat
from harness.scoring.metric import Metric
from harness.strategies.strategy import Strategy
from tests.support.command import evaluate, run
from tests.support.every_task import lay_out
from tests.support.specimens import KNOWN, lines

# Each has a loader of the task's own name, and a different kind of label.
LOADERS = {
    "terraincognita": "terraincognita",
    "own-classes": "classes",
    "plantclef": "plantclef",
    "biointeract": "biointeract",
    "biointeract-retrieval": "biointeract-retrieval",
    "inquire-rerank": "inquire-rerank",
    "multispecies": "multispecies",
    "multispecies-steering": "multispecies-steering",
}
PROMPT = """+++
factors = { tiles = ["1"] }
criteria = { sound = "Is it sound?" }
+++
Name it. {{ rank | default("") }} {{ options | default("") }} {{ statement | default("") }}
"""
MODELS = f"""
def answer(photos, prompt):
    open("asked", "w").close()
    return {lines(KNOWN[0])!r} + "\\nsound: Yes\\ndark moth: 60"

def embed(photo):
    open("asked", "w").close()
    return [*photo.convert("RGB").getpixel((0, 0)), 100, 200]
"""


def write_task(answer, strategy, metric, loader="terraincognita", more=""):
    Path("mine.jinja").write_text(PROMPT)
    Path("mine.toml").write_text(
        f'prompt = "mine.jinja"\nanswer = "{answer}"\nstrategy = "{strategy}"\n'
        f'metrics = ["{metric}"]\n{more}\n[data]\nloader = "{loader}"\n'
    )


def works(backend, data, **settings):
    """Whether it ran. The other outcome allowed is a refusal that cost nothing."""
    Path("asked").unlink(missing_ok=True)
    try:
        result = harness.evaluate(f"python:models.py:{backend}", "mine.toml", data=data, **settings)
    except harness.InputError:
        assert not Path("asked").exists()
        return False
    assert result.status == "complete"
    assert result.headline[0] in result.metrics
    return True


def fits_no_data():
    try:
        harness.show_task("mine.toml")
    except harness.InputError as error:
        return "Change one of the two" in str(error)
    return False


@pytest.mark.slow
@pytest.mark.parametrize("answer", parts(AnswerFormat))
def test_each_combination_works_or_is_refused_before_anything_is_sent(answer):
    Path("models.py").write_text(MODELS)
    for task in LOADERS:
        lay_out(task)
    ways = [(strategy, "answer", "") for strategy in parts(Strategy)]
    ways += [(strategy, "answer", 'readout = "classes"') for strategy in parts(Strategy)]
    ways.append(("single", "embed", 'probe = "neighbours"'))
    worked = set()
    for (strategy, backend, more), metric in product(ways, parts(Metric)):
        write_task(answer, strategy, metric, more=more)
        if fits_no_data():
            assert not works(backend, "terraincognita")
            continue
        for task, loader in LOADERS.items():
            write_task(answer, strategy, metric, loader, more)
            period = f"{len(worked)}"  # Or else the cache would hide what is sent.
            if works(backend, task, limit=4, period=period):
                worked.add((strategy, backend, more, metric, task))
    assert bool(worked) == (answer != "submitted")


@pytest.mark.parametrize(
    ("metric", "cause"),
    [
        ("steering", "needs role and others"),
        ("interactions", "needs a yes or no, not a lineage"),
        ("organism-sets", "needs a list of organisms, not a lineage"),
        ("confidence", "--set confidence=stated"),
    ],
)
def test_a_metric_that_cannot_score_a_lineage_is_refused_by_name(data, provider, metric, cause):
    write_task("lineage", "single", metric)
    data.task = "mine.toml"
    evaluate(data).assert_refused(f"metric {metric}", cause)
    assert not provider.asked


def test_confidence_alone_is_undefined_where_the_model_states_none(data):
    write_task("lineage", "single", "confidence")
    data.task = "mine.toml"
    done = evaluate(data, "--prompt", "taxonomy", "--set", "confidence=stated")
    assert done.code == 0
    assert done.value("confidence") is None
    assert run("history").code == run("report", "--out", "report.html").code == 0


def test_a_submission_needs_answers_of_its_own_kind(data, provider):
    write_task("lineage", "single", "ranks", more='submission = "plantclef"')
    data.task = "mine.toml"
    evaluate(data).assert_refused("submission plantclef", "a set of classes")
    assert not provider.asked


def test_rank_by_rank_is_refused_where_rank_is_only_a_loop_variable(provider):
    flags = [*lay_out("multispecies-steering"), "--strategy", "rank-by-rank"]
    run("eval", "--backend", "gpt-4o", *flags).assert_refused("variable `rank`")
    assert not provider.asked
