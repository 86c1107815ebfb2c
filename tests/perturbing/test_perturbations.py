"""--perturb"""

import random
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from harness.stats.statistics import Change, Kappa, Share
from tests.support.clustered import ROWS, simulate
from tests.support.command import eval_arguments, evaluate, run
from tests.support.published import BioInteract, Inquire, MultiSpecies
from tests.support.scenes import SCENES
from tests.support.specimens import KNOWN, ROOT, Specimens, lines, photo_number


@pytest.fixture
def bee(tmp_path):
    data = Specimens(tmp_path / "bee", KNOWN[3:], [], photos_each=1)
    (data.root / data.names[0]).write_bytes((ROOT / "tasks/sample/s01.jpg").read_bytes())
    return data


@pytest.fixture
def seen(bee, provider):
    """The pixels that a perturbation sends, or the plain photo's."""

    @cache
    def ask_plainly(*flags):
        evaluate(bee, "--perturb", "repeat", *flags)

    def seen(name=None, *flags):
        ask_plainly(*flags)
        before = len(provider.asked)
        if name:
            assert evaluate(bee, "--perturb", name, *flags).code == 0
        return np.asarray(provider.asked[before if name else 0].image, float)

    return seen


def sharpness(pixels):
    return np.abs(np.diff(pixels, axis=0)).mean()


DAMAGE = {
    "blur": lambda pixels, plain: -sharpness(pixels),
    "jpeg": lambda pixels, plain: np.abs(pixels - plain).mean(),
    "low-resolution": lambda pixels, plain: -pixels.size,
    "crop": lambda pixels, plain: -pixels.size,
    "greyscale": lambda pixels, plain: -pixels.std(axis=2).mean(),
    "low-light": lambda pixels, plain: -pixels.mean(),
    "rotation": lambda pixels, plain: pixels.shape[0] / pixels.shape[1],
}


@pytest.mark.slow
@pytest.mark.parametrize("name", DAMAGE)
def test_each_severity_goes_further(seen, name):
    plain = seen()
    steps = [plain, *(seen(f"{name}:{severity}") for severity in (1, 2, 3))]
    assert (np.diff([DAMAGE[name](pixels, plain) for pixels in steps]) > 0).all()


def test_flip_mirrors_and_the_seed_decides_the_rest(seen):
    assert np.abs(seen("flip") - seen()[:, ::-1]).mean() < 3
    crop = seen("crop")
    assert np.array_equal(crop, seen("crop", "--cache", "fresh", "--results", "fresh"))
    assert not np.array_equal(crop, seen("crop", "--seed", 1))


def test_scores_changes_and_flips_beside_a_plain_repeat(crowd, provider):
    data = crowd(80)

    def script(asked):
        number, original = photo_number(asked), "Which organism" in asked.text
        order, family, genus, species = data.lineages[number]
        return lines((order, family, genus, species if original or number % 4 else "Unknown"))

    provider.script = script
    plain = evaluate(data)
    done = evaluate(data, "--perturb", "paraphrase")
    assert done.counts["samples"] == 240
    assert done.counts["cached"] == 80
    assert len(provider.asked) == 240
    assert plain.json["metrics"].items() <= done.json["metrics"].items()
    expected = {
        "paraphrase/known/species/accuracy": 0.75,
        "paraphrase/change/known/species/accuracy": -0.25,
        "paraphrase/change/known/genus/f1": 0,
        "paraphrase/species/flip_rate": 0.25,
        "paraphrase/genus/flip_rate": 0,
        "paraphrase/species/kappa": (0.75 - 0.75 / 20) / (1 - 0.75 / 20),
        "repeat/species/flip_rate": 0,
        "repeat/species/kappa": 1,
    }
    assert {name: done.value(f"perturb/{name}") for name in expected} == pytest.approx(expected)
    assert run("score", done.json["run"], "--json").json["metrics"] == done.json["metrics"]
    shown = " ".join(run(*eval_arguments(data, "--perturb", "paraphrase")).out.split())
    assert "Model repeat paraphrase" in shown
    assert "flip rate 0.000 0.250*" in shown
    assert "answers whose species changed" in shown


@pytest.mark.slow
def test_a_repeat_is_really_asked_again(crowd, provider):
    data, rng = crowd(200), random.Random(0)
    provider.script = lambda asked: lines(rng.choice(KNOWN[1:3]))
    metrics = evaluate(data, "--perturb", "repeat").json["metrics"]
    assert 0.35 < metrics["perturb/repeat/order/flip_rate"]["value"] < 0.65
    assert abs(metrics["perturb/repeat/order/kappa"]["value"]) < 0.3


@pytest.mark.slow
@pytest.mark.parametrize(
    "task", ["biointeract", "inquire-rerank", "multispecies", "multispecies-steering"]
)
def test_a_constant_model_is_moved_by_nothing(tmp_path, provider, task):
    data = {
        "bio": lambda root: BioInteract(root, photos_each=1),
        "inq": lambda root: Inquire(root, {"A bee": [1, 0], "A moth": [0, 1]}),
        "mul": lambda root: MultiSpecies(root, SCENES),
    }[task[:3]](tmp_path / "data")
    data.task = task
    names = ["blur", "paraphrase", "option-order", "no-image"]
    done = evaluate(data, *(flag for name in names for flag in ("--perturb", name)))
    assert done.code == 0
    for name in names:
        assert done.value(f"perturb/{name}/change/{done.json['headline'][0]}") == 0
    assert any(not asked.photos for asked in provider.asked)


def test_a_user_adds_one_with_one_function(seen, bee, provider):
    manual = (ROOT / "docs/strategies.md").read_text()
    Path("mine.py").write_text(manual.split("```python\n")[1].split("```")[0])
    assert np.abs(seen("mine.py:upside_down") - seen()[::-1]).mean() < 3
    assert evaluate(bee, "--perturb", "mine.py:shouting").json["perturbations"] == [
        "repeat",
        "shouting",
    ]
    assert provider.asked[-1].text == provider.asked[0].text.upper()
    Path("mine.py").write_text("def upside_down(image, rng):\n    return image.rotate(90)\n")
    assert evaluate(bee, "--perturb", "mine.py:upside_down").counts["cached"] == 2


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["blurr"], ["Did you mean 'blur'"]),
        (["blur:9"], ["severity", "1, 2, 3"]),
        (["no-image:2"], ["no severities"]),
        (["gone.py:f"], ["gone.py", "cannot be loaded"]),
        (["mine.py:g"], ["no function g"]),
        (["mine.py:f"], ["f(image, rng)"]),
        (["wrong-image"], ["two kinds"]),
        (["paraphrase", "--prompt", "mine.py"], ["changes nothing", "`paraphrase`"]),
    ],
)
def test_a_perturbation_that_cannot_work_is_refused(bee, provider, flags, words):
    Path("mine.py").write_text("def f(x): return x")
    evaluate(bee, "--perturb", *flags).assert_refused("--perturb", *words)
    assert not provider.arrivals


@pytest.mark.filterwarnings("ignore")
@given(ROWS, st.integers(0, 3))
def test_kappa_matches_scikit_learn_with_any_cluster_left_out(rows, cluster):
    rows = np.abs(rows)
    for kept, found in (
        (rows, Kappa(*rows).value()),
        (rows[:, rows[2] != cluster], Kappa(*rows).left_out(4)[cluster]),
    ):
        expected = np.nan_to_num(cohen_kappa_score(*kept[:2])) if kept.size else np.nan
        assert found == pytest.approx(expected, nan_ok=True)


def test_the_interval_of_a_paired_change_covers_the_truth():
    rng, changes = np.random.default_rng(7), []
    for _ in range(600):
        right, cluster = simulate(rng, skill=0)
        spoiled = rng.random(len(right)) < (0.4 * rng.random(100))[cluster]
        changes.append(Change(Share(right & ~spoiled, cluster), Share(right, cluster)).estimate())
    assert 0.92 <= np.mean([change.low <= -0.1 <= change.high for change in changes]) <= 0.98


def test_one_more_photo_changes_few_wrong_images(crowd, provider):
    data = crowd(80)
    hidden = (data.root / data.names[0]).rename("aside.jpg")
    evaluate(data, "--perturb", "wrong-image")
    hidden.rename(data.root / data.names[0])
    again = evaluate(data, "--perturb", "wrong-image")
    assert again.counts["cached"] >= 160 - 6
    assert again.value("perturb/wrong-image/known/species/accuracy") == 0


def test_a_change_that_would_erase_the_pointer_is_refused(tmp_path):
    data = MultiSpecies(tmp_path / "data", SCENES)
    data.task = "multispecies-steering"
    evaluate(data, "--perturb", "greyscale").assert_refused("red box", "pointer=crop")
