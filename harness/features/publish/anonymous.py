"""Copy a run without the paths, addresses and ids that would tell whose it is."""

import re
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any

from msgspec.structs import replace

from ...core import UNASKED, Failure, Outcome, Reply, Request, Sample, request_keys
from ...runs.run import Run
from ...stats.dealing import stand_ins
from ...storage.folder import SHAREABLE_FILES, RunFolder
from ...storage.info import RunInfo, RunSpec
from ...storage.journal import Journal
from ...storage.tables import write_samples
from ...strategies.replay import replay
from ..ablate.effects import StoredAblation, cell_names

HIDDEN = "[hidden]"
_ADDRESS = re.compile(
    r"\b[a-z][a-z0-9+]*://[^\s'\"]+|\barn:aws\S+|[\w.+-]+@[\w-]+\.[a-z][\w.-]+", re.IGNORECASE
)
_PATH = re.compile(r"(?:~|\.\.?|[A-Za-z]:)?[/\\]")


def write_anonymous(run: Run, into: RunFolder) -> None:
    """What scoring needs of a run. Its warnings and errors may quote anything, so they go.

    An address is part of every request's key, so the journal is written anew under new keys.
    """
    info = _anonymous_info(run)
    into.write_info(info)
    samples = list(_anonymous_samples(run))
    write_samples(into.path / "samples.parquet", samples)
    journal = into.read_journal()
    with into.writing(journal):
        _copy_replies(run, samples, journal, info.spec)
    served = {without_places(model): n for model, n in run.scores.served_models.items()}
    scores = replace(run.scores, journal_bytes=journal.size, journal_replies=journal.reply_count)
    into.write_extra("metrics.json", replace(scores, warnings=[], served_models=served))
    for name in SHAREABLE_FILES:
        into.write_extra(name, run.folder.read_extra(name, dict))


def anonymous_ablation(ablation: StoredAblation) -> StoredAblation:
    """Copy an ablation, with no path or address in the names of its levels, backends and runs."""
    factors = ablation["factors"]
    new_name: dict[str, str] = {}
    for level in dict.fromkeys(level for levels in factors.values() for level in levels):
        short = without_places(level)
        new_name[level] = f"{short} ({len(new_name) + 1})" if short in new_name.values() else short
    any_level = "|".join(map(re.escape, sorted(new_name, key=len, reverse=True)))
    level_in_label = re.compile(f"(?<==)(?:{any_level})(?=$| x )")

    def new_label(contrast: str) -> str:
        return level_in_label.sub(lambda match: new_name[match[0]], contrast)

    def new_levels(levels: Mapping[str, str]) -> dict[str, str]:
        return {factor: new_name[level] for factor, level in levels.items()}

    return {
        **ablation,
        "factors": {name: [new_name[x] for x in levels] for name, levels in factors.items()},
        "runs": cell_names(ablation),
        "cells": [
            {**cell, "levels": new_levels(cell["levels"]), "run": PurePath(cell["run"]).name}
            for cell in ablation["cells"]
        ],
        "effects": {new_label(name): one for name, one in ablation["effects"].items()},
        "interactions": {new_label(name): one for name, one in ablation["interactions"].items()},
        "best": {
            without_places(model): {**best, "levels": new_levels(best["levels"])} if best else None
            for model, best in ablation["best"].items()
        },
        "warnings": [],
        "stopped": None,
    }


def without_places(value: Any) -> Any:
    """Settings, with each address hidden and each path cut down to its last part."""
    if isinstance(value, dict):
        return {key: without_places(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [without_places(inner) for inner in value]
    if not isinstance(value, str):
        return value
    route, colon, rest = value.partition(":")
    if _PATH.match(value):
        return PurePath(value.replace("\\", "/")).name
    if colon and _PATH.match(rest) and not rest.startswith("//"):
        return f"{route}:{without_places(rest)}"
    return _ADDRESS.sub(HIDDEN, value)


def _anonymous_info(run: Run) -> RunInfo:
    spec, data = run.spec, run.spec.data
    # A hub's data set is public, and a judge's data is the name of the run that it graded.
    source = data.source if data.revision else run.judged or "data"
    manifest = without_places(spec.manifest)
    manifest["data"].pop("path", None)
    spec = replace(
        spec,
        backend=without_places(spec.backend) | {"endpoint": None},
        manifest=manifest,
        params=replace(spec.params, extra_body=without_places(spec.params.extra_body)),
        prompt=replace(spec.prompt, name=without_places(spec.prompt.name)),
        data=replace(data, source=source),
        aids=spec.aids and replace(spec.aids, examples=without_places(spec.aids.examples)),
    )
    return replace(run.info, spec=spec, warnings=[], stopped=run.info.stopped and HIDDEN)


def _anonymous_samples(run: Run) -> Iterator[Sample]:
    """The samples without their places, or the ids of their events and specimens."""
    seed = run.spec.data.seed
    clusters = stand_ins((sample.cluster for sample in run.labelled), seed)
    specimens = stand_ins((s.tags["specimen"] for s in run.samples if "specimen" in s.tags), seed)
    places: dict[str, str] = {}
    for sample, labelled in zip(run.samples, run.labelled, strict=True):
        tags = dict(sample.tags)
        if "specimen" in tags:
            tags["specimen"] = specimens[tags["specimen"]]
        fault = sample.fault and HIDDEN
        if not run.spec.data.revision and (place := sample.inputs.fields.get("place")):
            fields = sample.inputs.fields | {
                "place": places.setdefault(place, f"[place {len(places) + 1}]")
            }
            sample = replace(sample, inputs=replace(sample.inputs, fields=fields))
        yield replace(sample, cluster=clusters[labelled.cluster], tags=tags, fault=fault)


def _anonymous_request(request: Request, results: Collection[str]) -> Request:
    """A request as a replay of the anonymous run makes it. Tools' `results` may quote anything."""
    messages = tuple(
        replace(message, parts=(HIDDEN,))
        if message.role == "tool" and message.text in results
        else message
        for message in request.messages
    )
    params = replace(request.params, extra_body=without_places(request.params.extra_body))
    return replace(request, messages=messages, params=params)


def _copy_replies(run: Run, samples: Sequence[Sample], into: Journal, hidden: RunSpec) -> None:
    """Replay each anonymous sample, and answer it as its original was answered, turn by turn."""
    spec, journal = run.spec, run.folder.read_journal()
    old_key, new_key = (request_keys(one.backend, one.period) for one in (spec, hidden))
    results: set[str] = set()

    outcomes: deque[Outcome] = deque()

    def recall_original(sample: Sample, request: Request) -> tuple[str, Outcome]:
        key = sample.id if spec.is_imported else old_key(request)
        outcomes.append(journal.outcome(key))
        return key, outcomes[-1]

    def recall(sample: Sample, request: Request) -> tuple[str, Outcome]:
        shown, outcome = _anonymous_request(request, results), outcomes.popleft()
        new = sample.id if spec.is_imported else new_key(shown)
        if isinstance(outcome, Failure):
            if outcome != UNASKED:
                into.add_failure(new, Failure(outcome.kind, HIDDEN))
        elif new not in into:
            copied = replace(outcome, model=without_places(outcome.model))
            if request.to and run.task.aids.tools:
                results.add(outcome.text)
                copied = replace(copied, text=HIDDEN)
            into.add_reply(new, copied, shown)
        for step in (isinstance(outcome, Reply) and outcome.steps) or ():
            # Their keys are listed in the outcome, and no address can be told from a key.
            if step not in into and (reply := journal.reply(step)):
                into.add_reply(step, replace(reply, model=without_places(reply.model)), None)
        return new, outcome

    dialogues = run.task.dialogues(spec.params, spec.asked_again)
    texts, info = run.task.texts_to_embed, run.info
    for original, sample in zip((*texts, *run.samples), (*texts, *samples), strict=True):
        for dialogue in dialogues:
            replay(dialogue, original, recall_original, info.higher_cap, is_over=info.is_over)
            replay(dialogue, sample, recall, info.higher_cap, is_over=info.is_over)
