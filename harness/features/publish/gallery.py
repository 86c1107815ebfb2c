"""The data of the report's gallery: each sample's thumbnail, answers, prompts and replies."""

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
_ROOM_FOR_TEXT = 40_000_000
"""How many characters of prompts and replies a page may hold before long ones are shortened."""
_LEAST_SHOWN = 1000
"""No text is shortened to fewer characters than this."""
_CUT = "\n[cut here, to keep this page small; the run folder has the rest]\n"


class Album(NamedTuple):
    """Runs on one test set, by their labels, whose answers are shown side by side."""

    title: str
    runs: Mapping[str, Run]


def thumbnails(albums: Sequence[Album], most: int, warn: Warn) -> dict[PhotoRef, str]:
    """Make data URLs of up to `most` photos, as models saw them, taking from each album in turn."""
    in_turn = zip_longest(*map(_errors_first, albums))
    wanted = list(dict.fromkeys(image for images in in_turn for image in images if image))[:most]
    wanted += _crops_of(set(wanted), albums)[:most]
    paths: dict[str, Path] = {}
    runs = (run for album in albums for run in album.runs.values())
    for run in sorted(runs, key=lambda run: run.info.created, reverse=True):
        if any(image.sha256 not in paths for image in wanted):
            paths = run.folder.read_photo_paths() | paths  # The latest run's path wins.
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
    """List the crops that tools and strategies made of these photos."""
    runs = (run for album in albums for run in album.runs.values())
    crops = (
        crop
        for run in runs
        if pictured and (run.task.extras.tools or run.task.extras.strategy)
        for sample, turns in zip(run.samples, exchanges(run), strict=True)
        if not pictured.isdisjoint(sample.inputs.images)
        for turn in turns
        for crop in turn.crops
    )
    return list(dict.fromkeys(crops))


def _errors_first(album: Album) -> list[PhotoRef]:
    """Order photos by how many runs get them wrong. Among equals, novel ones come first."""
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


class _Numbering(dict[Any, int]):
    """Numbers values as they are first looked up, so that a repeated value is stored only once."""

    def __missing__(self, value: Hashable) -> int:
        self[value] = len(self)
        return self[value]


def pack_gallery(
    albums: Sequence[Album], judges: Sequence[Run], pictures: Mapping[PhotoRef, str]
) -> str:
    """Pack the albums as gzipped JSON in base64, which `unpackAlbums` in gallery.js reads.

    A sample is [id, split, variant, picture, labels, replies], with a reply or None for each run.
    A reply is [answer, grades, crops], and then the prompt, thoughts and text of each turn. Answers
    and texts are indexes into the lists `answers` and `texts`, and photos into `pictures`.
    """
    texts, answers = _Numbering({"": 0}), _Numbering()
    index_of = {image: index for index, image in enumerate(pictures)}

    def pack(album: Album) -> dict[str, Any]:
        samples: dict[str, list[Any]] = {}
        for column, run in enumerate(album.runs.values()):
            grades = _grades([judge for judge in judges if judge.judged == run.name])
            confidences = [f"{name}_confidence" for name in run.task.marker.fields]
            each = zip(run.samples, run.records, run.marked, exchanges(run), strict=True)
            for sample, record, marked, turns in each:
                if sample.split == TRAIN:
                    continue
                if sample.id not in samples:
                    picture = index_of.get(next(iter(sample.inputs.images), PhotoRef("")), -1)
                    about = [sample.id, sample.split, sample.variant or "", picture]
                    truth = [mark.truth for mark in marked.marks]
                    samples[sample.id] = [*about, truth, [None] * len(album.runs)]
                crops = [[index_of[c] for c in turn.crops if c in index_of] for turn in turns]
                samples[sample.id][-1][column] = [
                    answers[marked, tuple(map(record.get, confidences))],
                    texts["\n".join(grades.get(sample.id, ()))],
                    crops if len(turns) > 1 else 0,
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
        "texts": _shortened_to_fit(list(texts)),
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


def _shortened_to_fit(texts: list[str]) -> list[str]:
    """Cut the middle out of the longest texts, if together they are too long for one page."""
    lengths = [len(text) for text in texts]
    longest = max(lengths)
    while longest > _LEAST_SHOWN and sum(min(n, longest) for n in lengths) > _ROOM_FOR_TEXT:
        longest = max(_LEAST_SHOWN, longest * 3 // 4)
    half = longest // 2
    return [text if len(text) <= longest else text[:half] + _CUT + text[-half:] for text in texts]


def _grades(judges: Sequence[Run]) -> dict[str, list[str]]:
    """For each sample, write a line of grades from each judge."""
    lines: dict[str, list[str]] = {}
    for judge in judges:
        mark = ", unvalidated" if "UNVALIDATED" in (judge.scores.notice or "") else ""
        for record in judge.records:
            said = (f"{c} {record[f'{c}_answer'] or 'missing'}" for c in judge.task.shape.fields)
            line = f"Judge {judge.spec.title}{mark}: {', '.join(said)}"
            lines.setdefault(record["sample"], []).append(line)
    return lines
