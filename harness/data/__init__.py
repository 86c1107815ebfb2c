"""Everything that reads a benchmark's files: tables, photographs and downloads."""

from .biointeract import load_biointeract, load_biointeract_retrieval
from .checklist_index import Checklist
from .dataset import Dataset, Item, Loader, Loading, build_dataset
from .hints import build_with_hints
from .hub import download_dataset
from .inquire import load_inquire
from .labels import names_of
from .multispecies import load_multispecies, load_steering
from .pairs import pair_up
from .photo_table import load_photo_table
from .photos import Editor, Missing, PhotoError, Photos, read_photo
from .regrouping import with_choices, with_views
from .replies_file import read_replies
from .tables import read_table, unique_rows
from .terraincognita import load_terraincognita
from .text_files import read_lines, read_text, read_toml

__all__ = [
    "Checklist",
    "Dataset",
    "Editor",
    "Item",
    "Loader",
    "Loading",
    "Missing",
    "PhotoError",
    "Photos",
    "build_dataset",
    "build_with_hints",
    "download_dataset",
    "load_biointeract",
    "load_biointeract_retrieval",
    "load_inquire",
    "load_multispecies",
    "load_photo_table",
    "load_steering",
    "load_terraincognita",
    "names_of",
    "pair_up",
    "read_lines",
    "read_photo",
    "read_replies",
    "read_table",
    "read_text",
    "read_toml",
    "unique_rows",
    "with_choices",
    "with_views",
]
