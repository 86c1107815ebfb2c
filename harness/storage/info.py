"""The contents of run.json, and of the small JSON files that only some runs have."""

import platform
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import replace

from ..core import Categories, Params, digest
from .period_names import period_start, quarter_of, standard_period

RUN_FORMAT = 4
"""The format in which runs are written. Every earlier format is still read.

Format 2 added `extras`. Format 3 added a task's own ranks, and answers that name no organism or
several. Format 4 added `sets_default_max_tokens`.
"""

IMPORTED = "replies"
"""The route of a run whose replies were imported. Its journal's keys are the samples' ids."""


class PromptInfo(Struct, frozen=True):
    """A run's prompt: the template's text, and the level chosen for each factor."""

    name: str
    text: str
    levels: dict[str, str]


class DataInfo(Struct, frozen=True, omit_defaults=True):
    """Where a run's data came from, and what it held."""

    source: str
    revision: str | None
    limit: int | None
    seed: int
    digest: str
    """A hash of every sample's id, labels and photo."""
    classes: Categories = ()


class Extras(Struct, frozen=True, omit_defaults=True):
    """What a model is given beyond the task's own question."""

    tools: dict[str, str] = {}
    """The version of each tool, by the tool's name."""
    max_turns: int | None = None
    strategy: str | None = None
    """A user's own strategy, as NAME@VERSION."""
    candidates: dict[str, Any] | None = None
    examples: str | None = None
    """How the few-shot examples were chosen from a pool of photos."""


class AddedMetrics(Struct, frozen=True):
    """metrics-added.json: the metrics that a user added to a stored run."""

    meanings: dict[str, str] = {}
    values: dict[str, dict[str, float | None]] = {}
    """The values, by metric and then by sample."""
    seen: dict[str, dict[str, str]] = {}
    """For each value, a hash of the reply and answer from which the value was computed."""
    format: int = 1


class RunSpec(Struct, frozen=True, omit_defaults=True):
    """Everything that decides what a run asks. Equal specs share one folder."""

    task: str
    manifest: dict[str, Any]
    prompt: PromptInfo
    backend: dict[str, Any]
    params: Params
    data: DataInfo
    period: str | None
    perturbations: tuple[str, ...] = ()
    asked_again: tuple[str, ...] = ()
    """The statuses of the replies that were bought a second time."""
    extras: Extras | None = field(default=None, name="aids")
    sets_default_max_tokens: bool = field(default=False, name="own_cap")
    """True if the user set `max_tokens` to its default value. A token limit that the user set
    allows no second try, so the run differs from one that was left at the default."""

    @property
    def model(self) -> str:
        return f"{self.backend['route']}:{self.backend['model']}"

    @property
    def title(self) -> str:
        """The model's name, without its route or its maker."""
        return str(self.backend["model"].rpartition("/")[2] or self.backend["model"])

    @property
    def is_imported(self) -> bool:
        return bool(self.backend["route"] == IMPORTED)

    @property
    def name(self) -> str:
        """The name of the run's folder. It depends on the data's content, and not on its path."""
        content = replace(self, data=replace(self.data, source=""))
        words = [self.task, self.backend["model"].rpartition("/")[2], self.period or ""]
        slugs = [re.sub(r"[^a-z0-9.]+", "-", word.lower())[:40].strip("-.") for word in words]
        return "-".join([*filter(None, slugs), digest(content)[:10]])


class RunInfo(Struct, frozen=True):
    """The contents of run.json: what a run asks, and its progress."""

    format: int
    spec: RunSpec
    created: str
    versions: dict[str, str]
    warnings: list[str]
    """The warnings about the task, the backend and the data from before any request was sent."""
    status: Literal["running", "complete", "incomplete"] = "running"
    stopped: str | None = None
    """Why the last command stopped with samples still to ask."""
    cached: int = 0
    """The number of samples for which the last command found every reply already stored."""
    is_only_ablation_cell: bool | None = field(default=None, name="only_a_cell")
    """True if only ablations have asked for this run. None if an older release wrote the run."""
    second_try_max_tokens: int | None = field(default=None, name="higher_cap")
    """The token limit for the second try of a reply that was cut off. None if the user set
    `max_tokens`, in which case there is no second try."""

    @property
    def is_over(self) -> bool:
        """True if every sample has been tried."""
        return self.status != "running" and not self.stopped

    @property
    def period(self) -> str:
        """The run's period, in its standard spelling.

        Pinned weights have none, and take the quarter in which the run began.
        """
        if self.spec.period:
            return standard_period(self.spec.period)
        return quarter_of(datetime.fromisoformat(self.created))


def new_run(spec: RunSpec, warnings: list[str], libraries: Sequence[str] = ()) -> RunInfo:
    """The contents of run.json for a run that begins now."""
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    return RunInfo(RUN_FORMAT, spec, now, library_versions(libraries), list(warnings))


def periods_in_order(runs: Iterable[RunInfo], others: Iterable[str] = ()) -> list[str]:
    """List these runs' periods, and any `others`, in order of time.

    A period whose label tells no time, such as "pilot", is placed by when its first run began.
    """
    times = {period: period_start(period) or datetime.now(UTC) for period in others}
    for info in runs:
        time = period_start(info.period) or datetime.fromisoformat(info.created).astimezone(UTC)
        times[info.period] = min(time, times.get(info.period, time))
    return sorted(times, key=lambda period: (times[period], period))


class SamplingUnits(Struct, frozen=True):
    """occasions.json: the event or specimen of each sample whose cluster is a whole species."""

    by_sample: Mapping[str, str] = {}
    format: int = 1


class ChosenPrecision(Struct, frozen=True):
    """threshold.json: the precision that `harness threshold` was last given for the run."""

    precision: float
    format: int = 1


class Validation(Struct, frozen=True):
    """validation.json: each person's yes-or-no grades, by sample and then by criterion."""

    people: list[dict[str, dict[str, bool]]]
    format: int = 1


def library_versions(libraries: Sequence[str]) -> dict[str, str]:
    """The versions of Python, the harness and these distributions, where they are installed."""
    versions = {"python": platform.python_version()}
    for name in ["vlm-harness", "pillow", "jinja2", *libraries]:
        if installed := _installed_version(name):
            versions[name] = installed
    return versions


@cache
def _installed_version(distribution: str) -> str | None:
    try:
        return version(distribution)
    except PackageNotFoundError:
        return None
