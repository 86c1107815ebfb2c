"""Combine the answers of stored runs into a new run, by a vote or a cascade."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from ...checklists.matching import MatchResolver, pooled_matches
from ...checklists.resolver import Resolver
from ...core import (
    TRAIN,
    UNLISTED,
    Answer,
    Failure,
    Field,
    InputError,
    Notes,
    Params,
    Reply,
    Sample,
    counted,
    digest,
    user_path,
)
from ...datasets.hints import FROM_LABELS
from ...dispatch.spending import total
from ...readouts.readout import AS_GIVEN
from ...runs.finding import flatten_runs, open_runs
from ...runs.resolver_choice import AnyResolver
from ...runs.result import Result, result_of
from ...runs.run import Run
from ...runs.scoring import replay_records
from ...runs.shared_resolver import default_name_service
from ...scoring.comparison import photo_key
from ...storage.folder import RunFolder
from ...storage.info import IMPORTED, Extras, RunSpec, new_run, periods_in_order
from ...storage.names import RunRef, checked_name, give_name
from ...strategies.decided import COMBINED
from ...strategies.voting import vote as majority
from ..compare.compare import prepare_comparison
from ..compare.labels import labels

_NO_ANSWER = Failure("rejected", "a run that it needs has no reply for it")


@dataclass(frozen=True, kw_only=True, repr=False)
class Combination(Result):
    """The Result of combining runs."""

    total_cost_usd: float | None
    """What the replies behind the combined answers cost; None if a price is unknown."""


def combine(
    *runs: RunRef | Iterable[RunRef],
    vote: bool = False,
    cascade: bool = False,
    min_confidence: float | None = None,
    name: str | None = None,
    results: str | Path = "results",
) -> Combination:
    """Combine the answers of stored runs into a new run. No model is called.

    With `vote` the commonest answer wins, rank by rank, and a tie goes to the earlier run. With
    `cascade` each sample goes from run to run until one answers it in full, with at least
    `min_confidence` if that is given. A sample's cost counts only the runs that it reached.
    """
    if vote == cascade:
        raise InputError("Say how to combine the runs: either --vote or --cascade.")
    if min_confidence is not None and not (cascade and 0 <= min_confidence <= 1):
        raise InputError("--min-confidence is for --cascade, and runs from 0 to 1.")
    name, notes = name and checked_name(name), Notes()
    opened = open_runs(named, results) if (named := flatten_runs(runs)) else []
    _check_combinable(opened, vote, min_confidence, notes)
    samples = _shared_samples(opened, notes)
    replies = _combined_replies(opened, samples, vote, min_confidence)
    _warn_of_biases(opened, notes)
    spec = _spec(opened, "vote" if vote else "cascade", samples, replies)
    folder = RunFolder(user_path(results) / spec.name)
    with folder.locked():
        first, journal = opened[0].folder, folder.read_journal()
        photos, columns = first.read_photo_files(), first.read_own_columns()
        units = first.read_sampling_units()
        info = folder.begin(new_run(spec, notes), samples, photos, columns, units)
        if name:
            give_name(folder, name)
        for sample_id, reply in replies.items():
            if not reply:
                journal.add_failure(sample_id, _NO_ANSWER)
            elif sample_id not in journal:
                journal.add_reply(sample_id, reply, request=None)
        with folder.writing(journal):
            run = Run(folder, info, samples, journal)
            run.resolver = _resolver(opened)
            result = result_of(run, run.finish())
    fields = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    costs = [reply.cost_usd for reply in replies.values() if reply]
    return Combination(**fields, total_cost_usd=total(costs))


def _check_combinable(
    runs: Sequence[Run], vote: bool, min_confidence: float | None, notes: Notes
) -> None:
    if len(runs) < 2:
        raise InputError("There is nothing to combine. Give at least two different runs.")
    prepare_comparison(runs, notes, default_name_service())
    task = runs[0].task
    if task.strategy.retrieves or runs[0].judged or (vote and not task.answer.voting):
        raise InputError(f"The answers of {task.name} cannot be combined in this way.")
    if len({tuple(one.id for one in run.task.classes) for run in runs}) > 1:
        raise InputError("These runs have different lists of classes. Give runs on the same data.")
    if min_confidence is None:
        return
    for run in runs[:-1]:
        if all(record[f"{task.marker.fields[-1]}_confidence"] is None for record in run.records):
            raise InputError(f"--min-confidence: {run.name} has no confidences. Leave it out.")


def _warn_of_biases(runs: Sequence[Run], notes: Notes) -> None:
    """Repeat the warnings of anything that inflates a run's scores, and so the combination's."""
    for run in runs:
        if FROM_LABELS in run.info.warnings:
            notes.warn(FROM_LABELS)
        if run.spec.asked_again:
            notes.warn(f"ASKED AGAIN: {run.name} gave some replies a second try, which is a bias.")


def _shared_samples(runs: Sequence[Run], notes: Notes) -> list[Sample]:
    """The first run's samples that every run has, with the same id and the same photos."""
    keys = [{(s.id, photo_key(s)) for s in run.samples if s.split != TRAIN} for run in runs]
    shared = set.intersection(*keys)
    if not shared:
        raise InputError("These runs share no sample. Give runs on the same data.")
    if unshared := len(set.union(*keys) - shared):
        notes.warn(f"Left out {counted(unshared, 'sample')} that only some of the runs have.")
    return [sample for sample in runs[0].samples if (sample.id, photo_key(sample)) in shared]


def _spec(
    runs: Sequence[Run], method: str, samples: list[Sample], replies: Mapping[str, Reply | None]
) -> RunSpec:
    first = runs[0].spec
    model = f"{method} of {' + '.join(labels(runs, dated=False))}".replace("/", " ")
    readout = AS_GIVEN.name if runs[0].task.marker.by_class else None
    manifest = first.manifest | {"strategy": COMBINED.name, "readout": readout, "draws": 1}
    variants = dict.fromkeys(filter(None, (sample.variant for sample in samples)))
    limit = min(filter(None, (run.spec.data.limit for run in runs)), default=None)
    has_all_samples = len(samples) == len(runs[0].samples)
    candidate_lists = [run.task.extras.candidates for run in runs]
    share_candidates = all(one == candidate_lists[0] for one in candidate_lists)
    data = first.data
    if not has_all_samples:
        data = replace(data, limit=limit, digest=digest(samples))
    return RunSpec(
        task=first.task,
        manifest=manifest,
        prompt=first.prompt,
        backend={"route": IMPORTED, "model": model, "digest": digest(replies)},
        params=Params(max_tokens=0),
        data=data,
        period=periods_in_order(run.info for run in runs)[-1],
        perturbations=tuple(variants),
        extras=Extras(candidates=candidate_lists[0] if share_candidates else None),
    )


def _resolver(runs: Sequence[Run]) -> AnyResolver | None:
    """A resolver with every GBIF match, or every checklist entry, that any of the runs used."""
    if looked_up := [run.resolver for run in runs if isinstance(run.resolver, MatchResolver)]:
        return MatchResolver(pooled_matches(looked_up))
    excerpts = [run.checklist for run in runs if run.checklist]
    if not excerpts:
        return None
    usages = {name: found for excerpt in excerpts for name, found in excerpt.usages.items()}
    near = {name: found for excerpt in excerpts for name, found in excerpt.near.items()}
    return Resolver(replace(excerpts[0], usages=usages, near=near))


class _RunAnswer(NamedTuple):
    """One run's answer to one sample."""

    scored: Answer
    written: Answer
    """The answer before a checklist replaced any synonym."""
    text: str
    cost_usd: float | None


def _combined_replies(
    runs: Sequence[Run], samples: Sequence[Sample], vote: bool, min_confidence: float | None
) -> dict[str, Reply | None]:
    """Combine each sample's answers by a vote, or else by a cascade.

    A sample gets None if a run that it needs has no reply for it.
    """
    answers_by_run, replies = [_answers_of(run) for run in runs], {}
    for sample in samples:
        per_run = [answers.get(sample.id) for answers in answers_by_run]
        if vote:
            replies[sample.id] = _voted(per_run, runs[0])
        else:
            replies[sample.id] = _cascaded(per_run, runs[0], min_confidence)
    return replies


def _answers_of(run: Run) -> dict[str, _RunAnswer]:
    scored = run.answered()
    written = {row.sample.id: row.answer for row in scored}
    if run.resolver:
        records = replay_records(run.task, run.info, run.samples, run.folder.read_journal(), None)
        written |= {r.sample.id: r.result for r in records if isinstance(r.result, Answer)}
    costs = {record["sample"]: record["cost_usd"] for record in run.records}
    return {
        row.sample.id: _RunAnswer(
            row.answer, written[row.sample.id], row.text, costs[row.sample.id]
        )
        for row in scored
    }


def _voted(per_run: Sequence[_RunAnswer | None], first: Run) -> Reply | None:
    answers = [one for one in per_run if one]
    if len(answers) < len(per_run):
        return None
    fields = first.task.marker.fields
    ballots = [Answer({name: one.scored.fields[name] for name in fields}) for one in answers]
    winner, index = majority(ballots, first.task.answer)
    if first.resolver:  # The checklist is applied again, to the names as they were written.
        written = answers[index].written.fields
        winner = Answer(
            {n: replace(written[n], confidence=f.confidence) for n, f in winner.fields.items()}
        )
    return _reply(winner.fields, "vote", answers[index], answers)


def _cascaded(
    per_run: Sequence[_RunAnswer | None], first: Run, min_confidence: float | None
) -> Reply | None:
    """Take the first answer that names the finest field with enough confidence.

    If there is none, take the answer that names the most fields. A tie goes to the later run.
    """
    fields, reached = first.task.marker.fields, []
    for one in per_run:
        if not one:
            return None
        reached.append(one)
        finest = one.scored.fields[fields[-1]]
        is_confident = (finest.confidence or 0) >= (min_confidence or 0)
        if finest.value not in (None, UNLISTED) and is_confident:
            chosen = one
            break
    else:
        chosen = max(reversed(reached), key=lambda one: _completeness(one.scored, fields))
    kept = fields if first.task.marker.by_class else first.task.shape.fields
    return _reply({name: chosen.written.fields[name] for name in kept}, "cascade", chosen, reached)


def _completeness(answer: Answer, fields: Sequence[str]) -> tuple[int, bool]:
    named = sum(answer.fields[name].value not in (None, UNLISTED) for name in fields)
    return named, answer.status == "answered"


def _reply(
    fields: Mapping[str, Field], rule: str, chosen: _RunAnswer, asked: Sequence[_RunAnswer]
) -> Reply:
    """A reply that holds the combined answer, the chosen run's text, and the cost of all asked."""
    decided = msgspec.json.encode(Answer(dict(fields), rule)).decode()
    return Reply(chosen.text, cost_usd=total([one.cost_usd for one in asked]), decided=decided)
