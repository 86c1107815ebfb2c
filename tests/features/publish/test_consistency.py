"""Consistency under perturbation, in the terminal, in a table and on the page."""

import io
from pathlib import Path

import pandas
import pytest
from PIL import Image

from tests.support.command import eval_arguments, evaluate, run
from tests.support.pages import rows_of, saved_csv, titles
from tests.support.papers import assert_fits_an_article, table
from tests.support.perturbed import Fragile
from tests.support.provider_replies import Http, Says
from tests.support.specimens import KNOWN, lines, photo_number

FLAGS = ["--backend", "gpt-4.1", *(f"--perturb=low-resolution:{n}" for n in (2, 3))]
FLAGS += ["--perturb=paraphrase"]
HEADER = "Model repeat low-resolution:2 low-resolution:3 paraphrase"
VERDICT = (
    "gpt-4o: Species F1 clearly changes under low-resolution:2 (-0.500) and low-resolution:3 "
    "(-1.000); answers flip more than in a plain repeat under low-resolution:2 and "
    "low-resolution:3. gpt-4.1: no perturbation clearly changes Species F1; answers flip more than "
    "in a plain repeat under paraphrase."
)


@pytest.fixture
def fragile(provider):
    return Fragile(provider)


def figures_in(text):
    """The figures of a table, without its intervals."""
    words = text.replace("|", " ").replace("\\*", "*").split()
    return [
        word for word in words if word.strip("+-*").replace(".", "", 1).isdigit() and "." in word
    ]


def test_terminal_table_and_page_show_the_same_table_and_the_page_charts_severity(fragile, opened):
    printed = run(*eval_arguments(fragile.data, *FLAGS)).out
    assert VERDICT in " ".join(printed.split())
    written = table().split("Table: ")[1].partition("\n")[2]
    page = opened()
    assert " ".join(page.locator(".consistency .verdict").all_inner_texts()) == VERDICT
    on_page = rows_of(page.locator(".consistency table"))
    assert on_page[0] == HEADER
    expected = [
        *("+0.000", "-0.500*", "-1.000*", "+0.000"),
        *("0.000", "0.500*", "1.000*", "0.000"),
        *("+0.000", "+0.000", "+0.000", "+0.000"),
        *("0.000", "0.000", "0.000", "0.500*"),
    ]
    in_terminal = printed.partition("under paraphrase.")[2].partition("Consistency under")[0]
    assert figures_in(" ".join(on_page)) == expected
    assert figures_in(written) == expected
    assert sorted(figures_in(in_terminal)) == sorted(expected)
    saved = saved_csv(page, page.locator(".consistency .save"))
    table("t.csv")
    in_file = pandas.read_csv("t.csv").dropna(subset="perturbation")
    assert list(saved["value"]) == list(in_file["value"])

    title = "Score against severity: low-resolution"
    assert title in titles(page)
    points = saved_csv(page, page.locator(f"figure[data-title='{title}']"))
    of_each = {model: list(own["score"]) for model, own in points.groupby("model")}
    assert of_each == {"gpt-4o": [1, 0.5, 0], "gpt-4.1": [0.5] * 3}
    assert list(points["severity"].unique()) == ["none", "2", "3"]


def test_a_perturbed_run_is_no_rival_of_its_own_model(fragile, opened):
    evaluate(fragile.data)
    evaluate(fragile.data, "--perturb", "paraphrase")
    evaluate(fragile.data, "--perturb", "low-resolution:3")
    page = opened()
    assert page.inner_text("h1").startswith("gpt-4o scores 1.000")
    assert page.locator(".leaderboard tbody tr").count() == 1
    assert "differ only in --perturb count as one" in page.inner_text(".notes")
    assert (
        rows_of(page.locator(".consistency table"))[0] == "Model repeat low-resolution:3 paraphrase"
    )
    assert page.locator("[name=perturbation] option").count() == 5


def test_the_figures_are_the_runs_own_scores(fragile):
    for result in evaluate(fragile.data, *FLAGS).json["runs"]:
        assert len(result["consistency"]) == 4
        for one in result["consistency"]:
            start, scores = f"perturb/{one['perturbation']}", result["metrics"]
            assert one["score"] == scores[f"{start}/known/species/f1"]
            assert one["flip_rate"] == scores[f"{start}/species/flip_rate"]
            change = scores[f"{start}/change/known/species/f1"]
            assert [one["change"][k] for k in ("value", "low")] == [change["value"], change["low"]]


def test_flips_that_a_plain_repeat_has_too_are_not_starred(fragile, provider):
    replies = (
        f"Order: Diptera\nFamily: Muscidae\nGenus: Musca\nSpecies: {'a' * n}ba"
        for n in range(1, 999)
    )
    provider.script = lambda asked: next(replies)
    _, paraphrase = evaluate(fragile.data, "--perturb", "paraphrase").json["consistency"]
    assert paraphrase["flip_rate"]["value"] == 1
    assert paraphrase["beyond_repeat"]["value"] == 0
    [flips] = [line for line in table().splitlines() if "| flip rate |" in line]
    assert figures_in(flips) == ["1.000", "1.000"]


def test_p_is_corrected_for_the_number_of_perturbations(fragile):
    def p_of(*flags):
        found = evaluate(fragile.data, "--perturb=low-resolution:2", *flags).json["consistency"]
        return next(one["change"]["p"] for one in found if one["perturbation"].startswith("low"))

    assert p_of("--perturb=paraphrase", "--perturb=flip") == pytest.approx(p_of() * 4 / 2)


def test_a_perturbations_scores_outlast_a_plain_run(fragile):
    evaluate(fragile.data, "--perturb", "low-resolution:2")
    evaluate(fragile.data)
    metric = "perturb/low-resolution:2/known/species/f1"
    assert "| gpt-4o | 16 | 0.500 " in table("t.md", "--metric", metric)
    run("report", "--out", "r.csv")
    assert list(pandas.read_csv("r.csv").query("metric == @metric")["value"]) == [0.5]


def test_the_cost_beside_a_score_is_that_of_its_own_replies(fragile, opened):
    plain = evaluate(fragile.data, "--results", "elsewhere").json["cost_usd"]
    evaluate(fragile.data, *FLAGS[2:])
    page = opened()
    for within in (".board > .save", "figure[data-title='Score and cost']"):
        assert saved_csv(page, page.locator(within))["cost_usd"][0] == pytest.approx(plain)


def test_a_perturbed_runs_caveats_are_kept_beside_a_plain_run(fragile, provider, opened):
    answer = provider.script
    provider.script = lambda asked: Says(answer(asked), model="gpt-4o-2024-05-13")
    evaluate(fragile.data)
    provider.script = lambda asked: Says("What a day!", model="gpt-4o-2024-08-06")
    evaluate(fragile.data, "--perturb", "paraphrase")
    written = table()
    assert "| gpt-4o (mixed snapshots) | change | -1.000\\*†" in written
    assert "16 of 16 replies without an answer under paraphrase" in written
    page = opened()
    assert "changes even in a plain repeat (-1.000)" in page.inner_text(".consistency .verdict")
    assert "mixed snapshots" in page.locator(".consistency figure").first.text_content()


def test_missing_replies_are_said_and_do_not_move_the_charts_baseline(fragile, provider, opened):
    answer = provider.script

    def script(asked):
        is_tiny = Image.open(io.BytesIO(asked.photos[0])).width == 64
        is_lost = "Which organism" not in asked.text or (is_tiny and photo_number(asked) < 8)
        return Http(400) if is_lost else answer(asked)

    evaluate(fragile.data, backend="gpt-4.1")
    provider.script = script
    evaluate(fragile.data, *FLAGS[2:], backend="gpt-4.1")
    written = table()
    assert "| gpt-4.1 (incomplete) | change |" in written
    assert "16 of 16 replies missing under paraphrase" in written
    page = opened()
    assert "to test Species F1 under paraphrase" in page.inner_text(".consistency .verdict")
    points = saved_csv(page, page.locator("figure[data-title^='Score against']"))
    assert list(zip(points["score"], points["n"], strict=True)) == [(0.5, 16), (0.5, 16), (0, 8)]


def test_too_few_samples_are_not_called_no_change(fragile):
    printed = run(*eval_arguments(fragile.data, "--perturb=low-resolution:3", "--limit", 4)).out
    assert "gpt-4o: too few samples were scored to test Species F1" in " ".join(printed.split())


def test_two_perturbations_of_one_name_are_never_merged(fragile):
    Path("mine.py").write_text("def blur(image, rng):\n    return image.resize((64, 48))\n")
    both = eval_arguments(fragile.data, "--perturb=mine.py:blur", "--perturb=blur")
    run(*both).assert_refused("named blur", "Rename")
    for name in ("mine.py:blur", "blur"):
        evaluate(fragile.data, "--perturb", name)
    [changes] = [line for line in table().splitlines() if "| change |" in line]
    assert sorted(figures_in(changes)) == ["+0.000", "+0.000", "-1.000*"]


def test_all_metrics_of_several_models_end_with_one_table(fragile):
    printed = run(*eval_arguments(fragile.data, *FLAGS, "--all-metrics", "--limit", 2)).out
    assert printed.count("Consistency under") == 1


@pytest.mark.slow
def test_the_table_fits_an_article(fragile, provider):
    provider.script = lambda asked: lines(KNOWN[0])
    more = [f"--perturb={name}" for name in ("blur", "jpeg", "greyscale", "no-image", "rotation")]
    evaluate(fragile.data, *FLAGS, *more, "--limit", 4)
    latex = table("t.tex")
    assert "Consistency under perturbation" in latex
    assert_fits_an_article(latex)


def test_a_study_ends_with_the_table(fragile):
    Path("study.toml").write_text(
        'backends = ["gpt-4o"]\n'
        'tasks = [{ name = "terraincognita", data = "insects", perturb = ["low-resolution:3"] }]'
    )
    assert "clearly changes under low-resolution:3 (-1.000)" in run("study", "study.toml").out


@pytest.mark.parametrize("command", ["table --out t.md", "report --out r.html", "errors gpt-4o"])
def test_a_mistyped_metric_gets_the_nearest_few_names(fragile, command):
    evaluate(fragile.data, *FLAGS[2:], "--limit", 2)
    done = run(*command.split(), "--metric", "known/specie/f1")
    done.assert_refused("Did you mean 'known/species/f1'")
    assert len(done.err) < 500
