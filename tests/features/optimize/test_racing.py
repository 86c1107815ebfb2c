"""harness optimize --vary"""

import shlex
import signal
from pathlib import Path

import pytest

import harness
from tests.support.command import evaluate, finish, fork, run, wait_until
from tests.support.field import labelled
from tests.support.provider_replies import Http
from tests.support.searching import GRID, Searching, least_cap
from tests.support.specimens import made_up_lineages, photo_number

PERSONA = ("--vary", "persona=entomologist,none")


def species_in(asked):
    return {photo_number(one) // 2 for one in asked}


def test_sixteen_cells_take_a_quarter_of_the_calls_and_the_verdict_has_fresh_species(lab, provider):
    estimate = lab.optimize(*GRID, "--dry-run", "--json").json
    assert not provider.asked
    found = lab.optimize(*GRID, "--json").json
    assert found["status"] == "complete"
    assert estimate["grid_requests"] == 16 * 44
    assert len(provider.asked) <= 16 * 44 / 4
    assert estimate["requests"] == len(provider.asked)
    assert found["cost_usd"] == pytest.approx(lab.billed)
    assert found["chosen"]["levels"] == {
        **{"persona": "none", "abstention": "allowed", "format": "lines", "explain": "off"}
    }
    assert len(found["candidates"]) == 16
    assert found["verdict"].startswith("A clear gain: persona=none")
    assert found["held_out"]["value"] == 1
    assert found["gain"]["value"] == pytest.approx(1 - found["baseline"]["value"])
    assert "-You work as an entomologist" in found["diff"]
    search, verdict = provider.asked[: -2 * 22], provider.asked[-2 * 22 :]
    assert len(species_in(verdict)) == 11
    assert not species_in(search) & species_in(verdict)

    calls = len(provider.asked)
    again = lab.optimize(*GRID, "--json").json
    assert len(provider.asked) == calls
    assert again == found | {"cost_usd": 0}


def test_the_command_uses_the_choice_and_its_score_is_marked_as_tuned(lab, provider):
    done = lab.optimize(*PERSONA)
    command = done.out.partition("To use the choice: ")[2]
    calls = len(provider.asked)
    scored = run(*shlex.split(command)[1:], "--json").json
    assert len(provider.asked) - calls == 2  # Only the novel species that the search skipped.
    assert "TUNED ON THIS DATA" in scored["notice"]
    assert "On the 20 whose clusters played no part" in scored["notice"]
    assert evaluate(lab.data).json["notice"] is None
    assert run("runs").out.count("tuned on this data") == 1
    for out in ("table.md", "table.tex", "table.csv", "page.html"):
        run("report" if out == "page.html" else "table", "--out", out)
        assert "tuned on this data" in Path(out).read_text()


def test_equal_prompts_give_no_gain_and_the_held_out_half_is_bought_once(lab, provider):
    lab.is_good = lambda asked: False
    found = lab.optimize(*PERSONA, "--json").json
    assert found["verdict"].startswith("No gain: nothing beat the starting prompt")
    assert found["gain"]["value"] == 0
    assert len(provider.asked) == 2 * 20 + 22


def test_a_choice_that_was_only_lucky_is_called_worse(lab, provider):
    lab.is_good = lambda asked: (len(provider.asked) <= 40) == (not asked.system)
    found = lab.optimize(*PERSONA, "--concurrency", 1, "--json").json
    assert found["verdict"].startswith("Keep the starting prompt")
    assert found["gain"]["high"] < 0
    assert "Not advised" in lab.optimize(*PERSONA).out


def test_a_metric_on_which_lower_is_better_is_raced_downwards(lab):
    lab.provider.script = lambda asked: "Lovely!" if asked.system else lab.answer(asked)
    found = lab.optimize(*PERSONA, "--metric", "known/species/invalid_rate", "--json").json
    assert found["chosen"]["levels"] == {"persona": "none"}
    assert found["gain"]["value"] < 0
    assert found["verdict"].startswith("A clear gain")


@pytest.mark.parametrize("reasoning", [0, 300])
def test_a_cap_ends_the_race_and_still_buys_the_verdict(lab, provider, reasoning):
    lab.says = {"reasoning_tokens": reasoning}
    cap = 0.5 if reasoning else least_cap(lab.optimize(*GRID, "--max-cost", 0.01))
    found = lab.optimize(*GRID, "--max-cost", cap, "--json").json
    assert (found["status"], found["ended"]) == ("complete", "cap")
    assert found["held_out"]["n"] == 20
    assert lab.billed <= cap
    calls = len(provider.asked)
    assert lab.optimize(*GRID, "--max-cost", cap, "--json").json["chosen"] == found["chosen"]
    assert len(provider.asked) == calls
    assert lab.optimize(*GRID, "--max-cost", 5, "--json").json["ended"] == "race"
    assert len(provider.asked) <= 16 * 44 / 4


def test_a_second_search_on_the_same_held_out_half_is_cautioned(lab):
    assert lab.optimize(*PERSONA, "--json").json["warnings"] == []
    again = lab.optimize("--vary", "format", "--set", "persona=none", "--seed", 2)
    assert "has judged 1 earlier choice" in again.err
    assert "TUNED ON THIS DATA" in again.err


def test_no_verdict_comes_from_a_few_held_out_replies(lab, provider):
    def most_fail(asked):
        is_late = len(provider.answered) >= 40 + 8
        return Http(400, {"error": {"message": "Bad photo."}}) if is_late else lab.answer(asked)

    provider.script = most_fail
    done = lab.optimize(*PERSONA, "--json")
    assert (done.code, done.json["finding"], done.json["gain"]["p"]) == (3, "no verdict", None)


def test_a_factor_without_levels_starts_from_what_eval_would_ask(provider):
    labelled("order family genus species", [" ".join(one) for one in made_up_lineages(14)])
    usual = run("eval", "--backend", "gpt-4o", "--data", "mine") and provider.asked[0].system
    found = run("optimize", "--backend", "gpt-4o", "--data", "mine", "--vary", "persona", "--json")
    assert found.json["candidates"][0]["levels"] == {"persona": "naturalist"}
    assert "naturalist" in usual


def test_no_gain_is_claimed_across_snapshots(lab):
    lab.says = {"model": "gpt-4o-2024-08-06"}
    evaluate(lab.data)
    lab.says = {"model": "gpt-4o-2024-11-20"}
    found = lab.optimize(*PERSONA, "--json").json
    assert "MIXED SNAPSHOTS" in found["verdict"]
    assert found["gain"]["value"] is None


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "Give --vary, --rewriter or both"),
        (["--vary", "format=json"], "two or more different levels"),
        ([*PERSONA, "--max-cost", 0.05], "the verdict alone needs"),
        ([*PERSONA, "--limit", 8], "too small to tell"),
        ([*PERSONA, "--metric", "known/specie/f1"], "known/species/f1"),
        ([*PERSONA, "--out", "best.txt"], ".jinja"),
        ([*PERSONA, "--price", "9000,9000"], "needs your consent"),
        (["--rewriter", "gpt-4.1"], "needs --max-cost"),
        (["--rewriter", "gpt-4.1", "--max-cost", 9, "--batch"], "Leave out --batch"),
        (["--rewriter", "vllm:x", *["--base-url", "http://127.0.0.1:1/v1"] * 2], "replica"),
        (["--rewriter", "nosuch", "--max-cost", 9], "unknown backend"),
    ],
)
def test_bad_input_is_refused_before_anything_is_sent(lab, provider, flags, words):
    lab.optimize(*flags).assert_refused(words)
    assert not provider.asked


def test_little_data_is_announced_before_spending(provider):
    done = Searching(provider, species=12).optimize(*PERSONA)
    assert done.err.index("too small to tell a modest gain") < done.err.index("Asking")


def test_a_failing_provider_leaves_the_held_out_half_untouched(lab, provider):
    broke = Http(429, {"error": {"message": "No credit.", "code": "insufficient_quota"}})
    provider.script = lambda asked: lab.answer(asked) if len(provider.answered) < 15 else broke
    done = lab.optimize(*PERSONA, "--json")
    assert (done.code, done.json["chosen"]) == (3, None)
    assert done.json["cost_usd"] == pytest.approx(lab.billed)
    assert len(species_in(provider.asked)) <= 10
    provider.script = lab.answer
    assert lab.optimize(*PERSONA).code == 0
    assert len(provider.answered) == 2 * 20 + 2 * 22


@pytest.mark.server
@pytest.mark.xdist_group("waiting")
def test_ctrl_c_keeps_the_replies_and_a_repeat_carries_on(lab, provider):
    lab.says = {"delay": 0.04}
    process = fork(*lab.arguments(*PERSONA, "--concurrency", 2, "--json"))
    wait_until(lambda: len(provider.answered) >= 10)
    process.send_signal(signal.SIGINT)
    done = finish(process)
    assert (done.code, done.json["stopped"]) == (3, "Interrupted.")
    assert done.json["cost_usd"] == pytest.approx(lab.billed)
    lab.says = {}
    assert lab.optimize(*PERSONA).code == 0
    assert len(provider.answered) == 2 * 20 + 2 * 22


def test_in_python_it_reads_well_and_its_progress_only_grows(lab, provider):
    seen, vary = [], {"persona": ["entomologist", "none"], "format": None}
    found = harness.optimize("gpt-4o", lab.data.task, vary, data="insects", on_progress=seen.append)
    assert repr(found).startswith("A clear gain")
    assert len(repr(found)) < 1000
    assert len(found.frame()) == 4
    assert [one.done for one in seen] == sorted(one.done for one in seen)
    assert [one.done == one.total for one in seen].index(True) == len(seen) - 1
    assert seen[-1].done == len(provider.asked)
    assert seen[-1].cost_usd == pytest.approx(found["cost_usd"])
    assert harness.evaluate("gpt-4o", lab.data.task, **found["settings"]).notice


def test_a_varied_setting_is_in_the_command_and_out_holds_the_levels(lab, provider):
    provider.script = lambda a: lab.answer(a) if a.body["temperature"] == 0.5 else "Unknown"
    flags = [*PERSONA, "--vary", "temperature=0,0.5", "--out", "best.jinja", "--json"]
    assert "--temperature 0.5" in lab.optimize(*flags).json["command"]
    alone = evaluate(lab.data, "--prompt", "best.jinja", "--temperature", 0.5)
    assert alone.value("known/species/f1") == 1
