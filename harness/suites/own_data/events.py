"""Group photos into independent events: a camera's burst, or its photos close together in time."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, time, timedelta
from itertools import pairwise
from pathlib import Path

from msgspec.structs import replace

from ...core import TRAIN, InputError, digest, words
from ...datasets.dataset import Item, LoadContext
from ...files.times import as_time, as_times
from ...images.capture_times import capture_time
from .photos import Photo
from .records import TESTED, TRAINING, is_withheld

LONGEST_GAP = timedelta(minutes=30)
"""Camera-trap studies commonly count records as independent from this far apart."""
_CAMERA_FOLDERS = re.compile(r"(?:^|/)DCIM/.*|(?:^|/)[1-9]\d\d\w{5}$", re.IGNORECASE)
"""The folders that a camera makes. It starts a new one when one is full, even mid-event."""


def with_events(items: Sequence[Item], photos: Sequence[Photo], context: LoadContext) -> list[Item]:
    """Give each item its event, and make events the clusters where that is justified.

    Events become the clusters if the table names bursts, or if most photos share an event. If only
    a few photos happen to be close in time, the species stays the cluster, which is more
    conservative.
    """
    asked = [i for i in items if i.split != TRAIN or context.purpose == "embed"]
    wanted = {item.id for item in context.within_limit(asked)}
    timed = [photo for photo in photos if photo.name in wanted and _is_grouped_by_time(photo)]
    labels = {item.id: str(list(item.target.values())) for item in items}
    times = capture_times(timed)
    _require_times([photo for photo in timed if photo.name not in times], context)
    events = events_of(photos, times, labels, context)
    sizes = Counter(events.values())
    shared = [photo for photo in photos if sizes[events.get(photo.name, "")] > 1]
    has_bursts = len(shared) > len(wanted) / 2 or any(_cell(photo, "event") for photo in shared)

    def with_event(item: Item) -> Item:
        event = events.get(item.id)
        if not event or not (has_bursts or sizes[event] > 1):
            return item
        is_cluster = has_bursts or item.cluster == item.specimen
        name = f"event {event}"
        return replace(item, event=name, cluster=name if is_cluster else item.cluster)

    return [with_event(item) for item in items] if shared else list(items)


def capture_times(photos: Sequence[Photo]) -> dict[str, datetime]:
    """Find when each photo was taken, from its row or else from the file's metadata."""
    cells = {photo.name: written_time(photo) for photo in photos}
    parsed, times = as_times(cells.values()), {}
    for photo in photos:
        taken = parsed.get(cells[photo.name])
        is_bare_date = taken and taken.time() == time()  # A bare date is often saved as midnight.
        if not taken or is_bare_date:
            taken = capture_time(photo.source) if isinstance(photo.source, Path) else None
        if taken:
            times[photo.name] = taken
    return times


def _require_times(untimed: Sequence[Photo], context: LoadContext) -> None:
    """Refuse a station's unreadable times, or all its photos would count as independent."""
    for photo in (photo for photo in untimed if _cell(photo, "station")):
        cell = written_time(photo)
        if len(re.findall(r"\d+", cell)) > 3 and not as_time(cell):
            raise InputError(
                f"{context.path}, row {photo.rows[0].number}: the time {cell!r} cannot be read. "
                "Write times as 2026-05-30 04:57:37, or add a column of event ids."
            )


def written_time(photo: Photo) -> str:
    """The date and time in a photo's row, which may stand in one column or in two."""
    date, clock = _cell(photo, "date"), _cell(photo, "time")
    if re.match(r"\d\d?:\d\d", clock):
        return f"{re.split('[T ]00:00', date)[0]} {clock}"
    return clock or date


def events_of(
    photos: Sequence[Photo],
    times: Mapping[str, datetime],
    labels: Mapping[str, str],
    context: LoadContext,
) -> dict[str, str]:
    """Name each photo's event. A photo with neither an event id nor a time is left out."""
    timed = [photo for photo in photos if photo.name in times and _is_grouped_by_time(photo)]
    events = _by_id(photos, labels) | _by_time(timed, times, labels)
    # An event's name may include its station, which must not appear for a withheld place.
    hidden = {events.get(p.name): p.name for p in reversed(photos) if is_withheld(p, context)}
    return {
        name: f"withheld {digest(hidden[event])[:8]}" if event in hidden else event
        for name, event in events.items()
    }


def _by_id(photos: Sequence[Photo], labels: Mapping[str, str]) -> dict[str, str]:
    """Name events by their ids. An id that several stations use is prefixed with the station."""
    own, stations = {}, defaultdict(set)
    for photo in photos:
        if id := _cell(photo, "event"):
            station = _station(photo)
            if not station and id.isdecimal():
                station = _folder(photo, without=words(labels.get(photo.name, "")))
            own[photo.name] = station, id
            stations[id].add(station)
    return {
        name: f"{station} {id}".strip() if len(stations[id]) > 1 else id
        for name, (station, id) in own.items()
    }


def _by_time(
    photos: Sequence[Photo], times: Mapping[str, datetime], labels: Mapping[str, str]
) -> dict[str, str]:
    """Group each camera's photos into events, starting a new one after a long gap.

    Photos with no station may have been taken by hand, so each label then has its own events.
    """
    by_camera = defaultdict(list)
    for photo in photos:
        label = "" if _cell(photo, "station") else labels.get(photo.name, "")
        taken = times[photo.name].replace(tzinfo=None)
        by_camera[_station(photo) or _folder(photo), label].append((taken, photo.name))
    events, names = {}, Counter[str]()
    for (station, _), shots in by_camera.items():
        event = ""
        for (before, _), (taken, name) in pairwise([(datetime.min, ""), *sorted(shots)]):
            if taken - before > LONGEST_GAP or not event:
                event = f"{station or 'photos'} at {taken.isoformat(timespec='seconds')}"
                names[event] += 1
                if names[event] > 1:
                    event += f" ({names[event]})"
            events[name] = event
    return events


def _is_grouped_by_time(photo: Photo) -> bool:
    """Whether to group a photo by time: not if it has an event id, or is a museum's specimen.

    A museum photographs its specimens one after another, which does not make them one event.
    """
    is_specimen = _cell(photo, "specimen") and not _cell(photo, "station")
    return not (_cell(photo, "event") or is_specimen)


def _station(photo: Photo) -> str:
    site = "" if "://" in _cell(photo, "site") else _cell(photo, "site")
    return f"{site} {_cell(photo, 'station')}".strip()


def _folder(photo: Photo, without: Collection[str] = ()) -> str:
    """A photo's folder, without the levels that a camera makes or that sort by label or split."""
    levels = _CAMERA_FOLDERS.sub("", photo.name.rpartition("/")[0]).split("/")
    sorting = {*without, *TRAINING, *TESTED}
    return "/".join(level for level in levels if not sorting.issuperset(words(level)))


def _cell(photo: Photo, role: str) -> str:
    return photo.rows[0].cells[role] if photo.rows else ""
