"""WildVision's nine tasks, and the probes that read an encoder's embeddings."""

from functools import partial
from pathlib import Path

import pytest

import harness
from harness.core import Answer, Category, Field, Inputs, Sample, Scored
from harness.scoring.scored_samples import ScoredSamples
from harness.suites.wildvision import wildvision_fungi_metrics, wildvision_metrics
from tests.support import layouts
from tests.support.command import evaluate, run
from tests.support.layouts import Layout, colour_encoder, write_photo, write_table
from tests.support.miniature import link_model
from tests.support.specimens import SHARED, needs_shared, photo_number, vectors

SINGLE_LABEL = [
    partial(layouts.class_folders, task="herbarium19", test="validation"),
    partial(layouts.class_folders, task="plankton", test="val"),
    partial(layouts.class_folders, task="plantnet", test="val", prefix="images"),
    layouts.iwildcam,
]


@pytest.fixture
def encoder(tmp_path):
    return colour_encoder(tmp_path)


def sheet_of(given):
    return ScoredSamples(
        [
            Scored(
                Sample(str(n), Inputs(()), {"class": str(true)}, "test", str(n)),
                Answer({"class": Field("answered", str(said))}),
                "",
            )
            for n, (true, said) in enumerate(zip(given["y_true"], given["y_pred"], strict=True))
        ]
    )


@pytest.mark.parametrize("case", vectors("wildvision_macro_f1"), ids=lambda case: case["name"])
def test_macro_f1_vectors(case):
    scores = wildvision_metrics(sheet_of(case["input"]), [Category(str(n)) for n in range(10)])
    assert scores["macro_f1"].value() == pytest.approx(case["expected"]["macro_f1"])


@pytest.mark.parametrize("case", vectors("wildvision_fungi_score"), ids=lambda case: case["name"])
def test_fungi_score_vectors(case):
    classes = [Category(str(id), flagged=True) for id in case["input"]["poisonous"]]
    score = wildvision_fungi_metrics(sheet_of(case["input"]), classes)["score"]
    assert score.value() == pytest.approx(case["expected"]["normalized_score"])


@pytest.mark.parametrize(
    ("lay_out", "tested"),
    [
        *((lay_out, 4) for lay_out in SINGLE_LABEL),
        (layouts.beluga, 12),
        (layouts.fishnet, 6),
        (layouts.kabr, 4),
        (layouts.mammalnet, 4),
    ],
)
def test_a_probe_learns_each_task_in_its_published_layout(tmp_path, encoder, lay_out, tested):
    done = evaluate(lay_out(tmp_path / "data"), backend=encoder)
    score = done.json["metrics"]["macro_f1"]
    assert done.code == 0
    assert score["value"] == 1
    assert score["n"] == tested
    assert harness.write_report("report.html").is_file()


def test_an_unknown_fungus_is_rejected(tmp_path, encoder):
    data = layouts.fungiclef(tmp_path / "data", "wildvision-fungiclef", train_each=12)
    opened, closed = (evaluate(data, "--probe", p, backend=encoder) for p in ("open-set", "linear"))
    assert opened.value("score") == 1
    assert closed.value("accuracy") == 0.75
    assert closed.value("score") < 0.95


def test_a_second_readout_costs_no_forward_pass_and_rescores_from_the_folder(tmp_path, encoder):
    data = SINGLE_LABEL[1](tmp_path / "data")
    linear = evaluate(data, backend=encoder)
    assert Path("calls.txt").read_text() == "." * 12
    nearest = evaluate(data, "--probe", "neighbours", backend=encoder)
    assert Path("calls.txt").read_text() == "." * 12
    assert nearest.counts["cached"] == 12
    Path("encoder.py").unlink()
    assert run("score", nearest.json["run"], "--json").json["metrics"] == nearest.json["metrics"]
    compared = harness.compare(linear.json["run"], nearest.json["run"])
    assert compared["differs"]["probe"] == ["linear", "neighbours"]


@pytest.mark.parametrize("lay_out", SINGLE_LABEL)
def test_the_single_label_tasks_can_be_put_to_a_vlm(tmp_path, provider, lay_out):
    provider.script = lambda asked: (
        "**Red beetle**" if photo_number(asked) % 20 > 9 else "A dark moth."
    )
    done = evaluate(lay_out(tmp_path / "data"))
    assert done.value("macro_f1") == 1
    assert len(provider.asked) == 4
    assert "dark moth\nred beetle" in provider.asked[0].text


@pytest.mark.slow
@pytest.mark.parametrize("probe", ["linear", "neighbours", "open-set"])
def test_a_probe_never_learns_from_the_specimen_that_it_is_tested_on(tmp_path, encoder, probe):
    """Each specimen is its own class, so only a leak could get one right."""
    rows = [(f"{n}.jpg", f"class {n // 3}", n // 3) for n in range(18)]
    for n, (name, _, _) in enumerate(rows):
        write_photo(tmp_path / "data" / name, 3 * (n // 3) + 20 * (n % 3))
    write_table(tmp_path / "data/labels.csv", ["file", "label", "specimen"], rows)
    data = Layout("own-classes", tmp_path / "data")
    assert (
        evaluate(data, "--probe", probe, "--perturb", "flip", backend=encoder).value("accuracy")
        == 0
    )


def test_what_does_not_suit_the_backend_is_refused(tmp_path, encoder):
    data = layouts.beluga(tmp_path / "data")
    evaluate(data).assert_refused("wildvision-beluga needs embeddings", "embed:")
    evaluate(data, "--probe", "liner", backend=encoder).assert_refused("Did you mean 'linear'")
    evaluate(data, "--draws", 3, backend=encoder).assert_refused("--draws")


@needs_shared
@pytest.mark.real_model
@pytest.mark.xdist_group("model")
def test_a_real_encoder_beats_the_commonest_order_on_real_photographs(tmp_path_factory):
    # Half the usual width is a quarter of the work.
    coarse = {"size": {"shortest_edge": 128}, "crop_size": {"height": 112, "width": 112}}
    folder = tmp_path_factory.mktemp("dinov2")
    link_model("facebook/dinov2-small", folder, preprocessor_config=coarse)
    first, second = (
        harness.evaluate(f"embed:{folder}", data=SHARED / "data/photos", probe=probe, limit=80)
        for probe in ("linear", "neighbours")
    )
    commonest = first.records().order_label.value_counts(normalize=True).max()
    assert first.metrics["known/order/accuracy"].low > commonest
    assert second.counts["cached"] == 80
