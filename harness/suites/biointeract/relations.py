"""Put a source-relation-target triplet into words, in each of BioInteract's seven variants."""

import re
from pathlib import Path
from typing import NamedTuple

from ...core import InputError
from ...files.tables import read_table, unique_rows, yes_or_no

REVERSED_VARIANTS = ("reverse", "passive_reverse")

_BUILT_IN = Path(__file__).with_name("relations.csv")
_ROLE = re.compile(r"\{(source|target)\}")
_SOMETHING = "another organism"

TRUE_WORDINGS = ("active", "passive", "source", "target", "no_relation")
REVERSAL_OF = {"active": "reverse", "passive": "passive_reverse"}


class Relation(NamedTuple):
    """How a relation is phrased, as templates with {source} and {target}."""

    active: str
    passive: str
    symmetric: bool

    def statements(self, source: str, target: str) -> dict[str, str]:
        """Write the sentence for each wording. A reversal that would still be true is left out."""
        said = {
            "active": _sentence(self.active, source, target),
            "passive": _sentence(self.passive, source, target),
            "source": _sentence(self.active, source, _SOMETHING),
            "target": _sentence(self.passive, _SOMETHING, target),
            "no_relation": _sentence("{source} and {target} appear together", source, target),
        }
        if not self.symmetric and source.casefold() != target.casefold():
            said["reverse"] = _sentence(self.active, target, source)
            said["passive_reverse"] = _sentence(self.passive, target, source)
        return said


def relation_key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


def read_relations(extra: Path | None) -> dict[str, Relation]:
    """The built-in relations, with the user's added or replacing them."""
    relations = {}
    for path in filter(None, [_BUILT_IN, extra]):
        rows = read_table(path, ["relation", "active", "passive"], ["symmetric"])
        keyed = ((relation_key(row.cells["relation"]), row) for row in rows)
        for key, row in unique_rows(path, keyed, "relation").items():
            number, cells, _ = row
            for voice in ("active", "passive"):
                if sorted(_ROLE.findall(cells[voice])) != ["source", "target"]:
                    raise InputError(
                        f"{path}, row {number}: {voice} needs {{source}} and {{target}} once each."
                    )
            is_symmetric = bool(yes_or_no(path, row, "symmetric"))
            relations[key] = Relation(cells["active"], cells["passive"], is_symmetric)
    return relations


def _sentence(phrasing: str, source: str, target: str) -> str:
    text = _ROLE.sub(lambda role: source if role[1] == "source" else target, phrasing)
    return text[0].upper() + text[1:].removesuffix(".") + "."
