"""transformers on a real model. It is too small to be right, so these check only the plumbing."""

import json
import re
from pathlib import Path

import pytest

import harness

from .support.command import run

MODEL = "hf:HuggingFaceTB/SmolVLM-256M-Instruct"

pytestmark = [pytest.mark.real_model, pytest.mark.xdist_group("model")]


def test_the_sample_is_constrained_recorded_and_free():
    done = run("eval", "--backend", MODEL, "--task", "sample", "--json")
    assert (done.code, done.counts) == (0, {"samples": 9, "answered": 9})
    assert (done.json["cost_usd"], done.json["period"], done.json["constrained"]) == (0, None, True)
    spec = json.loads(Path(done.json["run"], "run.json").read_text())["spec"]
    assert re.fullmatch("[0-9a-f]{40}", spec["backend"]["settings"]["revision"])
    replies = harness.score(done.json["run"]).records().reply
    assert all(re.fullmatch(spec["params"]["pattern"], reply) for reply in replies)
    assert replies.nunique() > 4, "the model does not seem to see the photos"


def test_batching_does_not_change_a_reply(monkeypatch):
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
            MODEL, "sample", limit=3, factors={"format": "json"}, options=options, **folders
        )
        return [json.loads(reply) for reply in result.records().reply]

    assert replies(batch_size=3) == replies(batch_size=1)
    assert sizes == [3, 1, 1, 1]


def test_a_folder_without_a_model_is_refused(tmp_path):
    (tmp_path / "empty").mkdir()
    run("eval", "--backend", "hf:empty", "--task", "sample").assert_refused("could not be loaded")
