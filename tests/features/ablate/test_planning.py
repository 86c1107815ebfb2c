"""What an ablation's dry run foresees, and the fractions that it offers."""

import itertools
import zlib
from pathlib import Path

import numpy as np
import pytest

import harness
from harness.features.ablate.design import cells_of
from harness.features.ablate.factorial import Factorial
from tests.support.command import eval_arguments, run
from tests.support.simulated import simulated_arm, simulated_samples, was_right
from tests.support.specimens import Specimens, lines, made_up_lineages, photo_number

SIX = {
    "persona": ["entomologist", "none"],
    "abstention": ["allowed", "encouraged"],
    "format": ["lines", "json"],
    "explain": ["off", "on"],
    "confidence": ["off", "stated"],
    "temperature": ["0", "0.5"],
}
VARY_SIX = [word for name, own in SIX.items() for word in ("--vary", f"{name}={','.join(own)}")]
F1, SAMPLES = "known/species/f1", simulated_samples(60)
WRONG = ("Aptera", "Aidae", "Aa", "aa")


def ablate(data, *flags):
    return run("ablate", *eval_arguments(data, *flags)[1:])


def f1(samples):
    truth = [row.sample.cluster for row in samples]
    said = [row.sample.cluster if was_right(row) else None for row in samples]
    return {"f1": samples.macro_f1(truth, said)}


@pytest.mark.parametrize("count", range(4, 11))
def test_a_fraction_confuses_no_main_effect_with_another_or_with_an_interaction(count):
    cells = cells_of({str(name): ["a", "b"] for name in range(count)}, fraction=True)
    signs = np.array([[1 if level == "b" else -1 for level in c.values()] for c in cells])
    assert len(cells) <= 4 * count
    assert (signs[0] == -1).all()
    for size in (1, 2, 3):
        for columns in itertools.combinations(signs.T, size):
            assert np.prod(columns, axis=0).sum() == 0


@pytest.mark.slow
def test_six_factors_take_sixteen_cells_and_the_dry_run_says_so(crowd, provider):
    data = crowd(16)
    provider.script = lambda a: data.perfect(a) if a.system else lines(WRONG)
    planned = ablate(data, *VARY_SIX, "--dry-run")
    assert "64 cells" in planned.out
    assert "With --fraction it would run 16 cells, for about $" in planned.out
    found = ablate(data, *VARY_SIX, "--fraction", "--json").json
    assert len(provider.asked) == 16 * 16
    effects = {name: one[F1]["value"] for name, one in found["effects"].items()}
    assert effects == dict.fromkeys(effects, 0) | {"persona=none": -1}
    assert sorted(map(len, found["aliases"])) == [2] * 6 + [3]
    assert run("table", "--show", "effects", "--out", "effects.md").code == 0
    assert " or " in Path("effects.md").read_text()


@pytest.mark.slow
def test_under_the_null_one_fraction_in_twenty_reports_anything():
    rng, factors = np.random.default_rng(7), dict.fromkeys("abcd", ("0", "1"))
    cells, samples = [tuple(c.values()) for c in cells_of(factors, fraction=True)], SAMPLES[:60]
    alarms = []
    for _ in range(120):
        arms = [simulated_arm(rng, samples, 0.5) for _ in cells]
        effects = Factorial(factors, arms, [f1], cells).effects(["f1"])
        alarms.append(min(one["f1"].p for one in effects.values()) < 0.05)
    assert np.mean(alarms) <= 0.08


def test_without_stored_runs_the_dry_run_states_its_assumption(crowd, provider):
    data = crowd(80)
    found = ablate(data, "--vary", "format", "--dry-run", "--json").json
    assert 0.1 < found["detectable"] < 0.3
    assert found["specimens_for_half"] == 4 * found["specimens"]
    assert "no stored run, assuming" in ablate(data, "--vary", "format", "--dry-run").out
    assert not provider.asked


@pytest.fixture(scope="module")
def simulated_effects():
    """What a hundred ablations find of one planted effect."""
    rng, factors, effects = np.random.default_rng(8), dict.fromkeys("ab", ("0", "1")), []
    for _ in range(100):
        arms = [simulated_arm(rng, SAMPLES, 0.43 + 0.145 * a) for a in (0, 0, 1, 1)]
        effects.append(Factorial(factors, arms, [f1]).effects(["f1"])["a=1"]["f1"])
    return effects


@pytest.mark.slow
@pytest.mark.parametrize("stored", [1, 2])
def test_with_stored_runs_the_detectable_effect_is_within_a_quarter_of_the_truth(
    provider, simulated_effects, stored
):
    """The truth is the effect that the same kind of model shows in four ablations of five."""
    data = Specimens(Path("insects"), made_up_lineages(60), [], 3)

    def answer(asked):
        prompt, photo = zlib.crc32(asked.text.encode()), photo_number(asked)
        luck = np.random.default_rng([prompt, photo // 3]).uniform(-0.25, 0.25)
        is_right = np.random.default_rng([prompt, photo, 1]).random() < 0.5 + luck
        return data.perfect(asked) if is_right else lines(WRONG)

    provider.script, vary = answer, {"format": None, "explain": None}
    for level in ("allowed", "encouraged")[:stored]:
        harness.evaluate("gpt-4o", data.task, data="insects", factors={"abstention": level})
    foreseen = harness.ablate("gpt-4o", data.task, vary, data="insects", dry_run=True)
    assert "no stored run" not in foreseen["basis"]

    assert 0.72 <= np.mean([one.p < 0.05 for one in simulated_effects]) <= 0.88
    truth = np.mean([one.value for one in simulated_effects])
    assert foreseen["detectable"] == pytest.approx(truth, rel=0.25)
