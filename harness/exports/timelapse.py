"""Timelapse's CSV. Each user's template names the columns of labels."""

from .export import Cells, Dialect, Export


def _derive(cells: Cells) -> Cells:
    """A folder is a camera's. An episode such as 12:3|5 is the twelfth's third of five frames."""
    episode, colon, _ = cells.get("Episode", "").partition(":")
    station = {"station": cells["station"] or cells["folder"] or "."}
    return station | {"event": f"{cells['folder']} {episode}"} if colon else station


def _adapt(export: Export) -> Export:
    return export._replace(roles={"date": "DateTime"}, derive=_derive)


TIMELAPSE = "Timelapse"
PARTS = [Dialect(TIMELAPSE, ("File", "RelativePath"), _adapt, ("Episode",))]
