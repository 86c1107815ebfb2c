"""Replies of different snapshots are never mixed unremarked, nor taken for an effect."""

import json
import time
from pathlib import Path

import pandas
import pytest

import harness
from harness.features.ablate import ablate as ablation
from harness.storage import periods
from tests.support.command import eval_arguments, evaluate, run
from tests.support.lab import F1


@pytest.fixture
def clock(monkeypatch):
    """Move to a later quarter, some days after the replies so far. All are stamped as before it."""

    def move(quarter, days_later):
        now = time.time() + days_later * 86_400
        monkeypatch.setattr(periods, "time", type("Clock", (), {"time": lambda: now}))
        for module in (periods, ablation):
            monkeypatch.setattr(module, "current_quarter", lambda: quarter)

    move("2098-Q4", 0)
    return move


def ablate(lab, *flags):
    return run(
        "ablate", *eval_arguments(lab.data, "--vary", "persona=entomologist,none")[1:], *flags
    )


@pytest.mark.parametrize(("days_later", "period"), [(6, "2098-Q4"), (93, "2099-Q1")])
def test_a_capped_command_is_carried_into_a_new_quarter_only_within_a_week(
    lab, clock, days_later, period
):
    assert evaluate(lab.data, "--max-cost", 0.02).code == 3
    assert ablate(lab, "--max-cost", 0.02, "--results", "cells").code == 3
    clock("2099-Q1", days_later)
    assert evaluate(lab.data).json["period"] == period
    assert ablate(lab, "--results", "cells", "--json").json["period"] == period


@pytest.mark.server
def test_an_old_batch_is_collected_but_nothing_more_is_bought_for_its_quarter(lab, provider, clock):
    evaluate(lab.data, "--batch", "--max-cost", 0.02)
    submitted = len(provider.batches.submitted)
    provider.batches.finish()
    clock("2099-Q1", days_later=20)
    collected = evaluate(lab.data, "--batch")
    assert (collected.code, collected.json["period"]) == (3, "2098-Q4")
    assert 0 < collected.counts["answered"] == submitted == len(provider.batches.submitted)
    assert evaluate(lab.data, "--batch").json["period"] == "2099-Q1"


@pytest.fixture
def alias_moves(lab):
    """The baseline is cached. Then the model gets worse, and no prompt makes a difference."""
    lab.snapshots["gpt-4o"] = "gpt-4o-2024-08-06"
    evaluate(lab.data, "--period", "2027-Q1")
    lab.snapshots["gpt-4o"], lab.misses["gpt-4o"] = "gpt-4o-2024-11-20", 6
    return lab


def test_no_effect_is_claimed_across_snapshots(alias_moves):
    found = ablate(alias_moves, "--period", "2027-Q1", "--json").json
    effect = found["effects"]["persona=none"][F1]
    assert (effect["value"], effect["p"], found["best"]) == (None, None, {"openai:gpt-4o": None})
    advice = "repeat `harness ablate` with --period 2027-Q1-again"
    assert advice in ablate(alias_moves, "--period", "2027-Q1").out.splitlines()[0]

    [file] = Path("results/ablations").iterdir()
    as_released = json.loads(file.read_text())
    del as_released["mixed_snapshots"], as_released["effects_by_backend"]
    as_released["effects"]["persona=none"][F1] |= {"value": -0.5, "p": 0.0001}
    file.write_text(json.dumps(as_released))
    run("table", "--show", "effects", "--out", "effects.md")
    table = Path("effects.md").read_text()
    assert "--period 2027-Q1-again" in table
    assert "0.500" not in table

    compared = harness.compare(*found["runs"])
    assert "measures no setting's effect" in compared["warnings"][0]
    assert "--period 2027-Q1-again" in compared["warnings"][0]
    run("table", *found["runs"], "--show", "comparison", "--out", "board.md")
    assert "not tested" in Path("board.md").read_text()

    afresh = ablate(alias_moves, "--period", "2027-Q1-again", "--json").json
    assert afresh["effects"]["persona=none"][F1]["value"] == 0


def test_a_run_of_two_snapshots_is_marked_in_table_and_history(alias_moves):
    alias_moves.grow(15)
    mixed = evaluate(alias_moves.data, "--period", "2027-Q1").json["run"]
    for name in ("t.md", "t.tex"):
        run("table", mixed, "--out", name)
        assert "gpt-4o (mixed snapshots)" in Path(name).read_text()
    run("table", mixed, "--out", "t.csv")
    assert set(pandas.read_csv("t.csv")["caveats"]) == {"mixed snapshots"}
    shown = run("history").out
    assert "M: mixed snapshots" in shown
    assert "gpt-4o-2024-08-06, gpt-4o-2024-11-20" in shown
