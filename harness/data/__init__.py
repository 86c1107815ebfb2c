"""Everything that reads a benchmark's files: tables, photographs and downloads."""

from .photos import Editor
from .dataset import Loading
from .pairs import pair_up
from .multispecies import load_multispecies, load_steering
from .inquire import load_inquire
from .biointeract import load_biointeract, load_biointeract_retrieval
from .dataset import Dataset, Item, Loader, build_dataset
from .hub import download_dataset
from .photo_table import load_photo_table
from .photos import PhotoError, Photos
from .replies_file import read_replies
from .terraincognita import load_terraincognita
from .text_files import read_lines, read_text, read_toml

__all__ = ["Editor", "Loading", "pair_up", "load_multispecies", "load_steering", "load_inquire", "load_biointeract", "load_biointeract_retrieval", 
    "Dataset",
    "Item",
    "Loader",
    "PhotoError",
    "Photos",
    "build_dataset",
    "download_dataset",
    "load_photo_table",
    "load_terraincognita",
    "read_lines",
    "read_replies",
    "read_text",
    "read_toml",
]
