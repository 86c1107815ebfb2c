"""A strategy and a metric of a user's own."""

import json
import random
import shutil
from pathlib import Path

import pytest

import harness
from tests.support.command import eval_arguments, evaluate, run
from tests.support.guides import blocks, run_commands
from tests.support.provider_replies import Http, Says
from tests.support.specimens import KNOWN, ROOT, lines, photo_number

ACCURACY = "known/species/accuracy"


@pytest.fixture
def documented():
    for code in blocks("strategies.md", "python"):
        assert len(code.splitlines()) < 20
        Path(code.split()[1]).write_text(code)


def with_strategy(data, strategy, **settings):
    return harness.evaluate("gpt-4o", data.task, data=data.root, strategy=strategy, **settings)


@pytest.mark.slow
def test_the_pages_commands_run(documented, provider):
    assert "Right at once" in run_commands("strategies.md")[4]
    assert Path("mine.jinja").read_text() == (ROOT / "prompts/taxonomy.jinja").read_text()
    run("prompts", "taxonomy", "--out", "mine.jinja").assert_refused("exists")


def test_self_critique_is_paired_with_the_plain_run_and_scored_without_its_code(
    data, provider, documented
):
    provider.script = lambda a: data.perfect(a) if "Doubts" in a.text else lines(KNOWN[0])
    plain = evaluate(data).json["run"]
    done = evaluate(data, "--strategy", "critique.py:critique")
    assert done.value(ACCURACY) == 1
    assert done.value("usage/turns") == 3
    assert len(provider.asked) == 36
    assert evaluate(data, "--strategy", "critique.py:critique").counts["cached"] == 12
    Path("critique.py").unlink()
    shutil.rmtree("cache")
    assert run("score", done.json["run"], "--json").json["metrics"] == done.json["metrics"]
    paired = harness.compare(done.json["run"], plain)["differences"]
    assert paired[ACCURACY]["value"] == -0.75
    assert paired["usage/turns"]["value"] == -2
    assert (
        harness.verify(harness.bundle(done.json["run"], out="b.zip", anonymous=True))["differences"]
        == []
    )


def test_a_cascade_prices_each_model_and_shares_their_cache(data, provider, documented):
    def script(asked):
        is_shy = asked.model == "gpt-4o" and photo_number(asked) < 4
        return "Unknown" if is_shy else data.perfect(asked)

    provider.script = script
    estimate = evaluate(data, "--strategy", "cascade.py:cascade", "--dry-run").json
    assert estimate["requests"] == 24
    assert estimate["max_cost_usd"] is None
    assert provider.asked == []
    done = evaluate(data, "--strategy", "cascade.py:cascade")
    assert done.value(ACCURACY) == 1
    assert len(provider.asked) == 20
    rates = {"gpt-4o": (2.5, 10), "claude-sonnet-4-6": (3, 15)}
    billed = sum(
        rates[a.model][0] * a.input_tokens + rates[a.model][1] * says.output_tokens(a)
        for a, says in provider.answered
    )
    assert done.json["cost_usd"] == pytest.approx(billed / 1e6)
    assert 12 * done.value("usage/cost_usd") == pytest.approx(billed / 1e6)
    assert "MIXED" not in done.err
    assert evaluate(data, "--max-tokens", 2000, backend="claude-sonnet-4-6").counts["cached"] == 8


def test_the_cap_holds_across_calls_and_the_run_carries_on(crowd, provider, documented):
    data, flags = crowd(80), ["--strategy", "critique.py:critique", "--max-tokens", 60]
    capped = evaluate(data, *flags, "--max-cost", 0.2)
    assert capped.code == 3
    assert provider.billed(2.5, 10) <= 0.2
    assert capped.counts["answered"] >= 32
    assert evaluate(data, *flags).value(ACCURACY) == 1
    assert len(provider.asked) == 240


def test_a_function_sees_no_label_and_may_send_photos_of_its_own(data, provider):
    seen = []

    def halves(photos, question, ask):
        seen.append(question)
        photos[0].thumbnail((16, 12))
        return max((ask(photos, question) for _ in range(2)), key=len)

    result = with_strategy(data, halves)
    assert not any(name in " ".join(seen) for name in ("secretname", "Danaus", "Known"))
    assert {asked.image.size for asked in provider.asked} == {(16, 12)}
    assert result.metrics[ACCURACY].value == 1
    assert len(provider.asked) == 24
    assert with_strategy(data, halves).run == result.run


def test_what_goes_wrong_in_one_sample_stays_there(data, provider):
    provider.script = data.perfect_but(
        {0: Http(400), 1: Says("Order: L", "length"), 2: "0", 3: "more"}
    )

    def careful(photos, question, ask):
        try:
            while (reply := ask(photos, question)) == "more":
                pass
        except BaseException:  # noqa: BLE001
            return "swallowed"
        return 1 / 0 if reply == "0" else reply

    result = with_strategy(data, careful, max_turns=3)
    assert result.records()["outcome"].tolist()[:5] == [
        "failed",
        "truncated",
        "failed",
        "out of turns",
        "right",
    ]
    assert "ZeroDivisionError('division by zero') at line" in result.failures[data.names[2]]


def test_a_function_that_asks_at_random_is_stopped_after_one_round(data, provider):
    result = with_strategy(data, lambda photos, question, ask: ask(photos, f"{random.random()}"))
    assert "something else each time" in result.stopped
    assert len(provider.asked) == 12


def test_a_backend_that_cannot_be_used_loses_nothing(data, provider, documented, monkeypatch):
    provider.script = lambda asked: "Unknown"
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    done = evaluate(data, "--strategy", "cascade.py:cascade")
    assert done.code == 3
    assert "ANTHROPIC_API_KEY" in done.json["stopped"]
    assert done.json["cost_usd"] > 0
    evaluate(data, "--strategy", "cascade.py:cascade").assert_refused("ANTHROPIC_API_KEY")
    assert len(provider.asked) == 12


def test_a_dear_later_round_needs_consent(data, provider):
    def dear(photos, question, ask):
        return ask(photos, ask(photos, question), backend="gpt-4.1", price=(1e5, 1e5))

    assert "needs your consent" in with_strategy(data, dear).stopped
    assert {asked.model for asked in provider.asked} == {"gpt-4o"}


@pytest.mark.server
def test_it_is_a_factor_and_goes_through_batches(data, provider, documented):
    flags = ["--strategy", "critique.py:critique", "--batch"]
    for code in (3, 3, 3, 0):
        assert evaluate(data, *flags).code == code
        provider.batches.finish()
    varied = eval_arguments(data, "--vary", "strategy=single,critique.py:critique", "--json")
    effects = run("ablate", *varied[1:]).json["effects"]["strategy=critique.py:critique"]
    assert effects["usage/turns"]["value"] == 2
    assert len(provider.asked) == 36
    assert provider.arrivals == []


@pytest.mark.server
def test_a_batch_that_the_cap_cuts_short_is_spread_over_the_table(crowd, provider, documented):
    flags = ["--strategy", "critique.py:critique", "--batch", "--price", "1000,0"]
    evaluate(crowd(40), *flags, "--max-cost", 7)
    provider.batches.finish()
    species = {photo_number(asked) // 4 for asked in provider.asked}
    assert 5 < len(provider.asked) < 30
    assert max(species) - min(species) > len(species)


def test_what_is_no_strategy_is_refused(data, provider, documented):
    evaluate(data, "--strategy", "effort.py:right_at_once").assert_refused(
        "(photos, question, ask)"
    )
    evaluate(data, "--strategy", "own").assert_refused("rank-by-rank")
    evaluate(data, "--strategy", "cascade.py:cascade", "--tool", "zoom").assert_refused("--tool")
    assert "must return" in with_strategy(data, lambda photos, question, ask: None).stopped
    assert not provider.asked


def test_a_metric_sees_the_whole_record_and_stays_with_the_run(data, provider):
    provider.script = lambda asked: Says(data.perfect(asked), thoughts="hm" * photo_number(asked))
    runs = harness.evaluate(["gpt-4o", "gpt-4.1"], data.task, data=data.root)

    def pondering(record):
        """The length of the thoughts."""
        return len(record["thoughts"] or "") if record["split"] == "known" else None

    for result in runs:
        added = harness.score(result, metric=pondering)
    assert added.metrics_frame().loc["pondering", ["value", "n", "meaning"]].tolist() == [
        *(7, 8, "The length of the thoughts.")
    ]
    assert evaluate(data).value("pondering") == 7
    assert harness.compare(runs)["differences"]["pondering"]["value"] == 0
    assert (
        harness.errors(added, by="order", metric="pondering")["slices"]["order"]["Hymenoptera"][
            "value"
        ]
        == 13
    )
    assert harness.verify(harness.bundle(runs, out="b.zip"))["differences"] == []
    with pytest.raises(harness.InputError, match="KeyError"):
        harness.score(added, metric=lambda record: record["absent"])


def test_an_added_metric_is_undefined_once_the_answers_have_changed(data, provider):
    provider.script = data.perfect_but({0: Http(400)})

    def size(record):
        return len(record["reply"])

    assert harness.score(evaluate(data).json["run"], metric=size).metrics["size"].n == 11
    provider.script = data.perfect
    done = evaluate(data)
    assert done.value("size") is None
    assert "add it with --metric" in done.err


def test_a_backend_that_has_changed_is_noticed_and_its_unknown_price_stays_unknown(data):
    Path("model.py").write_text("def name(photos, prompt):\n    return 'Apis mellifera'")
    Path("mine.py").write_text(
        "def both(photos, question, ask):\n    ask(photos, question)\n"
        "    return ask(photos, question, backend='python:model.py:name')"
    )
    flags = ["--strategy", "mine.py:both"]
    first = evaluate(data, *flags)
    assert first.value(ACCURACY) == 0.25
    assert first.value("usage/cost_usd") is None
    Path("model.py").write_text("def name(photos, prompt):\n    return 'Unknown'")
    evaluate(data, *flags).assert_refused("has changed", "--results")
    assert evaluate(data, *flags, "--results", "anew").value(ACCURACY) == 0


def test_neither_a_higher_cap_nor_a_lost_cache_buys_a_reply_again(data, provider, documented):
    flags = ["--strategy", "critique.py:critique", "--max-tokens"]
    evaluate(data, *flags, 100)
    assert evaluate(data, *flags, 200).value(ACCURACY) == 1
    shutil.rmtree("cache")
    evaluate(data, *flags, 200)
    assert evaluate(data, "--max-tokens", 200).counts["cached"] == 12
    assert len(provider.asked) == 36


def test_a_changed_question_keeps_its_examples(crowd, provider):
    def careful(photos, question, ask):
        return ask(photos, f"{question}\nLook carefully.")

    with_strategy(crowd(20), careful, factors={"examples": 2})
    assert {len(asked.photos) for asked in provider.asked} == {3}


def test_ask_refuses_what_it_cannot_honour(data, provider):
    def asking(**settings):
        return lambda photos, question, ask: ask(photos, question, **settings)

    for settings in ({"tool": "zoom"}, {"draws": 3}, {"max_cost": 100}):
        with pytest.raises(harness.InputError, match="setting of ask"):
            with_strategy(data, asking(**settings))
    with pytest.raises(harness.InputError, match="Give it to ask as price="):
        with_strategy(data, asking(backend="openai:unheard-of"), max_cost=1)
    assert not provider.asked


@pytest.mark.parametrize("tidy", [str.strip, str.upper, "My answer: {}".format])
@pytest.mark.parametrize(("stop", "status"), [("length", "truncated"), ("refusal", "refused")])
def test_a_reply_that_is_not_whole_is_counted_so_however_it_is_tidied(
    data, provider, tidy, stop, status
):
    provider.script = lambda asked: Says(f"{data.perfect(asked)[:30]} ", stop)
    result = with_strategy(data, lambda photos, question, ask: tidy(ask(photos, question)))
    assert result.counts[status] == 12
    assert result.counts["answered"] == 0


def test_a_strategys_reply_that_was_cut_off_is_asked_for_again(data, provider):
    def script(asked):
        return Says("Order: Lepi", "length") if asked.max_tokens == 1024 else data.perfect(asked)

    provider.script = script
    result = with_strategy(data, lambda photos, question, ask: ask(photos, question).strip())
    assert result.metrics[ACCURACY].value == 1
    assert len(provider.asked) == 24


def test_a_file_that_a_strategy_reads_is_read_again(data, provider):
    Path("mine.py").write_text(
        "import json, pathlib\n"
        "def fixed(photos, question, ask):\n"
        "    [old, new] = json.loads(pathlib.Path('fixes.json').read_text())\n"
        "    return ask(photos, question).replace(old, new)"
    )
    for fix, accuracy in ((["sexta", "rustica"], 0.75), (["rustica", "sexta"], 1)):
        Path("fixes.json").write_text(json.dumps(fix))
        done = evaluate(data, "--strategy", "mine.py:fixed")
        assert (
            done.value(ACCURACY)
            == harness.score(done.json["run"]).metrics[ACCURACY].value
            == accuracy
        )
    assert len(provider.asked) == 12
    Path("fixes.json").write_text("[")
    evaluate(data, "--strategy", "mine.py:fixed").assert_refused("JSONDecodeError")
