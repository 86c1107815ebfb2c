"""A Camera Trap Data Package: media, and the observations of each or of its whole event."""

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
from ..images.matching import or_in_no_folder
from ..taxa.frames import means_people
from ..taxa.ranks import ALL_RANKS
from .export import Cells, Export, Package, descriptor_at, headings_of, respelt
from .reviews import is_unreviewed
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
    *(
        "observationLevel",
        "cameraSetupType",
        "eventID",
        "eventStart",
        "eventEnd",
        "classificationMethod",
    ),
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
    return Export("Camtrap DP", file, file.parent, headings_of(records), records, _ROLES, _derive)


def _derive(cells: Cells) -> Cells:
    kind, name = cells.get("observationType", ""), cells.get("fileName", "")
    others = [
        or_in_no_folder(f"{cells.get('deploymentID')}/{name}") if name else "",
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
        _, records = respelt(*read_whole_table(path, key, {key: key}), _FIELDS)
        for number, cells, _ in records:
            if filled := {h: cell for h, cell in cells.items() if cell not in _MISSING}:
                rows.append(Row(number, filled))
    return rows


def _observed(
    file: Path, media: Sequence[Row], observations: Sequence[Row]
) -> Iterator[tuple[Row, Cells]]:
    """Each photo with each of its own observations or, if it has none, with its event's.

    A person's observations overrule a machine's. People in an event may be in any of its frames.
    """
    by_photo, by_deployment, borrowed = defaultdict(list), defaultdict(list), 0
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
        site, own = (
            photo.cells.get("deploymentID"),
            by_photo.get(photo.cells.get("mediaID", ""), []),
        )
        of_event = (
            events_of[site].at(_time(file, photo.cells, "timestamp")) if site in events_of else []
        )
        chosen = _reviewed(own) or _reviewed(of_event) or own or of_event
        borrowed += bool(chosen) and chosen[0] not in own
        named = next((seen["eventID"] for seen in [*own, *of_event] if "eventID" in seen), None)
        about = {"eventID": named} if named else {}
        if any(map(_shows_people, [*own, *of_event])) or (site, named) in with_people:
            about[_PEOPLE_NEAR] = "yes"
        yield from ((photo, about | seen) for seen in chosen or [{}])
    if borrowed:
        warn_of_input(
            f"{file}: {counted(borrowed, 'photo')} took the label of a whole event, though the "
            "animal may not be in every frame."
        )


class _Events:
    """One deployment's observations of whole events, to be found by a time."""

    def __init__(self, events: Sequence[tuple[float, float, dict[str, str]]]) -> None:
        self._events = sorted(events, key=itemgetter(0))
        self._longest = max(end - start for start, end, _ in events)

    def at(self, time: float) -> list[dict[str, str]]:
        first = bisect_left(self._events, time - self._longest, key=itemgetter(0))
        last = bisect_right(self._events, time, key=itemgetter(0))
        return [cells for _, end, cells in self._events[first:last] if time <= end]


def _reviewed(observations: Sequence[dict[str, str]]) -> list[dict[str, str]]:
    """Those in which a person has classified something."""
    return [
        seen
        for seen in observations
        if not is_unreviewed(seen | {"identifiedBy": seen.get("classifiedBy", "")})
        and seen.get("observationType") != "unclassified"
    ]


def _shows_people(seen: Cells) -> bool:
    is_human = seen.get("observationType") == "human"
    return is_human or "cameraSetupType" in seen or means_people(seen.get("scientificName", ""))


def _time(file: Path, cells: Cells, heading: str) -> float:
    try:
        return datetime.fromisoformat(cells.get(heading, "")).timestamp()
    except ValueError:
        raise InputError(
            f"{file}: the {heading} {cells.get(heading, '')!r} is not a time such as "
            "2026-05-30T04:57:37+02:00. Use the tables as they were exported."
        ) from None


PARTS = [Package(_find, _read)]
