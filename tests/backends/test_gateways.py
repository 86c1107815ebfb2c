"""Azure, Bedrock, Vertex, OpenRouter and Ollama, and what is the same by every route."""

import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import harness
from tests.support.command import evaluate
from tests.support.provider import KEY
from tests.support.provider_clouds import service_account
from tests.support.provider_replies import Http, Says
from tests.support.proxies import socks_proxy
from tests.support.specimens import KNOWN, Specimens, photo_number

pytestmark = pytest.mark.server

BEDROCK = "bedrock:us.anthropic.claude-sonnet-4-6"
GATEWAYS = [
    "azure:gpt-5.6-sol",
    "openrouter:anthropic/claude-sonnet-4.6",
    "ollama:qwen3-vl:8b",
    BEDROCK,
    "vertex:gemini-3-flash-preview",
    "vertex:claude-sonnet-4-6",
]
through_litellm = pytest.mark.xdist_group("litellm")


@pytest.fixture(autouse=True)
def _google_account(provider, monkeypatch, request):
    if "vertex" in request.node.name:
        account = service_account(f"{provider.url}/google/token")
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", account)


@pytest.fixture
def large(tmp_path, provider):
    """One photo of 12 megapixels."""
    data = Specimens(tmp_path / "large", KNOWN[:1], [], 1, size=(4032, 3024))
    provider.script = data.perfect
    return data


@pytest.mark.parametrize("backend", GATEWAYS)
def test_a_gateway_answers_thinks_and_is_cached(data, provider, backend):
    provider.script = lambda asked: Says(
        data.perfect(asked), "length" if photo_number(asked) == 0 else "end", thoughts="Wings."
    )
    done = evaluate(data, "--thinking", "on", backend=backend)
    assert done.counts == {"samples": 12, "answered": 11, "truncated": 1}
    assert done.json["cost_usd"] is not None
    assert set(harness.score(done.json["run"]).records()["thoughts"]) == {"Wings."}
    assert evaluate(data, "--thinking", "on", backend=backend).counts["cached"] == 12
    stored = b"".join(file.read_bytes() for file in Path().glob("[cr]*/**/*") if file.is_file())
    assert KEY.encode() not in stored


@through_litellm
@pytest.mark.parametrize(
    ("direct", "others"),
    [
        ("gpt-5.6-sol", ["azure:gpt-5.6-sol", "openrouter:openai/gpt-5.6-sol"]),
        ("gpt-5.6-sol", ["litellm:azure/gpt-5.6-sol", "litellm:openrouter/openai/gpt-5.6-sol"]),
        ("claude-opus-4-8", ["bedrock:us.anthropic.claude-opus-4-8", "vertex:claude-opus-4-8"]),
        ("claude-opus-4-8", ["openrouter:anthropic/claude-opus-4.8"]),
        (
            "claude-haiku-4-5",
            [
                "bedrock:eu.anthropic.claude-haiku-4-5-20251001-v1:0",
                "vertex:claude-haiku-4-5@20251001",
            ],
        ),
        ("gemini-3-flash-preview", ["vertex:gemini-3-flash-preview"]),
    ],
)
def test_a_model_has_the_same_cap_photo_rule_and_price_by_any_route(large, direct, others):
    def estimate(backend):
        found = harness.estimate(backend, large.task, data=large.root)
        return found.input_tokens, found.max_cost_usd

    assert estimate(direct)[1] > 0
    assert [*map(estimate, others)] == [estimate(direct)] * len(others)


@pytest.mark.parametrize("backend", ["azure:gpt-5.6-sol", "openrouter:openai/gpt-5.6-sol"])
def test_a_gateway_is_billed_for_the_photo_that_was_estimated(large, provider, backend):
    expected = evaluate(large, "--dry-run", backend=backend).json["input_tokens"]
    evaluate(large, backend=backend)
    [asked] = provider.asked
    assert asked.image.size == (1824, 1368)
    assert asked.max_tokens == 8192
    assert expected == pytest.approx(asked.input_tokens, rel=0.02)


@pytest.mark.parametrize(
    "backend",
    ["gpt-99", "claude-opus-9", "gemini-flash-latest", "gemini-9-pro", "openrouter:new/model"],
)
def test_a_model_newer_than_the_tables_has_room_to_think(data, backend):
    found = harness.estimate(backend, data.task, data=data.root, limit=1, price=[0, 1e6])
    assert found.max_cost_usd == (8192 + 32_000) * found.requests  # With a second try.


def test_a_deployment_is_told_its_model(large, provider):
    unknown = evaluate(large, "--dry-run", backend="azure:my-deployment")
    assert unknown.json["cost_usd"] is None
    assert "--option model=NAME" in unknown.err
    done = evaluate(large, "--option", "model=gpt-5.6-sol", backend="azure:my-deployment")
    assert done.json["cost_usd"] > 0
    assert provider.asked[0].image.size == (1824, 1368)


@pytest.mark.parametrize(
    ("address", "version", "query"),
    [
        ("/azure/", None, {}),
        ("/azure/openai/v1/", None, {}),
        ("/azure", "2025-04-01-preview", {"api-version": "2025-04-01-preview"}),
        (
            "/azure/openai/deployments/gpt-4o/chat/completions?api-version=1",
            None,
            {"api-version": "1"},
        ),
    ],
)
def test_azures_addresses(data, provider, monkeypatch, address, version, query):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", provider.url + address)
    monkeypatch.setenv("OPENAI_API_VERSION", version or "")
    assert evaluate(data, backend="azure:gpt-4o").code == 0
    assert provider.queries[0] == query


def test_azure_without_a_key_signs_in_or_says_how(data, monkeypatch):
    monkeypatch.delenv("AZURE_OPENAI_API_KEY")
    monkeypatch.setitem(sys.modules, "azure.identity", None)
    evaluate(data, backend="azure:gpt-4o").assert_refused("AZURE_OPENAI_API_KEY", '".[azure]"')
    identity = SimpleNamespace(
        DefaultAzureCredential=object, get_bearer_token_provider=lambda *_: lambda: KEY
    )
    monkeypatch.setitem(sys.modules, "azure.identity", identity)
    monkeypatch.setitem(sys.modules, "azure.core.exceptions", SimpleNamespace(AzureError=OSError))
    assert evaluate(data, backend="azure:gpt-4o").code == 0


@through_litellm
def test_azure_through_litellm_needs_no_api_version(data, provider, monkeypatch):
    monkeypatch.setenv("AZURE_API_KEY", KEY)
    monkeypatch.setenv("AZURE_API_BASE", f"{provider.url}/azure")
    assert evaluate(data, backend="litellm:azure/gpt-5.6-sol").code == 0


@through_litellm
def test_bedrock_with_a_profile_or_with_nothing(data, monkeypatch):
    monkeypatch.delenv("AWS_BEARER_TOKEN_BEDROCK")
    for variable in ("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE"):
        monkeypatch.setenv(variable, "aws.ini")
    evaluate(data, backend=BEDROCK).assert_refused("AWS_BEARER_TOKEN_BEDROCK", "AWS_PROFILE")
    Path("aws.ini").write_text(f"[lab]\naws_access_key_id = {KEY}\naws_secret_access_key = x\n")
    monkeypatch.setenv("AWS_PROFILE", "lab")
    assert evaluate(data, backend=BEDROCK).code == 0


@through_litellm
def test_bedrock_with_a_role(data, provider, monkeypatch):
    """As a container gets one: from an address that its environment names."""
    monkeypatch.delenv("AWS_BEARER_TOKEN_BEDROCK")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", "absent")
    monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", f"{provider.url}/aws/role")
    assert evaluate(data, backend=BEDROCK).code == 0


@through_litellm
def test_google_without_credentials_says_how_to_get_them(data, monkeypatch, tmp_path):
    monkeypatch.setenv("CLOUDSDK_CONFIG", str(tmp_path))
    evaluate(data, backend="vertex:gemini-3-flash-preview").assert_refused("gcloud auth")


@through_litellm
def test_ollama_through_litellm_needs_no_key_and_shows_truncation(data, provider, monkeypatch):
    monkeypatch.setenv("OLLAMA_API_BASE", f"{provider.url}/ollama")
    provider.script = lambda asked: Says("Order: Lepi", "length")
    assert evaluate(data, backend="litellm:ollama/qwen3-vl:8b").counts["truncated"] == 12


@pytest.mark.parametrize(
    ("host", "address"),
    [
        ("", "http://localhost:11434/v1"),
        ("127.0.0.1", "http://127.0.0.1:11434/v1"),
        ("127.0.0.1:9", "http://127.0.0.1:9/v1"),
    ],
)
def test_ollamas_address_is_read_as_ollama_reads_it(data, monkeypatch, host, address):
    def folder(**settings):
        return harness.estimate("ollama:llava", data.task, data=data.root, **settings).run

    monkeypatch.setenv("OLLAMA_HOST", host)
    assert folder() == folder(base_url=address)
    assert folder() != folder(base_url="http://127.0.0.1:7")


@pytest.mark.parametrize(
    ("backend", "status", "error"),
    [
        ("grok-4", 403, {"message": "Content violates usage guidelines. SAFETY_CHECK_TYPE_BIO"}),
        ("gpt-5.6-sol", 400, {"message": "This request was blocked.", "code": "bio_policy"}),
        ("azure:gpt-4o", 400, {"message": "The response was filtered.", "code": "content_filter"}),
        ("openrouter:openai/gpt-4o", 403, {"message": "Your input was flagged", "code": 403}),
        ("openrouter:openai/gpt-4o", 200, {"message": "Failed moderation", "code": 403}),
        ("gpt-5.5-pro", 200, {"message": "Blocked.", "code": "bio_policy"}),
        (BEDROCK, 400, {"message": "Output blocked by content filtering policy"}),
    ],
)
def test_a_policy_block_is_a_refusal(data, provider, backend, status, error):
    provider.script = data.perfect_but({0: Http(status, {"status": "failed", "error": error})})
    done = evaluate(data, backend=backend)
    assert done.code == 0
    assert done.counts == {"samples": 12, "answered": 11, "refused": 1}
    assert done.json["cost_usd"] > 0
    assert evaluate(data, backend=backend).counts["cached"] == 12


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (403, "<html>Blocked by the web content_filter. Your request was flagged.</html>"),
        (400, {"error": {"message": "Unrecognized request argument supplied: content_filter"}}),
    ],
)
def test_an_error_that_only_sounds_like_a_block_is_not_cached(data, provider, status, body):
    provider.script = lambda asked: Http(status, body)
    assert evaluate(data).counts == {"samples": 12, "failed": 12}


def test_an_alias_of_a_model_that_rejects_max_tokens(data, provider):
    error = "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    rejection = Http(400, {"error": {"message": error, "code": "unsupported_parameter"}})
    provider.script = lambda a: rejection if "max_tokens" in a.body else data.perfect(a)
    done = evaluate(data, "--base-url", f"{provider.url}/ollama/v1", backend="openai:qwen3-vl:8b")
    assert done.counts == {"samples": 12, "answered": 12}


def test_azures_address_may_not_name_another_deployment(data, provider):
    url = f"{provider.url}/azure/openai/deployments/gpt-4o/chat/completions?api-version=1"
    evaluate(data, "--base-url", url, backend="azure:gpt-5.6-sol").assert_refused(
        "deployment gpt-4o"
    )


def test_a_policy_block_in_a_batch_is_a_refusal(data, provider):
    provider.script = data.perfect_but({0: Http(400, {"error": {"code": "bio_policy"}})})
    evaluate(data, "--batch")
    provider.batches.finish()
    assert evaluate(data, "--batch").counts["refused"] == 1


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (400, {"message": "Your account is on hold.", "code": "organization_on_hold"}),
        (400, {"message": "This model does not take the effort parameter."}),
        (422, {"message": "unknown variant `image_url`, expected `text`"}),
        (422, {"message": "Unexpected fields in the request: {'store'}"}),
    ],
)
def test_a_rejection_of_every_request_stops_the_run(crowd, provider, status, error):
    data = crowd(40)
    provider.script = lambda asked: Http(status, {"error": error})
    done = evaluate(data, "--concurrency", 1)
    assert done.code == 3
    assert len(provider.asked) <= 4
    assert error["message"][:20] in done.json["stopped"]


def test_samples_that_are_always_rejected_do_not_shut_out_the_rest(crowd, provider):
    data = crowd(12)
    provider.script = data.perfect_but(dict.fromkeys(range(6), Http(400, "Bad request.")))
    evaluate(data, "--concurrency", 1)
    assert evaluate(data, "--concurrency", 1).counts["answered"] == 6


def test_a_server_that_knows_only_max_tokens_keeps_the_cap(data, provider):
    evaluate(
        data,
        "--base-url",
        f"{provider.url}/ollama/v1",
        "--max-tokens",
        50,
        backend="openai:qwen3-vl:8b",
    )
    assert {asked.max_tokens for asked in provider.asked} == {50}


def test_a_reply_past_its_cap_is_kept_and_stops_the_run(data, provider):
    provider.script = lambda asked: data.perfect(asked) + "\nAnd so on." * 100
    flags = ["--base-url", f"{provider.url}/ollama/v1", "--max-tokens", 50, "--concurrency", 1]
    done = evaluate(
        data, *flags, "--option", "cap=max_completion_tokens", backend="openai:qwen3-vl:8b"
    )
    assert done.code == 3
    assert done.counts["answered"] == 1
    assert len(provider.asked) == 1
    assert "ignores the limit" in done.err


@pytest.mark.parametrize(
    ("backend", "path"), [("gpt-4o", "/openai/v1"), ("claude-sonnet-4-6", "/anthropic")]
)
def test_a_base_url_may_have_a_query(data, provider, backend, path):
    done = evaluate(data, "--base-url", f"{provider.url}{path}?api-version=1", backend=backend)
    assert done.code == 0
    assert provider.queries[0] == {"api-version": "1"}


@pytest.mark.parametrize("backend", ["gpt-4o", "claude-sonnet-4-6"])
def test_a_socks_proxy_is_used(data, provider, monkeypatch, backend):
    for name in ("http_proxy", "no_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    with socks_proxy(provider.url) as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy.url)
        assert evaluate(data, backend=backend).code == 0
    assert proxy.connections


@pytest.mark.parametrize(
    ("backend", "size", "detail"),
    [("gpt-5.6-sol", (4032, 3024), "original"), ("gpt-4o", (4032, 3024), "high")],
)
def test_originals_are_seen_whole_where_the_model_can(large, provider, backend, size, detail):
    expected = evaluate(large, "--originals", "--dry-run", backend=backend).json["input_tokens"]
    evaluate(large, "--originals", backend=backend)
    [asked] = provider.asked
    [photo] = [p for p in asked.body["messages"][-1]["content"] if "image_url" in p]
    assert asked.image.size == size
    assert photo["image_url"]["detail"] == detail
    assert expected == pytest.approx(asked.input_tokens, rel=0.05)


@pytest.mark.parametrize("backend", ["gpt-5.2", "gpt-4.1-mini"])
def test_the_photo_rule_of_6144_patches(large, provider, backend):
    dry = evaluate(large, "--dry-run", backend=backend)
    evaluate(large, backend=backend)
    assert "no published formula" not in dry.err
    assert provider.asked[0].image.size == (2048, 1536)
    assert dry.json["input_tokens"] == pytest.approx(provider.asked[0].input_tokens, rel=0.02)


def test_replies_bought_before_a_photo_rule_was_known_still_hit(large, provider, monkeypatch):
    from harness.backends.pricing import model_facts

    rows = [row for row in model_facts._table()["openai"] if "mini" not in row["match"]]
    with monkeypatch.context() as before:
        before.setitem(model_facts._table(), "openai", rows)
        provider.script = lambda asked: Http(
            200, {"choices": [{"message": {"content": "Unknown"}}]}
        )
        evaluate(large, backend="gpt-4.1-mini")
    assert provider.asked[0].image.size == (4032, 3024)
    assert evaluate(large, backend="gpt-4.1-mini").counts["cached"] == 1


def test_commentary_is_left_out_of_the_answer(data, provider):
    def message(phase, text):
        return {
            "type": "message",
            "phase": phase,
            "content": [{"type": "output_text", "text": text}],
        }

    def script(asked):
        output = [
            message("commentary", "Order: Diptera\n"),
            message("final_answer", data.perfect(asked)),
        ]
        return Http(200, {"status": "completed", "output": output})

    provider.script = script
    result = harness.evaluate("gpt-5.5-pro", data.task, data=data.root)
    assert result.metrics["known/order/f1"].value == 1
    assert set(result.records()["thoughts"]) == {"Order: Diptera\n"}


def test_a_large_run_at_an_unknown_price_needs_consent(crowd, provider):
    data = crowd(400)
    Path("long.jinja").write_text("Name it. " * 4000)
    done = evaluate(data, "--prompt", "long.jinja", backend="claude-opus-9")
    done.assert_refused("price is unknown", "--price", "--max-cost")
    assert not provider.asked
    assert evaluate(data, "--prompt", "long.jinja", "--limit", 1, backend="claude-opus-9").code == 0
