"""iNaturalist's export of observations."""

import re
from functools import partial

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


def _derive(cells: Cells, *, lists_species: bool) -> Cells:
    """Derive the file's other names, a higher rank from the iconic taxon, and any complex.

    People save a photo under the number of its observation, or under the photo's own number.
    """
    numbers = [cells.get("id", ""), *re.findall(r"/photos/(\d+)/", cells["file"])]
    derived = {SAVED_AS: "\n".join(numbers)}
    icon = cells.get("iconic_taxon_name", "")
    if (rank := exact_rank_of(icon)) in HIGHER_RANKS:
        derived[rank] = cells[rank] or icon
    if _is_complex(cells, lists_species=lists_species):
        derived["identificationQualifier"] = "complex"
    return derived


def _is_complex(cells: Cells, *, lists_species: bool) -> bool:
    """Whether the taxon is a species complex, which has a member's binomial but no species."""
    name = cells["scientificName"]
    if cells["species"] or not re.fullmatch(r"[A-Z][a-z]+ [a-z-]{2,}", name):
        return False
    return lists_species or name == cells.get("taxon_complex_name")


def _adapt(export: Export) -> Export:
    own_photos = {"file", "filename"} & {heading.lower() for heading in export.headings}
    roles = {role: h for role, h in _ROLES.items() if role != "file" or not own_photos}
    derive = partial(_derive, lists_species=_ROLES["species"] in export.headings)
    return export._replace(roles=roles, derive=derive)


_KEY_HEADINGS = ("image_url", "id", "scientific_name")
_READS = ("iconic_taxon_name", "taxon_species_name", "taxon_complex_name")
PARTS = [Dialect("iNaturalist observations", _KEY_HEADINGS, _adapt, _READS)]
