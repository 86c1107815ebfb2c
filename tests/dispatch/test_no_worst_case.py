"""--max-cost where a call can cost more than its formula says."""

import pytest

import harness
from tests.support.command import eval_arguments, evaluate, run
from tests.support.provider_replies import Http, Says, chat_body
from tests.support.specimens import Specimens, made_up_lineages

PRICE = ["--price", "3,15"]


def billing(data, **usage):
    """A model that is always right, and whose responses say this of their usage."""

    def script(asked):
        body = chat_body(asked, Says(data.perfect(asked)))
        return Http(200, body | {"usage": {"prompt_tokens": 1000, "completion_tokens": 30} | usage})

    return script


THINKS = {"total_tokens": 21_030, "completion_tokens_details": {"reasoning_tokens": 20_000}}
EACH = (3 * 1000 + 15 * 20_030) / 1e6


@pytest.mark.parametrize(
    ("backend", "usage"), [("grok-4", THINKS), ("gpt-4o", {"completion_tokens": 20_030})]
)
@pytest.mark.parametrize("cap", [0.5, 5])
def test_the_cost_is_learnt_from_one_call_and_the_cap_holds(crowd, provider, backend, usage, cap):
    data = crowd(40)
    provider.script = billing(data, **usage)
    flags = [*PRICE, "--max-tokens", 500, "--max-cost"]
    done = evaluate(data, *flags, cap, backend=backend)
    assert done.json["cost_usd"] == pytest.approx(EACH * len(provider.asked))
    assert cap - 1.5 * EACH < done.json["cost_usd"] <= cap
    assert done.code == 3
    assert "--max-cost" in done.json["stopped"]
    assert evaluate(data, *flags, 0.2, backend=backend).json["cost_usd"] == 0


def test_what_one_cell_learns_holds_for_the_others(data, provider):
    provider.script = billing(data, completion_tokens=20_030)
    run("ablate", *eval_arguments(data, *PRICE, "--vary", "format", "--max-cost", 0.5)[1:])
    assert len(provider.asked) == 1


@pytest.mark.xdist_group("litellm")
def test_a_model_whose_thinking_has_no_cap_has_no_worst_case(data):
    found = harness.estimate("grok-4", data.task, data=data.root)
    assert found.max_cost_usd is None
    assert found.cost_usd > 0


@pytest.mark.parametrize(
    "usage",
    [
        {"cost": 0.5},
        {"cost": 0.1, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.4}},
    ],
)
@pytest.mark.parametrize(
    "backend", ["openrouter:openai/gpt-4o", "litellm:openrouter/openai/gpt-4o"]
)
def test_the_charge_that_a_provider_states_is_what_is_spent(data, provider, backend, usage):
    provider.script = billing(data, **usage)
    done = evaluate(data, "--max-cost", 1.4, backend=backend)
    assert done.json["cost_usd"] == pytest.approx(1)
    assert len(provider.asked) == 2


def test_a_stated_charge_needs_no_price(data, provider):
    provider.script = billing(data, cost=0.5)
    assert evaluate(data, backend="openrouter:qwen/qwen3-vl-8b-thinking").json["cost_usd"] == 6


@pytest.mark.parametrize("price", ["2,5,10", "0,15,0.6"])
def test_a_price_with_a_decimal_comma_is_refused(data, price):
    evaluate(data, "--price", price, "--dry-run").assert_refused("--price", "2.5,10")


@pytest.mark.parametrize(
    "route", ["gpt-4o", "gpt-4o --option api=responses", "azure:gpt-4o", "litellm:openai/gpt-5.2"]
)
def test_the_tier_that_the_price_is_for_is_asked_for(data, provider, route):
    backend, *flags = route.split()
    evaluate(data, "--limit", 1, *flags, backend=backend)
    assert provider.asked[-1].body["service_tier"] == "default"
    evaluate(data, *flags, *PRICE, "--extra-body", '{"service_tier": "flex"}', backend=backend)
    assert provider.asked[-1].body["service_tier"] == "flex"


def test_a_gateway_that_knows_no_tier_is_asked_without(data, provider):
    unknown = Http(400, {"error": {"message": "Unrecognized request argument: service_tier"}})
    provider.script = lambda asked: unknown if "service_tier" in asked.body else data.perfect(asked)
    assert evaluate(data).counts["answered"] == 12


def test_claudes_fast_mode_needs_its_price(data):
    done = evaluate(data, "--extra-body", '{"speed": "fast"}', backend="claude-opus-4-8")
    done.assert_refused("speed", "--price")


@pytest.mark.parametrize("backend", ["claude-opus-5-6", "claude-sonnet-5-6"])
def test_the_newest_claudes_have_a_price(data, backend):
    assert evaluate(data, "--max-cost", 5, backend=backend).json["cost_usd"] > 0


@pytest.mark.parametrize(("backend", "path"), [("grok-4", "xai"), ("gpt-4o", "openai")])
def test_cheap_first_replies_let_no_flood_of_dear_ones_out(crowd, provider, backend, path):
    data = crowd(60)
    cheap, dear = billing(data), billing(data, completion_tokens=20_030)
    provider.script = lambda asked: (cheap if len(provider.asked) < 30 else dear)(asked)
    flags = [*PRICE, "--max-tokens", 500, "--base-url", f"{provider.url}/{path}/v1"]
    done = evaluate(data, *flags, "--max-cost", 1, backend=backend)
    assert 1 - 1.5 * EACH < done.json["cost_usd"] <= 1


@pytest.mark.xdist_group("litellm")
def test_a_first_call_that_passes_the_cap_is_owned_up_to(data, provider):
    provider.script = billing(data, **THINKS)
    done = evaluate(data, *PRICE, "--max-tokens", 500, "--max-cost", 0.2, backend="grok-4")
    assert len(provider.asked) == 1
    assert "$0.2 was passed" in done.err


def test_several_models_cannot_each_pass_the_cap(tmp_path, provider):
    data = Specimens(tmp_path / "single", made_up_lineages(4), [], 1)
    provider.script = billing(data, completion_tokens=20_030)
    others = [f"--backend={model}" for model in ("gpt-4.1", "gpt-4o-mini", "gpt-4.1-mini")]
    flags = ["--max-tokens", 500, "--max-cost", 0.4, "--base-url", f"{provider.url}/openai/v1"]
    done = evaluate(data, *others, *PRICE, *flags)
    assert len(provider.asked) == 2
    assert "$0.4 was passed" in done.err


@pytest.mark.server
def test_a_batch_at_another_address_begins_with_one_request(data, provider):
    provider.script = billing(data, completion_tokens=20_030)
    flags = [*PRICE, "--batch", "--max-cost", 0.5, "--base-url", f"{provider.url}/openai/v1"]
    for _ in range(2):
        assert "once its cost is known" in evaluate(data, *flags).json["stopped"]
    assert len(provider.batches.submitted) == 1
    provider.batches.finish()
    evaluate(data, *flags)
    assert len(provider.batches.submitted) == 2


@pytest.mark.parametrize("problem", ["Could not store or decode the image", "broken data stream"])
def test_one_bad_photo_changes_no_other_request(data, provider, problem):
    provider.script = data.perfect_but({0: Http(400, {"error": {"message": problem}})})
    assert evaluate(data, "--concurrency", 1).counts["answered"] == 11
    assert {(asked.body["store"], asked.body.get("stream")) for asked in provider.asked} == {
        (False, None)
    }
