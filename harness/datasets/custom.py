"""Wrap a user's own loader: a function that takes a path and returns dictionaries."""

import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from ..core import InputError, sorted_class_ids, validated
from ..plugins import Plugin
from ..taxa.ranks import RANKS
from .classes import categories
from .dataset import Item, Listing, LoadContext, Loader


class _Entry(msgspec.Struct, forbid_unknown_fields=True):
    photo: str | list[str]
    labels: dict[str, str]
    id: str | None = None
    split: str = "known"
    cluster: str | None = None
    fields: dict[str, Any] = {}


def custom_loader(plugin: Plugin) -> Loader:
    """Make a Loader of a user's function."""
    where = f"the loader {plugin.name}"

    def load(context: LoadContext) -> Listing:
        try:
            listed = msgspec.to_builtins(list(plugin.function(context.path)), enc_hook=str)
        except Exception as error:  # noqa: BLE001 (the user's code runs here)
            raise InputError(f"{where} raised {error!r}. Correct it.") from None
        root = context.path if context.path.is_dir() else context.path.parent
        items = [_item(validated(entry, _Entry, where), root) for entry in listed]
        _check_ids(items, where)
        ids = sorted_class_ids(item.target["class"] for item in items if item.target.get("class"))
        return Listing(items, categories(ids, root, context) if ids else ())

    return Loader(plugin.name, load)


def _item(entry: _Entry, root: Path) -> Item:
    paths = [entry.photo] if isinstance(entry.photo, str) else entry.photo
    photos = tuple(root / path if (root / path).exists() else Path(path) for path in paths)
    id = entry.id or " ".join(Path(os.path.relpath(photo, root)).as_posix() for photo in photos)
    ranks = dict.fromkeys(RANKS, "") if entry.labels.keys() & set(RANKS) else {}
    return Item(
        id, photos, ranks | entry.labels, entry.split, id, entry.cluster or id, fields=entry.fields
    )


def _check_ids(items: Iterable[Item], where: str) -> None:
    for id, count in Counter(item.id for item in items).most_common(1):
        if count > 1:
            raise InputError(f"{where} lists {id} twice. Give each entry an id of its own.")
