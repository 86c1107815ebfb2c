"""A valid synonym is right with no flag."""

import json
import shutil
from pathlib import Path

import pandas
import pytest

import harness
from tests.support.command import eval_arguments, evaluate, run
from tests.support.field import labelled
from tests.support.names import match
from tests.support.specimens import (
    KNOWN,
    ROOT,
    SHARED,
    Specimens,
    lines,
    needs_shared,
    photo_bytes,
    photo_number,
)

NYMPHS = ("Lepidoptera", "Nymphalidae")
OLD, NEW, OLDEST = ((*NYMPHS, genus, "io") for genus in ("Inachis", "Aglais", "Papilio"))
TIGER = ("Lepidoptera", "Erebidae", "Arctia", "caja")
MARK = "names as written"
SPECIES, GENUS = "known/species/accuracy", "known/genus/accuracy"
DOWN = {"status": 404}


@pytest.fixture
def scored(tmp_path, provider, gbif):
    """Evaluate a photo for each pair of a label and the model's answer."""

    def scored(pairs, *flags, novel=(), backend="gpt-4o"):
        shutil.rmtree(tmp_path / "d", ignore_errors=True)
        known = [label for label, _ in pairs]
        data = Specimens(tmp_path / "d", known, [label for label, _ in novel], 1)
        provider.script = lambda asked: lines([*pairs, *novel][photo_number(asked)][1])
        return evaluate(data, *flags, backend=backend)

    return scored


def test_a_synonym_is_right_and_only_disputed_names_are_sent(scored, gbif):
    arctiid = ("Lepidoptera", "Arctiidae", *TIGER[2:])
    pairs = [(OLD, NEW), (OLD, NEW), (OLD, OLDEST), (arctiid, TIGER), (KNOWN[0], KNOWN[0])]
    done = scored([*pairs, (KNOWN[1], (*KNOWN[1][:3], "Unknown"))])
    assert done.value("known/family/f1") == done.value("known/genus/f1") == 1
    assert done.value(SPECIES) == 5 / 6
    species = ["Aglais io", "Inachis io", "Papilio io"]
    assert gbif.names == sorted([*species, "Aglais", "Inachis", "Papilio", "Arctiidae", "Erebidae"])
    [query] = [one for one in gbif.queries if one["scientificName"] == "Inachis io"]
    assert (query["taxonRank"], query["order"], query["family"]) == ("SPECIES", *NYMPHS)
    assert done.err.count("sent to GBIF") == 1
    assert MARK not in done.err
    assert "Catalogue of Life" in done.json["taxonomy"]["source"]
    assert "Aglais io -> Inachis io" in harness.score(done.json["run"]).records()["resolved"][0]


def test_the_papers_metrics_stay_as_written_and_none_sends_nothing(scored, gbif):
    pairs = [(OLD, NEW), (TIGER, TIGER)]
    plain = scored(pairs, "--taxonomy", "none")
    assert run("score", plain.json["run"], "--json").value(SPECIES) == plain.value(SPECIES) == 0.5
    assert not gbif.queries
    done = scored(pairs)
    assert done.value(SPECIES) == 1
    papers = [name for name in plain.json["metrics"] if name.startswith("paper/")]
    assert papers
    assert all(done.json["metrics"][name] == plain.json["metrics"][name] for name in papers)


def test_the_scores_are_those_of_a_model_that_spells_names_as_the_labels_do(scored):
    def answers(peacock):
        return [(OLD, peacock), (OLD, TIGER), (TIGER, peacock), (TIGER, TIGER)]

    by_synonym, by_label = scored(answers(NEW)), scored(answers(OLD), backend="gpt-4.1")
    ours = [name for name in by_label.json["metrics"] if not name.startswith("paper/")]
    assert [by_synonym.json["metrics"][n] for n in ours] == [
        by_label.json["metrics"][n] for n in ours
    ]


def test_a_species_that_moved_settles_the_genus(scored):
    urticae = (*NYMPHS, "Nymphalis", "urticae")
    done = scored(
        [(OLDEST, (*NEW[:3], "Unknown")), (NEW, urticae), (NEW, (*OLDEST[:3], "machaon"))]
    )
    assert done.value(GENUS) == 2 / 3
    assert done.value(SPECIES) == 0


@pytest.mark.parametrize(
    ("response", "is_right"),
    [
        (match("Papilio io", "SPECIES", "Aglais io", match_type="VARIANT"), False),
        (match("Papilio io", "SPECIES", "Aglais io", match_type="HIGHERRANK"), False),
        (match("Papilio io", "VARIETY", "Aglais io", accepted_rank="SPECIES"), False),
        (match("Papilio io", "SPECIES", "Aglais io", status="MISAPPLIED"), False),
        (match("Papilio io", "SPECIES", "Aglais io", status="AMBIGUOUS_SYNONYM"), False),
        ({"diagnostics": {"matchType": "NONE", "confidence": 100}}, False),
        (match("Papilio io", "SPECIES", "Aglais (Inachis) io"), True),
        (match("Papilio io", "SPECIES", "Aglais io geisha", accepted_rank="SUBSPECIES"), True),
    ],
)
def test_only_an_exact_match_of_a_synonym_counts(scored, gbif, response, is_right):
    gbif.responses["Papilio io"] = response
    done = scored([(NEW, OLDEST)])
    assert done.value(SPECIES) == is_right
    assert done.json["names_as_written"] is False


def test_a_dog_is_not_a_wolf(scored, gbif):
    wolf, dog = (("Carnivora", "Canidae", "Canis", name) for name in ("lupus", "familiaris"))
    sunk = match(
        "Canis familiaris", "SPECIES", "Canis lupus familiaris", accepted_rank="SUBSPECIES"
    )
    gbif.responses["Canis familiaris"] = sunk
    assert scored([(wolf, dog), (dog, wolf)]).value(SPECIES) == 0


@needs_shared
def test_gbifs_recorded_responses(scored, gbif):
    recorded = {
        file.stem: json.loads(file.read_text())["response"]
        for file in (SHARED / "data/gbif").glob("*.json")
    }
    moss = ("Jungermanniales", "Anastrophyllaceae")
    pairs = [((*moss, "Sphenolobus", "minutus"), (*moss, "Anastrophyllum", "minutum"))]
    assert len(recorded) == 13
    for name, response in recorded.items():
        gbif.responses["Anastrophyllum minutum"] = response
        done = scored(pairs, "--results", name, "--cache", f"{name}-cache")
        assert done.value(SPECIES) == (name == "synonym")
        assert done.json["names_as_written"] is False


@pytest.mark.parametrize(
    "species",
    [
        "cf. secreta",
        "secreta?",
        "aff. secreta",
        "secreta sp. nov.",
        "secreta DHJ01",
        "secreta agg.",
        "secreta in litt.",
        "secreta nomen nudum",
        "secreta (undescribed)",
        "secreta Smith, in press",
        "secreta new species",
        "secreta cplx",
        "secreta complex",
        "secreta sensu lato",
        "cfr. secreta",
        "secreta i.l.",
    ],
)
def test_an_interim_or_doubtful_label_is_never_sent(scored, gbif, species):
    novel = [((*NYMPHS, "Aglais", "inedita"), NEW)]
    scored(
        [((*NYMPHS, "Aglais", species), NEW), ((*NYMPHS, "cf. Occulta", "io"), NEW)], novel=novel
    )
    assert gbif.queries == []


def test_answers_are_cached_and_frozen_in_the_run(scored, gbif, monkeypatch):
    done = scored([(OLD, NEW)])
    asked = len(gbif.queries)
    assert scored([(OLD, NEW)], "--results", "again").value(SPECIES) == 1
    shutil.rmtree("cache")
    for address in (gbif.url, "off"):
        monkeypatch.setenv("HARNESS_NAMES_URL", address)
        assert run("score", done.json["run"], "--json").json["metrics"] == done.json["metrics"]
    assert len(gbif.queries) == asked


@pytest.mark.parametrize("flags", [[], ["--anonymous"]])
@pytest.mark.parametrize("fault", [None, DOWN])
def test_a_bundle_is_verified_by_what_it_holds(scored, gbif, flags, fault):
    gbif.fault = fault
    assert run("bundle", scored([(OLD, NEW)]).json["run"], "--out", "b.zip", *flags).code == 0
    gbif.fault, gbif.queries = None, []
    assert run("verify", "b.zip").code == 0
    assert gbif.queries == []


@pytest.mark.parametrize(
    "fault",
    [
        DOWN,
        {"status": 200, "text": "<html>Sign in to the hotel's network</html>"},
        {"status": 200, "text": "{}"},
        {"status": 429, "headers": {"Retry-After": "3600"}},
        pytest.param({"status": 503}, marks=pytest.mark.slow),
        pytest.param("hang", marks=pytest.mark.slow),
    ],
)
def test_an_outage_is_met_once_and_the_scores_are_completed_later(scored, gbif, provider, fault):
    gbif.fault = fault
    done = scored([(OLD, NEW)], "--backend", "gpt-4.1")
    assert done.code == 0
    assert len(set(gbif.names)) == 1
    assert len(gbif.queries) <= 4
    first = done.json["runs"][0]
    assert first["metrics"][SPECIES]["value"] == 0
    assert first["names_as_written"] is True
    gbif.fault = None
    later = run("score", first["run"], "--json")
    assert later.value(SPECIES) == 1
    assert later.json["names_as_written"] is False
    assert len(provider.asked) == 2


def test_a_passing_429_is_waited_out(scored, gbif):
    gbif.fault = lambda: {"status": 429} if len(gbif.queries) == 2 else None
    assert scored([(OLD, NEW)]).value(SPECIES) == 1


def test_half_the_answers_are_not_applied(scored, gbif):
    gbif.fault = lambda: DOWN if gbif.queries[-1]["taxonRank"] == "SPECIES" else None
    assert scored([(OLD, NEW)]).value(GENUS) == 0


@pytest.mark.slow
def test_scores_that_wait_for_names_are_marked_wherever_they_are_shown(scored, gbif):
    gbif.fault = DOWN
    pairs = [(OLD, NEW), (TIGER, TIGER)]
    runs = [one["run"] for one in scored(pairs, "--backend", "gpt-4.1").json["runs"]]
    asking = ["--backend", "gpt-4o", "--task", "terraincognita", "--data", "d"]
    for command in (
        ["eval", *asking],
        ["eval", *asking, "--backend", "gpt-4.1"],
        ["runs"],
        ["history"],
    ):
        assert MARK in run(*command).out, command
    for command in (["compare", *runs], ["drift", *runs], ["errors", runs[0]]):
        assert MARK in " ".join(run(*command, "--json").json["warnings"]), command
    assert MARK in repr(harness.score(runs[0]))
    assert MARK in run("ablate", *asking, "--vary", "format").out
    for command in (
        "table --out t.tex",
        "table --out t.csv",
        "table --show effects --out t.md",
        "history --out h.csv",
        "report --out r.html",
    ):
        assert run(*command.split()).code == 0
        assert MARK in Path(command.split()[-1]).read_text(), command
    gbif.fault = None
    assert run("report", "--out", "r.html").code == 0
    assert MARK not in Path("r.html").read_text()


def as_the_last_release_left_it(folder):
    file = Path(folder, "metrics.json")
    scores = json.loads(file.read_text())
    del scores["names_as_written"]
    file.write_text(json.dumps(scores | {"scorer": 4}))


@pytest.mark.parametrize("command", ["compare", "drift", "table"])
@pytest.mark.parametrize("older_run", ["of the last release", "with a checklist"])
def test_runs_are_resolved_alike_by_themselves(scored, gbif, monkeypatch, command, older_run):
    Path("mine.csv").write_text("name,accepted\nInachis io,Aglais io\n")
    pairs = [(OLD, NEW), (TIGER, TIGER)]
    if older_run == "of the last release":
        monkeypatch.setenv("HARNESS_NAMES_URL", "off")
        as_the_last_release_left_it(old := scored(pairs, "--period", "a").json["run"])
        monkeypatch.setenv("HARNESS_NAMES_URL", gbif.url)
    else:
        old = scored(pairs, "--period", "a", "--taxonomy", "mine.csv").json["run"]
    new = scored([(OLD, OLD), (TIGER, TIGER)], "--period", "b").json["run"]
    if command == "table":
        harness.write_table("t.csv", [old, new], metrics=SPECIES)
        rows = pandas.read_csv("t.csv")
        assert list(rows["value"]) == [1, 1]
        assert rows["board"].nunique() == 1
    elif command == "compare":
        assert harness.compare(old, new)["differences"][SPECIES]["value"] == 0
    else:
        assert harness.drift(old, new)["changes"][SPECIES]["model"]["value"] == 0
    assert harness.score(old).metrics[SPECIES].value == 1


def test_runs_that_cannot_all_be_resolved_are_all_compared_as_written(scored, gbif):
    first = scored([(OLD, NEW)]).json["run"]
    gbif.fault = DOWN
    second = scored([(OLD, OLDEST)], backend="gpt-4.1").json["run"]
    found = harness.compare(first, second)
    assert found["differences"][SPECIES]["value"] == 0
    assert MARK in found["warnings"][0]
    assert harness.list_runs()[0]["score"]["value"] == 1


def test_a_change_in_the_catalogue_is_not_taken_for_a_change_in_the_model(scored, gbif):
    gbif.synonyms = {}
    old = scored([(OLD, NEW)], "--period", "a").json["run"]
    shutil.rmtree("cache")
    gbif.synonyms = {"Inachis io": "Aglais io"}
    new = scored([(OLD, NEW)], "--period", "b").json["run"]
    change = harness.drift(old, new)["changes"][SPECIES]
    assert change["model"]["value"] == 0
    assert change["total"]["value"] == 1


def test_the_first_releases_runs_are_looked_up_when_compared(gbif):
    shutil.copytree(ROOT / "tests/fixtures/formats/1/results", "results")
    assert run("compare", "gpt-4o", "claude-sonnet-4-6").code == 0
    assert harness.score("gpt-4o").taxonomy["source"].endswith("GBIF")


def test_draws_and_runs_vote_on_what_they_mean(tmp_path, provider, gbif):
    data = Specimens(tmp_path / "d", [OLD], [], 1)
    provider.script = lambda asked: lines([TIGER, NEW, OLDEST][(len(provider.asked) - 1) % 3])
    assert evaluate(data, "--draws", 3, "--temperature", 1, "--concurrency", 1).value(SPECIES) == 1
    runs = [evaluate(data, "--period", period).json["run"] for period in "abc"]
    assert harness.combine(runs, vote=True).metrics[SPECIES].value == 1


def test_each_of_several_species_in_a_photo_is_resolved(provider, gbif):
    Path("mine").mkdir()
    Path("mine/a.jpg").write_bytes(photo_bytes(0))
    Path("mine/labels.csv").write_text("file,species\na.jpg,Inachis io; Arctia caja\n")
    provider.script = lambda asked: f"{lines(NEW)}\n\n{lines(TIGER)}"
    assert run("eval", "--backend", "gpt-4o", "--data", "mine", "--json").value(SPECIES) == 1
    assert "Arctia caja" not in gbif.names


def test_a_run_remembers_its_checklist_until_told_otherwise(scored, gbif):
    Path("mine.csv").write_text("name,accepted\nArctia caja,Aglais io\n")
    pairs = [(NEW, TIGER)]
    scored(pairs, "--taxonomy", "mine.csv")
    assert scored(pairs).value(SPECIES) == 1
    Path("mine.csv").unlink()
    assert scored(pairs).value(SPECIES) == 1
    assert gbif.queries == []
    assert scored(pairs, "--taxonomy", "gbif").value(SPECIES) == 0
    assert gbif.queries


@pytest.mark.parametrize("flags", [[], ["--taxonomy", "lists/mine.csv"]])
def test_identify_resolves_names_as_the_run_that_it_is_like(scored, provider, flags):
    Path("lists").mkdir()
    Path("lists/mine.csv").write_text("name,accepted\nInachis io,Aglais io\n")
    like = scored([(NEW, NEW if flags else OLD)], *flags).json["run"]
    Path("card").mkdir()
    Path("card/a.jpg").write_bytes(photo_bytes(7))
    provider.script = lambda asked: lines(OLD)
    assert run("identify", "card", "--like", like, "--out", "names.csv").code == 0
    assert pandas.read_csv("names.csv")["scientificName"].tolist() == ["Aglais io"]


def test_an_address_that_is_none_is_refused_before_asking(data, provider, monkeypatch):
    monkeypatch.setenv("HARNESS_NAMES_URL", "gbif.example")
    for flags in ([], ["--dry-run"]):
        run(*eval_arguments(data, *flags)).assert_refused("HARNESS_NAMES_URL", "off")
    assert not provider.asked


@pytest.mark.parametrize(
    "label",
    [
        "io (Linnaeus, 1758)",
        "Inachis io L.",
        "inachis io",
        "io geisha (Stichel, 1908)",
        "io subsp. caucasica de Nicéville",
        "io (Denis & Schiff./1775)",
    ],
)
def test_a_label_with_authors_or_a_subspecies_is_sent_bare(scored, gbif, label):
    assert scored([((*OLD[:3], label), NEW)]).value(SPECIES) == 1
    assert gbif.names == ["Aglais", "Aglais io", "Inachis", "Inachis io"]


@pytest.mark.parametrize(
    ("qualifier", "sent"), [("cf.", False), ("cf. var. geisha", True), ("", True)]
)
def test_a_label_that_its_qualifier_puts_in_doubt_is_not_sent(provider, gbif, qualifier, sent):
    labelled("scientificName identificationQualifier", [("Aglais urticae", qualifier)])
    provider.script = lambda asked: lines(NEW)
    assert run("eval", "--backend", "gpt-4o", "--data", "mine", "--json").value(GENUS) == 1
    assert ("Aglais urticae" in gbif.names) == sent


def test_a_run_with_none_never_has_its_names_sent(scored, gbif):
    private = scored([(OLD, NEW)], "--taxonomy", "none").json["run"]
    other = scored([(OLD, OLD)], backend="gpt-4.1").json["run"]
    assert MARK in harness.compare(private, other)["warnings"][0]
    assert MARK in run("history").out
    harness.bundle(private, out="b.zip")
    shutil.unpack_archive("b.zip", "unpacked")
    for command in ("table --out t.md", "rank", "history --results unpacked"):
        run(*command.split())
    assert gbif.queries == []


def test_none_keeps_the_frozen_matches_for_later(scored, gbif):
    folder = scored([(OLD, NEW)]).json["run"]
    shutil.rmtree("cache")
    gbif.fault = DOWN
    assert harness.score(folder, taxonomy="none").metrics[SPECIES].value == 0
    assert harness.verify(harness.bundle(folder, out="b.zip"))["status"] == "reproduced"
    assert harness.score(folder, taxonomy="gbif").metrics[SPECIES].value == 1


def test_rank_resolves_its_runs_alike(scored, gbif):
    pairs = [(OLD, NEW), (TIGER, TIGER)]
    scored(pairs)
    gbif.fault = DOWN
    scored(pairs, "--cache", "another", backend="gpt-4.1")
    shutil.rmtree("cache")
    assert [model["mean"]["value"] for model in harness.rank()["models"]] == [1, 1]


def test_one_name_that_the_service_rejects_does_not_block_the_others(scored, gbif):
    gbif.fault = lambda: {"status": 400} if gbif.queries[-1]["scientificName"] == "Aglais" else None
    done = scored([(OLD, NEW)])
    assert done.value(SPECIES) == 1
    assert done.json["names_as_written"] is False
    gbif.fault = {"status": 400}
    assert scored([(TIGER, OLDEST)]).json["names_as_written"]
