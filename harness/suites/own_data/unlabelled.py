"""Photos to be identified, optionally with a table that says where and when each was taken."""

from collections.abc import Collection, Sequence
from datetime import datetime
from pathlib import Path

from ...core import InputError, counted
from ...datasets.dataset import Item, Listing, LoadContext, Loader, LoadReport, SheetFile
from ...datasets.labels import report_unmatched
from ...exports.common import CommonTable
from ...exports.finding import find_records
from ...files.tables import Row
from ...files.times import ambiguous_dates
from ...images.finding import is_other_media, is_photo
from ...taxa.ranks import RANKS
from .events import capture_times, events_of, written_time
from .photos import Photo, match_photos, photos_below
from .private import private_photos, without_private
from .records import ItemMaker, is_safe, is_withheld

_SPLIT = "unlabelled"


def load_unlabelled(context: LoadContext) -> Listing:
    """Load every photo below the path, whether or not a table has a row for it.

    The report lists every file for the identification sheet, including held-back photos and videos.
    """
    top, table, rows = context.path, None, list[Row]()
    if top.is_file() and is_photo(top.name):
        files, source, root = [Photo(top.name, top, ())], top, top.parent
    elif table := find_records(top, context.columns, context.photo_cache):
        source, root, rows = table.export.source, table.export.root, list(table.rows())
        found = table.export.photos or photos_below(root, context, _is_media)
        files, absent = match_photos(table.export._replace(photos=found), rows, context)
        report_unmatched(source, absent, (), context)
    elif context.columns:
        raise InputError(f"--column: {top} holds no table of photos. Leave it out.")
    else:
        files = [
            Photo(name, file, ()) for name, file in photos_below(top, context, _is_media).items()
        ]
        source, root = top, top
    if not (photos := [file for file in files if not is_other_media(file.name)]):
        raise InputError(f"{top} holds no photos. Check the path or, for links, pass --download.")
    private = private_photos(photos, source, root, context)
    sent = without_private(photos, private, context)
    _warn_of_unsent(source, sent, len(files) - len(photos), context)
    make_item = ItemMaker(source, rows, context)
    items = [
        make_item(p, {}, _SPLIT) if p.rows else Item.alone(p.name, p.source, {}, _SPLIT)
        for p in sent
    ]
    if context.limit:
        names = {item.id for item in context.within_limit(items)}
        files = [file for file in files if file.name in names]
    held_back = {} if context.include_people else private
    listed = _sheet_files(files, table, held_back, context)
    return Listing(
        items, report=LoadReport(source=source.resolve(), root=root.resolve(), files=listed)
    )


def _is_media(name: str) -> bool:
    return is_photo(name) or is_other_media(name)


def _warn_of_unsent(source: Path, sent: Sequence[Photo], others: int, context: LoadContext) -> None:
    if hidden := sum(is_withheld(photo, context) for photo in sent):
        context.warn(
            f"{source}: the place of {counted(hidden, 'photo')} is marked as withheld, so the "
            "sheet gives only the country. Pass --exact-places to carry it through."
        )
    if others:
        context.warn(
            f"{source}: {counted(others, 'file')} cannot be sent, being video, RAW or the like. "
            "Each has a row to review."
        )


def _sheet_files(
    files: Sequence[Photo],
    table: CommonTable | None,
    held_back: Collection[str],
    context: LoadContext,
) -> list[SheetFile]:
    times = capture_times(files)
    events = events_of(files, times, {}, context)
    ambiguous = ambiguous_dates([written_time(file) for file in files])
    listed = []
    for file in files:
        columns, withheld = _columns(file, table) if table else {}, frozenset[str]()
        if is_withheld(file, context):
            withheld = frozenset(heading for heading in columns if not is_safe(heading))
        hidden = columns if file.name in held_back else withheld
        listed.append(
            SheetFile(
                name=file.name,
                path=file.source if isinstance(file.source, Path) else None,
                time=_event_date(file, times.get(file.name), ambiguous),
                event=events.get(file.name, file.name),
                columns={h: "" if h in hidden else cell for h, cell in columns.items()},
                withheld=withheld,
                is_held_back=file.name in held_back,
            )
        )
    return listed


def _event_date(file: Photo, taken: datetime | None, ambiguous: Collection[str]) -> str:
    """The date in ISO 8601, or as written if its day and month could be either way round."""
    written = written_time(file)
    return taken.isoformat(timespec="seconds") if taken and written not in ambiguous else written


def _columns(file: Photo, table: CommonTable) -> dict[str, str]:
    """A file's cell under each of the table's headings, except the column of file names."""
    headings, cells = table.columns, {}
    if file.rows:
        row = file.rows[0]
        cells = {headings[role]: row.cells[role] for role in ("split", *RANKS) if role in headings}
        cells |= row.others
    return {h: cells.get(h, "") for h in table.export.headings if h != headings.get("file")}


UNLABELLED = Loader("unlabelled-photos", load_unlabelled, is_for_own_data=True, gives_labels=False)
PARTS = [UNLABELLED]
