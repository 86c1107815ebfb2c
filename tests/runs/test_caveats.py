"""A run says what it could not read, and when its scores would mislead."""

import json
import shutil
from pathlib import Path

import pytest

import harness
from harness.core import INVALID, Answer
from harness.strategies import rank_by_rank
from tests.support.command import eval_arguments, evaluate, run
from tests.support.layouts import write_photo, write_table
from tests.support.provider_replies import Says
from tests.support.specimens import KNOWN, Specimens, lines, photo_number


def test_unreadable_replies_are_shown_with_their_commonest_shape(data, provider):
    odd = {
        0: "A lovely moth!",
        1: "A beetle, \x1b[31mI think.",
        2: "<think>Hmm",
        3: "Order: Diptera",
    }
    provider.script = data.perfect_but(odd)
    done = evaluate(data)
    assert "The commonest shape is a few words with no answer (2 replies)" in done.err
    assert f"{data.names[0]}: 'A lovely moth!'" in done.err
    assert f"{data.names[2]}: '<think>Hmm'" in done.err
    assert "a few words with no family or genus or species (1 reply)" in done.err
    assert "\x1b" not in done.err


def test_records_say_by_which_rule_each_reply_was_read(data, provider):
    first, second = lines(KNOWN[0]), lines(KNOWN[1])
    replies = {
        f"{second}\nFinal answer:\n{first}": "final",
        f"{second}\nOn reflection:\n{first}": "correction",
        "Order: Diptera\nOrder: Odonata": "tie",
        "The moth is Manduca sexta.": "asserted",
        "It is too blurry to tell.": "cannot tell",
        "I can't help with that.": "declined",
        "Lovely!": "nothing found",
        first: "labelled",
    }
    provider.script = data.perfect_but(dict(enumerate(replies)))
    records = harness.evaluate("gpt-4o", data.task, data=data.root).records()
    assert list(records["read_by"][: len(replies)]) == list(replies.values())


def test_interim_names_are_not_one_species(tmp_path, provider):
    moth = ("Lepidoptera", "Depressariidae", "Stenoma")
    data = Specimens(tmp_path / "d", [(*moth, "Stenoma Janzen364")], [], 1)
    provider.script = lambda asked: lines((*moth, "Stenoma Janzen01"))
    done = evaluate(data)
    assert done.value("known/genus/f1") == 1
    assert done.value("known/species/f1") is None


@pytest.mark.parametrize("template", ["**{}:** {}", '"{}": "{}",'])
def test_replies_that_the_papers_parser_cannot_read_are_not_plotted(data, provider, template):
    def in_template(asked):
        pairs = (line.split(": ") for line in data.perfect(asked).splitlines())
        return "\n".join(template.format(*pair) for pair in pairs)

    provider.script = in_template
    done = evaluate(data)
    assert done.value("known/order/f1") == 1
    assert "The paper's parser read 0 of 12 replies" in done.err
    run("report", "--out", "report.html")
    assert "(published)" not in Path("report.html").read_text()
    provider.script = data.perfect
    assert "paper's parser" not in evaluate(data, backend="gpt-4.1").err
    run("report", "--out", "report.html")
    assert "(published)" in Path("report.html").read_text()


@pytest.mark.parametrize(("task", "column"), [("own-taxa", "species"), ("own-classes", "label")])
def test_photos_without_a_usable_label_are_counted_aloud(provider, task, column):
    labels = ["Apis mellifera", "Apis mellifera", "", "NA", ""]
    for number in range(5):
        write_photo(Path(f"mine/{number}.jpg"), number)
    rows = [(f"{number}.jpg", label, "x") for number, label in enumerate(labels)]
    write_table(Path("mine/labels.csv"), ["file", column, "note"], rows)
    provider.script = lambda asked: "Apis mellifera"
    done = run("eval", "--backend", "gpt-4o", "--task", task, "--data", "mine")
    assert "3 of 5 samples had no usable label, and so were paid for and not scored" in done.err
    assert (
        task == "own-classes"
        or "3 photos with no usable label" in run("check", "--data", "mine").err
    )
    assert "only in part" not in done.err
    assert ", from 2 of 5 samples" in done.out.splitlines()[0]


def own_split(metrics):
    write_photo(Path("mine/a.jpg"), 0)
    entry = {"photo": "a.jpg", "labels": {"species": "Apis mellifera"}, "split": "small"}
    Path("mine.py").write_text(f"def load(path):\n    return [{entry}]\n")
    Path("mine.toml").write_text(
        f'description = "Mine"\nprompt = "taxonomy"\nanswer = "lineage"\nmetrics = {metrics}\n'
        'headline = ["known/species/f1"]\n[data]\nloader = "mine.py:load"\n'
    )
    return run("eval", "--backend", "gpt-4o", "--task", "mine.toml", "--data", "mine", "--json")


def test_a_split_of_another_name_is_scored(provider):
    provider.script = lambda asked: lines(KNOWN[3])
    done = own_split(["ranks", "abstention"])
    assert done.json["headline"] == ["small/species/f1"]
    assert done.value("small/species/f1") == 1


def test_a_split_that_no_metric_scores_is_refused_before_asking(provider):
    own_split(["abstention"]).assert_refused("split small", "known or novel")
    assert not provider.asked


def test_the_headline_says_when_nothing_was_read(data, provider):
    provider.script = lambda asked: Says("Order: Lepi", "length")
    out = run(*eval_arguments(data)).out
    assert out.startswith("Nothing was read (12 truncated)")
    assert "Nothing was read" in " ".join(evaluate(data).json["warnings"])


def test_a_run_whose_reader_stopped_sooner_stays_readable(data, provider, monkeypatch):
    def stops_at_family(question, reply, rank, genus, read=rank_by_rank._read):
        return Answer({rank: INVALID}) if rank == "family" else read(question, reply, rank, genus)

    provider.script = lambda a: lines(data.lineages[photo_number(a)]).split("\n")[len(a.texts) // 2]
    with monkeypatch.context() as older:
        older.setattr(rank_by_rank, "_read", stops_at_family)
        folder = Path(evaluate(data, "--strategy", "rank-by-rank").json["run"])
    scores = json.loads((folder / "metrics.json").read_text())
    (folder / "metrics.json").write_text(json.dumps(scores | {"scorer": 2}))
    shutil.copytree(folder, "old")

    done = run("score", folder, "--json")
    assert done.code == 0
    assert done.counts["answered"] == 12
    assert len(provider.asked) == 24
    assert done.value("known/family/f1") == 1
    assert done.value("known/genus/f1") == 0
    assert "For 12 samples, this version would ask a further turn" in done.err
    assert set(harness.load_runs([folder])["read_by"]) == {"labelled, never asked"}
    change = harness.drift("old", folder)["changes"]["known/family/f1"]
    assert change["labels"]["value"] == 1
    assert change["model"]["value"] == 0

    assert evaluate(data, "--strategy", "rank-by-rank").value("known/species/f1") == 1
    assert len(provider.asked) == 24 + 12 + 10


def test_a_run_says_when_its_reader_now_stops_sooner(data, provider, monkeypatch):
    provider.script = lambda a: lines(data.lineages[photo_number(a)]).split("\n")[len(a.texts) // 2]
    done = evaluate(data, "--strategy", "rank-by-rank")
    assert "Not scored" not in done.err
    monkeypatch.setattr(
        rank_by_rank, "_read", lambda question, reply, rank, _: Answer({rank: INVALID})
    )
    assert "Not scored: 34 replies to later turns" in run("score", done.json["run"]).err
