"""--batch, through both SDKs."""

import shutil
import struct

import pytest

from harness.dispatch import batches
from harness.storage import periods
from tests.support.command import eval_arguments, evaluate, finish, fork, wait_until
from tests.support.provider_replies import Http
from tests.support.specimens import photo_bytes

pytestmark = pytest.mark.server

RATES = {"gpt-4o": (2.5, 10), "claude-sonnet-4-6": (3, 15)}


@pytest.fixture(params=RATES)
def backend(request):
    return request.param


@pytest.fixture
def batch(data, backend):
    return lambda *flags: evaluate(data, "--batch", *flags, backend=backend)


@pytest.fixture
def service(provider):
    return provider.batches


def test_submit_then_collect_at_half_price_into_the_same_cache(
    data, provider, service, backend, batch
):
    full_price = evaluate(data, "--dry-run", backend=backend).json["cost_usd"]
    assert batch("--dry-run").json["cost_usd"] == pytest.approx(full_price / 2)
    for _ in range(2):
        pending = batch()
        assert pending.code == 3
        assert pending.json["cost_usd"] == 0
        assert len(service.submitted) == 12
        assert "Waiting for 12 requests in 1 batch" in pending.err
    assert [batch("--dry-run").json[key] for key in ("requests", "pending")] == [0, 12]
    service.finish()
    done = batch()
    assert done.code == 0
    assert done.value("known/species/f1") == 1
    assert done.value("abstention/h") == 1
    assert done.json["cost_usd"] == pytest.approx(provider.billed(*RATES[backend]) / 2)
    live = evaluate(data, "--results", "live", backend=backend)
    assert live.counts["cached"] == 12
    assert provider.arrivals == []


def test_the_responses_api_can_be_batched(data, service):
    evaluate(data, "--batch", backend="gpt-5.5-pro")
    service.finish()
    assert evaluate(data, "--batch", backend="gpt-5.5-pro").value("known/species/f1") == 1


@pytest.mark.slow
def test_expired_requests_are_submitted_again_and_rejected_ones_reported(
    data, provider, service, batch
):
    rejection = Http(400, {"error": {"type": "invalid_request_error", "message": "Bad image."}})
    provider.script = data.perfect_but(
        {1: rejection, 2: Http(500, {"error": {"type": "api_error"}})}
    )
    batch()
    service.finish(expire_after=8)
    partly = batch()
    assert partly.code == 3
    assert partly.counts["answered"] == 6
    assert len(service.submitted) == 12 + 5
    assert "Waiting for 5 requests" in partly.json["stopped"]
    assert "Bad image" in partly.json["failures"][data.names[1]]
    provider.script = data.perfect
    for _ in range(2):
        service.finish()
        done = batch()
    assert done.code == 0
    assert len(provider.answered) == 12


def test_a_batch_that_fails_whole_says_why_and_can_be_tried_again(data, service):
    evaluate(data, "--batch")
    service.finish(status="failed")
    assert "Token limit" in evaluate(data, "--batch").json["stopped"]
    assert len(service.all) == 1
    evaluate(data, "--batch")
    assert len(service.all) == 2


def test_a_batch_that_is_not_found_is_given_up_only_on_request(service, batch):
    batch()
    service.all.clear()
    for _ in range(2):
        assert "--abandon-batches" in batch().err
    assert not service.all
    assert "Waiting for 12 requests" in batch("--abandon-batches").err
    assert len(service.submitted) == 12


@pytest.mark.slow
@pytest.mark.parametrize("garbled", ["/(content|results)$", "/batches$", "/batch_0$"])
def test_an_unreadable_answer_about_a_batch_never_means_that_it_is_lost(service, batch, garbled):
    service.mishaps = ["unanswered"]
    batch()
    service.finish()
    service.garbled = garbled
    assert batch("--retries", 0).code == 3
    assert len(service.submitted) == 12
    service.garbled = None
    assert batch().code == 0
    assert len(service.submitted) == 12


def test_an_expired_batch_is_not_asked_live_without_consent(
    data, provider, service, backend, batch
):
    batch("--price", "40000,0", "--max-cost", 9000)
    service.finish(expire_after=0)
    codes = [evaluate(data, "--price", "40000,0", backend=backend).code for _ in range(2)]
    assert codes == [3, 2]
    assert provider.arrivals == []


def test_a_batch_that_cannot_be_looked_at_is_not_submitted_again(service, batch, monkeypatch):
    batch()
    with monkeypatch.context() as patch:
        for provider in ("OPENAI", "ANTHROPIC"):
            patch.setenv(f"{provider}_API_KEY", "wrong")
        assert "could not be fetched" in batch().err
    service.finish()
    assert batch().code == 0
    assert len(service.submitted) == 12


@pytest.mark.slow
@pytest.mark.parametrize("mishap", ["refused", "lost", "unanswered"])
def test_a_submission_that_goes_wrong_is_made_exactly_once(service, batch, monkeypatch, mishap):
    monkeypatch.setattr(batches, "_SECONDS_TO_APPEAR", 0)
    service.mishaps = [mishap]
    assert batch().code == 3
    assert batch().code == 3
    assert len(service.submitted) == 12
    service.finish()
    assert batch().code == 0
    assert len(service.submitted) == 12


@pytest.mark.slow
def test_a_kill_during_submission_does_not_submit_twice(data, service, backend, batch):
    service.mishaps = ["slow"]
    process = fork(*eval_arguments(data, "--batch", backend=backend))
    wait_until(lambda: service.all)
    process.kill()
    finish(process)
    batch()
    service.finish()
    assert batch().code == 0
    assert len(service.submitted) == 12


def test_a_strangers_batch_of_the_same_size_is_not_taken_for_ours(data, service):
    theirs = service.add("anthropic", "/v1/messages", {f"other-{n}": {} for n in range(12)})
    theirs.results = [(key, None, None) for key in theirs.requests]
    service.mishaps = ["lost"]
    for _ in range(2):
        evaluate(data, "--batch", backend="claude-sonnet-4-6")
    service.finish()
    assert evaluate(data, "--batch", backend="claude-sonnet-4-6").code == 0


@pytest.mark.slow
@pytest.mark.parametrize("lost", ["cache", "results"])
def test_either_folder_alone_remembers_a_batch(service, batch, lost):
    batch()
    shutil.rmtree(lost)
    batch()
    service.finish()
    assert batch().code == 0
    assert len(service.submitted) == 12


@pytest.mark.slow
def test_a_live_or_wider_command_does_not_pay_again_for_a_batch(
    data, provider, service, backend, batch
):
    batch("--limit", 2)
    live = evaluate(data, backend=backend)
    assert live.code == 3
    assert live.counts["answered"] == 8
    assert len(provider.arrivals) == 8
    service.finish()
    assert evaluate(data, backend=backend).code == 0
    assert batch("--limit", 2).code == 0
    assert len(provider.answered) == 12


def test_a_batch_is_collected_across_the_turn_of_a_quarter(service, batch, monkeypatch):
    batch()
    service.finish()
    monkeypatch.setattr(periods, "current_quarter", lambda: "2099-Q1")
    assert batch().code == 0
    assert len(service.submitted) == 12


def test_running_batches_count_against_the_cap(service, batch):
    worst_each = batch("--dry-run", "--max-tokens", 1024).json["max_cost_usd"] / 12
    for _ in range(2):
        assert "--max-cost" in batch("--max-cost", 5.5 * worst_each).json["stopped"]
        assert len(service.submitted) == 5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("backend", "most_bytes", "photos"),
    [("gpt-4o", 200_000_000, 28), ("claude-sonnet-4-6", 256_000_000, 36)],
)
def test_more_bytes_than_one_batch_holds_are_split(crowd, service, backend, most_bytes, photos):
    data, small = crowd(photos), photo_bytes(0)
    # Huffman tables that the real ones replace make a JPEG heavy, and cost little to decode.
    tables = (bytes(16) + b"\xff" + bytes(255)) * 240
    segment = b"\xff\xc4" + struct.pack(">H", 2 + len(tables)) + tables
    heavy = small[:20] + segment * 84 + small[20:]
    assert photos * len(heavy) * 4 / 3 > most_bytes
    for number, name in enumerate(data.names):
        (data.root / name).write_bytes(heavy + struct.pack("B", number))
    waiting = evaluate(data, "--batch", "--originals", backend=backend)
    assert f"Waiting for {photos} requests" in waiting.err
    assert len(service.all) > 1
    assert len(set(service.submitted)) == len(service.submitted) == photos


@pytest.mark.xdist_group("litellm")
def test_a_route_without_batches_refuses(data, provider):
    evaluate(data, "--batch", backend="grok-4").assert_refused("--batch", "openai and anthropic")
