"""The built-in perturbations that --perturb names, and the loading of a user's own."""

import random
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace

from ..core import Edit, InputError, Inputs, Sample, unknown_name
from ..images.sources import PhotoError
from ..plugins import load_plugin
from .perturbation import Perturbation, PerturbationContext, with_edit

_AMOUNTS: dict[str, tuple[float, ...]] = {
    "flip": (0,),
    "rotation": (15, 45, 90),
    "crop": (0.9, 0.75, 0.6),
    "blur": (0.002, 0.005, 0.01),
    "jpeg": (30, 12, 5),
    "low-resolution": (256, 128, 64),
    "greyscale": (0.5, 0.8, 1),
    "low-light": (0.5, 0.25, 0.1),
}
"""The strength of each image edit at severity 1, 2 and 3."""
_DEFAULT_SEVERITY = {"flip": 1, "greyscale": 3}
_PARAPHRASES = 2


def _paraphrased(sample: Sample, context: PerturbationContext) -> Inputs:
    choice = 1 + context.seed_for(sample.cluster) % _PARAPHRASES
    return replace(sample.inputs, fields=sample.inputs.fields | {"paraphrase": choice})


def _reordered(sample: Sample, context: PerturbationContext) -> Inputs:
    seed = context.seed_for(sample.id)
    return replace(sample.inputs, fields=sample.inputs.fields | {"shuffle": seed})


def _with_wrong_image(sample: Sample, context: PerturbationContext) -> Inputs:
    return replace(sample.inputs, images=sample.inputs.images and context.unrelated_photos(sample))


_WITHOUT_SEVERITY = {
    perturbation.name: perturbation
    for perturbation in (
        Perturbation("paraphrase", _paraphrased),
        Perturbation("option-order", _reordered),
        Perturbation("no-image", lambda sample, _: replace(sample.inputs, images=()), control=True),
        Perturbation("wrong-image", _with_wrong_image, control=True),
        Perturbation("repeat", lambda sample, _: replace(sample.inputs, draw=1)),
    )
}


def resolve_perturbations(names: Sequence[str]) -> list[Perturbation]:
    """The perturbations of these names, in a fixed order.

    Unless all of them are controls, `repeat` is added, to show how often answers change by chance.
    """
    chosen: dict[str, Perturbation] = {}
    for text in dict.fromkeys(names):
        perturbation = _resolve(text)
        if chosen.setdefault(perturbation.name, perturbation) is not perturbation:
            raise InputError(
                f"--perturb {text}: another perturbation is named {perturbation.name} too. Rename "
                "your function."
            )
    if not all(perturbation.control for perturbation in chosen.values()):
        chosen.setdefault("repeat", _WITHOUT_SEVERITY["repeat"])
    return [chosen[name] for name in sorted(chosen)]


def _resolve(text: str) -> Perturbation:
    name, colon, level = text.partition(":")
    if text in _WITHOUT_SEVERITY:
        return _WITHOUT_SEVERITY[text]
    if name in _AMOUNTS:
        amounts = {str(severity): amount for severity, amount in enumerate(_AMOUNTS[name], 1)}
        level = level if colon else str(_DEFAULT_SEVERITY.get(name, 2))
        if level not in amounts:
            raise unknown_name(f"--perturb {name}", "severity", level, amounts)
        return Perturbation(text, partial(with_edit, name, amounts[level]))
    if name in _WITHOUT_SEVERITY:
        raise InputError(f"--perturb {name} has no severities. Leave out ':{level}'.")
    if colon and not level.isdecimal():
        return load_custom(text)
    raise unknown_name(
        "--perturb", "perturbation", name, [*_AMOUNTS, *_WITHOUT_SEVERITY, "FILE.py:FUNCTION"]
    )


def load_custom(reference: str) -> Perturbation:
    """Load a user's perturbation, which is a function of `(image, rng)` or of `(text, rng)`."""
    where = f"--perturb {reference}"
    name, function, parameters, _, version = load_plugin(reference, where)
    if len(parameters) != 2 or parameters[0] not in ("image", "text"):
        raise InputError(f"{where}: define it as {name}(image, rng) or {name}(text, rng).")
    if parameters[0] == "text":
        return Perturbation(name, partial(_reworded, function, where))
    edit = f"{name}@{version}"
    return Perturbation(
        name, partial(with_edit, edit, 0), editors={edit: partial(_edited, function)}
    )


def _reworded(
    function: Callable[..., Any], where: str, sample: Sample, context: PerturbationContext
) -> Inputs:
    text = context.first_request(sample.inputs).messages[-1].text
    try:
        reworded = text and function(text, random.Random(context.seed_for(sample.id)))
    except Exception as error:  # noqa: BLE001
        raise InputError(f"{where}: it raised {error!r}. Correct it.") from None
    if not isinstance(reworded, str):
        raise InputError(f"{where}: it returned {type(reworded).__name__}. Return the new text.")
    return replace(sample.inputs, text=reworded or None)


def _edited(function: Callable[..., Any], image: Any, edit: Edit) -> Any:
    try:
        return function(image, random.Random(edit.seed)).convert("RGB")
    except Exception as error:  # noqa: BLE001
        raise PhotoError(f"{function.__name__} must return a Pillow image: {error!r}") from None


def severity_of(perturbation: str) -> tuple[str, int] | None:
    """Give a built-in perturbation's kind and severity, if its kind has several severities."""
    kind, _, level = perturbation.partition(":")
    if len(_AMOUNTS.get(kind, ())) < 2 or not (level or "0").isdecimal():
        return None
    return kind, int(level or _DEFAULT_SEVERITY.get(kind, 2))


def is_control(perturbation: str) -> bool:
    return perturbation in _WITHOUT_SEVERITY and _WITHOUT_SEVERITY[perturbation].control
