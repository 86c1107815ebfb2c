"""Tell labels that a person has given or verified from machine-made or rejected ones."""

import re

from ..files.tables import column_key, is_ticked
from .export import Cells

_MACHINE = re.compile(
    r"""^(?:computer\ ?vision|machine|model|classifier|auto(?:matic|mated)?)\b
      | (?-i:(?:\b|[a-z])(?:AI|KI|CV|ML|CNN)\b)
      | megadetector | speciesnet | deepfaune | bioclip | birdnet | pl[a@]ntnet | obsidentify
      | \byolo | \b(?:gpt|gemini|llava|qwen)[-\ ]?\d | \bclaude[-\ ](?:\d|opus|sonnet|haiku)
      | ^(?!https?:|orcid:|mailto:)[a-z_-]+:\S  # The harness's own name for a model.
    """,
    re.VERBOSE | re.IGNORECASE,
)
_VERIFIED = re.compile(
    r"(?:verified|confirmed|checked|reviewed|validated|corrected|approved)(?: by .+)?|correct|ok",
    re.IGNORECASE,
)


def is_machine(author: str) -> bool:
    """Whether the author or the method of an identification is a model."""
    return bool(_MACHINE.search(author))


def says_verified(status: str) -> bool:
    """Whether a status says that a person has checked the label."""
    return bool(_VERIFIED.fullmatch(status.rstrip(".")))


def says_rejected(status: str) -> bool:
    return column_key(status) in ("rejected", "incorrect", "wrong", "invalid", "misidentified")


def says_absent(occurrence_status: str) -> bool:
    return column_key(occurrence_status) in ("absent", "notdetected")


def is_unreviewed(cells: Cells) -> bool:
    """Whether a row's cells, by role, show that a machine labelled it and nobody checked it."""
    method, status = cells.get("classificationMethod", ""), cells.get("verified", "")
    if method.lower() == "human" or says_verified(status) or is_ticked(status):
        return False
    return is_machine(method) or is_machine(cells.get("identifiedBy", ""))
