"""harness errors, and the columns of the records."""

import csv
import random
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.metrics import precision_recall_fscore_support

import harness
from harness.core import Inputs, Reply, Sample, Scored
from harness.features.compare.slices import find_slices, levels_of
from harness.parsing.lineage_format import LINEAGE
from harness.scoring import abstention, confidence, hierarchy, ranks
from harness.scoring.perturbations import all_scores, is_additive
from harness.scoring.scored_samples import ScoredSamples
from harness.stats.statistics import MacroF1
from harness.taxa.ranks import RANKS
from tests.support.clustered import simulate
from tests.support.command import evaluate, run
from tests.support.layouts import write_photo
from tests.support.provider_replies import Http
from tests.support.rivals import Survey, wrong_on
from tests.support.specimens import KNOWN, NOVEL, lines, made_up_lineages, photo_number

ACCURACY = "known/species/accuracy"


@pytest.fixture
def survey(provider):
    """The model misses most photos of the marsh, and a few anywhere. The camera means nothing."""
    survey = Survey(
        60,
        Site=lambda n: ("marsh", "wood", "heath")[n // 2 % 3],
        camera=lambda n: "AB"[n // 6 % 2],
        altitude=lambda n: 10 * n,
    )
    missed = {n for n in range(120) if (n // 2 % 3 == 0 and n % 10) or n % 17 == 0}
    provider.script = wrong_on(survey, {"gpt-4o": missed, "gpt-4.1": range(0, 120, 6)})
    return survey


def test_a_planted_weak_slice_is_found_and_a_null_one_is_not(survey):
    evaluate(survey)
    slices = run("errors", "gpt-4o", "--by", "site", "--by", "camera", "--json").json["slices"]
    assert [score["weak"] for score in slices["site"].values()] == [True, False, False]
    assert next(iter(slices["site"])) == "marsh"
    assert not any(score["weak"] for score in slices["camera"].values())
    first = run("errors", "gpt-4o").out.splitlines()[0]
    assert first.startswith("gpt-4o is clearly worse on Species F1 where Site is marsh (")


def test_a_slice_scores_as_its_photos_alone_would(survey):
    result = harness.evaluate("gpt-4o", data=survey.root)
    records = result.records()
    marsh = records[records["Site"] == "marsh"]
    labels = pandas.read_csv(survey.root / "labels.csv").iloc[marsh.index]
    alone = harness.evaluate("gpt-4o", data=labels.assign(file=marsh["photo_path"]))
    for metric in (ACCURACY, "known/family/f1"):
        found = harness.errors(result, by="Site", metric=metric)["slices"]["Site"]["marsh"]
        wanted = alone.metrics[metric]
        assert [found[key] for key in ("value", "low", "high", "n")] == pytest.approx(
            [wanted.value, wanted.low, wanted.high, wanted.n]
        )


def test_numbers_are_binned_and_other_columns_are_built_in(survey):
    evaluate(survey)
    found = harness.errors("gpt-4o", by=["altitude", "order", "rarity", "Photo size"])["slices"]
    assert set(found["altitude"]) == {"0 to 290", "300 to 590", "600 to 890", "900 to 1190"}
    assert len(found["order"]) == 3
    assert list(found["rarity"]) == ["2"]
    assert list(found["Photo size"]) == ["32"]
    run("errors", "gpt-4o", "--by", "cite").assert_refused("Did you mean 'Site'", "repeat")
    run("errors", "gpt-4o", "--metric", "f2").assert_refused("--metric")
    run("errors", "gpt-4o", "--out", "e.pdf").assert_refused(".xlsx")


@given(st.lists(st.none() | st.integers(-20, 20), max_size=60))
def test_bins_keep_their_order_and_never_part_equal_values(cells):
    levels = levels_of(cells)
    level_of = dict(zip(cells, levels, strict=True))
    assert [level_of[cell] for cell in cells] == levels
    assert level_of.pop(None, "(blank)") == "(blank)"
    for cell, level in level_of.items():
        ends = level.split(" to ")
        assert int(ends[0]) <= cell <= int(ends[-1])
    assert len(set(level_of.values())) <= (4 if len(level_of) > 8 else 8)


def flagged(rng, skill, by_species, handicap=0):
    """Which of twelve slices, of unequal sizes, are found weak on macro F1."""
    right, truth = simulate(rng, skill)
    draws = [
        rng.choice(4, 100 if by_species else len(truth), p=[0.6, 0.25, 0.1, 0.05]) for _ in "abc"
    ]
    columns = {str(at): drawn[truth] if by_species else drawn for at, drawn in enumerate(draws)}
    right &= (columns["0"] != 1) | (rng.random(len(truth)) >= handicap)
    said = np.where(right, truth, rng.integers(0, 100, len(truth)))
    sheet = ScoredSamples([Scored(at, None, "") for at in range(len(truth))], truth)

    def score(part):
        rows = np.array([row.sample for row in part.rows])
        return MacroF1(truth[rows], said[rows], part.clusters)

    levels = {name: list(map(str, numbers.tolist())) for name, numbers in columns.items()}
    slices = find_slices(sheet, levels, score, float, is_additive=True)
    return {(s.column, s.level) for s in slices if (s.p or 1) < 0.05}


@pytest.mark.slow
@pytest.mark.parametrize("by_species", [True, False])
def test_null_slices_are_rarely_flagged_and_planted_ones_are_found(by_species):
    rng = np.random.default_rng(0)
    for skill in (-3, 0, 3):
        assert np.mean([bool(flagged(rng, skill, by_species)) for _ in range(100)]) <= 0.05
    assert np.mean([("0", "1") in flagged(rng, 1.5, by_species, 0.6) for _ in range(50)]) >= 0.9


def random_lineages(rng, count):
    """Answers to known and novel samples, in clusters of several sizes. Some are not labelled."""
    lineages, rows = made_up_lineages(8), []
    for number in range(count):
        true, other = rng.choices(lineages, k=2)
        said = [rng.choice([a, a, b, ""]) for a, b in zip(true, other, strict=True)]
        target = dict(zip(RANKS, true[: rng.choice([2, 4, 4])], strict=False))
        split, cluster = rng.choice(["known", "known", "novel"]), str(rng.randrange(count // 2))
        sample = Sample(
            id=str(number), inputs=Inputs(()), target=target, split=split, cluster=cluster
        )
        rows.append(Scored(sample, LINEAGE.read(Reply(lines(said))), ""))
    return ScoredSamples(rows)


@pytest.mark.parametrize("count", [8, 60])
def test_subtracting_a_slice_matches_scoring_the_rest_afresh(count):
    rng, metrics = random.Random(count), [*ranks.PARTS, *abstention.PARTS, *hierarchy.PARTS]
    samples = random_lineages(rng, count)
    columns = {
        "across clusters": [rng.choice("aaabc") for _ in samples],
        "by cluster": [str(cluster % 3) for cluster in samples.clusters],
        "one level": ["a"] * count,
    }
    scores = {}

    def score(name, part):
        if (ids := tuple(row.sample.id for row in part)) not in scores:
            scores[ids] = all_scores([metric.score for metric in metrics], part)
        return scores[ids][name]

    def p_values(name, **options):
        slices = find_slices(samples, columns, partial(score, name), float, **options)
        return [one.p for one in slices]

    for name in all_scores([metric.score for metric in metrics], samples):
        assert is_additive(metrics, name)
        assert p_values(name, is_additive=True) == pytest.approx(p_values(name), abs=1e-12), name
    for name in ("empty/missed_rate", "threshold/j", f"perturb/flip/{ACCURACY}"):
        assert not is_additive([*metrics, *confidence.PARTS], name)


def test_each_taxon_scores_as_scikit_learn_says(survey):
    result = harness.evaluate("gpt-4o", data=survey.root)
    found, records = harness.errors(result), result.records()
    taxa = found["taxa"]["family"]
    wanted = precision_recall_fscore_support(
        records["family_label"], records["family_answer"], labels=list(taxa), zero_division=np.nan
    )
    for key, column in zip(("precision", "recall", "f1", "n"), wanted, strict=True):
        ours = np.array([scores[key] for scores in taxa.values()], float)
        assert ours == pytest.approx(column, nan_ok=True)
    scores = [one["f1"] for one in taxa.values()]
    assert scores == sorted(scores)
    assert np.mean(scores) == pytest.approx(result.metrics["known/family/f1"].value)
    assert (
        sum(pair["n"] for pair in found["confusions"]["family"]) == (~records["family_right"]).sum()
    )


def test_several_runs_disagree_and_agree_against_the_label(data, provider):
    provider.script = wrong_on(data, {"gpt-4o": [2, 4], "gpt-4.1": [4]})
    evaluate(data, "--backend", "gpt-4.1")
    found = run("errors", "gpt-4o", "gpt-4.1", "--json").json
    answers = {"gpt-4o": "Nymphalidae", "gpt-4.1": "Sphingidae"}
    assert found["disagreements"] == [
        {"sample": data.names[2], "rank": "family", "truth": "Sphingidae", "answers": answers}
    ]
    assert found["shared_mistakes"] == [
        {"sample": data.names[4], "rank": "order", "truth": "Coleoptera", "said": "Lepidoptera"}
    ]
    assert [len(one["confusions"]["family"]) for one in found["runs"]] == [2, 1]
    assert "The runs disagree on 1 of 12 samples" in run("errors", "gpt-4o", "gpt-4.1").out


def test_the_workbook_and_the_csv_files_hold_text_as_text(provider):
    survey = Survey(3, note=lambda n: "=1+1", link=lambda n: "http://127.0.0.1/x")
    provider.script = wrong_on(survey, {"gpt-4o": [0]})
    evaluate(survey, "--backend", "gpt-4.1")
    assert run("errors", "gpt-4o", "gpt-4.1", "--out", "e.xlsx").code == 0
    book = openpyxl.load_workbook("e.xlsx")
    assert book.sheetnames[:3] == ["photos", "taxa", "confusions"]
    cells = [cell for row in book["photos"].iter_rows() for cell in row]
    assert {cell.data_type for cell in cells if cell.value == "=1+1"} == {"s"}
    assert not any(cell.hyperlink for cell in cells)
    photos = pandas.read_excel("e.xlsx", engine="openpyxl")
    assert photos.groupby("run")["species_right"].sum().to_dict() == {"gpt-4o": 5, "gpt-4.1": 6}
    run("errors", "gpt-4o", "--out", "e.csv")
    with Path("e.csv").open(encoding="utf-8-sig", newline="") as table:
        assert next(csv.DictReader(table))["note"] == "'=1+1"
    assert pandas.read_csv("e-confusions.csv")["said"].tolist()[0] == "Lepidoptera"


def test_the_users_columns_change_no_name_and_no_key(provider):
    survey = Survey(2)
    provider.script = survey.perfect
    first = evaluate(survey).json["run"]
    cells = {"depth": lambda n: f"{n},5" if n else "NA", "code": lambda n: f"0{n}"}
    survey.write(";", model=lambda n: "Bushnell", Country=lambda n: "Peru", **cells)
    assert evaluate(survey).json["run"] == first
    assert len(provider.asked) == 4
    records = harness.load_runs()
    assert records["depth"].tolist()[1:] == [1.5, 2.5, 3.5]
    assert records.loc[1, ["code", "own_model", "model", "Country"]].tolist() == [
        *("01", "Bushnell", "gpt-4o", "Peru")
    ]


def test_records_say_what_is_right_and_keep_each_photos_size(data, provider):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.open(data.root / data.names[0]).save(data.root / data.names[0], exif=exif)
    invented, shy = lines((*NOVEL[0][:3], "nova")), lines((*KNOWN[1][:3], ""))
    provider.script = data.perfect_but(
        {1: Http(400), 2: shy, 4: lines(KNOWN[0]), 6: "?", 8: invented}
    )
    result = harness.evaluate("gpt-4o", data.task, data=data.root)
    data.root.rename("moved")
    records = result.records()
    assert records["outcome"].tolist()[:10] == [
        *("right", "failed", "left open", "right", "wrong"),
        *("right", "invalid", "right", "invented", "right"),
    ]
    assert records["species_right"].isna().tolist() == [n == 1 for n in range(12)]
    assert records["species_right"][:8].mean() == result.metrics[ACCURACY].value
    assert records.loc[0, ["photo_width", "photo_height"]].tolist() == [24, 32]
    assert records["photo_path"][3] == str(data.root / data.names[3])


def test_own_classes_have_their_confusions_by_name(provider):
    for number, name in enumerate(["bee (wild)", "bee (wild)", "wasp", "wasp"]):
        write_photo(Path("mine", name, f"{number}.jpg"), number)
    provider.script = lambda asked: ["bee (wild)", "wasp", "wasp", "hoverfly"][photo_number(asked)]
    result = harness.evaluate("gpt-4o", data="mine")
    assert result.records()["class_right"].tolist() == [True, False, True, False]
    assert harness.errors(result)["confusions"]["class"] == [
        {"truth": "bee (wild)", "said": "wasp", "n": 1},
        {"truth": "wasp", "said": "hoverfly (not in the list)", "n": 1},
    ]


def test_unknown_is_right_for_a_novel_specimen_even_with_a_species_label(provider):
    survey = Survey(2, split=lambda n: "novel")
    provider.script = lambda asked: lines((*survey.lineages[photo_number(asked)][:3], ""))
    result = harness.evaluate("gpt-4o", data=survey.root)
    assert set(result.records()["outcome"]) == {"right"}
    assert "No slice could be tested" in harness.errors(result)["verdict"]


def test_columns_as_people_type_them_are_sliced_as_clean_ones(provider):
    survey = Survey(
        20,
        site=lambda n: ("Bog", "Bog", "bog", "Fen")[n % 4],
        depth=lambda n: n or "n.d.",
        cover=lambda n: f"{n} %",
        day=lambda n: f"2026-{1 + n // 20:02}-{1 + n % 20:02}T10:00",
        collected=lambda n: f"{1 + n % 20}/{1 + n // 20}/2026",
    )
    provider.script = survey.perfect
    found = harness.errors(harness.evaluate("gpt-4o", data=survey.root), metric="family f1")
    assert found["metric"] == "known/family/f1"
    assert set(found["slices"]["site"]) == {"Bog", "Fen"}
    assert {"n.d.", "1 to 10"} < set(found["slices"]["depth"])
    assert "0 to 9" in found["slices"]["cover"]
    assert "2026-01-01 to 2026-01-10" in found["slices"]["day"]
    notes, unsliced = found["warnings"]
    assert "depth" in notes
    assert "n.d." in notes
    assert "levels: collected." in unsliced
    assert "too small to test" in harness.errors("gpt-4o", by="collected")["warnings"][0]
