"""Which runs are ranked against which, and the tables that say so."""

import csv
import shutil
from pathlib import Path

import pandas
import pytest

from tests.support.command import eval_arguments, evaluate, run
from tests.support.field import FOX, RANKS, answer, labelled
from tests.support.layouts import write_photo
from tests.support.papers import assert_fits_an_article, table
from tests.support.prepared import preparing
from tests.support.provider_replies import Http
from tests.support.published import BioInteract
from tests.support.rivals import one_of_each, wrong_on
from tests.support.specimens import Specimens, photo_number

HOSTILE = r"=1+1 \input{x}&_%|"


def standings():
    """By board, and then by model."""
    table("t.csv")
    rows = pandas.read_csv("t.csv", keep_default_na=False)
    return {
        board: dict(zip(own["model"], own["standing"], strict=True))
        for board, own in rows.groupby("board")
    }


def test_a_limited_or_incomplete_run_is_set_apart_with_its_n(crowd, provider):
    data = crowd(80)
    evaluate(data, "--limit", 5, backend="gpt-4o-mini")
    provider.script = data.perfect_but({0: Http(400)})
    evaluate(data, backend="claude-sonnet-4-6")
    provider.script = wrong_on(data, {"gpt-4o": range(60), "gpt-4.1": range(80)})
    evaluate(data, "--backend", "gpt-4.1")
    assert standings() == {
        "terraincognita on crowd, n = 80": {
            "gpt-4o": "best",
            "gpt-4.1": "not distinguishable",
            "claude-sonnet-4-6": "partial",
            "gpt-4o-mini limit=5": "partial",
        }
    }
    run("report", "--out", "r.md")
    for text in (table(), Path("r.md").read_text()):
        [limited] = [line for line in text.splitlines() if "limit=5" in line]
        assert "partial" in limited
        assert "| 20 |" in limited
        assert "**" not in limited


def test_a_photo_that_fails_for_all_does_not_make_all_partial(data, provider):
    (data.root / data.names[0]).write_bytes(b"damaged")
    found = evaluate(data, "--backend", "gpt-4.1").json["comparison"]
    assert [(row["standing"], row["answered"]) for row in found[0]["runs"]] == [
        ("best", 11),
        ("tied", 11),
    ]


def test_a_few_failures_leave_a_run_ranked_and_many_do_not(crowd, provider):
    data = crowd(120)
    lost = {"gpt-4o": [0], "gpt-4.1": [5], "gpt-4o-mini": range(100)}
    provider.script = lambda a: Http(400) if photo_number(a) in lost[a.model] else data.perfect(a)
    evaluate(data, backend="gpt-4o-mini")
    assert [*standings().values()] == [{"gpt-4o-mini": "partial"}]
    evaluate(data, "--backend", "gpt-4.1")
    [board] = standings().values()
    assert list(board.values()) == ["best", "not distinguishable", "partial"]


def test_each_test_set_has_a_board_of_its_own(crowd):
    data = crowd(40)
    for flags in ([], ["--set", "persona=none"], ["--set", "examples=2"], ["--views", 2]):
        evaluate(data, *flags, "--period", "Q1")
    shutil.rmtree(data.root / "Known/1")
    evaluate(data, "--period", "Q2")
    assert {board.partition(", ")[2]: len(runs) for board, runs in standings().items()} == {
        "period=Q1, n = 40": 2,
        "period=Q1, examples=2, n = 32": 1,
        "period=Q1, views=2, n = 10": 1,
        "period=Q2, n = 36": 1,
    }


def test_another_list_of_classes_is_another_board(provider):
    provider.script = lambda asked: "bee"
    for number, name in enumerate(["test/bee", "test/wasp", "train/bee"]):
        write_photo(Path("mine", name, f"{number}.jpg"), number)
    run("eval", "--backend", "gpt-4o", "--data", "mine")
    write_photo(Path("mine/train/ant/3.jpg"), 3)
    run("eval", "--backend", "gpt-4o", "--data", "mine")
    assert list(standings()) == [f"own-classes on mine, {n} classes, n = 2" for n in (2, 3)]


def test_an_ablations_cells_do_not_change_the_board(provider):
    data = one_of_each(10)
    provider.script = wrong_on(data, {"gpt-4.1": range(7)})
    evaluate(data, "--backend", "gpt-4.1")
    before = table("t.md", "--show", "comparison")
    assert "behind" in before
    run(
        "ablate",
        *eval_arguments(data, "--vary", "persona=none,entomologist", "--vary", "format")[1:],
    )
    assert table("t.md", "--show", "comparison") == before
    evaluate(data, "--set", "persona=none")
    assert "persona=none" in table()


def test_a_table_has_n_the_best_in_bold_and_its_method(crowd, provider):
    data = crowd(40)
    provider.script = wrong_on(data, {"gpt-4.1": range(8)})
    evaluate(data, "--backend", "gpt-4.1")
    chosen = ["--metric", "known/species/accuracy", "--metric", "first_error/known/order"]
    header, _, best, other, _, caption = table("t.md", *chosen).splitlines()
    assert header == "| Model | n | Species accuracy | First wrong at order (known) |"
    assert best.startswith("| gpt-4o | 40 | **1.000** ")
    assert "**0.000**" in best
    assert "**" not in other
    assert all(words in caption for words in ("crowd, n = 40", "95%", "jackknife", "Bold"))
    table("t.csv", "--show", "comparison", *chosen[:2])
    [_, gap] = pandas.read_csv("t.csv").to_dict("records")
    paired = run("compare", "gpt-4o", "gpt-4.1", "--json").json["differences"][chosen[1]]
    assert [gap["difference"], gap["difference_low"], gap["p"]] == pytest.approx(
        [paired["value"], paired["low"], paired["p"]]
    )
    run("table", "--out", "t.md", "--metric", "f2").assert_refused("--metric")
    run("table", "--out", "t.docx").assert_refused(".tex")
    run("table", "--out", "t.md", "--show", "effects").assert_refused("harness ablate")
    run("table", "--out", "t.md", "--preset", "biointeract").assert_refused("no run")


def test_effects_are_those_that_ablate_found(data, provider):
    provider.script = lambda asked: data.perfect(asked) if "entomolog" in asked.system else "?"
    flags = eval_arguments(data, "--vary", "persona=entomologist,none", "--json")[1:]
    effect = run("ablate", *flags).json["effects"]["persona=none"]["known/species/f1"]
    table("t.csv")
    [row] = pandas.read_csv("t.csv").to_dict("records")
    assert row["contrast"] == "persona=none"
    assert row["value"] == -1
    assert row["p"] == effect["p"]


def test_the_presets_follow_their_benchmarks(data, provider, tmp_path):
    provider.script = lambda asked: "Yes" if "Yes" in asked.text else data.perfect(asked)
    evaluate(data)
    evaluate(BioInteract(tmp_path / "b"))
    text = table("t.md", "--preset", "terraincognita")
    assert "| gpt-4o | 12 | 100.00 | 100.00 | 100.00 | 100.00 |" in text
    assert (
        "| GPT-4o † |  | 16.50 | 77.64 | 66.36 | 88.85 | 40.76 | 5.59 | 0.39 | 38.50 | 15.40 |"
        in text
    )
    assert text.count(" † |") == 12
    assert "† As published in" in text
    header, _, row, *_ = table("t.md", "--preset", "biointeract").splitlines()
    assert header.count("True statements") == 5
    assert row.endswith(" | 100.00" * 5 + " | 0.00" * 3 + " |")


@pytest.fixture(scope="module")
def hostile_runs(request):
    with preparing(request) as (folder, provider):
        data = Specimens(folder / "data")
        provider.script = lambda asked: data.perfect(asked) if "entomolog" in asked.system else "?"
        evaluate(data, "--name", HOSTILE)
        evaluate(data, "--name", "[Müller's] #2 ~^$", "--limit", 2, backend="gpt-4.1")
        evaluate(data, backend="gpt-4o-mini")
        run("ablate", *eval_arguments(data, "--vary", "persona", "--vary", "format")[1:])
    return folder / "results"


@pytest.fixture
def hostile(hostile_runs):
    shutil.copytree(hostile_runs, "results")


@pytest.mark.slow
def test_every_kind_of_latex_table_compiles_within_the_page(hostile):
    kinds = [[], ["--show", "comparison"], ["--show", "effects"], ["--preset", "terraincognita"]]
    body = "".join(table("t.tex", *flags) for flags in kinds)
    assert_fits_an_article(body)
    assert body.count(r"\toprule") == 4


def test_text_stays_text_in_the_tables(hostile):
    for command in ("table", "report"):
        for name in ("t.md", "t.tex", "t.csv"):
            assert run(command, "--out", name).code == 0
        latex = Path("t.tex").read_text().replace(r"\allowbreak{}", "")
        assert r"=1+1 \textbackslash{}input\{x\}\&\_\%\textbar{}" in latex
        assert r"\&\_%\|" in Path("t.md").read_text()
    table("t.csv")
    with Path("t.csv").open(newline="") as rows:
        assert f"'{HOSTILE}" in {row["model"] for row in csv.DictReader(rows)}
    run("report", "--out", "t.pdf").assert_refused("--out", ".html")
    run("report").assert_refused("--out", "--figures")


def test_the_reports_csv_keeps_its_columns(data):
    evaluate(data, "--backend", "gpt-4.1", "--period", "=1")
    run("report", "--out", "t.csv")
    rows = pandas.read_csv("t.csv")
    released = "task backend setup period run standing status metric value low high n clusters"
    assert list(rows)[:13] == released.split()
    assert set(rows["standing"]) == {"best", "tied"}
    assert set(rows["period"]) == {"'=1"}


def test_a_run_that_was_never_scored_is_scored_first(data):
    folder = Path(evaluate(data).json["run"])
    (folder / "metrics.json").unlink()
    assert run("report", folder, "--out", "t.md").code == 0
    assert "1.000" in Path("t.md").read_text()


def test_a_board_gives_the_n_of_the_score_that_it_ranks_by(provider):
    provider.script = lambda asked: answer(FOX)
    labelled(" ".join(RANKS), [FOX] * 2 + [(*FOX[:2], "", "")] * 3)
    done = run("eval", "--data", "mine", "--backend", "gpt-4o", "--backend", "gpt-4.1")
    assert "n = 5 (2 for Species F1)" in done.out


def test_the_n_of_an_effect_is_of_the_samples_that_all_cells_answered(data, provider):
    def script(asked):
        is_rejected = photo_number(asked) == (1 if asked.system else 2)
        return Http(400, "Invalid image") if is_rejected else data.perfect(asked)

    provider.script = script
    flags = eval_arguments(data, "--vary", "persona=entomologist,none", "--json")[1:]
    found = run("ablate", *flags).json
    table("t.csv", "--show", "effects", "--metric", "known/order/accuracy")
    [row] = pandas.read_csv("t.csv").to_dict("records")
    assert row["n"] == found["cells"][0]["score"]["n"]


@pytest.mark.parametrize("command", ["table", "report"])
def test_characters_that_pdflatex_cannot_set_are_warned_of(data, command):
    evaluate(data, "--name", "模型")
    assert "pdfLaTeX may not set" in run(command, "--out", "t.tex").err
    assert "pdfLaTeX" not in run(command, "--out", "t.md").err
