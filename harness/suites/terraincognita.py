"""TerraIncognita: name known and undescribed insects, or say Unknown."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import repeat
from pathlib import Path

from ..core import InputError, Scored, counted, some_of
from ..datasets.dataset import Item, LoadContext, Loader
from ..datasets.labels import (
    CONTEXT,
    CONTEXT_ALIASES,
    check_labels,
    cluster_of,
    context_of,
    report_unmatched,
    target_of,
    with_parsed_names,
)
from ..files.folders import visible_files
from ..files.tables import find_table, read_table, unique_rows
from ..images.finding import is_photo
from ..scoring.metric import Metric, Preset, Published
from ..scoring.ranks import SPLITS
from ..scoring.scored_samples import ScoredSamples
from ..scoring.terms import Term
from ..stats.statistics import Combined, Share, Statistic
from ..taxa.lineage import read_lineage
from ..taxa.names import read_name
from ..taxa.ranks import RANKS

_LAYOUT = (
    "--data takes the folder that holds Known/, Novel/, metadata_known.csv and metadata_novel.csv."
)

UNKNOWN = "Unknown"
_READ_RATE = "paper/read_rate"


def load_terraincognita(context: LoadContext) -> list[Item]:
    """Load TerraIncognita from its published layout.

    Known/ and Novel/ hold a numbered folder of photos for each specimen, and metadata_known.csv and
    metadata_novel.csv give each folder's labels. The cluster is the species, or the specimen if it
    has none.
    """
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
    warn, required = context.warn, ["folder", *RANKS]
    optional = [*CONTEXT, *(rank for rank in context.ranks if rank not in RANKS)]
    listed = read_table(table, required, optional, CONTEXT_ALIASES, others_than=required)
    keyed = ((_number(row.cells["folder"]), row) for row in listed)
    rows = unique_rows(table, keyed, "folder", with_parsed_names)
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
        target, specimen = target_of(rows[number], context.ranks), f"{split}/{number}"
        cluster, fields = cluster_of(target, specimen), context_of(rows[number], context)
        items += [
            Item(
                name, (path,), target, split, specimen, cluster, fields, columns=rows[number].others
            )
            for name, path in photos[number].items()
        ]
    return items


def _number(name: str) -> str:
    """Normalise a folder's number, since a spreadsheet may write 7 as 007, +7 or 7E+00."""
    try:
        number = float(name.lstrip("'"))
    except ValueError:
        return name
    return str(int(number)) if number.is_integer() and number < 2**53 and "_" not in name else name


def paper_metrics(scored: ScoredSamples) -> dict[str, Statistic]:
    """Score by the rules of TerraIncognita's own script, for comparison with its published table.

    Only a line that starts with a rank and a colon is read, and the last such line wins. Anything
    else, a bold label included, reads as Unknown. Names must match exactly, case included. These
    scores are left out of runs with several turns or draws, or multiple choice.

    - `paper/SPLIT/RANK/f1`: macro F1 over every label in the truth or the answers, with Unknown as
      a class.
    - `paper/discovery/known`: the share of known photos that are given any species.
    - `paper/discovery/novel`: the share of novel photos that are given no species.
    - `paper/discovery/f1`: 2a / (1 + a), where a is the share of both kinds of success among all
      photos.
    - `paper/read_rate`: the share of replies with at least one line that these rules read.

    The authors publish no code for discovery, so those three definitions are unconfirmed.
    """
    abstained = scored.table(_answers, len(RANKS))[:, -1] == UNKNOWN
    discovered = abstained == (scored.splits == "novel")
    scores: dict[str, Statistic] = {}
    for split in SPLITS:
        rows = scored.split(split)
        labels, answers = (rows.table(cells, len(RANKS)).T for cells in (_labels, _answers))
        for rank, true, said in zip(RANKS, labels, answers, strict=True):
            scores[f"paper/{split}/{rank}/f1"] = rows.macro_f1(true, said, count_predicted=True)
    for split in SPLITS:
        scores[f"paper/discovery/{split}"] = scored.share_among(discovered, scored.splits == split)
    successes = Share(discovered, scored.clusters)
    scores["paper/discovery/f1"] = Combined(lambda a: 2 * a / (1 + a), successes)
    return scores | {_READ_RATE: Share(scored.column(_is_read), scored.clusters)}


def _answers(row: Scored) -> Iterable[str]:
    return map(_cached_rank_lines(row.text).get, RANKS, repeat(UNKNOWN))


def _is_read(row: Scored) -> bool:
    return bool(_cached_rank_lines(row.text))


def _paper_caveats(scored: ScoredSamples) -> list[str]:
    plain = scored.unperturbed
    rows, is_read = plain.rows, plain.column(_is_read).astype(bool)
    read = is_read.sum()
    missed = any(row.answer.status == "answered" for row in plain.only(~is_read))
    if not rows or (read and not missed):
        return []
    return [
        f"The paper's parser read {read:,} of {counted(len(rows), 'reply', 'replies')}. It takes "
        'only plain lines such as "Order: Diptera", and counts anything else as Unknown, so the '
        "paper/ scores measure the format as well as the model."
    ]


def _labels(row: Scored) -> list[str]:
    return _tidied(*map(row.sample.labels_as_written.get, RANKS))  # The authors resolve no names.


@lru_cache(maxsize=32_768)
def _tidied(*cells: str) -> list[str]:
    """Tidy a row's labels, keeping the species as an epithet or a binomial as the table has it."""
    lineage = read_lineage(dict(zip(RANKS, cells, strict=True)))
    *above, species = (field.value for field in lineage.values())
    if species and " " not in (read_name(cells[-1], "species").field.value or species):
        species = species.split()[1]
    return [name or UNKNOWN for name in (*above, species)]


def _rank_lines(text: str) -> dict[str, str]:
    """Map each rank to the rest of the last line that begins with that rank and a colon."""
    found = {}
    for line in text.splitlines():
        label, colon, name = line.partition(":")
        if colon and (rank := label.lstrip().lower()) in RANKS:
            found[rank] = name.strip()
    return found


_cached_rank_lines = lru_cache(maxsize=16_384)(_rank_lines)


def _excerpt(text: str) -> str:
    return "\n".join([f"{rank}: {name}" for rank, name in _rank_lines(text).items()])


_TERMS = {
    "paper/{split}/{rank}/f1": Term(
        "Paper's {rank} F1 ({split})",
        "F1 by the authors' script, where Unknown and each invented name is a class.",
    ),
    "paper/discovery/known": Term(
        "Discovery (known)", "The share of known photos that are given any species."
    ),
    "paper/discovery/novel": Term(
        "Discovery (novel)", "The share of novel photos that are given no species."
    ),
    "paper/discovery/f1": Term(
        "Discovery F1", "2a / (1 + a), where a is the share of both kinds of discovery success."
    ),
    _READ_RATE: Term(
        "Read by the paper's rules",
        "The share of replies in which the authors' script finds a rank.",
    ),
}
_PUBLISHED = Published(
    "terraincognita",
    Path(__file__).with_suffix(".csv"),
    prefix="paper/",
    source="the TerraIncognita paper (arXiv 2506.03182)",
    read_rate=_READ_RATE,
)
_PAPER_TABLE = {
    **{f"paper/discovery/{part}": ("Discovery", part.title()) for part in (*SPLITS, "f1")},
    **{f"paper/known/{rank}/f1": ("Known F1", rank.title()) for rank in RANKS},
    **{f"paper/novel/{rank}/f1": ("Novel F1", rank.title()) for rank in RANKS[:2]},
}
PARTS = [
    Loader("terraincognita", load_terraincognita),
    Metric(
        "terraincognita-paper",
        paper_metrics,
        _TERMS,
        splits=SPLITS,
        caveats=_paper_caveats,
        excerpt=_excerpt,
    ),
    _PUBLISHED,
    Preset(
        "terraincognita",
        [_PAPER_TABLE],
        "Scored by the rules of the authors' script. Discovery is the share of known photos that "
        "are given a species, and of novel ones that are not. It approximates the authors' rule, "
        "which is not published.",
        _PUBLISHED,
    ),
]
