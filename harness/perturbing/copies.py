"""Make the perturbed copies of a run's samples."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ..core import InputError, Sample
from .perturbation import Perturbation, Setting


def perturbed_samples(perturbations: Sequence[Perturbation], setting: Setting) -> Iterator[Sample]:
    """A copy keeps its original's labels and cluster, so that the two can be paired."""
    for perturbation in perturbations:
        name = perturbation.name
        changed = [perturbation.change(sample, setting) for sample in setting.samples]
        pairs = list(zip(setting.samples, changed, strict=True))
        if all(setting.opening(sample.inputs) == setting.opening(new) for sample, new in pairs):
            raise InputError(
                f"--perturb {name} changes nothing that is sent. A prompt opts in to paraphrase "
                "with the variable `paraphrase`, and to option-order with `ordered([...])`."
            )
        for sample, inputs in pairs:
            yield replace(
                sample, id=f"{sample.id} [{name}]", inputs=inputs, parent=sample.id, variant=name
            )
