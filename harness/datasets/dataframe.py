"""Use a pandas DataFrame as a table of labels, by saving it as a CSV file."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ..core import InputError, user_path
from ..files.folders import portable_name
from ..files.writing import cannot_write, write_atomically
from ..images.finding import is_photo
from ..images.matching import Match

if TYPE_CHECKING:
    import pandas

_FOLDER = "frames"


def save_dataframe(dataframe: "pandas.DataFrame", photo_cache: Path) -> Path:
    """Save the DataFrame in the cache as CSV, and return the path. A named index is a column."""
    if dataframe.empty:
        raise InputError("data: the DataFrame has no rows. Give one for each photo.")
    text = dataframe.to_csv(index=any(dataframe.index.names)).encode()
    path = photo_cache / _FOLDER / hashlib.sha256(text).hexdigest()[:16] / "DataFrame.csv"
    try:
        write_atomically(path, text)
    except OSError as error:
        raise cannot_write(path.parent, error) from None
    return path


def is_saved_dataframe(table: Path, photo_cache: Path) -> bool:
    return table.parent.parent == photo_cache / _FOLDER


class ListedFiles:
    """The photos that a DataFrame lists, by absolute path or from the working folder.

    Each photo is named relative to the deepest folder that holds them all, so moving that folder
    does not change the sample ids.
    """

    def __init__(self, cells: Iterable[str]) -> None:
        paths = {cell: user_path(cell).absolute() for cell in cells if is_photo(cell)}
        paths = {cell: Path(os.path.normpath(p)) for cell, p in paths.items() if p.is_file()}
        if not paths:
            raise InputError(
                "data: no file that the DataFrame lists is a photo that exists. Give their paths "
                f"from the working folder, {Path.cwd()}, or whole."
            )
        top = Path(os.path.commonpath([path.parent for path in paths.values()]))
        self._names = {cell: portable_name(str(p.relative_to(top))) for cell, p in paths.items()}
        self.files = dict(sorted((self._names[cell], path) for cell, path in paths.items()))

    def match(self, spelling: str) -> Match:
        return Match([self._names[spelling]] if spelling in self._names else [], 0)
