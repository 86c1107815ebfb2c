"""iNaturalist's export of observations."""

import re

from ..taxa.ranks import ALL_RANKS, HIGHER_RANKS, exact_rank_of
from .export import Cells, Dialect, Export
from .roles import SAVED_AS

_ROLES = {rank: f"taxon_{rank}_name" for rank in ALL_RANKS} | {
    "file": "image_url",
    "specimen": "id",
    "place": "place_guess",
    "country": "place_country_name",
    "date": "observed_on",
}


def _derive(cells: Cells) -> Cells:
    """People save a photo under its observation's number, or its own."""
    numbers = [cells.get("id", ""), *re.findall(r"/photos/(\d+)/", cells["file"])]
    derived = {SAVED_AS: "\n".join(numbers)}
    icon = cells.get("iconic_taxon_name", "")
    if (rank := exact_rank_of(icon)) in HIGHER_RANKS:
        derived[rank] = cells[rank] or icon
    return derived


def _adapt(export: Export) -> Export:
    own_photos = {"file", "filename"} & {heading.lower() for heading in export.headings}
    roles = {role: h for role, h in _ROLES.items() if role != "file" or not own_photos}
    return export._replace(roles=roles, derive=_derive)


_MARKS = ("image_url", "id", "scientific_name")
PARTS = [Dialect("iNaturalist observations", _MARKS, _adapt, ("iconic_taxon_name",))]
