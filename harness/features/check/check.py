"""Look over a data set before anything is paid for, and write a manifest for it."""

import json
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict

import jinja2
from msgspec.structs import replace

from ...catalog.loading import available, with_own_probe
from ...core import TRAIN, InputError, Params, clean_text, counted, some_of, user_path
from ...datasets import audit
from ...datasets.dataset import LabelReading, build_dataset
from ...datasets.leakage import find_leakage
from ...datasets.sizes import photo_sizes
from ...files.writing import save_output
from ...pipeline.data import load_data
from ...pipeline.experiment import experiment_for
from ...pipeline.load import collecting_warnings
from ...pipeline.task import choose_task
from ...runs.resolver_choice import opened_checklist
from ..browse.browse import ShownMessage, shown_messages
from .spellings import NearMiss, Spellings

_TEMPLATE = Path(__file__).with_name("manifest.jinja")
_PROBLEMS = (
    *("missing", "unreadable", "duplicates", "conflicts", "in_two_splits"),
    *("unread", "near_misses", "not_in_checklist", "copies", "giveaways"),
)


class DataCheck(TypedDict):
    """What `check` found: first what would be asked, then each kind of problem.

    For your own data, `format` is the kind of table, `columns` has the heading in use for each
    role, and `readings` shows how each label was read. `people` lists the photos that are left out
    because they show people. `not_in_checklist` maps each name that the checklist lacks to similar
    names that it has. `giveaways` has the AUC of each column, or of photo size, that alone reveals
    which photos are novel.
    """

    status: Literal["ok", "problems"]
    task: str
    data: str
    samples: int
    specimens: int
    splits: dict[str, int]
    labels: dict[str, int]
    messages: list[ShownMessage]
    missing: list[str]
    unlabelled: list[str]
    unreadable: dict[str, str]
    duplicates: list[list[str]]
    conflicts: dict[str, list[str]]
    in_two_splits: dict[str, list[str]]
    format: str
    columns: dict[str, str]
    readings: list[LabelReading]
    people: list[str]
    unread: list[str]
    near_misses: list[NearMiss]
    not_in_checklist: dict[str, list[str]]
    copies: list[list[str]]
    giveaways: dict[str, float]
    warnings: list[str]


def check(
    task: str | Path | None = None,
    *,
    data: str | Path | None = None,
    data_options: Mapping[str, Any] | None = None,
    columns: Mapping[str, str] | None = None,
    download: bool = False,
    include_people: bool = False,
    ranks: str | Sequence[str] | None = None,
    taxonomy: str | Path | None = None,
    cache: str | Path = "cache",
) -> DataCheck:
    """Show what a run would ask, and find what is wrong with its data. No model is called."""
    settings = {
        "data": data,
        "data_options": data_options,
        "columns": columns,
        "download": download,
        "include_people": include_people,
        "ranks": ranks,
        "cache": cache,
    }
    with collecting_warnings() as notes:
        experiment = experiment_for(None, task, settings)
        read = load_data(with_own_probe(choose_task(experiment, notes.warn)), experiment, notes)
    loaded, context, source, asked = read.task, read.context, read.source, read.dataset.samples
    items, classes, _, report = read.listing
    listed = build_dataset(items, replace(context, warn=notes.warn))
    first_request = loaded.first_request(Params(max_tokens=0), asked[0].inputs)
    spellings = Spellings(items, loaded.ranks, {one.id: (*one.names, one.id)[0] for one in classes})
    names = {rank: len(counts) for rank, counts in spellings.counts.items()}
    sizes = photo_sizes(listed.photos.paths(), source, user_path(cache))
    with opened_checklist(loaded, taxonomy, cache) as checklist:
        # The user cannot correct a benchmark's names, so they are only compared with a checklist.
        near_misses = spellings.near_misses(checklist) if loaded.loader.is_for_own_data else []
        not_in_checklist = spellings.absent_from(checklist) if checklist else {}
    found = DataCheck(
        status="ok",
        task=loaded.name,
        data=source,
        samples=len(asked),
        specimens=len({item.specimen for item in items}),
        splits=dict(Counter(split for split, _ in dict.fromkeys((i.split, i.id) for i in items))),
        labels={"class": len(classes)} if classes else {r: n for r, n in names.items() if n},
        messages=shown_messages(first_request.messages),
        missing=list(dict.fromkeys(context.left_out.get("rows", ()))),
        unlabelled=list(dict.fromkeys(context.left_out.get("photos", ()))),
        unreadable=audit.unreadable_photos(listed),
        duplicates=audit.duplicate_photos(items, listed),
        conflicts=audit.conflicting_lineages(items, loaded.ranks),
        in_two_splits=audit.specimens_in_two_splits(items),
        format=report.format,
        columns=dict(report.columns),
        readings=list(report.labels),
        people=context.left_out.get("people", []),
        unread=[label["typed"] for label in report.labels if label["status"] == "unread"],
        near_misses=near_misses,
        not_in_checklist=not_in_checklist,
        copies=audit.copies_in_two_splits(listed),
        giveaways=find_leakage(items, listed, sizes),
        warnings=list(notes),
    )
    if any(found.get(kind) for kind in _PROBLEMS):
        found["status"] = "problems"
    return found


def init(
    data: str | Path = ".",
    *,
    out: str | Path | None = None,
    columns: Mapping[str, str] | None = None,
) -> Path:
    """Write a commented manifest for your own photos, by default to tasks/NAME.toml."""
    path = user_path(data)
    found = check(data=path, columns=columns)
    folder = path.resolve() if path.is_dir() else path.resolve().parent
    name = re.sub(r"\W+", "-", clean_text(folder.name).lower()).strip("-") or "photos"
    if name in available("task") and not Path("tasks", f"{name}.toml").exists():
        name += "-own"
    file = user_path(out) if out else Path("tasks", f"{name}.toml")
    if file.exists():
        raise InputError(f"{file} exists already. Edit it, or choose another name with --out.")
    relative = Path(os.path.relpath(path.resolve(), file.resolve().parent)).as_posix()
    save_output(file, _manifest(found, folder.name, relative, columns or {}).encode())
    return file


def _manifest(found: DataCheck, name: str, path: str, columns: Mapping[str, str]) -> str:
    splits = some_of([f"{count:,} {split}" for split, count in found["splits"].items()])
    labels = ", ".join(f"{count:,} at {rank}" for rank, count in found["labels"].items())
    training = (
        "the train split" if TRAIN in found["splits"] else "the other specimens, in five folds"
    )
    jinja = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True)
    return jinja.from_string(_TEMPLATE.read_text(encoding="utf-8")).render(
        taxa=found["task"] == "own-taxa",
        columns={_quoted(role): _quoted(heading) for role, heading in columns.items()},
        found=f"{counted(found['specimens'], 'specimen')}; photos: {splits}; names: {labels}",
        description=_quoted(f"The photographs in {name}."),
        training=training,
        path=_quoted(path),
    )


def _quoted(text: str) -> str:
    """Write a text as a TOML string."""
    return json.dumps(clean_text(text), ensure_ascii=False).replace("\x7f", "\\u007f")
