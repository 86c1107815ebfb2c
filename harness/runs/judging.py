"""What a reader of a judge's grades must know: whose they are, and why they may mislead."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ..core import InputError, Sample
from ..storage.folder import RunFolder
from ..storage.info import RunSpec
from ..storage.names import name_of
from ..taxa.ranks import ALL_RANKS

_FAMILIES = (
    *(r"gpt|\bo\d\b", "claude", "gemini|gemma", "grok", "(?<!o)llama", "qwen", "smol"),
    "mistral|pixtral|ministral",
)
"""Each pattern matches the names of one maker's line of models."""
_NAME_AT_A_RANK = re.compile(
    rf"\bspecies\W*?:\W*\w+\.?(?: [a-z-]+)?|\b(?:{'|'.join(ALL_RANKS)})\W*?:\W*\w+", re.IGNORECASE
)
_BARE_NAME = re.compile(r"\W*[A-Z][a-z]+(?: [a-z-]+)?\W*")
_EMPTY_WORDS = re.compile(
    rf"\b(?:{'|'.join(ALL_RANKS)}|\w*confidence|characters|explanation|json|none|null|unknown|n/a)\b",
    re.IGNORECASE,
)
_LETTER = re.compile(r"[^\W\d_]")


def judged_folder(judge: RunFolder, spec: RunSpec) -> RunFolder | None:
    """Find the run that a judge graded: beside the judge's run, or else where it was then."""
    source = Path(spec.data.source)
    folders = RunFolder(judge.path.parent / source.name), RunFolder(source)
    return next((folder for folder in folders if folder.exists), None)


def judged_model(judge: RunFolder, spec: RunSpec) -> tuple[str, str] | None:
    """Give the judged run's name or title, and its model. None if that run cannot be read."""
    with suppress(InputError):
        if folder := judged_folder(judge, spec):
            judged = folder.read_info().spec
            return name_of(folder) or judged.title, judged.model
    return None


def is_same_family(first: str, second: str) -> bool:
    """True if two models, given as ROUTE:MODEL, are the same or are named like one line."""
    names = [model.partition(":")[2].lower() for model in (first, second)]
    return names[0] == names[1] or any(
        all(re.search(pattern, name) for name in names) for pattern in _FAMILIES
    )


def count_unexplained(samples: Sequence[Sample]) -> int:
    """Count the judged replies that hold nothing but their answer. Each is stored as JSON text."""
    quoted = filter(None, (sample.inputs.fields.get("judged") for sample in samples))
    return sum(not _has_explanation(json.loads(reply)) for reply in quoted)


def _has_explanation(reply: str) -> bool:
    rest = _EMPTY_WORDS.sub("", _NAME_AT_A_RANK.sub("", reply))
    return bool(_LETTER.search(rest)) and not _BARE_NAME.fullmatch(reply)


def judging_notices(judge: RunFolder, spec: RunSpec, samples: Sequence[Sample]) -> list[str]:
    notices = []
    if (judged := judged_model(judge, spec)) and is_same_family(spec.model, judged[1]):
        notices.append(f"SAME FAMILY: {spec.title} may favour the explanations of {judged[0]}.")
    if unexplained := count_unexplained(samples):
        notices.append(
            f"NO EXPLANATION: {unexplained:,} of the {len(samples):,} graded replies hold only "
            "names. They count all the same, and have no faults to find."
        )
    return notices
