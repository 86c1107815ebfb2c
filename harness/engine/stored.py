"""A stored run, opened for analysis. Each part is read when it is first needed."""

import json
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from ..checklists.resolver import Excerpt, Resolver
from ..core import Answer, InputError, Params, Sample, Scored, digest, log
from ..runs.folder import RunFolder, find_run, run_folders
from ..runs.periods import quarter_of
from ..runs.tables import stored_answer
from ..scoring.metric import SCORER_VERSION
from ..settings import IN_MANIFEST
from .scoring import RunScoring, stored_task


class StoredRun:
    """A run folder that has been opened, with its task, samples, scores and records."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.info = folder, folder.read_info()
        self.spec, self.name = self.info.spec, folder.path.name
        self.task = stored_task(folder, self.spec)
        self.period = self.spec.period or quarter_of(datetime.fromisoformat(self.info.created))

    @cached_property
    def samples(self) -> list[Sample]:
        return self.folder.read_samples()

    @cached_property
    def resolver(self) -> Resolver | None:
        """Of the checklist that it was last scored against, if any."""
        excerpt = self.folder.read_extra("taxonomy.json", Excerpt)
        return Resolver(excerpt) if excerpt else None

    def scoring(self, resolver: Resolver | None = None) -> RunScoring:
        """For scoring it again, against this checklist or else its own."""
        return RunScoring(self.folder, self.info, self.samples, resolver or self.resolver)

    @property
    def labelled(self) -> list[Sample]:
        """The samples, with the labels that they were scored against."""
        return [*map(self.resolver.sample, self.samples)] if self.resolver else self.samples

    @cached_property
    def scores(self) -> dict[str, Any]:
        """The contents of metrics.json, which is first brought up to date if it needs to be."""
        if (scores := self.folder.read_scores()) and scores["scorer"] == SCORER_VERSION:
            return scores
        try:
            result = self.scoring().score(self.folder.read_journal(), None)
        except InputError as error:
            if not scores:
                raise
            log.warning(f"{self.name} keeps the scores of an older version. {error}")
            return scores
        return self.folder.read_scores() or result.to_dict()

    @cached_property
    def records(self) -> list[dict[str, Any]]:
        return self.folder.read_records() if self.scores else []

    def replayed(self) -> list[Scored]:
        """The answered samples, from the journal."""
        records = self.scoring().records(self.folder.read_journal())
        return [Scored(r.sample, r.result, r.text) for r in records if isinstance(r.result, Answer)]

    def answered(self) -> list[Scored]:
        """The same from records.parquet, which is much quicker."""
        if self.task.switches.by_similarity or self.resolver:
            return self.replayed()
        return [
            Scored(sample, stored_answer(record, self.task.shape.fields), record["reply"])
            for sample, record in zip(self.samples, self.records, strict=True)
            if record["status"] != "failed"
        ]

    @property
    def judged(self) -> str | None:
        """For a judge's run, the name of the run that it graded."""
        return Path(self.spec.data.source).name if self.task.answer.grades_a_run else None

    def traits(self, besides: Mapping[str, Any] = {}) -> dict[str, Any]:
        """Whatever could make two runs differ, by a name for people, and more `besides`."""
        spec, resolver = self.spec, self.resolver
        naming = {
            "task": spec.task,
            "backend": spec.model,
            "period": self.period,
            "prompt": spec.prompt.name,
            "text": digest(spec.prompt.text)[:6],
            "source": None if self.judged else Path(spec.data.source).name,
        }
        others = {
            **spec.manifest["data"].get("options", {}),
            **msgspec.to_builtins(spec.params),
            **({"schema": "on"} if spec.params.schema else {}),
            **({"extra_body": json.dumps(extra)} if (extra := spec.params.extra_body) else {}),
            **spec.backend.get("settings", {}),
            "resolution": spec.backend.get("images", {}).get("long_side"),
            "endpoint": spec.backend.get("endpoint"),
            "perturbations": " ".join(spec.perturbations) or None,
            "ask_again": " ".join(spec.asked_again) or None,
            **{way: spec.manifest.get(way) for way in IN_MANIFEST},
            "probe": spec.manifest["readout"] if self.task.is_probed else None,
            "taxonomy": resolver and f"{resolver.excerpt.source}@{resolver.excerpt.digest[:6]}",
            "judged": self.judged,
            "limit": spec.data.limit,
            "seed": spec.data.seed,
        }
        # A user's factor may have any name, and must not hide what the run itself calls so.
        taken = {*naming, *others, *Params.__struct_fields__, *besides}
        levels = {f"factor {f}" if f in taken else f: x for f, x in spec.prompt.levels.items()}
        return {**naming, **levels, **others, **besides}


def open_run(run: str | Path, results: str | Path) -> StoredRun:
    """The run at this path, or of this name under `results`."""
    return StoredRun(find_run(run, Path(results).expanduser()))


def open_runs(runs: Iterable[str | Path] | None, results: str | Path) -> list[StoredRun]:
    """The named runs, or else all that can be opened, oldest first."""
    if named := [runs] if isinstance(runs, str | Path) else list(runs or ()):
        return [open_run(run, results) for run in named]
    opened = []
    for folder in run_folders(Path(results).expanduser()):
        try:
            opened.append(StoredRun(folder))
        except InputError as error:
            log.warning(str(error))
    if not opened:
        raise InputError(f"{results} holds no runs. Run `harness eval` first, or pass --results.")
    return sorted(opened, key=lambda run: run.info.created)
