"""One folder of photographs per class, perhaps below train/ and test/, or below stations."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ...core import TRAIN, InputError, PhotoSource, counted, some_of
from ...datasets.classes import categories
from ...datasets.dataset import Item, Listing, LoadContext, Loader
from ...exports.common import CommonTable
from ...exports.export import Export, headings_of
from ...exports.roles import read_roles
from ...files.tables import Row
from ...images.matching import is_generic_folder
from .photos import photos_below
from .records import TESTED, TRAINING

FOLDERS = "folders"
"""The `format` of the table that is made from a user's class folders."""
_NOT_A_CLASS = re.compile(
    r"""dcim | [1-9]\d\d[a-z_][a-z\d_]{4} | (?:19|20)\d\d(?:[\W_]?\d\d){0,2}(?:[\W_].*)?
      | (?:station|site|cam|camera|trap|plot|deployment|location|season|session|card|sd|visit|batch
          |transect|roll|day|week|trip|survey)(?:[\W_]*(?:\d\w*|[a-z]\d*)|[\W_].+)?
      | (?:s|ct)[\W_]?\d+ | unsorted | unlabell?ed | new\ folder.*""",
    re.VERBOSE | re.IGNORECASE,
)
"""Folder names that are no class: those that cameras give, and those of places and dates."""
_SUBDIVISION = re.compile(
    r"(?:(?:fe)?male|adult|juvenile|larvae?|pupae?|dorsal|ventral|lateral|frontal|day|night)s?",
    re.IGNORECASE,
)
"""Folder names that subdivide the photos of one class."""
_CODE = re.compile(r"[a-z]{0,3}[\W_]?\d+(?:[\W_][a-z]?\d+)*", re.IGNORECASE)


class _FolderPhoto(NamedTuple):
    name: str
    source: PhotoSource
    split: str
    folders: list[str]
    """The folders that hold the photo, outermost first, below the folder of its split."""


def load_class_folders(context: LoadContext, *, test: str | None = None) -> Listing:
    """Load a benchmark with a folder of photos for each class, optionally below split folders.

    The split folders, such as train/ and val/, may lie in images/ or data/. Options:

    - `test`: the name of the split folder to score. The default is the first that exists of test,
      testing, val, valid and validation.
    """
    photos = _folder_photos(context, test)
    items = [Item.alone(p.name, p.source, {"class": p.folders[0]}, p.split) for p in photos]
    labels = sorted({photo.folders[0] for photo in photos})
    return Listing(items, categories(labels, context.path, context))


def folders_as_table(context: LoadContext, columns: Mapping[str, str]) -> CommonTable:
    """Present a user's folders as a table with the columns folder1, folder2 and so on."""
    photos = _folder_photos(context, None)
    records = [
        Row(number, {"file": p.name, "split": p.split} | _by_level(p.folders))
        for number, p in enumerate(photos, 1)
    ]
    roles = {} if "label" in read_roles(columns) else {"label": _level_of_classes(photos, context)}
    sources = {photo.name: photo.source for photo in photos}
    top, headings = context.path, headings_of(records)
    return CommonTable(Export(FOLDERS, top, top, headings, records, roles, photos=sources), columns)


def _by_level(folders: Sequence[str]) -> dict[str, str]:
    return {f"folder{depth}": name for depth, name in enumerate(folders, 1)}


def _level_of_classes(photos: Sequence[_FolderPhoto], context: LoadContext) -> str:
    """Choose the level of folders that holds the classes. If that is unclear, the user must say."""
    top = context.path
    by_depth = zip(*(photo.folders for photo in photos), strict=False)
    levels = {f"folder{depth}": sorted(set(names)) for depth, names in enumerate(by_depth, 1)}
    # Neither a level above a camera's DCIM folder nor one that subdivides a class is the classes.
    dcim_depths = [
        at for at, names in enumerate(levels.values()) if "DCIM" in map(str.upper, names)
    ]
    main = [
        level
        for level in list(levels)[max(dcim_depths, default=0) :]
        if level == "folder1" or not all(map(_SUBDIVISION.fullmatch, levels[level]))
    ]
    likely = [
        level
        for level in main
        if _could_be_classes(levels[level], is_only=len(main) == 1 and not dcim_depths)
    ]
    if len(likely) != 1:
        choices = " or ".join(
            f"--column label={level} ({some_of(levels[level], 3)})" for level in likely or levels
        )
        if likely:
            raise InputError(f"{top}: which folders are the classes? Pass {choices}.")
        raise InputError(
            f"{top} has no labels: its folders look like a camera's, or like places or dates. To "
            f"name these photos, use `harness identify`. If they are classes, pass {choices}."
        )
    names = levels[likely[0]]
    if len(names) == 1:
        context.warn(
            f"{top} has one class, {names[0]}, so any model that answers scores 1. To name "
            "unlabelled photos, use `harness identify`."
        )
    elif likely != ["folder1"]:
        context.warn(f"{top}: taking {some_of(names)} for the classes, and not the folders above.")
    return likely[0]


def _could_be_classes(names: Sequence[str], *, is_only: bool) -> bool:
    """Whether these folder names could be classes.

    Numbers count as classes only if no other level of folders could be meant (`is_only`).
    """
    if is_only and len(names) > 1 and all(name.isdecimal() for name in names):
        return True
    if len(names) == 1 and (not is_only or re.search(r"\d", names[0])):
        return False
    unlikely = [
        n
        for n in names
        if _NOT_A_CLASS.fullmatch(n) or is_generic_folder(n) or (not is_only and _CODE.fullmatch(n))
    ]
    return len(unlikely) <= len(names) / 2


def _folder_photos(context: LoadContext, test: str | None) -> list[_FolderPhoto]:
    if not (top := context.path).is_dir():
        raise InputError(f"{top} is not a folder. Give the one that holds a folder for each class.")
    splits, photos, strays = _split_folders(top, test), [], []
    for name, file in photos_below(top, context).items():
        prefix = next((prefix for prefix in splits if name.startswith(prefix)), None)
        folders = name.removeprefix(prefix or "").split("/")[:-1]
        if folders and prefix is not None:
            photos.append(_FolderPhoto(name, file, splits[prefix], folders))
        else:
            strays.append(name)
    if not photos:
        raise InputError(
            f"{top} has neither a table of labels nor a folder of photos for each class. Add a "
            "labels.csv with the columns file and scientificName, or name the photos with "
            "`harness identify`."
        )
    context.left_out["photos"] = strays
    if strays:
        number = counted(len(strays), "photo")
        context.warn(f"{top}: left out {number} outside the folders in use: {some_of(strays)}.")
    return photos


def _split_folders(top: Path, test: str | None) -> dict[str, str]:
    """Map the path prefix of each split's folder to that split."""
    above = next((f"{name}/" for name in ("images", "data") if (top / name / TRAIN).is_dir()), "")
    folders = {f.name.lower(): f"{above}{f.name}/" for f in (top / above).iterdir() if f.is_dir()}
    tested, training = (
        next((folders[name] for name in names if name in folders), None)
        for names in ([test.lower()] if test else TESTED, TRAINING)
    )
    if tested is None and (test or training):
        raise InputError(f"{top} has no {test or 'test'}/ folder of the photos to score. Add it.")
    return {tested or "": "test"} | ({training: TRAIN} if training else {})


PARTS = [Loader("class-folders", load_class_folders)]
