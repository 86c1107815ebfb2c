"""The multi-species benchmark. Its table has a row per organism, each repeating the photo."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..core import Edit, InputError, PhotoSource, counted
from ..taxa import RANKS, read_lineage
from .dataset import Item, Loading
from .labels import target_of
from .parquet import inline_photos, parquet_files
from .tables import Row, read_table

_REQUIRED = ["image_id", "source_benchmark", "species_idx", *RANKS]


class _Scene(NamedTuple):
    id: str
    source: str
    file: Path
    organisms: list[Row]


def load_multispecies(loading: Loading) -> list[Item]:
    """One question per photo."""
    return [
        Item(
            scene.id,
            (photo,),
            {
                "organisms": [
                    target_of(row) | {"role": row.cells["role"]} for row in scene.organisms
                ]
            },
            scene.source,
            specimen=scene.id,
            cluster=scene.id,
        )
        for scene, photo in _with_photos(_scenes(loading), loading)
    ]


def load_steering(loading: Loading) -> list[Item]:
    """One question per organism, pointed out as the prompt's `pointer` factor says."""
    pointer, scenes = loading.levels.get("pointer", "box"), _scenes(loading)
    usable = [s for s in scenes if any(_can_point(pointer, row, s) for row in s.organisms)]
    if skipped := sum(not _can_point(pointer, row, s) for s in scenes for row in s.organisms):
        lack = "no other, differently named organism" if pointer == "other" else "no bbox_px"
        loading.warn(f"Left out {counted(skipped, 'organism')} with {lack}.")
    items = []
    for scene, photo in _with_photos(usable, loading):
        for row in (row for row in scene.organisms if _can_point(pointer, row, scene)):
            others = [other for other in scene.organisms if other is not row]
            by_name = pointer == "other"
            items.append(
                Item(
                    f"{scene.id} #{row.cells['species_idx']}",
                    (photo,),
                    target_of(row),
                    scene.source,
                    specimen=scene.id,
                    cluster=scene.id,
                    fields={"others": [_name(other) for other in others]} if by_name else {},
                    tags={"role": row.cells["role"], "others": [target_of(o) for o in others]},
                    edits=() if by_name else (Edit(pointer, region=_box(row)),),
                )
            )
    return items


def _scenes(loading: Loading) -> list[_Scene]:
    if not (files := parquet_files(loading.path)):
        raise InputError(f"{loading.path} holds no Parquet file. Give the data set's folder.")
    homes: dict[str, Path] = {}
    organisms: defaultdict[str, dict[str, Row]] = defaultdict(dict)
    for file in files:
        for row in read_table(file, _REQUIRED, ["role", "bbox_px"]):
            image, index = row.cells["image_id"], row.cells["species_idx"]
            if not image or organisms[image].setdefault(index, row).cells != row.cells:
                raise InputError(
                    f"{file}, row {row.number}: image_id {image!r} is blank, or an earlier row "
                    f"disagrees on its species {index}. Correct or delete one."
                )
            homes.setdefault(image, file)
    listed = ((image, list(organisms[image].values())) for image in sorted(organisms))
    return [_Scene(id, rows[0].cells["source_benchmark"], homes[id], rows) for id, rows in listed]


def _with_photos(scenes: list[_Scene], loading: Loading) -> Iterator[tuple[_Scene, PhotoSource]]:
    chosen = loading.choose((scene.source, scene.id) for scene in scenes)
    by_file: defaultdict[Path, dict[int, _Scene]] = defaultdict(dict)
    for scene in scenes:
        if (scene.source, scene.id) in chosen:
            by_file[scene.file][scene.organisms[0].number] = scene
    for file, rows in by_file.items():
        photos = inline_photos(file, rows, loading.photo_cache)
        yield from ((scene, photos[number]) for number, scene in rows.items())


def _can_point(pointer: str, row: Row, scene: _Scene) -> bool:
    if pointer != "other":
        return _box(row) is not None
    others = [_name(other) for other in scene.organisms if other is not row]
    own = {field.value for field in read_lineage(row.cells).values()}
    return bool(others) and all(others) and own.isdisjoint(others)


def _name(row: Row) -> str:
    """The finest name that the row has."""
    names = (field.value for field in reversed(read_lineage(row.cells).values()))
    return next(filter(None, names), "")


def _box(row: Row) -> tuple[int, int, int, int] | None:
    corners = [round(float(n)) for n in re.findall(r"-?\d+(?:\.\d+)?", row.cells["bbox_px"])]
    return (corners[0], corners[1], corners[2], corners[3]) if len(corners) == 4 else None
