"""How often a study's gate fails, by chance and after a real drop. Usage: python -m perf.gate [N]

Each of N simulated studies has seven models, and 100 species with two photos each. A model knows
each species with its own chance, 0.7 on average, and draws its answers afresh in every period.
"""

import logging
import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

import harness
from tests.support.specimens import Specimens, made_up_lineages

MODELS = """
import os
import numpy as np
from tests.support.specimens import lines, made_up_lineages

LINEAGES = made_up_lineages(100)

def answer(model, photo):
    seed, period, drop = (int(os.environ[name]) for name in ("SEED", "PERIOD", "DROP"))
    colour = photo.convert("RGB").getpixel((0, 0))
    number = sum(round((value - 8) / 12) * 20**place for place, value in enumerate(colour))
    chance = np.random.default_rng([seed, model, number // 2]).beta(1.4, 0.6)
    if model == 0:
        chance *= 1 - drop / 70
    draw = np.random.default_rng([seed, model, number, period, 1])
    return lines(LINEAGES[number // 2 if draw.random() < chance else draw.integers(100)])
""" + "".join(
    f"\ndef model{n}(photos, prompt):\n    return answer({n}, photos[0])\n" for n in range(7)
)
STUDY = f"""
backends = {[f"python:models.py:model{n}" for n in range(7)]}
tasks = [{{ name = "terraincognita", data = "insects" }}]
gate.max_drop = 0.05
"""


def one_period(seed, period, points_dropped):
    os.environ.update(SEED=str(seed), PERIOD=str(period), DROP=str(points_dropped))
    return harness.run_study("study.toml", period=f"2027-Q{period}")


def main(studies="100"):
    logging.getLogger("harness").setLevel(logging.ERROR)
    by_chance, caught, drops = 0, 0, []
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Specimens(Path("insects"), made_up_lineages(100), [], 2)
        Path("models.py").write_text(MODELS)
        Path("study.toml").write_text(STUDY)
        for seed in range(int(studies)):
            one_period(seed, 1, 0)
            by_chance += not one_period(seed, 2, 0)["gate"]["passed"]
            found = one_period(seed, 3, 20)
            caught += any(one["name"].endswith("model0") for one in found["gate"]["failures"])
            drops += [
                c["change"]["value"] for c in found["changes"] if c["name"].endswith("model0")
            ]
            for made in ("results", "cache"):
                shutil.rmtree(made)
    print(f"Unchanged: {by_chance} of {studies} studies fail the gate")
    print(f"One model's F1 changes by {np.mean(drops):+.3f} on average: {caught} are caught")


if __name__ == "__main__":
    main(*sys.argv[1:])
