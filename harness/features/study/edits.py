"""Announce that a study has been edited, and bridge an edited prompt."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ...core import Notes
from ...pipeline.data import DataReader
from ...pipeline.job import Job
from ...pipeline.load import load_job
from ...runs.run import Run
from ...storage.info import new_run
from .earlier_runs import EarlierRuns
from .events import asking_changes


def announce_edits(job: Job, previous: Run, has_bridge: bool, notes: Notes) -> None:
    """Warn that a job asks differently from its series' last run, unless it has begun already."""
    if job.folder.exists:
        return
    subject = f"{job.spec.task} with the prompt {job.spec.prompt.name}"
    changes = asking_changes(previous, Run(job.folder, new_run(job.spec, [])))
    for aspect, change in changes.items():
        advice = "If the score changes, you cannot tell whether this or the model caused it."
        if aspect == "prompt":
            advice += " To tell them apart, bridge = true asks the old prompt once more."
            if has_bridge:
                advice = "The old prompt is asked once more, as a bridge."
        notes.warn(f"{subject}, since {previous.period}: {change}. {advice}")


def load_bridge(job: Job, previous: Run, reader: DataReader, earlier: EarlierRuns) -> Job:
    """Load a job that asks about the same samples as this one, with the previous run's prompt."""
    prompt = previous.spec.prompt
    with TemporaryDirectory() as folder:
        file = Path(folder, f"{Path(prompt.name).name}.jinja")
        file.write_bytes(prompt.text.encode())
        settings = {"prompt": str(file), "factors": prompt.levels, "perturb": []}
        bridge = load_job(job.experiment.with_settings(settings), reader, earlier.samples_to_keep)
    return replace(bridge, is_bridge=True, listed_retirement=job.listed_retirement)
