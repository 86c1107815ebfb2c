"""A user's own perturbation: one function of (image, rng) or (text, rng)."""

import random
from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from ..core import Edit, InputError, Inputs, Sample
from ..images import PhotoError
from ..plugins import load_plugin
from .perturbation import Perturbation, Surroundings, with_edit


def load_custom(reference: str) -> Perturbation:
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
    function: Callable[..., Any], where: str, sample: Sample, around: Surroundings
) -> Inputs:
    text = around.opening(sample.inputs).messages[-1].text
    try:
        reworded = text and function(text, random.Random(around.seed_for(sample.id)))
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
