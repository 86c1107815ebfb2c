"""Line several runs' answers up on the samples that they share."""

from collections.abc import Sequence

from ..core import Sample, Scored
from ..scoring import Sheet

Arm = Sequence[Scored]
"""One run's answered samples."""


def photos_of(sample: Sample) -> tuple[str, ...]:
    """The first stands for all, so that a run of several views pairs with one of single photos."""
    return tuple(image.sha256 for image in sample.inputs.images[:1])


def paired_sheets(arms: Sequence[Arm]) -> list[Sheet]:
    """Join on sample id and photo content. Every sheet takes the last arm's labels and clusters."""
    keyed = [{(row.sample.id, photos_of(row.sample)): row for row in arm} for arm in arms]
    shared = [key for key in keyed[-1] if all(key in rows for rows in keyed)]
    last = Sheet([keyed[-1][key] for key in shared])
    return [
        Sheet([Scored(keyed[-1][key].sample, *rows[key][1:]) for key in shared], last.clusters)
        for rows in keyed
    ]
