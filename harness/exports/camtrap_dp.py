"""A Camera Trap Data Package: media, and the observations of each or of its whole event."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec import Struct

from ..core import InputError, counted, warn_of_input
from ..files.tables import Row, read_whole_table, record
from ..files.text import mentions, read_json
from ..images.matching import or_in_no_folder
from ..taxa.ranks import ALL_RANKS
from .export import Cells, Export, Package, descriptor_at, headings_of, respelt
from .roles import SAVED_AS

_KEYS = {"deployments": "deploymentID", "media": "mediaID", "observations": "observationType"}
_OF_DEPLOYMENTS = ("locationName", "habitat", "featureType", "cameraModel")
_OF_TAXA = ("taxonRank", *ALL_RANKS)
_FIELDS = (
    *(
        *_KEYS.values(),
        *_OF_DEPLOYMENTS,
        "timestamp",
        "fileName",
        "fileMediatype",
        "scientificName",
    ),
    *("observationLevel", "eventID", "eventStart", "eventEnd", "classificationMethod"),
)
_ROLES = {"file": "filePath", "place": "locationName", "date": "timestamp"}


class _Resource(Struct):
    name: str
    path: str | list[str] = ""


class _Descriptor(Struct):
    resources: list[_Resource]
    taxonomic: list[dict[str, Any]] = []


def _find(path: Path) -> list[Path]:
    """Other data packages have a descriptor of the same name."""
    found = descriptor_at(path, "datapackage.json", [f"{name}.csv" for name in _KEYS])
    return [file for file in found if mentions(file, "deployments")]


def _read(file: Path, photo_cache: Path) -> Export:
    package = read_json(file, _Descriptor)
    deployments, media, observations = (_table(file, package, name) for name in _KEYS)
    sites = {row.cells.get("deploymentID"): row.cells for row in deployments}
    taxa = {taxon.get("scientificName"): taxon for taxon in package.taxonomic}
    records = []
    for photo, seen in _observed(file, media, observations):
        site = sites.get(photo.cells.get("deploymentID"), {})
        taxon = taxa.get(seen.get("scientificName"), {})
        about = [
            *((h, site.get(h)) for h in _OF_DEPLOYMENTS),
            *((h, taxon.get(h)) for h in _OF_TAXA),
        ]
        records.append(Row(photo.number, {**seen, **photo.cells, **record(0, about).cells}))
    if guessed := sum(row.cells.get("classificationMethod") == "machine" for row in records):
        warn_of_input(f"{file}: {counted(guessed, 'label')} came from a machine, and not a person.")
    return Export("Camtrap DP", file, file.parent, headings_of(records), records, _ROLES, _derive)


def _derive(cells: Cells) -> Cells:
    kind, name = cells.get("observationType", ""), cells.get("fileName", "")
    others = [
        or_in_no_folder(f"{cells.get('deploymentID')}/{name}") if name else "",
        cells.get("mediaID", ""),
    ]
    said = cells["scientificName"] or (kind if kind in ("blank", "vehicle", "human") else "")
    is_people = kind == "human" or cells["people"]
    return {SAVED_AS: "\n".join(others), "scientificName": said, "people": "yes" * bool(is_people)}


def _table(file: Path, package: _Descriptor, name: str) -> list[Row]:
    given = next((one.path for one in package.resources if one.name == name), "")
    paths = [file.parent / path for path in ([given] if isinstance(given, str) else given)]
    if not all(p.is_file() and p.resolve().is_relative_to(file.parent.resolve()) for p in paths):
        raise InputError(
            f"{file}: its table of {name} is not in this folder. Get the whole package."
        )
    key, rows = _KEYS[name], []
    for path in paths:
        _, records = respelt(*read_whole_table(path, key, {key: key}), _FIELDS)
        rows += [row for row in records if row.cells]
    return rows


def _observed(
    file: Path, media: Sequence[Row], observations: Sequence[Row]
) -> Iterator[tuple[Row, Cells]]:
    """Each photo with each of its own observations or, if it has none, with its event's."""
    by_photo, by_deployment, borrowed = defaultdict(list), defaultdict(list), 0
    for _, cells, _ in observations:
        if cells.get("observationLevel") == "event" or "mediaID" not in cells:
            span = _time(file, cells, "eventStart"), _time(file, cells, "eventEnd")
            by_deployment[cells.get("deploymentID")].append((*span, cells))
        else:
            by_photo[cells["mediaID"]].append(cells)
    for photo in (
        row for row in media if row.cells.get("fileMediatype", "image").startswith("image")
    ):
        own = by_photo.get(photo.cells.get("mediaID", ""), [])
        of_event = []
        if not (own and "eventID" in own[0]) and (
            events := by_deployment.get(photo.cells.get("deploymentID"))
        ):
            taken = _time(file, photo.cells, "timestamp")
            of_event = [cells for start, end, cells in events if start <= taken <= end]
        borrowed += bool(of_event and not own)
        event = {"eventID": of_event[0].get("eventID", "")} if of_event else {}
        yield from ((photo, event | seen) for seen in own or of_event or [{}])
    if borrowed:
        warn_of_input(
            f"{file}: {counted(borrowed, 'photo')} took the label of a whole event, though the "
            "animal may not be in every frame."
        )


def _time(file: Path, cells: Cells, heading: str) -> float:
    try:
        return datetime.fromisoformat(cells.get(heading, "")).timestamp()
    except ValueError:
        raise InputError(
            f"{file}: the {heading} {cells.get(heading, '')!r} is not a time such as "
            "2026-05-30T04:57:37+02:00. Use the tables as they were exported."
        ) from None


PARTS = [Package(_find, _read)]
