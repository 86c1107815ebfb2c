"""Give an ablation to a Python caller in a form that reads well."""

from collections.abc import Iterator
from typing import Any, TypeVar

from ...backends.routes import full_name
from ...runs.readable import Readable
from .effects import Ablation
from .verdicts import ablation_conclusion

V = TypeVar("V")
_FIGURES = ("value", "low", "high", "p")


class ByBackend(dict[str, V]):
    """A dictionary by backend, in which gpt-4o and openai:gpt-4o are the same key."""

    def __missing__(self, backend: str) -> V:
        for key, value in self.items():
            if full_name(key) == full_name(str(backend)):
                return value
        raise KeyError(backend)


def readable_ablation(ablation: Ablation, title: str) -> Readable[Ablation]:
    by_backend = {
        "best": ByBackend(ablation["best"]),
        "effects_by_backend": ByBackend(ablation["effects_by_backend"]),
    }
    rows = list(_rows(ablation))
    keys = ["contrast", *_FIGURES]
    if ablation["effects_by_backend"]:
        keys.insert(0, "backend")
    shown = [{key: row[key] for key in keys} for row in rows if row["metric"] == ablation["metric"]]
    return Readable({**ablation, **by_backend}, ablation_conclusion(ablation, title), shown, rows)


def _rows(ablation: Ablation) -> Iterator[dict[str, Any]]:
    """Yield each effect on each metric. Its backend is None where it is averaged over all."""
    overall = ablation["effects"] | ablation["interactions"]
    for backend, contrasts in [(None, overall), *ablation["effects_by_backend"].items()]:
        for contrast, by_metric in contrasts.items():
            for metric, effect in by_metric.items():
                yield {"backend": backend, "contrast": contrast, "metric": metric, **effect}
