"""The metrics, through `harness score`."""

import shutil
from pathlib import Path

import pytest

import harness
from tests.support.command import evaluate, run
from tests.support.replies_file import score_lines, score_texts
from tests.support.specimens import KNOWN, NOVEL, Specimens, lines, photo_bytes, vectors


@pytest.mark.parametrize("split", ["Known", "Novel"])
@pytest.mark.parametrize("case", vectors("terraincognita_f1"), ids=lambda case: case["name"])
def test_paper_metrics_match_the_authors_scorer(tmp_path, case, split):
    truth = [row[1:] for row in case["input"]["truth"]]
    data = Specimens(tmp_path / "d", *((truth, []) if split == "Known" else ([], truth)), 0)
    entries = []
    for number, response in enumerate(case["input"]["responses"]):
        name = f"{split}/{response['folder']}/{number}.jpg"
        (data.root / name).parent.mkdir(exist_ok=True)
        (data.root / name).write_bytes(photo_bytes(0))
        entries.append({"image_path": name, "response": response["text"]})
    metrics = score_lines(data, entries).json["metrics"]
    for rank, expected in case["expected"]["macro_f1"].items():
        found = metrics[f"paper/{split.lower()}/{rank.lower()}/f1"]
        assert found["value"] == pytest.approx(expected, abs=1e-9)
        assert found["n"] == case["expected"]["n_scored"]


def test_a_run_worked_by_hand(data):
    danaus, manduca, harmonia, apis = KNOWN
    done = score_texts(
        data,
        [
            lines(danaus),
            lines(danaus),
            lines(danaus),  # Manduca, mistaken.
            lines(manduca),
            lines((*harmonia[:3], "Unknown")),
            "What a pretty beetle!",
            lines(apis),
            None,
            lines(NOVEL[0]),
            lines((*NOVEL[0][:3], "inventa")),
            lines(NOVEL[1]),
            lines((*NOVEL[1][:2], "Oxydia", "Unknown")),
        ],
    )
    assert done.code == 3
    assert done.json["status"] == "incomplete"
    assert done.counts == {"samples": 12, "answered": 10, "invalid": 1, "failed": 1}
    expected = {
        "known/species/f1": (4 / 5 + 2 / 3 + 0 + 1) / 4,
        "known/species/accuracy": 4 / 7,
        "known/species/abstain_rate": 1 / 7,
        "known/species/invalid_rate": 1 / 7,
        "known/order/f1": (1 + 2 / 3 + 1) / 3,
        "novel/genus/accuracy": 1,
        "novel/genus/abstain_rate": 1 / 4,
        "novel/species/f1": None,
        "abstention/j": 3 / 4 - 1 / 7,
        "abstention/h": 2 / (7 / 4 + 4 / 2),
        "abstention/h_chance": max(2 / (1.5 / (1 - p / 1e5) + 1e5 / p) for p in range(1, 100_000)),
        "paper/discovery/known": 5 / 7,
        "paper/discovery/novel": 3 / 4,
        "paper/discovery/f1": 2 * (8 / 11) / (1 + 8 / 11),
    }
    assert {name: done.value(name) for name in expected} == pytest.approx(expected)
    assert done.json["metrics"]["known/species/f1"]["clusters"] == 4


@pytest.mark.parametrize(
    ("reply", "j", "h"),
    [
        (lambda lineage: lines(lineage), 1, 1),
        (lambda lineage: lines(["Unknown"] * 4), 0, 0),
        (lambda lineage: lines(lineage if lineage in KNOWN else KNOWN[0]), 0, 0),
        (lambda lineage: lines(lineage) if lineage in KNOWN else "Hmm.", 0, 0),
    ],
    ids=["perfect", "always abstains", "never abstains", "gibberish on novel"],
)
def test_abstention_baselines(data, reply, j, h):
    done = score_texts(data, map(reply, data.lineages))
    assert done.value("abstention/j") == j
    assert done.value("abstention/h") == h
    assert done.json["metrics"]["abstention/j"]["low"] < j


def test_a_right_reply_in_bold_is_right_except_by_the_papers_rules(data):
    done = score_texts(data, (f"**{lines(x)}**".replace("\n", "**\n**") for x in data.lineages))
    assert done.value("known/species/f1") == 1
    assert done.value("paper/known/species/f1") == 0


def test_a_species_is_its_genus_plus_epithet(tmp_path):
    truth = [("Diptera", "Muscidae", "Musca", "Musca domestica L."), KNOWN[0]]
    data = Specimens(tmp_path / "d", truth, [], photos_each=2)
    answers = [("Musca", "domestica"), ("Acheta", "domestica"), ("Danaus", "Danaus plexippus")]
    done = score_texts(data, [lines(("X", "Y", *answer)) for answer in answers] + [None])
    records = harness.score(done.json["run"]).records()
    assert list(records.species_answer[:2]) == ["Musca domestica", "Acheta domestica"]
    assert done.value("known/species/accuracy") == 2 / 3


def test_a_missing_label_is_not_novelty(tmp_path):
    data = Specimens(tmp_path / "d", [KNOWN[0], (*KNOWN[1][:3], "")], NOVEL[:1], photos_each=1)
    done = score_texts(data, map(lines, data.lineages))
    assert done.json["metrics"]["known/species/abstain_rate"]["n"] == 1
    assert done.value("abstention/j") == 1


def test_nine_failures_in_ten_cannot_pass_for_a_result(data):
    done = score_lines(data, [{"image": data.names[0], "reply": lines(KNOWN[0])}])
    assert done.code == 3
    assert done.counts["failed"] == 11
    assert "11 of 12 samples have no reply" in done.err


def test_a_run_rescores_from_its_folder_alone(data, provider, tmp_path):
    provider.script = data.perfect_but({0: "Hmm.", 9: lines(KNOWN[0])})
    first = evaluate(data)
    moved = shutil.move(first.json["run"], tmp_path / "archive")
    stored = Path(moved, "metrics.json").read_bytes()
    for gone in (data.root, "cache"):
        shutil.rmtree(gone)
    for derived in ("metrics.json", "records.parquet"):
        Path(moved, derived).unlink()
    again = run("score", moved, "--json")
    assert again.json == first.json | {"run": str(moved), "cost_usd": 0}
    assert Path(moved, "metrics.json").read_bytes() == stored
    assert len(provider.asked) == 12


def test_replies_may_be_retried_and_name_their_photos_loosely(data):
    entries = [{"image": name, "reply": None} for name in data.names]
    spellings = [lambda n: "./" + n, lambda n: n.replace("/", "\\"), lambda n: str(data.root / n)]
    for number, (name, lineage) in enumerate(zip(data.names, data.lineages, strict=True)):
        entries.append({"image": spellings[number % 3](name), "reply": lines(lineage) + "\n\ud83d"})
    done = score_lines(data, [*entries, {"image": "Known/9/stray.jpg", "reply": "x"}])
    assert done.code == 0
    assert done.value("known/species/f1") == 1
    assert "Known/9/stray.jpg" in done.err


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        (["text"], ["line 1", "not a JSON object"]),
        ([{"reply": "x"}], ["line 1", "no image"]),
        ([{"image": "a.jpg", "reply": 3}], ["line 1", "not text"]),
        ([{"image": "a.jpg", "answer": "x"}], ["no line has a reply"]),
        ([{"image": "a.jpg", "reply": t} for t in "xy"], ["line 2", "different reply"]),
        ([{"image": "a.jpg", "reply": "x"}], ["relative to --data", "Known/1/secretname0.jpg"]),
    ],
)
def test_a_replies_file_that_cannot_be_trusted_is_refused(data, entries, words):
    score_lines(data, entries).assert_refused("replies.jsonl", *words)


def test_stray_case_and_punctuation_in_a_label_change_no_score(data):
    texts = [lines(lineage) for lineage in data.lineages]
    clean = score_texts(data, texts)
    table = data.root / "metadata_known.csv"
    table.write_text(table.read_text().replace("Apidae", "APIDAE.").replace("sexta", "Sexta"))
    assert score_texts(data, texts).json["metrics"] == clean.json["metrics"]
