"""Tell a label that a person has given or checked from one that only a machine has."""

import re

from ..files.tables import is_ticked
from .export import Cells

_MACHINE = re.compile(
    r"""^(?:computer\ ?vision|machine|model|classifier|auto(?:matic|mated)?|(?-i:AI|CV|ML))\b
      | megadetector | speciesnet | deepfaune | bioclip | \b(?:gpt|claude|gemini)-[\w.-]*\d
      | ^(?:openai|anthropic|gemini|litellm|vllm|hf|embed|python):""",
    re.VERBOSE | re.IGNORECASE,
)
_VERIFIED = re.compile(
    r"(?:verified|confirmed|checked|reviewed|validated|corrected|approved)(?: by .+)?|correct|ok",
    re.IGNORECASE,
)


def says_verified(cell: str) -> bool:
    """Whether a cell of status says that a person has checked the label."""
    return bool(_VERIFIED.fullmatch(cell.rstrip(".")))


def is_unreviewed(cells: Cells) -> bool:
    """Whether a row, by role, has a machine as its author and no word of a check."""
    method, status = cells["classificationMethod"], cells["verified"]
    if method.lower() == "human" or says_verified(status) or is_ticked(status):
        return False
    return bool(_MACHINE.search(method) or _MACHINE.search(cells["identifiedBy"]))
