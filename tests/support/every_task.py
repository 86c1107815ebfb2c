"""A small data set for each built-in task, the same to the byte on every machine."""

import hashlib
from pathlib import Path
from unittest.mock import patch

from . import layouts
from .published import BioInteract, Inquire, MultiSpecies
from .specimens import HEADER, KNOWN, NOVEL, Specimens, photo_bytes

_BEE = ("Hymenoptera", "Apidae", "Apis", "mellifera", "primary", [8, 4, 28, 44])
_DAISY = ("Asterales", "Asteraceae", "Bellis", "perennis", "secondary", [40, 20, 60, 40])
_RABBIT = ("Lagomorpha", "Leporidae", "Sylvilagus", None, None, None)
_SCENES = [("inat21_multilabel", [_BEE, _DAISY]), ("lila_camera_trap", [_RABBIT, _BEE])]


def _own_taxa(root):
    rows = [(f"{n}.jpg", *names, "Panama", "2026-03-14") for n, names in enumerate(KNOWN + NOVEL)]
    for number, row in enumerate(rows):
        layouts.write_photo(root / row[0], number)
    layouts.write_table(root / "labels.csv", ["file", *HEADER[1:], "place", "date"], rows)


def _birdclef(root):
    """Encoding sound and drawing it vary with the libraries, so the pictures are cached first."""
    layouts.birdclef(root)
    for number, file in enumerate(sorted(root.rglob("*.ogg"))):
        name = hashlib.sha256(file.read_bytes()).hexdigest()
        for end in (5, 10, 15):
            layouts.write_photo(Path(f"cache/photos/{name}-{end}.png"), 20 * number + end)


def _geolifeclef(root):
    layouts.geolifeclef(root)
    layouts.write_table(root / "classes.csv", ["class", "name"], enumerate(layouts.PLANTS.values()))


LAYOUTS = {
    "biointeract": BioInteract,
    "biointeract-retrieval": lambda root: BioInteract(root, photos_each=1),
    "birdclef": _birdclef,
    "fungiclef": layouts.fungiclef,
    "geolifeclef": _geolifeclef,
    "inquire-rerank": lambda root: Inquire(root, {"a moth": [1, 0, 0], "a bee": [0, 1, 1]}),
    "judge": Specimens,
    "multispecies": lambda root: MultiSpecies(root, _SCENES),
    "multispecies-steering": lambda root: MultiSpecies(root, _SCENES),
    "own-classes": lambda root: layouts.class_folders(root, "", "test"),
    "own-taxa": _own_taxa,
    "plantclef": layouts.plantclef,
    "sample": None,
    "snakeclef": layouts.snakeclef,
    "terraincognita": Specimens,
    "wildvision-beluga": layouts.beluga,
    "wildvision-fishnet": layouts.fishnet,
    "wildvision-fungiclef": layouts.fungiclef,
    "wildvision-herbarium19": lambda root: layouts.class_folders(root, "", "validation"),
    "wildvision-iwildcam": layouts.iwildcam,
    "wildvision-kabr": layouts.kabr,
    "wildvision-mammalnet": layouts.mammalnet,
    "wildvision-plankton": lambda root: layouts.class_folders(root, "", "val"),
    "wildvision-plantnet": lambda root: layouts.class_folders(root, "", "val", "images"),
}


def lay_out(task):
    """Write the task's data into the working folder, and return the flags that name both."""
    if LAYOUTS[task] is None:
        return ["--task", task]
    # A JPEG's bytes change with the encoder's version, and a bitmap's do not.
    with patch.object(photo_bytes, "__defaults__", ((32, 24), "BMP")):
        LAYOUTS[task](Path(task))
    return ["--task", task, "--data", task]
