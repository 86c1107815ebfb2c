"""One folder of photographs per class, perhaps below train/ and test/."""

from pathlib import Path

from ..core import TRAIN, InputError
from .classes import categories
from .dataset import Item, Listing, Loading
from .folders import is_photo, visible_files
from .labels import report_unmatched
from .photo_table import TESTED, labels_table, load_class_table, names_taxa, tables_in


def load_classes(loading: Loading) -> Listing:
    """From a table with a label column where there is one, and otherwise from the folders."""
    return (load_class_table if _has_table(loading.path) else load_class_folders)(loading)


def load_class_folders(loading: Loading, *, test: str | None = None) -> Listing:
    """`test` is the folder to score, where there are several. They may all lie in images/."""
    if not (top := loading.path).is_dir():
        raise InputError(f"{top} is not a folder. Give the one that holds a folder for each class.")
    root = top / "images" if (top / "images" / TRAIN).is_dir() else top
    folders = {path.name.lower(): path for path in root.iterdir() if path.is_dir()}
    tested = next((name for name in ([test.lower()] if test else TESTED) if name in folders), None)
    if tested is None and (test or TRAIN in folders):
        raise InputError(f"{root} has no {test or 'test'}/ folder of the photos to score. Add it.")
    splits = {"test": folders[tested] if tested else root}
    if TRAIN in folders:
        splits[TRAIN] = folders[TRAIN]
    items, strays = [], []
    for split, folder in splits.items():
        prefix = "" if folder == top else f"{folder.relative_to(top).as_posix()}/"
        for name, file in visible_files(folder):
            if is_photo(name) and "/" in name:
                id, label = prefix + name, name.partition("/")[0]
                items.append(Item(id, (file,), {"class": label}, split, id, id))
            elif is_photo(name):
                strays.append(prefix + name)
    if not items:
        raise InputError(
            f"{top} has neither a table of labels nor a folder of photos for each class. Add a "
            "labels.csv with the columns file and scientificName."
        )
    report_unmatched(top, [], strays, loading)
    labels = sorted({item.target["class"] for item in items})
    return Listing(items, categories(labels, top, loading))


def own_task(path: Path) -> str:
    """The built-in task that suits a user's own files."""
    if not path.exists():
        raise InputError(f"--data: {path} does not exist. Check the path.")
    is_taxa = _has_table(path) and names_taxa(labels_table(path, lambda warning: None))
    return "own-taxa" if is_taxa else "own-classes"


def _has_table(path: Path) -> bool:
    return path.is_file() or bool(tables_in(path))
