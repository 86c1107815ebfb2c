"""BOLD's table of specimens."""

from ..taxa.ranks import ALL_RANKS
from .export import Dialect, Export

_ROLES = {rank: f"{rank}_name" for rank in ALL_RANKS} | {
    "file": "image_urls",
    "specimen": "processid",
    "date": "collectiondate_start",
}


def _adapt(export: Export) -> Export:
    return export._replace(roles=_ROLES)


PARTS = [Dialect("BOLD specimens", ("image_urls", "processid"), _adapt)]
