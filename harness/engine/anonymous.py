"""Copy a run without the paths and addresses that would tell whose it is."""

import re
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

from msgspec.structs import replace

from ..core import UNASKED, Failure, Outcome, Request, Sample, request_keys
from ..runs.folder import RunFolder
from ..runs.info import RunInfo
from ..runs.journal import Journal
from ..runs.tables import write_samples
from ..strategies.replay import replay
from .stored import StoredRun

HIDDEN = "[hidden]"
_ADDRESS = re.compile(r"\b[a-z][a-z0-9+]*://[^\s'\"]+|\barn:aws\S+", re.IGNORECASE)
_PATH = re.compile(r"(?:~|\.\.?|[A-Za-z]:)?[/\\]")
_KEPT_FILES = ("taxonomy.json", "validation.json", "name.json")


def write_anonymous(run: StoredRun, into: RunFolder) -> None:
    """What scoring needs of a run. Its warnings and errors may quote anything, so they go.

    An address is part of every request's key, so the journal is written anew under new keys.
    """
    info = _anonymous_info(run)
    into.write_info(info)
    samples = (replace(s, fault=HIDDEN) if s.fault else s for s in run.samples)
    write_samples(into.path / "samples.parquet", samples)
    journal = into.read_journal()
    with into.writing(journal):
        _copy_replies(run, journal, request_keys(info.spec.backend, info.spec.period))
    served = {without_places(model): n for model, n in run.scores["served_models"].items()}
    extent = {"journal_bytes": journal.size, "journal_replies": journal.reply_count}
    into.write_extra(
        "metrics.json", run.scores | extent | {"warnings": [], "served_models": served}
    )
    for name in _KEPT_FILES:
        into.write_extra(name, run.folder.read_extra(name, dict))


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


def _anonymous_info(run: StoredRun) -> RunInfo:
    spec, data = run.spec, run.spec.data
    # A hub's data set is public, and a judge's data is the name of the run that it graded.
    source = data.source if data.revision else run.judged or "data"
    manifest = without_places(spec.manifest)
    manifest["data"].pop("path", None)
    spec = replace(
        spec,
        backend=without_places(spec.backend) | {"endpoint": None},
        manifest=manifest,
        prompt=replace(spec.prompt, name=without_places(spec.prompt.name)),
        data=replace(data, source=source),
    )
    return replace(run.info, spec=spec, warnings=[], stopped=run.info.stopped and HIDDEN)


def _copy_replies(run: StoredRun, into: Journal, new_key: Callable[[Request], str]) -> None:
    spec, journal = run.spec, run.folder.read_journal()
    old_key = request_keys(spec.backend, spec.period)

    def recall(sample: Sample, request: Request) -> tuple[str, Outcome]:
        old, new = (sample.id if spec.is_imported else key(request) for key in (old_key, new_key))
        outcome = journal.outcome(old)
        if isinstance(outcome, Failure):
            if outcome != UNASKED:
                into.add_failure(new, Failure(outcome.kind, HIDDEN))
        elif new not in into:
            into.add_reply(new, replace(outcome, model=without_places(outcome.model)), request)
        return new, outcome

    dialogues = run.task.dialogues(spec.params, spec.asked_again)
    for sample in run.samples:
        for dialogue in dialogues:
            replay(dialogue, sample, recall, is_over=run.info.is_over)
