"""A run as it stands on a leaderboard, with all that must be said beside its name."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from ...core import Inputs
from ...runs.consistency import Consistency, consistency_of
from ...runs.documents import PairedChange, Score
from ...runs.run import Run, arms_of
from ...runs.run_settings import settings_of
from ...runs.short_caveats import UNREAD, caveats_of, statuses_of, with_caveats
from ...scoring.scored_samples import ScoredSamples
from .labels import labels

Standing = Literal["best", "tied", "behind", "untested", "partial", ""]
STANDINGS: dict[Standing, str] = {
    "best": "best",
    "tied": "not distinguishable",
    "behind": "behind",
    "untested": "not tested",
    "partial": "partial",
    "": "",
}
"""Each standing as it is shown. A run that is ranked alone has the empty standing."""


class Entry(NamedTuple):
    """A run on a leaderboard."""

    run: Run
    label: str
    answered: int
    """How many samples of the test set the run has a reply for."""
    unread: dict[str, int]
    """How many of those replies held no answer, by the cause."""
    twins: list[Run]
    """The other runs that differ from it only in their perturbations."""
    run_caveats: list[str]
    """The run's caveats, whatever its standing."""
    standing: Standing = ""
    gap: PairedChange | None = None
    """The run's score minus the best run's."""

    @property
    def caveats(self) -> list[str]:
        """What must be said beside the run's name."""
        return self._with_partial(self.run_caveats)

    @property
    def marked_label(self) -> str:
        return with_caveats(self.label, self.caveats)

    @property
    def cost_usd(self) -> float | None:
        """What the replies behind the run's score cost, which leaves out the perturbed ones."""
        run = self.run
        if not run.spec.perturbations or run.scores.cost_usd is None:
            return run.scores.cost_usd
        pairs = zip(run.samples, run.records, strict=True)
        return sum(record["cost_usd"] or 0.0 for sample, record in pairs if not sample.variant)

    def run_with(self, metric: str) -> Run:
        """Find the run that has a metric. Only a twin may have a perturbation's scores."""
        return next((r for r in (self.run, *self.twins) if metric in r.scores.metrics), self.run)

    def estimate(self, metric: str) -> Score:
        return self.run_with(metric).estimate(metric)

    def value(self, metric: str) -> float | None:
        return self.run_with(metric).value(metric)

    def consistency(self, metric: str) -> list[Consistency]:
        """Find what each perturbation of the run or its twins does.

        If several runs have a perturbation, the one with the most replies counts. If two different
        perturbations have one name, the end of its run's name is added to the second.
        """
        found: dict[str, Consistency] = {}
        inputs: dict[str, list[Inputs]] = {}
        for run in (run for run in (self.run, *self.twins) if run.spec.perturbations):
            [answered], _ = arms_of([run])
            for one in consistency_of(run, ScoredSamples(answered), metric):
                name = one["perturbation"]
                own = [sample.inputs for sample in run.samples if sample.variant == name]
                if inputs.setdefault(name, own) != own:
                    name = one["perturbation"] = f"{name} · {run.name[-6:]}"
                one["caveats"] = self._with_partial(one["caveats"])
                if name not in found or one["missing"] < found[name]["missing"]:
                    found[name] = one
        return list(found.values())

    def _with_partial(self, caveats: list[str]) -> list[str]:
        """Say "partial" in place of "incomplete", if the run is not ranked."""
        if self.standing != "partial":
            return caveats
        return ["partial", *(caveat for caveat in caveats if caveat != "incomplete")]


def reading_texts(answered: int, unread: dict[str, int]) -> tuple[str, str]:
    """Write how many replies a run has and, if some held no answer, how many of them did."""
    if not unread:
        return f"{answered:,}", ""
    causes = ", ".join(f"{count:,} {cause}" for cause, count in unread.items())
    return f"{answered - sum(unread.values()):,} read", causes


def entries_of(runs: Sequence[Run], *, dated: bool) -> list[Entry]:
    """Make an Entry for each run, except one that only adds perturbations to another.

    Such a run has the other's scores, and would be its rival. `dated` is as for `labels`.
    """
    alike = defaultdict(list)
    for run in runs:
        alike[repr(settings_of(run) | {"perturbations": None})].append(run)
    twins: dict[Run, list[Run]] = {run: [] for run in runs}
    for group in alike.values():
        lead = max(group, key=lambda run: (len(answered_ids(run)), not run.spec.perturbations))
        for run in group:
            if run is not lead and (run.spec.perturbations or lead.spec.perturbations):
                twins[lead].append(run)
                del twins[run]
    named = zip(twins, labels(list(twins), dated=dated, ignored=["perturbations"]), strict=True)
    return [
        Entry(run, label, len(answered_ids(run)), _unread(run), twins[run], caveats_of(run))
        for run, label in named
    ]


def answered_ids(run: Run) -> set[str]:
    pairs = zip(run.samples, run.records, strict=True)
    return {s.id for s, record in pairs if s.is_tested and record["status"] != "failed"}


def _unread(run: Run) -> dict[str, int]:
    statuses = statuses_of(run)
    return {cause: statuses[status] for status, cause in UNREAD.items() if statuses[status]}
