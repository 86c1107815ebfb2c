"""Small tables and exports, as the field's tools write them. A photo's colour is its row."""

import json
from pathlib import Path

import harness

from .layouts import write_photo, write_table
from .specimens import photo_number

FOX = ("Carnivora", "Canidae", "Vulpes", "Vulpes vulpes")
DEER = ("Artiodactyla", "Cervidae", "Capreolus", "Capreolus capreolus")
HERON = ("Pelecaniformes", "Ardeidae", "Ardea", "Ardea cinerea")
MALLARD = ("Anseriformes", "Anatidae", "Anas", "Anas platyrhynchos")
RANKS = ("order", "family", "genus", "species")


def photos(folder, *names, first=0):
    for number, name in enumerate(names, first):
        write_photo(Path(folder, name), number)
    return Path(folder)


def labelled(header, rows, folder="mine", first=0):
    """A labels.csv with these columns, and a photo for each row, called 0.jpg and so on."""
    names = [f"{number}.jpg" for number in range(first, first + len(rows))]
    cells = [
        [name, *([row] if isinstance(row, str) else row)]
        for name, row in zip(names, rows, strict=True)
    ]
    write_table(Path(folder, "labels.csv"), ["file", *header.split()], cells)
    return photos(folder, *names, first=first)


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content), encoding="utf-8")
    return path


def readings(data, **settings):
    """How many photos have each label, as it was read. One that was not is under its status."""
    found = {}
    for one in harness.check(data=data, **settings)["readings"]:
        name = one["read"] if one["status"] in ("read", "doubtful") else one["status"]
        found[name] = found.get(name, 0) + one["photos"]
    return found


def answer(lineage, *percents):
    """Lines for a lineage, with one confidence for all ranks or one for each."""
    figures = [f" ({percent}%)" for percent in percents] or [""]
    figures *= len(lineage) // len(figures)
    return "\n".join(
        f"{r.title()}: {n}{f}" for r, n, f in zip(RANKS, lineage, figures, strict=True)
    )


def in_turn(replies, first=0):
    """A script that gives each photo its own reply."""
    return lambda asked: replies[photo_number(asked) - first]
