"""TerraIncognita: name known and undescribed insects, or say Unknown.

Known/ and Novel/ hold a numbered folder of photos for each specimen. The `paper/` scores follow the
authors' own rules with their faults: a bold label reads as Unknown, and case matters.
"""

from collections import defaultdict
from pathlib import Path

from ..core import InputError, Scored, counted, some_of
from ..datasets.dataset import Item, LoadContext, Loader
from ..datasets.labels import (
    CONTEXT,
    CONTEXT_ALIASES,
    check_labels,
    cluster_of,
    context_of,
    meaning_of,
    report_unmatched,
    target_of,
)
from ..files.folders import visible_files
from ..files.tables import find_table, read_table, unique_rows
from ..images.finding import is_photo
from ..scoring.metric import Metric, Published
from ..scoring.ranks import SPLITS
from ..scoring.sheet import Sheet
from ..stats.statistics import Combined, Statistic
from ..taxa.lineage import read_lineage
from ..taxa.names import read_name
from ..taxa.ranks import RANKS

_LAYOUT = (
    "--data takes the folder that holds Known/, Novel/, metadata_known.csv and metadata_novel.csv."
)

UNKNOWN = "Unknown"
_READ_RATE = "paper/read_rate"


def load_terraincognita(context: LoadContext) -> list[Item]:
    root, warn = context.path, context.warn
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. {_LAYOUT}")
    folders = {path.name.lower(): path for path in root.iterdir() if path.is_dir()}
    items, absent = [], []
    for split in ("known", "novel"):
        table, folder = find_table(root, f"metadata_{split}", warn), folders.get(split)
        if table and folder:
            items += _load_split(split, table, folder, context)
        elif table or folder:
            missing = f"{split.title()}/" if table else f"metadata_{split}.csv"
            raise InputError(f"{root}: {missing} is missing. {_LAYOUT}")
        else:
            absent.append(split)
    if len(absent) == 2:
        raise InputError(f"{root} does not hold TerraIncognita. {_LAYOUT}")
    if absent:
        warn(f"{root} has no {absent[0]} split, so the scores that need it are undefined.")
    return items


def _load_split(split: str, table: Path, folder: Path, context: LoadContext) -> list[Item]:
    warn, listed = context.warn, read_table(table, ["folder", *RANKS], CONTEXT, CONTEXT_ALIASES)
    keyed = ((_number(row.cells["folder"]), row) for row in listed)
    rows = unique_rows(table, keyed, "folder", meaning_of)
    photos: defaultdict[str, dict[str, Path]] = defaultdict(dict)
    not_photos = []
    for name, path in visible_files(folder):
        if is_photo(name):
            photos[_number(name.split("/")[0])][f"{folder.name}/{name}"] = path
        else:
            not_photos.append(name)
    if not_photos:
        warn(f"{folder}: ignored as not photos: {some_of(not_photos)}.")
    report_unmatched(
        table,
        rows=[f"folder {number}" for number in rows if number not in photos],
        photos=[name for number, found in photos.items() if number not in rows for name in found],
        context=context,
    )
    check_labels(table, rows.values(), warn)
    named = sum(bool(read_lineage(row.cells)["species"].value) for row in rows.values())
    if split == "novel" and named:
        warn(
            f"{table} gives a species for {counted(named, 'specimen')}. The abstention scores "
            "still treat every specimen in Novel as new at species rank."
        )
    items = []
    for number in sorted(photos.keys() & rows.keys(), key=lambda number: (len(number), number)):
        target, specimen = target_of(rows[number]), f"{split}/{number}"
        cluster, fields = cluster_of(target, specimen), context_of(rows[number], context)
        for name, path in photos[number].items():
            items.append(Item(name, (path,), target, split, specimen, cluster, fields=fields))
    return items


def _number(name: str) -> str:
    """Folder 7 may be written 007, +7 or 7E+00."""
    try:
        number = float(name.lstrip("'"))
    except ValueError:
        return name
    return str(int(number)) if number.is_integer() and number < 2**53 and "_" not in name else name


def paper_metrics(sheet: Sheet) -> dict[str, Statistic]:
    """Macro F1 over every label in the truth or the answers, with Unknown as a class.

    Discovery counts a known photo that is given any species and a novel photo that is given none.
    Its "F1" is 2a / (1 + a), where a is the share of such successes in both splits together.
    """
    answers = {
        row.sample.id: dict.fromkeys(RANKS, UNKNOWN) | _rank_lines(row.text) for row in sheet
    }

    def discovered(row: Scored) -> bool:
        return (answers[row.sample.id]["species"] == UNKNOWN) == (row.sample.split == "novel")

    splits = {split: sheet.split(split) for split in SPLITS}
    scores: dict[str, Statistic] = {
        f"paper/{split}/{rank}/f1": rows.macro_f1(
            (_label(row, rank) for row in rows),
            (answers[row.sample.id][rank] for row in rows),
            count_predicted=True,
        )
        for split, rows in splits.items()
        for rank in RANKS
    }
    scores |= {f"paper/discovery/{split}": rows.share(discovered) for split, rows in splits.items()}
    scores["paper/discovery/f1"] = Combined(lambda a: 2 * a / (1 + a), sheet.share(discovered))
    return scores | {_READ_RATE: sheet.share(_is_read)}


def _is_read(row: Scored) -> bool:
    return bool(_rank_lines(row.text))


def _paper_caveats(sheet: Sheet) -> list[str]:
    rows = sheet.unperturbed.rows
    read = sum(map(_is_read, rows))
    missed = any(row.answer.status == "answered" and not _is_read(row) for row in rows)
    if not rows or (read and not missed):
        return []
    return [
        f"The paper's parser read {read:,} of {counted(len(rows), 'reply', 'replies')}. It takes "
        'only plain lines such as "Order: Diptera", and counts anything else as Unknown, so the '
        "paper/ scores measure the format as well as the model."
    ]


def _label(row: Scored, rank: str) -> str:
    """The tidied label, with a species as an epithet or a binomial as its table has it."""
    labels = row.sample.labels_as_written  # The authors resolve no names.
    name = read_lineage(labels)[rank].value
    if name and rank == "species":
        written = read_name(labels[rank], rank).field.value
        name = name if " " in (written or name) else name.split()[1]
    return str(name or UNKNOWN)


def _rank_lines(text: str) -> dict[str, str]:
    """The last line that begins with each rank and a colon, without that label."""
    lines = (line.strip().partition(":") for line in text.splitlines())
    labelled = ((label.lower(), name.strip()) for label, colon, name in lines if colon)
    return {rank: name for rank, name in labelled if rank in RANKS}


def _excerpt(text: str) -> str:
    return "\n".join(f"{rank}: {name}" for rank, name in _rank_lines(text).items())


PARTS = [
    Loader("terraincognita", load_terraincognita),
    Metric(
        "terraincognita-paper",
        paper_metrics,
        splits=SPLITS,
        caveats=_paper_caveats,
        excerpt=_excerpt,
        only_in_json=(_READ_RATE,),
    ),
    Published(
        "terraincognita",
        Path(__file__).with_suffix(".csv"),
        prefix="paper/",
        read_rate=_READ_RATE,
        caption="Dotted: 12 models as published in the TerraIncognita paper (arXiv 2506.03182), "
        "with its own prompt and data; not measured here. Coloured: these runs' paper/ metrics.",
    ),
]
