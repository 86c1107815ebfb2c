"""Divide a job's clusters into those that choose a prompt and those that judge the choice."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from ...core import TRAIN, Sample
from ...pipeline.job import Job, blank_scores
from ...stats.shuffling import shuffle_key
from ..ablate.factorial import choosing_half


class Split(NamedTuple):
    choosing: dict[str, int]
    """How many samples each cluster has that the search may ask about, in the order of asking."""
    held_out: set[str]
    """The clusters that are asked about only for the verdict."""


def split_clusters(job: Job, metric: str) -> Split:
    """Split the clusters in half, as an ablation with the same seed does.

    The search skips the clusters that the metric does not use, such as novel species for a score on
    known ones. The verdict keeps them, to show what the choice does to the other scores.
    """
    samples, seed = [s for s in job.dataset.samples if s.split != TRAIN], job.spec.data.seed
    half, used = choosing_half(samples, seed), _clusters_of_metric(job, metric)
    choosing = [sample for sample in samples if sample.cluster in half and sample.cluster in used]
    sizes = Counter(sample.cluster for sample in choosing)
    return Split(
        choosing={cluster: sizes[cluster] for cluster in _shuffled(choosing, seed)},
        held_out={sample.cluster for sample in samples} - half,
    )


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


def _shuffled(samples: Iterable[Sample], seed: int) -> list[str]:
    """Shuffle the samples' clusters, so that each split is spread evenly over the order."""
    by_split = defaultdict(set)
    for sample in samples:
        by_split[sample.split].add(sample.cluster)
    places = {
        cluster: place / len(clusters)
        for clusters in by_split.values()
        for place, cluster in enumerate(sorted(clusters, key=lambda one: shuffle_key(one, seed)))
    }
    return sorted(places, key=lambda cluster: (places[cluster], cluster))
