"""The document that `optimize` gives."""

from dataclasses import dataclass, field
from typing import Any, TypedDict

import msgspec

from ...pipeline.spent import RunCost
from ...runs.documents import PairedChange, Score
from ...runs.result import Result
from ...storage.scores import RunStatus
from ..ablate.adopting import Adoption
from .setup import Setup
from .stored import Ending, StoredSearch
from .verdict import Finding, HeldOut, Verdict


class Optimization(TypedDict):
    """The result of `optimize`.

    `chosen` is one of the `candidates`, each of which has a `name`, its `levels`, any rewritten
    `instruction`, and its `score` in the search or why it was `rejected`. `steps` is the leader's
    score against the cost. `ended` is "race", "cap", "no progress" or "no errors".

    `baseline`, `held_out` and `gain` are the starting prompt's score, the choice's, and the second
    minus the first, on clusters that played no part in choosing. `scores` has these for the task's
    other main scores too. `finding` is the `verdict` in brief. `command` is the `eval` that uses
    the choice, `settings` its keywords in Python, and `study_entry` its entry for a study file.

    A search that `stopped` before it had chosen has None for all that follows from the choice.
    `can_carry_on` is false if repeating it would not help.
    """

    status: RunStatus
    stopped: str | None
    can_carry_on: bool
    task: str
    backend: str
    period: str | None
    metric: str
    cost_usd: float | None
    possible_cost_usd: float | None
    verdict: str
    finding: Finding
    chosen: dict[str, Any] | None
    candidates: list[dict[str, Any]]
    steps: list[dict[str, Any]]
    ended: Ending | None
    baseline: Score | None
    held_out: Score | None
    gain: PairedChange | None
    scores: dict[str, HeldOut]
    diff: str | None
    command: str | None
    settings: dict[str, Any] | None
    study_entry: str | None
    runs: list[str]
    warnings: list[str]


@dataclass
class Outcome:
    """How far a search has got. Each field is set once its stage is over."""

    search: StoredSearch | None = None
    adoption: Adoption | None = None
    held_out: list[Result] = field(default_factory=list)
    verdict: Verdict | None = None
    stopped: str | None = None
    can_carry_on: bool = True


def optimization_of(setup: Setup, outcome: Outcome, spent: RunCost) -> Optimization:
    spec, search = setup.cells[0].spec, outcome.search
    verdict, adoption = outcome.verdict, outcome.adoption
    is_complete = verdict and all(result.status == "complete" for result in outcome.held_out)
    return Optimization(
        status="complete" if is_complete else "incomplete",
        stopped=outcome.stopped or next((r.stopped for r in outcome.held_out if r.stopped), None),
        can_carry_on=outcome.can_carry_on,
        task=spec.task,
        backend=spec.model,
        period=spec.period,
        metric=setup.metric,
        cost_usd=spent.usd,
        possible_cost_usd=spent.possible_usd,
        verdict=verdict["verdict"]
        if verdict
        else "No verdict yet, since the search is unfinished.",
        finding=verdict["finding"] if verdict else "no verdict",
        chosen=msgspec.to_builtins(search.choice) if search else None,
        candidates=msgspec.to_builtins(search.candidates) if search else [],
        steps=msgspec.to_builtins(search.steps) if search else [],
        ended=search.ended if search else None,
        baseline=verdict["baseline"] if verdict else None,
        held_out=verdict["held_out"] if verdict else None,
        gain=verdict["gain"] if verdict else None,
        scores=verdict["scores"] if verdict else {},
        diff=search.diff if search else None,
        command=adoption["command"] if adoption else None,
        settings=adoption["settings"] if adoption else None,
        study_entry=adoption["study_entry"] if adoption else None,
        runs=[str(result.run) for result in outcome.held_out],
        warnings=verdict["warnings"] if verdict else [],
    )
