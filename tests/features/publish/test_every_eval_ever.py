"""harness bundle --format eee"""

import hashlib
import json
import re
from collections import defaultdict
from pathlib import Path
from statistics import mean

import pytest

import harness
from tests.support.close_ups import close_ups, zooming
from tests.support.command import evaluate, run
from tests.support.provider import KEY
from tests.support.provider_replies import Http
from tests.support.published import BioInteract
from tests.support.specimens import KNOWN, SHARED, lines, needs_shared

UUID4 = r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}"


def exported(*runs, flags=()):
    """Each run's aggregate, with its instances."""
    assert run("bundle", *runs, "--format", "eee", "--out", "eee", *flags).code == 0
    found = []
    for file in sorted(Path("eee").rglob("*.json")):
        aggregate = json.loads(file.read_text())
        details = aggregate["detailed_evaluation_results"]
        assert details["file_path"] == f"{file.relative_to('eee').with_suffix('')}_samples.jsonl"
        content = Path("eee", details["file_path"]).read_bytes()
        assert hashlib.sha256(content).hexdigest() == details["checksum"]
        instances = [json.loads(line) for line in content.splitlines()]
        assert len(instances) == details["total_rows"]
        assert {one["evaluation_id"] for one in instances} <= {aggregate["evaluation_id"]}
        found.append((aggregate, instances))
    return found


def test_the_files_hold_the_runs_scores_and_their_lines_average_to_them(data, provider):
    provider.script = data.perfect_but({0: lines(KNOWN[1]), 2: Http(413), 8: lines(KNOWN[0])})
    result = evaluate(data).json
    exported(result["run"])
    [(aggregate, instances)] = exported(result["run"])
    path = aggregate["detailed_evaluation_results"]["file_path"]
    assert re.fullmatch(f"data/terraincognita/openai/gpt-4o/{UUID4}_samples.jsonl", path)
    results = {one["evaluation_result_id"]: one for one in aggregate["evaluation_results"]}
    defined = {n: s for n, s in result["metrics"].items() if s["value"] is not None}
    assert {n: one["score_details"]["score"] for n, one in results.items()} == {
        name: score["value"] for name, score in defined.items()
    }
    for one in results.values():
        limits = [float(one["metric_config"][f"{end}_score"]) for end in ("min", "max")]
        assert limits[0] <= one["score_details"]["score"] <= limits[1]
    assert {one["metric_config"]["min_score"] for one in results.values()} >= {0, -1}
    assert results["known/species/abstain_rate"]["metric_config"]["lower_is_better"]
    f1 = results["known/family/f1"]
    assert not f1["metric_config"]["lower_is_better"]
    interval = f1["score_details"]["uncertainty"]["confidence_interval"]
    assert interval["lower"] == defined["known/family/f1"]["low"]

    scores = defaultdict(list)
    for one in instances:
        scores[one.get("evaluation_result_id")].append(one["evaluation"]["score"])
    del scores[None]
    assert {"known/species/accuracy", "novel/family/accuracy", "novel/species/abstain_rate"} < {
        *scores
    }
    assert {name: mean(own) for name, own in scores.items()} == pytest.approx(
        {name: defined[name]["value"] for name in scores}
    )
    wrong = next(one for one in instances if one["sample_id"] == f"{data.names[0]}#genus")
    assert (wrong["input"]["reference"], wrong["output"]["raw"]) == (["Danaus"], [lines(KNOWN[1])])
    assert wrong["answer_attribution"][0]["extracted_value"] == "Manduca"
    photo = hashlib.sha256((data.root / data.names[0]).read_bytes()).hexdigest()
    assert wrong["metadata"]["photo_sha256"] == photo


def test_no_place_path_address_or_key_is_written(data, provider, tmp_path):
    table = data.root / "metadata_known.csv"
    header, *rows = table.read_text().splitlines()
    table.write_text("\n".join([f"{header},Locality", *(f"{row},Gamboa" for row in rows)]))
    folder = evaluate(data, "--set", "context=on").json["run"]
    written = json.dumps(exported(folder))
    for private in ("Gamboa", str(tmp_path), provider.url, KEY):
        assert private not in written
    assert "Gamboa" in json.dumps(exported(folder, flags=["--no-anonymous"]))


def test_a_file_or_a_judges_run_is_refused(data):
    folder = evaluate(data, "--set", "explain=on").json["run"]
    run("bundle", folder, "--format", "eee", "--out", "x.zip").assert_refused("folder")
    judged = harness.judge(folder, "claude-sonnet-4-6").run
    run("bundle", judged, "--format", "eee", "--out", "eee").assert_refused("judge's run")
    assert not Path("eee").exists()


@needs_shared
@pytest.mark.slow
def test_every_kind_of_run_fits_the_published_schemas(data, provider, tmp_path):
    import jsonschema

    runs = [
        evaluate(data, "--perturb", "flip", "--set", "confidence=stated"),
        evaluate(data, "--strategy", "rank-by-rank", backend="claude-sonnet-4-6"),
        evaluate(data, "--draws", 2, backend="azure:my-deployment"),
    ]
    provider.script = lambda asked: "Yes"
    runs.append(evaluate(BioInteract(tmp_path / "bio"), "--limit", 2))
    provider.script = zooming
    runs.append(evaluate(close_ups(tmp_path / "small"), "--tool", "zoom"))
    found = exported(*(done.json["run"] for done in runs))
    kinds = {one["interaction_type"] for _, instances in found for one in instances}
    assert (len(found), kinds) == (5, {"single_turn", "multi_turn", "agentic"})
    of_aggregate, of_instance = (
        jsonschema.Draft7Validator(
            json.loads((SHARED / f"data/eee/{name}.schema.json").read_text())
        )
        for name in ("eval", "instance_level_eval")
    )
    for aggregate, instances in found:
        of_aggregate.validate(aggregate)
        for instance in instances:
            of_instance.validate(instance)
