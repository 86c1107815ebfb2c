"""What a perturbation is, and how it makes changed copies of a run's samples."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from ..core import Edit, InputError, Inputs, PhotoRef, Request, Sample, digest
from ..images.sources import Editor


@dataclass
class PerturbationContext:
    """What a perturbation may use besides the sample itself."""

    seed: int
    samples: Sequence[Sample]
    first_request: Callable[[Inputs], Request]
    """Builds the first request that the run would send for some inputs."""

    def seed_for(self, name: str) -> int:
        return int(digest([self.seed, name])[:8], 16)

    def unrelated_photos(self, sample: Sample) -> tuple[PhotoRef, ...]:
        """The photos of another cluster, to show in place of this sample's.

        All photos stand in a ring in a seeded order, and the next that share no cluster with the
        sample's are chosen. Adding a photo then changes few pairings, so few replies are bought
        again.
        """
        ring, clusters_of, own = self._ring, self._clusters_of, sample.inputs.images
        start = bisect_right(ring, self._position(own), key=self._position)
        for step in range(len(ring)):
            images = ring[(start + step) % len(ring)]
            if clusters_of[images].isdisjoint(clusters_of[own]):
                return images
        raise InputError("--perturb wrong-image needs photos of two kinds. Raise --limit.")

    def _position(self, images: tuple[PhotoRef, ...]) -> int:
        return self.seed_for(images[0].sha256)

    @cached_property
    def _ring(self) -> list[tuple[PhotoRef, ...]]:
        return sorted(self._clusters_of, key=self._position)

    @cached_property
    def _clusters_of(self) -> dict[tuple[PhotoRef, ...], set[str]]:
        clusters_of: dict[tuple[PhotoRef, ...], set[str]] = {}
        for sample in self.samples:
            if sample.inputs.images:
                cluster = sample.tags.get("photo_cluster", sample.cluster)
                clusters_of.setdefault(sample.inputs.images, set()).add(cluster)
        return clusters_of


@dataclass(frozen=True)
class Perturbation:
    """A named change to a sample's inputs."""

    name: str
    change: Callable[[Sample, PerturbationContext], Inputs]
    control: bool = False
    """The change removes the evidence, whereas other changes should leave the answer alone."""
    editors: dict[str, Editor] = field(default_factory=dict)
    """The user's functions that carry out this perturbation's image edits, by edit name."""


def with_edit(name: str, amount: float, sample: Sample, context: PerturbationContext) -> Inputs:
    """Add an edit to each of a sample's photos.

    The edit is seeded by the photo, so that every question about one photo sees the same change.
    """
    boxed = any(edit.name == "box" for image in sample.inputs.images for edit in image.edits)
    if boxed and name in ("greyscale", "crop"):
        raise InputError(
            f"--perturb {name} would erase the red box. Use --set pointer=crop with it."
        )
    images = tuple(
        replace(i, edits=(*i.edits, Edit(name, float(amount), context.seed_for(i.sha256))))
        for i in sample.inputs.images
    )
    return replace(sample.inputs, images=images)


def perturbed_samples(
    perturbations: Sequence[Perturbation], context: PerturbationContext
) -> Iterator[Sample]:
    """A copy of each sample under each perturbation.

    A copy keeps its original's labels and cluster, so that their scores can be paired.
    """
    for perturbation in perturbations:
        name = perturbation.name
        changed = [perturbation.change(sample, context) for sample in context.samples]
        pairs = list(zip(context.samples, changed, strict=True))
        if all(
            context.first_request(sample.inputs) == context.first_request(new)
            for sample, new in pairs
        ):
            raise InputError(
                f"--perturb {name} changes nothing that is sent. A prompt opts in to paraphrase "
                "with the variable `paraphrase`, and to option-order with `ordered([...])`."
            )
        for sample, inputs in pairs:
            yield replace(
                sample, id=f"{sample.id} [{name}]", inputs=inputs, parent=sample.id, variant=name
            )
