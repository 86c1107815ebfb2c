"""Timelapse's CSV. Each user's template names the columns of labels."""

from .export import Cells, Dialect, Export


def _derive(cells: Cells) -> Cells:
    """An episode is written as 12:3|5, for the third of five frames of the twelfth."""
    episode, colon, _ = cells.get("Episode", "").partition(":")
    return {"event": f"{cells['folder']} {episode}"} if colon else {}


def _adapt(export: Export) -> Export:
    return export._replace(roles={"date": "DateTime"}, derive=_derive)


PARTS = [Dialect("Timelapse", ("File", "RelativePath"), _adapt, ("Episode",))]
