"""Run `harness identify`, and read and edit its sheet as a person would."""

import csv
import io
from pathlib import Path

import pandas
from PIL import ExifTags, Image

from .command import run
from .field import in_turn, photos
from .specimens import photo_bytes

NEW = 100
"""The number of the first photo on a new card."""
STATUS = "identificationVerificationStatus"


def new_photos(provider, *replies):
    provider.script = in_turn(replies, NEW)
    return photos("new", *(f"{n}.jpg" for n in range(len(replies))), first=NEW)


def timed_photo(path, number, time):
    """A photo whose EXIF says that it was taken at this datetime."""
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"{time:%Y:%m:%d %H:%M:%S}"
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.open(io.BytesIO(photo_bytes(number))).save(path, exif=exif, quality=95)


def identify(*flags, out="names.csv", folder="new"):
    return run("identify", folder, "--out", out, *(flags or ("--backend", "gpt-4o")))


def sheet(file="names.csv"):
    if Path(file).suffix == ".xlsx":
        return pandas.read_excel(file, engine="openpyxl", dtype=str).fillna("").to_dict("records")
    with Path(file).open(encoding="utf-8-sig", newline="") as table:
        return list(csv.DictReader(table))


def column(*names, file="names.csv"):
    return [tuple(row[name] for name in names) for row in sheet(file)]


def edit(*changes, without=(), file="names.csv"):
    """Change cells in the first rows, one dictionary to a row, and delete some columns."""
    rows = sheet(file)
    for row, change in zip(rows, changes, strict=False):
        row.update(change)
    frame = pandas.DataFrame(rows).fillna("").drop(columns=list(without))
    (frame.to_excel if Path(file).suffix == ".xlsx" else frame.to_csv)(file, index=False)


def verify_all(file="names.csv"):
    edit(*[{STATUS: "verified"}] * len(sheet(file)), file=file)
