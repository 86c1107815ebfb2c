"""Read --extra-body, and refuse the fields that would break a run or overrule a flag."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ..core import InputError
from .experiment import Experiment

_SECRET = r"(.*\.)?(key|token)|.*(api.?key|authorization|(access|auth).?token|secret|password).*"
# Each pattern is for a field's whole path, such as generationConfig.candidateCount.
_FORBIDDEN = {
    r"model|messages|input|contents|system": "the harness writes it",
    r"(\w+config\.)?(max_?(completion_|output_?)?tokens|n|candidate_?count)": (
        "--max-cost could not be kept"
    ),
    r"stream|background": "the reply could not be read",
    _SECRET: "it would be stored",
}
_PRICE_FIELDS = r"service_?tier|speed|inference_geo|performance_?config"
_FIELDS_BY_SETTING = {
    "temperature": r"(.*\.)?temperature",
    "reasoning_effort": r".*(effort|thinking_?level)",
    "thinking": r".*(effort|budget_tokens|enable_thinking)|thinking\.type"
    r"|reasoning\.(enabled|max_tokens)|.*config\.thinking_?budget",
    "constrain": r"response_format|structured_outputs|.*\.format|.*\.response_?(json_?)?schema",
}


def read_extra_body(experiment: Experiment) -> dict[str, Any] | None:
    """Parse and check the JSON object of --extra-body. Gives None if there is none."""
    if (given := experiment.decoding.extra_body) is None:
        return None
    try:
        body = json.loads(given if isinstance(given, str) else json.dumps(dict(given)))
        json.dumps(body, allow_nan=False)
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"--extra-body is not JSON ({error}). Quote it whole.") from None
    if not isinstance(body, dict):
        raise InputError("""--extra-body must be an object, such as '{"top_p": 0.9}'.""")
    for path in _paths(body):
        if reason := _why_forbidden(path, experiment):
            raise InputError(f"--extra-body cannot hold {path}, since {reason}.")
    return body or None


def _why_forbidden(path: str, experiment: Experiment) -> str | None:
    """The reason why --extra-body may not hold the field at this path, or None if it may."""
    for pattern, reason in _FORBIDDEN.items():
        if re.fullmatch(pattern, path, re.IGNORECASE):
            return f"{reason}. Leave it out"
    for name, pattern in _FIELDS_BY_SETTING.items():
        is_set = getattr(experiment.decoding, name) is not None
        if is_set and re.fullmatch(pattern, path, re.IGNORECASE):
            return f"it would overrule --{name.replace('_', '-')}. Keep one of the two"
    if re.fullmatch(_PRICE_FIELDS, path, re.IGNORECASE) and not experiment.cost.price:
        return "the list price would not hold. Give the one that does as --price INPUT,OUTPUT"
    return None


def _paths(value: object, prefix: str = "") -> Iterator[str]:
    """Yield the dotted path of every field in a JSON value, at any depth."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield prefix + name
            yield from _paths(inner, f"{prefix}{name}.")
    elif isinstance(value, list):
        for inner in value:
            yield from _paths(inner, prefix)
