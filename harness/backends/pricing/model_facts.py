"""Look a hosted model up in models.toml. Tables go stale, so a gap is only ever a warning."""

import datetime
import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from ...core import ImageRecipe, Warn

_PLAIN_CAP, _REASONING_CAP = 1024, 8192


class TokenRule(Struct, frozen=True, forbid_unknown_fields=True):
    base: int = 0
    per_tile: int = 0
    per_patch: float = 0


class ModelFacts(Struct, frozen=True, forbid_unknown_fields=True):
    match: str = ""
    reasons: bool = False
    """The model may think before it answers, and that counts against the cap on a reply."""
    images: ImageRecipe = ImageRecipe()
    tokens: TokenRule | None = None

    @property
    def max_tokens(self) -> int:
        return _REASONING_CAP if self.reasons else _PLAIN_CAP

    def recipe(self, provider: str, originals: bool) -> ImageRecipe:
        """With `originals`, a photo is shrunk only if the provider would refuse it."""
        if not originals:
            return self.images
        return msgspec.convert((_first_match("originals", provider) or {})["images"], ImageRecipe)


def model_facts(provider: str, model: str, warn: Warn) -> ModelFacts:
    if retirement := _first_match("retirements", model):
        date = retirement["date"]
        verb = "was due" if date < datetime.date.today() else "is due"
        warn(f"{model} {verb} to be retired on {date}.")
    if found := _first_match(provider, model):
        return msgspec.convert(found, ModelFacts)
    if provider in _table():
        warn(f"{model} is not a model that this version knows. Trying it with general limits.")
    return ModelFacts()


def _first_match(section: str, model: str) -> dict[str, Any] | None:
    return next((row for row in _table().get(section, []) if re.match(row["match"], model)), None)


@cache
def _table() -> dict[str, list[dict[str, Any]]]:
    return tomllib.loads(Path(__file__).with_name("models.toml").read_text(encoding="utf-8"))
