"""Look over a data set before anything is paid for, and write a manifest for it."""

import json
import os
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypedDict

import jinja2

from ..catalog.choosing import available, load_task, with_options, with_own_probe
from ..core import TRAIN, InputError, Notes, Params, clean_text, counted, some_of, user_path
from ..datasets import audit
from ..datasets.dataset import build_dataset
from ..engine.given import read_settings
from ..engine.loading import find_data, list_items, load_samples, task_for
from ..engine.result import as_document
from ..files.writing import save_output
from ..taxa.lineage import read_lineage
from ..taxa.ranks import RANKS
from .browse import ShownMessage, shown_messages

_TEMPLATE = Path(__file__).with_name("manifest.jinja")
_PROBLEMS = ("missing", "unreadable", "duplicates", "conflicts", "in_two_splits")


class DataCheck(TypedDict):
    """What `check` found: first what would be asked, then each kind of problem."""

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
    warnings: list[str]


def check(
    task: str | Path | None = None,
    *,
    data: str | Path | None = None,
    data_options: Mapping[str, Any] | None = None,
    cache: str | Path = "cache",
) -> DataCheck:
    """Show what a run would ask, and find what is wrong with its data. No model is called."""
    notes = Notes()
    settings = read_settings({"data": data, "data_options": data_options, "cache": cache})
    with notes.taking_input_warnings():
        loaded = load_task(task_for(task, data), None, {}, notes.warn)
        loaded = with_own_probe(with_options(loaded, settings["data_options"]))
        context, source, _ = find_data(loaded, settings, notes.warn)
        items, classes = listing = list_items(loaded, context)
    listed, asked = build_dataset(items, context), load_samples(loaded, context, listing).samples
    opening = loaded.with_classes(classes).opening(Params(max_tokens=0), asked[0].inputs)
    lineages = [read_lineage(item.target) for item in items]
    names = {rank: len({lineage[rank].value for lineage in lineages} - {None}) for rank in RANKS}
    found = {
        "task": loaded.name,
        "data": source,
        "samples": len(asked),
        "specimens": len({item.specimen for item in items}),
        "splits": dict(Counter(split for split, _ in {(i.split, i.id): 0 for i in items})),
        "labels": {name: n for name, n in (names | {"class": len(classes)}).items() if n},
        "messages": shown_messages(opening.messages),
        "missing": list(dict.fromkeys(context.left_out.get("rows", ()))),
        "unlabelled": list(dict.fromkeys(context.left_out.get("photos", ()))),
        "unreadable": audit.unreadable_photos(listed),
        "duplicates": audit.duplicate_photos(items, listed),
        "conflicts": audit.conflicting_lineages(items),
        "in_two_splits": audit.specimens_in_two_splits(items),
        "warnings": list(notes),
    }
    status = "problems" if any(found[kind] for kind in _PROBLEMS) else "ok"
    return as_document({"status": status} | found, DataCheck)


def init(data: str | Path = ".", *, out: str | Path | None = None) -> Path:
    """Write a commented manifest for your own photos, by default to tasks/NAME.toml."""
    path = user_path(data)
    found = check(data=path)
    folder = path.resolve() if path.is_dir() else path.resolve().parent
    name = re.sub(r"\W+", "-", clean_text(folder.name).lower()).strip("-") or "photos"
    if name in available("task") and not Path("tasks", f"{name}.toml").exists():
        name += "-own"
    file = user_path(out) if out else Path("tasks", f"{name}.toml")
    if file.exists():
        raise InputError(f"{file} exists already. Edit it, or choose another name with --out.")
    relative = Path(os.path.relpath(path.resolve(), file.resolve().parent)).as_posix()
    save_output(file, _manifest(found, folder.name, relative).encode())
    return file


def _manifest(found: DataCheck, name: str, path: str) -> str:
    splits = some_of([f"{count:,} {split}" for split, count in found["splits"].items()])
    labels = ", ".join(f"{count:,} at {rank}" for rank, count in found["labels"].items())
    training = (
        "the train split" if TRAIN in found["splits"] else "the other specimens, in five folds"
    )
    jinja = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True)
    return jinja.from_string(_TEMPLATE.read_text(encoding="utf-8")).render(
        taxa="class" not in found["labels"],
        found=f"{counted(found['specimens'], 'specimen')}; photos: {splits}; names: {labels}",
        description=_quoted(f"The photographs in {name}."),
        training=training,
        path=_quoted(path),
    )


def _quoted(text: str) -> str:
    return json.dumps(clean_text(text), ensure_ascii=False).replace("\x7f", "\\u007f")
