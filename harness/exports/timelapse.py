"""Timelapse's CSV. Each user's template names the columns of labels."""

from .export import Cells, Dialect, Export


def _derive(cells: Cells) -> Cells:
    """Use the folder as the station, and the episode as the event.

    An episode such as 12:3|5 means the third of five photos in episode 12.
    """
    episode, colon, _ = cells.get("Episode", "").partition(":")
    station = {"station": cells["station"] or cells["folder"] or "."}
    return station | {"event": f"{cells['folder']} {episode}"} if colon else station


def _adapt(export: Export) -> Export:
    return export._replace(roles={"date": "DateTime"}, derive=_derive)


TIMELAPSE = "Timelapse"
PARTS = [Dialect(TIMELAPSE, ("File", "RelativePath"), _adapt, ("Episode",))]
