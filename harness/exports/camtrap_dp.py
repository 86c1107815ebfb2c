"""A Camera Trap Data Package, whose observations are of single photos or of whole events."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from operator import itemgetter
from pathlib import Path
from typing import Any

from msgspec import Struct

from ..core import InputError, counted, warn_of_input
from ..files.tables import Row, read_whole_table, record
from ..files.text import mentions, read_json
from ..images.matching import as_absolute
from ..taxa.empty_photos import means_people
from ..taxa.ranks import ALL_RANKS
from .export import Cells, Export, Package, descriptor_at, headings_of, with_usual_headings
from .reviews import is_unreviewed
from .roles import SAVED_AS

_KEYS = {"deployments": "deploymentID", "media": "mediaID", "observations": "observationType"}
_DEPLOYMENT_FIELDS = ("locationName", "habitat", "featureType", "cameraModel")
_TAXON_FIELDS = ("taxonRank", *ALL_RANKS)
_FIELDS = (
    *_KEYS.values(),
    *_DEPLOYMENT_FIELDS,
    "timestamp",
    "fileName",
    "fileMediatype",
    "scientificName",
    "observationLevel",
    "cameraSetupType",
    "eventID",
    "eventStart",
    "eventEnd",
    "classificationMethod",
)
_MISSING = ("NA", "NaN", "nan")
"""The standard's words for a cell with no value."""
_PEOPLE_NEAR = "people in its event"
_ROLES = {"file": "filePath", "place": "locationName", "date": "timestamp"}


class _Resource(Struct):
    name: str
    path: str | list[str] = ""


class _Descriptor(Struct):
    resources: list[_Resource]
    taxonomic: list[dict[str, Any]] = []


def _find(path: Path) -> list[Path]:
    """Find a datapackage.json that lists deployments. Other kinds of data package use that name."""
    found = descriptor_at(path, "datapackage.json", [f"{name}.csv" for name in _KEYS])
    return [file for file in found if mentions(file, "deployments")]


def _read(file: Path, photo_cache: Path) -> Export:
    package = read_json(file, _Descriptor)
    deployments, media, observations = (_table(file, package, name) for name in _KEYS)
    sites = {row.cells.get("deploymentID"): row.cells for row in deployments}
    taxa = {taxon.get("scientificName"): taxon for taxon in package.taxonomic}
    records = []
    for photo, observation in _photo_observations(file, media, observations):
        site = sites.get(photo.cells.get("deploymentID"), {})
        taxon = taxa.get(observation.get("scientificName"), {})
        about = [
            *((h, site.get(h)) for h in _DEPLOYMENT_FIELDS),
            *((h, taxon.get(h)) for h in _TAXON_FIELDS),
        ]
        records.append(Row(photo.number, {**observation, **photo.cells, **record(0, about).cells}))
    return Export("Camtrap DP", file, file.parent, headings_of(records), records, _ROLES, _derive)


def _derive(cells: Cells) -> Cells:
    kind, name = cells.get("observationType", ""), cells.get("fileName", "")
    others = [
        as_absolute(f"{cells.get('deploymentID')}/{name}") if name else "",
        cells.get("mediaID", ""),
    ]
    said = cells["scientificName"] or (kind if kind in ("blank", "vehicle", "human") else "")
    return {SAVED_AS: "\n".join(others), "scientificName": said}


def _table(file: Path, package: _Descriptor, name: str) -> list[Row]:
    given = next((one.path for one in package.resources if one.name == name), "")
    paths = [file.parent / path for path in ([given] if isinstance(given, str) else given)]
    if not all(p.is_file() and p.resolve().is_relative_to(file.parent.resolve()) for p in paths):
        raise InputError(
            f"{file}: its table of {name} is not in this folder. Get the whole package."
        )
    key, rows = _KEYS[name], []
    for path in paths:
        _, records = with_usual_headings(*read_whole_table(path, key, {key: key}), _FIELDS)
        for number, cells, _ in records:
            if filled := {h: cell for h, cell in cells.items() if cell not in _MISSING}:
                rows.append(Row(number, filled))
    return rows


def _photo_observations(
    file: Path, media: Sequence[Row], observations: Sequence[Row]
) -> Iterator[tuple[Row, Cells]]:
    """Pair each photo with its own observations or, if it has none, with those of its event.

    A person's observations overrule a machine's. If an event has people in it, all its photos are
    marked, since the people may be in any of them.
    """
    by_photo, by_deployment, labelled_by_event = defaultdict(list), defaultdict(list), 0
    with_people = set()
    for _, cells, _ in observations:
        if cells.get("observationLevel") == "event" or "mediaID" not in cells:
            span = _time(file, cells, "eventStart"), _time(file, cells, "eventEnd")
            by_deployment[cells.get("deploymentID")].append((*span, cells))
            if _shows_people(cells):
                with_people.add((cells.get("deploymentID"), cells.get("eventID", "")))
        else:
            by_photo[cells["mediaID"]].append(cells)
    events_of = {site: _Events(events) for site, events in by_deployment.items()}
    for photo in media:
        if not photo.cells.get("fileMediatype", "image").startswith("image"):
            continue
        site = photo.cells.get("deploymentID")
        own = by_photo.get(photo.cells.get("mediaID", ""), [])
        of_event = []
        if site in events_of:
            of_event = events_of[site].at(_time(file, photo.cells, "timestamp"))
        chosen = _reviewed(own) or _reviewed(of_event) or own or of_event
        if chosen and chosen[0] not in own:
            labelled_by_event += 1
        event_id = next(
            (
                observation["eventID"]
                for observation in [*own, *of_event]
                if "eventID" in observation
            ),
            None,
        )
        about = {"eventID": event_id} if event_id else {}
        if any(map(_shows_people, [*own, *of_event])) or (site, event_id) in with_people:
            about[_PEOPLE_NEAR] = "yes"
        yield from ((photo, about | observation) for observation in chosen or [{}])
    if labelled_by_event:
        warn_of_input(
            f"{file}: {counted(labelled_by_event, 'photo')} took the label of a whole event, "
            "though the animal may not be in every frame."
        )


class _Events:
    """One deployment's observations of whole events, indexed by time."""

    def __init__(self, events: Sequence[tuple[float, float, dict[str, str]]]) -> None:
        self._events = sorted(events, key=itemgetter(0))
        self._longest = max(end - start for start, end, _ in events)

    def at(self, time: float) -> list[dict[str, str]]:
        first = bisect_left(self._events, time - self._longest, key=itemgetter(0))
        last = bisect_right(self._events, time, key=itemgetter(0))
        return [cells for _, end, cells in self._events[first:last] if time <= end]


def _reviewed(observations: Sequence[dict[str, str]]) -> list[dict[str, str]]:
    """Keep the observations in which a person has classified something."""
    return [
        observation
        for observation in observations
        if not is_unreviewed(observation | {"identifiedBy": observation.get("classifiedBy", "")})
        and observation.get("observationType") != "unclassified"
    ]


def _shows_people(observation: Cells) -> bool:
    is_human = observation.get("observationType") == "human"
    return (
        is_human
        or "cameraSetupType" in observation
        or means_people(observation.get("scientificName", ""))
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
