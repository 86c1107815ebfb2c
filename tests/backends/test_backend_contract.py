"""What every backend must do. The hosted ones go through their real SDKs to a loopback server."""

import json
from pathlib import Path

import pytest

import harness
from tests.support.command import evaluate
from tests.support.provider import KEY
from tests.support.provider_replies import Cut, Http, Says
from tests.support.specimens import KNOWN, Specimens, lines, photo_number

pytestmark = pytest.mark.server

REMOTE = [
    "gpt-4o",
    "openai:gpt-5.6-sol",
    "gpt-5.5-pro",
    "claude-sonnet-4-6",
    "gemini-3-flash-preview",
    "grok-4",
    "vllm:HuggingFaceTB/SmolVLM-256M-Instruct",
]
LOCAL = pytest.param(
    "hf:miniature",
    marks=[pytest.mark.real_model, pytest.mark.xdist_group("model")],
)
every_backend = pytest.mark.parametrize("backend", [*REMOTE, LOCAL])
remote_backends = pytest.mark.parametrize("backend", REMOTE)


@pytest.fixture
def ask(backend, provider, request):
    if backend == "hf:miniature":
        backend = request.getfixturevalue("miniature")
    flags = {"vllm": ["--base-url", f"{provider.url}/vllm/v1"], "hf": ["--constrain"]}
    return lambda data, *more: evaluate(
        data, *flags.get(backend.split(":")[0], []), *more, backend=backend
    )


@pytest.fixture
def pair(tmp_path, provider):
    specimens = Specimens(tmp_path / "pair", KNOWN[:2], [], photos_each=1)
    provider.script = specimens.perfect
    return specimens


@every_backend
def test_answers_each_sample_once_and_says_who_answered(ask, pair):
    first = ask(pair)
    assert first.code == 0
    assert first.counts == {"samples": 2, "answered": 2}
    assert list(first.json["served_models"].values()) == [2]
    records = harness.score(first.json["run"]).records()
    assert (records.input_tokens > 50).all()
    assert (records.output_tokens > 4).all()
    again = ask(pair, "--results", "elsewhere")
    assert again.counts["cached"] == 2
    assert not again.json["cost_usd"]
    assert again.json["metrics"] == first.json["metrics"]


@every_backend
def test_a_reply_that_hits_the_cap_is_truncated(ask, pair, provider):
    provider.script = lambda asked: Says("Order: Lepi", "length")
    done = ask(pair, "--max-tokens", 3)
    assert done.counts == {"samples": 2, "truncated": 2}
    assert "--max-tokens" in done.err
    assert all(asked.max_tokens == 3 for asked in provider.asked)


@every_backend
def test_a_damaged_photo_fails_alone(ask, pair):
    (pair.root / pair.names[0]).write_bytes(b"not a photo")
    done = ask(pair)
    assert done.code == 3
    assert done.counts == {"samples": 2, "answered": 1, "failed": 1}


@every_backend
def test_an_unknown_option_is_refused(ask, pair, provider):
    ask(pair, "--option", "colour=red").assert_refused("--option", "colour")
    assert not provider.arrivals


@remote_backends
def test_each_reply_reaches_its_own_sample(ask, data, provider):
    provider.script = lambda asked: Says(
        data.perfect(asked), delay=0.05 / (1 + photo_number(asked))
    )
    done = ask(data)
    assert done.value("known/species/f1") == done.value("abstention/h") == 1
    assert len(provider.asked) == 12
    assert all("entomologist" in asked.system for asked in provider.asked)
    assert "temperature" not in json.dumps(provider.asked[0].body)


@pytest.mark.slow
@remote_backends
def test_a_200_without_an_answer_is_classified_and_not_retried(ask, data, provider):
    provider.script = data.perfect_but(
        {
            0: Says("I will not.", "refusal"),
            1: Says(None, "filter"),
            2: Says(None, "length"),
            3: Says(""),
        }
    )
    done = ask(data, "--max-tokens", 500)
    assert done.counts == {"samples": 12, "answered": 8, "refused": 2, "truncated": 1, "invalid": 1}
    assert done.value("known/species/abstain_rate") == 0
    assert done.value("known/species/accuracy") == 0.5
    assert len(provider.asked) == 12


@pytest.mark.slow
@remote_backends
@pytest.mark.parametrize(
    "fault",
    [
        Http(500),
        Http(200, "<html>Sign in to the proxy</html>"),
        Http(200, {"error": {"message": "Upstream fell over."}}),
        Says(lines(KNOWN[3]), "error"),
        Cut,
    ],
    ids=["500", "html", "error-body", "broke-off", "cut"],
)
def test_a_passing_fault_is_retried_by_one_layer_only(ask, pair, provider, fault):
    provider.script = pair.perfect_but({0: fault})
    done = ask(pair, "--retries", 1)
    assert done.code == 3
    assert done.counts == {"samples": 2, "answered": 1, "failed": 1}
    assert [photo_number(asked) for asked in provider.asked].count(0) == 2


@pytest.mark.slow
@remote_backends
def test_a_rate_limit_uses_up_no_retry(ask, pair, provider):
    refusal = Http(429, {"error": {"message": "Slow down.", "code": "slow_down"}})
    provider.script = lambda asked: refusal if len(provider.asked) < 4 else pair.perfect(asked)
    assert ask(pair, "--retries", 0).code == 0
    assert len(provider.asked) == 5


@pytest.mark.slow
@remote_backends
def test_a_rejected_sample_is_the_only_one_asked_again(ask, data, provider):
    error = {"error": {"message": "Could not process image.", "code": "invalid_image"}}
    provider.script = data.perfect_but({5: Http(400, error)})
    first = ask(data)
    assert first.code == 3
    assert len(provider.asked) == 12
    assert "Could not process image" in first.json["failures"][data.names[5]]
    provider.script = data.perfect
    second = ask(data)
    assert second.code == 0
    assert second.counts["cached"] == 11
    assert len(provider.asked) == 13
    assert second.json["run"] == first.json["run"]


@remote_backends
def test_a_key_that_the_server_quotes_is_never_shown_or_stored(ask, pair, provider):
    provider.script = lambda asked: Http(401, {"error": {"message": f"Bad key: {KEY}"}})
    done = ask(pair)
    assert done.code == 3
    assert "Check the API key" in done.err
    assert KEY not in done.out + done.err
    stored = [path for folder in ("results", "cache") for path in Path(folder).rglob("*")]
    assert not any(KEY.encode() in path.read_bytes() for path in stored if path.is_file())
