"""Decide each sample's answer from those of several stored runs."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from ...core import UNLISTED, Answer, Field, Reply, Sample
from ...dispatch.spending import total
from ...runs.run import Run
from ...runs.scoring import replay_records
from ...strategies.voting import vote as majority


class _Said(NamedTuple):
    """One run's answer to one sample."""

    scored: Answer
    written: Answer
    """Before a checklist replaced any synonym."""
    text: str
    cost_usd: float | None


def combined_replies(
    runs: Sequence[Run], samples: Sequence[Sample], vote: bool, least: float | None
) -> dict[str, Reply | None]:
    """By a vote, or else a cascade. A sample has None if a run that it needs has no reply."""
    said, replies = [_answers_of(run) for run in runs], {}
    for sample in samples:
        each = [answers.get(sample.id) for answers in said]
        replies[sample.id] = _voted(each, runs[0]) if vote else _cascaded(each, runs[0], least)
    return replies


def _answers_of(run: Run) -> dict[str, _Said]:
    scored = run.answered()
    written = {row.sample.id: row.answer for row in scored}
    if run.resolver:
        records = replay_records(run.task, run.info, run.samples, run.folder.read_journal(), None)
        written |= {r.sample.id: r.result for r in records if isinstance(r.result, Answer)}
    costs = {record["sample"]: record["cost_usd"] for record in run.records}
    return {
        row.sample.id: _Said(row.answer, written[row.sample.id], row.text, costs[row.sample.id])
        for row in scored
    }


def _voted(each: Sequence[_Said | None], first: Run) -> Reply | None:
    if len(said := [one for one in each if one]) < len(each):
        return None
    fields = first.task.marker.fields
    ballots = [Answer({name: one.scored.fields[name] for name in fields}) for one in said]
    winner, place = majority(ballots, first.task.answer)
    if first.resolver:  # The checklist is applied again, to the names as they were written.
        written = said[place].written.fields
        winner = Answer(
            {n: replace(written[n], confidence=f.confidence) for n, f in winner.fields.items()}
        )
    return _reply(winner.fields, "vote", said[place], said)


def _cascaded(each: Sequence[_Said | None], first: Run, least: float | None) -> Reply | None:
    """If no run answers in full, the one that got furthest stands, and of equals the later."""
    fields, reached = first.task.marker.fields, []
    for one in each:
        if not one:
            return None
        reached.append(one)
        finest = one.scored.fields[fields[-1]]
        if finest.value not in (None, UNLISTED) and (finest.confidence or 0) >= (least or 0):
            chosen = one
            break
    else:
        chosen = max(reversed(reached), key=lambda one: _extent(one.scored, fields))
    kept = fields if first.task.marker.by_class else first.task.shape.fields
    return _reply({name: chosen.written.fields[name] for name in kept}, "cascade", chosen, reached)


def _extent(answer: Answer, fields: Sequence[str]) -> tuple[int, bool]:
    named = sum(answer.fields[name].value not in (None, UNLISTED) for name in fields)
    return named, answer.status == "answered"


def _reply(fields: Mapping[str, Field], rule: str, speaker: _Said, asked: Sequence[_Said]) -> Reply:
    decided = msgspec.json.encode(Answer(dict(fields), rule)).decode()
    return Reply(speaker.text, cost_usd=total([one.cost_usd for one in asked]), decided=decided)
