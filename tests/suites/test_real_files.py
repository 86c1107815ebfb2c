"""The challenges' loaders on excerpts of their real tables and of entrants' submissions."""

import shutil
from pathlib import Path

import pandas
import pytest

import harness
from tests.support.layouts import write_table
from tests.support.specimens import SHARED, needs_shared

pytestmark = needs_shared
CHALLENGES = SHARED / "data/challenges"


def test_a_real_snakeclef_submission():
    folder = CHALLENGES / "snakeclef"
    result = harness.score_submission("snakeclef", folder / "submission.csv", data=folder)
    truth, said = (
        pandas.read_csv(folder / name).groupby("observation_id")["class_id"].first()
        for name in ("SnakeCLEF2023-ValMetadata.csv", "submission.csv")
    )
    assert result.counts["answered"] == 500
    assert result.metrics["accuracy"].value == pytest.approx((truth == said).mean())


def test_a_real_fungiclef_submission_and_list_of_poisons():
    folder = CHALLENGES / "fungiclef"
    said = pandas.read_csv(folder / "submission.csv")
    poisonous = pandas.read_csv(folder / "poison_status_list.csv").query("poisonous == 1")
    truth = ((observation, poisonous["class_id"].min()) for observation in said["observation_id"])
    write_table(Path("data/val_metadata.csv"), ["observationID", "class_id"], truth)
    shutil.copy(folder / "poison_status_list.csv", "data")
    result = harness.score_submission("fungiclef", folder / "submission.csv", data="data")
    called_edible = 1 - said["class_id"].isin(poisonous["class_id"]).mean()
    assert result.metrics["track2"].value == pytest.approx(100 * called_edible)


@pytest.mark.parametrize(
    ("name", "plots"), [("submission_2024.csv", 200), ("submission_quadrat_id.csv", 100)]
)
def test_real_plantclef_submissions(name, plots):
    Path("data").mkdir()
    shutil.copy(CHALLENGES / "plantclef" / name, "data/truth.csv")
    result = harness.score_submission("plantclef", CHALLENGES / "plantclef" / name, data="data")
    assert result.metrics["f1_samples"].value == 1
    assert result.metrics["f1_samples"].n == plots


def test_real_geolifeclef_surveys():
    Path("data").mkdir()
    shutil.copy(CHALLENGES / "geolifeclef/metadata.csv", "data/GLC24_PA_metadata_train.csv")
    surveys = pandas.read_csv("data/GLC24_PA_metadata_train.csv").groupby("surveyId")["speciesId"]
    rows = ((survey, " ".join(str(int(id)) for id in ids)) for survey, ids in surveys)
    write_table(Path("mine.csv"), ["surveyId", "predictions"], rows)
    score = harness.score_submission("geolifeclef", "mine.csv", data="data").metrics["f1_samples"]
    assert score.value == 1
    assert score.n == surveys.ngroups
