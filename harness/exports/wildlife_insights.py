"""Wildlife Insights' images.csv."""

from ..images.matching import as_absolute
from ..taxa.ranks import ALL_RANKS
from .export import Cells, Dialect, Export
from .roles import SAVED_AS


def _derive(cells: Cells) -> Cells:
    """Look for a photo only in its deployment's folder or in none, as cameras repeat file names."""
    path = f"{cells.get('deployment_id', '')}/{cells['file']}".lstrip("/")
    derived = {"file": path, SAVED_AS: f"{cells.get('image_id', '')}\n{as_absolute(path)}"}
    unsure = [role for role in (*ALL_RANKS, "vernacularName") if cells[role] == "No CV Result"]
    return derived | dict.fromkeys(unsure, "")


def _adapt(export: Export) -> Export:
    return export._replace(
        roles={"link": "location", "date": "timestamp", "place": "", "site": ""}, derive=_derive
    )


_KEY_HEADINGS = ("filename", "deployment_id", "wi_taxon_id")
PARTS = [Dialect("Wildlife Insights", _KEY_HEADINGS, _adapt, ("image_id",))]
