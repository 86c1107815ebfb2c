"""The samples themselves: their data for the page's script, thumbnails and confusions."""

import base64
import gzip
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from pathlib import Path
from typing import Any

import msgspec

from ..core import ImageRecipe, PhotoRef, Warn, counted
from ..images.library import PhotoLibrary
from ..images.sources import PhotoError
from ..taxa.ranks import RANKS
from .shown import ShownRun

LONGEST_REPLY = 4000

_THUMBNAIL = ImageRecipe(long_side=256, max_bytes=16_000)
_MOST_CONFUSIONS = 5


def thumbnails(
    runs: Sequence[ShownRun], paths: Mapping[str, Path], most: int, warn: Warn
) -> dict[PhotoRef, str]:
    """Data URLs for the first photos of each run in turn, as the model was shown them."""
    in_turn = (s for group in zip_longest(*(run.samples for run in runs)) for s in group if s)
    wanted = list(dict.fromkeys(s.inputs.images[0] for s in in_turn if s.inputs.images))[:most]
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


def packed(runs: Sequence[ShownRun], names: Sequence[str], pictures: Mapping[PhotoRef, str]) -> str:
    """Gzipped JSON in base64. Rows hold indices into one table of texts, since most repeat."""
    texts: dict[str, int] = {"": 0}
    places = {image: place for place, image in enumerate(pictures)}

    grades = {run.run: _grades(run) for run in runs}

    def row(run: ShownRun, at: int) -> list[int]:
        sample, record, prompt = run.samples[at], run.records[at], run.prompts[at]
        truth = _truth(run.expected[at], run.fields)
        said = [record[f"{name}_answer"] or f"({record[f'{name}_status']})" for name in run.fields]
        if (confidence := record[f"{run.fields[0]}_confidence"]) is not None:
            said[0] += f" ({confidence:.2f})"
        reply = record["error"] or record["reply"] or ""
        if len(reply) > LONGEST_REPLY:
            reply = reply[:LONGEST_REPLY] + "\n[cut here; the run folder has the rest]"
        cells = [sample.id, sample.split, _outcome(record, truth, run.fields), prompt]
        cells += [reply, "\t".join(truth), "\t".join(said)]
        cells.append("\n".join(grades[run.run].get(sample.id, ())))
        picture = places.get(sample.inputs.images[0], -1) if sample.inputs.images else -1
        return [picture, *(texts.setdefault(cell, len(texts)) for cell in cells)]

    listed = [
        {
            "name": name,
            "fields": run.fields,
            "rows": [row(run, at) for at in range(len(run.samples))],
        }
        for run, name in zip(runs, names, strict=True)
    ]
    document = msgspec.json.encode({"runs": listed, "texts": list(texts)})
    return base64.b64encode(gzip.compress(document, compresslevel=4, mtime=0)).decode()


def _grades(run: ShownRun) -> dict[str, list[str]]:
    """By sample: a line for each judge."""
    lines: dict[str, list[str]] = {}
    for judge in run.judges:
        mark = ", unvalidated" if "UNVALIDATED" in (judge.notice or "") else ""
        for record in judge.records:
            said = (f"{name} {record[f'{name}_answer'] or 'missing'}" for name in judge.fields)
            line = f"Judge {judge.model}{mark}: {', '.join(said)}"
            lines.setdefault(record["sample"], []).append(line)
    return lines


def confusions(runs: Sequence[ShownRun]) -> dict[str, list[tuple[str, str, int]]]:
    """By rank: the commonest (truth, wrong name, count) over these runs."""
    tallies: dict[str, Counter[tuple[str, str]]] = {rank: Counter() for rank in RANKS}
    for run in (run for run in runs if tuple(run.fields) == RANKS):
        for sample, expected, record in zip(run.samples, run.expected, run.records, strict=True):
            for rank, true in zip(RANKS, _truth(expected, RANKS), strict=True):
                said = record[f"{rank}_answer"]
                if true and said and said != true and sample.variant is None:
                    tallies[rank][true, said] += 1
    return {
        rank: [(*pair, count) for pair, count in tally.most_common(_MOST_CONFUSIONS)]
        for rank, tally in tallies.items()
        if tally
    }


def _truth(expected: Mapping[str, Any], fields: Sequence[str]) -> list[str]:
    labels = (expected.get(name) or "" for name in fields)
    return [x if isinstance(x, str) else msgspec.json.encode(x).decode() for x in labels]


def _outcome(record: dict[str, Any], truth: list[str], fields: Sequence[str]) -> str:
    if record["status"] != "answered":
        return str(record["status"])
    said = [
        (true, record[f"{name}_answer"]) for true, name in zip(truth, fields, strict=True) if true
    ]
    if any(answer and answer != true for true, answer in said):
        return "wrong"
    return "unlabelled" if not said else "right" if all(a for _, a in said) else "left open"
