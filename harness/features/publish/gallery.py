"""The data of the report's gallery: each sample's answers, prompts and replies."""

import base64
import gzip
from collections.abc import Hashable, Sequence
from typing import Any

import msgspec

from ...core import TRAIN
from ...runs.exchanges import exchanges
from ...runs.run import Run
from ...runs.short_caveats import with_caveats
from ...scoring.marking import Marked
from ..compare.grades import judge_caveats
from .thumbnails import Album, Thumbnails

_ROOM_FOR_TEXT = 40_000_000
"""How many characters of prompts and replies a page may hold before long ones are shortened."""
_LEAST_SHOWN = 1000
"""No text is shortened to fewer characters than this."""
_CUT = "\n[cut here, to keep this page small; the run folder has the rest]\n"


class _Numbering(dict[Any, int]):
    """Numbers values as they are first looked up, so that a repeated value is stored only once."""

    def __missing__(self, value: Hashable) -> int:
        self[value] = len(self)
        return self[value]


def pack_gallery(albums: Sequence[Album], judges: Sequence[Run], pictures: Thumbnails) -> str:
    """Pack the albums as gzipped JSON in base64, which `unpackAlbums` in gallery.js reads.

    A sample is [id, split, variant, pictures, labels, replies], with a reply or None for each
    column. A reply is [answer, grades, steps], and then the prompt, thoughts and text of each turn.
    `steps` has each turn's title and crops, or is 0 for a lone turn. Answers and texts are indexes
    into the lists `answers` and `texts`.
    """
    texts, answers = _Numbering({"": 0}), _Numbering()

    def add(run: Run, column: int, width: int, samples: dict[str, list[Any]]) -> None:
        grades = _grades(run, [judge for judge in judges if judge.judged == run.name])
        confidences = [f"{name}_confidence" for name in run.task.marker.fields]
        each = zip(run.samples, run.records, run.marked, exchanges(run), strict=True)
        for sample, record, marked, turns in each:
            if sample.split == TRAIN:
                continue
            if sample.id not in samples:
                shown = [*map(pictures.number_of, sample.inputs.images)]
                about = [sample.id, sample.split, sample.variant or "", shown]
                samples[sample.id] = [*about, [mark.truth for mark in marked.marks], [None] * width]
            replies = samples[sample.id][-1]
            if replies[column] and not grades:  # The column's first run has answered it too.
                continue
            steps = [(t.title, [*map(pictures.number_of, t.crops)]) for t in turns if t.title]
            replies[column] = [
                answers[marked, tuple(map(record.get, confidences))],
                texts["\n".join(grades.get(sample.id, ()))],
                steps or 0,
                *(texts[text] for turn in turns for text in turn[:3]),
            ]

    def pack(album: Album) -> dict[str, Any]:
        samples: dict[str, list[Any]] = {}
        for column, runs in enumerate(album.columns.values()):
            for run in runs:
                add(run, column, len(album.columns), samples)
        return {
            "title": album.title,
            "fields": album.runs[0].task.marker.fields,
            "models": list(album.columns),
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
        "outcomes": [*map(marked.outcome_at, range(len(marked.marks)))],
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


def _grades(run: Run, judges: Sequence[Run]) -> dict[str, list[str]]:
    """For each sample, write a line of grades from each judge."""
    lines: dict[str, list[str]] = {}
    for judge in judges:
        name = with_caveats(judge.spec.title, judge_caveats(judge, run))
        for record in judge.records:
            said = (f"{c} {record[f'{c}_answer'] or 'missing'}" for c in judge.task.shape.fields)
            line = f"Judge {name}: {', '.join(said)}"
            lines.setdefault(record["sample"], []).append(line)
    return lines
