"""The parts that a manifest may name."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from .. import data, parsing, scoring, strategies
from ..core import Strategy, unknown_name

T = TypeVar("T")

LOADERS: dict[str, data.Loader] = {
    "photo-table": data.load_photo_table,
    "terraincognita": data.load_terraincognita,
}
STRATEGIES: dict[str, Callable[[strategies.Question], Strategy]] = {
    "single": strategies.ask_once,
}
ANSWERS: dict[str, parsing.AnswerFormat] = {
    "lineage": parsing.LINEAGE,
}
METRICS: dict[str, scoring.Metric] = {
    "abstention": scoring.abstention_metrics,
    "ranks": scoring.rank_metrics,
    "terraincognita-paper": scoring.paper_metrics,
}


def part(parts: Mapping[str, T], kind: str, name: str, where: str) -> T:
    if name not in parts:
        raise unknown_name(where, kind, name, parts)
    return parts[name]
