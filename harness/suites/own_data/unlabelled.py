"""Photographs to be named, perhaps with a table that says where and when each was taken."""

from msgspec.structs import replace

from ...core import InputError, counted
from ...datasets.dataset import Account, Item, Listing, LoadContext, Loader
from ...datasets.labels import report_unmatched
from ...exports.finding import find_records
from ...exports.roles import CommonTable
from ...images.finding import is_photo
from ...taxa.frames import means_people
from ...taxa.ranks import RANKS
from .names import LabelReader
from .photos import Photo, match_photos, photos_below
from .records import ItemMaker, warn_of_people, warn_of_unused_marks

_SPLIT = "unlabelled"


def load_unlabelled(context: LoadContext) -> Listing:
    """Every photo below the path, whether or not a table has a row for it."""
    top, account = context.path, Account()
    if top.is_file() and is_photo(top.name):
        items, account = [Item.alone(top.name, top, {}, _SPLIT)], Account(root=top.parent.resolve())
    elif table := find_records(top, context.columns, context.photo_cache):
        items, export = _with_records(table, context), table.export
        account = Account(source=export.source.resolve(), root=export.root.resolve())
    elif context.columns:
        raise InputError(f"--column: {top} holds no table of photos. Leave it out.")
    else:
        photos = photos_below(top, context).items()
        items = [Item.alone(name, source, {}, _SPLIT) for name, source in photos]
    if not context.include_people:
        people = {i.id: 0 for i in items if any(map(means_people, i.id.split("/")[:-1]))}
        warn_of_people(top, list(people), context)
        items = [item for item in items if item.id not in people]
    if not (items or context.left_out.get("people")):
        raise InputError(f"{top} holds no photos. Check the path or, for links, pass --download.")
    return Listing(items, account=account)


def _with_records(table: CommonTable, context: LoadContext) -> list[Item]:
    source, rows = table.export.source, list(table.rows())
    photos, absent = match_photos(table.export, rows, context)
    report_unmatched(source, absent, (), context)
    if not context.include_people:
        read = LabelReader(rows)
        people = {p.name: 0 for p in photos if any(read(r).status == "people" for r in p.rows)}
        warn_of_people(source, list(people), context)
        photos = [photo for photo in photos if photo.name not in people]
    warn_of_unused_marks(source, photos, context)
    hidden = sum(any(row.cells["withheld"] for row in photo.rows) for photo in photos)
    if hidden and not context.exact_places:
        context.warn(
            f"{source}: the place of {counted(hidden, 'photo')} is marked as withheld, so the "
            "sheet gives only the country. Pass --exact-places to carry it through."
        )
    make = ItemMaker(source, rows, context)
    return [_item(photo, table, make) for photo in photos]


def _item(photo: Photo, table: CommonTable, make: ItemMaker) -> Item:
    if not photo.rows:
        return Item.alone(photo.name, photo.source, {}, _SPLIT)
    item, cells, headings = make(photo, {}, _SPLIT), photo.rows[0].cells, table.columns
    labels = {headings[role]: cells[role] for role in ("split", *RANKS) if role in headings}
    kept = {**labels, **item.columns}
    carried = (heading for heading in table.export.headings if heading != headings.get("file"))
    return replace(item, columns={heading: kept.get(heading, "") for heading in carried})


UNLABELLED = Loader("unlabelled-photos", load_unlabelled, is_for_own_data=True, gives_labels=False)
PARTS = [UNLABELLED]
