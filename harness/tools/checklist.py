"""The checklist tool, which looks a name up in a taxonomy or a regional list.

The tool never sees a sample's label.
"""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from ..checklists.candidates import Candidates
from ..checklists.index import Checklist
from ..core import digest, some_of
from ..taxa.names import read_name
from ..taxa.ranks import RANKS, rank_suggested_by
from .tool import Tool, tool_from_function

NAME = "checklist"
_MAX_MEMBERS = 200


def checklist_tool(taxonomy: Path | None, indexes: Path, candidates: Candidates | None) -> Tool:
    """The tool for a --taxonomy, for --candidates, or for both."""
    open_checklist = partial(Checklist, taxonomy or Path(), indexes)
    version = [digest(candidates)]
    if taxonomy:
        with closing(open_checklist()) as found:
            version.append(found.digest)

    def checklist(name: str) -> str:
        """Look up a scientific name: whether it is accepted, where it belongs, and its members.

        Args:
            name: An order, a family, a genus, or a species as genus plus epithet.
        """
        rank = "species" if " " in name.strip() else "genus"
        name = read_name(name, rank).field.value or name.strip().capitalize()
        lines = []
        if taxonomy:
            with closing(open_checklist()) as found:
                lines += _in_taxonomy(found, name)
        if candidates:
            lines.append(_among_candidates(candidates, name))
        return "\n".join(lines)

    return tool_from_function(checklist, NAME, digest(version)[:16])


def _in_taxonomy(checklist: Checklist, name: str) -> list[str]:
    """A line for each entry of this name in the taxonomy, or else one with similar names."""
    lines = []
    for rank in RANKS:
        for usage in checklist.look_up(rank, name):
            status = "accepted" if usage.accepted == name else f"a synonym of {usage.accepted}"
            line = f"{name} ({rank}) is {status}.{_higher_taxa([usage.order, usage.family], name)}"
            lines.append(line + _members(checklist.members(rank, usage.accepted)))
    if lines:
        return lines
    near = [other for rank in RANKS for other in checklist.near(rank, name)]
    similar = f" Similar names: {some_of(near)}." if near else ""
    return [f"{name} is not in the checklist.{similar}"]


def _among_candidates(candidates: Candidates, name: str) -> str:
    """A line that says whether the name is on the regional list, and where it belongs."""
    lineages = [one.lineage for one in candidates.taxa if name in one.lineage]
    if not lineages:
        rank = "species" if " " in name else rank_suggested_by(name) or "genus"
        if rank in RANKS and not all(one.lineage[RANKS.index(rank)] for one in candidates.taxa):
            return f"{name} is not named on the regional list, where some entries have no {rank}."
        return f"{name} is not on the regional list."
    at = lineages[0].index(name)
    below = (next(filter(None, lineage[at + 1 :]), None) for lineage in lineages)
    members = _members(sorted(set(filter(None, below))))
    higher = _higher_taxa(lineages[0][:at], name)
    return f"{name} ({RANKS[at]}) is on the regional list.{higher}{members}"


def _higher_taxa(above: Sequence[str], name: str) -> str:
    named = [one for one in above if one and one != name]
    return f" It is in {', '.join(named)}." if named else ""


def _members(names: Sequence[str]) -> str:
    return f" Its members: {some_of(names, _MAX_MEMBERS)}." if names else ""
