"""Figures and tables stay legible with long names, in a paper and on paper."""

import re
from itertools import pairwise
from pathlib import Path

import pytest

from tests.support.command import evaluate, run
from tests.support.pages import saved_csv
from tests.support.papers import assert_fits_an_article, table
from tests.support.published import BioInteract
from tests.support.rivals import MODELS, backend_flags, wrong_on
from tests.support.specimens import KNOWN, lines

SHARED = "winter-field-campaign-with-reviewed-labels-"
LONG_NAMES = [f"{SHARED}{end}" for end in ("baseline", "careful", "expert")]
METRICS = [
    f"{split}/{rank}/{name}"
    for split, ranks in (("known", ["order", "family", "genus", "species"]), ("novel", ["order"]))
    for rank in ranks
    for name in ("f1", "accuracy")
]
BOXES = "all => all.map(one => one.getBoundingClientRect().toJSON())"
A4_BETWEEN_MARGINS = 718
"""In pixels, with margins of a centimetre."""


@pytest.fixture
def long_named(data, provider):
    provider.script = wrong_on(data, {"gpt-4.1": [2, 5], "claude-sonnet-4-6": [3, 8]})
    names = [word for name in LONG_NAMES for word in ("--name", name)]
    assert evaluate(data, *backend_flags(MODELS[1:]), *names).code == 0


def test_a_legend_keeps_what_tells_long_names_apart(long_named, opened):
    figure = opened().locator("figure[data-title='From order to species: known']")
    legend = figure.locator(".role-legend-label text").all_text_contents()
    assert sorted(legend) == ["…baseline", "…careful", "…expert"]
    assert SHARED[:30] in figure.locator(".role-title-subtitle").text_content()


def test_long_periods_do_not_overprint(crowd, opened):
    data = crowd(4)
    seasons = ("spring", "summer", "autumn", "winter")
    for season in seasons:
        evaluate(data, "--period", f"second_field_survey_of_the_{season}")
    labels = opened().locator(".periods .role-axis-label").first.locator("text")
    assert labels.all_text_contents() == [f"…{season}" for season in seasons]
    boxes = labels.evaluate_all(BOXES)
    assert all(left["right"] < right["left"] for left, right in pairwise(boxes))


def test_a_model_has_one_colour_on_every_board(data, provider, tmp_path, opened):
    provider.script = wrong_on(data, {"gpt-4o": range(6)})
    evaluate(data, "--backend", "gpt-4.1")
    provider.script = lambda asked: "Yes" if asked.model == "gpt-4o" else "Maybe"
    evaluate(BioInteract(tmp_path / "b", photos_each=1), *backend_flags(MODELS[1:]))
    points = opened().locator(".board .role-mark.mark-symbol path[aria-label]")
    looks = points.evaluate_all("all => all.map(p => [p.ariaLabel, p.getAttribute('stroke')])")
    colours = [{colour for label, colour in looks if model in label} for model in MODELS]
    assert [*map(len, colours)] == [1, 1, 1]
    assert len(set.union(*colours)) == 3


@pytest.mark.slow
def test_long_names_and_many_metrics_fit_an_article(long_named):
    latex = table("t.tex", *(word for name in METRICS for word in ("--metric", name)))
    run("report", "--out", "r.tex")
    others = table("t.tex", "--show", "comparison") + Path("r.tex").read_text()
    assert_fits_an_article(latex + others)
    first, *later = re.findall(r"\\caption\{\\protect\\sloppy (.*)", latex)
    assert set(later) == {f"Continued. {first}"}


def test_the_usual_tables_are_not_cut_in_two(data):
    evaluate(data, "--backend", "claude-sonnet-4-6")
    for flags in ([], ["--preset", "terraincognita"], ["--show", "comparison"]):
        assert "Continued." not in table("t.tex", *flags)


def test_every_table_fits_a_sheet_of_a4(long_named, data, provider, opened):
    provider.script = lambda asked: lines(KNOWN[0])
    evaluate(
        data, *(f"--perturb={kind}:{n}" for kind in ("blur", "jpeg", "crop") for n in (1, 2, 3))
    )
    page = opened(width=A4_BETWEEN_MARGINS)
    page.locator("details").evaluate_all("all => all.forEach(one => (one.open = true))")
    tables = page.locator("main table")
    assert max(box["right"] for box in tables.evaluate_all(BOXES)) > A4_BETWEEN_MARGINS
    page.emulate_media(media="print")
    assert max(box["right"] for box in tables.evaluate_all(BOXES)) <= A4_BETWEEN_MARGINS


def test_a_metric_can_be_found_and_every_table_saved(data, opened):
    evaluate(data, "--period", "2026-Q1")
    scores = evaluate(data, "--period", "2026-Q2", "--perturb", "flip").json["metrics"]
    page = opened()
    every = page.locator(".all-metrics").first
    every.locator("summary").click()
    every.locator("input").fill("flip_rate Genus")
    assert every.locator("tbody tr:visible code").all_inner_texts() == [
        *("perturb/flip/genus/flip_rate", "perturb/repeat/genus/flip_rate")
    ]
    saved = saved_csv(page, every).set_index("metric")["value"]
    assert saved.to_dict() == {n: s["value"] for n, s in scores.items() if s["value"] is not None}
    assert page.locator("main table").count() == page.locator("p.save").count() == 6
    assert list(saved_csv(page, page.locator(".periods .save"))["period"]) == ["2026-Q1", "2026-Q2"]
