"""The few prompt factors that change what the harness does, and not only the wording."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from .prompt import Prompt


@dataclass(frozen=True)
class Switches:
    """The behaviour that a prompt's levels turn on. No other generic code knows a factor's name."""

    stated_confidence: bool = False
    """The reply gives a percentage after each name."""
    token_confidence: bool = False
    """A name's confidence is the probability of its tokens."""
    explains: bool = False
    """The reply describes the visible characters that support its identification."""
    as_json: bool = False
    examples: int = 0
    """How many few-shot examples are shown before the question."""
    lists_candidates: bool = False
    """The prompt is given the known species, as `candidate_species`."""
    tells_context: bool = False
    """The prompt is given the photo's `place` and `date`."""
    allows_empty: bool = False
    """The reply may say that the photo shows no organism."""
    allows_several: bool = False
    """The reply may name several species or classes."""
    tiles: int | None = None
    """The number of tiles along each side of the photo, if the prompt has a `tiles` factor."""
    by_first_token: bool = False
    """For retrieval: relevance is the probability that the reply begins with Yes."""
    by_similarity: bool = False
    """For retrieval: relevance is the cosine of two embeddings."""

    @property
    def gives_confidence(self) -> bool:
        return self.stated_confidence or self.token_confidence


def switches_of(prompt: Prompt, levels: Mapping[str, str], *, retrieves: bool = False) -> Switches:
    """The switches that a prompt's levels turn on.

    A user may give a factor any name. A factor is a switch only at the levels below, and only if
    the template uses what the switch supplies.
    """

    def number(factor: str) -> int | None:
        return int(level) if (level := levels.get(factor, "")).isdecimal() else None

    is_given_context = any(prompt.uses(name) and name not in levels for name in ("place", "date"))
    writes_own_examples = prompt.uses("examples") and not prompt.defines("answer")
    return Switches(
        stated_confidence=levels.get("confidence") == "stated",
        token_confidence=levels.get("confidence") == "logprobs",
        explains=levels.get("explain") == "on",
        as_json=levels.get("format") == "json",
        examples=0 if writes_own_examples else number("examples") or 0,
        lists_candidates=levels.get("candidates") == "on" and prompt.uses("candidate_species"),
        tells_context=levels.get("context") == "on" and is_given_context,
        allows_empty=levels.get("empty") == "allowed",
        allows_several=levels.get("several") == "allowed",
        tiles=number("tiles"),
        by_first_token=retrieves and levels.get("score") == "logprobs",
        by_similarity=retrieves and levels.get("score") == "similarity",
    )


def with_best_score_level(
    prompt: Prompt, levels: Mapping[str, str], chosen: Collection[str], supports: Collection[str]
) -> dict[str, str]:
    """A retrieval task's levels, with the best `score` that the backend supports.

    A `score` level that the user chose is kept.
    """
    if "score" in chosen:
        return dict(levels)
    if "vector" in supports:
        return {**levels, "score": "similarity"}
    if "logprobs" in supports and "logprobs" in prompt.factors.get("score", []):
        return {**levels, "score": "logprobs"}
    return {**levels, "score": levels.get("score", "stated")}
