"""Commands of the first release, each with the key that its one request had there."""

import json
from pathlib import Path

import pytest

from tests.support.command import run

KEYS = json.loads((Path(__file__).parents[1] / "fixtures" / "first_release_keys.json").read_text())
EVAL = "eval --task sample --limit 1 --period 2026-Q4 --base-url http://127.0.0.1:9/v1"


@pytest.mark.parametrize(
    ("request_was", "backend"), [(was, backend) for was in KEYS for backend in KEYS[was]]
)
def test_only_a_request_that_was_wrong_is_bought_again(request_was, backend):
    entry = {"format": 1, "backend": "any", "period": "2026-Q4", "reply": {"text": "Unknown"}}
    Path("old.jsonl").write_text(json.dumps(entry | {"key": KEYS[request_was][backend]}))
    assert run("cache", "import", "old.jsonl").code == 0
    found = run(*f"{EVAL} --backend {backend} --dry-run --json".split()).json
    assert found["requests"] == {"right": 0, "wrong": 1}[request_was]
