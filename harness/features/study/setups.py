"""Tell which run of an earlier period a run continues, although its set-up has been edited."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from ...core import canonical_json
from ...runs.run import Run
from ...runs.run_settings import settings_of
from ...storage.info import RunSpec

Aspect = Literal["prompt", "wording", "settings", "data"]
_MATCHES: list[tuple[Aspect, ...]] = [
    ("prompt", "wording", "settings", "data"),
    ("prompt", "wording", "settings"),
    ("prompt", "settings", "data"),
    ("prompt", "wording", "data"),
    ("prompt", "settings"),
    ("prompt", "wording"),
    ("prompt",),
    ("settings", "data"),
    ("settings",),
    ("data",),
    (),
]
"""What two runs must have in common to be paired, from the closest match to the loosest."""
_DATA = ("source", "limit", "seed")
_NOT_SETTINGS = {
    *("task", "backend", "period", "judged", "prompt", "text", "perturbations", "taxonomy"),
    *("revision", "candidate list", *_DATA),
}
"""The keys of `settings_of` that belong to another aspect, or that change no question."""


class Setup(NamedTuple):
    """How a run was asked, in the aspects that a user may edit from one period to the next."""

    prompt: tuple[str, dict[str, str]]
    """The prompt's name, and its factors' levels."""
    wording: str
    settings: dict[str, Any]
    data: list[Any]

    def key(self, aspects: Sequence[Aspect] = _MATCHES[0]) -> bytes:
        """A value that is equal for two set-ups if they agree in these aspects."""
        return canonical_json([getattr(self, aspect) for aspect in aspects])


def setup_of(run: Run) -> Setup:
    prompt, everything = run.spec.prompt, settings_of(run)
    factors = {*prompt.levels, *(f"factor {name}" for name in prompt.levels)}
    settings = {
        name: value
        for name, value in everything.items()
        if name not in _NOT_SETTINGS and name not in factors and value is not None
    }
    data = [everything[name] for name in _DATA]
    return Setup((prompt.name, prompt.levels), prompt.text, settings, data)


def has_same_prompt(first: RunSpec, second: RunSpec) -> bool:
    """True if two runs have one wording and the same levels, whatever their prompts are called."""
    ours, theirs = first.prompt, second.prompt
    return (ours.text, ours.levels) == (theirs.text, theirs.levels)


def pair_runs(
    earlier: Sequence[Run],
    later: Sequence[Run],
    may_be_edited: Callable[[Run, Run], bool],
    *,
    same_limit: bool = False,
) -> dict[Run, Run]:
    """Give each later run the earlier run that it continues, if there is just one.

    Closer matches are made first. Two runs that differ in more than their data are paired only if
    `may_be_edited` allows it, and runs on different data only if they share a photo. With
    `same_limit`, runs with different limits are never paired, since one may only be a trial.
    """
    setups = {run: setup_of(run) for run in [*earlier, *later]} if earlier else {}
    pairs: dict[Run, Run] = {}
    for aspects in _MATCHES if earlier else ():
        alike: defaultdict[bytes, tuple[list[Run], list[Run]]] = defaultdict(lambda: ([], []))
        for run in earlier:
            if run not in pairs.values():
                alike[setups[run].key(aspects)][0].append(run)
        for run in later:
            if run not in pairs:
                alike[setups[run].key(aspects)][1].append(run)
        asks_alike = {"prompt", "wording", "settings"} <= set(aspects)
        for olds, news in alike.values():
            fitting = [
                (old, new)
                for old in olds
                for new in news
                if asks_alike or may_be_edited(old, new)
                if not same_limit or old.spec.data.limit == new.spec.data.limit
                if "data" in aspects or _share_a_photo(old, new)
            ]
            if asks_alike and len(news) == 1:  # Of several series that fit as well, the latest.
                fitting = sorted(fitting, key=lambda pair: pair[0].info.created)[-1:]
            if len(fitting) == 1:
                old, new = fitting[0]
                pairs[new] = old
    return pairs


def _share_a_photo(first: Run, second: Run) -> bool:
    if first.spec.data.digest == second.spec.data.digest:
        return True
    photos = {image.sha256 for sample in first.samples for image in sample.inputs.images}
    return any(i.sha256 in photos for sample in second.samples for i in sample.inputs.images)
