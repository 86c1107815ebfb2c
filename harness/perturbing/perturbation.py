"""What a perturbation is, and how it makes changed copies of a run's samples."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from ..core import Edit, InputError, Inputs, PhotoRef, Request, Sample, digest
from ..images.sources import Editor


@dataclass
class Surroundings:
    """What a perturbation may use besides the sample itself: the seed and the other samples."""

    seed: int
    samples: Sequence[Sample]
    opening: Callable[[Inputs], Request]
    """The first request that the run would make for some inputs."""

    def seed_for(self, name: str) -> int:
        return int(digest([self.seed, name])[:8], 16)

    def unrelated_photos(self, sample: Sample) -> tuple[PhotoRef, ...]:
        """The next photos, in a seeded ring of them all, that show something else. Adding a
        photo thus changes few pairings, and few paid replies are voided."""
        ring, kinds, own = self._ring, self._kinds, sample.inputs.images
        start = bisect_right(ring, self._place(own), key=self._place)
        for step in range(len(ring)):
            if kinds[images := ring[(start + step) % len(ring)]].isdisjoint(kinds[own]):
                return images
        raise InputError("--perturb wrong-image needs photos of two kinds. Raise --limit.")

    def _place(self, images: tuple[PhotoRef, ...]) -> int:
        return self.seed_for(images[0].sha256)

    @cached_property
    def _ring(self) -> list[tuple[PhotoRef, ...]]:
        return sorted(self._kinds, key=self._place)

    @cached_property
    def _kinds(self) -> dict[tuple[PhotoRef, ...], set[str]]:
        kinds: dict[tuple[PhotoRef, ...], set[str]] = {}
        for sample in self.samples:
            if sample.inputs.images:
                kind = sample.tags.get("photo_cluster", sample.cluster)
                kinds.setdefault(sample.inputs.images, set()).add(kind)
        return kinds


@dataclass(frozen=True)
class Perturbation:
    """A named change to what a sample is asked with."""

    name: str
    change: Callable[[Sample, Surroundings], Inputs]
    control: bool = False
    """It takes the evidence away, instead of keeping the answer."""
    editors: dict[str, Editor] = field(default_factory=dict)


def with_edit(name: str, amount: float, sample: Sample, around: Surroundings) -> Inputs:
    """Seeded by the photo, so that every question about it sees the same change."""
    boxed = any(edit.name == "box" for image in sample.inputs.images for edit in image.edits)
    if boxed and name in ("greyscale", "crop"):
        raise InputError(
            f"--perturb {name} would erase the red box. Use --set pointer=crop with it."
        )
    images = tuple(
        replace(i, edits=(*i.edits, Edit(name, float(amount), around.seed_for(i.sha256))))
        for i in sample.inputs.images
    )
    return replace(sample.inputs, images=images)


def perturbed_samples(
    perturbations: Sequence[Perturbation], around: Surroundings
) -> Iterator[Sample]:
    """Each sample under each perturbation. A copy keeps its labels and cluster, to be paired."""
    for perturbation in perturbations:
        name = perturbation.name
        changed = [perturbation.change(sample, around) for sample in around.samples]
        pairs = list(zip(around.samples, changed, strict=True))
        if all(around.opening(sample.inputs) == around.opening(new) for sample, new in pairs):
            raise InputError(
                f"--perturb {name} changes nothing that is sent. A prompt opts in to paraphrase "
                "with the variable `paraphrase`, and to option-order with `ordered([...])`."
            )
        for sample, inputs in pairs:
            yield replace(
                sample, id=f"{sample.id} [{name}]", inputs=inputs, parent=sample.id, variant=name
            )
