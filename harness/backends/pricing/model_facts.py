"""Look a model up in models.toml, whatever the route. Tables go stale, so a gap only warns."""

import datetime
import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ...core import ImageRecipe, Params, Warn

LOCAL_CAP, PLAIN_CAP, REASONING_CAP = 512, 1024, 8192
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
Thinking = Literal["off", "on", "budget"]
ANY_THINKING: frozenset[Thinking] = frozenset({"off", "on", "budget"})

_MAKERS = ("openai", "anthropic", "gemini", "xai")
_BEDROCK_WRAPPING = re.compile(r"^(?:[a-z-]+\.)?(?:anthropic|openai|xai)\.|-v\d(?::\d+)?$")


class TokenRule(Struct, frozen=True, forbid_unknown_fields=True):
    base: int = 0
    per_tile: int = 0
    per_patch: float = 0


class ModelFacts(Struct, frozen=True, forbid_unknown_fields=True):
    """What is known of a model. The defaults are for one that nothing is known of."""

    match: str = ""
    maker: str = ""
    name: str = ""
    """As its maker spells it."""
    listed: bool = True
    """If not, it is newer than the table, and is taken to be like its maker's newest."""
    reasons: bool = False
    """It may think before it answers, and that counts against the cap on a reply."""
    thinking: frozenset[Thinking] = ANY_THINKING
    """The forms of --thinking that it takes."""
    efforts: tuple[str, ...] = EFFORTS
    """The levels of --reasoning-effort that it is not known to reject."""
    effort_governs_answer: bool = False
    """An effort means something even with thinking off."""
    effort_needs_thinking: bool = False
    """An effort alone does not make it think."""
    adaptive: bool = True
    """With thinking on, it decides how much. If not, it needs a budget."""
    least_budget: int = 1
    temperature: bool = True
    temperature_needs_no_thinking: bool = False
    """While it thinks, it takes no temperature but 1."""
    thinks_unasked: bool = True
    """If it `reasons`, it does so without a --thinking or --reasoning-effort."""
    caps_thinking: bool = True
    """If not, the cap on a reply covers only its visible text, and a call has no worst case."""
    least_cap: int = 1
    """The lowest cap on a reply under which it is sure to write a token."""
    most_logprobs: int = 20
    """The most alternatives that it gives for a token."""
    tools_need_responses: bool = False
    """OpenAI's Chat Completions refuses it tools while it reasons."""
    images: ImageRecipe = ImageRecipe()
    original: ImageRecipe | None = None
    """What it sees at OpenAI's detail "original", if it has that."""
    tokens: TokenRule | None = None
    caches_from: int | None = None
    """The fewest tokens of a prompt that its provider caches."""
    caches_unasked: bool = True
    """If not, only the parts of a prompt that are marked for it are cached."""
    charges_for_caching: bool = False

    @property
    def max_tokens(self) -> int:
        return REASONING_CAP if self.reasons else PLAIN_CAP

    def cap_to_send(self, params: Params) -> int:
        """Scoring by the first token asks for one token, which some models refuse."""
        return max(params.max_tokens, self.least_cap) if params.logprobs else params.max_tokens

    def recipe(self, provider: str, originals: bool) -> ImageRecipe:
        """With `originals`, a photo is shrunk only if the provider would refuse it."""
        if not originals:
            return self.images
        return msgspec.convert((_first_match("originals", provider) or {})["images"], ImageRecipe)


def model_facts(provider: str, model: str, warn: Warn) -> ModelFacts:
    """The facts of a model that is named as this provider or gateway names it."""
    name = _makers_spelling(model)
    if retirement := _first_match("retirements", name):
        date = retirement["date"]
        verb = "was due" if date < datetime.date.today() else "is due"
        warn(f"{model} {verb} to be retired on {date}.")
    for maker in _MAKERS:
        if row := _first_match(maker, name):
            facts = replace(msgspec.convert(row, ModelFacts), maker=maker, name=name)
            if not facts.listed:
                warn(
                    f"{model} is not a model that this version knows. Treating it as a reasoning "
                    "model, with the limits of its maker's newest."
                )
            return facts
    if provider in _MAKERS:
        warn(f"{model} is not a model that this version knows. Trying it with general limits.")
    return ModelFacts(name=name)


def open_model_cap(model: str) -> int:
    """The default cap for an open model on a server, which only its name says anything of."""
    return REASONING_CAP if _first_match("open-thinkers", model.lower()) else PLAIN_CAP


def _makers_spelling(model: str) -> str:
    """Without what gateways add, as in us.anthropic.claude-sonnet-4-6-v1:0."""
    name = _BEDROCK_WRAPPING.sub("", model.rpartition("/")[2])
    name = re.sub(r":[a-z]+$|@default$", "", name).replace("@", "-")
    return name.replace(".", "-") if name.startswith("claude-") else name


def _first_match(section: str, model: str) -> dict[str, Any] | None:
    return next((row for row in _table().get(section, []) if re.match(row["match"], model)), None)


@cache
def _table() -> dict[str, list[dict[str, Any]]]:
    """A row that is `like` a named shape has that shape's facts, besides its own."""
    table = tomllib.loads(Path(__file__).with_name("models.toml").read_text(encoding="utf-8"))
    shapes = table.pop("shapes") | {None: {}}
    return {
        section: [shapes[row.pop("like", None)] | row for row in rows]
        for section, rows in table.items()
    }
