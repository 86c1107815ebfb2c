"""Copy a run without the paths, addresses and ids that would identify its author."""

import re
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any

from msgspec.structs import replace

from ...core import UNASKED, Failure, Outcome, Reply, Request, Sample, request_keys
from ...runs.run import Run
from ...stats.shuffling import anonymous_names
from ...storage.folder import SHAREABLE_FILES, RunFolder
from ...storage.info import RunInfo, RunSpec
from ...storage.journal import Journal
from ...storage.tables import write_samples
from ...strategies.replay import Recall, needed_requests_of_one_turn, replay
from ..ablate.effects import StoredAblation, cell_names

HIDDEN = "[hidden]"
_ADDRESS = re.compile(
    r"\b[a-z][a-z0-9+]*://[^\s'\"]+|\barn:aws\S+|[\w.+-]+@[\w-]+\.[a-z][\w.-]+", re.IGNORECASE
)
_PATH = re.compile(r"(?:~|\.\.?|[A-Za-z]:)?[/\\]")


def write_anonymous(run: Run, into: RunFolder) -> None:
    """Copy what is needed to score a run, without warnings and errors, which may quote anything.

    A request's key depends on the endpoint's address, so the journal is rewritten with new keys.
    """
    info = _anonymous_info(run)
    into.write_info(info)
    samples = list(_anonymous_samples(run))
    write_samples(into.path / "samples.parquet", samples)
    journal = into.read_journal()
    with into.writing(journal):
        _copy_replies(run, samples, journal, info.spec)
    served = {redact(model): n for model, n in run.scores.served_models.items()}
    scores = replace(run.scores, journal_bytes=journal.size, journal_replies=journal.reply_count)
    into.write_json_file("metrics.json", replace(scores, warnings=[], served_models=served))
    for name in SHAREABLE_FILES:
        into.write_json_file(name, run.folder.read_json_file(name, dict))


def anonymous_ablation(ablation: StoredAblation) -> StoredAblation:
    """Copy an ablation, with no path or address in the names of its levels, backends and runs."""
    factors = ablation["factors"]
    new_name: dict[str, str] = {}
    for level in dict.fromkeys(level for levels in factors.values() for level in levels):
        short = redact(level)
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
            redact(model): {**best, "levels": new_levels(best["levels"])} if best else None
            for model, best in ablation["best"].items()
        },
        "aliases": [[*map(new_label, group)] for group in ablation.get("aliases", [])],
        "effects_by_backend": {
            new_name[backend]: {new_label(name): one for name, one in effects.items()}
            for backend, effects in ablation.get("effects_by_backend", {}).items()
        },
        "mixed_snapshots": redact(ablation.get("mixed_snapshots", [])),
        "warnings": [],
        "stopped": None,
    }


def redact(value: Any) -> Any:
    """Copy a JSON value, with each URL or email address hidden and each path cut to its name."""
    if isinstance(value, dict):
        return {key: redact(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [redact(inner) for inner in value]
    if not isinstance(value, str):
        return value
    route, colon, rest = value.partition(":")
    if _PATH.match(value):
        return PurePath(value.replace("\\", "/")).name
    if colon and _PATH.match(rest) and not rest.startswith("//"):
        return f"{route}:{redact(rest)}"
    return _ADDRESS.sub(HIDDEN, value)


def _anonymous_info(run: Run) -> RunInfo:
    spec, data = run.spec, run.spec.data
    # A data set on a hub is public, so it keeps its name. A judge's source is the graded run.
    source = data.source if data.revision else run.judged or "data"
    manifest = redact(spec.manifest)
    manifest["data"].pop("path", None)
    spec = replace(
        spec,
        backend=redact(spec.backend) | {"endpoint": None},
        manifest=manifest,
        params=replace(spec.params, extra_body=redact(spec.params.extra_body)),
        prompt=replace(spec.prompt, name=redact(spec.prompt.name)),
        data=replace(data, source=source),
        extras=spec.extras and replace(spec.extras, examples=redact(spec.extras.examples)),
    )
    return replace(run.info, spec=spec, warnings=[], stopped=run.info.stopped and HIDDEN)


def _anonymous_samples(run: Run) -> Iterator[Sample]:
    """Copy the samples, with placeholders for their places, clusters and specimens."""
    seed = run.spec.data.seed
    clusters = anonymous_names((sample.cluster for sample in run.labelled), seed)
    specimens = anonymous_names(
        (s.tags["specimen"] for s in run.samples if "specimen" in s.tags), seed
    )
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


def _anonymous_request(request: Request, tool_results: Collection[str]) -> Request:
    """Give a request as a replay of the anonymous run will make it, with tools' results hidden."""
    messages = tuple(
        replace(message, parts=(HIDDEN,))
        if message.role == "tool" and message.text in tool_results
        else message
        for message in request.messages
    )
    params = replace(request.params, extra_body=redact(request.params.extra_body))
    return replace(request, messages=messages, params=params)


def _copy_replies(run: Run, samples: Sequence[Sample], into: Journal, hidden: RunSpec) -> None:
    """Copy a run's replies into a new journal, under the keys of the anonymous requests.

    Each sample is replayed twice. The original's replay collects its outcomes in order, and the
    anonymous sample's replay is given the same outcomes, which it stores under its own keys.
    """
    spec, journal = run.spec, run.folder.read_journal()
    old_key, new_key = (request_keys(one.backend, one.period) for one in (spec, hidden))
    tool_results: set[str] = set()
    outcomes: deque[Outcome] = deque()

    def recall_original(sample: Sample, request: Request) -> tuple[str, Outcome]:
        key = sample.id if spec.is_imported else old_key(request)
        outcomes.append(journal.outcome(key))
        return key, outcomes[-1]

    def recall_anonymous(sample: Sample, request: Request) -> tuple[str, Outcome]:
        shown, outcome = _anonymous_request(request, tool_results), outcomes.popleft()
        new = sample.id if spec.is_imported else new_key(shown)
        if isinstance(outcome, Failure):
            if outcome != UNASKED:
                into.add_failure(new, Failure(outcome.kind, HIDDEN))
        elif new not in into:
            copied = replace(outcome, model=redact(outcome.model))
            if request.to and run.task.extras.tools:
                tool_results.add(outcome.text)
                copied = replace(copied, text=HIDDEN)
            into.add_reply(new, copied, shown)
        if isinstance(outcome, Reply):
            # A strategy's steps keep their keys, which the outcome lists. A key reveals no address.
            for step in outcome.steps or ():
                if step not in into and (reply := journal.reply(step)):
                    into.add_reply(step, replace(reply, model=redact(reply.model)), None)
        return new, outcome

    task, info = run.task, run.info
    dialogues = task.dialogues(spec.params, spec.asked_again)
    has_one_turn = task.most_turns == 1 and not spec.asked_again

    def recall_all(sample: Sample, recall: Recall) -> None:
        if has_one_turn:  # No request depends on an answer, so most replies need no parsing.
            needed_requests_of_one_turn(dialogues, sample, recall, info.second_try_max_tokens)
            return
        for dialogue in dialogues:
            replay(dialogue, sample, recall, info.second_try_max_tokens, is_over=info.is_over)

    texts = task.texts_to_embed
    for original, sample in zip((*texts, *run.samples), (*texts, *samples), strict=True):
        recall_all(original, recall_original)
        recall_all(sample, recall_anonymous)
