"""Look a model up in models.toml, whatever the route.

The table goes out of date, so a model that it lacks causes only a warning.
"""

import datetime
import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ...core import ImageRecipe, Params, Warn

# The default token limits of a reply.
LOCAL_MAX_TOKENS = 512
DEFAULT_MAX_TOKENS = 1024
REASONING_MAX_TOKENS = 8192
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
Thinking = Literal["off", "on", "budget"]
ANY_THINKING: frozenset[Thinking] = frozenset({"off", "on", "budget"})

_MAKERS = ("openai", "anthropic", "gemini", "xai")
_BEDROCK_WRAPPING = re.compile(r"^(?:[a-z-]+\.)?(?:anthropic|openai|xai)\.|-v\d(?::\d+)?$")
_SIZES = ("mini", "nano", "lite", "pro")
"""The endings that make a name another model's. So does a further version number."""
_SNAPSHOT = re.compile(r"(?:-(?:\d{4}-\d\d-\d\d|\d\d-\d\d(?:\d\d)?|\d{3,8}|0|preview|exp))+$")


class TokenRule(Struct, frozen=True, forbid_unknown_fields=True):
    """The tokens billed for a photo: base + per_tile * tiles + per_patch * patches."""

    base: int = 0
    per_tile: int = 0
    per_patch: float = 0


class ModelFacts(Struct, frozen=True, forbid_unknown_fields=True):
    """What is known of a model. The defaults describe an unknown model."""

    match: str = ""
    """The regular expression that picks this row of the table."""
    maker: str = ""
    """The company that made the model, or blank if the model is unknown."""
    name: str = ""
    """The model's name as its maker spells it."""
    listed: bool = True
    """If false, the model is newer than the table and is treated like its maker's newest."""
    reasons: bool = False
    """The model may think before it answers, which counts against the token limit."""
    thinking: frozenset[Thinking] = ANY_THINKING
    """The forms of --thinking that the model accepts."""
    efforts: tuple[str, ...] = EFFORTS
    """The levels of --reasoning-effort that the model is not known to reject."""
    effort_governs_answer: bool = False
    """--reasoning-effort has an effect even with thinking off."""
    effort_needs_thinking: bool = False
    """--reasoning-effort alone does not turn thinking on."""
    adaptive: bool = True
    """The model decides how much to think. If false, thinking needs a budget in tokens."""
    min_thinking_budget: int = 1
    temperature: bool = True
    """The model accepts a temperature."""
    temperature_needs_no_thinking: bool = False
    """While the model thinks, it accepts no temperature but 1."""
    thinks_by_default: bool = True
    """A reasoning model thinks even without --thinking or --reasoning-effort."""
    limit_covers_thinking: bool = True
    """The token limit includes thinking. If false, the cost of a call has no upper bound."""
    lowest_token_limit: int = 1
    """The lowest token limit at which the model is sure to write a token."""
    max_logprobs: int = 20
    """The most alternatives that the model lists for one token."""
    tools_need_responses: bool = False
    """While the model reasons, it can use tools only through OpenAI's Responses API."""
    images: ImageRecipe = ImageRecipe()
    """The size to which the provider would shrink a photo."""
    original: ImageRecipe | None = None
    """The same at OpenAI's detail "original", if the model offers that detail."""
    tokens: TokenRule | None = None
    min_cached_tokens: int | None = None
    """The length in tokens of the shortest prompt that the provider caches."""
    caches_automatically: bool = True
    """The provider caches prompts automatically. If false, it caches only marked prefixes."""
    charges_for_caching: bool = False

    @property
    def max_tokens(self) -> int:
        return REASONING_MAX_TOKENS if self.reasons else DEFAULT_MAX_TOKENS

    def max_tokens_to_send(self, params: Params) -> int:
        """The token limit to send.

        Scoring by log-probabilities asks for one token, which some models refuse, so their limit is
        raised.
        """
        if params.logprobs:
            return max(params.max_tokens, self.lowest_token_limit)
        return params.max_tokens

    def recipe(self, provider: str, originals: bool) -> ImageRecipe:
        """How to size photos. With `originals`, only a photo that would be refused is shrunk."""
        if not originals:
            return self.images
        return msgspec.convert((_first_match("originals", provider) or {})["images"], ImageRecipe)


class Retirement(NamedTuple):
    """What is known of the end of a hosted model."""

    date: datetime.date | None
    successor: str | None = None
    """The model that its maker recommends instead."""
    has_happened: bool = False
    """True if the provider lists the model as retired. A past date alone may only be overdue."""

    @property
    def is_due(self) -> bool:
        return self.has_happened or bool(self.date and self.date <= datetime.date.today())


def known_retirement(route: str, name: str) -> Retirement | None:
    """Look up when a model retires on this route. `name` is as the model's maker spells it."""
    for row in _table()["retirements"]:
        is_named = any(re.fullmatch(row["match"], one) for one in (name, without_snapshot(name)))
        if is_named and row.get("route", route) == route:
            return Retirement(row["date"], row.get("successor"))
    return None


def without_snapshot(name: str) -> str:
    """Give a model's name as its maker spells it, without the date or number of a snapshot."""
    return _SNAPSHOT.sub("", _makers_spelling(name))


def is_another_model(asked: str, served: str) -> bool:
    """True if a provider served a known model that is no snapshot of the known one asked for.

    An alias such as gemini-flash-latest stands for any model.
    """
    asked, served = without_snapshot(asked), without_snapshot(served)
    # A gateway may put the words of a name in another order.
    if sorted(asked.split("-")) == sorted(served.split("-")) or asked.endswith("latest"):
        return False
    if served.startswith(f"{asked}-"):
        ending = served.removeprefix(f"{asked}-")
        is_later_version = asked[-1].isdigit() and re.match(r"\d\d?(-|$)", ending)
        return ending in _SIZES or bool(is_later_version)
    return all(any(_first_match(maker, name) for maker in _MAKERS) for name in (asked, served))


def model_facts(provider: str, model: str, warn: Warn) -> ModelFacts:
    """Look up a model by the name that this provider or gateway gives it."""
    name = _makers_spelling(model)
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


def open_model_max_tokens(model: str) -> int:
    """The default token limit of an open model on a server, guessed from the model's name."""
    return (
        REASONING_MAX_TOKENS if _first_match("open-thinkers", model.lower()) else DEFAULT_MAX_TOKENS
    )


def _makers_spelling(model: str) -> str:
    """Strip what gateways add to a model's name, as in us.anthropic.claude-sonnet-4-6-v1:0."""
    name = _BEDROCK_WRAPPING.sub("", model.rpartition("/")[2])
    name = re.sub(r":[a-z]+$|@default$", "", name).replace("@", "-")
    return name.replace(".", "-") if name.startswith("claude-") else name


def _first_match(section: str, model: str) -> dict[str, Any] | None:
    return next((row for row in _table().get(section, []) if re.match(row["match"], model)), None)


@cache
def _table() -> dict[str, list[dict[str, Any]]]:
    """The rows of models.toml by section. A row inherits from the shape that its `like` names."""
    table = tomllib.loads(Path(__file__).with_name("models.toml").read_text(encoding="utf-8"))
    shapes = table.pop("shapes") | {None: {}}
    return {
        section: [shapes[row.pop("like", None)] | row for row in rows]
        for section, rows in table.items()
    }
