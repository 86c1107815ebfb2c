"""Estimate, before anything is asked, the smallest effect that an experiment could find."""

import math
from collections.abc import Sequence
from itertools import combinations, islice
from statistics import fmean
from typing import NamedTuple

from ...core import counted
from ...pipeline.job import Job, blank_scores
from ...runs.finding import readable_runs
from ...runs.run import Run, arms_of
from ...scoring.comparison import SIGNIFICANCE, fewest_clusters, paired_samples
from ...scoring.perturbations import all_scores
from ...scoring.scored_samples import ScoredSamples
from ...stats.contrasts import Contrast
from ...stats.intervals import jackknife_variance, t_quantile
from ...storage.folder import stored_infos

POWER = 0.8
_MOST_RUNS, _MOST_PAIRS = 6, 4
_FEWEST_CLUSTERS = 5
_INDEPENDENT_SHARE = 2 / 3
"""The assumed share of one run's sampling variance that another prompt would not share."""
_DISAGREEMENT, _WITHIN_CLUSTER = 0.2, 0.25
"""Without a stored run: the assumed share of samples that only one of two prompts gets right, and
the correlation of that within a cluster."""


class Noise(NamedTuple):
    """How much the paired difference between two prompts varies by chance."""

    variance: float
    """The variance for one sample. That of a difference on n samples is n times smaller."""
    basis: str
    """What the figure rests on, to follow the word "from"."""


class Size(NamedTuple):
    """How much data a metric is computed from."""

    samples: int
    clusters: int


def size_of(job: Job, metric: str) -> Size:
    """Count the job's samples and clusters that the metric will use."""
    score = blank_scores([job]).get(metric)
    if score is not None and len(score.clusters):
        return Size(len(score.clusters), len(score.present))
    tested = [sample for sample in job.dataset.samples if sample.is_tested]
    return Size(len(tested), len({sample.cluster for sample in tested}))


def smallest_effect(noise: Noise, size: Size, pairs: int = 1, tests: int = 1) -> float | None:
    """Give the smallest effect that would be found four times in five.

    The effect is a mean over `pairs` of cells, and its p-value is corrected for the number of
    `tests`. Gives None if the clusters are too few for any p-value to be significant.
    """
    from scipy.special import stdtrit

    level = SIGNIFICANCE / tests
    if size.clusters < fewest_clusters(tests):
        return None
    t_sum = stdtrit(size.clusters - 1, 1 - level / 2) + stdtrit(size.clusters - 1, POWER)
    return float(t_sum * math.sqrt(noise.variance / size.samples / pairs))


def noise_of(jobs: Sequence[Job], metric: str) -> Noise:
    """Measure the noise in stored runs on the jobs' data, or assume it if there are none."""
    runs = _runs_on_the_same_data(jobs, metric)
    pairs = sorted(combinations(runs, 2), key=lambda two: two[0].spec.model != two[1].spec.model)
    same_model = [two for two in pairs if two[0].spec.model == two[1].spec.model]
    for chosen in (same_model, pairs):
        found = (_variance_between(two, metric) for two in chosen)
        if variances := list(islice(filter(None, found), _MOST_PAIRS)):
            basis = f"the differences in {counted(len(variances), 'pair')} of stored runs"
            return Noise(fmean(variances), basis)
    if variance := next(filter(None, (_variance_within(run, metric) for run in runs)), None):
        basis = "one stored run, assuming that another prompt would share a third of its variance"
        return Noise(2 * _INDEPENDENT_SHARE * variance, basis)
    size = size_of(jobs[0], metric)
    design_effect = 1 + _WITHIN_CLUSTER * (size.samples / max(size.clusters, 1) - 1)
    basis = "no stored run, assuming that one sample in five is right under just one of two prompts"
    return Noise(_DISAGREEMENT * design_effect, basis)


def _runs_on_the_same_data(jobs: Sequence[Job], metric: str) -> list[Run]:
    """Open a few complete runs that have the metric, those of the jobs' own models first."""
    spec, models = jobs[0].spec, {job.spec.model for job in jobs}
    infos = stored_infos(jobs[0].experiment.storage.results)
    folders = [
        folder
        for folder, info in infos.items()
        if info.spec.task == spec.task and info.is_over
        if spec.data.source == info.spec.data.source or spec.data.digest == info.spec.data.digest
        if (scores := folder.read_scores()) and metric in scores.metrics
        if scores.metrics[metric].clusters >= _FEWEST_CLUSTERS
    ]
    folders.sort(
        key=lambda one: (infos[one].spec.model in models, infos[one].created), reverse=True
    )
    runs = readable_runs(folders[:_MOST_RUNS], lambda run: run.records)
    return [run for run in runs if run.task.comparison_key == jobs[0].task.comparison_key]


def _variance_between(two: Sequence[Run], metric: str) -> float | None:
    """The variance of two runs' difference, for one sample. None if they share their replies."""
    if {record["keys"] for record in two[0].records} & {
        record["keys"] for record in two[1].records
    }:
        return None
    arms, scorers = arms_of(two)
    first, second = (all_scores(scorers, arm, metric).get(metric) for arm in paired_samples(arms))
    if not (first and second):
        return None
    effect = Contrast([(1, second, first)]).effect(test=False)
    if effect.value is None or effect.high is None or effect.clusters < _FEWEST_CLUSTERS:
        return None
    error = (effect.high - effect.value) / t_quantile(effect.clusters - 1)
    return error**2 * len(first.clusters) if error > 1e-9 else None


def _variance_within(run: Run, metric: str) -> float | None:
    """The sampling variance of one run's score, for one sample."""
    (arm,), scorers = arms_of([run])
    if not (score := all_scores(scorers, ScoredSamples(arm), metric).get(metric)):
        return None
    variance = jackknife_variance(score.jackknife(int(score.present[-1]) + 1)[score.present])
    return variance * len(score.clusters) if variance > 1e-12 else None
