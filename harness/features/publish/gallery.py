"""The samples themselves, for the page's script: answers, exchanges and thumbnails."""

import base64
import gzip
import os
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ...core import TRAIN, ImageRecipe, PhotoRef, Warn, counted
from ...images.library import PhotoLibrary
from ...images.sources import PhotoError
from ...runs.exchanges import exchanges
from ...runs.run import Run
from ...scoring.marking import Marked

_THUMBNAIL = ImageRecipe(long_side=256, max_bytes=16_000)
_ROOM_FOR_TEXT, _LEAST_SHOWN = 40_000_000, 1000
"""Characters: in all, and of any one text however many there are."""
_CUT = "\n[cut here, to keep this page small; the run folder has the rest]\n"


class Album(NamedTuple):
    """Runs on one test set, by their labels, whose answers are shown side by side."""

    title: str
    runs: Mapping[str, Run]


def thumbnails(albums: Sequence[Album], most: int, warn: Warn) -> dict[PhotoRef, str]:
    """Data URLs of photos as the models were shown them, from each album in turn."""
    in_turn = zip_longest(*map(_errors_first, albums))
    wanted = list(dict.fromkeys(image for images in in_turn for image in images if image))[:most]
    wanted += _crops_of(set(wanted), albums)[:most]
    paths: dict[str, Path] = {}
    runs = (run for album in albums for run in album.runs.values())
    for run in sorted(runs, key=lambda run: run.info.created, reverse=True):
        if any(image.sha256 not in paths for image in wanted):
            paths = run.folder.read_photo_paths() | paths  # The latest run knows best.
    photos = PhotoLibrary(paths)

    def thumbnail(image: PhotoRef) -> str | None:
        if image.sha256 not in paths or any("@" in edit.name for edit in image.edits):
            return None  # A report does not run a user's perturbation.
        try:
            return photos.prepare(image, _THUMBNAIL).as_data_url()
        except PhotoError:
            return None

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        urls = pool.map(thumbnail, wanted)
        made = {image: url for image, url in zip(wanted, urls, strict=True) if url}
    if missing := len(wanted) - len(made):
        warn(f"No thumbnail for {counted(missing, 'photo')}: moved, changed or unreadable.")
    return made


def _crops_of(pictured: set[PhotoRef], albums: Sequence[Album]) -> list[PhotoRef]:
    """What tools and strategies made of these photos."""
    runs = (run for album in albums for run in album.runs.values())
    crops = (
        crop
        for run in runs
        if pictured and (run.task.aids.tools or run.task.aids.strategy)
        for sample, turns in zip(run.samples, exchanges(run), strict=True)
        if not pictured.isdisjoint(sample.inputs.images)
        for turn in turns
        for crop in turn.crops
    )
    return list(dict.fromkeys(crops))


def _errors_first(album: Album) -> list[PhotoRef]:
    """By how many runs miss each photo. Among equals, novel ones come first."""
    misses: Counter[PhotoRef] = Counter()
    novel = set()
    for run in album.runs.values():
        for sample, marked in zip(run.samples, run.marked, strict=True):
            if sample.inputs.images and sample.split != TRAIN:
                image = sample.inputs.images[0]
                misses[image] += marked.outcome not in ("right", "unlabelled", "failed")
                if sample.split == "novel":
                    novel.add(image)
    return sorted(misses, key=lambda image: (-misses[image], image not in novel))


class _Table(dict[Any, int]):
    """Gives each different value a number, since most values repeat."""

    def __missing__(self, value: Hashable) -> int:
        self[value] = len(self)
        return self[value]


def packed(albums: Sequence[Album], judges: Sequence[Run], pictures: Mapping[PhotoRef, str]) -> str:
    """Gzipped JSON in base64, which page.js unpacks. Rows hold places in `texts` and `answers`."""
    texts, answers = _Table({"": 0}), _Table()
    places = {image: place for place, image in enumerate(pictures)}

    def pack(album: Album) -> dict[str, Any]:
        samples: dict[str, list[Any]] = {}
        for column, run in enumerate(album.runs.values()):
            grades = _grades([judge for judge in judges if judge.judged == run.name])
            sureness = [f"{name}_confidence" for name in run.task.marker.fields]
            each = zip(run.samples, run.records, run.marked, exchanges(run), strict=True)
            for sample, record, marked, turns in each:
                if sample.split == TRAIN:
                    continue
                if sample.id not in samples:
                    picture = places.get(next(iter(sample.inputs.images), PhotoRef("")), -1)
                    about = [sample.id, sample.split, sample.variant or "", picture]
                    truth = [mark.truth for mark in marked.marks]
                    samples[sample.id] = [*about, truth, [None] * len(album.runs)]
                samples[sample.id][-1][column] = [
                    answers[marked, tuple(map(record.get, sureness))],
                    texts["\n".join(grades.get(sample.id, ()))],
                    [[places[crop] for crop in turn.crops if crop in places] for turn in turns]
                    if len(turns) > 1
                    else 0,
                    *(texts[text] for turn in turns for text in turn[:3]),
                ]
        fields = next(iter(album.runs.values())).task.marker.fields
        return {
            "title": album.title,
            "fields": fields,
            "models": list(album.runs),
            "samples": list(samples.values()),
        }

    document = {
        "albums": [*map(pack, albums)],
        "texts": _within_room(list(texts)),
        "answers": [_answer(*key) for key in answers],
    }
    zipped = gzip.compress(msgspec.json.encode(document), compresslevel=4, mtime=0)
    return base64.b64encode(zipped).decode()


def _answer(marked: Marked, confidences: Sequence[float | None]) -> dict[str, Any]:
    return {
        "outcome": marked.outcome,
        "said": [mark.said_text for mark in marked.marks],
        "right": [mark.right for mark in marked.marks],
        "confidence": [None if c is None else round(c, 2) for c in confidences],
    }


def _within_room(texts: list[str]) -> list[str]:
    """If they are too much for one page, the longest lose their middles."""
    lengths = [len(text) for text in texts]
    longest = max(lengths)
    while longest > _LEAST_SHOWN and sum(min(n, longest) for n in lengths) > _ROOM_FOR_TEXT:
        longest = max(_LEAST_SHOWN, longest * 3 // 4)
    half = longest // 2
    return [text if len(text) <= longest else text[:half] + _CUT + text[-half:] for text in texts]


def _grades(judges: Sequence[Run]) -> dict[str, list[str]]:
    """By sample: a line for each judge."""
    lines: dict[str, list[str]] = {}
    for judge in judges:
        mark = ", unvalidated" if "UNVALIDATED" in (judge.scores.notice or "") else ""
        for record in judge.records:
            said = (f"{c} {record[f'{c}_answer'] or 'missing'}" for c in judge.task.shape.fields)
            line = f"Judge {judge.spec.title}{mark}: {', '.join(said)}"
            lines.setdefault(record["sample"], []).append(line)
    return lines
