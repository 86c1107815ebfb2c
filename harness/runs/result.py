"""The Result that the Python interface returns for a run, and that `--json` prints."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import msgspec

from ..core import InputError, Sample
from ..scoring.perturbations import all_scores
from ..stats.formatting import interval_text, score_text
from ..stats.intervals import Estimate
from ..storage.folder import RunFolder
from ..storage.scores import Counts, RunStatus
from .consistency import Consistency, consistency_of
from .documents import score_document
from .run import Run
from .scoring import ScoredRun
from .summary import HEADER, Summary, as_html, as_text

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, kw_only=True, repr=False)
class Result:
    """A run's scores, with how its samples ended, what it cost and what a reader should know.

    Any function that takes a run also takes its Result. It prints as a short table.
    """

    run: Path
    """The run's folder."""
    status: RunStatus
    """It is "incomplete" if any sample has no reply. Repeating the call then resumes the run."""
    task: str
    """The task's name."""
    backend: str
    """The model, as ROUTE:MODEL."""
    period: str | None
    """The period that the replies belong to, such as 2026-Q4; None for pinned weights."""
    cost_usd: float | None
    """What this command is known to have spent; None if the price is unknown."""
    counts: Counts
    """How many samples were answered, invalid, refused, truncated, failed and cached."""
    metrics: dict[str, Estimate]
    """Each score by name, with `value`, `low`, `high`, `n` and `clusters`."""
    headline: list[str]
    """The names of the task's main metrics, the primary one first."""
    perturbations: list[str]
    """The names of the perturbations that were run."""
    served_models: dict[str, int]
    """How many replies came from each snapshot of the model."""
    constrained: bool
    """Whether decoding was constrained to the answer format."""
    failures: dict[str, str]
    """The cause for each sample that was tried and failed."""
    stopped: str | None
    """Why the run stopped before every sample was tried."""
    warnings: list[str]
    """What a reader must know before trusting the scores."""
    notice: str | None
    """A note that the task attaches to all its results, or that the prompt was tuned on them."""
    curves: dict[str, Any]
    """For a run with confidences: the threshold, and each rank's risk-coverage and reliability
    curves."""
    taxonomy: dict[str, Any] | None
    """The checklist that names were resolved against."""
    names_as_written: bool = False
    """True if names could not be looked up, so a synonym counts as wrong until `score` succeeds."""
    asked_again: Sequence[str] = ()
    """The statuses of the replies that --ask-again bought twice, which biases the scores."""
    panel: Sequence[Path] = ()
    """The judges' own runs, if this is a panel's result."""
    submission: Path | None = None
    """The answers in the challenge's own format, once the run is complete."""
    possible_cost_usd: float | None = 0.0
    """The most that this command may have spent beyond `cost_usd`, on calls of unknown cost."""
    retired: bool = False
    """True if the run stopped because its model is retired, so that it cannot be finished."""
    consistency: Sequence[Consistency] = ()
    """What each perturbation does to the primary score and to the answers."""

    def to_dict(self) -> dict[str, Any]:
        """The document that `--json` prints. Its keys are this class's fields."""
        return cast(dict[str, Any], msgspec.to_builtins(self, enc_hook=str))

    def records(self) -> "pandas.DataFrame":
        """A dataframe with one row per sample.

        It holds the labels, the raw reply, the answer that was read and whether it is right, the
        photo's path and size, and the other columns of your table.
        """
        run: Run = vars(self).get("_unsaved_run") or Run(RunFolder(self.run))
        return run.records_frame()

    def metrics_frame(self) -> "pandas.DataFrame":
        """A dataframe with a row per score: title, value, low, high, n, clusters and meaning."""
        import pandas

        task, rows = summary_of(self).task, {}
        for name, estimate in self.metrics.items():
            title, meaning = task.explain(name)
            rows[name] = {"title": title, **msgspec.structs.asdict(estimate), "meaning": meaning}
        return pandas.DataFrame.from_dict(rows, orient="index").rename_axis("metric")

    def __fspath__(self) -> str:
        return str(self.run)

    def __repr__(self) -> str:
        return as_text(*self._sentences_and_table())

    def _repr_html_(self) -> str:
        return as_html(*self._sentences_and_table())

    def _sentences_and_table(self) -> tuple[list[str], list[list[str]]]:
        about = f"Run: {self.run} ({self.status})"
        try:
            summary = summary_of(self)
        except InputError as error:  # The run's folder is gone, so the scores have no titles.
            return [about, str(error)], [[]]
        sentences = summary.sentences(self.backend if self.panel else None)
        return [*sentences, about], [HEADER, *summary.rows(summary.overview)]


def summary_of(result: Result) -> Summary:
    return Summary(
        result.run, result.metrics, result.headline, result.counts, result.names_as_written
    )


def result_of(
    run: Run,
    scored: ScoredRun,
    cost_usd: float | None = 0.0,
    possible_cost_usd: float | None = 0.0,
    warnings: Sequence[str] = (),
    *,
    retired: bool = False,
) -> Result:
    """Combine a run's scores with what this command spent on it, and this command's warnings."""
    spec, scores = run.spec, scored.scores
    has_submission = scored.submission is not None and not run.unsaved_records
    result = Result(
        run=run.folder.path,
        status=scores.status,
        task=spec.task,
        backend=spec.model,
        period=spec.period,
        cost_usd=cost_usd,
        counts=scores.counts,
        metrics=scores.metrics,
        headline=scores.headline,
        perturbations=list(spec.perturbations),
        served_models=scores.served_models,
        constrained=spec.params.is_constrained,
        failures=scored.failures,
        stopped=scored.stopped,
        warnings=[*scores.warnings, *warnings],
        notice=" ".join(filter(None, [run.notice, _score_on_untouched(run, scored)])) or None,
        curves=scores.curves,
        taxonomy=scores.taxonomy,
        names_as_written=scores.names_as_written,
        asked_again=list(spec.asked_again),
        submission=run.folder.submission_path if has_submission else None,
        possible_cost_usd=possible_cost_usd,
        retired=retired,
        consistency=consistency_of(run, scored.samples, scores.headline[0]),
    )
    if run.unsaved_records:
        # `records` needs the open run. It is not a field, because every field is a key of the JSON.
        vars(result)["_unsaved_run"] = run
    if run.info.is_only_ablation_cell:
        # `run_of_cell` reads this, so that an ablation need not score its cells a second time.
        vars(result)["_scored_samples"] = scored.samples
    return result


def _score_on_untouched(run: Run, scored: ScoredRun) -> str | None:
    """For a tuned prompt, give the primary score on the clusters that played no part in tuning."""
    if not run.tuned_ids:
        return None
    metric = scored.scores.headline[0]
    untouched = scored.samples.where(lambda row: row.sample.id not in run.tuned_ids)
    score = all_scores(run.task.scorers, untouched, metric).get(metric) if untouched.rows else None
    if not score or (figure := score_document(score.estimate()))["value"] is None:
        return None
    title, value = run.task.explain(metric).title, f"{score_text(figure)} {interval_text(figure)}"
    return f"On the {figure['n']:,} whose clusters played no part, {title} is {value.strip()}."


def run_of_cell(result: Result, samples: list[Sample]) -> Run:
    """Open the run of an ablation's cell, with what was kept in memory from scoring it."""
    run = Run(RunFolder(result.run), samples=samples)
    run.just_scored = vars(result).get("_scored_samples")
    return run


class Interrupted(KeyboardInterrupt):
    """Raised when Ctrl-C stops a run. The replies so far are saved, and scored in `result`.

    If the call had several runs, `earlier` holds the results of the others that had begun.
    """

    def __init__(self, result: Result, earlier: Sequence[Result] = ()) -> None:
        super().__init__(f"the replies so far are saved in {result.run}")
        self.result, self.earlier = result, list(earlier)
