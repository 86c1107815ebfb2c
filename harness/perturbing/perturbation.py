"""What a perturbation is, and what it may use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from ..core import Edit, Image, InputError, Inputs, Request, Sample, digest
from ..data import Editor


@dataclass
class Setting:
    seed: int
    samples: Sequence[Sample]
    opening: Callable[[Inputs], Request]
    """The first request that the run would make for some inputs."""

    def seed_for(self, name: str) -> int:
        return int(digest([self.seed, name])[:8], 16)

    def stranger_to(self, sample: Sample) -> tuple[Image, ...]:
        """The photos of another cluster. Every question about one photo gets the same ones."""
        own = sample.inputs.images
        start = self.seed_for(own[0].sha256) % len(self._albums)
        in_turn = (
            self._albums[(start + step) % len(self._albums)] for step in range(len(self._albums))
        )
        for images, clusters in in_turn:
            if sample.cluster not in clusters or (len(clusters) > 1 and images != own):
                return images
        raise InputError("--perturb wrong-image needs photos of two kinds. Raise --limit.")

    @cached_property
    def _albums(self) -> list[tuple[tuple[Image, ...], set[str]]]:
        albums: dict[tuple[Image, ...], set[str]] = {}
        for sample in self.samples:
            if sample.inputs.images:
                albums.setdefault(sample.inputs.images, set()).add(sample.cluster)
        return list(albums.items())


@dataclass(frozen=True)
class Perturbation:
    name: str
    change: Callable[[Sample, Setting], Inputs]
    control: bool = False
    """It takes the evidence away, instead of keeping the answer."""
    editors: dict[str, Editor] = field(default_factory=dict)


def with_edit(name: str, amount: float, sample: Sample, setting: Setting) -> Inputs:
    """Seeded by the photo, so that every question about it sees the same change."""
    images = tuple(
        Image(i.sha256, (*i.edits, Edit(name, float(amount), setting.seed_for(i.sha256))))
        for i in sample.inputs.images
    )
    return replace(sample.inputs, images=images)
