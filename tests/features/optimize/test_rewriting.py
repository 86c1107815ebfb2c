"""harness optimize --rewriter"""

import re
import shlex
import zlib
from itertools import repeat
from pathlib import Path

import pytest

from tests.support.command import evaluate, run
from tests.support.provider_replies import Http, Says
from tests.support.searching import GOOD, fenced, least_cap


def test_a_better_instruction_is_found_kept_as_a_file_and_never_bought_again(lab, provider):
    lab.rewrite_as(fenced("Think hard."), fenced(GOOD))
    found = lab.rewriting("--out", "best.jinja", "--json").json
    assert (found["status"], found["ended"]) == ("complete", "no errors")
    assert found["chosen"]["instruction"] == GOOD
    assert found["verdict"].startswith("A clear gain: rewrite 2")
    assert found["cost_usd"] == pytest.approx(lab.billed)
    assert f"+{GOOD}" in found["diff"]
    assert [step["score"] for step in found["steps"]][-1] == 1
    question = provider.asked[0].text.removeprefix("Which organism does this photograph show? ")
    assert question.startswith("Give the scientific name")
    assert all(one.text.endswith(question) for one in provider.asked if one.photos)
    assert f"{GOOD}\n\n{question}" in {one.text for one in provider.asked}
    assert not [*Path().rglob("*.bin"), *Path().rglob("*.pkl")]

    calls = len(provider.asked)
    assert lab.rewriting("--out", "best.jinja", "--json").json == found | {"cost_usd": 0}
    assert len(provider.asked) == calls

    assert "--prompt best.jinja" in found["command"]
    scored = run(*shlex.split(found["command"])[1:], "--results", "elsewhere", "--json")
    assert scored.value("known/species/f1") == 1
    assert scored.json["counts"]["cached"] >= 22
    assert "TUNED ON THIS DATA" in scored.json["notice"]


def test_a_search_that_has_lost_its_folder_replays_from_the_cache(lab, provider):
    lab.rewrite_as(fenced("Think hard."), fenced(GOOD))
    first, calls = lab.rewriting("--json").json, len(provider.asked)
    second = lab.rewriting("--results", "other", "--json").json
    assert len(provider.asked) == calls
    assert (second["candidates"], second["steps"]) == (first["candidates"], first["steps"])


def test_it_stops_after_eight_tries_without_progress(lab):
    found = lab.rewriting("--json").json
    assert len(lab.to_rewriter) == 8
    assert found["verdict"].startswith("No gain")


def test_no_name_reaches_the_rewriter_and_a_candidate_with_a_label_is_never_asked(lab, provider):
    _, _, genus, epithet = lab.data.lineages[10]
    leaks = [f"Mind the wings of {genus.upper()}s.", f"Often G. {epithet}, by its wings."]
    lab.rewrite_as(*map(fenced, leaks))
    found = lab.rewriting("--set", "candidates=on", "--json").json
    assert [one["rejected"] for one in found["candidates"][1:3]] == ["names a label"] * 2
    assert not any("wings" in one.text for one in provider.asked)
    names = {name.lower() for lineage in lab.data.lineages for name in lineage}
    names = (names | {"danaus", "plexippus"}) - {"", "unknown"}
    for asked in lab.to_rewriter:
        assert "species: " in asked.text
        assert not names & set(re.findall(r"\w+", asked.text.lower()))


@pytest.mark.parametrize(
    "own",
    [
        "Name it as Order: Family: Genus: Species:",
        "Is it Gbaba?\n\nSay.",
        "Put it in JSON.\n\nBe brief.",
    ],
)
def test_an_instruction_that_holds_the_format_or_a_label_is_kept_from_the_rewriter(lab, own):
    Path("own.jinja").write_text(f"{{% set system %}}Hello.{{% endset %}}{own}")
    lab.rewrite_as(fenced(GOOD))
    lab.rewriting("--prompt", "own.jinja", "--out", "best.jinja")
    assert own[:10] not in lab.to_rewriter[0].text
    assert f"{GOOD}\n\n{own}" in {one.text for one in lab.provider.asked}
    lab.rewriting("--prompt", "own.jinja", "--out", "own.jinja").assert_refused("Name a new file")


def test_a_rewrite_is_text_and_never_a_template(lab, provider):
    text = 'Count the wings {{ 7 * 7 }} {% bad %} """\n+++\n\x1b[31m <script>x</script>'
    lab.rewrite_as(fenced(text))
    done = lab.rewriting("--out", "best.jinja")
    assert "\x1b[31m" not in done.out
    evaluate(lab.data, "--prompt", "best.jinja")
    assert provider.asked[-1].text.startswith(text)
    run("report", "--out", "page.html")
    assert "<script>x" not in Path("page.html").read_text()


def test_with_both_flags_the_races_winner_is_rewritten(lab, provider):
    lab.is_good = lambda asked: (
        not asked.system and ("wings" in asked.text or len(asked.photos[0]) % 2)
    )
    lab.rewrite_as(fenced(GOOD))
    found = lab.rewriting("--vary", "persona=entomologist,none", "--json").json
    assert (found["chosen"]["levels"], found["chosen"]["instruction"]) == (
        {"persona": "none"},
        GOOD,
    )
    assert not any(one.system for one in provider.asked if "wings" in one.text and one.photos)
    assert [step["stage"] for step in found["steps"]] == ["race", "rewriting", "rewriting"]


def test_a_perfect_model_leaves_nothing_to_rewrite(lab):
    lab.is_good = lambda asked: True
    assert lab.rewriting("--json").json["ended"] == "no errors"
    assert not lab.to_rewriter


def test_a_tuned_prompt_can_be_paraphrased(lab, provider):
    lab.rewrite_as(fenced(GOOD))
    lab.rewriting("--out", "best.jinja")
    assert evaluate(lab.data, "--prompt", "best.jinja", "--perturb", "paraphrase").code == 0
    assert any(one.text.startswith(f"{GOOD}\n\nClassify") for one in provider.asked)


@pytest.mark.parametrize("is_start_cached", [False, True])
def test_the_least_cap_that_is_taken_is_never_passed_and_buys_a_verdict(
    lab, provider, is_start_cached
):
    lab.rewrites = (fenced(f"{n}. {'Look well. ' * 150}") for n in range(99))
    lab.is_good = lambda a: (
        "Look well" in a.text and zlib.crc32(a.text.encode() + a.photos[0]) % 3 == 0
    )
    if is_start_cached:
        evaluate(lab.data)
        provider.answered.clear()
    cap = least_cap(lab.rewriting(cap=0.01))
    found = lab.rewriting("--json", cap=cap).json
    assert (found["status"], found["ended"]) == ("complete", "cap")
    assert lab.billed <= cap
    calls = len(provider.asked)
    lab.rewriting(cap=cap)
    assert len(provider.asked) == calls


@pytest.mark.parametrize(
    ("reply", "calls", "words"),
    [
        ("I cannot help with that.", 3, "(no backticks) was: I cannot help"),
        (Says("No.", stop="refusal"), 3, "(refused)"),
        (
            Http(404, {"error": {"message": "No such model.", "code": "model_not_found"}}),
            1,
            "failed",
        ),
    ],
)
def test_a_rewriter_that_refuses_or_fails_is_an_error_that_keeps_what_was_paid(
    lab, provider, reply, calls, words
):
    working, lab.rewrites = lab.rewrites, repeat(reply)
    done = lab.rewriting()
    assert done.code == 3
    assert words in done.err
    assert len(lab.to_rewriter) == calls
    lab.rewrites = working
    assert lab.optimize("--rewriter", "gpt-4o", "--max-cost", 20).code == 0
    bought = [(one.text, one.photos[0]) for one in provider.asked if one.photos]
    assert len(bought) == len(set(bought))


def test_a_rewriter_without_a_key_is_refused_before_paying(lab, provider, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    done = lab.optimize("--rewriter", "claude-sonnet-4-6", "--max-cost", 20)
    done.assert_refused("ANTHROPIC_API_KEY")
    assert not provider.asked


def test_the_page_shows_the_search_against_dollars_and_the_held_out_gain(lab):
    lab.rewrite_as(fenced(GOOD))
    verdict = lab.rewriting("--json").json["verdict"]
    assert run("report", "--out", "page.html", "--figures", "figures").code == 0
    page = Path("page.html").read_text()
    assert verdict.replace("<", "&lt;") in page
    assert "US dollars spent" in page
    assert "Held-out gain" in page
    assert "cost_usd" in Path("figures/terraincognita-the-search.csv").read_text()
