"""BirdCLEF: recordings cut into windows, each of which is shown as a spectrogram."""

import re
import warnings
from pathlib import Path
from typing import Literal

import numpy as np

from ...core import CLASS_SCORES, Categories, Category, InputError, some_of, sorted_class_ids
from ...datasets.dataset import Item, Listing, LoadContext, Loader
from ...datasets.labels import report_unmatched
from ...datasets.submissions import ScoreSubmission
from ...files.tables import Row, header_of, read_table
from ...images.sources import MissingPhoto
from ...scoring.classes import NO_LABELS, true_classes, with_class_labels
from ...scoring.metric import Metric
from ...scoring.scored_samples import ScoredSamples
from ...scoring.terms import Term
from ...stats.curves import Auroc
from ...stats.intervals import Floats
from ...stats.official import Undefined
from ...stats.statistics import Combined, Statistic
from .challenge import Challenge
from .spectrograms import WINDOW_SECONDS, draw_windows

_AUDIO = (".ogg", ".wav", ".flac", ".mp3")
Labels = tuple[str, ...] | None


def load_birdclef(context: LoadContext, *, split: Literal["test"] | None = None) -> Listing:
    """Load BirdCLEF's recordings as spectrograms of five-second windows.

    If the data has a `*truth*` or `*solution*` file, its windows are asked. Otherwise the training
    recordings are, and each window is labelled with all the birds of its recording. Options:

    - `split`: `test` asks about test_soundscapes/ even without a truth file.
    """
    data = Challenge(context)
    audio = {name: f for name, f in data.index.files.items() if name.lower().endswith(_AUDIO)}
    truth = data.truth()
    metadata = [] if truth and context.purpose == "score" else _metadata(data)
    classes = _species(metadata, truth)
    if truth:
        return Listing(_labelled_windows(truth, classes, audio, context), classes)
    recordings: dict[Path, Labels] = {}
    if split:
        recordings = {file: None for name, file in audio.items() if "test_soundscapes/" in name}
    else:
        by_name = {"/".join(name.split("/")[-2:]): file for name, file in audio.items()}
        absent = [row.cells["filename"] for row in metadata if row.cells["filename"] not in by_name]
        report_unmatched(data.root / "train_metadata.csv", absent, [], context)
        for cells in (row.cells for row in metadata if row.cells["filename"] in by_name):
            heard = [cells["primary_label"], *re.findall(r"\w+", cells["secondary_labels"])]
            recordings[by_name[cells["filename"]]] = sorted_class_ids(heard)
    if not recordings:
        folder = "test_soundscapes" if split else "train_audio"
        raise InputError(f"{data.root} holds no recording in {folder}/. Check --data.")
    chosen = context.choose(("test", file.stem) for file in recordings)
    items = []
    for file, labels in recordings.items():
        if ("test", name := file.stem) in chosen:
            target = {} if labels is None else {"class": labels}
            for end, picture in draw_windows(file, context.photo_cache).items():
                items.append(Item(f"{name}_{end}", (picture,), target, "test", name, name))
    return Listing(items, classes)


def _metadata(data: Challenge) -> list[Row]:
    [table, *_] = data.required("train_metadata.*", "train_metadata.csv")
    optional = ["secondary_labels", "scientific_name", "common_name", "filename"]
    return list(read_table(table, ["primary_label"], optional))


def _species(metadata: list[Row], truth: Path | None) -> Categories:
    names = {
        cells["primary_label"]: (cells["scientific_name"], cells["common_name"])
        for _, cells, _ in metadata
    }
    codes = [code for code in header_of(truth, BIRDCLEF.key) if code] if truth else sorted(names)
    return tuple(Category(code, (*filter(None, names.get(code, ())), code)) for code in codes)


def _labelled_windows(
    truth: Path, classes: Categories, audio: dict[str, Path], context: LoadContext
) -> list[Item]:
    marks, files = BIRDCLEF.read(truth, classes), {file.stem: file for file in audio.values()}
    recording_of = {row: row.rpartition("_")[0] or row for row in marks}
    chosen = {name for _, name in context.choose(("test", r) for r in recording_of.values())}
    drawn = {
        f"{name}_{end}": picture
        for name in (chosen & files.keys() if context.purpose != "score" else ())
        for end, picture in draw_windows(files[name], context.photo_cache).items()
    }
    items = []
    for row, name in recording_of.items():
        if any(mark != 1 for _, mark in marks[row]):
            raise InputError(f"{truth}: the row {row} is not all 0 and 1. Give the true labels.")
        if name in chosen:
            gone = MissingPhoto(f"no recording has this window of {WINDOW_SECONDS} seconds")
            target = {"class": sorted_class_ids(code for code, _ in marks[row])}
            items.append(Item(row, (drawn.get(row, gone),), target, "test", name, name))
    return items


BIRDCLEF = ScoreSubmission("birdclef", "row_id", "")


def auc_metrics(scored: ScoredSamples, classes: Categories) -> dict[str, Statistic]:
    """Score a model's rating of each species in each window, as BirdCLEF does.

    - `auc`: the mean ROC-AUC of the species that are present in at least one window. A species that
      an answer does not name is rated 0. The score is undefined if no species is present, or if one
      is present in every window. Chance is 0.5.
    """
    rows, place = with_class_labels(scored), {one.id: at for at, one in enumerate(classes)}
    if not rows.rows:
        return {"auc": Undefined(NO_LABELS)}
    scores = np.zeros((len(place), len(rows.rows)))
    present = np.zeros_like(scores, bool)
    for at, row in enumerate(rows):
        present[[place[id] for id in true_classes(row) if id in place], at] = True
        for id, score in row.answer.fields["class"].value or ():
            scores[place[id], at] = score
    if not present.any():
        return {"auc": Undefined("no species is present in any window")}
    if always := [id for id, at in place.items() if present[at].all()]:
        return {"auc": Undefined(f"{some_of(always)} is present in every window")}
    each = (Auroc(scores[at], present[at], rows.clusters) for at in np.flatnonzero(present.any(1)))
    return {"auc": Combined(_mean_of_defined, *each, clusters=rows.clusters)}


def _mean_of_defined(*scores: Floats) -> Floats:
    with warnings.catch_warnings(action="ignore"):  # With none defined, the mean is NaN.
        mean: Floats = np.nanmean(scores, axis=0)
    return mean


_TERMS = {
    "auc": Term(
        "AUC", "The chance that a window with a bird outscores one without it. Blind is 0.5."
    ),
}
PARTS = [
    Loader("birdclef", load_birdclef),
    Metric("auc", auc_metrics, _TERMS, reads=(CLASS_SCORES,), takes_classes=True),
    BIRDCLEF,
]
