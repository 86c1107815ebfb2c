"""Parts say what is true of them, and generic code knows none by name."""

import re
import shutil
from pathlib import Path

import pytest

import harness
from harness.catalog.loading import load_task
from tests.support.command import evaluate, finish, run, start
from tests.support.specimens import KNOWN, NOVEL, ROOT, Specimens, lines, made_up_lineages

BENCHMARKS = re.compile(
    "terraincognita|biointeract|inquire|multi-?species|[a-z]+clef|wildvision|fishnet|iwildcam"
    "|kabr|mammalnet|beluga|pl.ntnet",
    re.IGNORECASE,
)


def test_generic_code_names_no_benchmark():
    named = [
        (file.relative_to(ROOT).as_posix(), line.strip())
        for file in ROOT.glob("harness/**/*.py")
        if "suites" not in file.relative_to(ROOT).parts
        for line in file.read_text(encoding="utf-8").splitlines()
        if BENCHMARKS.search(line)
    ]
    example = "harness eval --backend gpt-4o --task terraincognita"
    assert named == [("harness/cli.py", example)]


@pytest.mark.parametrize(
    ("task", "score", "best"),
    [
        ("terraincognita", "known/species/f1", 0.9),
        ("terraincognita", "first_error/known/order", -0.5),
        ("terraincognita", "first_error/known/none", 0.9),
        ("terraincognita", "known/genus/abstain_rate", -0.5),
        ("terraincognita", "novel/species/abstain_rate", 0.9),
        ("terraincognita", "perturb/blur/known/genus/abstain_rate", -0.5),
        ("terraincognita", "perturb/blur:3/change/commitment/over", -0.5),
        ("terraincognita", "perturb/blur/order/flip_rate", -0.5),
        ("terraincognita", "names/genus/absent_rate", -0.5),
        ("snakeclef", "track1", 0.9),
        ("snakeclef", "perturb/flip/track2", -0.5),
        ("multispecies", "all/count/bias", 0.1),
        ("judge", "judge/invented/rate", -0.5),
        ("judge", "judge/diagnostic/rate", 0.9),
    ],
)
def test_a_score_knows_which_way_is_better(task, score, best):
    merit = load_task(task, None, {}, print).oriented_score
    assert max([-0.5, 0.1, 0.9], key=lambda value: merit(score, value)) == best


def test_the_best_cell_of_an_error_rate_has_the_fewest_errors(crowd, provider):
    data = crowd(32)
    provider.script = lambda asked: lines(KNOWN[0]) if asked.system else data.perfect(asked)
    vary, metric = {"persona": ["entomologist", "none"]}, "first_error/known/order"
    found = harness.ablate("gpt-4o", data.task, vary, metric=metric, data=data.root)
    [best] = found["best"].values()
    assert best["levels"] == {"persona": "none"}
    assert best["gain"]["value"] == -1


def write_prompt(factor, levels):
    Path("mine.jinja").write_text(
        f"+++\n[factors]\n{factor} = {levels}\n+++\nSay {{{{ {factor} }}}}."
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("factor", "levels"),
    [
        *[(name, ["a", "b"]) for name in ("task", "backend", "period", "seed", "strategy")],
        *[(name, ["off", "on"]) for name in ("context", "candidates", "examples", "tiles")],
        ("examples", ["0", "3"]),
        ("confidence", ["low", "high"]),
        ("score", ["plain", "similarity"]),
        ("prompt", ["short", "long"]),
    ],
)
def test_a_factor_may_have_any_name(tmp_path, provider, factor, levels):
    data = Specimens(tmp_path / "data", KNOWN[:2], NOVEL[:1], photos_each=1)
    provider.script = data.perfect
    write_prompt(factor, levels)
    given = {"data": data.root, "prompt": "mine.jinja", "period": "2026-Q4", "draws": 2}
    found = harness.ablate("gpt-4o", data.task, {factor: levels}, **given)
    assert {asked.text for asked in provider.asked} == {f"Say {level}." for level in levels}
    assert len(provider.asked) == 2 * 2 * 3
    history = harness.history()
    assert set(zip(history.task, history.backend, history.period, strict=True)) == {
        ("terraincognita", "openai:gpt-4o", "2026-Q4")
    }
    assert {setup.removeprefix("factor ") for setup in history.setup} == {
        f"{factor}={level}" for level in levels
    }
    assert list(harness.compare(*found["runs"])["differs"].values()) == [levels]


def test_factors_that_share_names_with_what_the_harness_supplies_stay_the_users(data, provider):
    factors = 'context = ["on"]\nplace = ["forest"]\nshuffle = ["off"]\nbackend = ["a", "b"]'
    body = "{{ context }} {{ place }} {{ shuffle }} {{ ordered([1, 2, 3]) }} {{ backend }}"
    Path("mine.jinja").write_text(f"+++\n[factors]\n{factors}\n+++\n{body}")
    flags = ["--task", data.task, "--data", data.root, "--prompt", "mine.jinja"]
    done = run("ablate", "--backend", "gpt-4o", *flags, "--vary", "backend")
    assert {asked.text for asked in provider.asked} == {
        f"on forest off [1, 2, 3] {level}" for level in "ab"
    }
    assert "half the clusters: backend=" in done.out


@pytest.mark.parametrize("cluster", ["None", "path.name"], ids=["no cluster", "by view"])
def test_examples_share_no_species_with_the_test_whatever_the_clusters(tmp_path, provider, cluster):
    data = Specimens(tmp_path / "data", made_up_lineages(5), [], photos_each=4)
    names = {name: f"{x[2]} {x[3]}" for name, x in zip(data.names, data.lineages, strict=True)}
    Path("mine.py").write_text(
        f"def load(root):\n    for name, species in {names}.items():\n        path = root / name\n"
        f"        yield dict(photo=name, labels=dict(species=species), cluster={cluster})\n"
    )
    Path("mine.toml").write_text(
        'prompt = "taxonomy"\nanswer = "lineage"\nmetrics = ["ranks"]\ndata.loader = "mine.py:load"'
    )
    result = harness.evaluate("gpt-4o", "mine.toml", data=data.root, factors={"examples": 2})
    shown = set(re.findall("Species: (.+)", provider.asked[0].text))
    tested = set(result.records()["species_label"])
    assert len(shown) == 2
    assert len(tested) == 3
    assert shown & tested == set()
    assert f"Left out {20 - result.counts['samples']} photos" in " ".join(result.warnings)


@pytest.mark.server
@pytest.mark.slow
def test_the_documented_benchmark_needs_one_file_a_manifest_and_a_prompt(tmp_path, provider):
    page = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
    for folder in ("harness", "tasks", "prompts"):
        shutil.copytree(ROOT / folder, folder, ignore=shutil.ignore_patterns("__pycache__"))
    files = re.findall(r"`((?:harness|tasks|prompts)/[\w/.-]+)`:\n\n```\w+\n(.*?)```", page, re.S)
    assert len(files) == 4
    for name, text in files:
        Path(name).write_text(text)
    with Path("harness/backends/routes.py").open("a") as routes:
        routes.write("from .constant import ConstantBackend\n_ROUTES['constant'] = ConstantBackend")
    shutil.copytree(ROOT / "tasks/sample", "hives")
    Path("hives/hives.csv").write_text("file,hive,mites\ns01.jpg,a,yes\ns02.jpg,b,no\n")
    provider.script = lambda asked: "No"
    for backend, missed in (("gpt-4o", 1), ("constant:Yes", 0)):
        flags = ["--backend", backend, "--task", "mites", "--data", "hives", "--json"]
        done = finish(start("eval", *flags))  # It runs the copy in this folder.
        assert done.code == 0
        assert done.value("accuracy") == 0.5
        assert done.value("missed_rate") == missed


@pytest.mark.parametrize("listed", ["wrong", "mine.py:wrong", "wrogn"])
def test_a_manifest_says_that_lower_is_better_or_is_told_of_its_typo(data, listed):
    Path("mine.py").write_text("def wrong(labels, answer):\n    return 1")
    Path("mine.toml").write_text(
        'prompt = "taxonomy"\nanswer = "lineage"\nmetrics = ["mine.py:wrong"]\n'
        f'lower_is_better = ["{listed}"]\ndata.loader = "terraincognita"'
    )
    result = harness.evaluate("gpt-4o", "mine.toml", data=data.root)
    is_heeded = load_task("mine.toml", None, {}, print).oriented_score("wrong", 1) < 0
    is_reported = f"lower_is_better names no score of this run: {listed}." in result.warnings
    assert is_heeded == (listed != "wrogn")
    assert is_reported == (listed == "wrogn")


def test_a_run_whose_own_metric_is_out_of_reach_keeps_its_older_scores(data, monkeypatch):
    Path("mine.py").write_text("def one(labels, answer): return 1")
    Path("mine.toml").write_text(
        'prompt = "taxonomy"\nanswer = "lineage"\nmetrics = ["mine.py:one"]\n'
        'data.loader = "terraincognita"'
    )
    data.task = "mine.toml"
    scores = Path(evaluate(data).json["run"], "metrics.json")
    scores.write_text(re.sub(r'"scorer": \d+', '"scorer": 1', scores.read_text()))
    monkeypatch.setattr("harness.catalog.registry._LOADED", {})
    done = run("history", "--json")
    assert [(row["metric"], row["value"]) for row in done.json["history"]] == [("one", 1)]
    assert "older version" in done.err
