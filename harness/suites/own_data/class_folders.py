"""One folder of photographs per class, perhaps below train/ and test/."""

from pathlib import Path

from ...core import TRAIN, InputError, counted, some_of
from ...datasets.classes import categories, with_merged_labels
from ...datasets.dataset import Item, Listing, LoadContext, Loader
from ...files.folders import visible_files
from ...images.finding import is_photo
from .photo_table import (
    TESTED,
    TRAINING,
    labels_table,
    lists_files,
    load_class_table,
    names_taxa,
    tables_in,
)


def load_classes(context: LoadContext) -> Listing:
    """From a table with a label column where there is one, and otherwise from the folders."""
    if _has_table(context.path):
        return load_class_table(context)
    for table in tables_in(context.path):
        context.warn(
            f"Ignoring {table}, which has no column called file. The folders are the classes."
        )
    return _from_folders(context, None, merges=True)


def load_class_folders(context: LoadContext, *, test: str | None = None) -> Listing:
    """`test` is the folder to score, where there are several. They may all lie in images/."""
    return _from_folders(context, test, merges=False)


def _from_folders(context: LoadContext, test: str | None, *, merges: bool) -> Listing:
    if not (top := context.path).is_dir():
        raise InputError(f"{top} is not a folder. Give the one that holds a folder for each class.")
    splits, items, strays = _split_folders(top, test), [], []
    for name, file in visible_files(top):
        prefix = next((prefix for prefix in splits if name.startswith(prefix)), None)
        label, slash, _ = name.removeprefix(prefix or "").partition("/")
        if is_photo(name) and slash and prefix is not None:
            items.append(Item.alone(name, file, {"class": label}, splits[prefix]))
        elif is_photo(name):
            strays.append(name)
    if not items:
        raise InputError(
            f"{top} has neither a table of labels nor a folder of photos for each class. Add a "
            "labels.csv with the columns file and scientificName."
        )
    context.left_out["photos"] = strays
    if strays:
        number = counted(len(strays), "photo")
        context.warn(f"{top}: left out {number} outside the folders in use: {some_of(strays)}.")
    items = with_merged_labels(items, context.warn) if merges else items
    labels = sorted({item.target["class"] for item in items} - {""})
    return Listing(items, categories(labels, top, context))


def _split_folders(top: Path, test: str | None) -> dict[str, str]:
    """The split of the class folders below each prefix."""
    above = "images/" if (top / "images" / TRAIN).is_dir() else ""
    folders = {f.name.lower(): f"{above}{f.name}/" for f in (top / above).iterdir() if f.is_dir()}
    tested, training = (
        next((folders[name] for name in names if name in folders), None)
        for names in ([test.lower()] if test else TESTED, TRAINING)
    )
    if tested is None and (test or training):
        raise InputError(f"{top} has no {test or 'test'}/ folder of the photos to score. Add it.")
    return {tested or "": "test"} | ({training: TRAIN} if training else {})


def own_task(path: Path) -> str:
    """The built-in task that suits a user's own files."""
    if not path.exists():
        raise InputError(f"--data: {path} does not exist. Check the path.")
    is_taxa = _has_table(path) and names_taxa(labels_table(path, lambda warning: None))
    return "own-taxa" if is_taxa else "own-classes"


def _has_table(path: Path) -> bool:
    """A table of something else, beside several folders, is not the labels."""
    if path.is_file():
        return True
    tables, folders = tables_in(path), [one for one in path.glob("[!.]*") if one.is_dir()]
    return any(len(folders) < 2 or t.stem.lower() == "labels" or lists_files(t) for t in tables)


PARTS = [Loader("classes", load_classes), Loader("class-folders", load_class_folders)]
