"""Opt-in checks against a real vLLM. They ask only about plumbing, so any vision model will do.

HARNESS_VLLM_MODEL names the model. With HARNESS_VLLM_URL they ask that server. Without it they
start an engine, with the options in HARNESS_VLLM_OPTIONS, a JSON object.
"""

import json
import os
import re
from pathlib import Path

import pytest

import harness
from tests.support.command import finish, start
from tests.support.published import Inquire

MODEL, URL = os.environ.get("HARNESS_VLLM_MODEL"), os.environ.get("HARNESS_VLLM_URL")
OPTIONS = json.loads(os.environ.get("HARNESS_VLLM_OPTIONS", "{}"))

pytestmark = pytest.mark.skipif(not MODEL, reason="set HARNESS_VLLM_MODEL to run these")


def ask(*flags):
    where = (
        ["--base-url", URL]
        if URL
        else [f"--option={k}={json.dumps(v)}" for k, v in OPTIONS.items()]
    )
    return finish(start("eval", "--backend", f"vllm:{MODEL}", "--json", *where, *flags), 1800)


def test_replies_keep_to_the_pattern_and_carry_their_tokens():
    done = ask("--task", "sample", "--set", "confidence=logprobs", "--max-tokens", 100)
    assert done.code == 0, done.err
    assert done.counts == {"samples": 9, "answered": 9}, done.err
    pattern = json.loads(Path(done.json["run"], "run.json").read_text())["spec"]["params"][
        "pattern"
    ]
    records = harness.score(done.json["run"]).records()
    assert all(re.fullmatch(pattern, reply) for reply in records.reply)
    assert records.reply.nunique() > 4, "the model does not seem to see the photos"
    assert records.order_confidence.dropna().between(0, 1, inclusive="right").sum() > 4


def test_first_token_logprobs_rank_and_an_overlong_prompt_fails_alone(tmp_path):
    data = Inquire(tmp_path / "inquire", {"a black square": [1, 0, 0], "moth " * 300_000: [1]})
    done = ask("--task", data.task, "--data", data.root)
    assert done.code == 3, done.err[-2000:]
    assert done.counts == {"samples": 4, "answered": 3, "failed": 1}, done.err[-2000:]
    assert done.json["stopped"] is None
    assert "length" in next(iter(done.json["failures"].values()))
    chances = harness.score(done.json["run"]).records().verdict_confidence.dropna()
    assert chances.between(0, 1, inclusive="neither").sum() == 3
