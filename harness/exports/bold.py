"""BOLD's tables of specimens: the older format with links to photos, and the newer without."""

import re
from collections import defaultdict
from collections.abc import Iterator

from ..files.folders import visible_files
from ..files.tables import Row, column_key
from ..images.finding import is_photo
from ..taxa.ranks import ALL_RANKS
from .export import PLAIN_TABLE, Dialect, Export
from .roles import ROLES

_NAME = "BOLD specimens"
_WITH_LINKS = {rank: f"{rank}_name" for rank in ALL_RANKS} | {
    "file": "image_urls",
    "specimen": "processid",
    "date": "collectiondate_start",
}
_WITHOUT_LINKS = {
    "specimen": "processid",
    "date": "collection_date_start",
    "place": "country/ocean",
    "country": "country/ocean",
}


def _with_links(export: Export) -> Export:
    return export._replace(roles=_WITH_LINKS)


def _without_links(export: Export) -> Export:
    """Match specimens to photos by id, unless the user has added a column of photos."""
    if {*map(column_key, export.headings)} & {*map(column_key, ["file", *ROLES["file"].headings])}:
        return export._replace(format=PLAIN_TABLE)
    headings = ["file", *export.headings]
    return export._replace(headings=headings, records=_with_photos(export), roles=_WITHOUT_LINKS)


def _with_photos(export: Export) -> Iterator[Row]:
    """Yield a record for each photo whose file name or folder begins with a specimen's id."""
    records = [row for row in export.records if row.cells]
    ids = {row.cells.get(h, "").lower() for row in records for h in ("processid", "sampleid")}
    photos = defaultdict(list)
    for path, _ in visible_files(export.root):
        if is_photo(path) and (found := [id for id in _possible_ids(path) if id in ids]):
            photos[max(found, key=len)].append(path)
    for number, cells, _ in records:
        own = [cells[heading].lower() for heading in ("processid", "sampleid") if heading in cells]
        files = [file for id in dict.fromkeys(own) for file in photos[id]] or own[:1]
        yield from (Row(number, cells | {"file": file}) for file in files)


def _possible_ids(path: str) -> list[str]:
    """List a photo's folders and its name's prefixes, such as ABC1-20 in ABC1-20_dorsal.jpg."""
    *folders, name = path.lower().split("/")
    return [*folders, *(name[: end.start()] for end in re.finditer(r"(?<=.)[\W_]", name))]


PARTS = [
    Dialect(_NAME, ("image_urls", "processid"), _with_links),
    Dialect(_NAME, ("processid",), _without_links, ("sampleid",)),
]
