"""harness bundle and harness verify."""

import io
import json
import shutil
import zipfile
from pathlib import Path

import pandas
import pytest

import harness
from tests.support.command import eval_arguments, evaluate, finish, run, start
from tests.support.field import FOX, answer, labelled
from tests.support.isolated import ISOLATED, can_isolate
from tests.support.prepared import preparing
from tests.support.provider_replies import Http, Says
from tests.support.rivals import Survey
from tests.support.specimens import ROOT, Specimens, photo_number

BOTH_WAYS = pytest.mark.parametrize("flags", [[], ["--no-anonymous"]])


def bundle(*flags, results="results"):
    runs = [file.parent for file in Path(results).glob("*/run.json")]
    done = run("bundle", *runs, "--out", "runs.zip", *flags)
    assert done.code == 0, done.err


def members():
    with zipfile.ZipFile("runs.zip") as packed:
        return {name: packed.read(name) for name in packed.namelist()}


def repack(files):
    with zipfile.ZipFile("runs.zip", "w") as packed:
        for name, content in files.items():
            packed.writestr(name, content)


def edit(ending, old, new):
    files = members()
    name = next(name for name in files if name.endswith(ending))
    assert old in files[name]
    repack(files | {name: files[name].replace(old, new)})


def all_text():
    def text(name, content):
        if name.endswith(".parquet"):
            return pandas.read_parquet(io.BytesIO(content)).to_csv()
        return content.decode()

    return "\n".join(text(name, content) for name, content in members().items())


@BOTH_WAYS
def test_every_way_of_asking_is_verified_with_nothing_else_at_hand(
    data, provider, flags, monkeypatch
):
    provider.script = data.perfect_but({0: Http(400), 1: "?"})
    evaluate(data, "--perturb", "blur", "--ask-again", "invalid")
    evaluate(data, "--strategy", "rank-by-rank", "--draws", 2, "--name", "steps")
    run("ablate", *eval_arguments(data, "--vary", "format")[1:])
    bundle(*flags)
    assert not any(content.startswith(b"\xff\xd8") for content in members().values())
    for folder in ("results", "cache", "data"):
        shutil.rmtree(folder)
    monkeypatch.delenv("OPENAI_API_KEY")
    done = run("verify", "runs.zip", "--json")
    assert done.code == 0
    assert done.json["differences"] == []
    assert done.json["ablations"] == 1
    assert done.json["numbers"] > 1000
    shutil.unpack_archive("runs.zip", "unpacked")
    assert run("score", "steps", "--results", "unpacked", "--json").counts["samples"] == 12


@BOTH_WAYS
@pytest.mark.parametrize("results", ["results", "studies", "classes"])
def test_the_first_releases_runs_are_bundled_and_verified(results, flags):
    shutil.copytree(ROOT / "tests/fixtures/formats/1" / results, results)
    bundle(*flags, results=results)
    assert run("verify", "runs.zip").code == 0


@pytest.mark.parametrize(
    "file", sorted((ROOT / "tests/fixtures/bundles").iterdir()), ids=lambda f: f.name
)
def test_a_bundle_of_each_format_is_still_verified(file):
    assert harness.verify(file)["status"] == "reproduced"


@pytest.mark.server
@pytest.mark.slow
def test_second_tries_are_bundled_and_a_fresh_ablation_matches_its_stored_runs(data, provider):
    first_tries = {0: Says("Order: Lepi", stop="length"), 1: Says("Order: Lepi", stop="odd")}
    provider.script = lambda asked: first_tries.pop(photo_number(asked), data.perfect(asked))
    run("ablate", *eval_arguments(data, "--vary", "format")[1:])
    assert len(provider.asked) == 2 * 12 + 2
    bundle()
    done = run("verify", "runs.zip", "--json")
    assert (done.json["ablations"], done.json["differences"]) == (1, [])


def test_verifying_needs_no_network(data):
    if not can_isolate():
        pytest.skip("needs a network namespace")
    evaluate(data)
    bundle()
    assert finish(start("verify", "runs.zip", under=ISOLATED)).code == 0


def test_an_anonymous_bundle_holds_no_path_or_address(provider, tmp_path):
    survey = Survey(3, observer=lambda n: "a field name")
    (survey.root / survey.names[1]).write_bytes(b"damaged")
    (survey.root / "stray.jpg").write_bytes(b"")
    provider.script = lambda asked: Http(400, f"{provider.url} {tmp_path}")
    Path("model.py").write_text("def answer(photos, prompt):\n    return 'Order: Diptera'")
    shutil.copy(ROOT / "prompts/taxonomy.jinja", "mine.jinja")
    body = json.dumps({"user": f"{tmp_path}/adapter"})
    evaluate(survey, "--prompt", tmp_path / "mine.jinja", "--extra-body", body)
    flags = eval_arguments(survey, "--vary", "format", "--results", tmp_path / "results")[1:]
    run("ablate", *flags, "--backend", f"python:{tmp_path}/model.py:answer")
    private = [str(tmp_path), "127.0.0.1", "a field name", "survey"]
    bundle("--no-anonymous")
    assert [word for word in private if word in all_text()] == private
    bundle("--anonymous")
    assert [word for word in private if word in all_text()] == []
    assert run("verify", "runs.zip").code == 0


@pytest.fixture(scope="module")
def bundled_ablation(request):
    with preparing(request) as (folder, provider):
        data = Specimens(folder / "data")
        provider.script = data.perfect
        run("ablate", *eval_arguments(data, "--vary", "format")[1:])
        bundle()
    return folder / "runs.zip"


@pytest.mark.parametrize(
    ("file", "old", "new", "number"),
    [
        ("journal.jsonl", b"mellifera", b"ligustica", "metrics known/species/f1 value"),
        ("metrics.json", b'"value": 1.0', b'"value": 0.9', "metrics known/order/f1 value"),
        ("metrics.json", b'"answered": 12', b'"answered": 13', "counts answered"),
        ("metrics.json", b'"known/order/f1"', b'"other"', "metrics known/order/f1 value"),
        ("ablations/1.json", b'"format": "lines"', b'"format": "x"', "cells 0 levels format"),
        ("ablations/1.json", b'"p": 1.0', b'"p": 0.01', "effects format=json known/family/f1 p"),
    ],
)
def test_a_changed_reply_or_number_is_found(bundled_ablation, file, old, new, number):
    shutil.copy(bundled_ablation, "runs.zip")
    edit(file, old, new)
    done = run("verify", "runs.zip", "--json")
    assert done.code == 3
    assert number in [one["number"] for one in done.json["differences"]]
    assert run("verify", "runs.zip").out.startswith("NOT REPRODUCED")


def test_what_is_no_bundle_is_refused_and_nothing_is_written_outside(data, tmp_path):
    evaluate(data)
    bundle()
    files = members()
    repack(files | {f"../{tmp_path.name}/escaped": b"", f"{tmp_path}/escaped": b""})
    assert run("verify", "runs.zip").code == 0
    assert not Path("escaped").exists()
    index = json.loads(files["bundle.json"])
    for change, words in (({"format": 99}, "newer"), ({"runs": [str(tmp_path)]}, "names")):
        repack(files | {"bundle.json": json.dumps(index | change)})
        run("verify", "runs.zip").assert_refused(words)
    Path("runs.zip").write_bytes(b"PK")
    run("verify", "runs.zip").assert_refused("harness bundle")
    run("verify", "absent.zip").assert_refused("absent.zip")
    run("bundle", "gpt-4o", "--out", "runs.tar").assert_refused(".zip")


def test_a_run_that_the_index_leaves_out_is_checked_too(data):
    evaluate(data)
    evaluate(data, backend="gpt-4.1")
    bundle()
    edit("metrics.json", b'"value": 1.0', b'"value": 0.99')
    files = members()
    edited = next(name for name in files if name.endswith("metrics.json")).partition("/")[0]
    index = json.loads(files["bundle.json"])
    index["runs"].remove(edited)
    repack(files := files | {"bundle.json": json.dumps(index)})
    assert {one["run"] for one in harness.verify("runs.zip")["differences"]} == {edited}
    repack({name.replace(edited, f"more/{edited}"): content for name, content in files.items()})
    run("verify", "runs.zip").assert_refused(edited)


@pytest.mark.parametrize(("name", "megabytes"), [("bundle.json", 11), ("run/journal.jsonl", 101)])
def test_a_file_that_unpacks_to_too_much_is_refused_unread(name, megabytes):
    with zipfile.ZipFile("runs.zip", "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr(name, b" " * megabytes * 10**6)
    run("verify", "runs.zip").assert_refused(name, "the limit is")


def test_an_anonymous_bundle_holds_no_tools_error_and_no_event(provider):
    rows = [("Vulpes vulpes" if n % 3 else "Meles meles", f"Wytham-{n // 2}") for n in range(40)]
    labelled("species eventID", rows)
    Path("tool.py").write_text(
        "def look_up(name: str):\n    'Looks a name up.'\n    if name == 'a':\n"
        "        raise OSError('names.db at lab-server is locked')\n"
        "    return {'file': 'see\\n/home/ada/names.db', 'server': 'db.example:5432'}"
    )

    def script(asked):
        if asked.results:
            return answer(FOX, 50 + photo_number(asked) + len(asked.text) % 7)
        return Says(None, calls=[("look_up", {"name": name}) for name in "ab"])

    provider.script = script
    flags = ["--tool", "tool.py:look_up", "--set", "confidence=stated", "--seed", 3]
    assert (
        run("ablate", "--backend", "gpt-4o", "--data", "mine", "--vary", "explain", *flags).code
        == 0
    )
    private = ["lab-server", "/home/ada", "db.example", "Wytham"]
    bundle("--no-anonymous")
    assert [word for word in private if word in all_text()] == private
    bundle("--anonymous")
    assert [word for word in private if word in all_text()] == []
    assert harness.verify("runs.zip")["status"] == "reproduced"
