"""transformers on a real model. It is too small to be right, so these check only the plumbing."""

import json
import re
from math import exp
from pathlib import Path

import pytest

import harness
from harness.core import Reply
from tests.support import layouts
from tests.support.command import run
from tests.support.miniature import SIGLIP, SMOLVLM, link_coarse_smolvlm
from tests.support.published import TRIPLETS, BioInteract, write_rows
from tests.support.specimens import ROOT

MODEL = f"hf:{SMOLVLM}"
ENCODER = f"embed:{SIGLIP}"

pytestmark = [pytest.mark.real_model, pytest.mark.xdist_group("model")]


@pytest.fixture(scope="module")
def coarse(tmp_path_factory):
    return f"hf:{link_coarse_smolvlm(tmp_path_factory.mktemp('coarse'))}"


def spec_of(folder):
    return json.loads(Path(folder, "run.json").read_text())["spec"]


def test_the_sample_is_constrained_recorded_and_free(miniature):
    done = run("eval", "--backend", miniature, "--task", "sample", "--json")
    assert done.code == 0
    assert done.counts == {"samples": 9, "answered": 9}
    assert done.json["cost_usd"] == 0
    assert done.json["period"] is None
    assert done.json["constrained"] is True
    spec = spec_of(done.json["run"])
    replies = harness.score(done.json["run"]).records().reply
    assert all(re.fullmatch(spec["params"]["pattern"], reply) for reply in replies)
    assert replies.nunique() > 4, "the replies do not depend on the photo"


def test_batching_does_not_change_a_reply(miniature, monkeypatch):
    from transformers import GenerationMixin

    sizes, generate = [], GenerationMixin.generate

    def watched(self, **inputs):
        sizes.append(len(inputs["input_ids"]))
        return generate(self, **inputs)

    monkeypatch.setattr(GenerationMixin, "generate", watched)

    def replies(batch_size):
        folders = {"results": f"results{batch_size}", "cache": f"cache{batch_size}"}
        options = {"batch_size": batch_size, "device": "cpu"}
        result = harness.evaluate(
            miniature, "sample", limit=3, factors={"format": "json"}, options=options, **folders
        )
        return [json.loads(reply) for reply in result.records().reply]

    together = replies(batch_size=3)
    assert together == replies(batch_size=1)
    assert len(set(map(str, together))) == 3
    assert sizes == [3, 1, 1, 1]


def test_a_folder_without_a_model_is_refused(tmp_path):
    (tmp_path / "empty").mkdir()
    run("eval", "--backend", "hf:empty", "--task", "sample").assert_refused("could not be loaded")


@pytest.fixture
def animals(tmp_path):
    """Three queries over the same three sample photographs, each with one that fits."""
    photos = {"a honey bee": "s01.jpg", "a giant panda": "s02.jpg", "a moose": "s04.jpg"}
    rows = [
        {
            "image": {"bytes": (ROOT / "tasks/sample" / file).read_bytes(), "path": file},
            "query": f"A photo of {sought}",
            "relevant": int(shown == sought),
            "inat24_image_id": number,
        }
        for sought in photos
        for number, (shown, file) in enumerate(photos.items())
    ]
    write_rows(tmp_path / "animals/test-0.parquet", rows)
    return tmp_path / "animals"


def test_photos_are_ranked_by_a_real_models_p_yes(coarse, animals):
    """It says Yes to every photo, so its own log-probabilities decide where the bee belongs."""
    result = harness.evaluate(coarse, "inquire-rerank", data=animals, limit=1, perturb=["no-image"])
    journal = map(json.loads, Path(result.run, "journal.jsonl").read_text().splitlines())
    logprobs = {entry["key"]: entry["reply"]["logprobs"] for entry in journal}
    photos, chances = result.records()[:3], []
    for key in photos["keys"]:
        yes, no = (sum(exp(p) for said, p in logprobs[key] if said == w) for w in ("Yes", "No"))
        chances.append(yes / (yes + no))
    assert result.counts["answered"] == 6
    assert len(set(chances)) == 3
    assert list(photos["verdict_confidence"]) == pytest.approx(chances)
    place_of_the_bee = sum(chance >= chances[0] for chance in chances)
    assert result.metrics["ap"].value == pytest.approx(1 / place_of_the_bee)
    assert result.metrics["perturb/no-image/ap"].value == pytest.approx(1 / 3)


def test_an_encoder_embeds_each_photo_and_text_once_and_ranks_by_similarity(animals):
    first = harness.evaluate(ENCODER, "inquire-rerank", data=animals)
    assert first.status == "complete"
    assert first.metrics["ap"].value == 1
    assert first.cost_usd == 0
    assert harness.show_cache()[0]["replies"] == 3 + 3
    assert harness.score(first.run).metrics == first.metrics
    flipped = harness.evaluate(ENCODER, "inquire-rerank", data=animals, perturb=["flip"])
    assert flipped.metrics["perturb/flip/ap"].value == 1
    run("eval", "--backend", ENCODER, "--task", "sample").assert_refused("retrieval task")


def test_rank_by_rank_with_token_confidence_and_explain_then_judge(miniature):
    stepwise = harness.evaluate(
        miniature, "sample", limit=1, strategy="rank-by-rank", factors={"confidence": "logprobs"}
    )
    [record] = stepwise.records().to_dict("records")
    assert re.match(r" ?Order: \w+\n\n ?Family: \w+", record["reply"])
    assert 0 < record["order_confidence"] < 1
    explained = harness.evaluate(miniature, "sample", limit=1, factors={"explain": "on"})
    judged = harness.judge(explained.run, miniature, constrain=True)
    assert judged.counts["answered"] == 1
    assert judged.metrics["judge/incomplete_rate"].value == 0


def test_batches_are_of_like_lengths_longest_first(miniature, tmp_path, monkeypatch):
    from harness.backends.local.hf_generation import Generator

    batches = []

    def watched(self, calls):
        batches.append([len(call.request.messages[-1].text) for call in calls])
        return [Reply("Yes")] * len(calls)

    monkeypatch.setattr(Generator, "_batch", watched)
    data = BioInteract(tmp_path / "bio", TRIPLETS[:1], photos_each=1)
    harness.evaluate(miniature, data.task, data=data.root, options={"batch_size": 3})
    assert [len(batch) for batch in batches] == [3, 3, 1]
    lengths = [length for batch in batches for length in batch]
    assert lengths == sorted(lengths, reverse=True)


def submit_to_challenge(backend, data):
    """Check that a constrained reply has the challenge's form and is submitted.

    The form cannot make the words Latin: the real model calls a moose "Alpine elk".
    """
    result = harness.evaluate(backend, data.task, data=data.root, limit=1, constrain=True)
    for reply, status in result.records()[["reply", "status"]].to_numpy():
        assert re.fullmatch(r" ?(None|(Species: (Unknown|[A-Z][a-z]+ [a-z]+)\n?)+)", reply)
        assert status == "answered" or "Alpine elk" in reply
    assert len(result.submission.read_text().splitlines()) == 1 + result.counts["samples"]
    return result


def test_a_model_of_the_hub_is_pinned_to_a_commit_and_enters_snakeclef(tmp_path):
    result = submit_to_challenge(MODEL, layouts.snakeclef(tmp_path / "data", photos_each=1))
    assert re.fullmatch("[0-9a-f]{40}", spec_of(result.run)["backend"]["settings"]["revision"])


@pytest.mark.parametrize("lay_out", [layouts.plantclef, layouts.snakeclef])
def test_a_constrained_reply_enters_a_challenge(miniature, tmp_path, lay_out):
    submit_to_challenge(miniature, lay_out(tmp_path / "data"))
