"""GeoLifeCLEF: predict the plants of a survey from its satellite patch and metadata."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from ...core import InputError, sorted_class_ids
from ...datasets.classes import categories
from ...datasets.dataset import Item, Listing, LoadContext, Loader
from ...datasets.submissions import SetSubmission, class_ids
from ...files.tables import read_table
from .challenge import Challenge

BASELINE_SPECIES = 25
_SURVEY = ("lat", "lon", "year", "country", "region", "areaInM2")


def load_geolifeclef(context: LoadContext, *, split: Literal["test"] | None = None) -> Listing:
    """Load GeoLifeCLEF's surveys, each with its satellite picture and metadata.

    If the data has a `*truth*` or `*solution*` file, the test surveys are asked. Otherwise the
    training surveys are. Options:

    - `split`: `test` asks about the test surveys even without a truth file.
    """
    data = Challenge(context)
    training = data.tables("*pa?metadata?train*")
    file = data.truth()
    if file and _has_row_per_species(file):
        training, file = training or [file], None
    metadata, present = _read_surveys(training)
    counts = Counter(species for listed in present.values() for species in listed)
    commonest = sorted(sorted_class_ids(counts), key=lambda species: -counts[species])[
        :BASELINE_SPECIES
    ]
    if file or split == "test":
        metadata, _ = _read_surveys(data.tables("*pa?metadata?test*"))
        truth = GEOLIFECLEF.read(file, ()) if file else {}
        if not truth:
            data.required("*pa?metadata?test*", "GLC24_PA_metadata_test.csv")
    else:
        metadata, present = _read_surveys([data.given]) if data.given else (metadata, present)
        truth = {survey: sorted_class_ids(listed) for survey, listed in present.items()}
        if not truth:
            raise InputError(f"{data.root} holds no GLC24_PA_metadata_train.csv. Check --data.")
    items = []
    for survey in truth or metadata:
        photo = data.index.photo(survey, preferring="rgb")
        item = Item.alone(survey, photo, {"class": truth[survey]} if truth else {}, "test")
        items.append(replace(item, fields=metadata.get(survey) or dict.fromkeys(_SURVEY, "")))
    ids = sorted_class_ids([*counts, *(species for listed in truth.values() for species in listed)])
    return Listing(items, categories(ids, data.root, context, commonest))


def _has_row_per_species(table: Path) -> bool:
    """Whether a table has a row for each species of a survey, as the training table does."""
    first = next(read_table(table, ["surveyId"], ["speciesId"]), None)
    return bool(first and first.cells["speciesId"])


def _read_surveys(tables: list[Path]) -> tuple[dict[str, dict[str, str]], dict[str, set[str]]]:
    """Read each survey's metadata, and its species, from the first of the tables."""
    metadata: dict[str, dict[str, str]] = {}
    present: defaultdict[str, set[str]] = defaultdict(set)
    for table in tables[:1]:
        for row in read_table(table, ["surveyId"], ["speciesId", *_SURVEY]):
            if (survey := row.cells["surveyId"]) not in metadata:
                known = {name: row.cells[name] for name in _SURVEY}
                metadata[survey] = {n: "" if c in ("-inf", "nan") else c for n, c in known.items()}
            present[survey].update(class_ids(table, row, "speciesId"))
    return metadata, present


GEOLIFECLEF = SetSubmission(
    "geolifeclef", "surveyId", "predictions", {"target_species_ids": "predictions"}
)


PARTS = [Loader("geolifeclef", load_geolifeclef), GEOLIFECLEF]
