"""Everything that reads a benchmark's files: tables, photographs and downloads."""

from .biointeract import load_biointeract, load_biointeract_retrieval
from .dataset import Dataset, Item, Loader, Loading, build_dataset
from .hints import build_with_hints
from .hub import download_dataset
from .inquire import load_inquire
from .multispecies import load_multispecies, load_steering
from .pairs import pair_up
from .photo_table import load_photo_table
from .photos import Editor, PhotoError, Photos
from .replies_file import read_replies
from .terraincognita import load_terraincognita
from .text_files import read_lines, read_text, read_toml

__all__ = [
    "Dataset",
    "Editor",
    "Item",
    "Loader",
    "Loading",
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
    "pair_up",
    "read_lines",
    "read_replies",
    "read_text",
    "read_toml",
]
