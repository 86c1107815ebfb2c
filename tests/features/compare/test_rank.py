"""harness rank, on tables of scores and on runs."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import harness
from harness.stats.correlations import rank_correlations
from tests.support import layouts
from tests.support.command import evaluate, run
from tests.support.layouts import Layout, write_photo, write_table
from tests.support.specimens import SHARED, needs_shared, photo_number, vectors

NINE = "beluga fishnet fungiclef herbarium19 iwildcam kabr mammalnet plankton plantnet"


def rank(*flags):
    return run("rank", *flags, "--json")


@pytest.mark.parametrize("case", vectors("wildvision_rank_correlation"), ids=lambda c: c["name"])
def test_correlation_vectors(case):
    rows = [(f"m{n}", *pair) for n, pair in enumerate(zip(*case["input"].values(), strict=True))]
    write_table(Path("scores.csv"), ["model", "X", "y"], rows)
    found = rank("--scores", "scores.csv", "--reference", "x").json
    for name, expected in case["expected"].items():
        assert found[name.removesuffix("_tau")]["value"] == (expected and pytest.approx(expected))


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=2, max_size=12))
def test_ties_are_treated_as_scipy_does(points):
    x, y = zip(*points, strict=True)
    found = rank_correlations(x, y)
    for name, reference in (("spearman", stats.spearmanr), ("kendall", stats.kendalltau)):
        defined = len({*x}) > 1 and len({*y}) > 1
        assert found[name]["value"] == (pytest.approx(reference(x, y)[0]) if defined else None)


@pytest.mark.slow
def test_the_interval_matches_scipys_bootstrap():
    def spearman(a, b, axis):
        return stats.pearsonr(*(stats.rankdata(v, axis=axis) for v in (a, b)), axis=axis).statistic

    x, noise = np.random.default_rng(1).normal(size=(2, 40))
    expected = stats.bootstrap(
        (x, x + noise),
        spearman,
        paired=True,
        method="percentile",
        n_resamples=2000,
        rng=0,
    ).confidence_interval
    found = rank_correlations(x, x + noise)["spearman"]
    assert (found["low"], found["high"]) == pytest.approx(tuple(expected), abs=0.03)


@pytest.mark.slow
@needs_shared
@pytest.mark.parametrize(
    ("table", "least", "models", "spearman"),
    [
        ("_2025-05-25", 0, 44, 0.7910),
        ("_2025-05-25", 0.75, 21, 0.5325),
        ("", 0, 84, 0.8575),
        ("", 0.75, 63, 0.7680),
    ],
)
def test_the_published_correlations(table, least, models, spearman):
    flags = [
        "--scores",
        SHARED / f"benchmarks/wildvision_scores{table}.csv",
        "--reference",
        "imagenet1k",
    ]
    flags += [] if table else [f"--column={name}" for name in NINE.split()]
    found = rank(*flags, "--min-reference", least).json
    assert len(found["models"]) == models
    assert round(found["spearman"]["value"], 4) == spearman
    assert found["spearman"]["low"] < spearman < found["spearman"]["high"]


def test_a_lead_that_rests_on_one_task_is_a_tie_and_is_shown_up():
    rows = [
        ("<b>lucky</b>", 3e8, 0.50, 0.50, 0.50, 0.99),
        ("steady", 1e8, 0.60, 0.61, 0.59, 0.60),
        ("poor", 2e7, 0.10, 0.11, 0.09, 0.58),
        ("Total", 1e9, 1.2, 1.2, 1.2, 2.2),
        ("unfinished", 1e9, 0.9, "", 0.9, 0.9),
    ]
    write_table(Path("scores.csv"), ["Model", "params", *"abcd"], rows)
    done = rank("--scores", "scores.csv", "--out", "ranking.html")
    found = [(m["tied_with_best"], m["rank_range"]) for m in done.json["models"]]
    assert found == [(True, [1, 2]), (True, [1, 2]), (False, [3, 3])]
    assert done.json["leave_one_out"]["d"]["best"] == "steady"
    assert done.json["leave_one_out"]["d"]["kendall"] == pytest.approx(1 / 3)
    assert "column params" in done.err
    assert "unfinished" in done.err
    assert "<b>lucky" not in Path("ranking.html").read_text()
    assert "1 to 2" in run("rank", "--scores", "scores.csv").out


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--reference", "bb"], "Did you mean 'b'"),
        (["--min-reference", 0.5], "needs a --reference"),
        (["--reference", "a", "--min-reference", 0.25], "leaves 1 model"),
        (["some-run"], "not both"),
    ],
)
def test_what_cannot_be_ranked_is_refused(flags, words):
    write_table(Path("scores.csv"), ["model", "a", "b"], [("x", 0.2, 0.1), ("y", 0.3, 0.1)])
    rank("--scores", "scores.csv", *flags).assert_refused(words)


def test_a_typo_does_not_drop_its_column():
    write_table(Path("scores.csv"), ["model", "a"], [("x", 0.2), ("y", "0.3O"), ("z", 0.1)])
    rank("--scores", "scores.csv").assert_refused("row 3", "0.3O")


@pytest.mark.slow
def test_runs_are_ranked_by_paired_clusters_and_plotted_in_the_report(crowd, provider, tmp_path):
    insects = crowd(60)
    classes, fungi = (
        Layout("own-classes", tmp_path / "classes"),
        layouts.fungiclef(tmp_path / "fungi"),
    )
    for n in range(20):
        write_photo(classes.root / "ab"[n % 2] / f"{n}.jpg", n)
    for backend, errs_below in (("gpt-4o", 0), ("gpt-4.1", 1), ("gpt-4o-mini", 15)):

        def script(asked, errs_below=errs_below):
            if (number := photo_number(asked)) < errs_below or "fungus" in asked.text:
                return "Unknown"
            return "ab"[number % 2] if "classes" in asked.text else insects.perfect(asked)

        provider.script = script
        for data in (insects, classes, fungi):
            evaluate(data, backend=backend)
    found = harness.rank()
    assert found["metrics"] == {
        "terraincognita": "known/species/f1",
        "own-classes": "f1",
        "fungiclef": "accuracy",
    }
    assert [(m["model"], m["tied_with_best"]) for m in found["models"]] == [
        ("openai:gpt-4o", True),
        ("openai:gpt-4.1", True),
        ("openai:gpt-4o-mini", False),
    ]
    assert found["models"][0]["mean"]["value"] == pytest.approx((1 + 1 + 0.25) / 3)
    assert found["models"][0]["mean"]["clusters"] == 15 + 20 + 4
    assert "Leaving one task out" in harness.write_report("report.html").read_text()
    assert rank("--reference", "own-classes", "--out", "report.html").json["spearman"]["value"] == 1
    assert "Against own-classes" in Path("report.html").read_text()


def test_two_files_of_one_name_are_two_models(tmp_path):
    data = layouts.snakeclef(tmp_path / "data")
    for team, last in (("a", 3), ("b", 0)):
        rows = [(10, 0), (11, 1), (12, 2), (13, last)]
        file = write_table(Path(team, "submission.csv"), ["observation_id", "class_id"], rows)
        harness.score_submission("snakeclef", file, data=data.root)
    assert [model["mean"]["value"] for model in harness.rank()["models"]] == [1, 0.75]
