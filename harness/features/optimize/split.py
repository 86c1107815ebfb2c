"""Divide a job's clusters into those that choose a prompt and those that judge the choice."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from ...core import TRAIN, Sample, digest
from ...pipeline.job import Job, blank_scores


class Split(NamedTuple):
    choosing: dict[str, int]
    """How many samples each cluster has that the search may ask about, in the order of asking."""
    held_out: set[str]
    """The clusters that are asked about only for the verdict."""


def split_clusters(job: Job, metric: str) -> Split:
    """Split a job's clusters in half.

    The search skips the clusters that the metric does not use, such as novel species for a score on
    known ones. The verdict keeps them, to show what the choice does to the other scores.
    """
    samples = [sample for sample in job.dataset.samples if sample.split != TRAIN]
    halves, used = halves_of(samples, job.spec.data.seed), _clusters_of_metric(job, metric)
    choosing = {cluster: size for cluster, size in halves.choosing.items() if cluster in used}
    return Split(choosing, halves.held_out)


def halves_of(samples: Sequence[Sample], seed: int) -> Split:
    """Shuffle the clusters of the known and the novel apart, and hold out each one's second half.

    They are shuffled by a hash of their names, so a few more or fewer move few others across.
    """
    by_split = defaultdict(list)
    for cluster, split in {sample.cluster: sample.split for sample in samples}.items():
        by_split[split].append(cluster)
    positions: dict[str, float] = {}
    for clusters in by_split.values():
        clusters.sort(key=lambda cluster: digest(["held out", seed, cluster]))
        positions |= {name: (index + 0.5) / len(clusters) for index, name in enumerate(clusters)}
    sizes = Counter(sample.cluster for sample in samples)
    order = sorted(positions, key=lambda cluster: (positions[cluster], cluster))
    choosing = {cluster: sizes[cluster] for cluster in order if positions[cluster] < 0.5}
    return Split(choosing, positions.keys() - choosing.keys())


def ids_in(jobs: Iterable[Job], clusters: Collection[str]) -> set[str]:
    """The ids of the jobs' samples in these clusters."""
    clusters = set(clusters)
    return {s.id for job in jobs for s in job.dataset.samples if s.cluster in clusters}


def _clusters_of_metric(job: Job, metric: str) -> set[str]:
    """The clusters that a metric is computed from, or all if that depends on the answers."""
    clusters = list(dict.fromkeys(sample.cluster for sample in job.dataset.samples))
    score = blank_scores([job]).get(metric)
    if score is None or not len(score.present):
        return set(clusters)
    return {clusters[number] for number in score.present}
