"""--tool, on every wire format."""

import json
import signal
from pathlib import Path

import numpy as np
import pytest

import harness
from tests.support.close_ups import CORNER, close_ups, last_photo, zooming
from tests.support.command import (
    eval_arguments,
    evaluate,
    finish,
    fork,
    read_until,
    run,
    start,
    wait_until,
)
from tests.support.layouts import write_table
from tests.support.provider_replies import Says
from tests.support.specimens import KNOWN, lines, photo_number

ACCURACY = "known/species/accuracy"
SMALL = ["--resolution", 200]
ROUTES = [
    "gpt-4o",
    "gpt-4o --option api=responses",
    "gpt-5.6-sol --reasoning-effort low",
    "azure:gpt-5.6-sol",
    "openrouter:anthropic/claude-sonnet-4.6",
    "claude-sonnet-4-6 --thinking on",
    "claude-sonnet-4-6 --max-tokens 30000",
    "gemini-3-flash-preview",
    "litellm:anthropic/claude-sonnet-4-6 --thinking 2048",
    "vllm:HuggingFaceTB/SmolVLM-256M-Instruct",
]
RANGE = '''
def altitude(species: str, metres: int = 0):
    """Whether a species lives so high.

    Args:
        species: Genus plus epithet.
    """
    with open("calls.log", "a") as log:
        print(species, file=log)
    return {"lives": 100 / metres > 0}
'''


@pytest.fixture
def corners(tmp_path, provider):
    provider.script = zooming
    return close_ups(tmp_path / "corners")


def by_route(data, route, provider, *flags):
    backend, *own = route.split()
    own += ["--base-url", f"{provider.url}/vllm/v1"] if backend.startswith("vllm:") else []
    return evaluate(data, *own, *flags, backend=backend)


@pytest.mark.parametrize("route", ROUTES)
def test_a_model_that_needs_the_zoom_is_right_only_with_it(corners, provider, route):
    plain = by_route(corners, route, provider, *SMALL)
    zoomed = by_route(corners, route, provider, *SMALL, "--tool", "zoom")
    assert zoomed.code == 0, zoomed.err
    assert plain.value(ACCURACY) == 0.25, zoomed.err
    assert zoomed.value(ACCURACY) == 1, zoomed.err
    assert zoomed.value("usage/turns") == 2
    assert zoomed.value("usage/tool_calls") == 1
    assert "stop reason" not in zoomed.err
    paired = harness.compare(plain.json["run"], zoomed.json["run"])["differences"]
    assert paired[ACCURACY]["value"] == 0.75
    assert paired["usage/turns"]["value"] == 1


@pytest.mark.parametrize("route", ROUTES)
def test_a_model_that_needs_the_checklist_is_right_only_with_it(data, provider, route):
    def script(asked):
        """It knows each genus, and takes the species from what it looks up."""
        order, family, genus, species = data.lineages[photo_number(asked)]
        if asked.tools and not asked.results:
            return Says(
                "I will look.", calls=[("checklist", {"name": n}) for n in (genus, "Nosuchia")]
            )
        is_told = asked.results and species in asked.results[0] and "not on" in asked.results[1]
        return lines((order, family, genus, species if is_told else ""))

    provider.script = script
    Path("region.txt").write_text("\n".join(" ".join(one[2:]) for one in KNOWN[:3]))
    flags = ["--tool", "checklist", "--candidates", "region.txt", "--set", "candidates=off"]
    done = by_route(data, route, provider, *flags)
    assert done.code == 0, done.err
    assert done.value(ACCURACY) == 0.75, done.err
    assert not any("plexippus" in asked.text for asked in provider.asked)


def test_the_checklist_tells_status_and_members_and_nothing_of_the_labels(data, provider):
    rows = [
        (1, "", "", "Apidae", "family", "accepted"),
        (2, 1, "", "Bombus", "genus", "accepted"),
        (3, 2, "", "Bombus terrestris", "species", "accepted"),
        (4, "", 3, "Apis terrestris", "species", "synonym"),
    ]
    header = (
        "taxonID parentNameUsageID acceptedNameUsageID scientificName taxonRank taxonomicStatus"
    )
    write_table(Path("Taxon.tsv"), header.split(), rows, "\t")
    names = ["apidae", "Bombus", "Apis terrestris L.", "Bombus terestris", "Danaus plexippus"]
    calls = [("checklist", {"name": name}) for name in names]
    provider.script = lambda asked: "Unknown" if asked.results else Says(None, calls=calls)
    evaluate(data, "--tool", "checklist", "--taxonomy", "Taxon.tsv", "--limit", 1)
    assert provider.asked[-1].results == [
        "Apidae (family) is accepted. Its members: Bombus.",
        "Bombus (genus) is accepted. It is in Apidae. Its members: Bombus terrestris.",
        "Apis terrestris (species) is a synonym of Bombus terrestris. It is in Apidae.",
        "Bombus terestris is not in the checklist. Similar names: Bombus terrestris.",
        "Danaus plexippus is not in the checklist.",
    ]


def test_the_zoom_is_of_the_perturbed_photo(corners, provider):
    done = evaluate(corners, *SMALL, "--tool", "zoom", "--perturb", "flip")
    crops = [last_photo(asked) for asked in provider.asked if len(asked.photos) == 2]
    is_grey = [crop.getpixel((20, 20))[1] > 100 for crop in crops]
    # Flipped; as it is, and its repeat.
    assert is_grey.count(True) == 4
    assert len(crops) == 12
    assert done.value(ACCURACY) == 1


def test_your_own_tool_is_described_run_once_and_never_by_scoring(data, provider):
    calls = [
        ("altitude", {"species": "Apis mellifera", "metres": 900}),
        ("altitude", {"species": "Apis cerana"}),
        ("altitude", {"metres": "high"}),
        ("altitude", "{not json"),
        ("zoom", CORNER | {"left": 2}),
        ("depth", {}),
    ]
    provider.script = lambda a: data.perfect(a) if a.results else Says(None, calls=calls)
    Path("mine.py").write_text(RANGE)
    done = evaluate(data, "--tool", "mine.py:altitude", "--tool", "zoom")
    offered = provider.asked[0].body["tools"][0]["function"]
    assert offered["description"] == "Whether a species lives so high."
    assert offered["parameters"]["required"] == ["species"]
    assert offered["parameters"]["properties"] == {
        "species": {"type": "string", "description": "Genus plus epithet."},
        "metres": {"type": "integer", "default": 0},
    }
    fine, *errors = provider.asked[-1].results
    assert json.loads(fine) == {"lives": True}
    causes = ["ZeroDivisionError", "Expected `int`", "JSON", "fractions", "no tool depth"]
    assert all(e.startswith("Error: ") and c in e for e, c in zip(errors, causes, strict=True))
    Path("mine.py").unlink()
    assert run("score", done.json["run"], "--json").json["metrics"] == done.json["metrics"]
    assert (
        harness.verify(harness.bundle("gpt-4o", out="b.zip", anonymous=True))["differences"] == []
    )
    assert Path("calls.log").read_text().splitlines() == ["Apis mellifera", "Apis cerana"]


def test_a_function_in_python_is_a_tool(data, provider):
    def flies_in(month: int):
        """The genera on the wing."""
        return np.array(["Apis"] * month)

    provider.script = lambda a: (
        a.results[0] if a.results else Says(None, calls=[("flies_in", {"month": 1})])
    )
    result = harness.evaluate("gpt-4o", data.task, data=data.root, tool=[flies_in], limit=1)
    assert result.records()["reply"][0].strip() == '["Apis"]'


def test_running_out_of_turns_is_its_own_outcome_and_more_turns_buy_only_the_rest(data, provider):
    again = Says(None, calls=[("zoom", CORNER)])
    provider.script = lambda a: data.perfect(a) if len(a.results) == 3 or photo_number(a) else again
    flags = {"data": data.root, "tool": ["zoom"]}
    result = harness.evaluate("gpt-4o", data.task, max_turns=2, **flags)
    assert result.status == "complete"
    assert result.counts["truncated"] == 1
    assert result.records().loc[0, ["outcome", "turns", "tool_calls"]].tolist() == [
        "out of turns",
        2,
        2,
    ]
    assert result.metrics["usage/out_of_turns_rate"].value == pytest.approx(1 / 12)
    said = " ".join(result.warnings)
    assert "Raise --max-turns" in said
    assert "--max-tokens" not in said
    assert harness.evaluate("gpt-4o", data.task, **flags).metrics[ACCURACY].value == 1
    assert len(provider.asked) == 15


def test_a_tool_run_is_estimated_and_capped(corners, provider):
    flags = [*SMALL, "--tool", "zoom", "--max-tokens", 60]
    estimate, plain = (evaluate(corners, *f, "--dry-run").json for f in (flags, SMALL))
    capped = evaluate(corners, *flags, "--max-cost", 0.02)
    assert capped.json["cost_usd"] == pytest.approx(provider.billed(2.5, 10))
    assert capped.json["cost_usd"] <= 0.02
    done = evaluate(corners, *flags)
    assert plain["cost_usd"] < provider.billed(2.5, 10) < estimate["max_cost_usd"]
    assert 4 * done.value("usage/cost_usd") == pytest.approx(provider.billed(2.5, 10))
    assert len(provider.asked) == 8


@pytest.mark.server
@pytest.mark.xdist_group("waiting")
def test_a_killed_tool_run_resumes_without_paying_twice(data, provider):
    def script(asked):
        if not asked.results:
            return Says(
                None, calls=[("altitude", {"species": str(photo_number(asked)), "metres": 1})]
            )
        return Says(data.perfect(asked), until=lambda: killed)

    provider.script, killed = script, False
    Path("mine.py").write_text(RANGE)
    process = fork(*eval_arguments(data, "--tool", "mine.py:altitude"))
    wait_until(lambda: len(provider.asked) == 24)
    process.send_signal(signal.SIGKILL)
    finish(process)
    killed = True
    assert evaluate(data, "--tool", "mine.py:altitude").value(ACCURACY) == 1
    assert [bool(asked.results) for asked in provider.asked[24:]] == [True] * 12  # Those in flight.
    assert len(Path("calls.log").read_text().splitlines()) == 12


@pytest.mark.server
def test_tools_go_through_batches_a_turn_at_a_time(data, provider):
    call = ("altitude", {"species": "Apis", "metres": 1})
    provider.script = lambda a: data.perfect(a) if a.results else Says(None, calls=[call])
    Path("mine.py").write_text(RANGE)
    done = []
    for _ in range(3):
        done.append(evaluate(data, "--tool", "mine.py:altitude", "--batch"))
        provider.batches.finish()
    assert [one.code for one in done] == [3, 3, 0]
    assert done[-1].value(ACCURACY) == 1
    assert len(provider.asked) == 24
    assert provider.arrivals == []


def test_tools_are_a_factor(corners):
    Path("region.txt").write_text("Apis mellifera")
    flags = [*SMALL, "--vary", "tool=none,zoom", "--metric", ACCURACY, "--json"]
    effects = run("ablate", *eval_arguments(corners, *flags)[1:]).json["effects"]["tool=zoom"]
    assert effects[ACCURACY]["value"] == 0.75
    assert effects["usage/tool_calls"]["value"] == 1


def test_what_cannot_work_is_refused_before_spending(data, provider):
    Path("mine.py").write_text("def bare(x):\n    pass\ndef answer(photos, prompt):\n    return ''")
    evaluate(data, "--tool", "zoon").assert_refused("Did you mean 'zoom'")
    evaluate(data, "--tool", "zoom", "--tool", "zoom").assert_refused("taken")
    evaluate(data, "--tool", "checklist").assert_refused("--taxonomy or --candidates")
    evaluate(data, "--tool", "mine.py:bare").assert_refused("docstring")
    evaluate(data, "--tool", "zoom", backend="python:mine.py:answer").assert_refused("--tool")
    by_route(data, ROUTES[-1], provider, "--tool", "zoom", "--constrain").assert_refused("--tool")
    assert not provider.asked


def test_a_tools_passing_fault_is_reported_and_reaches_no_other_run(data, provider):
    def script(asked):
        if not asked.results:
            return Says(None, calls=[("online", {})])
        return data.perfect(asked) if asked.results == ["up"] else "Unknown"

    provider.script = script
    Path("net.py").write_text('def online():\n    "Look it up."\n    return open("state").read()')
    flags = ["--tool", "net.py:online"]
    for _ in range(2):  # The second mends the cache.
        assert "1 call of a tool raised" in evaluate(data, *flags, "--limit", 2).err
    Path("state").write_text("up")
    assert evaluate(data, *flags).value(ACCURACY) == 1


def test_tools_do_not_change_what_is_asked_again(data, provider):
    provider.script = lambda asked: "Order: Lepidoptera"
    evaluate(data, "--tool", "zoom", "--ask-again", "invalid")
    assert len(provider.asked) == 12


def test_a_score_that_only_some_runs_have_is_not_compared(data, provider):
    for levels in ("none,zoom", "zoom,none"):
        flags = ["--vary", f"tool={levels}", "--metric", "paper/known/order/f1"]
        run("ablate", *eval_arguments(data, *flags)[1:]).assert_refused("paper/known/order/f1")
    assert not provider.asked
    runs = [evaluate(data, *flags).json["run"] for flags in (["--tool", "zoom"], [])]
    assert "paper/known/order/f1" not in harness.compare(runs)["differences"]


def test_a_list_without_families_does_not_deny_one(data, provider):
    call = Says(None, calls=[("checklist", {"name": "Apidae"})])
    provider.script = lambda asked: "Unknown" if asked.results else call
    Path("region.txt").write_text("Bombus terrestris")
    evaluate(data, "--tool", "checklist", "--candidates", "region.txt", "--limit", 1)
    assert "some entries have no family" in provider.asked[-1].results[0]


def test_a_samples_cost_is_not_rounded_to_nothing(data):
    done = evaluate(data, "--tool", "zoom", "--price", "0.2,0.2")
    shown = run("score", done.json["run"], "--all-metrics").out
    assert f"{done.value('usage/cost_usd'):.5f}" in shown


@pytest.mark.parametrize("route", ["gpt-4o", "gpt-4o --option api=responses", ROUTES[-1]])
@pytest.mark.parametrize("arguments", ['{"left": 0.1, "top": 0.', "[1]"])
def test_broken_arguments_are_not_sent_back(data, provider, route, arguments):
    def script(asked):
        return data.perfect(asked) if asked.results else Says(None, calls=[("zoom", arguments)])

    provider.script = script
    backend, *flags = route.split()
    flags += ["--base-url", f"{provider.url}/vllm/v1"] if backend.startswith("vllm") else []
    assert evaluate(data, "--tool", "zoom", *flags, backend=backend).value(ACCURACY) == 1
    assert provider.asked[-1].results[0].startswith("Error")


@pytest.mark.parametrize("flags", [[], ["--strategy", "rank-by-rank"]])
@pytest.mark.parametrize(
    "call",
    [
        '[look_up(order="Lepidoptera", name="Danaus plexippus")]',
        'I will check. LookUp(name="Danaus plexippus")',
        "Action: look_up[Danaus plexippus]",
        'look_up\n{"name": "Danaus plexippus"}',
        '{"look_up": {"name": "Danaus plexippus"}}',
        '{"tool": "look_up", "query": "Danaus plexippus"}',
        'call:look_up{name:"Danaus plexippus"}',
        "<look_up><name>Danaus plexippus</name></look_up>",
    ],
)
def test_a_call_that_the_server_did_not_parse_earns_nothing(data, provider, flags, call):
    Path("stuck.py").write_text(STUCK)
    provider.script = lambda asked: call
    done = evaluate(data, "--tool", "stuck.py:look_up", *flags)
    assert done.counts["invalid"] == 12
    assert done.value("known/genus/accuracy") == 0
    assert "tool parser" in done.err


def test_an_answer_that_only_mentions_a_tool_stands(data, provider):
    provider.script = lambda asked: f"{data.perfect(asked)}\nI needed no zoom (it is large)."
    assert evaluate(data, "--tool", "zoom").value(ACCURACY) == 1


STUCK = '''
import pathlib, time
def look_up(name: str):
    """Looks a name up."""
    if name == "stuck":
        pathlib.Path("began").touch()
        time.sleep(900)
    return "found"
'''


def calling_with_one_stuck(data):
    def script(asked):
        name = "fine" if photo_number(asked) else "stuck"
        return (
            data.perfect(asked)
            if asked.results
            else Says(None, calls=[("look_up", {"name": name})])
        )

    Path("stuck.py").write_text(STUCK)
    return script


@pytest.mark.server
@pytest.mark.slow
def test_the_timeout_covers_a_tool_that_hangs(data, provider):
    provider.script = calling_with_one_stuck(data)
    flags = ["--tool", "stuck.py:look_up", "--timeout", 3, "--json"]
    done = finish(start(*eval_arguments(data, *flags)))
    assert done.code == 0
    assert done.value(ACCURACY) == 1
    assert "gave no result in 3 s" in done.err


@pytest.mark.server
@pytest.mark.slow
@pytest.mark.parametrize("stuck", ["--tool stuck.py:look_up", "--perturb stuck.py:edit"])
def test_a_second_signal_stops_a_command_whose_users_code_hangs(data, provider, stuck):
    provider.script = calling_with_one_stuck(data)
    Path("stuck.py").write_text(f"{STUCK}\ndef edit(image, rng):\n    look_up('stuck')")
    process = start(*eval_arguments(data, *stuck.split(), "--max-cost", 9))
    wait_until(Path("began").exists)
    process.send_signal(signal.SIGINT)
    read_until(process, "Ctrl-C again")
    process.send_signal(signal.SIGINT)
    assert finish(process, timeout=120).code == 3
