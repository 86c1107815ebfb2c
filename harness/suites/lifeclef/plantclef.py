"""PlantCLEF: list every species in a photograph of a vegetation plot."""

import csv

from ...core import Categories, Category, InputError, sorted_class_ids
from ...datasets.classes import spellings
from ...datasets.dataset import Item, Listing, LoadContext, Loader
from ...datasets.submissions import SetSubmission
from ...files.text import read_lines
from ...images.finding import is_photo
from .challenge import Challenge


def load_plantclef(context: LoadContext) -> Listing:
    """Load PlantCLEF's photos of plots, labelled by a `*truth*` or `*solution*` file if any."""
    data = Challenge(context)
    truth = PLANTCLEF.read(file, ()) if (file := data.truth()) else {}
    photos = {
        file.stem: file
        for name, file in data.index.files.items()
        if is_photo(name) and "plantclef2024test" in name.lower().replace("_", "")
    }
    if not (truth or photos):
        raise InputError(f"{data.root} holds no PlantCLEF2024test/ with photos. Check --data.")
    items = []
    for plot in truth or photos:
        photo = photos.get(plot) or data.index.photo(plot)
        items.append(Item.alone(plot, photo, {"class": truth[plot]} if truth else {}, "test"))
    return Listing(items, () if context.purpose == "score" else _plant_species(data))


def _plant_species(data: Challenge) -> Categories:
    """Read the species from the training table, streaming it as it has over a million rows."""
    [table, *_] = data.required("*trainingdata*", "PlantCLEF2024singleplanttrainingdata.csv")
    try:
        rows = csv.DictReader(read_lines(table), delimiter=";")
        names = {row["species_id"]: row["species"] for row in rows}
    except (KeyError, csv.Error):
        raise InputError(
            f"{table}: it needs the columns species_id and species, separated by semicolons."
        ) from None
    return tuple(Category(id, spellings(names[id] or "")) for id in sorted_class_ids(names))


PLANTCLEF = SetSubmission(
    "plantclef", "plot_id", "species_ids", {"quadrat_id": "plot_id"}, ";", brackets=True
)


PARTS = [Loader("plantclef", load_plantclef), PLANTCLEF]
