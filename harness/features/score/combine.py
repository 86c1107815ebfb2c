"""Vote or cascade over stored runs, offline, into an ordinary run."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from ...checklists.matching import MatchResolver, pooled_matches
from ...checklists.resolver import Resolver
from ...core import (
    TRAIN,
    Failure,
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
from ...runs.finding import listed, open_runs
from ...runs.resolver_choice import AnyResolver
from ...runs.result import Result, result_of
from ...runs.run import Run
from ...runs.shared_resolver import usual_service
from ...scoring.comparison import photos_of
from ...storage.folder import RunFolder
from ...storage.info import IMPORTED, Aids, RunSpec, new_run
from ...storage.names import RunRef, checked_name, give_name
from ...strategies.decided import COMBINED
from ..compare.compare import prepare_comparison
from ..compare.labels import labels
from .combining import combined_replies

_NO_ANSWER = Failure("rejected", "a run that it needs has no reply for it")


@dataclass(frozen=True, kw_only=True, repr=False)
class Combination(Result):
    """The Result of combining runs."""

    total_cost_usd: float | None
    """What its answers cost to get; None where a price is unknown."""


def combine(
    *runs: RunRef | Iterable[RunRef],
    vote: bool = False,
    cascade: bool = False,
    min_confidence: float | None = None,
    name: str | None = None,
    results: str | Path = "results",
) -> Combination:
    """Make a run of what others answered. No model is called.

    With `vote` the commonest answer wins, rank by rank, and a tie goes to the earlier run. With
    `cascade` each sample goes from run to run until one answers it in full, with at least
    `min_confidence` if that is given. Only the runs that it reaches count towards its cost.
    """
    if vote == cascade:
        raise InputError("Say how to combine the runs: either --vote or --cascade.")
    if min_confidence is not None and not (cascade and 0 <= min_confidence <= 1):
        raise InputError("--min-confidence is for --cascade, and runs from 0 to 1.")
    name, notes = name and checked_name(name), Notes()
    opened = open_runs(named, results) if (named := listed(runs)) else []
    _check_combinable(opened, vote, min_confidence, notes)
    samples = _shared_samples(opened, notes)
    replies = combined_replies(opened, samples, vote, min_confidence)
    _carry_biases(opened, notes)
    spec = _spec(opened, "vote" if vote else "cascade", samples, replies)
    folder = RunFolder(user_path(results) / spec.name)
    with folder.claimed():
        first, journal = opened[0].folder, folder.read_journal()
        about = first.read_photo_files(), first.read_own_columns(), first.read_occasions()
        info = folder.begin(new_run(spec, notes), samples, *about)
        if name:
            give_name(folder, name)
        for id, reply in replies.items():
            if not reply:
                journal.add_failure(id, _NO_ANSWER)
            elif id not in journal:
                journal.add_reply(id, reply, request=None)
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
    prepare_comparison(runs, notes, usual_service())
    task = runs[0].task
    if task.strategy.retrieves or runs[0].judged or (vote and not task.answer.voting):
        raise InputError(f"The answers of {task.name} cannot be combined in this way.")
    if len({tuple(one.id for one in run.task.classes) for run in runs}) > 1:
        raise InputError("These runs have different lists of classes. Give runs on the same data.")
    for run in runs[:-1] if min_confidence is not None else ():
        if all(record[f"{task.marker.fields[-1]}_confidence"] is None for record in run.records):
            raise InputError(f"--min-confidence: {run.name} has no confidences. Leave it out.")


def _carry_biases(runs: Sequence[Run], notes: Notes) -> None:
    """What flatters a run's scores flatters the combination's too."""
    for run in runs:
        if FROM_LABELS in run.info.warnings:
            notes.warn(FROM_LABELS)
        if run.spec.asked_again:
            notes.warn(f"ASKED AGAIN: {run.name} gave some replies a second try, which is a bias.")


def _shared_samples(runs: Sequence[Run], notes: Notes) -> list[Sample]:
    """The first run's, where every run has the same photo under the same name."""
    keys = [{(s.id, photos_of(s)) for s in run.samples if s.split != TRAIN} for run in runs]
    shared = set.intersection(*keys)
    if not shared:
        raise InputError("These runs share no sample. Give runs on the same data.")
    if apart := len(set.union(*keys) - shared):
        notes.warn(f"Left out {counted(apart, 'sample')} that only some of the runs have.")
    return [sample for sample in runs[0].samples if (sample.id, photos_of(sample)) in shared]


def _spec(
    runs: Sequence[Run], how: str, samples: list[Sample], replies: Mapping[str, Reply | None]
) -> RunSpec:
    first = runs[0].spec
    model = f"{how} of {' + '.join(labels(runs, dated=False))}".replace("/", " ")
    readout = AS_GIVEN.name if runs[0].task.marker.by_class else None
    manifest = first.manifest | {"strategy": COMBINED.name, "readout": readout, "draws": 1}
    variants = dict.fromkeys(filter(None, (sample.variant for sample in samples)))
    limit = min(filter(None, (run.spec.data.limit for run in runs)), default=None)
    is_whole = len(samples) == len(runs[0].samples)
    lists = [run.task.aids.candidates for run in runs]
    return RunSpec(
        first.task,
        manifest,
        first.prompt,
        {"route": IMPORTED, "model": model, "digest": digest(replies)},
        Params(max_tokens=0),
        first.data if is_whole else replace(first.data, limit=limit, digest=digest(samples)),
        max(run.period for run in runs),
        tuple(variants),
        aids=Aids(candidates=lists[0] if all(one == lists[0] for one in lists) else None),
    )


def _resolver(runs: Sequence[Run]) -> AnyResolver | None:
    """With every entry of the checklist, or every match, that any of the runs needed."""
    if looked_up := [run.resolver for run in runs if isinstance(run.resolver, MatchResolver)]:
        return MatchResolver(pooled_matches(looked_up))
    excerpts = [run.checklist for run in runs if run.checklist]
    if not excerpts:
        return None
    usages = {name: found for excerpt in excerpts for name, found in excerpt.usages.items()}
    near = {name: found for excerpt in excerpts for name, found in excerpt.near.items()}
    return Resolver(replace(excerpts[0], usages=usages, near=near))
