"""WildVision: nine tasks for encoders.

Three of them are a folder for each class and one is FungiCLEF, so those use other suites' loaders.
The authors use a trained head for FishNet and their own logistic regression for video, where the
harness uses its usual probe.
"""

import csv
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import compress
from pathlib import Path

import msgspec
import numpy as np

from ..core import (
    CLASS_SET,
    ONE_CLASS,
    TRAIN,
    UNLISTED,
    Categories,
    Category,
    InputError,
    counted,
    sorted_class_ids,
)
from ..datasets.classes import categories
from ..datasets.dataset import Item, Listing, LoadContext, Loader
from ..datasets.submissions import class_id
from ..files.tables import as_boolean, read_table
from ..files.text import read_bytes, read_lines
from ..images.finding import FileIndex
from ..scoring.classes import (
    NO_LABELS,
    predicted_class,
    true_class,
    true_classes,
    with_class_labels,
    with_one_class,
)
from ..scoring.metric import Metric
from ..scoring.scored_samples import ScoredSamples
from ..scoring.terms import Term
from ..stats.official import Undefined
from ..stats.statistics import Combined, MacroF1, Mean, Statistic, codes
from .lifeclef.fungiclef import MISSED_POISON, MISSED_UNKNOWN, poison_cost, unknown_cost
from .lifeclef.observations import mean_cost

_CLIMATES = ("Tropical", "Temperate", "Subtropical", "Boreal", "Polar")
TRAITS = ("FeedingPath", *_CLIMATES, "freshwater", "saltwater", "brackish")
_FEEDING_PATHS = {"pelagic": "yes", "benthic": "no"}
_FISH_FILE, _FISH_FOLDER = 3, 12
_MAX_CLASSES = 100_000
_KABR_FRAMES, _KABR_STRIDE, _MAMMALNET_FRAMES = 16, 5, 32


class _CocoImage(msgspec.Struct):
    id: int
    file_name: str


class _CocoAnnotation(msgspec.Struct):
    image_id: int
    name: str


class _Coco(msgspec.Struct):
    images: list[_CocoImage]
    annotations: list[_CocoAnnotation]


def load_beluga(context: LoadContext) -> Listing:
    """Load the beluga whales of beluga.coco/. Each individual is a class and a cluster."""
    root = context.path / "beluga.coco" if (context.path / "beluga.coco").is_dir() else context.path
    file = root / "annotations/instances_train2022.json"
    try:
        coco = msgspec.json.decode(read_bytes(file), type=_Coco)
    except msgspec.DecodeError as error:
        raise InputError(f"{file}: {error}. Get a fresh copy.") from None
    whales = {note.image_id: note.name for note in reversed(coco.annotations)}
    items = [
        Item(name, (root / "images/train2022" / name,), {"class": whale}, "test", name, whale)
        for image in coco.images
        if (whale := whales.get(image.id)) and (name := Path(image.file_name).name)
    ]
    return Listing(items, tuple(map(Category, sorted(set(whales.values())))))


def load_fishnet(context: LoadContext) -> Listing:
    """Load FishNet from train.csv and test.csv. A photo's classes are the traits that it has.

    The photo's path is read by position, from the 13th column (its folder) and the 4th (its file).
    A row that lacks a trait is left out.
    """
    index, items, gaps = FileIndex(context.path, context.warn), [], 0
    for split in ("test", TRAIN):
        table = context.path / f"{split}.csv"
        rows = csv.reader(read_lines(table))
        header = next(rows, [])
        if missing := [name for name in TRAITS if name not in header]:
            raise InputError(f"{table}: no column is called {missing[0]}. Get a fresh copy.")
        for number, row in enumerate(filter(None, rows), 2):
            if len(row) != len(header) or len(row) <= _FISH_FOLDER:
                raise InputError(f"{table}, row {number}: it has too few cells. Get a fresh copy.")
            cells = (row[header.index(name)].lower().removesuffix(".0") for name in TRAITS)
            marks = [as_boolean(_FEEDING_PATHS.get(cell, cell)) for cell in cells]
            if None in marks:
                gaps += 1
                continue
            path = f"{row[_FISH_FOLDER]}/{row[_FISH_FILE].rpartition('/')[2]}"
            target = {"class": sorted_class_ids(compress(TRAITS, marks))}
            id = f"{split}/{number} {path}"
            items.append(Item.alone(id, index.photo(path), target, split))
    if gaps:
        context.warn(f"Left out {counted(gaps, 'row')} with a trait missing.")
    return Listing(items, tuple(map(Category, TRAITS)))


def load_iwildcam(context: LoadContext) -> Listing:
    """Load iWildCam as the `wilds` package unpacks it. The photos of one camera are a cluster."""
    root = next(context.path.glob("iwildcam_v*"), context.path)
    table, items = root / "metadata.csv", []
    for row in read_table(table, ["split", "filename", "y"], ["location"]):
        if (split := row.cells["split"]) in ("test", TRAIN):
            name, target = Path(row.cells["filename"]).name, {"class": class_id(table, row, "y")}
            cluster = row.cells["location"] or name
            items.append(Item(name, (root / "train" / name,), target, split, name, cluster))
    return _with_numbered_classes(items, root, context)


def load_kabr(context: LoadContext) -> Listing:
    """Load KABR's video clips, each as up to 16 frames labelled with their commonest behaviour."""
    items = []
    for split, stem in (("test", "val"), (TRAIN, TRAIN)):
        clips: defaultdict[str, list[tuple[int, str, str]]] = defaultdict(list)
        table = context.path / f"annotation/{stem}.csv"
        for _, video, frame, path, label in _space_separated(table, 5, numbers=(2, 4), skip=1):
            clips[video].append((int(frame), path, label))
        for video, frames in clips.items():
            stride = max(1, min(_KABR_STRIDE, len(frames) // _KABR_FRAMES))
            _, paths, labels = zip(*sorted(frames)[::stride][:_KABR_FRAMES], strict=True)
            [(label, _)] = Counter(labels).most_common(1)
            photos, id = tuple(context.path / "dataset/image" / p for p in paths), f"{stem}/{video}"
            items.append(Item(id, photos, {"class": label}, split, id, id))
    return _with_numbered_classes(items, context.path, context)


def load_mammalnet(context: LoadContext) -> Listing:
    """Load MammalNet's video clips, each as 32 frames labelled with a behaviour.

    A clip that lacks frames is left out, as the authors leave it out.
    """
    items, short = [], 0
    for split in ("test", TRAIN):
        table = context.path / f"annotation/composition/{split}.csv"
        for path, behaviour, _ in _space_separated(table, 3, numbers=(1,)):
            folder = context.path / "frames" / (video := Path(path).stem)
            frames = tuple(folder / f"frame_{n + 1:02}.jpg" for n in range(_MAMMALNET_FRAMES))
            if all(frame.is_file() for frame in frames):
                items.append(
                    Item(f"{split}/{video}", frames, {"class": behaviour}, split, video, video)
                )
            else:
                short += 1
    if short:
        context.warn(f"Left out {counted(short, 'clip')} with under {_MAMMALNET_FRAMES} frames.")
    return _with_numbered_classes(items, context.path, context)


def _space_separated(
    table: Path, fields: int, numbers: tuple[int, ...], skip: int = 0
) -> Iterator[list[str]]:
    """Read a space-separated table of `fields` columns, with whole numbers at `numbers`."""
    for number, line in enumerate(read_lines(table), 1):
        if number > skip and (cells := line.split()):
            if len(cells) != fields or not all(cells[at].isdecimal() for at in numbers):
                raise InputError(
                    f"{table}, line {number}: expected {fields} fields with spaces between. Get a "
                    "fresh copy."
                )
            yield cells


def _with_numbered_classes(items: list[Item], root: Path, context: LoadContext) -> Listing:
    """List a class for every id up to the largest, since the authors' F1 counts unused ids."""
    largest = max((int(item.target["class"]) for item in items), default=0)
    if largest > _MAX_CLASSES:
        raise InputError(f"{root}: {largest} is too large for a class id. Check the labels.")
    ids = map(str, range(largest + 1))
    return Listing(items, categories(ids, root, context))


def wildvision_metrics(scored: ScoredSamples, classes: Categories) -> dict[str, Statistic]:
    """Score a WildVision classification task as its authors do.

    - `macro_f1`: the mean F1 over every class id up to the largest in the truth or the answers. An
      unused id scores 0, so `--limit` lowers the score. Class folders are numbered in the order of
      their names.
    """
    rows = with_one_class(scored)
    if not rows.rows:
        return {"macro_f1": Undefined(NO_LABELS)}
    truth, said = [*map(true_class, rows)], [*map(predicted_class, rows)]
    numbers = {one.id: place for place, one in enumerate(classes)}
    over = 1 + max(numbers.get(id, 0) for id in {*truth, *said})
    known: dict[str, int] = {}
    score = MacroF1(codes(truth, known), codes(said, known), rows.clusters, list(known), over=over)
    return {"macro_f1": score}


def trait_metrics(scored: ScoredSamples, classes: Categories) -> dict[str, Statistic]:
    """Score FishNet's yes/no traits.

    - `TRAIT/f1`: the mean of the F1 of having the trait and the F1 of lacking it.
    - `macro_f1`: the mean of those scores over the traits.
    """
    rows = with_class_labels(scored)
    if not (rows.rows and classes):
        return {"macro_f1": Undefined(NO_LABELS)}

    def of_trait(trait: str) -> Statistic:
        truth = np.array([trait in true_classes(row) for row in rows], np.int64)
        said = np.array(
            [trait in (row.answer.fields["class"].value or ()) for row in rows], np.int64
        )
        over = 1 + int(max(truth.max(initial=0), said.max(initial=0)))
        return MacroF1(truth, said, rows.clusters, over=over)

    each = {f"{one.id}/f1": of_trait(one.id) for one in classes}
    mean = Combined(lambda *scores: np.mean(scores, axis=0), *each.values(), clusters=rows.clusters)
    return {"macro_f1": mean, **each}


def wildvision_fungi_metrics(scored: ScoredSamples, classes: Categories) -> dict[str, Statistic]:
    """Score FungiCLEF as WildVision does.

    - `score`: 1 minus the summed costs of FungiCLEF's tracks 2 and 4, as a share of the worst
      possible sum. The best is 1.
    """
    rows, poisonous = with_one_class(scored), {one.id for one in classes if one.flagged}
    if not rows.rows:
        return {"score": Undefined(NO_LABELS)}
    worst = [
        (MISSED_UNKNOWN if true == UNLISTED else 1) + (MISSED_POISON if true in poisonous else 1)
        for true in map(true_class, rows)
    ]
    score = Combined(
        lambda unknown, poison, most: 1 - (unknown + poison) / most,
        mean_cost(rows, unknown_cost),
        poison_cost(rows, poisonous),
        Mean(worst, rows.clusters),
        clusters=rows.clusters,
    )
    return {"score": score}


_TERMS = {
    "macro_f1": Term(
        "Macro F1", "The mean F1 of the classes, where one that is never seen scores 0."
    ),
}
_TRAIT_TERMS = {
    "macro_f1": Term("Macro F1", "The mean of the traits' F1."),
    "{trait}/f1": Term("{trait} F1", "The F1 of having this trait and of lacking it, averaged."),
}
_FUNGI_TERMS = {
    "score": Term(
        "Fungi score", "One minus the cost of the errors, as a share of the worst possible."
    ),
}
PARTS = [
    Loader("beluga", load_beluga),
    Loader("fishnet", load_fishnet),
    Loader("iwildcam", load_iwildcam),
    Loader("kabr", load_kabr),
    Loader("mammalnet", load_mammalnet),
    Metric("wildvision", wildvision_metrics, _TERMS, reads=(ONE_CLASS,), takes_classes=True),
    Metric("traits", trait_metrics, _TRAIT_TERMS, reads=(CLASS_SET,), takes_classes=True),
    Metric(
        "wildvision-fungi",
        wildvision_fungi_metrics,
        _FUNGI_TERMS,
        reads=(ONE_CLASS,),
        takes_classes=True,
    ),
]
