"""PlantCLEF's plots and GeoLifeCLEF's surveys: a set of species for each place."""

import csv
from collections import Counter, defaultdict
from pathlib import Path
from typing import Literal

from ..core import Categories, Category, InputError, in_order
from .challenge import Challenge, class_ids
from .classes import categories, spellings
from .dataset import Item, Listing, Loading
from .folders import is_photo
from .submissions import GEOLIFECLEF, PLANTCLEF
from .tables import read_table
from .text_files import read_lines

BASELINE_SPECIES = 25
_SURVEY = ("lat", "lon", "year", "country", "region", "areaInM2")


def load_plantclef(loading: Loading) -> Listing:
    data = Challenge(loading)
    truth = PLANTCLEF.read(file, ()) if (file := data.truth()) else {}
    photos = {
        file.stem: file
        for name, file in data.index.files.items()
        if is_photo(name) and "plantclef2024test" in name.lower().replace("_", "")
    }
    if not (truth or photos):
        raise InputError(f"{data.root} holds no PlantCLEF2024test/ with photos. Check --data.")
    items = [
        Item(
            plot,
            (photos.get(plot) or data.index.photo(plot),),
            {"class": truth[plot]} if truth else {},
            "test",
            plot,
            plot,
        )
        for plot in truth or photos
    ]
    return Listing(items, () if loading.use == "score" else _plant_species(data))


def _plant_species(data: Challenge) -> Categories:
    """Streamed, since the table has over a million rows."""
    [table, *_] = data.required("*trainingdata*", "PlantCLEF2024singleplanttrainingdata.csv")
    try:
        rows = csv.DictReader(read_lines(table), delimiter=";")
        names = {row["species_id"]: row["species"] for row in rows}
    except (KeyError, csv.Error):
        raise InputError(
            f"{table}: it needs the columns species_id and species, separated by semicolons."
        ) from None
    return tuple(Category(id, spellings(names[id] or "")) for id in in_order(names))


def load_geolifeclef(loading: Loading, *, split: Literal["test"] | None = None) -> Listing:
    """The test surveys if there is a truth file or `split` says so, and else the training ones."""
    data = Challenge(loading)
    training = data.tables("*pa?metadata?train*")
    file = data.truth()
    if file and _is_long(file):
        training, file = training or [file], None
    about, present = _read_surveys(training)
    counts = Counter(species for listed in present.values() for species in listed)
    commonest = sorted(in_order(counts), key=lambda species: -counts[species])[:BASELINE_SPECIES]
    if file or split == "test":
        about, _ = _read_surveys(data.tables("*pa?metadata?test*"))
        truth = GEOLIFECLEF.read(file, ()) if file else {}
        if not truth:
            data.required("*pa?metadata?test*", "GLC24_PA_metadata_test.csv")
    else:
        about, present = _read_surveys([data.given]) if data.given else (about, present)
        truth = {survey: in_order(listed) for survey, listed in present.items()}
        if not truth:
            raise InputError(f"{data.root} holds no GLC24_PA_metadata_train.csv. Check --data.")
    items = [
        Item(
            survey,
            (data.index.photo(survey, preferring="rgb"),),
            {"class": truth[survey]} if truth else {},
            "test",
            survey,
            survey,
            about.get(survey) or dict.fromkeys(_SURVEY, ""),
        )
        for survey in truth or about
    ]
    ids = in_order([*counts, *(species for listed in truth.values() for species in listed)])
    return Listing(items, categories(ids, data.root, loading, commonest))


def _is_long(table: Path) -> bool:
    """With a row for each species of a survey, as the training table has."""
    first = next(read_table(table, ["surveyId"], ["speciesId"]), None)
    return bool(first and first.cells["speciesId"])


def _read_surveys(tables: list[Path]) -> tuple[dict[str, dict[str, str]], dict[str, set[str]]]:
    about: dict[str, dict[str, str]] = {}
    present: defaultdict[str, set[str]] = defaultdict(set)
    for table in tables[:1]:
        for row in read_table(table, ["surveyId"], ["speciesId", *_SURVEY]):
            if (survey := row.cells["surveyId"]) not in about:
                known = {name: row.cells[name] for name in _SURVEY}
                about[survey] = {n: "" if c in ("-inf", "nan") else c for n, c in known.items()}
            present[survey].update(class_ids(table, row, "speciesId"))
    return about, present
