"""Wildlife Insights' images.csv."""

from ..taxa.ranks import ALL_RANKS
from .export import Cells, Dialect, Export
from .roles import SAVED_AS


def _derive(cells: Cells) -> Cells:
    """Cameras repeat their file names, so a photo is first looked for below its deployment."""
    derived = {
        "file": f"{cells.get('deployment_id', '')}/{cells['file']}".lstrip("/"),
        SAVED_AS: f"{cells.get('image_id', '')}\n{cells['file']}",
    }
    unsure = [role for role in (*ALL_RANKS, "vernacularName") if cells[role] == "No CV Result"]
    return derived | dict.fromkeys(unsure, "")


def _adapt(export: Export) -> Export:
    return export._replace(roles={"link": "location", "date": "timestamp"}, derive=_derive)


_MARKS = ("filename", "deployment_id", "wi_taxon_id")
PARTS = [Dialect("Wildlife Insights", _MARKS, _adapt, ("image_id",))]
