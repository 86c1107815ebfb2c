"""Small data sets in TerraIncognita's layout. A photo's colour says which one it is."""

import csv
import io
import json
import shutil
from functools import cache, lru_cache
from pathlib import Path

import pytest
from PIL import Image

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the ../shared reference data")

KNOWN = [
    ("Lepidoptera", "Nymphalidae", "Danaus", "plexippus"),
    ("Lepidoptera", "Sphingidae", "Manduca", "sexta"),
    ("Coleoptera", "Coccinellidae", "Harmonia", "axyridis"),
    ("Hymenoptera", "Apidae", "Apis", "mellifera"),
]
NOVEL = [
    ("Lepidoptera", "Crambidae", "Anarmodia", "Unknown"),
    ("Lepidoptera", "Geometridae", "Unknown", ""),
]
HEADER = ("Folder", "Order", "Family", "Genus", "Species")


def vectors(name):
    """Cases with the values that a benchmark's own scorer gave."""
    return json.loads((ROOT / f"tests/fixtures/vectors/{name}.json").read_text())["cases"]


def lines(lineage):
    return "\n".join(f"{r}: {n or 'Unknown'}" for r, n in zip(HEADER[1:], lineage, strict=True))


def photo_bytes(number, size=(32, 24), image_format="JPEG"):
    return _plain_photo(number, tuple(size), image_format)


@cache
def _plain_photo(number, size, image_format):
    colour = tuple(8 + 12 * (number // 20**place % 20) for place in range(3))
    buffer = io.BytesIO()
    Image.new("RGB", size, colour).save(buffer, image_format, quality=95)
    return buffer.getvalue()


def photo_number(asked):
    return _number_in(asked.photos[0])


@lru_cache(maxsize=256)
def _number_in(photo):
    colour = Image.open(io.BytesIO(photo)).convert("RGB").getpixel((0, 0))
    return sum(round((value - 8) / 12) * 20**place for place, value in enumerate(colour))


def made_up_lineages(count):
    def name(number):
        return "".join("bcdfghjklm"[int(digit)] + "a" for digit in f"{number:02}")

    return [
        (f"O{name(n % 3)}ptera", f"F{name(n % 12)}idae", f"G{name(n // 2)}", f"s{name(n)}")
        for n in range(count)
    ]


class Specimens:
    task = "terraincognita"

    def __init__(self, root, known=KNOWN, novel=NOVEL, photos_each=2, size=(32, 24)):
        self.root = root
        self.lineages, self.names = [], []
        for split, lineages in (("Known", known), ("Novel", novel)):
            (root / split).mkdir(parents=True)
            with (root / f"metadata_{split.lower()}.csv").open("w", newline="") as table:
                rows = [(folder, *lineage) for folder, lineage in enumerate(lineages, 1)]
                csv.writer(table, lineterminator="\n").writerows([HEADER, *rows])
            for folder, lineage in enumerate(lineages, 1):
                (root / split / str(folder)).mkdir()
                for view in range(photos_each):
                    name = f"{split}/{folder}/secretname{view}.jpg"
                    (root / name).write_bytes(photo_bytes(len(self.names), size))
                    self.names.append(name)
                    self.lineages.append(lineage)

    def perfect(self, asked):
        return lines(self.lineages[photo_number(asked)])

    def perfect_but(self, exceptions):
        """A script that is right except for the photos whose numbers are given."""
        return lambda asked: exceptions.get(photo_number(asked)) or self.perfect(asked)


def lay_out_shared_photos(root):
    """The real insect photographs as TerraIncognita, with those named only to family as Novel."""
    with (SHARED / "data/photos/labels.csv").open(encoding="utf-8") as table:
        rows = list(csv.DictReader(table))
    for split in ("Known", "Novel"):
        listed = [HEADER]
        for row in (row for row in rows if bool(row["genus"]) == (split == "Known")):
            folder = root / split / str(len(listed))
            folder.mkdir(parents=True)
            shutil.copy(SHARED / "data/photos" / row["file"], folder)
            listed.append((len(listed), *(row[rank.lower()] for rank in HEADER[1:])))
        with (root / f"metadata_{split.lower()}.csv").open("w", newline="") as table:
            csv.writer(table).writerows(listed)
    return root
