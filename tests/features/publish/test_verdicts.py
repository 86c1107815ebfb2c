"""A report's headline and leaderboards mean what a reader takes them to mean."""

import json
from pathlib import Path

import pandas
import pytest

from tests.support.command import eval_arguments, evaluate, run
from tests.support.pages import rows_of, titles
from tests.support.papers import table
from tests.support.provider_replies import Http, Says
from tests.support.rivals import one_of_each, wrong_on
from tests.support.specimens import KNOWN, Specimens, lines, made_up_lineages, photo_number


@pytest.mark.parametrize("periods", [("Q4-2026", "Q1-2027"), ("winter", "spring")], ids="-".join)
def test_the_latest_period_leads_and_a_gain_is_called_a_gain(provider, opened, periods):
    data = one_of_each(12)
    for period, worse in zip(periods, ["gpt-4.1", "gpt-4o"], strict=True):
        provider.script = wrong_on(data, {worse: range(10)})
        evaluate(data, "--backend", "gpt-4.1", "--period", period)
    earlier, later = (
        row["period"]
        for row in run("history", "--json").json["history"]
        if row["metric"] == "known/species/f1" and "4.1" in row["backend"]
    )
    assert (earlier, later) in (("2026-Q4", "2027-Q1"), ("winter", "spring"))
    page = opened()
    headline = page.inner_text("h1")
    assert headline.startswith("gpt-4.1 has the best Species F1, 1.000, clearly ahead of gpt-4o.")
    assert f"{later}: " in headline
    [gain] = page.locator(".findings li", has_text="gpt-4.1").all_inner_texts()
    assert f"{earlier} to {later}" in gain
    assert "improved" in gain
    first, second = page.locator(".board h2").all_inner_texts()
    assert later in first
    assert second.startswith("Earlier: ")
    assert rows_of(page.locator(".periods table"))[0] == f"Model n {earlier} {later}"


def test_a_period_in_which_some_photos_failed_is_shown_and_marked(crowd, provider, opened):
    data = crowd(24)
    for period, failing in (("2026-Q1", 0), ("2026-Q2", 4), ("2026-Q3", 0)):
        provider.script = data.perfect_but(dict.fromkeys(range(3, 24, 5)[:failing], Http(400)))
        evaluate(data, "--period", period)
    page = opened()
    header, row = rows_of(page.locator(".periods table"))
    assert header == "Model n 2026-Q1 2026-Q2 2026-Q3"
    assert row.count("1.000") == 3
    assert "1.000 I" in row
    assert page.locator(".events li").all_inner_texts() == [
        "2026-Q2: incomplete, with 20 of 24 replies for gpt-4o."
    ]


def test_a_trial_on_the_sample_does_not_give_the_headline(crowd, provider, opened):
    evaluate(crowd(8))
    provider.script = lambda asked: lines(KNOWN[0])
    run("eval", "--task", "sample", "--backend", "gpt-4o", "--backend", "gpt-4.1")
    page = opened("--no-thumbnails")
    assert page.inner_text("h1").startswith("gpt-4o scores 1.000")
    assert page.locator(".board h2").first.inner_text() == "terraincognita on crowd, n = 8"
    assert page.locator(".board h2").last.inner_text().startswith("sample")


@pytest.mark.parametrize("flags", [("--limit", 2), ("--max-cost", 0.01)], ids=["trial", "cut"])
def test_a_small_later_run_does_not_replace_the_board(crowd, provider, opened, flags):
    data = crowd(40)
    provider.script = wrong_on(data, {"gpt-4.1": range(30)})
    evaluate(data, "--backend", "gpt-4.1", "--period", "2026-Q1")
    replies = (json.dumps({"image": name, "reply": "Order: Diptera"}) for name in data.names)
    Path("r.jsonl").write_text("\n".join(replies))
    run("score", "--task", data.task, "--data", data.root, "--replies", "r.jsonl")
    evaluate(data, "--period", "2026-Q2", *flags)
    page = opened()
    assert page.inner_text("h1").startswith("gpt-4o has the best Species F1, 1.000")
    assert page.locator(".board").first.locator(".leaderboard tbody tr").count() == 3
    assert page.locator(".earlier").count() == 0


@pytest.mark.parametrize(("size", "is_same_data"), [((32, 24), True), ((40, 30), False)])
def test_the_later_quarter_leads_from_a_folder_of_its_own(provider, opened, size, is_same_data):
    first = Specimens(Path("q1/photos"), made_up_lineages(14), [], 1, size=(32, 24))
    second = Specimens(Path("q2/photos"), made_up_lineages(12), [], 1, size=size)
    for data, period, worse in ((first, "2026-Q1", "gpt-4.1"), (second, "2026-Q2", "gpt-4o")):
        provider.script = wrong_on(data, {worse: range(10)})
        evaluate(data, "--backend", "gpt-4.1", "--period", period)
    page = opened()
    assert page.inner_text("h1").startswith("gpt-4.1 has the best")
    assert page.locator(".earlier").count() == is_same_data


def test_each_ablation_names_its_model_and_neither_is_the_conclusion(provider, opened):
    data = one_of_each(10)
    provider.script = lambda a: data.perfect(a) if a.system or a.model == "gpt-4o" else "Unknown"
    for backend in ("gpt-4o", "gpt-4.1"):
        flags = eval_arguments(data, "--vary", "persona=entomologist,none", backend=backend)
        run("ablate", *flags[1:])
    page = opened()
    names = [f"Ablation of persona for {model}" for model in ("gpt-4.1", "gpt-4o")]
    assert sorted(page.locator(".ablation h2").all_inner_texts()) == names
    assert f"{names[0]}: Species F1 is clearly changed" in page.inner_text("h1")
    assert f"{names[1]}: No " in page.inner_text("h1")
    captions = table("t.md")
    for model in ("gpt-4o", "gpt-4.1"):
        assert page.locator(".ablation figure", has_text=model).count() == 1
        assert model in captions


def test_the_true_reason_is_given_for_a_small_n(data, opened):
    reason = "Only known species count in Order F1, Family F1, Genus F1 and Species F1 (n = 8)."
    done = run(*eval_arguments(data, "--backend", "gpt-4.1"))
    page = opened()
    for text in (done.out, page.inner_text(".board .notes"), table()):
        assert reason in " ".join(text.split())
    assert page.locator(".leaderboard thead th").nth(1).inner_text().endswith("n = 8")


def test_unreadable_replies_are_not_called_answered(data, provider, opened):
    provider.script = lambda asked: (
        "What a day!" if asked.model == "gpt-4.1" else data.perfect(asked)
    )
    done = run(*eval_arguments(data, "--backend", "gpt-4.1"))
    assert "0 read, 12 unreadable" in " ".join(done.out.split())
    assert "| gpt-4.1 (many unread) | 0 read 12 unreadable |" in table()
    page = opened()
    cells = page.locator(".leaderboard .answered").all_inner_texts()
    assert [" ".join(cell.split()) for cell in cells] == ["12", "0 read 12 unreadable"]


@pytest.mark.parametrize("out", ["r.html", "r.md"])
def test_a_metric_that_no_run_has_is_refused(data, out):
    evaluate(data)
    done = run("report", "--out", out, "--metric", "known/specie/f1")
    done.assert_refused("--metric", "known/species/f1", "known/genus/f1")
    assert not Path(out).exists()


def test_a_board_that_lacks_the_metric_says_what_ranks_it(data, crowd):
    evaluate(data)
    evaluate(crowd(8))
    run("report", "--out", "r.md", "--metric", "novel/order/f1")
    said = "No run here has novel/order/f1, so they are ranked by Species F1."
    assert Path("r.md").read_text().count(said) == 1


def test_a_runs_marks_travel_into_every_table_and_figure(crowd, provider, opened):
    data = crowd(24)
    evaluate(data, "--limit", 2, backend="gpt-4.1")
    provider.script = lambda a: Says(
        data.perfect(a), model=f"gpt-4o-2024-0{photo_number(a) % 2 + 5}-13"
    )
    evaluate(data)
    page = opened("--figures", "figures")
    assert len(titles(page)) > 2
    run("report", "--out", "r.tex")
    texts = [table("t.md"), table("t.tex"), table("t.md", "--show", "comparison")]
    texts += [table("t.md", "--preset", "terraincognita"), Path("r.tex").read_text()]
    texts += [
        " ".join(f.locator("tspan, text:not(:has(tspan))").all_text_contents())
        for f in page.locator("figure").all()
    ]
    for text in (" ".join(text.split()) for text in texts):
        assert "limit=2 (partial)" in text
        assert "(mixed snapshots)" in text
        assert "A partial run answered only a part of the test set" in text
        assert "several versions of the model answered" in text
    for points in Path("figures").glob("*.csv"):
        assert "(partial)" in points.read_text()
    table("t.csv")
    rows = pandas.read_csv("t.csv").drop_duplicates("model")
    assert list(rows["caveats"]) == ["mixed snapshots", "partial"]
